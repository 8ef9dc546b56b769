"""The columns of trial files, under the names that labs give them."""

import re
import string
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from episodica.associates.packed import ANSWER_NAMES, named, numbers_in, singles, values_in
from episodica.associates.schema import OWN, option_columns
from episodica.associates.settings import DataSettings
from episodica.associates.side_by_side import NAMED, rounds_in, row_per_trial
from episodica.associates.trials import MAX_OPTIONS, NO_ANSWER
from episodica.errors import InputError
from episodica.tables import Column, read_header, read_table, row_error, source_name
from episodica.tables.cells import plain_name

Source: TypeAlias = Path | pd.DataFrame

_PERSON = ("participant_id", "subject", "subject_id", "subj", "subj_id", "sub", "pid", "person", "ppt", "pp", "id")
_TARGET = ("swa_word", "target_word", "correct_word", "correct_answer", "correct_response")
_TYPED = ("answer", "resp", "typed", "typed_answer", "typed_response", "response_text")
_ANSWERS = {"choice", "response", "correct"}
_RATING = ("certainty", "confidence", "confidence_rating", "conf")
_REMEDY = "Or name yours with the setting columns, as in --columns cue=prompt."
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
    Column("rating", "number", _RATING, **_OPTIONAL),
    Column("condition", "word", ("cond", "practice_type", "practice"), required=False, allow_missing=True),
    Column("feedback", "boolean", ("feedback_given",), required=False, allow_missing=True),
    Column("options", aliases=("choices", "alternatives"), required=False, allow_missing=True),
)
_TRIAL = Column("trial", "number", ("trial_number", "trial_nr", "trial_index"), required=False, allow_missing=True)
_TIMES = (
    Column("response_time", "text", ("rt", "reaction_time", "latency", "rt_ms"), **_OPTIONAL),
    Column("rating_rt", "text", **_OPTIONAL),
    Column("feedback_rt", "text", **_OPTIONAL),
)
_JSPSYCH = (
    Column("trial_type", "text", allow_missing=True),
    Column("trial_index", "number"),
    Column("stimulus", required=False, allow_missing=True),
    Column("rt", "number", required=False, allow_missing=True),
    Column("amt_choices", "number", required=False, allow_missing=True),
    Column("response_time", "text", **_OPTIONAL),
)
_JSPSYCH_ALIASES = {"phase": ("task", "trial_part", "test_part"), "response": ("responses", "button_pressed")}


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
    has = {one.name for one in _SHARED if own.get(one.name, one.name) in found or "." in own.get(one.name, "")}
    answer = bool(has & _ANSWERS)
    if len(has & {"phase", "cue", "target", "rating"}) + answer >= 3 or (answer and {"cue", "condition"} <= has):
        return "tidy"
    if "cue" in has and "phase" not in has:
        cue = [one for one in columns if one.name == own.get("cue", "cue")]
        headers = read_table(source, [replace(cue[0], allow_missing=True)], keep_others=True, allow_empty=True).columns
        return "tidy" if rounds_in(headers, settings) else "other"
    return "other"


def read_rows(source: Source, settings: DataSettings, *, jspsych: bool, answered: bool = True) -> pd.DataFrame:
    """Return a file's rows under the standard names, indexed by row number, with any screening answers as numbers.

    The user's own columns are marked as `OWN`. jsPsych's `response` is left as it is, since its plugins share it.
    """
    columns, own = _declared(settings, jspsych=jspsych)
    rows = _read(source, columns, own, keep=settings.wanted_columns() if jspsych else None)
    if rows.empty:
        return rows
    rows, name = with_plain_labels(rows), source_name(source)
    if not jspsych and ("phase" not in rows or any(getattr(settings.columns, setting) for setting in NAMED)):
        rows = row_per_trial(rows, name, settings)
    if answered and not _ANSWERS & {*rows} and not _ANSWERS & read_header(source, _renamed(own)):
        raise InputError(f"{name} has no column 'choice', 'response' or 'correct'. {_REMEDY}")
    if "target" not in rows and "correct" not in rows:
        raise InputError(f"{name} has no column 'target', or it is empty. {_REMEDY}")
    gaps = pd.Series(np.nan, rows.index, dtype="str")
    rows = rows.assign(**{name: gaps for name in ("target", "choice", "response") if name not in rows})
    listed = settings.columns.options
    rows = _with_options(rows, name, with_target=own.get("target", "target") in listed)
    if "cue" not in rows:
        # A page for typing has no stimulus, and one for study shows more than the cue.
        stand_in = "stimulus" if "option1" in rows else "target"
        if stand_in not in rows or rows[stand_in].isna().all():
            raise InputError(f"{name} has no column 'cue', or it is empty. {_REMEDY}")
        rows["cue"] = rows[stand_in]
    rows = _unpacked(rows, name)
    if not jspsych:
        is_typed = rows[option_columns(rows)].isna().all(axis=1) | rows["choice"].isna().all()
        rows["choice"] = rows["choice"].mask(
            rows["choice"].isna() & is_typed, singles(rows.pop("response"), ANSWER_NAMES)
        )
    if "phase" not in rows:
        rows["phase"] = _only_phase(rows, name)
    for screen in settings.screens:
        if screen.column in rows:
            rows[screen.column] = _answers(singles(rows[screen.column]), name)
    return rows


