"""Connection patterns as boolean masks of shape (sending units, receiving units)."""

import math

import numpy as np
from numpy.typing import NDArray

from episodica.leabra.connections import (
    Full,
    Matrix,
    OneToOne,
    Pattern,
    PoolOneToOne,
    Random,
    Shape,
    pools,
    round_half_up,
)

Mask = NDArray[np.bool_]


def connect(pattern: Pattern, sender: Shape, receiver: Shape, same_layer: bool, rng: np.random.Generator) -> Mask:
    if isinstance(pattern, Full):
        return _full(pattern, sender, receiver, same_layer)
    if isinstance(pattern, Random):
        return _random(pattern, sender, receiver, same_layer, rng)
    if isinstance(pattern, Matrix):
        return np.frombuffer("".join(pattern.rows).encode(), np.uint8).reshape(len(pattern.rows), -1) == ord("1")
    return _paired(pattern, sender, receiver)


def _full(pattern: Full, sender: Shape, receiver: Shape, same_layer: bool) -> Mask:
    def units(shape: Shape, chosen: tuple[int, ...] | None) -> Mask:
        count, size = pools(shape)
        return np.repeat(np.isin(range(count), range(count) if chosen is None else chosen), size)

    mask = np.outer(units(sender, pattern.sender_pools), units(receiver, pattern.receiver_pools))
    if same_layer and not pattern.self_connections:
        np.fill_diagonal(mask, False)
    return mask


def _paired(pattern: OneToOne | PoolOneToOne, sender: Shape, receiver: Shape) -> Mask:
    sending, receiving = pattern.parts(sender, receiver)
    sent, received = np.arange(pattern.sender_start, sending), np.arange(pattern.receiver_start, receiving)
    # A layer that is one part is paired with every part of the other.
    whole = (len(sender) == 2 and sending == 1) or (len(receiver) == 2 and receiving == 1)
    pairs = (max if whole and isinstance(pattern, PoolOneToOne) else min)(sent.size, received.size)
    pairs = min(pairs, pattern.count or pairs)
    mask = np.zeros((sending, math.prod(sender) // sending, receiving, math.prod(receiver) // receiving), bool)
    mask[np.resize(sent, pairs), :, np.resize(received, pairs), :] = True
    return mask.reshape(math.prod(sender), -1)


def _random(pattern: Random, sender: Shape, receiver: Shape, same_layer: bool, rng: np.random.Generator) -> Mask:
    senders, receivers = map(math.prod, (receiver, sender) if pattern.reciprocal else (sender, receiver))
    skip_self = same_layer and not pattern.self_connections
    count = round_half_up(pattern.share * (senders - skip_self))
    mask = np.zeros((senders, receivers), bool)
    for unit in range(receivers):
        chosen = rng.choice(senders - skip_self, count, replace=False, shuffle=False)
        mask[chosen + (chosen >= unit) if skip_self else chosen, unit] = True
    return mask.T if pattern.reciprocal else mask
