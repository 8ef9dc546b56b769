"""The events of a task of any kind, as trials that have a label or a number."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from episodica.bids import Session
from episodica.errors import InputError, unknown_name
from episodica.recall.events import RecallData
from episodica.recall.exclusions import Exclusion
from episodica.tables import Column, find_column, read_table
from episodica.tables.cells import plain_name

_CLOCKS = ("onset", "sample")
_COLUMNS = (
    *(Column(name, "number", required=False, allow_missing=True) for name in _CLOCKS),
    Column("trial_type", required=False, allow_missing=True),
)
_RESERVED = ("subject", "session", "cue_sample", "list_id", "time_s")
_TOTALS, _OTHER_SUMS = ("total", "totals", "grandtotal"), ("sum", "mean", "average")


def labelled_trials(
    sessions: Sequence[Session], target: str, trial_types: Sequence[str], columns: Mapping[str, str]
) -> RecallData:
    """Return the rows that have a value of `target`, with all their columns. `columns` gives the user's headers."""
    tables, exclusions = {}, []
    for session in sessions:
        try:
            table = _rows(session, trial_types, columns)
            if (sums := _sums_up(table)).any():
                exclusions.append(Exclusion(session.subject, session.label, "events", sums.sum(), "a row of totals"))
                table = table[~sums]
            labelled = table[column := find_column(table, target)].notna()
            if not labelled.any():
                raise InputError(f"no event has a value of {column}")
        except InputError as error:
            exclusions.append(Exclusion(session.subject, session.label, "session", 1, " ".join(str(error).split())))
            continue
        tables[session] = table[labelled]
        if n_left := int((~labelled).sum()):
            exclusions.append(Exclusion(session.subject, session.label, "events", n_left, f"no value of {column}"))
    if not tables:
        raise InputError(exclusions[0].reason)
    for subject in sorted({own.subject for own in sessions} - {own.subject for own in tables}):
        exclusions.append(Exclusion(subject, "", "subject", 1, "no usable session"))
    events = pd.concat([table.assign(subject=own.subject, session=own.label) for own, table in tables.items()])
    events = events.assign(**{clock: events.get(clock, np.nan) for clock in _CLOCKS})

    notes = []
    if not trial_types and "trial_type" in events and len(kinds := events["trial_type"].value_counts()) > 1:
        listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.head(6).items()) + ", …" * (len(kinds) > 6)
        notes.append(f"The trials are of several types ({listed}); --trial-types keeps only some.")
    return RecallData(events, exclusions, [own.events for own in tables if own.events], list(tables), notes)


def _sums_up(table: pd.DataFrame) -> pd.Series:
    """Mark the rows that a spreadsheet adds at the end. A word such as "mean" may also be a stimulus or a label."""
    marked = pd.Series(False, table.index)
    for name, column in table.select_dtypes(exclude="number").items():
        words = column.fillna("").astype(str).map(plain_name)
        usual = _TOTALS + _OTHER_SUMS * (name == "trial_type")
        marked |= words.isin(usual) & ~words.duplicated(keep=False)
    return marked[::-1].cummin()[::-1]


def _rows(session: Session, trial_types: Sequence[str], columns: Mapping[str, str]) -> pd.DataFrame:
    if session.events is None:
        raise InputError("there is no events file")
    declared = {column.name: columns[column.name] for column in _COLUMNS if column.name in columns}
    table = read_table(session.events, _COLUMNS, rename=declared, keep_others=True)
    table = table.assign(**{ours: table[find_column(table, columns[ours])] for ours in columns if ours not in declared})
    table = table.rename(columns={name: f"own_{name}" for name in _RESERVED})
    if not trial_types:
        return table
    kinds = table["trial_type"].dropna() if "trial_type" in table else pd.Series(dtype="str")
    table = table.loc[kinds.index[kinds.map(plain_name).isin([*map(plain_name, trial_types)])]]
    if table.empty:
        raise unknown_name("trial_type", trial_types[0], sorted(set(kinds)))
    return table
