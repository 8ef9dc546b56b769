"""The columns of trial files, under the names that labs give them."""

import json
import re
import string
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from episodica.associates.schema import OWN, option_columns
from episodica.associates.settings import DataSettings
from episodica.associates.trials import MAX_OPTIONS
from episodica.errors import InputError
from episodica.tables import Column, read_header, read_table, row_error, source_name
from episodica.tables.cells import parse_number, plain_name

Source: TypeAlias = Path | pd.DataFrame

_PERSON = ("participant_id", "subject", "subject_id", "subj", "subj_id", "sub", "pid", "person", "ppt", "pp", "id")
_TARGET = ("swa_word", "target_word", "correct_word", "correct_answer", "correct_response")
_TYPED = ("answer", "resp", "typed", "typed_answer", "typed_response", "response_text")
_ANSWERS = {"choice", "response", "correct"}
_OPTIONAL: dict[str, Any] = {"required": False, "allow_missing": True}
_SHARED = (
    Column("experiment", "text", aliases=("exp",), required=False),
    Column("participant", aliases=_PERSON, required=False),
    Column("phase", aliases=("stage", "block"), required=False),
    Column("cue", aliases=("en_word", "cue_word", "prompt", "question", "stimulus", "item", "word")),
    Column("target", aliases=_TARGET, **_OPTIONAL),
    Column("choice", aliases=("input_word", "chosen", "chosen_word"), **_OPTIONAL),
    Column("response", aliases=_TYPED, **_OPTIONAL),
    Column("correct", aliases=("is_correct", "accuracy", "acc", "recalled", "score"), **_OPTIONAL),
    Column("rating", "number", ("certainty", "confidence", "confidence_rating", "conf"), **_OPTIONAL),
    Column("condition", "word", ("cond", "practice_type", "practice"), required=False, allow_missing=True),
    Column("feedback", "boolean", ("feedback_given",), required=False, allow_missing=True),
    Column("options", aliases=("choices", "alternatives"), required=False, allow_missing=True),
)
_TRIAL = Column("trial", "number", ("trial_number", "trial_nr", "trial_index"), required=False, allow_missing=True)
_TIME = Column("response_time", "text", ("rt", "reaction_time", "latency", "rt_ms"), **_OPTIONAL)
_JSPSYCH = (
    Column("trial_type", "text", allow_missing=True),
    Column("trial_index", "number"),
    Column("stimulus", required=False, allow_missing=True),
    Column("rt", "number", required=False, allow_missing=True),
    Column("amt_choices", "number", required=False, allow_missing=True),
)


def _numbered(name: str, stems: tuple[str, ...]) -> list[Column]:
    marks = [[str(n), *string.ascii_lowercase[n - 1 : n]] for n in range(MAX_OPTIONS + 1)]
    return [
        Column(
            f"{name}{n}", "word", [stem + mark for stem in stems for mark in own], required=False, allow_missing=True
        )
        for n, own in enumerate(marks)
    ]


_OPTIONS = _numbered("option", ("option", "opt", "alternative", "alt", "choice"))
_FOILS = _numbered("foil", ("foil", "distractor", "lure"))


def _own_names(settings: DataSettings) -> dict[str, str]:
    names = {name: header for name, header in settings.columns if isinstance(header, str)}
    return names | ({"options": settings.columns.options[0]} if len(settings.columns.options) == 1 else {})


def kind_of(source: Source, settings: DataSettings) -> str:
    """Return "jspsych", "tidy" or "other", from the header."""
    own = _own_names(settings)
    columns = [replace(one, name=own.get(one.name, one.name)) for one in _SHARED] + list(_JSPSYCH[:2])
    found = read_header(source, columns)
    if {"trial_type", "trial_index"} <= found and own.get("condition") != "trial_type":
        return "jspsych"
    has = {name for name in (column.name for column in _SHARED) if own.get(name, name) in found}
    answer = bool(has & _ANSWERS)
    enough = len(has & {"phase", "cue", "target", "rating"}) + answer >= 3
    return "tidy" if enough or (answer and {"cue", "condition"} <= has) else "other"


def read_rows(source: Source, settings: DataSettings, *, jspsych: bool, answered: bool = True) -> pd.DataFrame:
    """Return a file's rows under the standard names, indexed by row number, with any screening answers as numbers."""
    own, listed = _own_names(settings), settings.columns.options
    screens = [Column(screen.column, "text", **_OPTIONAL) for screen in settings.screens]
    columns = [*_SHARED, *screens]
    if jspsych:  # most of its rows are not choices
        columns = [replace(column, allow_missing=True) for column in columns] + list(_JSPSYCH)
        # The stimulus tells what a screen showed, and is the cue only where no other column is.
        columns = [replace(one, required=False) if one.name == "cue" else one for one in columns]
        own.pop("trial", None)
    else:
        columns += [_TRIAL, _TIME]
    # The target's column may be named as an option too, and the reader gives each header one meaning.
    others = [header for header in listed if header != own.get("target", "target")]
    if len(listed) > 1:
        own |= {f"option{n}": header for n, header in enumerate(others, start=1)}
        columns += [Column(f"option{n}", allow_missing=True) for n in range(1, len(others) + 1)]
    elif not listed:
        columns += _OPTIONS[:11] if jspsych else _OPTIONS + _FOILS
    remedy = "Or name yours with the setting columns, as in --columns cue=prompt."
    rows = _with_own_columns(source, columns, own, remedy, keep=not jspsych)
    if rows.empty:
        return rows
    rows, name = with_plain_labels(rows), source_name(source)
    if "cue" not in rows:
        if "stimulus" not in rows:
            raise InputError(f"{name} has no column 'cue', or it is empty. {remedy}")
        rows["cue"] = rows["stimulus"]
    if answered and not _ANSWERS & {*rows} and not _ANSWERS & read_header(source, _renamed(own)):
        raise InputError(f"{name} has no column 'choice', 'response' or 'correct'. {remedy}")
    if "target" not in rows and "correct" not in rows:
        raise InputError(f"{name} has no column 'target', or it is empty. {remedy}")
    gaps = pd.Series(np.nan, rows.index, dtype="str")
    rows = rows.assign(**{name: gaps for name in ("target", "choice", "response") if name not in rows})
    rows = _with_options(rows.assign(rating=rows.get("rating", np.nan)), name, with_target=len(others) < len(listed))
    is_typed = rows[option_columns(rows)].isna().all(axis=1) & (not jspsych)
    rows["choice"] = rows["choice"].fillna(rows.pop("response").where(is_typed | rows["choice"].isna().all()))
    if "phase" not in rows:
        rows["phase"] = _only_phase(rows, name)
    if "response_time" in rows:
        rows["response_time"] = _times(rows["response_time"])
    for screen in settings.screens:
        if screen.column in rows:
            rows[screen.column] = _answers(rows[screen.column], name)
    return rows


