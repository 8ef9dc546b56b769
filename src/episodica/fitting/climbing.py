"""The inner loops of the search: scan a unit cube, and start damped Newton climbs from its most promising points.

They are plain Python that Numba can compile, and `maximiser` binds them to one likelihood, compiled or not.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from episodica.compiled import compiled
from episodica.fitting.binding import bound_to

DIFFERENCE_STEP = 1e-4
LONGEST_STEP = 0.25
MAX_ITERATIONS = 200
ROUGH, FINE = 1e-4, 1e-9
"""A climb ends when a step gains less log-likelihood than this. Only the best is taken on to FINE."""

log_likelihood: Any = None
"""Stands for the likelihood in the functions that `maximiser` copies."""


class Box(NamedTuple):
    """Bounds of every parameter. A parameter with `low == high` is fixed, and is not among `free`."""

    low: np.ndarray
    high: np.ndarray
    stretch: np.ndarray
    angle: np.ndarray
    """Both as in `Parameter`."""
    free: np.ndarray


def maximiser(function: Callable[..., float]) -> Callable[..., Any]:
    """Return `_maximise` for ``function(*data, parameters)``."""
    return bound_to(function, _value, _climb, _maximise)


@compiled(error_model="numpy")
def place(box: Box, point: np.ndarray, parameters: np.ndarray) -> None:
    """Set the free parameters from a point of the unit cube."""
    for axis, index in enumerate(box.free):
        stretch = box.stretch[index]
        share = point[axis] / (1 + stretch * (1 - point[axis]))
        if box.angle[index]:
            share = np.sin(share * np.pi / 2)
        parameters[index] = box.low[index] + share * (box.high[index] - box.low[index])


def _value(data: tuple[Any, ...], box: Box, point: np.ndarray, parameters: np.ndarray) -> float:
    place(box, point, parameters)
    value = log_likelihood(*data, parameters)
    return -np.inf if np.isnan(value) else value


@compiled(error_model="numpy")
def solve_damped(
    curvature: np.ndarray, slope: np.ndarray, moving: np.ndarray, damping: float, work: np.ndarray, step: np.ndarray
) -> bool:
    """Solve (curvature + damping * I) step = slope over the moving axes. False if that is not positive definite."""
    n = slope.size
    for i in range(n):
        step[i] = slope[i] if moving[i] else 0.0
        for j in range(n):
            work[i, j] = curvature[i, j] if moving[i] and moving[j] else 0.0
        work[i, i] += damping
    for i in range(n):
        if not work[i, i] > 0:
            return False
        for j in range(n):
            if j != i:
                factor = work[j, i] / work[i, i]
                step[j] -= factor * step[i]
                for column in range(i, n):
                    work[j, column] -= factor * work[i, column]
    for i in range(n):
        step[i] /= work[i, i]
    return True


def _climb(data: tuple[Any, ...], box: Box, point: np.ndarray, tolerance: float) -> tuple[float, bool]:
    """Move `point` uphill in place. Return its log-likelihood, and whether the climb came to rest."""
    n, h = point.size, DIFFERENCE_STEP
    parameters = box.low.copy()
    probe, above, slope, step = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    curvature, work, moving = np.empty((n, n)), np.empty((n, n)), np.empty(n, np.bool_)
    best = _value(data, box, point, parameters)
    damping = 1.0
    for _ in range(MAX_ITERATIONS):
        # Differences are centred a little inside the box, since a likelihood may be undefined outside it.
        shifted = False
        for i in range(n):
            probe[i] = min(max(point[i], h), 1 - h)
            shifted |= probe[i] != point[i]
        centre = _value(data, box, probe, parameters) if shifted else best
        for i in range(n):
            middle = probe[i]
            probe[i] = middle - h
            below = _value(data, box, probe, parameters)
            probe[i] = middle + h
            above[i] = _value(data, box, probe, parameters)
            slope[i] = (above[i] - below) / (2 * h)
            curvature[i, i] = (2 * centre - above[i] - below) / h**2
            for j in range(i):
                other = probe[j]
                probe[j] = other + h
                both = _value(data, box, probe, parameters)
                curvature[i, j] = curvature[j, i] = (above[i] + above[j] - both - centre) / h**2
                probe[j] = other
            probe[i] = middle
        for i in range(n):
            for j in range(n):
                slope[i] -= curvature[i, j] * (point[j] - probe[j])
            moving[i] = not ((point[i] == 0 and slope[i] <= 0) or (point[i] == 1 and slope[i] >= 0))

        gain = 0.0
        while damping < 1e9:
            if solve_damped(curvature, slope, moving, damping, work, step):
                longest, promised = LONGEST_STEP, 0.0
                for i in range(n):
                    longest = max(longest, abs(step[i]))
                    promised += step[i] * slope[i]
                if promised < tolerance * 1e-2:
                    break
                for i in range(n):
                    probe[i] = min(max(point[i] + step[i] * LONGEST_STEP / longest, 0.0), 1.0)
                value = _value(data, box, probe, parameters)
                if value > best:
                    gain, best = value - best, value
                    for i in range(n):
                        point[i] = probe[i]
                    break
            damping *= 4
        # A small gain under heavy damping may be the start of a long ridge.
        if gain == 0 or (gain < tolerance and damping < 1e-2):
            return best, True
        damping = max(damping / 16, 1e-6)
    return best, gain < ROUGH


def _maximise(
    data: tuple[Any, ...], box: Box, points: np.ndarray, neighbours: np.ndarray, n_climbs: int
) -> tuple[np.ndarray, np.ndarray, int, bool]:
    """Return where each climb ended, the log-likelihoods there, which is best, and whether that one came to rest."""
    parameters = box.low.copy()
    scanned, merit = np.empty(len(points)), np.empty(len(points))
    for i in range(len(points)):
        scanned[i] = _value(data, box, points[i], parameters)
    for i in range(len(points)):
        merit[i] = scanned[i]
        for other in neighbours[i]:
            if scanned[other] > scanned[i]:
                merit[i] -= 1e6

    n_climbs = min(n_climbs, len(points))
    reached, values = np.empty((n_climbs, points.shape[1])), np.empty(n_climbs)
    for climb in range(n_climbs):
        start = np.argmax(merit)
        merit[start] = -np.inf
        for axis in range(points.shape[1]):
            reached[climb, axis] = points[start, axis]
        values[climb], _ = _climb(data, box, reached[climb], ROUGH)
    best = int(np.argmax(values))
    values[best], at_rest = _climb(data, box, reached[best], FINE)

    ends = np.empty((n_climbs, parameters.size))
    for climb in range(n_climbs):
        place(box, reached[climb], parameters)
        for index in range(parameters.size):
            ends[climb, index] = parameters[index]
    return ends, values, best, at_rest
