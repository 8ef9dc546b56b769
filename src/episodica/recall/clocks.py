"""When each response was made, from those of a file's clocks that agree: onset, response time, sample and row order."""

import numpy as np
import pandas as pd

from episodica.recall.scoring import LIST_KEY

_TOLERANCE = 0.1  # seconds
_OFTEN = 0.1  # a clock that runs backwards at a greater share of a session's responses is wrong throughout


def time_responses(said: pd.DataFrame) -> pd.DataFrame:
    """Return each response's `response_time` since its cue, its `turn` in its list, and if the stated time was `wrong`.

    `said` has the rows of responses in the file's order, with onset, sample, response_time, cue_onset and cue_sample.
    `period` is the time from the cue to the next word shown, and `rate` the samples per second of onset.

    Where a list's response times and onsets disagree, the one with fewer faults is used: first in the list, then in the
    session. A draw goes to the onsets, unless all are shifted alike. Then the response times stay, so that a check of
    the samples finds that the recalls are on another clock than their cues.
    """
    in_list, in_session = (said.groupby(key, sort=False).ngroup() for key in (LIST_KEY, LIST_KEY[:2]))

    def over(group: pd.Series, values: pd.Series, how: str) -> pd.Series:
        return values.groupby(group).transform(how)

    def or_else(clock: pd.Series, other: pd.Series) -> pd.Series:
        return clock.where(over(in_list, clock.notna(), "all"), other)

    stated, since_cue = said["response_time"].where(said["response_time"] >= 0), said["onset"] - said["cue_onset"]
    sample = said["sample"].where(said["sample"] >= 0)
    witness = or_else(sample, pd.Series(np.arange(len(said), dtype=float), said.index))
    order = witness.sort_values(kind="stable").index

    def backwards(clock: pd.Series) -> pd.Series:
        return clock[order].groupby(in_list[order]).diff().reindex(said.index) < -_TOLERANCE

    def outside(clock: pd.Series) -> pd.Series:
        return (clock < -_TOLERANCE) | (clock > said["period"] + _TOLERANCE)

    # Count each clock's faults. Samples that side with the stated time weigh double against the onset.
    offset = since_cue - stated
    differs = offset.abs() > _TOLERANCE
    disputed = over(in_list, differs, "any")
    outvoted = differs & (((sample - said["cue_sample"]) / said["rate"] - stated).abs() <= _TOLERANCE)
    against_stated = backwards(stated).astype(int) + (differs & outside(stated))
    against_onset = backwards(said["onset"]).astype(int) + (differs & outside(since_cue)) + 2 * outvoted
    here, overall = (over(group, against_stated - against_onset, "sum") for group in (in_list, in_session))

    # A positive verdict goes against the stated times. Without onsets, their own faults alone condemn them.
    change = offset[disputed].groupby(in_session[disputed]).diff().abs().reindex(said.index)
    shifted = over(in_session, change, "max") <= _TOLERANCE
    verdict = here.where(here != 0, overall.where(overall != 0, np.where(shifted, -1, 1)))
    unreliable = (overall > 0) & (over(in_session, backwards(stated), "mean") > _OFTEN)
    wrong = (disputed & (verdict > 0)).where(over(in_list, offset.notna(), "any"), (here > 0) | unreliable)

    seconds = stated.mask(wrong).fillna(since_cue.where(wrong | ~disputed))
    turn = or_else(seconds, or_else(said["onset"].where(here >= 0), witness))
    return pd.DataFrame({"response_time": seconds, "turn": turn, "wrong": wrong & stated.notna()})
