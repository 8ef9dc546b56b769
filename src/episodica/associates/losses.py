"""Who and what was left out, in the words that every summary uses."""

import pandas as pd

from episodica.associates.items import passes
from episodica.associates.settings import ItemFilter
from episodica.associates.trials import PERSON

_FILTERED = {"pretest_wrong": "right or missed", "low_confidence": "confident or unrated", "none": ""}


def _counted(n: int, one: str, many: str = "") -> str:
    return f"{n:,} {one if n == 1 else many or f'{one}s'}"


def reason_in_words(code: object) -> str:
    return str(code).replace("no_day1", "no practice").replace("no_day2", "no final test").replace("_", " ")


def sample_line(participants: pd.DataFrame) -> str:
    """Return a phrase such as "66 of 78 people included (excluded: 10 low accuracy, ...)"."""
    reasons = ", ".join(
        f"{count} {reason_in_words(reason)}"
        for reason, count in participants["exclusion_reason"].value_counts().items()
    )
    included = f"{participants['included'].sum()} of {len(participants)} people included"
    return f"{included} (excluded: {reasons})" if reasons else included


def trial_losses(participants: pd.DataFrame, missed: str = "omit") -> str:
    """Return a sentence on the trials of excluded people, and on those that the others did not answer."""
    included = participants["included"] == 1
    excluded, unanswered = participants.loc[~included, "n_trials"].sum(), participants.loc[included, "n_missed"].sum()
    counts = {"of excluded people": excluded, "without an answer": unanswered * (missed == "omit")}
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
    text = f"{sum(counts.values()):,} of {participants['n_trials'].sum():,} trials left out"
    wrong = f" {_counted(unanswered, 'trial')} without an answer counted as wrong." * bool(
        unanswered and missed != "omit"
    )
    return f"{text} ({reasons}).{wrong}" if reasons else f"{text}.{wrong}"


def item_losses(items: pd.DataFrame, item_filter: ItemFilter) -> str:
    """Return a sentence on the included people's items that are not `analysed`, or nothing if there are none."""
    kept, analysed = passes(items, item_filter), items["analysed"].astype(bool)
    # Where everyone has many items without a score, the final test was a sample of what they studied.
    unscored = items["score"].isna()
    share = unscored.groupby([items[name] for name in PERSON]).transform("mean")
    untested = unscored & (share.groupby(items["experiment"]).transform("min") > 0.2)
    counts = {
        f"{_FILTERED[item_filter]} in the pre-test": (~kept).sum(),
        "not in the final test": (kept & untested).sum(),
        "without a practice or final answer": (kept & ~analysed & ~untested).sum(),
    }
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
    nobody = int((~analysed.groupby([items[name] for name in PERSON]).any()).sum())
    people = f", and so {_counted(nobody, 'person', 'people')} with no other item" if nobody else ""
    text = f"The statistics leave out {(~analysed).sum():,} of the included people's {len(items):,} items"
    return f"{text} ({reasons}){people}." if reasons else ""
