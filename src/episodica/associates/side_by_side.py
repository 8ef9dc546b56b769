"""Tables with a row per pair and the phases side by side, and pages with several pairs in one row."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from episodica.associates.labels import conditions_of
from episodica.associates.packed import values_in
from episodica.associates.schema import OWN
from episodica.associates.settings import DataSettings
from episodica.errors import InputError
from episodica.tables import row_error
from episodica.tables.cells import plain_name

_STAGES = {
    "pretest": "pretest|pre",
    "practice": "(?:practice|practise|prac|initial)(?:test)?",
    "final": "(?:final|post)(?:test)?",
    "test": "test",
}
_FIELDS = {
    "response_time": "responsetime|reactiontime|latency|rt",
    "choice": "response|resp|answer|ans|choice|typed",
    "correct": "correct|accuracy|acc|score|recalled",
    "rating": "rating|confidence|conf",
}
_STAGE, _FIELD = ("|".join(f"(?P<{name}>{words})" for name, words in one.items()) for one in (_STAGES, _FIELDS))
_HEADERS = (re.compile(rf"(?:{_STAGE})\d*(?:{_FIELD})?\d*"), re.compile(rf"(?:{_FIELD})(?:{_STAGE})\d*"))
NAMED = {
    f"{stage}_{name}": (stage, field)
    for stage in ("pretest", "practice", "final")
    for name, field in (("response", "choice"), ("correct", "correct"))
}
"""The settings of `Columns` that name such headers."""

Rounds = dict[tuple[str, int], dict[str, str]]
"""By stage and round, the header of each of our columns."""


def rounds_in(headers: Iterable[str], settings: DataSettings) -> Rounds:
    """Return the tests that lie side by side under `headers`, or nothing if no final test does."""
    by_name = {plain_name(header): header for header in headers}
    rounds: Rounds = defaultdict(dict)
    for setting, (stage, field) in NAMED.items():
        for number, header in enumerate(getattr(settings.columns, setting), start=1):
            if plain_name(header) in by_name:
                rounds[stage, number][field] = by_name.pop(plain_name(header))
    declared = {(stage, field) for (stage, _), fields in rounds.items() for field in fields}
    for name, header in by_name.items():
        if match := _HEADERS[0].fullmatch(name) or _HEADERS[1].fullmatch(name):
            stage = next(stage for stage in _STAGES if match[stage])
            field = next((field for field in _FIELDS if match[field]), "either")
            if (stage, field) not in declared:
                rounds[stage, int(re.sub(r"\D", "", name)[:6] or 1)].setdefault(field, header)
    rounds = {key: fields for key, fields in rounds.items() if {"choice", "correct", "either"} & {*fields}}
    stages = {stage for stage, _ in rounds}
    # A plain "test" is the final test, unless another is.
    test = next((stage for stage in ("final", "practice") if stage not in stages), "")
    rounds = {(test if stage == "test" else stage, number): fields for (stage, number), fields in rounds.items()}
    has_final = any(stage == "final" for stage, _ in rounds)
    return {key: fields for key, fields in sorted(rounds.items()) if key[0] and has_final}


def row_per_trial(rows: pd.DataFrame, source: str, settings: DataSettings) -> pd.DataFrame:
    """Return a row for each pair and phase if the phases lie side by side, and otherwise the rows as they are."""
    rounds = rounds_in((name.removeprefix(OWN) for name in rows if name.startswith(OWN)), settings)
    used = [header for fields in rounds.values() for header in fields.values()]
    for header in (header for setting in NAMED for header in getattr(settings.columns, setting)):
        if plain_name(header) not in map(plain_name, used):
            raise InputError(
                f"{source} has no column {header!r} beside those of a final test. Check the setting columns, and name "
                "the final test too, as in --columns final_response=NAME."
            )
    if not rounds:
        return rows
    if "condition" not in rows:
        raise InputError(f"{source} has no column 'condition'. Add it, or name yours: --columns condition=NAME.")
    shared = rows.drop(columns=[OWN + header for header in used])
    practised = rows["condition"].notna() & (conditions_of(rows["condition"], settings) != "none")
    parts = []
    for turn, ((stage, _), fields) in enumerate(rounds.items()):
        labels = getattr(settings.phases, stage)
        earlier = [one for one, _ in rounds][:turn].count(stage)
        values = {field: rows[OWN + header] for field, header in fields.items()}
        if (either := values.pop("either", None)) is not None:
            is_score = either.dropna().str.lower().isin(["0", "1", "true", "false"]).all() and either.notna().any()
            values.setdefault("correct" if is_score else "choice", either)
        # What names no phase is the final test's, but for the feedback.
        own = shared if stage == "final" else shared.drop(columns=_FIELDS, errors="ignore")
        part = own.assign(
            **values,
            phase=stage if stage in labels or not labels else labels[0],
            trial=np.arange(len(rows)) + 1.0 + earlier * len(rows),
        )
        if stage == "practice":
            parts.append(part[practised | part.reindex(columns=["choice"])["choice"].notna()])
        else:
            parts.append(part.drop(columns="feedback", errors="ignore"))
    return pd.concat(parts)


def _lengths(cells: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    return np.array([*(len(values_in(cell) or [cell]) for cell in distinct), 1])[codes]


def row_per_cue(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return a row for each cue of a page that asked for several, whose cells list its cues, targets and answers."""
    sizes, several = _lengths(rows["cue"]), _lengths(rows["choice"]) > 1
    if (unclear := several & (sizes == 1) & (rows["choice"] != rows["target"]).to_numpy()).any():
        problem = f"the answer {rows['choice'][unclear].iloc[0][:60]} holds several values."
        raise row_error(source, rows.index[unclear], problem, "Name the one to score: --columns response=response.Q0.")
    if (sizes == 1).all():
        return rows
    spread = rows.take(np.repeat(np.arange(len(rows)), sizes))
    for name in (name for name in ("cue", "target", "choice", "correct", "condition") if name in rows):
        cells: list[str | None] = []
        for row, cell, size in zip(rows.index, rows[name], sizes, strict=True):
            values = values_in(cell) if size > 1 and pd.notna(cell) else None
            if values is None and (size == 1 or name == "condition" or pd.isna(cell)):
                values = [cell] * size
            if values is None or len(values) != size:
                problem = f"it lists {size} cues, but its {name} does not list as many values."
                raise row_error(source, [row], problem, "Give one for each cue, in the same order.")
            cells += values
        spread[name] = pd.Series(cells, dtype="str").array
    return spread
