"""A table of means to match, and the same means in any study's results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.circuits.block import plain_label
from episodica.errors import InputError, unknown_name
from episodica.runs import Results
from episodica.stats.simulated_moments import Moments
from episodica.tables import Column, read_table

_SUBJECTS = ("run", "subject", "participant")
_ABOUT = ["table", "measure", "statistic"]
_PRECISION = ("se", "sd", "n", "ci_low", "ci_high")


class Targets:
    """The user's means. Each row names a cell by columns of a study's table; an empty label averages over it."""

    def __init__(self, source: Any, table: str | None, measures: Sequence[str]) -> None:
        optional: dict[str, Any] = {"required": False, "allow_missing": True}
        columns = [Column("mean", "number", aliases=["value", *measures]), Column("table", **optional)]
        columns += [Column("measure", **optional), Column("statistic", "text", choices=["mean", "sd"], **optional)]
        columns += [Column("se", "number", aliases=["sem"], minimum=0, **optional)]
        columns += [Column(name, "number", **optional) for name in _PRECISION[1:]]
        read = read_table(
            source, columns, keep_labels=True, remedy="Call the column of means `mean`, or set `measure`."
        )
        self.labels = [str(name) for name in read if name not in ("mean", *_ABOUT, *_PRECISION)]
        self.where = f"{'the means' if isinstance(source, pd.DataFrame) else source}, row"
        text = read.reindex(columns=[*_ABOUT, *self.labels]).astype(object)
        usual = dict(zip(_ABOUT, [table or "", measures[0] if measures else "", "mean"], strict=True))
        self.rows = text.where(
            text.notna() & (text != ""), pd.Series(usual).reindex(text.columns, fill_value=""), axis=1
        )
        for row in self.rows.index[self.rows.duplicated()]:
            raise InputError(f"{self.where} {row}: this mean is given twice. Give one row for each condition.")
        given = read.reindex(columns=_PRECISION).astype(float)
        se = given["se"].fillna(given["sd"] / given["n"] ** 0.5).fillna((given["ci_high"] - given["ci_low"]) / 3.92)
        self.rows = self.rows.assign(observed=read["mean"], observed_se=se)
        for row in se.index[se.isna() & se.notna().any()]:
            raise InputError(f"{self.where} {row}: this mean has no standard error. Give one for every mean, or none.")
        self.weighted = bool((se > 0).any())
        # An error of 0, as at a ceiling, must not get all the weight. Without any, the means count as exact.
        errors = se.clip(lower=se[se > 0].median() / 5) if self.weighted else np.full(len(se), 1e-6)
        self.moments = Moments(read["mean"].to_numpy(float), np.diag(np.square(errors)))

    def find_in(self, results: Results) -> None:
        """Settle which table each mean is in, and refuse one that these results lack."""
        for number, row in self.rows.iterrows():
            try:
                self.rows.loc[number, ["table", "measure"]] = self._table_of(row, results)  # type: ignore[index]
            except InputError as error:
                raise InputError(f"{self.where} {number}: {error}") from None
        for number in self.rows.index[[chosen.empty for chosen in self._scores(results)]]:
            raise InputError(f"{self.where} {number}: the study has no score with this combination of labels.")

    def _table_of(self, row: pd.Series, results: Results) -> list[str]:
        if row["table"] and row["table"] not in results.tables:
            raise unknown_name("table", row["table"], results)
        names = [row["table"]] if row["table"] else [name for name in results if {*results[name]} & {*_SUBJECTS}]
        labels = [label for label in self.labels if row[label]]
        for column in [row["measure"], *labels]:
            if not (having := [name for name in names if plain_label(column) in _columns(results[name])]):
                error = unknown_name("result column", column, dict.fromkeys(c for one in names for c in results[one]))
                raise InputError(f"{error} If it holds only notes, remove it.") if column in labels else error
            names = having
        name = min(names, key=lambda name: len(results[name]))
        if twins := [other for other in names if other != name and list(results[other]) == list(results[name])]:
            raise InputError(f"this could be a mean of {name} or of {twins[0]}. Say which in a column called table.")
        table, columns = results[name], _columns(results[name])
        if not pd.api.types.is_numeric_dtype(table[measure := columns[plain_label(row["measure"])]]):
            raise InputError(f"{measure} is not a number, so it has no mean.")
        for label in labels:
            if _plain(row[label]) not in map(_plain, known := table[columns[plain_label(label)]].dropna().unique()):
                raise unknown_name(label, row[label], map(str, known[:30]))
        return [name, measure]

    def _scores(self, results: Results) -> list[pd.Series]:
        """Return, for each row, the subjects' own means."""
        found, spelt = [], dict[tuple[str, str], np.ndarray]()
        for row in self.rows.to_dict("records"):
            table = results[name := row["table"]]
            chosen = np.ones(len(table), bool)
            for label in filter(row.get, self.labels):
                if (name, label) not in spelt:
                    codes, levels = pd.factorize(table[_columns(table)[plain_label(label)]], use_na_sentinel=False)
                    spelt[name, label] = np.array([_plain(level) for level in levels], str)[codes]
                chosen &= spelt[name, label] == _plain(row[label])
            who = next((table[column].to_numpy() for column in _SUBJECTS if column in table), np.zeros(len(table)))
            found.append(table[row["measure"]][chosen].astype(float).groupby(who[chosen]).mean())
        return found

    def simulated(self, results: Results) -> tuple[FloatArray, FloatArray]:
        """Return each row's mean or SD over simulated subjects, and its standard error."""
        from scipy import special

        mean, sd, n = np.array([(own.mean(), own.std(), own.count()) for own in self._scores(results)], float).T
        n[n < 2] = np.nan
        shortfall = np.sqrt(2 / (n - 1)) * special.poch((n - 1) / 2, 0.5)  # of the SD of a few subjects, on average
        spread = (self.rows["statistic"] == "sd").to_numpy()
        return np.where(spread, sd / shortfall, mean), sd / np.sqrt(np.where(spread, 2 * (n - 1), n))


def _columns(table: pd.DataFrame) -> dict[str, str]:
    return {plain_label(str(name)): str(name) for name in table}


def _plain(label: object) -> str:
    try:
        return repr(float(str(label)))
    except ValueError:
        return plain_label(str(label))
