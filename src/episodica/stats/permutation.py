"""Permutation tests over a family of points (times, frequencies), corrected by the maximum statistic."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from episodica.arrays import FloatArray
from episodica.compiled import compiled

Tail = Literal["two-sided", "greater"]

_LARGEST_T = 1e6  # stands in for the infinite t of identical values


@dataclass(frozen=True)
class FamilyTest:
    """For each point: the one-sample t, the statistic that was permuted, and the family-wise p."""

    t: FloatArray
    statistic: FloatArray
    p: FloatArray


def max_t_test(values: ArrayLike, *, permutations: int = 2000, tail: Tail = "two-sided", seed: int = 0) -> FamilyTest:
    """Test each column of `values` (subject, point) against 0, by the maximum t over columns."""
    t = _flipped_t(values, permutations, seed)
    return FamilyTest(t[0], t[0], family_p(np.abs(t) if tail == "two-sided" else t))


def tfce_test(
    values: ArrayLike, *, step: float = 0.01, permutations: int = 10_000, tail: Tail = "two-sided", seed: int = 0
) -> FamilyTest:
    """Test a series `values` (subject, time) against 0 with threshold-free cluster enhancement.

    The statistic is that of Smith and Nichols (2009), with the sign of t::

        score[i] = sum over h = 0, step, 2 step, ... below |t[i]| of  h**2 * extent(i, h)**0.5 * step

    where the extent is the number of adjacent samples beyond h on the same side of 0.
    """
    t = _flipped_t(values, permutations, seed)
    _, first, kind = np.unique(t.view(f"V{t[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    scores = (_enhance(t[first], step) - _enhance(-t[first], step))[kind]  # a small group has few distinct flips
    return FamilyTest(t[0], scores[0], family_p(np.abs(scores) if tail == "two-sided" else scores))


def _flipped_t(values: ArrayLike, permutations: int, seed: int) -> FloatArray:
    """Return t for the data as they are (row 0) and under each random flip of whole subjects."""
    data = np.asarray(values, dtype=float)
    n = len(data)
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], size=(1 + permutations, n))
    signs[0] = 1
    mean = signs @ data / n
    variance = np.maximum((data**2).mean(axis=0) - mean**2, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(mean / np.sqrt(variance / (n - 1))).clip(-_LARGEST_T, _LARGEST_T)


def family_p(statistics: FloatArray) -> FloatArray:
    """Return each point's one-sided family-wise p. Row 0 of `statistics` is observed, and the others are permuted."""
    # The slack lets a flip that repeats the observed signs count as a tie, whatever the rounding.
    observed = statistics[0] - 1e-9 * np.abs(statistics[0])
    maxima = np.sort(statistics.max(axis=1))
    return (len(maxima) - np.searchsorted(maxima, observed)) / len(maxima)


@compiled()
def _enhance(t: FloatArray, step: float) -> FloatArray:
    """Score the positive side of each row.

    A point's cluster changes only when the threshold passes a neighbour's height, so the thresholds in between
    are summed in closed form, and the cost does not depend on `step`.
    """
    n_rows, n_times = t.shape
    scores = np.zeros((n_rows, n_times))
    mass = np.zeros(n_times + 2)  # sum of h**2 * step up to each point's height, with a 0 at either end
    for row in range(n_rows):
        for time in range(n_times):
            passed = max(np.ceil(t[row, time] / step), 0.0)
            mass[time + 1] = step**3 * (passed - 1) * passed * (2 * passed - 1) / 6
        for time in range(n_times):
            left, right, level = time, time + 2, mass[time + 1]
            while level > 0:
                next_level = max(mass[left], mass[right])
                if next_level < level:
                    scores[row, time] += (level - next_level) * np.sqrt(right - left - 1)
                    level = next_level
                if mass[left] >= mass[right]:
                    left -= 1
                else:
                    right += 1
    return scores
