"""Ways to draw patterns for tasks that bring their own. As in Zheng et al. (2022), each has 10 active units a pool."""

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import Float32Array as Floats
from episodica.circuits.contract import CircuitSpec
from episodica.errors import InputError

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
    places = [circuit.parts[name] for name in parts]
    for name, place in zip(parts, places, strict=True):
        if (size := circuit.layout(place.layer)[1]) != POOL_SIZE:
            raise InputError(f"this task's patterns need pools of {POOL_SIZE} units, but the {name}'s have {size}.")
    return [1 if place.alternatives else len(place.pools) for place in places]
