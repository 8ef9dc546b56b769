"""`episodica synth ieeg`."""

from typing import Literal

from episodica.cli.options import COMMON, Common


def command(
    *,
    subjects: int | None = None,
    effect: Literal["paper", "none", "drift", "echo", "recall-drift", "confounds"] | None = None,
    sessions: int | None = None,
    lists: int | None = None,
    pairs: int | None = None,
    rate: int | None = None,
    common: Common = COMMON,
) -> int:
    """Write a synthetic BIDS folder of intracranial EEG at --out, with what was planted in truth.csv.

    Example: `episodica synth ieeg --subjects 12 --effect paper --out cohort`

    Parameters
    ----------
    subjects
        Number of patients, of about 40 MB each. The default is 12.
    effect
        paper (the default) plants the published pattern of results, none plants nothing, and drift only slow changes
        from list to list. echo, recall-drift and confounds plant effects at study and no reinstatement, but activity
        after each spoken word, drift during recall, or both.
    sessions
        Sessions for each patient. The default is 2.
    lists
        Lists of 12 words in each session. The default is 12.
    pairs
        Bipolar pairs in the two networks together. By default patients have from 14 to 20.
    rate
        Sampling rate in Hz. By default patients have 500, 512 or 1000.
    """
    return common.run(
        "synth_ieeg", subjects=subjects, effect=effect, sessions=sessions, lists=lists, pairs=pairs, rate=rate
    )
