"""`episodica view`."""

from pathlib import Path

from episodica.cli.options import COMMON, Common


def command(
    source: Path | None = None,
    /,
    *,
    patterns: Path | None = None,
    items: str | None = None,
    size: str | None = None,
    common: Common = COMMON,
) -> int:
    """Write one offline page that shows a network's wiring, its activity cycle by cycle, and its weights.

    Example: `episodica view --items ab_0,ac_0 --set branch.distance=far`

    Parameters
    ----------
    source
        An experiment's TOML file, or a saved network. The default is the TEACH experiment.
    patterns
        For a saved network, an Emergent pattern table.
    items
        The pairs, or the rows of the pattern table, whose trials are shown. The default is the first.
    size
        For an experiment, small or paper.
    """
    return common.run("view", source, patterns=patterns, items=items, size=size)
