"""Any model, with some of its parameters free to differ between conditions."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from episodica.errors import InputError, unknown_name
from episodica.fitting.binding import bound_to, split
from episodica.fitting.constraints import constrain
from episodica.fitting.contract import FittedModel, Likelihood, Parameter
from episodica.settings import SettingsError
from episodica.stats.levels import levels_of
from episodica.tables import as_text, find_column

MOST_CELLS = 12
log_likelihood: Any = None
"""Stands for the model's own likelihood; see `bound_to`."""


class Divided(NamedTuple):
    """A model's own data, the cell of each of its units (-1 for none), and the table that they came from."""

    data: Any
    cell: np.ndarray
    table: pd.DataFrame


class ByCondition(FittedModel):
    """`model` with a value of each parameter in `columns` for each of that column's `levels`, as in k_late."""

    def __init__(self, model: FittedModel, columns: Mapping[str, str], levels: Mapping[str, Sequence[str]]) -> None:
        declared = {name: Parameter(*given) for name, given in model.parameters.items()}
        # What is held is held here, so the model itself must take any value.
        (self.model,) = constrain([model], free=[name for name, one in declared.items() if one.low < one.high])
        self.name, self.description = model.name, model.description
        self.columns = list(dict.fromkeys(columns.values()))
        self.cells = list(product(*(levels[column] for column in self.columns)))
        self._names = [
            {
                name: _named(name, cell[self.columns.index(columns[name])]) if name in columns else name
                for name in declared
            }
            for cell in self.cells
        ]
        self.parameters = {
            names[name]: one._replace(held=None) if name in columns else one
            for name, one in declared.items()
            for names in self._names
        }
        if len(self.parameters) != len(declared) + sum(len(levels[column]) - 1 for column in columns.values()):
            raise SettingsError("two levels would give a parameter the same name. Rename one.", ["vary"])
        self.pairs = [
            (_named(name, second), _named(name, first))
            for name, column in columns.items()
            for first, second in combinations(levels[column], 2)
        ]
        """The parameters that stand for the same thing in two conditions."""

    def prepare(self, table: pd.DataFrame) -> Divided:
        data = self.model.prepare(table)
        units = list(self.units(Divided(data, np.empty(0), table)))
        levels = [_levels_by_unit(self.model, table, column) for column in self.columns]
        number: dict[Hashable, int] = {cell: place for place, cell in enumerate(self.cells)}
        cell = np.array([number.get(tuple(level.get(unit) for level in levels), -1) for unit in units], int)
        middle = np.array([(one.low + one.high) / 2 for one in self.model.bounds.values()])
        if (cell < 0).any() and self.model.likelihood(data, cell < 0)(middle) != 0:
            raise InputError(f"some answers have no value of {' or '.join(self.columns)}. Fill the gaps to use vary.")
        return Divided(data, cell, table)

    def units(self, data: Divided) -> Sequence[Hashable]:
        return self.model.units(data.data)

    def unit_of(self, table: pd.DataFrame) -> pd.Series:
        return self.model.unit_of(table)

    def likelihood(self, data: Divided, units: np.ndarray) -> Likelihood:
        order = list(self.parameters)
        places = np.array([[order.index(name) for name in names.values()] for names in self._names])
        cells: list[Any] = [self.model.likelihood(data.data, units & (data.cell == n)) for n in range(len(places))]
        function, parts = split(cells)
        likelihood: Any = partial(bound_to(function, _summed), tuple(parts), places)
        if hasattr(cells[0], "with_gradient"):
            function, parts = split([cell.with_gradient for cell in cells])
            likelihood.with_gradient = partial(bound_to(function, _sloped), tuple(parts), places)
        return likelihood

    def simulate(self, data: Divided, parameters: Mapping[str, float], rng: np.random.Generator) -> Divided:
        cell_of = dict(zip(self.units(data), np.maximum(data.cell, 0), strict=True))
        parts = []
        for cell, values in enumerate(self._values(parameters)):
            answered = self.model.tabulate(self.model.simulate(data.data, values, rng), data.table)
            parts.append(answered[self.unit_of(answered).map(cell_of).fillna(0).to_numpy() == cell])
        table = pd.concat(parts)
        same_rows = table.index.is_unique and table.index.sort_values().equals(data.table.index.sort_values())
        return self.prepare(table.loc[data.table.index] if same_rows else table.reset_index(drop=True))

    def tabulate(self, data: Divided, table: pd.DataFrame) -> pd.DataFrame:
        return data.table.copy()

    def complete(self, parameters: Mapping[str, float]) -> dict[str, float]:
        reported = {}
        for cell, names, values in zip(self.cells, self._names, self._values(parameters), strict=True):
            for name, value in self.model.complete(values).items():
                reported[names.get(name) or _named(name, *cell)] = value
        return reported

    def by_unit(
        self, function: Callable[[Any, dict[str, float]], np.ndarray], data: Divided, parameters: Mapping[str, float]
    ) -> np.ndarray:
        """Return a `function` of the model's own data and parameters that has a value per unit, each in its cell."""
        values = np.array([function(data.data, values) for values in self._values(parameters)])
        return values[np.maximum(data.cell, 0), np.arange(len(data.cell))]

    def _values(self, parameters: Mapping[str, float]) -> list[dict[str, float]]:
        values = dict(zip(self.parameters, self.vector(parameters), strict=True))
        return [{name: values[own] for name, own in names.items()} for names in self._names]


