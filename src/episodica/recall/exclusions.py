"""What was left out of a subject's lists or recordings, and why."""

from collections.abc import Iterable
from textwrap import shorten
from typing import NamedTuple

import pandas as pd

from episodica.bids import natural_key

_UNITS = {"subject": "subject", "patient": "patient", "session": "session", "lists": "list", "file": "file"}
_MAX_REASONS, _MAX_REASON_LENGTH = 3, 140


class Exclusion(NamedTuple):
    """Something that was left out, and why. `session` is "" where it concerns all of a subject's."""

    subject: str
    session: str
    what: str
    count: int  # type: ignore[assignment]
    reason: str


def exclusion_table(exclusions: Iterable[Exclusion]) -> pd.DataFrame:
    """Return the exclusions in the order of their subjects."""
    ordered = sorted(exclusions, key=lambda exclusion: natural_key(exclusion[0]))
    return pd.DataFrame(ordered, columns=Exclusion._fields).astype(
        dict.fromkeys(Exclusion._fields, "str") | {"count": int}
    )


def losses(exclusions: pd.DataFrame) -> str:
    """Return a sentence on the people, sessions and lists in a table of exclusions, or "" if it has none."""
    parts = []
    for what, unit in _UNITS.items():
        rows = exclusions[exclusions["what"] == what]
        counts = rows.groupby("reason", sort=False)["count"].sum().sort_values(ascending=False, kind="stable")
        reasons = [
            f"{count:,}: " * (len(counts) > 1) + shorten(str(reason), _MAX_REASON_LENGTH, placeholder="…").rstrip(".")
            for reason, count in counts.head(_MAX_REASONS).items()
        ]
        if others := counts.iloc[_MAX_REASONS:].sum():
            reasons.append(f"{others:,} for other reasons")
        if reasons:
            parts.append(f"{counted(counts.sum(), unit)} ({'; '.join(reasons)})")
    return f"Left out: {', '.join(parts)}. See exclusions.csv." if parts else ""


def counted(count: int, unit: str) -> str:
    """Return "1 list" or "2 lists"."""
    return f"{count:,} {unit}{'s' * int(count != 1)}"


def how_many(count: int, what: str) -> str:
    """Return the same for the `what` of an exclusion, which is usually a plural."""
    return f"{count:,} {what}" if " " in what else counted(count, what.removesuffix("s"))


def without(events: pd.DataFrame, drop: pd.Series, what: str, reason: str, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Return the other rows, and count in `exclusions` the rows, or the lists, that go."""
    drop = drop.reindex(events.index).astype(bool)
    if not drop.any():
        return events
    gone = events[drop].drop_duplicates(["subject", "session", "list"]) if what == "lists" else events[drop]
    counts = gone.groupby(["subject", "session"], sort=False).size()
    exclusions += [
        Exclusion(subject, session, what, int(count), reason) for (subject, session), count in counts.items()
    ]
    return events[~drop]
