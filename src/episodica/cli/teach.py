"""`episodica teach`."""

from episodica.cli.options import COMMON, Common


def command(
    *,
    runs: int | None = None,
    size: str | None = None,
    models: str | None = None,
    preset: str | None = None,
    common: Common = COMMON,
) -> int:
    """Simulate retrieval practice and sleep in the TEACH model (Liu, Ranganath & O'Reilly 2024).

    Example: `episodica teach --size small --runs 4 --set context_overlap=0.3`

    Parameters
    ----------
    runs
        Simulated subjects. The default is 20.
    size
        paper (the default), or small for a first look.
    models
        Any of teach (the default), sleep-all, sleep-pri-weak and sleep-add-rp, with commas.
    preset
        paper-text follows the article, and authors-code the authors' program, wherever the two differ.
    """
    return common.run("teach", runs=runs, size=size, models=models, preset=preset)
