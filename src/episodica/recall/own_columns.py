"""The user's own columns, such as a condition, which travel with the events as text under their own headers."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from episodica.errors import InputError
from episodica.tables import Column, read_table

RESERVED = frozenset(
    {"subject", "session", "list", "trial_type", "position", "item", "category", "cue", "pair_position", "row"}
    | {"language", "onset", "sample", "cue_onset", "cue_sample", "response_time", "rate", "period", "early", "penn"}
    | {"list_id", "counted", "recall_row", "word_row", "outcome", "study_position"}
    | {"recalled", "output_position", "presentations"}
)
"""The columns that reading and scoring make. A user's column of such a name gets the prefix `own_`."""
_LIST_KEY = ["subject", "session", "list"]


def own_columns(table: pd.DataFrame) -> list[str]:
    """Return the user's own columns in a table of events, scored or not."""
    return [name for name in table.columns if name not in RESERVED]


def set_apart(table: pd.DataFrame, declared: Collection[str]) -> pd.DataFrame:
    """Rename the columns that were not `declared` but have a name of ours."""
    clashes = {name: f"own_{name}" for name in table.columns if name in RESERVED and name not in declared}
    return table.drop(columns=table.columns.intersection(list(clashes.values()))).rename(columns=clashes)


def settled(events: pd.DataFrame) -> pd.DataFrame:
    """Drop the own columns that are empty, and give the words what only the recalls say of their list."""
    studied = (events["trial_type"] == "study").to_numpy()
    for name in own_columns(events):
        filled = events[name].notna().to_numpy()
        if not filled.any():
            events = events.drop(columns=name)
        elif not filled[studied].any():
            by_list = events.groupby(_LIST_KEY, sort=False)[name]
            if by_list.nunique().max() == 1:
                events = events.assign(**{name: by_list.transform("first")})
    return events


def with_participants(events: pd.DataFrame, path: Path, notes: list[str]) -> pd.DataFrame:
    """Add the columns of a participants.tsv. Scoring needs none of them, so a fault in it is only noted."""
    try:
        people = read_table(path, [Column("participant_id")], keep_labels=True, allow_empty=True)
    except InputError as error:
        notes.append(f"The columns of {path.name} are not used: {' '.join(str(error).split())}")
        return events
    people = people.assign(participant_id=people["participant_id"].str.removeprefix("sub-")).drop_duplicates()
    people = people.set_index("participant_id")
    if people.index.has_duplicates:
        twice = people.index[people.index.duplicated()][0]
        notes.append(f"The columns of {path.name} are not used: it has two different rows for {twice}.")
        return events
    taken = RESERVED.union(events.columns)
    people = people.rename(columns=lambda name: f"participant_{name}" if name in taken else name)
    return events.join(people.drop(columns=people.columns.intersection(events.columns)), on="subject")
