"""`episodica practice`."""

from episodica.cli.options import COMMON, Common


def command(
    *, size: str | None = None, pairs: int | None = None, runs: int | None = None, common: Common = COMMON
) -> int:
    """Simulate retrieval practice against restudy, in a hippocampus with and without error-driven learning.

    Example: `episodica practice --runs 10`

    Parameters
    ----------
    size
        small (the default), medium or large.
    pairs
        Pairs in the list. The default is 100.
    runs
        Simulated subjects. The default is 30.
    """
    return common.run("practice", size=size, pairs=pairs, runs=runs)
