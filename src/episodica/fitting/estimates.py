"""A model's best parameters for one person, their intervals, and how well they predict what was held out."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from episodica.errors import InputError
from episodica.fitting.contract import FittedModel
from episodica.fitting.search import changed, search

FLAT_LOGLIK, FLAT_SHARE = 0.01, 0.1
"""A parameter is flat if it can move by this share of its range at less than this cost in log-likelihood."""
INTERVAL_LOGLIK = 1.9207
"""Half the 95% point of chi-square on 1 df."""
_quietly = np.errstate(all="ignore")  # a likelihood may well be zero at a bound


@dataclass(frozen=True)
class Fit:
    """The best parameters found, fixed and derived ones included."""

    parameters: dict[str, float]
    loglik: float
    aic: float
    converged: bool
    at_bound: tuple[str, ...]
    flat: tuple[str, ...]


@_quietly
def fit(model: FittedModel, data: Any, units: np.ndarray | None = None, *, seed: int = 0, effort: int = 1) -> Fit:
    """Return the maximum-likelihood fit to prepared `data`, or to a mask of their `units`.

    `effort` multiplies the scanned points and the climbs.
    """
    likelihood, bounds = model.likelihood(data, _mask(model, data, units)), model.bounds
    ends, values, best, converged = search(likelihood, list(bounds.values()), seed, effort)
    vector, loglik = ends[best], values[best]
    if not np.isfinite(loglik):
        raise InputError(
            f"model {model.name} gives no finite likelihood within its bounds. Look in it for a probability of zero, "
            "a division by zero, or a log or root of a negative number."
        )
    low, high = np.array([one[:2] for one in bounds.values()], float).reshape(-1, 2).T
    span = high - low

    def moved(index: int, value: float) -> tuple[np.ndarray, float]:
        other = vector.copy()
        other[index] = min(max(value, low[index]), high[index])
        return other, likelihood(other)

    steps = [(index, sign * 1.001 * FLAT_SHARE * width) for index, width in enumerate(span) for sign in (-1, 1)]
    tried = [*zip(ends, values, strict=True), *(moved(index, vector[index] + step) for index, step in steps)]
    flat = np.ptp([point for point, value in tried if value > loglik - FLAT_LOGLIK], axis=0) > FLAT_SHARE * span
    for index, one in enumerate(bounds.values()):
        # Anywhere on a plateau is as good as the next place, so always give the same one.
        if one.levels_off and (plateau := moved(index, one.high))[1] > loglik - 1e-7:
            vector, loglik = plateau
    return Fit(
        parameters=model.complete(dict(zip(bounds, vector.tolist(), strict=True))),
        loglik=float(loglik),
        aic=float(2 * np.count_nonzero(span) - 2 * loglik),
        converged=bool(converged),
        at_bound=tuple(compress(bounds, np.minimum(vector - low, high - vector) < 1e-4 * span)),
        flat=tuple(compress(bounds, flat)),
    )


@_quietly
def intervals(
    model: FittedModel, data: Any, best: Fit, units: np.ndarray | None = None, *, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """Return each free parameter's 95% profile-likelihood interval around the `best` fit, to 1/500 of its range."""
    likelihood, bounds = model.likelihood(data, _mask(model, data, units)), list(model.bounds.values())

    def supported(index: int, value: float) -> bool:
        return (
            search(likelihood, changed(bounds, index, value, value), seed).values.max() > best.loglik - INTERVAL_LOGLIK
        )

    def limit(index: int, inside: float, outside: float) -> float:
        if supported(index, outside):
            return float(outside)
        while abs(outside - inside) > (bounds[index].high - bounds[index].low) / 250:
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if supported(index, middle) else (inside, middle)
        return (inside + outside) / 2

    return {
        name: (limit(index, best.parameters[name], one.low), limit(index, best.parameters[name], one.high))
        for index, (name, one) in enumerate(model.bounds.items())
        if one.low < one.high
    }


@_quietly
def cross_validate(
    model: FittedModel, data: Any, units: np.ndarray | None = None, *, folds: int = 5, seed: int = 0
) -> float:
    """Return the log-likelihood of the `units` (a mask; by default all), each under a fit to the other folds."""
    units = _mask(model, data, units)
    fold = np.full(len(units), -1)
    fold[units] = np.random.default_rng(seed).permutation(units.sum()) % folds
    total = 0.0
    for held_out in range(fold.max(initial=-1) + 1):
        trained = fit(model, data, units & (fold != held_out), seed=seed)
        total += model.likelihood(data, fold == held_out)(np.array(model.vector(trained.parameters)))
    return float(total)


def _mask(model: FittedModel, data: Any, units: np.ndarray | None) -> np.ndarray:
    everything = np.ones(len(model.units(data)), bool)
    if units is not None and (np.shape(units) != everything.shape or np.asarray(units).dtype != bool):
        raise InputError(f"units must be true or false for each of the {len(everything)} units of model {model.name}.")
    return everything if units is None else np.asarray(units)
