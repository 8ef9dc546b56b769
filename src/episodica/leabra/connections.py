"""Connection patterns. Each gives a boolean mask of shape (sending units, receiving units)."""

import math
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt

from episodica.errors import InputError
from episodica.settings import Settings

Mask = NDArray[np.bool_]
Shape = tuple[int, ...]


def round_half_up(value: float) -> int:
    """Round as the Go reference does (2.5 gives 3), which Python's `round` does not."""
    return math.floor(value + 0.5)


def pools(shape: Shape) -> tuple[int, int]:
    """Return the number of pools and their size. A 2-D layer is one pool."""
    return math.prod(shape[:-2]), math.prod(shape[-2:])


class _Pattern(Settings):
    def check(self, sender: Shape, receiver: Shape) -> None:
        """Refuse layers that the pattern does not fit."""


class Full(_Pattern):
    """All to all, or all to all among chosen pools."""

    kind: Literal["full"] = "full"
    self_connections: bool = False
    """Whether, within one layer, a unit is joined to itself."""
    sender_pools: tuple[NonNegativeInt, ...] | None = None
    """The pools that send, counted from 0. By default all do."""
    receiver_pools: tuple[NonNegativeInt, ...] | None = None
    """The pools that receive."""

    def check(self, sender: Shape, receiver: Shape) -> None:
        for chosen, shape, side in ((self.sender_pools, sender, "sender"), (self.receiver_pools, receiver, "receiver")):
            if chosen and max(chosen) >= pools(shape)[0]:
                raise InputError(f"the {side} has pools 0 to {pools(shape)[0] - 1}, but pool {max(chosen)} is named.")

    def mask(self, sender: Shape, receiver: Shape, same_layer: bool, rng: np.random.Generator) -> Mask:
        def units(shape: Shape, chosen: tuple[int, ...] | None) -> Mask:
            count, size = pools(shape)
            return np.repeat(np.isin(range(count), range(count) if chosen is None else chosen), size)

        mask = np.outer(units(sender, self.sender_pools), units(receiver, self.receiver_pools))
        if same_layer and not self.self_connections:
            np.fill_diagonal(mask, False)
        return mask


class _Paired(_Pattern):
    count: Annotated[int, Field(ge=1)] | None = None
    """How many pairs are joined. By default as many as both layers have."""
    sender_start: NonNegativeInt = 0
    """The first unit or pool that sends."""
    receiver_start: NonNegativeInt = 0
    """The first unit or pool that receives."""

    def _parts(self, sender: Shape, receiver: Shape) -> tuple[int, int]:
        """Return how many parts each layer is cut into, for pairing."""
        return math.prod(sender), math.prod(receiver)

    def check(self, sender: Shape, receiver: Shape) -> None:
        sending, receiving = self._parts(sender, receiver)
        if self.sender_start >= sending or self.receiver_start >= receiving:
            raise InputError(f"sender_start must be below {sending} and receiver_start below {receiving}.")

    def mask(self, sender: Shape, receiver: Shape, same_layer: bool, rng: np.random.Generator) -> Mask:
        sending, receiving = self._parts(sender, receiver)
        sent, received = np.arange(self.sender_start, sending), np.arange(self.receiver_start, receiving)
        # A layer that is one part is paired with every part of the other.
        whole = (len(sender) == 2 and sending == 1) or (len(receiver) == 2 and receiving == 1)
        pairs = (max if whole and isinstance(self, PoolOneToOne) else min)(sent.size, received.size)
        pairs = min(pairs, self.count or pairs)
        mask = np.zeros((sending, math.prod(sender) // sending, receiving, math.prod(receiver) // receiving), bool)
        mask[np.resize(sent, pairs), :, np.resize(received, pairs), :] = True
        return mask.reshape(math.prod(sender), -1)


class OneToOne(_Paired):
    """Unit i to unit i."""

    kind: Literal["one-to-one"] = "one-to-one"


class PoolOneToOne(_Paired):
    """All of pool i to all of pool i.

    A 2-D layer that has one unit for each pool of the other is joined unit to pool; any other is joined whole to every
    pool. Two 2-D layers are joined unit to unit.
    """

    kind: Literal["pool-one-to-one"] = "pool-one-to-one"

    def _parts(self, sender: Shape, receiver: Shape) -> tuple[int, int]:
        def parts(shape: Shape, other: Shape) -> int:
            by_unit = len(shape) == 2 and (len(other) == 2 or math.prod(shape) == pools(other)[0])
            return math.prod(shape) if by_unit else pools(shape)[0]

        return parts(sender, receiver), parts(receiver, sender)


class Random(_Pattern):
    """Each receiving unit gets the same number of senders, chosen at random."""

    kind: Literal["random"] = "random"
    share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The share of the sending layer that each unit receives from."""
    self_connections: bool = False
    """Whether, within one layer, a unit may be joined to itself."""
    reciprocal: bool = False
    """Whether this is the transpose of the pattern in the opposite direction, which needs the same `draw`."""
    draw: str | None = None
    """Projections with the same label use the same random numbers, so receiver i has the same senders in each."""

    def mask(self, sender: Shape, receiver: Shape, same_layer: bool, rng: np.random.Generator) -> Mask:
        senders, receivers = map(math.prod, (receiver, sender) if self.reciprocal else (sender, receiver))
        skip_self = same_layer and not self.self_connections
        count = round_half_up(self.share * (senders - skip_self))
        mask = np.zeros((senders, receivers), bool)
        for unit in range(receivers):
            chosen = rng.choice(senders - skip_self, count, replace=False, shuffle=False)
            mask[chosen + (chosen >= unit) if skip_self else chosen, unit] = True
        return mask.T if self.reciprocal else mask


Pattern = Annotated[Full | OneToOne | PoolOneToOne | Random, Field(discriminator="kind")]
