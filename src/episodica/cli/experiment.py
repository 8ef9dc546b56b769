"""`episodica experiment`."""

from dataclasses import replace
from pathlib import Path

from episodica.cli.options import COMMON, Common
from episodica.errors import InputError


def command(
    design: Path | None = None, /, *, runs: int | None = None, size: str | None = None, common: Common = COMMON
) -> int:
    """Simulate an experiment of your own design on the TEACH network.

    Example: `episodica experiment examples/retrieval_induced_forgetting.toml --runs 4`

    Parameters
    ----------
    design
        A TOML file with the table of pairs and the stages.
    runs
        Simulated subjects. The default is 20.
    size
        small (the default) or paper.
    """
    if (design is None) == (common.config is None):
        raise InputError("give the design file once, as in: episodica experiment design.toml")
    return replace(common, config=design or common.config).run("experiment", runs=runs, size=size)
