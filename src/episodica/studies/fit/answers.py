"""The final answers, each with the columns that `by` and `formula` may name."""

from collections.abc import Iterator, Sequence

import pandas as pd

from episodica.associates.schema import ITEM, own_columns
from episodica.errors import InputError, unknown_name
from episodica.stats.design import column_named
from episodica.stats.formula import parse_formula
from episodica.stats.levels import label, levels_of
from episodica.studies.fit.settings import FitSettings
from episodica.tables import as_text
from episodica.tables.cells import parse_number

CONDITIONS = ("study", "test", "none")
TOGETHER = "all"
_OF_ITEM = ("condition", "feedback", "score", "all_correct")
_OF_HISTORY = ("pretest_correct", "pretest_confidence", "practice_correct", "practice_confidence")
_OF_ANSWER = ("phase", "trial", "target", "correct", "confidence", "response_time")
_GAPS = ("na", "nan", "n/a", "null")


def final_answers(trials: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each scored final answer to an analysed item. A gap in an own column takes the item's value."""
    own = own_columns(trials)
    final = trials[(trials["stage"] == "final") & trials["correct"].notna()]
    if "response_time" not in final and "rt" in final:
        final = final.rename(columns={"rt": "response_time"})
    final = final[[*ITEM, *(name for name in _OF_ANSWER if name in final), *own]]
    final = final.merge(items.loc[items["analysed"], [*ITEM, *_OF_ITEM, *_OF_HISTORY]], on=ITEM)
    final[own] = final[own].fillna(final[ITEM].merge(items[[*ITEM, *own]], on=ITEM)[own])
    return final.assign(condition=pd.Categorical(final["condition"], CONDITIONS))


def factors(answers: pd.DataFrame, items: pd.DataFrame, settings: FitSettings) -> pd.DataFrame:
    """Return the answers' columns named in `by`, as categories. Spellings that differ only in case are one level."""
    offered = [*own_columns(items), "phase", "feedback", "experiment"]
    table = pd.DataFrame(index=answers.index)
    for name in (column_named(name, offered, "in --by") for name in settings.by):
        values = _one_spelling(as_text(answers[name].map(label, na_action="ignore")))
        if name == "feedback":
            values = values.where(answers["condition"] == "test")
        if values.isna().all():
            raise InputError(f'in --by, the column "{name}" is empty for every final answer.')
        table[name] = pd.Categorical(values, levels_of(values))
    return table


def formula_rows(answers: pd.DataFrame, settings: FitSettings) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows for the user's formula, with numbers read as such, and the columns that it names."""
    names = [column_named(name, list(answers), "in the formula") for name in parse_formula(settings.formula).columns]
    for name, wanted in settings.formula_rows.items():
        values = answers[column_named(name, list(answers), "in formula_rows")].map(label, na_action="ignore")
        known = values.dropna().unique()
        if absent := [one for one in wanted if one.casefold() not in map(str.casefold, known)]:
            raise InputError(f"in formula_rows, {unknown_name(f'value of {name}', absent[0], known)}")
        answers = answers[as_text(values).str.casefold().isin([one.casefold() for one in wanted])]
    if names[0] in (*_OF_ITEM, *_OF_HISTORY):
        answers = answers.drop_duplicates(ITEM)
    own = [name for name in own_columns(answers) if name in names]
    return answers.assign(**{name: _numbers_or_levels(answers[name]) for name in own}), names


def by_experiment(answers: pd.DataFrame, columns: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each experiment's rows; or all rows together, if one of the `columns` varies only between experiments."""
    experiments = answers.groupby("experiment", observed=True)
    if any(answers[name].nunique() > 1 >= experiments[name].nunique().max() for name in columns):
        person = answers.groupby(["experiment", "participant"], observed=True).ngroup()
        yield TOGETHER, answers.assign(participant=as_text(person))
    else:
        yield from ((str(name), rows) for name, rows in experiments)


def _one_spelling(values: pd.Series) -> pd.Series:
    spellings = values.value_counts().sort_index().sort_values(kind="stable").index
    commonest = {spelling.casefold(): spelling for spelling in spellings}
    return values.map({spelling: commonest[spelling.casefold()] for spelling in spellings})


def _numbers_or_levels(values: pd.Series) -> pd.Series:
    numbers = {text: parse_number(text)[0] for text in values.dropna().unique() if text.casefold() not in _GAPS}
    return _one_spelling(values) if pd.isna(list(numbers.values())).any() else values.map(numbers).astype(float)
