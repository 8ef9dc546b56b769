"""`episodica synth recall`."""

from episodica.cli.options import COMMON, Common


def command(
    *, subjects: int | None = None, sessions: int | None = None, lists: int | None = None, common: Common = COMMON
) -> int:
    """Write synthetic free recall (recall.csv), with what was planted beside it (truth.csv).

    Example: `episodica synth recall --subjects 30 --out lists`

    Parameters
    ----------
    subjects
        Number of subjects. The default is 30.
    sessions
        Sessions for each subject. The default is 2.
    lists
        Lists of 12 words in each session. The default is 12.
    """
    return common.run("synth_recall", subjects=subjects, sessions=sessions, lists=lists)
