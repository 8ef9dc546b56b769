"""`episodica check`."""

from pathlib import Path


def command(path: Path, /) -> None:
    """Say what a file or folder holds and what is wrong with it, without running anything.

    Example: `episodica check trials.xlsx`

    Parameters
    ----------
    path
        A table of trials or recalls, a folder of jsPsych files, a BIDS folder, a sweep file or a result folder.
    """
    from episodica.studies.check import check

    print(check(path))
