"""Fitting patterns to layers."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from episodica.errors import InputError
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.network import NetworkSpec


def side_by_side(spec: NetworkSpec, patterns: Mapping[str, ArrayLike]) -> Floats:
    """Return the layers' patterns as one array, (trials, units of all these layers)."""
    columns = []
    for name, given in patterns.items():
        layer = spec.layer(name)
        try:
            values = np.asarray(given, np.float32)
        except (TypeError, ValueError):
            raise InputError(f"the patterns for {name} must be numbers, equally many in each trial.") from None
        if values.shape[1:] not in ((layer.size,), layer.shape):
            raise InputError(
                f"each trial's pattern for {name} needs {layer.size} values or the shape {layer.shape}, but the array "
                f"has the shape {values.shape}, with trials first. See episodica.leabra.fit_patterns."
            )
        if np.isinf(values).any():
            raise InputError(f"the patterns for {name} hold infinite values.")
        columns.append(values.reshape(len(values), layer.size))
    if len({len(values) for values in columns}) > 1:
        counts = ", ".join(f"{len(values)} for {name}" for name, values in zip(patterns, columns, strict=True))
        raise InputError(f"every layer needs one pattern a trial, but there are {counts}.")
    return np.ascontiguousarray(np.concatenate(columns, axis=1)) if columns else np.zeros((1, 0), np.float32)


def fit_patterns(patterns: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Return patterns, trials first, fitted to a layer of another shape as Emergent fits them.

    With equally many dimensions the overlapping corner is used. A 2-D pattern on a 4-D layer is a picture of its tiled
    pools. Anything else is copied in flat order. Units that the pattern does not cover get NaN, and stay free.
    """
    values = np.asarray(patterns, np.float32)
    if values.ndim == 3 and len(shape) == 4:
        picture = fit_patterns(values, (shape[0] * shape[2], shape[1] * shape[3]))
        return picture.reshape(-1, shape[0], shape[2], shape[1], shape[3]).swapaxes(2, 3)
    fitted = np.full((len(values), *shape), np.nan, np.float32)
    target = fitted
    if values.ndim != fitted.ndim:
        values, target = values.reshape(len(values), -1), fitted.reshape(len(values), -1)
    corner = tuple(slice(min(pair)) for pair in zip(values.shape, target.shape, strict=True))
    target[corner] = values[corner]
    return fitted
