"""Sending through synapses that tire with use. Their weights change in every cycle, so all input is summed afresh.

Calcium under a silent sender only decays. Its row is left as it is, and the sender keeps the factor that is owed.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from episodica.leabra.kernel import simd
from episodica.leabra.kernel.layout import COLUMN, Floats, Network, Record, U
from episodica.leabra.kernel.rules import contrast, not_negative
from episodica.leabra.kernel.sending import column, resend
from episodica.leabra.kernel.simd import LANES, Vector, inlined, load, magnitude, routine, store, where

SILENT = 2.0**-24  # beside an active unit, less activity than this is lost in rounding
_ONE = np.float32(1)  # keeps the arithmetic of single synapses in 32 bits


class Tiring(NamedTuple):
    """The state of short-term depression."""

    inc: np.float32
    dec: np.float32
    tires: NDArray[np.bool_]  # by projection
    rested: Floats  # the effective weights without depression, laid out as `Network.weights`, like the next
    calcium: Floats
    owed: Floats  # by padded unit: the decay that the calcium of its rows has yet to undergo
    active: NDArray[np.uint32]  # the units that are not silent, listed from their layer's start on
    active_ends: NDArray[np.int64]  # of each layer's list


@inlined
def depressed(weight: Vector, calcium: Vector) -> Vector:
    """``w* = weight (1 - calcium) ** 2``."""
    return weight * ((_ONE - calcium) * (_ONE - calcium))


@inlined
def next_calcium(calcium: Vector, weight: Vector, drive: Vector, dec: float) -> Vector:
    """``calcium + (1 - calcium) drive w* - dec calcium``, where ``drive = inc s.act r.act``."""
    return calcium + ((_ONE - calcium) * drive * depressed(weight, calcium) - dec * calcium)


@inlined
def linear_weights(net: Network, number: int, row: Record, offset: int) -> Vector:
    """Return a vector of a row's stored weights, with any decay that was put off."""
    decay = column(net, number, COLUMN.decay + row.stamp) + row.first
    return load(net.weights, row.start + offset) * load(net.columns, decay + offset)


@inlined
def rows_of(net: Network, number: int) -> range:
    senders, first = net.layers[net.projections[number].sender], net.wiring[number].first_row
    return range(first, first + senders.stop - senders.start)


@routine
def read_weights(net: Network, tiring: Tiring, number: int) -> None:
    """Bring a projection's rested weights up to date."""
    projection, linear = simd.local_copy(net.projections[number]), net.wiring[number].linear
    if net.wiring[number].sparse:
        return
    for index in rows_of(net, number):
        row = net.rows[index]
        for offset in range(0, row.length, LANES):
            weight = linear_weights(net, number, row, offset)
            effective = contrast(weight, projection) if linear else where(weight > 0, weight, 0)
            store(tiring.rested, row.start + offset, effective)


@inlined
def rest(net: Network, tiring: Tiring) -> None:
    """Start with the present weights and no calcium."""
    for number in range(net.projections.size):
        if net.projections[number].on:
            read_weights(net, tiring, number)
    for unit in range(0, tiring.owed.size, LANES):
        store(tiring.owed, unit, 0)


@routine
def list_active(net: Network, tiring: Tiring) -> None:
    for number, layer in enumerate(net.layers):
        end = layer.start
        for vector in range(layer.start, layer.stop if layer.on else 0, LANES):
            lanes = simd.as_bits(magnitude(load(net.units[U.act], vector)) > SILENT)
            while lanes:
                tiring.active[np.uint64(end)] = vector + trailing_zeros(lanes)  # type: ignore[call-arg]
                lanes, end = lanes & (lanes - 1), end + 1
        tiring.active_ends[number] = end


@inlined
def _transmit_projection(net: Network, tiring: Tiring, number: int, inc: float, dec: float, scale: float) -> None:
    projection, wiring, acts = net.projections[number], net.wiring[number], net.units[U.act_sent]
    senders, receivers = net.layers[projection.sender].start, net.layers[projection.receiver].start
    inputs, calcium = net.units[U.gi_inc if projection.inhibitory else U.ge_inc], tiring.calcium
    first_row, tires, sparse = wiring.first_row - senders, tiring.tires[number], wiring.sparse
    for place in range(np.uint64(senders), np.uint64(tiring.active_ends[projection.sender])):
        sender = tiring.active[place]
        row, owed = net.rows[np.uint64(first_row + sender)], tiring.owed[sender]
        start, first, amount, rise = row.start, receivers + row.first, scale * acts[sender], inc * acts[sender]
        if sparse:
            for synapse in range(np.uint64(start), np.uint64(start + row.length)):
                unit, listed = np.uint64(receivers + net.receivers[synapse]), net.weights[synapse]
                if tires:
                    calcium[synapse] = next_calcium(calcium[synapse] * owed, listed, rise * acts[unit], dec)
                inputs[unit] += amount * depressed(listed, calcium[synapse])
            continue
        offset = 0
        while offset < row.length:  # LLVM would unroll a `for`, which slows short rows
            weight = load(tiring.rested, start + offset)
            if tires:
                level = load(calcium, start + offset) * owed
                level = not_negative(next_calcium(level, weight, rise * load(acts, first + offset), dec))
                store(calcium, start + offset, level)
                weight = depressed(weight, level)
            store(inputs, first + offset, load(inputs, first + offset) + amount * weight)
            offset += LANES


@routine
def transmit(net: Network, tiring: Tiring, depresses: bool, sends: bool) -> None:
    """Move calcium on by one cycle, give each layer its input for that cycle, or do both in one pass."""
    inc, dec = (tiring.inc, tiring.dec) if depresses else (np.float32(0), np.float32(0))
    list_active(net, tiring)
    for layer in net.layers:
        if layer.on:
            resend(net.units, layer)
            for unit in range(layer.start, layer.stop, LANES):
                act = load(net.units[U.act], unit)
                store(net.units[U.act_sent], unit, where(magnitude(act) > SILENT, act, 0))
    for number in range(net.projections.size):
        scale = net.wiring[number].g_scale if sends else np.float32(0)
        if net.projections[number].on and (scale != 0 or tiring.tires[number]):
            _transmit_projection(net, tiring, number, inc, dec, scale)
    for unit in range(0, tiring.owed.size, LANES):
        owed, active = load(tiring.owed, unit), magnitude(load(net.units[U.act_sent], unit)) > 0
        store(tiring.owed, unit, where(active, 1, not_negative(owed - dec * owed)))
