"""Connection patterns. `masks.py` turns them into synapses."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from pydantic import Field, NonNegativeInt, field_validator

from episodica.errors import InputError
from episodica.settings import Settings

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


class _Paired(_Pattern):
    count: Annotated[int, Field(ge=1)] | None = None
    """How many pairs are joined. By default as many as both layers have."""
    sender_start: NonNegativeInt = 0
    """The first unit or pool that sends."""
    receiver_start: NonNegativeInt = 0
    """The first unit or pool that receives."""

    def parts(self, sender: Shape, receiver: Shape) -> tuple[int, int]:
        """Return how many parts each layer is cut into, for pairing."""
        return math.prod(sender), math.prod(receiver)

    def check(self, sender: Shape, receiver: Shape) -> None:
        sending, receiving = self.parts(sender, receiver)
        if self.sender_start >= sending or self.receiver_start >= receiving:
            raise InputError(f"sender_start must be below {sending} and receiver_start below {receiving}.")


class OneToOne(_Paired):
    """Unit i to unit i."""

    kind: Literal["one-to-one"] = "one-to-one"


class PoolOneToOne(_Paired):
    """All of pool i to all of pool i.

    A 2-D layer that has one unit for each pool of the other is joined unit to pool; any other is joined whole to every
    pool. Two 2-D layers are joined unit to unit.
    """

    kind: Literal["pool-one-to-one"] = "pool-one-to-one"

    def parts(self, sender: Shape, receiver: Shape) -> tuple[int, int]:
        def count(shape: Shape, other: Shape) -> int:
            by_unit = len(shape) == 2 and (len(other) == 2 or math.prod(shape) == pools(other)[0])
            return math.prod(shape) if by_unit else pools(shape)[0]

        return count(sender, receiver), count(receiver, sender)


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


class Matrix(_Pattern):
    """Exactly the connections that you list."""

    kind: Literal["matrix"] = "matrix"
    connections: tuple[Annotated[str, Field(pattern="^[01]+$")], ...] | Path
    """A row for each sending unit and a column for each receiving one, with 1 for a synapse and 0 for none. Give rows
    of numbers, rows of text such as "0110", an array, or a table file without a header. It is kept as rows of text."""

    @field_validator("connections", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        where, rows = "", given.tolist() if hasattr(given, "tolist") else given
        if isinstance(given, Path):
            from episodica.tables import read_number_rows

            where, rows = f"{given}, ", read_number_rows(given)
        elif isinstance(rows, list | tuple):
            rows = dict(enumerate(rows, start=1))
        if not (rows and isinstance(rows, dict)):
            raise InputError(f"{where}rows of 0 and 1 are needed, with no header and no labels.")
        for number, row in rows.items():
            if not (isinstance(row, str | list | tuple) and row and all(cell in (0, 1, "0", "1") for cell in row)):
                raise InputError(f"{where}row {number} must be a row of 0 for no synapse and 1 for a synapse.")
        return tuple(row if isinstance(row, str) else "".join("01"[int(c)] for c in row) for row in rows.values())

    @property
    def rows(self) -> tuple[str, ...]:
        return cast("tuple[str, ...]", self.connections)

    def check(self, sender: Shape, receiver: Shape) -> None:
        widths = sorted(set(map(len, self.rows)))
        if len(self.rows) != math.prod(sender) or widths != [math.prod(receiver)]:
            raise InputError(
                f"the matrix needs {math.prod(sender)} rows (senders) of {math.prod(receiver)} columns (receivers), "
                f"but has {len(self.rows)} of {' or '.join(map(str, widths))}."
            )


Pattern = Annotated[Full | OneToOne | PoolOneToOne | Random | Matrix, Field(discriminator="kind")]
