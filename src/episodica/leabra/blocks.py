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
from episodica.leabra.trials import Depression, TrialKind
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
    """Return room for the state of depression."""
    chosen = depression.projections
    tires = np.array([depression.inc > 0 and (chosen is None or p.name in chosen) for p in spec.projections], bool)
    rested, calcium = aligned(memory.weights.size), aligned(memory.weights.size)
    lists = np.zeros(memory.units.shape[1], np.uint32), np.zeros(len(spec.layers), np.int64)
    rates = np.float32(depression.inc), np.float32(depression.dec)
    return Tiring(*rates, tires, rested, calcium, aligned(memory.units.shape[1]), *lists)


def run_block(
    spec: NetworkSpec, memory: Memory, kind: TrialKind, plan: Plan, rows: Floats, draws: Sequence[str] | None
) -> Recording:
    """Run a trial for each row. If nothing learns, each has noise of its own, and the streams of learning stay put."""
    leaves_trace, own_noise = kind.leaves_trace, kind.learning == () and spec.noisy
    check_recorded(len(rows) * plan.width)
    if own_noise and draws is not None and len(draws) != len(rows):
        raise InputError(f"there are {len(rows)} trials, but {len(draws)} labels in `draws`.")
    # Schedules write to the parameters, and forks share their plans.
    layers, projections = (each.view(np.uint8).copy().view(each.dtype) for each in plan.parameters[:2])
    parameters = plan.parameters._replace(layers=layers, projections=projections)
    tiring = tiring_synapses(spec, memory, kind.depression) if kind.depression else None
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
            memory.execute(parameters, plan.program, rows[trials], records[trials], saved, tiring)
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
