"""Analysis of variance for balanced designs with repeated measures."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from episodica.errors import InputError


def _sum_of_squares(cells: NDArray[np.float64], axes: Sequence[int]) -> tuple[float, int]:
    """Return the sum of squares and the degrees of freedom of the interaction of `axes`."""
    effect = cells.mean(axis=tuple(set(range(cells.ndim)) - set(axes)), keepdims=True)
    for axis in axes:
        effect = effect - effect.mean(axis=axis, keepdims=True)
    return float((effect**2).sum() * cells.size / effect.size), int(np.prod([cells.shape[axis] - 1 for axis in axes]))


def anova(
    table: pd.DataFrame, value: str, subject: str, within: Sequence[str], between: Sequence[str] = ()
) -> pd.DataFrame:
    """Return term, F, df, df_error, p and partial_eta_squared for every effect, with no sphericity correction.

    Rows of one subject and cell are averaged. Subjects are nested in the `between` factors: the same label at two of
    their levels means two subjects.
    """
    factors = [*within, *between]
    means = table.groupby([subject, *factors], observed=True)[value].mean().reset_index()
    means[subject] = means.groupby(list(between))[subject].rank(method="dense") if between else means[subject]
    shape = [means[column].nunique() for column in (subject, *factors)]
    if len(means) != np.prod(shape) or means[value].isna().any():
        raise InputError("this ANOVA needs a value in every cell of every subject, and groups of equal size.")
    cells = means.sort_values([subject, *factors])[value].to_numpy(float).reshape(shape)
    axes = range(1, len(shape))
    groups = [part for size in range(len(between) + 1) for part in combinations(axes[len(within) :], size)]
    rows = []
    for term in (term for size in axes for term in combinations(axes, size)):
        squares, df = _sum_of_squares(cells, term)
        repeated = [axis for axis in term if axis <= len(within)]
        error, df_error = np.sum([_sum_of_squares(cells, [0, *repeated, *group]) for group in groups], axis=0)
        f = squares / df / (error / df_error) if df and df_error and error else np.nan
        name = " × ".join(factors[axis - 1] for axis in term)
        rows.append((name, f, df, int(df_error), special.fdtrc(df, df_error, f), f * df / (f * df + df_error)))
    return pd.DataFrame(rows, columns=["term", "F", "df", "df_error", "p", "partial_eta_squared"])
