"""Measures of patterns of activity. Units are always the last axis."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episodica.arrays import FloatArray

FLAT = 1e-4
"""Activity within this range is constant. A silent Leabra unit is not at 0, but at a tiny value that varies."""
ACTIVE = 0.5


def correlations(patterns: ArrayLike) -> FloatArray:
    """Return Pearson's r, (..., items, items), of patterns (..., items, units). It is NaN for a constant pattern."""
    values = np.asarray(patterns, float)
    return _cosines(values - values.mean(axis=-1, keepdims=True), np.ptp(values, axis=-1) > FLAT)


def overlaps(patterns: ArrayLike) -> FloatArray:
    """Return the cosines between patterns, or NaN for a silent one. For k active units it is the share in common."""
    values = np.asarray(patterns, float)
    return _cosines(values, np.abs(values).max(axis=-1) > FLAT)


def _cosines(values: FloatArray, usable: NDArray[np.bool_]) -> FloatArray:
    directions = values / np.where(usable, np.linalg.norm(values, axis=-1), np.nan)[..., None]
    return np.clip(directions @ directions.swapaxes(-1, -2), -1, 1)


def mean_of_defined(values: FloatArray) -> tuple[FloatArray, NDArray[np.int64]]:
    """Return the mean over the last axis without its NaNs, and how many values went into it."""
    count = np.count_nonzero(~np.isnan(values), axis=-1)
    return np.nansum(values, axis=-1) / np.where(count, count, np.nan), count


def sparseness(patterns: ArrayLike) -> dict[str, FloatArray]:
    """Return each pattern's mean activity, its share of active units, and Treves and Rolls's sparseness.

    That is mean(x)² / mean(x²): the active share of a binary pattern, so lower is sparser. It is NaN for a silent one.
    """
    values = np.asarray(patterns)
    mean, power = values.mean(axis=-1, dtype=float), np.square(values).mean(axis=-1, dtype=float)
    return {
        "activity": mean,
        "active": (values > ACTIVE).mean(axis=-1),
        "sparseness": mean**2 / np.where(values.max(axis=-1) > FLAT, power, np.nan),
    }
