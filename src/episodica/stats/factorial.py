"""Main effects, interactions and contrasts of any measure, for factors within or between people.

Each person gives one mean to each cell that they have. Cell means are estimated by generalised least squares, so that
somebody who lacks a cell still counts in the others, and are tested with errors that are robust by person. With
complete data a contrast is the paired t test, or has Welch's standard error, and an effect within one group is the
repeated-measures ANOVA with Greenhouse and Geisser's correction.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from episodica.errors import InputError
from episodica.stats.levels import label, levels_of, varying_within
from episodica.stats.small_sample import Sandwich, holm

MAX_CELLS = 100


class Comparison(NamedTuple):
    """A test. Only one on a single df has an estimate, with its 95% interval, `t` and `d`. What is unknown is NaN."""

    estimate: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    t: float = np.nan
    F: float = np.nan
    df: float = np.nan
    df_error: float = np.nan
    p: float = np.nan
    d: float = np.nan
    """The estimate over the pooled SD of people within a cell."""
    n_people: int = 0
    note: str = ""
    """Why there is no test, or what it left out."""


class Factorial:
    """The column `value` of `table` by `factors`. Rows of one person and cell are averaged; gaps are left out."""

    def __init__(self, table: pd.DataFrame, value: str, person: str, factors: Sequence[str]) -> None:
        table = table.dropna(subset=[value, person, *factors])
        self.factors = list(factors)
        self.levels = {factor: levels_of(table[factor]) for factor in factors}
        self.within = varying_within(table, person, factors)
        self.between = [factor for factor in factors if factor not in self.within]
        shape = tuple(map(len, self.levels.values()))
        if (size := int(np.prod(shape, dtype=float))) > MAX_CELLS:
            counts = " × ".join(f"{len(levels)} of {factor}" for factor, levels in self.levels.items())
            raise InputError(
                f"the levels ({counts}) make {size} conditions, and at most {MAX_CELLS} can be compared. "
                "Name fewer columns, or group their values."
            )
        codes = [pd.Index(levels).get_indexer(table[factor]) for factor, levels in self.levels.items()]
        cell = np.ravel_multi_index(codes, shape) if size else []
        means = table[value].astype(float).groupby([table[person].to_numpy(), np.asarray(cell)]).mean().unstack()
        values = means.to_numpy(float)
        self._cells, self._seen = means.columns.to_numpy(int), ~np.isnan(values)
        self._counts = np.zeros(shape, int)
        self._counts.flat[self._cells] = self._seen.sum(axis=0)
        if len(values):
            self._estimate(values)

    def _estimate(self, values: np.ndarray) -> None:
        seen = self._seen.astype(float)
        plain = np.nanmean(values, axis=0)
        spread = np.nan_to_num(values - plain)
        self._sd = np.sqrt((spread**2).sum() / max(seen.sum() - seen.shape[1], 1))
        self._rounding = 1e-12 * np.nanmax(np.abs(values))
        # One correlation for all pairs of a person's cells. It only weights people: the tests do not rely on it.
        held = seen.sum(axis=1)
        products = (spread.sum(axis=1) ** 2).sum() - (spread**2).sum()
        expected = (held * (held - 1)).sum() * (spread**2).sum() / seen.sum()
        correlation = np.clip(products / expected, 0, 0.95) if expected else 0.0
        common = correlation / (1 + (held - 1) * correlation)
        information = seen[:, :, None] * (np.eye(len(plain)) - common[:, None, None] * seen[:, None, :])
        scores = np.einsum("gab,gb->ga", information, spread)
        self._sandwich = Sandwich(information, scores)
        self._means = plain + self._sandwich.modelled @ scores.sum(axis=0)

    def test(
        self,
        across: Sequence[str] = (),
        pairs: Mapping[str, tuple[Any, Any]] | None = None,
        at: Mapping[str, Any] | None = None,
    ) -> Comparison:
        """Test a mean, a difference or an interaction, averaged evenly over the factors that are not named.

        `at` holds a factor at one level, `pairs` takes its first level minus its second, and `across` compares all
        its levels (for two, the later minus the earlier). Several factors in `pairs` and `across` interact.
        """
        weights = {factor: _differences(len(self.levels[factor])) for factor in across}
        for factor, chosen in [*(pairs or {}).items(), *((factor, (one,)) for factor, one in (at or {}).items())]:
            if any(one not in self.levels[factor] for one in chosen):
                return Comparison(note="a condition has no data")
            rows = np.eye(len(self.levels[factor]))[[self.levels[factor].index(one) for one in chosen]]
            weights[factor] = rows[:1] - rows[1:].sum(axis=0)
        if not self._cells.size or not all(map(len, weights.values())):
            return Comparison(note="there is only one level")
        for least in (2, 1):
            contrasts, whole = self._contrasts(weights, least)
            if len(contrasts):
                found = self._tested(contrasts)
                return found if whole or found.note else found._replace(note="over the conditions with enough people")
        return Comparison(note="a condition has no data")

    def _contrasts(self, weights: dict[str, np.ndarray], least: int) -> tuple[np.ndarray, bool]:
        """Return the rows over cells that need only cells with `least` people, and whether nothing was left out."""
        axes = [self.factors.index(factor) for factor in weights]
        rows: np.ndarray = np.ones((1, 1))
        for part in weights.values():
            rows = np.kron(rows, part)
        grid = np.moveaxis(np.arange(self._counts.size).reshape(self._counts.shape), axes, range(len(axes)))
        grid = grid.reshape(rows.shape[1], -1)  # the named factors' cells × the other factors' cells
        filled = self._counts.ravel()[grid] >= least
        whole = bool(filled[rows.any(axis=0)].all())
        if (absent := rows[:, ~filled.any(axis=1)]).any():
            combined = np.linalg.svd(absent)[0][:, np.linalg.matrix_rank(absent) :]
            rows = (combined.T @ rows).round(12)
            if len(rows) == 1:
                rows = rows / np.abs(rows).max() * np.sign(rows[rows != 0][-1])
        usable = filled[rows.any(axis=0)].all(axis=0)
        contrasts = np.zeros((len(rows) * usable.any(), self._counts.size))
        for cells in grid.T[usable]:
            contrasts[:, cells] = rows / usable.sum()
        return contrasts[:, self._cells], whole

    def _tested(self, contrasts: np.ndarray) -> Comparison:
        estimate = float((contrasts @ self._means).item()) if len(contrasts) == 1 else np.nan
        found = Comparison(estimate, n_people=int(self._seen[:, contrasts.any(axis=0)].any(axis=1).sum()))
        root = np.linalg.cholesky(contrasts @ self._sandwich.modelled @ contrasts.T)
        whitened = np.linalg.solve(root, contrasts)
        covariance, df_error = self._sandwich.covariance(whitened)
        if np.isnan(df_error):
            return found._replace(note="it rests on one person")
        error = np.trace(covariance)
        if np.sqrt(error) <= self._rounding:
            return found._replace(ci_low=estimate, ci_high=estimate, note="people do not differ")
        f = float(((whitened @ self._means) ** 2).sum() / error)
        df = float(error**2 / (covariance**2).sum())  # Box's correction
        df_error *= df / len(contrasts)
        se = float(np.sqrt(error) * root[0, 0])
        margin = float(special.stdtrit(df_error, 0.975)) * se
        p = float(special.fdtrc(df, df_error, f))
        interval = estimate - margin, estimate + margin
        return Comparison(estimate, *interval, estimate / se, f, df, df_error, p, estimate / self._sd, found.n_people)

    def effects(self) -> pd.DataFrame:
        """Return a row for each main effect and interaction, with partial eta squared and its 95% interval."""
        rows = []
        for size in range(1, len(self.factors) + 1):
            for term in combinations(self.factors, size):
                kinds = {"within" if factor in self.within else "between" for factor in term}
                found = self.test(term)
                design = kinds.pop() if len(kinds) == 1 else "mixed"
                rows.append({"term": " × ".join(term), "design": design} | found._asdict() | eta_squared(found))
        return pd.DataFrame(rows)

    def contrasts(self) -> pd.DataFrame:
        """Return each factor's levels in pairs: overall, with `at` empty, and at each level of each other factor.

        `p_holm` is corrected over the pairs of one factor and `at`. Past six levels, only neighbours are compared.
        """
        rows = []
        for factor, levels in self.levels.items():
            pairs = [(b, a) for (i, a), (j, b) in combinations(enumerate(levels), 2) if len(levels) <= 6 or j == i + 1]
            others = [{other: one} for other in self.factors if other != factor for one in self.levels[other]]
            for at in [{}, *others]:
                where = "".join(f"{other} = {label(one)}" for other, one in at.items())
                found = [self.test(pairs={factor: pair}, at=at) for pair in pairs]
                corrected = holm(np.array([one.p for one in found]))
                rows += [
                    (factor, " - ".join(map(label, pair)), where, *one, p)
                    for pair, one, p in zip(pairs, found, corrected, strict=True)
                ]
        table = pd.DataFrame(rows, columns=["factor", "contrast", "at", *Comparison._fields, "p_holm"])
        return table.drop(columns=["F", "df"]).rename(columns={"df_error": "df"})


def _differences(n_levels: int) -> np.ndarray:
    return np.diff(np.eye(n_levels), axis=0)


def eta_squared(found: Comparison) -> dict[str, float]:
    """Return partial eta squared. Its 95% interval inverts the noncentral F distribution (Steiger, 2004)."""
    f, df, df_error = found.F, found.df, found.df_error
    limits = [np.nan, np.nan]
    if f < 1e6:
        shifts = [special.ncfdtrinc(df, df_error, tail, f) if 1 - found.p > tail else 0.0 for tail in (0.975, 0.025)]
        limits = [shift / (shift + df + df_error + 1) for shift in shifts]
    eta = f * df / (f * df + df_error)
    return {"partial_eta_squared": eta, "eta_low": min(limits[0], eta), "eta_high": max(limits[1], eta)}
