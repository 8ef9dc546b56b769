"""The numeric columns that a formula stands for."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from episodica.errors import InputError, unknown_name
from episodica.stats.formula import MAX_COLUMNS, Formula, Term, Variable
from episodica.stats.levels import label, levels_of
from episodica.tables.cells import plain_name

INTERCEPT = "(Intercept)"
_MAX_SLOPES = 8
_TRANSFORMS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "log": np.log,
    "sqrt": np.sqrt,
    "center": lambda values: values - values.mean(),
    "scale": lambda values: (values - values.mean()) / values.std(),
}


class Block(NamedTuple):
    """Random effects that are correlated: each row's group, numbered from 0, and the columns that vary by group."""

    group: str
    member: np.ndarray
    columns: pd.DataFrame


class Design(NamedTuple):
    outcome: np.ndarray
    fixed: pd.DataFrame
    random: list[Block]
    rows: pd.Index


def design_of(formula: Formula, data: pd.DataFrame) -> Design:
    """Return the formula's numbers for the rows that have them all. Text is coded against its first level, as in R."""
    data = pd.DataFrame(
        {column: data[column_named(column, list(data), "in the formula")] for column in formula.columns}
    ).dropna()
    values = {variable: _values(variable, data[variable.column]) for variable in formula.variables}
    if len(data) and not pd.api.types.is_numeric_dtype(values[formula.outcome]):
        raise InputError(f'the formula\'s outcome "{formula.outcome}" must hold numbers, or 0 and 1.')
    blocks = []
    for terms, group, correlated in formula.random:
        member = data.groupby([variable.column for variable in group], observed=True).ngroup().to_numpy()
        columns = _columns(terms, values, _MAX_SLOPES)
        parts = [columns] if correlated else [columns.iloc[:, [at]] for at in range(columns.shape[1])]
        blocks += [Block(":".join(map(str, group)), member, part) for part in parts]
    fixed = _columns(formula.fixed, values, MAX_COLUMNS)
    return Design(values[formula.outcome].to_numpy(float), fixed, blocks, data.index)


def column_named(name: str, columns: list[str], where: str) -> str:
    """Return the column that a user means by `name`, whatever its case, spaces and punctuation."""
    alike = [column for column in columns if plain_name(column) == plain_name(name)]
    if name not in columns and len(alike) != 1:
        raise InputError(f"{where}, {unknown_name('column', name, columns)}")
    return name if name in columns else alike[0]


def _values(variable: Variable, column: pd.Series) -> pd.Series:
    numeric = pd.api.types.is_numeric_dtype(column)
    if variable.function in _TRANSFORMS and not numeric:
        raise InputError(f'the formula has {variable}, but "{variable.column}" does not hold numbers.')
    if numeric and variable.function not in ("factor", "relevel"):
        with np.errstate(all="ignore"):
            column = _TRANSFORMS.get(variable.function, pd.Series.copy)(column.astype(float))
        if wrong := np.count_nonzero(~np.isfinite(column)):
            raise InputError(f"the formula has {variable}, which is not a finite number in {wrong} rows.")
        return column
    levels = levels_of(column)
    if variable.baseline and variable.baseline not in map(label, levels):
        raise InputError(
            f"in the formula, {unknown_name(f'level of {variable}', variable.baseline, map(label, levels))}"
        )
    levels.sort(key=lambda level: label(level) != variable.baseline)
    return pd.Series(pd.Categorical.from_codes(pd.Index(levels).get_indexer(column), levels))


def _columns(terms: list[Term], values: dict[Variable, pd.Series], limit: int) -> pd.DataFrame:
    n_rows = len(next(iter(values.values())))
    columns: dict[str, np.ndarray] = {}
    spanned = {frozenset(term) for term in terms}
    for term in terms:
        parts: list[list[tuple[Variable, int | None]]] = []
        for variable in term:
            if pd.api.types.is_numeric_dtype(values[variable]):
                parts.append([(variable, None)])
                continue
            # A factor needs its baseline's column only if the term without the factor is not in the model.
            rest, n_levels = frozenset(term) - {variable}, len(values[variable].cat.categories)
            parts.append([(variable, code) for code in range(rest in spanned and n_levels > 1, n_levels)])
            if not rest:
                spanned.add(rest)
        if len(columns) + np.prod([len(part) for part in parts], dtype=float) > limit:
            raise InputError(
                f"with {':'.join(map(str, term))}, a part of the formula has more than {limit} coefficients. "
                "Use fewer terms, or columns with fewer levels."
            )
        for chosen in product(*parts[::-1]):
            names, column = [], np.ones(n_rows)
            for variable, code in chosen[::-1]:
                own = values[variable]
                names.append(str(variable) + ("" if code is None else f"[{label(own.cat.categories[code])}]"))
                column = column * (own if code is None else own.cat.codes == code).to_numpy(float)
            columns[":".join(names) or INTERCEPT] = column
    return pd.DataFrame(columns)
