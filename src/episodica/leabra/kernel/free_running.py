"""The entry point for free-running blocks, which is compiled only when one first runs.

The algorithm is that of Singh, Norman & Schapiro (2022), PNAS 119, e2123432119, as their program has it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from episodica.leabra.kernel.depression import (
    Tiring,
    linear_weights,
    list_active,
    read_weights,
    rest,
    rows_of,
    transmit,
)
from episodica.leabra.kernel.layout import Floats, Network, Record, U
from episodica.leabra.kernel.machine import entry_point
from episodica.leabra.kernel.neurons import cycle_layer
from episodica.leabra.kernel.phases import DIVERGED, flush
from episodica.leabra.kernel.rules import changed_weight, soft_bounded
from episodica.leabra.kernel.simd import LANES, fill, inlined, load, routine, store, total

IDLE, PLUS, MINUS = range(3)
Integers = NDArray[np.int64]
Doubles = NDArray[np.float64]
PROGRESS = np.dtype([(name, "i8") for name in ("phase", "stable", "plus", "minus", "changes_due", "events")])


class Gate(NamedTuple):
    plus_threshold: float
    minus_threshold: float
    stable_cycles: int


class Block(NamedTuple):
    """What a block is given, what it keeps from cycle to cycle, and what it records."""

    gains: Floats  # (cycle, layer, 2): of layer and pool inhibition
    rates: Floats  # of learning, by projection
    shares: Doubles  # of each layer in the network's stability
    min_layer_activity: float
    cues: Floats  # (turn, cued unit)
    cued: Integers  # into `state`, like `probed` and `watched`
    probed: Integers
    watched: Integers
    slots: Integers  # each cycle's row of `records`, or -1
    progress: Record  # PROGRESS
    deviations: Doubles  # of the previous cycle's activity from its layer's mean, by padded unit
    plus_sums: Floats  # of coactivity, laid out as `Network.weights`, like the next
    minus_sums: Floats
    replay: Floats  # (2, watched unit): activity at the first plus cycle, and its sum over the plus phase
    correlations: Doubles  # (cycle, layer)
    stability: Doubles
    phase: NDArray[np.int8]
    records: Floats


@inlined
def next_phase(phase: int, stable: int, stability: float, gate: Gate) -> tuple[int, int]:
    """Return this cycle's phase, and for how many cycles in a row stability has reached the plus threshold."""
    stable = stable + 1 if stability >= gate.plus_threshold else 0
    if phase == IDLE:
        return (PLUS if stable >= gate.stable_cycles else IDLE), stable
    if stability < gate.minus_threshold:
        return IDLE, stable
    return (PLUS if phase == PLUS and stable else MINUS), stable


@routine
def _correlate(acts: Floats, living: Floats, deviations: Doubles, layer: Record) -> float:
    """Return the correlation of a layer's activity with that of the last call, or 0 if either is constant."""
    lesioned, count = layer.lesioned, 0
    mean = products = new_squares = old_squares = 0.0
    for pool in range(layer.start, layer.stop, layer.pool_stride):
        for unit in range(np.uint64(pool), np.uint64(pool + layer.pool_size)):
            if not lesioned or living[unit]:
                mean, count = mean + acts[unit], count + 1
    mean /= max(count, 1)
    for pool in range(layer.start, layer.stop, layer.pool_stride):
        for unit in range(np.uint64(pool), np.uint64(pool + layer.pool_size)):
            new, old = acts[unit] - mean if not lesioned or living[unit] else 0.0, deviations[unit]
            products, new_squares, old_squares = products + new * old, new_squares + new * new, old_squares + old * old
            deviations[unit] = new
    return products / math.sqrt(new_squares * old_squares) if new_squares * old_squares > 0 else 0.0


@routine
def _add_products(net: Network, tiring: Tiring, sums: Floats) -> None:
    list_active(net, tiring)
    acts = net.units[U.act]
    for number, projection in enumerate(net.projections):
        if projection.learns:
            senders, receivers = net.layers[projection.sender].start, net.layers[projection.receiver].start
            first_row = net.wiring[number].first_row - senders
            for sender in tiring.active[senders : tiring.active_ends[projection.sender]]:
                row, act = net.rows[np.uint64(first_row + sender)], acts[sender]
                start, first = row.start, receivers + row.first
                for offset in range(0, row.length, LANES):
                    store(sums, start + offset, load(sums, start + offset) + act * load(acts, first + offset))


