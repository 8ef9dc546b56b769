"""The levels of a factor: their order, their names, and whether they vary within people."""

import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

import pandas as pd

_BASELINES = {"baseline", "control", "none", "no", "pre", "before", "immediate", "soon", "early", "short", "low"}


def levels_of(column: pd.Series) -> list[Any]:
    """Return the values that occur, baseline first, in an order that does not depend on the rows'.

    A categorical column keeps its order. Otherwise a word such as `control` or `immediate` leads, and the rest follow
    by number and alphabet, with `day2` before `day10`.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(column.cat.remove_unused_categories().cat.categories)
    return sorted(column.dropna().unique().tolist(), key=_rank)


def _rank(level: Any) -> tuple[Any, ...]:
    if isinstance(level, Real):
        return (0, level)
    text = str(level).casefold()
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return (0, float(text))
    parts = [float(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", text))]
    return (1, text not in _BASELINES, parts, str(level))


def label(level: Any) -> str:
    """Return a level as text, with 2.0 as 2."""
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def varying_within(table: pd.DataFrame, person: str, factors: Iterable[str]) -> list[str]:
    """Return the factors of which somebody has more than one level."""
    people = table.groupby(person, observed=True)
    return [factor for factor in factors if (people[factor].nunique() > 1).any()]
