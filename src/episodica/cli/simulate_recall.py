"""`episodica simulate recall`."""

from pathlib import Path

from episodica.cli.options import COMMON, Common
from episodica.cli.reading import RecallReading


def command(
    people: Path | None = None,
    *,
    runs: int | None = None,
    lists: int | None = None,
    lesions: str | None = None,
    damage: str | None = None,
    layers: str | None = None,
    reading: RecallReading = RecallReading(),
    common: Common = COMMON,
) -> int:
    """Let a hippocampus recall categorised lists freely, decode its layers, and lesion its pathways.

    It writes recall.csv, which `episodica recall` reads.

    Example: `episodica simulate recall --runs 8 --lesions context --damage 0.5,1 --out results/simulated`

    Parameters
    ----------
    people
        People's free recall to plot beside the network's: a BIDS folder or a table, as for `episodica recall`.
    runs
        Simulated subjects. The default is 20.
    lists
        Lists of 12 words for each subject. The default is 25.
    lesions
        context, semantic, both with a comma between (the default), or none.
    damage
        The shares of a pathway's fibres to cut. The default is 0.5,1.
    layers
        The layers to decode, of Input, ECin, DG, CA3, CA1 and ECout, or none. The default is ECin,CA3,ECout.
    """
    scoring = {f"scoring.{name}": value for name, value in reading.settings().items()}
    return common.run(
        "simulate_recall", people, runs=runs, lists=lists, lesions=lesions, damage=damage, layers=layers, **scoring
    )