def _renamed(own: dict[str, str]) -> list[Column]:
    return [replace(one, aliases=(own[one.name],)) if one.name in own else one for one in _SHARED]


def _with_own_columns(
    source: Source, columns: list[Column], own: dict[str, str], remedy: str, *, keep: bool
) -> pd.DataFrame:
    """Return the declared columns and, if they are to be kept, the others marked as `OWN`."""
    if keep:  # a header of ours that the user has given another column's place is theirs
        taken = set(map(plain_name, own.values()))
        columns = columns + [
            Column(OWN + name, aliases=(name,), **_OPTIONAL) for name in own if plain_name(name) not in taken
        ]
    rows = read_table(source, columns, rename=own, keep_others=keep, allow_empty=True, remedy=remedy)
    if {"stage", "confidence"} <= {*rows}:  # a table that Episodica wrote, in which these follow from the others
        rows = rows.drop(columns=["stage", "confidence"])
    declared = {column.name for column in columns}
    return rows.rename(columns={name: OWN + name for name in rows if name not in declared})


def _with_options(rows: pd.DataFrame, source: str, *, with_target: bool) -> pd.DataFrame:
    foils = [foil.name for foil in _FOILS if foil.name in rows]
    options = option_columns(rows)
    if with_target or (foils and not options):
        words = rows[["target", *options, *foils]]
        words = words.where(rows[[*options, *foils]].notna().any(axis=1), axis=0)
    else:
        words = _split(rows["options"], source) if "options" in rows and not options else rows[options]
    rows = rows.drop(columns=[*options, *foils, "options"], errors="ignore")
    return rows.join(words.set_axis([f"option{n + 1}" for n in range(words.shape[1])], axis=1))


def _only_phase(rows: pd.DataFrame, source: str) -> str:
    """Return the phase of a table that names none, which can only be a final test."""
    cues = rows.loc[rows["cue"].notna()].reindex(columns=["experiment", "participant", "cue"])
    if "condition" not in rows or cues.duplicated().any():
        raise InputError(
            f"{source} has no column 'phase'. Add it, or name yours: --columns phase=NAME. Only a final test alone, "
            "with each cue once and a column condition, needs none."
        )
    return "final"


def _times(texts: pd.Series) -> pd.Series:
    """Return response times. Programs write words such as None or timeout where there was no answer."""
    return texts.map({text: parse_number(text.strip("[]"))[0] for text in texts.dropna().unique()}).astype(float)


def with_plain_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with an experiment or a phase such as 2.0 written as 2."""

    def plain(label: str) -> str:
        return f"{float(label):g}" if re.fullmatch(r"\d+\.0+|\d(\.\d+)?[eE]\+?\d+", label) else label

    columns = (rows[name] for name in ("experiment", "phase") if name in rows)
    return rows.assign(**{one.name: one.map({text: plain(text) for text in one.dropna().unique()}) for one in columns})


def _split(lists: pd.Series, source: object) -> pd.DataFrame:
    """Return a column per option from cells that hold a JSON array, or words joined by |, ; or commas."""

    def words(cell: str) -> list[str]:
        if not cell.startswith("["):
            return [word.strip() for word in cell.split(next((mark for mark in "|;" if mark in cell), ","))]
        try:
            return [str(word).strip() for word in json.loads(cell)]
        except (ValueError, RecursionError):
            rows = lists.index[lists == cell]
            raise row_error(source, rows, f"the options {cell[:60]} are no JSON list.", "Join them with |.") from None

    given = lists.dropna()
    split = [words(cell)[: MAX_OPTIONS + 1] for cell in given]
    width = max([1, *map(len, split)])
    padded = [[*own, *[None] * (width - len(own))] for own in split]
    return pd.DataFrame(padded, index=given.index, dtype="str").reindex(lists.index)


def _answers(texts: pd.Series, source: object) -> pd.Series:
    spelled = {"true": "1", "yes": "1", "false": "0", "no": "0"}
    given = texts.dropna()
    numbers = pd.to_numeric(given.str.lower().replace(spelled).str.replace(",", "."), errors="coerce")
    if numbers.isna().any():
        wrong = given[numbers.isna()]
        problem = f'{texts.name} is "{wrong.iloc[0]}", but a screening answer is a number, true or false.'
        raise row_error(source, wrong.index, problem)
    return numbers.astype(float).reindex(texts.index)
