"""The columns of trial files, under the names that labs give them."""

import json
import re
import string
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from episodica.associates.settings import DataSettings
from episodica.associates.trials import MAX_OPTIONS, option_columns
from episodica.errors import InputError
from episodica.tables import Column, read_header, read_table, row_error, source_name

Source: TypeAlias = Path | pd.DataFrame

_PERSON = ("participant_id", "subject", "subject_id", "subj", "sub", "pid", "person", "ppt", "pp", "id")
_SHARED = (
    Column("experiment", "text", aliases=("exp",), required=False),
    Column("participant", aliases=_PERSON, required=False),
    Column("phase", aliases=("stage", "block")),
    Column("cue", aliases=("en_word", "cue_word", "prompt", "question", "stimulus", "item", "word")),
    Column("target", aliases=("swa_word", "target_word", "correct_word", "correct_answer", "correct_response")),
    Column("choice", aliases=("input_word", "chosen", "chosen_word", "response", "answer"), allow_missing=True),
    Column("rating", "number", ("certainty", "confidence", "confidence_rating", "conf"), allow_missing=True),
    Column("condition", "word", ("cond", "practice_type", "practice"), required=False, allow_missing=True),
    Column("feedback", "boolean", ("feedback_given",), required=False, allow_missing=True),
    Column("options", aliases=("choices", "alternatives"), required=False, allow_missing=True),
)
_TRIAL = Column("trial", "number", ("trial_number", "trial_nr", "trial_index"), required=False, allow_missing=True)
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
    core = [own.get(name, name) for name in ("phase", "cue", "target", "choice", "rating")]
    return "tidy" if len(found.intersection(core)) >= 3 else "other"


def read_rows(source: Source, settings: DataSettings, *, jspsych: bool, answered: bool = True) -> pd.DataFrame:
    """Return a file's rows under the standard names, indexed by row number, with any screening answers as numbers."""
    own, listed = _own_names(settings), settings.columns.options
    screens = [Column(screen.column, "text", required=False, allow_missing=True) for screen in settings.screens]
    responses = () if answered else ("choice", "rating")
    columns = [replace(one, required=False) if one.name in responses else one for one in (*_SHARED, *screens)]
    if jspsych:  # most of its rows are not choices
        columns = [replace(column, allow_missing=True) for column in columns] + list(_JSPSYCH)
        # The stimulus tells what a screen showed, and is the cue only where no other column is.
        columns = [replace(one, required=False) if one.name == "cue" else one for one in columns]
        own.pop("trial", None)
    else:
        columns.append(_TRIAL)
    # The target's column may be named as an option too, and the reader gives each header one meaning.
    others = [header for header in listed if header != own.get("target", "target")]
    if len(listed) > 1:
        own |= {f"option{n}": header for n, header in enumerate(others, start=1)}
        columns += [Column(f"option{n}", allow_missing=True) for n in range(1, len(others) + 1)]
    elif not listed:
        columns += _OPTIONS[:11] if jspsych else _OPTIONS + _FOILS
    remedy = "Or name yours with the setting columns, as in --columns cue=prompt."
    rows = read_table(source, columns, rename=own, allow_empty=True, remedy=remedy)
    if rows.empty:
        return rows
    rows = with_plain_labels(rows).assign(**{name: np.nan for name in responses if name not in rows})
    name = source_name(source)
    if "cue" not in rows:
        if "stimulus" not in rows:
            raise InputError(f"{name} has no column 'cue', or it is empty. {remedy}")
        rows["cue"] = rows["stimulus"]
    foils = [foil.name for foil in _FOILS if foil.name in rows]
    options = option_columns(rows)
    if len(others) < len(listed) or (foils and not options):
        words = rows[["target", *options, *foils]]
    elif options:
        words = rows[options]
    elif "options" in rows:
        words = _split(rows["options"], name)
    else:
        raise InputError(
            f"{name} does not say which options were on offer. Add columns option1, option2 and so on, "
            "or name yours, as in --columns options=left+middle+right."
        )
    rows = rows.drop(columns=[*options, *foils, "options"], errors="ignore")
    rows = rows.join(words.set_axis([f"option{n + 1}" for n in range(words.shape[1])], axis=1))
    for screen in settings.screens:
        if screen.column in rows:
            rows[screen.column] = _answers(rows[screen.column], name)
    return rows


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
