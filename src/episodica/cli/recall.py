"""`episodica recall`."""

from pathlib import Path

from episodica.cli.options import COMMON, Common


def command(
    path: Path,
    /,
    *,
    permutations: int | None = None,
    subjects: str | None = None,
    task: str | None = None,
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
    subjects
        The subjects to analyse, with commas between them. The default is all.
    task
        The BIDS task, if the folder holds several.
    """
    return common.run("recall", path, permutations=permutations, subjects=subjects, task=task)
