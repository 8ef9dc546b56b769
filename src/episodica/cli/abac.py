"""`episodica abac`."""

from episodica.cli.options import COMMON, Common


def command(
    *,
    size: str | None = None,
    pairs: str | None = None,
    variant: str | None = None,
    runs: int | None = None,
    common: Common = COMMON,
) -> int:
    """Run the AB-AC interference benchmark of Zheng et al. (2022). Several values, with commas, are crossed.

    Example: `episodica abac --variant theremin,theta-phase --pairs 20 --runs 10`

    Parameters
    ----------
    size
        small (the default), medium or large.
    pairs
        Pairs in each list. The default is 20.
    variant
        theremin (the default), theta-phase, no-edl, no-dyn-mf, no-dg-learn or no-pretrain.
    runs
        Simulated subjects in each cell. The default is 30.
    """
    return common.run("abac", size=size, pairs=pairs, variant=variant, runs=runs)
