"""A projection's weights and other variables as plain arrays, whatever form the kernel keeps them in."""

import numpy as np
from numpy.typing import NDArray

from episodica.errors import InputError, unknown_name
from episodica.leabra.functions import effective_weight, linear_weight
from episodica.leabra.kernel.layout import COLUMN, Floats
from episodica.leabra.memory import Memory
from episodica.leabra.network import NetworkSpec

PROJECTION_VARIABLES = ("g_scale", "norm", "moment", "pending", "balance_increase", "balance_decrease")


def read_variable(memory: Memory, number: int, variable: str) -> Floats:
    senders, receivers = memory.places_of(number)
    rows = memory.rows_of(number)[senders]
    match variable:
        case "g_scale":
            return memory.wiring["g_scale"][number]
        case "norm":
            return rows["norm"]
        case "balance_increase" | "balance_decrease":
            return memory.columns_of(number)[getattr(COLUMN, variable.removeprefix("balance_")), receivers]
        case "moment":
            values = memory.read(number, memory.moments)
        case "pending":
            values = np.where(rows["pending"][:, None], memory.read(number, memory.pending), 0)
        case _:
            raise unknown_name("variable", variable, PROJECTION_VARIABLES)
    return np.where(np.isnan(memory.read(number, memory.weights)), np.nan, values)


def read_weights(spec: NetworkSpec, memory: Memory, number: int, linear: bool) -> Floats:
    stored, contrast = memory.read(number, memory.weights), spec.projections[number].contrast
    if not memory.wiring[number]["linear"]:
        return linear_weight(stored, contrast) if linear else stored
    senders, receivers = memory.places_of(number)
    stored = stored * memory.columns_of(number)[COLUMN.decay :, receivers][memory.rows_of(number)["stamp"][senders]]
    return stored if linear else effective_weight(stored, contrast)


def same_weights(first: Memory, second: Memory, number: int) -> bool:
    """Tell whether two copies of a network store a projection alike, which is far quicker than to read it."""

    def stored(memory: Memory) -> tuple[Floats, ...]:
        weights, decays = memory.weights[memory.synapses_of(number)], memory.columns_of(number)[COLUMN.decay :]
        return weights.view(np.int32), decays, memory.rows_of(number)["stamp"], memory.wiring[number]["linear"]

    return all(map(np.array_equal, stored(first), stored(second)))


def write_weights(spec: NetworkSpec, memory: Memory, number: int, new: Floats, linear: bool) -> None:
    make_linear(spec, memory, (np.arange(len(memory.wiring)) == number) & linear & ~memory.wiring["sparse"])
    projection, stored_linear = spec.projections[number], bool(memory.wiring["linear"][number])
    old = read_weights(spec, memory, number, stored_linear)
    if np.any(np.isnan(old) & (new > 0)):
        raise InputError(
            f"{projection.name} lacks some of the synapses that are given weights. "
            "To set connections too, build the network with Simulator(spec, weights=...)."
        )
    if linear != stored_linear:
        new = (effective_weight if linear else linear_weight)(new, projection.contrast)
    memory.write(number, memory.weights, np.where(np.isnan(new + old), old, new))
    memory.rows_of(number)["stamp"] = memory.wiring[number]["stamp"]
    memory.forget_cache()


def make_linear(spec: NetworkSpec, memory: Memory, chosen: NDArray[np.bool_]) -> None:
    """Have the chosen projections store linear weights, as learning needs. Until then theirs are kept exactly."""
    for number in np.flatnonzero(chosen & ~memory.wiring["linear"]):
        weights = memory.weights[memory.synapses_of(int(number))]
        for block in np.array_split(weights, weights.size // 50_000 + 1):  # small enough to stay in the cache
            block[:] = linear_weight(block, spec.projections[number].contrast)
        memory.wiring["linear"][number] = True
        memory.forget_cache()
