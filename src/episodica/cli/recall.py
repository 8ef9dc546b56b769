"""`episodica recall`."""

from pathlib import Path

from episodica.cli.options import COMMON, Common
from episodica.cli.reading import RecallReading


def command(
    path: Path,
    /,
    *,
    permutations: int | None = None,
    first_list: int | None = None,
    reading: RecallReading = RecallReading(),
    common: Common = COMMON,
) -> int:
    """Score free recall: curves, temporal and category clustering, and group tests.

    Example: `episodica recall recall.csv --out results/recall`

    Parameters
    ----------
    path
        A BIDS folder, or a table with the columns subject, list, trial_type (study or recall), position and item,
        and perhaps session and category.
    permutations
        Random recall sequences behind each adjusted score. The default is 1000.
    first_list
        The number of the first real list, 0 or 1, where the files do not show whether list 0 is practice.
    """
    return common.run("recall", path, permutations=permutations, first_list=first_list, **reading.settings())
