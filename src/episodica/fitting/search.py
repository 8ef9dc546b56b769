"""Global maximisation of a likelihood inside its parameters' bounds.

The box is scanned at quasi-random points. Those that beat their neighbours, and the best of the rest, each start
a damped Newton climb. All of it happens in a unit cube whose axes are stretched where the surface changes fastest.
"""

import operator
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numba.extending import is_jitted

from episodica.fitting.climbing import Box, maximiser
from episodica.fitting.contract import Likelihood, Parameter

POINTS_PER_DIMENSION = {0: 1, 1: 16, 2: 64, 3: 256, 4: 512}
MOST_POINTS = 2048
NEIGHBOURS = 6
CLIMBS_PER_PARAMETER = 3
JUST_ON = 0.005
"""The share of its range at which a parameter that `switches_off` the others is held, to keep them on."""


class Climbs(NamedTuple):
    """Where each climb ended, the log-likelihoods there, which is best, and whether that one came to rest."""

    ends: np.ndarray
    values: np.ndarray
    best: int
    converged: bool


def search(likelihood: Likelihood, bounds: Sequence[Parameter], seed: int = 0, effort: int = 1) -> Climbs:
    """Return the climbs towards the likelihood's maximum. `effort` multiplies them and the scanned points."""
    found = _climbs(likelihood, bounds, seed, effort)
    for index, one in enumerate(bounds):
        just_on = one.low + JUST_ON * (one.high - one.low)
        if one.switches_off and (found.ends[:, index] < just_on).any():
            more = _climbs(likelihood, changed(bounds, index, just_on, one.high), seed, effort)
            values = np.r_[found.values, more.values]
            best = int(np.argmax(values))
            converged = (found if best < len(found.values) else more).converged
            found = Climbs(np.r_[found.ends, more.ends], values, best, converged)
    return found


def changed(bounds: Sequence[Parameter], index: int, low: float, high: float) -> list[Parameter]:
    """Return the bounds with those of one parameter replaced."""
    return [one._replace(low=low, high=high) if place == index else one for place, one in enumerate(bounds)]


def _climbs(likelihood: Likelihood, bounds: Sequence[Parameter], seed: int, effort: int) -> Climbs:
    low, high, stretch = np.array([(one.low, one.high, one.stretch) for one in bounds], float).reshape(-1, 3).T.copy()
    box = Box(low, high, stretch, np.flatnonzero(low < high))
    starts = (*scan_points(len(box.free), seed, effort), max(CLIMBS_PER_PARAMETER * len(box.free) * effort, 1))
    if isinstance(likelihood, partial) and is_jitted(likelihood.func) and not likelihood.keywords:
        return Climbs(*maximiser(likelihood.func)(likelihood.args, box, *starts))
    return Climbs(*maximiser(operator.call)((likelihood,), box, *starts))


@lru_cache(maxsize=32)
def scan_points(dimensions: int, seed: int, effort: int) -> tuple[np.ndarray, np.ndarray]:
    """Return points that cover the unit cube and its faces, and each one's nearest neighbours."""
    count = min(POINTS_PER_DIMENSION.get(dimensions, MOST_POINTS) * effort, 2 * MOST_POINTS)
    # An additive recurrence on the generalised golden ratio, the root of x**(d + 1) = x + 1, with a seeded offset.
    ratio = max(np.roots([1, *[0] * (max(dimensions, 1) - 1), -1, -1]).real)
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    points = (np.random.default_rng(seed).random(dimensions) + np.arange(count)[:, None] * steps) % 1
    squares = (points**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    neighbours = np.argpartition(distances, min(NEIGHBOURS, count - 1), axis=1)[:, : NEIGHBOURS + 1]
    return np.clip(1.1 * points - 0.05, 0, 1), np.ascontiguousarray(neighbours)