def _declared(settings: DataSettings, *, jspsych: bool) -> tuple[list[Column], dict[str, str]]:
    """Return the columns to look for, and the user's headers for them."""
    own, listed = _own_names(settings), settings.columns.options
    columns = [*_SHARED, *(Column(screen.column, "text", **_OPTIONAL) for screen in settings.screens)]
    if jspsych:  # most of its rows are not trials
        columns = [
            replace(one, aliases=(*one.aliases, *_JSPSYCH_ALIASES.get(one.name, ())), **_OPTIONAL) for one in columns
        ] + list(_JSPSYCH)
        own.pop("trial", None)
        # Whatever is said to be in the shared column is found there by its plugin.
        shared = [name for name in ("choice", "rating") if plain_name(own.get(name, "")) == "response"]
        own = {name: header for name, header in own.items() if name not in shared}
        columns = [one for one in columns if one.name not in shared]
    else:
        columns += [_TRIAL, *_TIMES]
    # The target's column may be named as an option too, and the reader gives each header one meaning.
    others = [header for header in listed if header != own.get("target", "target")]
    if len(listed) > 1:
        own |= {f"option{n}": header for n, header in enumerate(others, start=1)}
        columns += [Column(f"option{n}", allow_missing=True) for n in range(1, len(others) + 1)]
    elif not listed:
        columns += _OPTIONS[:11] if jspsych else _OPTIONS + _FOILS
    return columns, own


def _renamed(own: dict[str, str]) -> list[Column]:
    return [replace(one, aliases=(own[one.name],)) if one.name in own else one for one in _SHARED]


def _read(source: Source, columns: list[Column], own: dict[str, str], keep: Sequence[str] | None) -> pd.DataFrame:
    """Return the declared columns, and those others that are to be kept: all, if `keep` is None."""
    # response.Q0 is the value Q0 in the cells of the column response, unless it is a header.
    inside = {
        name: header for name, header in own.items() if "." in header and not read_header(source, [Column(header)])
    }
    own = {name: header for name, header in own.items() if name not in inside}
    columns = [one for one in columns if one.name not in inside]
    # A header of ours is the user's own once they have named another column for its job.
    displaced = [name for name in own if plain_name(name) not in map(plain_name, own.values())]
    columns += [Column(OWN + name, aliases=(name,), **_OPTIONAL) for name in displaced]
    read = partial(read_table, source, rename=own, keep_others=keep != (), allow_empty=True, remedy=_REMEDY)
    try:
        rows = read(columns)
    except InputError:  # the ratings may be packed. Any other fault is raised again
        rows = read([replace(one, kind="text") if one.name == "rating" else one for one in columns])
    if {"stage", "confidence"} <= {*rows}:  # a table that Episodica wrote, in which these follow from the others
        rows = rows.drop(columns=["stage", "confidence"])
    declared = {column.name for column in columns}
    rows = rows.rename(columns={name: OWN + name for name in rows if name not in declared})
    if keep is not None:
        wanted = {plain_name(OWN + name) for name in keep}
        rows = rows[[name for name in rows if not name.startswith(OWN) or plain_name(name) in wanted]]
    for name, path in inside.items() if len(rows) else ():
        header, _, key = path.rpartition(".")
        rows[name] = named(read_table(source, [Column(header, allow_missing=True)], remedy=_REMEDY)[header], [key])
        if rows[name].isna().all():
            raise InputError(f"{source_name(source)} has no column {path!r}, and no value {key!r} inside {header!r}.")
    return rows


