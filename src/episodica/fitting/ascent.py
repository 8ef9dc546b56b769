"""A quasi-Newton climb in the unit cube, for many parameters: it learns the curvature from the slopes on its way.

As in `climbing.py`, the loops are plain Python that Numba can compile, and `ascender` binds them to one likelihood.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from episodica.compiled import compiled
from episodica.fitting import climbing
from episodica.fitting.binding import bound_to
from episodica.fitting.climbing import LONGEST_STEP, Box, place, solve_damped

MAX_STEPS = 400
FIRST_CURVATURE = 50.0
FORWARD_STEP = 1e-7
HIGHEST_ANGLE = 1 - 1e-7
"""At the very top, the slope by an angle would be zero times infinity."""

log_likelihood: Any = None
"""Stands for the likelihood in the next two functions, and for one of those in `_ascend`; see `bound_to`."""


def ascender(function: Callable[..., float], *, exact: bool) -> Callable[..., tuple[float, bool]]:
    """Return `_ascend` for ``function(*data, parameters)``, which takes a gradient before those if `exact`."""
    return bound_to(bound_to(function, _from_gradient if exact else _from_differences), _ascend)


def _from_gradient(data: tuple[Any, ...], box: Box, point: np.ndarray, wanted: float, slope: np.ndarray) -> float:
    """Return the log-likelihood at `point`. If that is above what is `wanted`, set the `slope` there."""
    parameters, gradient = box.low.copy(), np.zeros(len(box.low))
    place(box, point, parameters)
    value = log_likelihood(*data, gradient, parameters)
    for axis, index in enumerate(box.free):
        stretch, span = box.stretch[index], box.high[index] - box.low[index]
        slope[axis] = gradient[index] * span * (1 + stretch) / (1 + stretch * (1 - point[axis])) ** 2
        if box.angle[index]:
            sine = (parameters[index] - box.low[index]) / span
            slope[axis] *= np.pi / 2 * np.sqrt(max((1 - sine) * (1 + sine), 0.0))
    return value


def _from_differences(data: tuple[Any, ...], box: Box, point: np.ndarray, wanted: float, slope: np.ndarray) -> float:
    parameters, value = box.low.copy(), 0.0
    for axis in range(-1, len(point)):
        here, step = point[axis], FORWARD_STEP if point[axis] < 0.5 else -FORWARD_STEP
        if box.angle[box.free[axis]] and here > 0.999:
            step *= 100  # a sine hardly changes here
        point[axis] += step * (axis >= 0)
        place(box, point, parameters)
        point[axis], found = here, log_likelihood(*data, parameters)
        if axis >= 0:
            slope[axis] = (found - value) / step
        elif not (value := found) > wanted:
            break
    return value


@compiled(uses=[climbing.__file__], error_model="numpy")
def _plan(curvature: np.ndarray, slope: np.ndarray, point: np.ndarray, top: np.ndarray, step: np.ndarray) -> float:
    """Set the Newton step, which goes on along each face that it meets. Return the gain that the slope promises."""
    n = len(point)
    work, moving, leg, left = np.empty((n, n)), np.empty(n, np.bool_), np.empty(n), slope.copy()
    for i in range(n):
        step[i] = 0
        moving[i] = not ((point[i] <= 0 and slope[i] <= 0) or (point[i] >= top[i] and slope[i] >= 0))
    while solve_damped(curvature, left, moving, 1e-9, work, leg):
        share, blocked = 1.0, -1
        for i in range(n):
            room = (top[i] if leg[i] > 0 else 0.0) - point[i] - step[i]
            if moving[i] and leg[i] != 0 and room / leg[i] < share:
                share, blocked = max(room / leg[i], 0.0), i
        for i in range(n):
            step[i] += share * leg[i]
            left[i] *= 1 - share
        if blocked < 0:
            break
        moving[blocked] = False
    longest, promised = LONGEST_STEP, 0.0
    for i in range(n):
        longest = max(longest, abs(step[i]))
    for i in range(n):
        step[i] *= LONGEST_STEP / longest
        promised += step[i] * slope[i]
    return promised


@compiled(error_model="numpy")
def _learn(curvature: np.ndarray, step: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    """Update the curvature by BFGS from the slopes around a step, damped as by Powell so that it stays positive."""
    n = len(step)
    foreseen, expected, seen = np.zeros(n), 0.0, 0.0
    for i in range(n):
        for j in range(n):
            foreseen[i] += curvature[i, j] * step[j]
        expected += foreseen[i] * step[i]
        seen += (before[i] - after[i]) * step[i]
    trust = 1.0 if seen >= 0.2 * expected else 0.8 * expected / (expected - seen)
    change = np.empty(n)
    for i in range(n):
        change[i] = trust * (before[i] - after[i]) + (1 - trust) * foreseen[i]
    by_seen, by_expected = 1 / max(seen, 0.2 * expected), 1 / expected
    for i in range(n):
        for j in range(n):
            curvature[i, j] += change[i] * change[j] * by_seen - foreseen[i] * foreseen[j] * by_expected


def _ascend(data: tuple[Any, ...], box: Box, point: np.ndarray, tolerance: float) -> tuple[float, bool]:
    """Move `point` uphill in place. Return its log-likelihood, and whether the climb came to rest."""
    n = len(point)
    top, probe, step, slope, next_slope = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    curvature = np.zeros((n, n))
    for i in range(n):
        top[i] = HIGHEST_ANGLE if box.angle[box.free[i]] else 1.0
        point[i], curvature[i, i] = min(point[i], top[i]), FIRST_CURVATURE
    best, small_gains = log_likelihood(data, box, point, -np.inf, slope), 0
    if not best > -np.inf:
        return -np.inf, True
    for _ in range(MAX_STEPS):
        promised = _plan(curvature, slope, point, top, step)
        while True:
            if not promised > tolerance * 1e-3:
                return best, True
            for i in range(n):
                probe[i] = point[i] + step[i]
                probe[i] = 0.0 if probe[i] < 1e-13 else top[i] if probe[i] > top[i] - 1e-13 else probe[i]
            wanted = best + 1e-4 * promised
            value = log_likelihood(data, box, probe, wanted, next_slope)
            if value > wanted:
                break
            # The top of the parabola through what is known, unless that is very near or undefined.
            shorter = promised / (2 * (best + promised - value))
            shorter = shorter if shorter > 0.1 else 0.1
            promised *= shorter
            for i in range(n):
                step[i] *= shorter
        _learn(curvature, step, slope, next_slope)
        small_gains = small_gains + 1 if value - best < tolerance else 0
        best = value
        for i in range(n):
            point[i], slope[i] = probe[i], next_slope[i]
        if small_gains == 3:
            return best, True
    return best, False
