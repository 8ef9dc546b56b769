"""Ways to draw and change patterns. Those that tasks bring have 10 active units a pool, as in Zheng et al. (2022)."""

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import Float32Array as Floats
from episodica.arrays import IndexArray
from episodica.circuits.contract import CircuitSpec
from episodica.errors import InputError
from episodica.leabra.connections import round_half_up

POOL_SIZE, ACTIVE, MOST_SHARED = 49, 10, 5


def vocabulary(count: int, rng: np.random.Generator, pools: int = 1) -> Floats:
    """Return (count, pools, 49) binary patterns, of which no two share more than 5 units in a pool."""
    drawn = np.zeros((pools, count, POOL_SIZE), np.float32)
    for words in drawn:
        found = 0
        while found < count:
            words[found] = rng.permutation(POOL_SIZE) < ACTIVE
            found += bool((words[:found] @ words[found]).max(initial=0) <= MOST_SHARED)
    return drawn.swapaxes(0, 1)


def flipped(patterns: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return each pattern with `count` of its active units turned off, and as many others turned on."""
    inactive_first = np.argsort(patterns + rng.random(patterns.shape), axis=-1)
    result = patterns.copy()
    np.put_along_axis(result, inactive_first[..., :count], 1, axis=-1)
    np.put_along_axis(result, inactive_first[..., -count:], 0, axis=-1)
    return result


def partial_copy(pattern: Floats, overlap: float, rng: np.random.Generator) -> Floats:
    """Return a pattern, (pools, units), in which that share of the active units stays and the rest moves elsewhere."""
    result, active = pattern.copy(), np.argwhere(pattern > 0)
    moving = rng.permutation(active)[round_half_up(overlap * len(active)) :]
    for number, pool in enumerate(result):
        old = moving[moving[:, 0] == number, 1]
        new = rng.permutation(np.flatnonzero(pool == 0))[: len(old)]
        if len(new) < len(old):
            raise InputError(f"a pattern has too few silent units for a copy that keeps only {overlap:g} of it.")
        pool[new], pool[old] = pool[old], 0
    return result


class Drift:
    """Where a pool's units are at each time. At each step, a share of them are chosen by chance and change places."""

    def __init__(self, size: int, rate: float, rng: np.random.Generator) -> None:
        self._rate, self._rng, self._states = rate, rng, [np.arange(size, dtype=np.int32)]

    def at(self, times: IndexArray) -> IndexArray:
        while len(self._states) <= times.max():
            state = self._states[-1].copy()
            # Units move in twos, so that each of them does change its place.
            count = 2 * self._rng.binomial(len(state) // 2, self._rate)
            chosen = self._rng.permutation(len(state))[:count]
            state[chosen] = state[chosen[::-1]]
            self._states.append(state)
        return np.array([self._states[time] for time in times.tolist()])


def list_contexts(context: Floats, pairs: int, pools: int, rng: np.random.Generator) -> Floats:
    """Return (pairs, pools, 49): copies of a list's context, each with 3 units changed."""
    return flipped(np.broadcast_to(context, (pairs, pools, POOL_SIZE)), 3, rng)


def strongest(values: NDArray[np.floating]) -> Floats:
    """Return binary patterns in which the 10 greatest values of each pool are on."""
    patterns = np.zeros(values.shape, np.float32)
    np.put_along_axis(patterns, np.argsort(values, axis=-1, kind="stable")[..., -ACTIVE:], 1, axis=-1)
    return patterns


def pools_filled(circuit: CircuitSpec, *parts: str) -> list[int]:
    """Return how many pools an item fills with each part, refusing a circuit that these patterns do not fit."""
    circuit.require(parts=parts)
    for name in parts:
        if (size := circuit.shape_of(name)[1]) != POOL_SIZE:
            raise InputError(f"this task's patterns need pools of {POOL_SIZE} units, but the {name}'s have {size}.")
    return [circuit.shape_of(name)[0] for name in parts]
