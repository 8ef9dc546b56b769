"""Markov-chain draws of a group's parameters together with their distribution.

A free parameter is low + (high - low) * Phi(z), where people's z is normal with a `centre` and a `spread`. Beforehand
the spread is half-normal, and the centre is normal with variance 1 + spread², which makes the group mean uniform.

Each sweep moves single people, then the distribution given the people, and then both together: the first two mix well
when each person's data say much, and the last when they say little (Yu & Meng, 2011).
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import typed
from numba.extending import is_jitted

from episodica.compiled import compiled
from episodica.fitting.binding import bound_to, split
from episodica.fitting.contract import Likelihood, Parameter

log_likelihood: Any = None
"""Stands for the likelihood; see `bound_to`."""


class Draws(NamedTuple):
    """Draws on the scale of z, with the free parameters along the last axis."""

    centre: np.ndarray
    """(chain, draw, parameter)"""
    spread: np.ndarray
    people: np.ndarray
    """(chain, thinned draw, person, parameter)"""
    loglik: np.ndarray
    """(chain, person), at the last draw."""


class _Scale(NamedTuple):
    low: np.ndarray
    span: np.ndarray
    free: np.ndarray


def sample(
    likelihoods: Sequence[Likelihood],
    bounds: Sequence[Parameter],
    start: np.ndarray,
    rng: np.random.Generator,
    *,
    chains: int,
    draws: int,
) -> Draws:
    """Return `draws` for each chain, after half as many to warm up. `start` has each person's z."""
    low, high = np.array([one[:2] for one in bounds], float).T.copy()
    scale = _Scale(low, high - low, np.flatnonzero(low < high))
    function, arguments = split(likelihoods)
    people = arguments
    if is_jitted(function):
        people = bound_to(function, _list_of)(arguments[0])
        for own in arguments[1:]:
            bound_to(function, _append)(people, own)
    chain = bound_to(function, _loglik, _move_together, _chain)
    found = [chain(people, scale, start + rng.normal(0, 0.2, start.shape), draws, rng) for _ in range(chains)]
    return Draws(*map(np.array, zip(*found, strict=True)))


# The methods of a typed list would be compiled anew in every process. These two are cached with the likelihood.
def _list_of(first: Any) -> Any:
    items = typed.List()
    items.append(first)
    return items


def _append(items: Any, item: Any) -> None:
    items.append(item)


@compiled()
def _log_prior(centre: float, spread: float) -> float:
    """The density of the centre and of the spread's logarithm, but for a constant."""
    variance = 1 + spread**2
    return math.log(spread) - (spread**2 + centre**2 / variance + math.log(variance)) / 2


@compiled()
def _distribution(z: np.ndarray, spread: float, rng: np.random.Generator) -> tuple[float, float]:
    """Return a new centre and spread, given everyone's z for one parameter."""
    n = len(z)
    precision = n / spread**2 + 1 / (1 + spread**2)
    centre = z.sum() / spread**2 / precision + rng.standard_normal() / math.sqrt(precision)
    squares = 0.0
    for value in z:
        squares += (value - centre) ** 2
    for _ in range(3):
        step = 1.5 * rng.standard_normal() / math.sqrt(n)
        other = spread * math.exp(step)
        gain = _log_prior(centre, other) - _log_prior(centre, spread) - n * step
        if math.log(rng.random()) < gain + squares / 2 * (1 / spread**2 - 1 / other**2):
            spread = other
    return centre, spread


@compiled()
def _place(scale: _Scale, z: np.ndarray, parameters: np.ndarray) -> None:
    for axis, index in enumerate(scale.free):
        parameters[index] = scale.low[index] + scale.span[index] * math.erfc(-z[axis] / math.sqrt(2)) / 2


def _loglik(person: Any, scale: _Scale, z: np.ndarray, parameters: np.ndarray) -> float:
    _place(scale, z, parameters)
    value = log_likelihood(*person, parameters)
    return -np.inf if np.isnan(value) else value


def _move_together(
    people: Any,
    scale: _Scale,
    z: np.ndarray,
    loglik: np.ndarray,
    now: np.ndarray,
    new: np.ndarray,
    rng: np.random.Generator,
) -> bool:
    """Propose `new` centres and spreads in place of those `now`, with everyone keeping their place in the group."""
    moved, values, parameters = z.copy(), loglik.copy(), scale.low.copy()
    gain = 0.0
    for j in range(z.shape[1]):
        gain += _log_prior(new[0, j], new[1, j]) - _log_prior(now[0, j], now[1, j])
    for i in range(len(z)):
        for j in range(z.shape[1]):
            moved[i, j] = new[0, j] + (z[i, j] - now[0, j]) * new[1, j] / now[1, j]
        values[i] = _loglik(people[i], scale, moved[i], parameters)
        gain += values[i] - loglik[i]
    if not math.log(rng.random()) < gain:
        return False
    for j in range(z.shape[1]):
        now[0, j], now[1, j] = new[0, j], new[1, j]
        for i in range(len(z)):
            z[i, j], loglik[i] = moved[i, j], values[i]
    return True


def _chain(people: Any, scale: _Scale, z: np.ndarray, draws: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    (n, d), warm_up, thin = z.shape, draws // 2, max(draws // 250, 1)
    parameters, loglik, now = scale.low.copy(), np.empty(n), np.ones((2, d))
    for i in range(n):
        loglik[i] = _loglik(people[i], scale, z[i], parameters)
    centres, spreads, kept = np.zeros((warm_up + draws, d)), np.empty((draws, d)), np.empty((draws // thin, n, d))
    own_step, spread_step, shift_step = np.full((n, d), 0.5), np.full(d, 0.3), 0.5
    for sweep in range(warm_up + draws):
        tuning = 1 / math.sqrt(sweep + 4) if sweep < warm_up else 0.0
        for j in range(d):
            centre, spread = _distribution(z[:, j], now[1, j], rng)
            now[0, j], now[1, j] = centre, spread
            for i in range(n):
                # This proposal keeps the group's distribution, so the likelihood alone decides.
                before, step = z[i, j], own_step[i, j]
                z[i, j] = centre + math.sqrt(1 - step**2) * (before - centre) + step * spread * rng.standard_normal()
                value = _loglik(people[i], scale, z[i], parameters)
                accepted = math.log(rng.random()) < value - loglik[i]
                z[i, j], loglik[i] = (z[i, j], value) if accepted else (before, loglik[i])
                own_step[i, j] = min(step * math.exp(tuning * (accepted - 0.44)), 1.0)

            new = now.copy()
            new[1, j] *= math.exp(spread_step[j] * rng.standard_normal())
            spread_step[j] *= math.exp(tuning * (_move_together(people, scale, z, loglik, now, new, rng) - 0.44))

            # The difference between two draws of the warm-up points along any ridge on which parameters trade off.
            past = min(sweep, warm_up)
            first, second = int(past * (1 - rng.random() / 2)), int(past * (1 - rng.random() / 2))
            new = now.copy()
            for axis in range(d):
                new[0, axis] += shift_step * (
                    centres[first, axis] - centres[second, axis] + 0.02 * rng.standard_normal()
                )
            shift_step *= math.exp(tuning * (_move_together(people, scale, z, loglik, now, new, rng) - 0.25))

        draw = sweep - warm_up
        for j in range(d):
            centres[sweep, j] = now[0, j]
            if draw >= 0:
                spreads[draw, j] = now[1, j]
                for i in range(n if draw // thin < len(kept) else 0):
                    kept[draw // thin, i, j] = z[i, j]
    return centres[warm_up:], spreads, kept, loglik
