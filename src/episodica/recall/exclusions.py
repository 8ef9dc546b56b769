"""What was left out of a subject's lists or recordings, and why."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from episodica.bids import natural_key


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