def _summed(parts: tuple[Any, ...], places: np.ndarray, parameters: np.ndarray) -> float:
    total = 0.0
    for cell in range(len(places)):
        total += log_likelihood(*parts[cell], parameters[places[cell]])
    return total


def _sloped(parts: tuple[Any, ...], places: np.ndarray, gradient: np.ndarray, parameters: np.ndarray) -> float:
    total, own = 0.0, np.zeros(places.shape[1])
    gradient[:] = 0
    for cell in range(len(places)):
        total += log_likelihood(*parts[cell], own, parameters[places[cell]])
        for index in range(len(own)):
            gradient[places[cell, index]] += own[index]
    return total


def _named(parameter: str, *levels: str) -> str:
    return re.sub(r"\s+", "_", "_".join([parameter, *levels]))


def labels(table: pd.DataFrame, column: str, setting: str) -> pd.Series:
    """Return the `column` that a `setting` names, in any letter case, as text."""
    try:
        values = table[find_column(table, column)]
    except InputError as error:
        raise SettingsError(str(error), [setting]) from None
    if pd.api.types.is_float_dtype(values):
        return values.map("{:.12g}".format, na_action="ignore")
    return as_text(values)


def _levels_by_unit(model: FittedModel, table: pd.DataFrame, column: str) -> dict[Hashable, str]:
    found: dict[Hashable, str] = {}
    given = labels(table, column, "vary")
    known = given.notna().to_numpy()
    for unit, level in zip(model.unit_of(table)[known].tolist(), given[known].tolist(), strict=True):
        if found.setdefault(unit, level) != level:
            raise SettingsError(
                f'{column} is both "{found[unit]}" and "{level}" for {unit}. A parameter can differ only between whole '
                "items or lists.",
                ["vary"],
            )
    return found


def vary(
    models: Sequence[FittedModel], columns: Mapping[str, str], tables: Iterable[pd.DataFrame]
) -> list[FittedModel]:
    """Return the models with each parameter in `columns` following that column of people's `tables`."""
    if not columns:
        return list(models)
    tables = list(tables)
    adjustable = [[name for name, (low, high, *_) in model.parameters.items() if low < high] for model in models]
    known = list(dict.fromkeys(name for names in adjustable for name in names))
    levels = {}
    for name, column in columns.items():
        if name not in known:
            raise SettingsError(str(unknown_name("parameter", name, known)), ["vary"])
        found = [set(labels(table, column, "vary").dropna()) for table in tables]
        if max(map(len, found), default=0) < 2:
            raise SettingsError(
                f"nobody has two values of {column}. To compare groups of people, use pool and pool_by.", ["vary", name]
            )
        levels[column] = levels_of(pd.Series(list(set().union(*found))))
    if (n_cells := int(np.prod([len(found) for found in levels.values()]))) > MOST_CELLS:
        raise SettingsError(f"makes {n_cells} conditions, and the limit is {MOST_CELLS}.", ["vary"])
    own = [{name: column for name, column in columns.items() if name in names} for names in adjustable]
    return [ByCondition(model, one, levels) if one else model for model, one in zip(models, own, strict=True)]
