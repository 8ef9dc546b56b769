"""The headers that labs use, and the table under our own names, for the layouts other than the long one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from episodica.errors import InputError, unknown_name
from episodica.recall.exclusions import Exclusion
from episodica.recall.own_columns import set_apart
from episodica.recall.settings import ReadingSettings
from episodica.tables import Column, as_text, likely_header, read_table, row_error, source_name
from episodica.tables.cells import plain_name
from episodica.tables.sheets import Source
from episodica.typed import fold_label

_HEADERS = {
    "subject": "participant subject_id participant_id subject_nr subj subj_id sub sub_id patient prolific_pid "
    "worker_id username run_id id",
    "session": "ses",
    "list": "list_number list_no list_num list_id list_name list_label key_label block",
    "trial": "trial_number trial_no trial_num",
    "trial_type": "phase",
    "position": "study_position serial_position serialpos input_position input list_item_num pos order",
    "output_position": "output_pos output output_order recall_position recall_order",
    "item": "word item_name key words study_word study_words study_list word_list studied items stimuli stimulus",
    "response": "responses answer answers recall recalls recalled_words typed resp_word textbox.text",
    "cue": "probe probe_word cue_word",
    "target": "target_word correct_answer",
    "category": "cat",
    "response_time": "",
}
_KINDS: dict[str, Any] = {"position": "integer", "output_position": "integer", "response_time": "number"}
_COLUMNS = [Column(name, aliases=aliases.split()) for name, aliases in _HEADERS.items()]
_SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average")
_NUMBERED = ("item", "output_position", "response")


class UnsettledError(InputError):
    """A file does not settle how it is to be read, so the user is shown what it holds."""


@dataclass
class Reading:
    """One table on its way to events."""

    source: Source
    settings: ReadingSettings
    person: str | None = None
    """Whose it is, if it has no subject column. None if that is not known."""
    exclusions: list[Exclusion] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return source_name(self.source)


@dataclass(frozen=True)
class Header:
    """A table's headers, and those among them that we know, by our names."""

    cells: list[str]
    known: dict[str, str]

    @property
    def program(self) -> str:
        """The program that wrote the table, if that was jsPsych or PsychoPy."""
        plain = set(map(plain_name, self.cells))
        if {"trialindex", "trialtype"} <= plain:
            return "jsPsych"
        return "PsychoPy" if any(name.endswith(("thisn", "thistrialn", "psychopyversion")) for name in plain) else ""


def find_header(source: Source, given: Mapping[str, str]) -> Header:
    """Match a table's headers with our names. Those that the user has `given` come first."""
    for name in sorted(given.keys() - _HEADERS.keys()):
        raise unknown_name("column", name, _HEADERS)
    cells = likely_header(source, _COLUMNS, given)
    taken = set(map(plain_name, given.values()))
    free = {plain_name(cell): cell for cell in reversed(cells) if plain_name(cell) not in ("", *taken)}
    known = dict(given)
    for column in _COLUMNS:
        spellings = [plain_name(name) for name in (column.name, *column.aliases)]
        found = [free[name] for name in spellings if name in free]
        if not found and column.name in _NUMBERED:  # word1 is the word, if there is no word2
            found = [cell for name, cell in free.items() if re.sub(r"\d+$", "", name) in spellings]
            found += [cell for cell in free.values() if column.name == "response" and cell.endswith(".text")]
            found *= len(found) == 1
        if found:
            known.setdefault(column.name, found[0])
    return Header(cells, known)


def read_known(source: Source, header: Header, needed: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """Return the columns that a layout uses under our names, and the others as the user's own."""
    names = [*needed, *(name for name in optional if name in header.known)]
    columns = [Column(name, _KINDS.get(name, "word"), allow_missing=True) for name in names]
    rename = {name: header.known[name] for name in names if name in header.known}
    remedy = f"Or name yours, as in --columns {needed[-1]}=HEADER."
    table = read_table(source, columns, rename=rename, keep_labels=True, remedy=remedy)
    unused = [name for name in table.columns if name in ("target", "response") and name not in names]
    table = set_apart(table.rename(columns={name: f"own_{name}" for name in unused}), names)
    empty = [name for name in names if name not in needed and table[name].isna().all()]
    return table.drop(columns=empty)


def with_people(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Return the table with a subject and a session in every row."""
    if "subject" not in table:
        table = table.assign(subject=unnamed_person(reading))
    table = table.assign(session=table.get("session", ""))
    for name in ("subject", "session"):
        labels = same_spelling(as_text(table[name]))
        if labels.nunique() == 1:  # as when a program logs the id on one row only
            labels = labels.ffill().bfill()
        if labels.isna().any():
            raise row_error(reading.name, table.index[labels.isna()], f"{name} is empty.", "Fill it in.")
        table[name] = labels
    if (
        summary := table["subject"].isin([own for own in table["subject"].unique() if plain_name(own) in _SUMMARIES])
    ).any():
        raise row_error(reading.name, table.index[summary], "this row sums up the others.", "Remove it.")
    return table


def unnamed_person(reading: Reading) -> str:
    """Return whose a file without subjects is."""
    if reading.person is None:
        raise UnsettledError(
            f"{reading.name} has no column 'subject'. Name yours, as in --columns subject=ID. If it is one person's, "
            "give the folder that it is in, or name the layout with --layout."
        )
    reading.notes.append("A file without a subject column is taken for one person.")
    return reading.person


def same_spelling(labels: pd.Series) -> pd.Series:
    """Give labels that differ only in case, spaces and leading zeros the spelling of the first."""
    first: dict[str, str] = {}
    return labels.map({own: first.setdefault(fold_label(own), own) for own in labels.dropna().unique()})


def with_list_numbers(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Make `list` a number. Names are numbered in the order that each session meets them, and stay as `list_name`."""
    labels = same_spelling(as_text(table["list"]))
    names = [own for own in labels.unique() if not re.fullmatch(r"-?[0-9]{1,9}", own)]
    if not names:
        return table.assign(list=labels.astype(np.int64))
    if len(names) < labels.nunique():
        raise InputError(
            f'{source}: one list is called "{names[0]}", while others have numbers. Number it or, if it was practice, '
            "remove it."
        )
    order = labels.groupby([table["subject"], table["session"], labels], sort=False).ngroup()
    number = order.groupby([table["subject"], table["session"]]).rank("dense").astype(np.int64)
    return table.assign(list=number, list_name=labels)


def require_filled(table: pd.DataFrame, names: Sequence[str], source: str) -> None:
    """Refuse a row that has a gap in any of these columns."""
    for name in table.columns.intersection(list(names)):
        if (empty := table[name].isna()).any():
            problem = f"{name} is empty, but every row needs one."
            raise row_error(source, table.index[empty], problem, "Fill it in or remove the row.")