def _unpacked(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return the rows with lone packed values taken out of their cells, and with ratings and times as numbers."""
    if "rating" not in rows:
        rows["rating"] = named(rows["response"], ("rating", *_RATING))
    for name in (name for name in ("cue", "target", "choice", "correct", "condition") if name in rows):
        rows[name] = singles(rows[name], ANSWER_NAMES if name == "choice" else ())
    rows["packed_rating"] = rows["rating"].dtype != float
    if rows["rating"].dtype != float:
        texts = singles(rows["rating"], ("rating", *_RATING))
        rows["rating"] = numbers_in(texts)
        if (wrong := rows["rating"].isna() & texts.notna() & ~texts.str.lower().isin(NO_ANSWER)).any():
            problem = f'rating is "{texts[wrong].iloc[0][:60]}", but must be a number.'
            raise row_error(
                source, rows.index[wrong], problem, "Of several values, name one: --columns rating=NAME.Q0."
            )
    rows["spoilt_times"] = 0
    for name in (time.name for time in _TIMES if time.name in rows):
        texts = singles(rows[name])  # programs write "timeout" and the like where there was no answer
        rows[name] = numbers_in(texts)
        rows["spoilt_times"] += rows[name].isna() & texts.notna()
    return rows


def _with_options(rows: pd.DataFrame, source: str, *, with_target: bool) -> pd.DataFrame:
    foils = [foil.name for foil in _FOILS if foil.name in rows]
    options = option_columns(rows)
    if with_target or (foils and not options):
        words = rows[["target", *options, *foils]]
        words = words.assign(target=words["target"].where(rows[[*options, *foils]].notna().any(axis=1)))
    else:
        words = _split(rows["options"], source) if "options" in rows and not options else rows[options]
    rows = rows.drop(columns=[*options, *foils, "options"], errors="ignore")
    return rows.assign(**{f"option{n}": words[name].array for n, name in enumerate(words, start=1)})


def _only_phase(rows: pd.DataFrame, source: str) -> str:
    """Return the phase of a table that names none, which can only be a final test."""
    cues = rows.loc[rows["cue"].notna()].reindex(columns=["experiment", "participant", "cue"])
    if "condition" not in rows or cues.duplicated().any():
        raise InputError(
            f"{source} has no column 'phase'. Add it, or name yours: --columns phase=NAME. Only a final test alone, "
            "with each cue once and a column condition, needs none."
        )
    return "final"


def with_plain_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with an experiment or a phase such as 2.0 written as 2."""

    def plain(label: str) -> str:
        return f"{float(label):g}" if re.fullmatch(r"\d+\.0+|\d(\.\d+)?[eE]\+?\d+", label) else label

    columns = (rows[name] for name in ("experiment", "phase") if name in rows)
    return rows.assign(**{one.name: one.map({text: plain(text) for text in one.dropna().unique()}) for one in columns})


def _split(lists: pd.Series, source: object) -> pd.DataFrame:
    """Return a column per option from cells that hold a packed list, or words joined by |, ; or commas."""

    def words(cell: str) -> list[str | None]:
        values = values_in(cell)
        if values is None and cell.startswith("["):
            problem = f"the options {cell[:60]} are no JSON or Python list."
            raise row_error(source, lists.index[lists == cell], problem, "Join them with |.")
        mark = next((mark for mark in "|;" if mark in cell), ",")
        return [word.strip() for word in cell.split(mark)] if values is None else values

    codes, cells = pd.factorize(lists)
    split = [*(words(cell)[: MAX_OPTIONS + 1] for cell in cells), []]
    width = max([1, *map(len, split)])
    return pd.DataFrame([[*own, *[None] * (width - len(own))] for own in split], dtype="str").take(codes)


def _answers(texts: pd.Series, source: object) -> pd.Series:
    spelled = {"true": "1", "yes": "1", "false": "0", "no": "0"}
    given = texts.dropna()
    numbers = pd.to_numeric(given.str.lower().replace(spelled).str.replace(",", "."), errors="coerce")
    if numbers.isna().any():
        wrong = given[numbers.isna()]
        problem = f'{texts.name} is "{wrong.iloc[0]}", but a screening answer is a number, true or false.'
        raise row_error(source, wrong.index, problem)
    return numbers.astype(float).reindex(texts.index)
