"""Global maximisation of a likelihood inside its parameters' bounds.

The box is scanned at quasi-random points. Those that beat their neighbours, and the best of the rest, each start
a damped Newton climb. No scan covers many parameters, so there, or if the likelihood has a gradient, quasi-Newton
climbs start at random, and then hop from the best peaks so far with some parameters drawn anew. All of it happens in a
unit cube whose axes are stretched where the surface changes fastest.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from episodica.fitting.ascent import ascender
from episodica.fitting.binding import split
from episodica.fitting.climbing import FINE, Box, maximiser, place
from episodica.fitting.contract import Likelihood, Parameter

POINTS_PER_DIMENSION = {1: 16, 2: 64, 3: 256, 4: 512}
MOST_POINTS = 2048
NEIGHBOURS = 6
CLIMBS_PER_PARAMETER = 3
MANY_PARAMETERS = 8
STARTS_PER_PARAMETER, HOPS_PER_START = 8, 2
STARTS_WITHOUT_GRADIENT = 3
"""In place of STARTS_PER_PARAMETER, where each slope costs an evaluation for each parameter."""
PEAKS, SAME_PEAK, REDRAWN = 5, 0.02, 0.35
"""A hop leaves one of this many peaks, which differ by this much in log-likelihood, and redraws this share of axes."""
NEAR_ENOUGH = 1e-3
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
    if (peak := getattr(likelihood, "peak", None)) is not None:
        peak = np.clip(peak, [one.low for one in bounds], [one.high for one in bounds])
        return Climbs(peak[None], np.array([likelihood(peak)]), 0, True)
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


def climb_from(likelihood: Likelihood, bounds: Sequence[Parameter], start: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the peak above the parameters `start`, and its log-likelihood."""
    box = _box(bounds)
    share = ((start - box.low)[box.free] / (box.high - box.low)[box.free]).clip(0, 1)
    share, stretch = np.where(box.angle[box.free], np.arcsin(share) * 2 / np.pi, share), box.stretch[box.free]
    point = share * (1 + stretch) / (1 + stretch * share)
    value, _ = _ascent(likelihood, box)(point, NEAR_ENOUGH)
    return _placed(box, point), value


def _box(bounds: Sequence[Parameter]) -> Box:
    low, high, stretch = np.array([(one.low, one.high, one.stretch) for one in bounds], float).reshape(-1, 3).T.copy()
    return Box(low, high, stretch, np.array([one.angle for one in bounds], bool), np.flatnonzero(low < high))


def _placed(box: Box, point: np.ndarray) -> np.ndarray:
    parameters = box.low.copy()
    place(box, point, parameters)
    return parameters


def _ascent(likelihood: Likelihood, box: Box) -> Callable[[np.ndarray, float], tuple[float, bool]]:
    exact = getattr(likelihood, "with_gradient", None)
    function, (data,) = split([exact or likelihood])
    return partial(ascender(function, exact=exact is not None), data, box)


def _climbs(likelihood: Likelihood, bounds: Sequence[Parameter], seed: int, effort: int) -> Climbs:
    box = _box(bounds)
    if not (n := len(box.free)):
        return Climbs(box.low[None], np.array([likelihood(box.low)]), 0, True)
    if hasattr(likelihood, "with_gradient"):
        return _hop(likelihood, box, STARTS_PER_PARAMETER * n * effort, seed)
    if n >= MANY_PARAMETERS:
        return _hop(likelihood, box, STARTS_WITHOUT_GRADIENT * n * effort, seed)
    function, (data,) = split([likelihood])
    return Climbs(*maximiser(function)(data, box, *scan_points(n, seed, effort), CLIMBS_PER_PARAMETER * n * effort))


def _hop(likelihood: Likelihood, box: Box, n_starts: int, seed: int) -> Climbs:
    ascend, rng = _ascent(likelihood, box), np.random.default_rng(seed)
    points = rng.random((n_starts * (1 + HOPS_PER_START), len(box.free)))
    points[1::2] = np.sin(points[1::2] * np.pi / 2) ** 2  # many peaks lie near a face
    values = np.empty(len(points))
    for done, point in enumerate(points):
        if done >= n_starts and np.isfinite(values[:done]).any():
            order = np.argsort(-values[:done], kind="stable")
            peaks = order[values[order] < np.r_[np.inf, values[order[:-1]]] - SAME_PEAK][:PEAKS]
            np.copyto(point, points[peaks[rng.integers(len(peaks))]], where=rng.random(len(point)) > REDRAWN)
        values[done], _ = ascend(point, NEAR_ENOUGH)
    for best in np.argsort(-values, kind="stable")[:PEAKS]:
        values[best], _ = ascend(points[best], FINE)
    best = int(np.argmax(values))
    before, (values[best], at_rest) = values[best], ascend(points[best], FINE)
    converged = at_rest or values[best] < before + NEAR_ENOUGH
    return Climbs(np.array([_placed(box, point) for point in points]), values, best, converged)


@lru_cache(maxsize=32)
def scan_points(dimensions: int, seed: int, effort: int) -> tuple[np.ndarray, np.ndarray]:
    """Return points that cover the unit cube and its faces, and each one's nearest neighbours."""
    count = min(POINTS_PER_DIMENSION.get(dimensions, MOST_POINTS) * effort, 2 * MOST_POINTS)
    # An additive recurrence on the generalised golden ratio, the root of x**(d + 1) = x + 1, with a seeded offset.
    ratio = max(np.roots([1, *[0] * (dimensions - 1), -1, -1]).real)
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    points = (np.random.default_rng(seed).random(dimensions) + np.arange(count)[:, None] * steps) % 1
    squares = (points**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    neighbours = np.argpartition(distances, min(NEIGHBOURS, count - 1), axis=1)[:, : NEIGHBOURS + 1]
    return np.clip(1.1 * points - 0.05, 0, 1), np.ascontiguousarray(neighbours)
