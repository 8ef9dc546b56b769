"""`episodica sweep`."""

from pathlib import Path

from episodica.cli.options import COMMON, Common


def command(
    file: Path | None = None, /, *, samples: int | None = None, runs: int | None = None, common: Common = COMMON
) -> int:
    """Run any study over a grid or a random sample of its settings, giving one tidy table and plots.

    Example: `episodica sweep examples/sleep-sweep.toml --out results/sleep`

    Parameters
    ----------
    file
        A TOML file with the study's name and a [grid] or [random] section.
    samples
        How many random draws to run.
    runs
        Simulated subjects at each point.
    """
    return common.run("sweep", file, samples=samples, runs=runs)
