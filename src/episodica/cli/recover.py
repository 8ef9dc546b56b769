"""`episodica recover`."""

from pathlib import Path

from episodica.cli.options import COMMON, Common
from episodica.cli.reading import TrialReading


def command(
    paths: list[Path] | None = None,
    /,
    *,
    models: str | None = None,
    runs: int | None = None,
    items: int | None = None,
    options: int | None = None,
    sample_sizes: str | None = None,
    reading: TrialReading = TrialReading(),
    common: Common = COMMON,
) -> int:
    """Check that a design can recover parameters and tell models apart, and estimate its power.

    Example: `episodica recover --items 40 --options 3 --models 5,8 --out plan`

    Parameters
    ----------
    paths
        Real data, as for `fit`, whose pre-test and practice trials take the place of a planned design.
    models
        Models to simulate and fit. The default is 4,5,7,8.
    runs
        Simulated people per model. The default is 200.
    items
        Word pairs per person. The default is 90.
    options
        Options per choice. The default is 4.
    sample_sizes
        Group sizes at which to give power, as in 20,40,80.
    """
    design = {"design.items": items, "design.options": options}
    return common.run(
        "recover", paths, models=models, runs=runs, sample_sizes=sample_sizes, **design, **reading.settings()
    )
