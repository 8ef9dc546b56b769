"""Running a block of trials: in how many compiled calls, and with which noise."""

from collections.abc import Iterator, Sequence

import numpy as np

from episodica.errors import InputError
from episodica.leabra.kernel.depression import Tiring
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.memory import Memory, aligned
from episodica.leabra.network import NetworkSpec
from episodica.leabra.programs import Plan
from episodica.leabra.recording import Recording
from episodica.leabra.trials import Depression
from episodica.leabra.weights import digest

MAX_RECORDED_VALUES = 1_000_000_000
_SYNAPSES_A_CALL = 1_000_000_000  # Ctrl-C is noticed between compiled calls, so keep each well under a second


def check_recorded(values: int) -> None:
    if values > MAX_RECORDED_VALUES:
        raise InputError(
            f"the probes would record {values:,} values, but the limit is {MAX_RECORDED_VALUES:,}. "
            "Record fewer trials or cycles in one call, or less often."
        )


def tiring_synapses(spec: NetworkSpec, memory: Memory, depression: Depression) -> Tiring:
    """Return the state of depression, with every synapse rested."""
    chosen = depression.projections
    tires = np.array([depression.inc > 0 and (chosen is None or p.name in chosen) for p in spec.projections], bool)
    rested, calcium = aligned(memory.weights.size), aligned(memory.weights.size)
    owed = np.ones(memory.units.shape[1], np.float32)
    return Tiring(np.float32(depression.inc), np.float32(depression.dec), tires, rested, calcium, owed)


def run_block(
    memory: Memory, plan: Plan, rows: Floats, *, leaves_trace: bool, own_noise: bool, draws: Sequence[str] | None
) -> Recording:
    """Run a trial for each row. With `own_noise`, each has streams of its own, and those of learning stay put."""
    check_recorded(len(rows) * plan.width)
    if own_noise and draws is not None and len(draws) != len(rows):
        raise InputError(f"there are {len(rows)} trials, but {len(draws)} labels in `draws`.")
    records = np.empty((len(rows), plan.width), np.float32)
    labels = _next_draws(memory, rows) if draws is None else iter(draws)
    saved = None if leaves_trace else memory.state.copy()
    streams, scales = memory.counters[1:].copy(), memory.wiring["g_scale"].copy()
    step = 1 if own_noise else max(1, _SYNAPSES_A_CALL // (memory.weights.size + 100 * memory.units.shape[1]))
    try:
        for start in range(0, len(rows), step):
            if own_noise:
                memory.counters[1:] = streams ^ np.uint64(digest(next(labels).encode()))
            trials = slice(start, start + step)
            memory.execute(plan.parameters, plan.program, rows[trials], records[trials], saved)
    finally:
        if own_noise:
            memory.counters[1:] = streams
        if not leaves_trace:
            memory.wiring["g_scale"] = scales
    return Recording({probe: records[:, place] for probe, place in plan.places.items()})


def _next_draws(memory: Memory, rows: Floats) -> Iterator[str]:
    """Label each trial by its patterns, and by how often they have been tested."""
    for row in rows:
        key = digest(row.tobytes())
        memory.tested[key] += 1
        yield f"{key}/{memory.tested[key]}"