@routine
def _end_phases(net: Network, block: Block, number: int, learns: bool) -> None:
    """Clear the sums. If it `learns`, leave ``rate soft_bounded(plus mean - minus mean)`` pending."""
    plus, minus, rate = block.progress[0].plus, block.progress[0].minus, block.rates[number]
    for index in rows_of(net, number):
        row = net.rows[index]
        for offset in range(0, row.length, LANES):
            synapse = row.start + offset
            if learns:
                error = load(block.plus_sums, synapse) / plus - load(block.minus_sums, synapse) / minus
                store(net.pending, synapse, rate * soft_bounded(error, linear_weights(net, number, row, offset)))
            store(block.plus_sums, synapse, 0)
            store(block.minus_sums, synapse, 0)
        row.pending = learns


@routine
def _apply_changes(net: Network, number: int) -> None:
    for index in rows_of(net, number):
        row = net.rows[index]
        if row.pending:
            for offset in range(0, row.length, LANES):
                weight = changed_weight(linear_weights(net, number, row, offset), load(net.pending, row.start + offset))
                store(net.weights, row.start + offset, weight)
            row.pending, row.stamp = False, net.wiring[number].stamp


@inlined
def _send(net: Network, tiring: Tiring, changes_due: bool) -> None:
    """Calcium follows the weights as they were before a change, and input follows them as they are after it."""
    transmit(net, tiring, np.bool_(True), not changes_due)
    if changes_due:
        for number in range(net.projections.size):
            if net.projections[number].learns:
                _apply_changes(net, number)
                read_weights(net, tiring, number)
        transmit(net, tiring, np.bool_(False), np.bool_(True))


@inlined
def _follow_phase(net: Network, tiring: Tiring, block: Block, state: Floats, phase: int, replays: Floats) -> None:
    now = block.progress[0]
    event = now.phase == MINUS and phase == IDLE
    if phase != IDLE:
        _add_products(net, tiring, block.plus_sums if phase == PLUS else block.minus_sums)
    elif now.phase != IDLE:
        for number in range(net.projections.size):
            if net.projections[number].learns:
                _end_phases(net, block, number, event)
    if phase == PLUS:
        for place, unit in enumerate(block.watched):
            if now.plus == 0:
                block.replay[0, place], block.replay[1, place] = state[unit], 0
            block.replay[1, place] += state[unit]
    elif event:
        for place in range(block.watched.size):
            replays[now.events, 0, place] = block.replay[0, place]
            replays[now.events, 1, place] = block.replay[1, place] / now.plus
    now.plus, now.minus = (0, 0) if phase == IDLE else (now.plus + (phase == PLUS), now.minus + (phase == MINUS))
    now.phase, now.changes_due, now.events = phase, event, now.events + event


@entry_point
def run_free(
    arrays: tuple[Any, ...],
    tiring: Tiring,
    block: Block,
    gate: Gate,
    state: Floats,
    first: int,
    stop: int,
    replays: Floats,
) -> int:
    """Run a block's cycles from `first` up to `stop`, with a row of `replays` for each event among them.

    Return -1, or stop at a layer that has diverged and return its number. A call with no cycles reads the weights.
    """
    net, now = Network(*arrays), block.progress[0]
    acts, now.events = net.units[U.act], 0
    if stop == 0:
        rest(net, tiring)
    for cycle in range(first, stop):
        _send(net, tiring, now.changes_due != 0)
        turn, stability = cycle * len(block.cues) // block.phase.size, 0.0
        for place, unit in enumerate(block.cued):
            state[unit] += block.cues[turn, place]
        for number, layer in enumerate(net.layers):
            if not layer.on:
                continue
            correlation = block.correlations[cycle, number] = _correlate(acts, net.living, block.deviations, layer)
            layer.inhibition.gi, layer.pool_inhibition.gi = block.gains[cycle, number, 0], block.gains[cycle, number, 1]
            cycle_layer(net, number, True)
            sums = fill(0)
            for unit in range(layer.start, layer.stop, LANES):
                sums += load(acts, unit)
            activity = total(sums)
            if not abs(activity) < DIVERGED * layer.size:
                return number
            if block.min_layer_activity == 0 or activity >= block.min_layer_activity:
                stability += block.shares[number] * correlation
            if cycle % 25 == 0:
                flush(net.units, layer, 1e-22)  # far lower than in a trial, since a faint layer still has a correlation
        phase, now.stable = next_phase(now.phase, now.stable, stability, gate)
        block.stability[cycle], block.phase[cycle] = stability, phase
        _follow_phase(net, tiring, block, state, phase, replays)
        if block.slots[cycle] >= 0:
            for place, value in enumerate(block.probed):
                block.records[block.slots[cycle], place] = state[value]
    return -1


@entry_point
def count_events(stabilities: Doubles, gate: Gate) -> int:
    """Return how many learning events a course of stability holds."""
    phase = stable = events = 0
    for stability in stabilities:
        before, (phase, stable) = phase, next_phase(phase, stable, stability, gate)
        events += before == MINUS and phase == IDLE
    return events
