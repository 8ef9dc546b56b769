"""Sending: only changes of activity travel, along the rows of the units that changed."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from episodica.leabra.kernel import simd
from episodica.leabra.kernel.equations import expected_inputs, sent_activity
from episodica.leabra.kernel.layout import COLUMN, NOT_CACHED, SLOTS, Floats, L, Network, Record, Records, U
from episodica.leabra.kernel.rules import contrast
from episodica.leabra.kernel.simd import LANES, Vector, fill, inlined, load, multiply_add, routine, store, where


@inlined
def column(net: Network, number: int, entry: int) -> int:
    """Return where one of a projection's arrays over its receivers starts in `net.columns`."""
    receiver = net.layers[net.projections[number].receiver]
    return net.wiring[number].first_column + entry * (receiver.stop - receiver.start)


@routine
def rescale(net: Network, receiver: int) -> None:
    """Give each projection into a layer ``g_scale = absolute (relative / sum of relative) / expected_inputs``."""
    for number, projection in enumerate(net.projections):
        if projection.on and projection.receiver == receiver:
            relative = 0.0
            for other in net.projections:
                if other.on and other.receiver == receiver and other.inhibitory == projection.inhibitory:
                    relative += other.relative_scale
            activity = net.layer_state[projection.sender, L.act_p_avg_eff]
            inputs = expected_inputs(activity, net.layers[projection.sender].size, net.wiring[number].mean_connections)
            share = projection.relative_scale / relative if relative > 0 else 0.0
            net.wiring[number].g_scale = projection.absolute_scale * share / inputs


@routine
def resend(units: Floats, layer: Record) -> None:
    """Forget what a layer has sent and received, so that every active unit sends its exact activity afresh."""
    for unit in range(layer.start, layer.stop, LANES):
        store(units[U.act_sent], unit, 0)
        store(units[U.ge_raw], unit, 0)
        store(units[U.gi_raw], unit, 0)


@inlined
def find_changes(net: Network, layer: Record, cycle: int) -> None:
    """Work out which of a layer's units send in a cycle, and how much."""
    threshold, delta = layer.send_threshold, layer.send_delta
    acts, sents = net.units[U.act], net.units[U.act_sent]
    changed, changes = net.changed[cycle & (SLOTS - 1)], net.changes[cycle & (SLOTS - 1)]
    for unit in range(layer.start, layer.stop, LANES):
        sent = load(sents, unit)
        sends, now = sent_activity(load(acts, unit), sent, threshold, delta)
        changed[np.uint64(unit // LANES)] = simd.as_bits(sends)
        store(sents, unit, now)
        store(changes, unit, now - sent)


@inlined
def _cache_row(net: Network, number: int, row: Record) -> None:
    # Rows are cached in the order in which they are needed, so each trial reuses memory that is still near the core.
    projection, wiring = simd.local_copy(net.projections[number]), net.wiring[number]
    start, cache, linear = row.start, wiring.first_synapse + wiring.cached, wiring.linear
    decay = column(net, number, COLUMN.decay + row.stamp) + row.first
    for offset in range(0, row.length, LANES):
        simd.prefetch(net.weights, start + offset)
        weight = load(net.weights, start + offset) * load(net.columns, decay + offset)
        store(net.cache, cache + offset, contrast(weight, projection) if linear else where(weight > 0, weight, 0))
    row.cache = cache
    wiring.cached += row.length


@inlined
def _gather(net: Network, number: int, first_cycle: int, cycles: int, slots: int) -> int:
    """List the rows that send in any of some cycles as messages, and return their number."""
    senders, wiring = net.layers[net.projections[number].sender], net.wiring[number]
    first_row, scale, count = wiring.first_row - senders.start, wiring.g_scale, 0
    for vector in range(senders.start // LANES, senders.stop // LANES):
        lanes = 0
        for cycle in range(first_cycle, first_cycle + cycles):
            lanes |= int(net.changed[cycle & (SLOTS - 1), np.uint64(vector)])
        while lanes:
            sender = vector * LANES + trailing_zeros(lanes)  # type: ignore[call-arg]
            lanes &= lanes - 1
            row, message = net.rows[np.uint64(first_row + sender)], net.messages[np.uint64(count)]
            if not wiring.sparse and row.cache == NOT_CACHED:
                _cache_row(net, number, row)
            message.start = row.start if wiring.sparse else row.cache
            message.span = (row.first << 32) + row.length
            for ahead in range(slots):
                change = net.changes[(first_cycle + ahead) & (SLOTS - 1), np.uint64(sender)]
                message.amounts[ahead] = scale * change if ahead < cycles else np.float32(0)
            count += int(row.length > 0)
    return count


@inlined
def _next_pass(messages: Records, done: int, count: int) -> tuple[int, int, int]:
    """Return the last of up to eight messages with the same receivers, and where those start and how many they are.

    Several rows a pass keep several streams from the cache busy, which is what limits a large network.
    """
    span, last = messages[done].span, done
    while last - done < 7 and last + 1 < count and messages[last + 1].span == span:
        last += 1
    return last, span >> 32, span & 0xFFFFFFFF


@inlined
def _row(messages: Records, number: int, last: int, ahead: int) -> tuple[int, Vector]:
    """Past the last message, repeat its row with nothing to send, which costs no memory traffic."""
    message = messages[np.uint64(min(number, last))]
    return message.start, fill(message.amounts[ahead] if number <= last else np.float32(0))


@inlined
def _four_rows(messages: Records, first: int, last: int, ahead: int) -> Any:
    a, b = _row(messages, first, last, ahead), _row(messages, first + 1, last, ahead)
    return a, b, _row(messages, first + 2, last, ahead), _row(messages, first + 3, last, ahead)


@inlined
def _eight_rows(messages: Records, first: int, last: int, ahead: int) -> Any:
    return _four_rows(messages, first, last, ahead), _four_rows(messages, first + 4, last, ahead)


@inlined
def _add_four(total: Vector, cache: Floats, rows: Any, offset: int) -> Vector:
    # Strictly in order, so that a row with nothing to send changes no bit of the sum.
    (a, by_a), (b, by_b), (c, by_c), (d, by_d) = rows
    total = multiply_add(by_b, load(cache, b + offset), multiply_add(by_a, load(cache, a + offset), total))
    return multiply_add(by_d, load(cache, d + offset), multiply_add(by_c, load(cache, c + offset), total))


@inlined
def _add_eight(total: Vector, cache: Floats, rows: Any, offset: int) -> Vector:
    return _add_four(_add_four(total, cache, rows[0], offset), cache, rows[1], offset)


@routine
def send_batch(net: Network, number: int, first_cycle: int, cycles: int) -> None:
    """Work out a projection's input for several cycles with one reading of its weights, into `net.batch`."""
    count, receivers = _gather(net, number, first_cycle, cycles, SLOTS), net.layers[net.projections[number].receiver]
    messages, cache, batch, done = net.messages, net.cache, net.batch, 0
    for ahead in range(SLOTS):
        for unit in range(0, receivers.stop - receivers.start, LANES):
            store(batch[ahead], unit, 0)
    while done < count:
        last, first, length = _next_pass(messages, done, count)
        a, b = _eight_rows(messages, done, last, 0), _eight_rows(messages, done, last, 1)
        c, d = _eight_rows(messages, done, last, 2), _eight_rows(messages, done, last, 3)
        for offset in range(0, length, LANES):
            unit = first + offset
            sums = (
                _add_eight(load(batch[0], unit), cache, a, offset),
                _add_eight(load(batch[1], unit), cache, b, offset),
                _add_eight(load(batch[2], unit), cache, c, offset),
                _add_eight(load(batch[3], unit), cache, d, offset),
            )
            store(batch[0], unit, sums[0])
            store(batch[1], unit, sums[1])
            store(batch[2], unit, sums[2])
            store(batch[3], unit, sums[3])
        done = last + 1


@inlined
def send(net: Network, number: int, cycle: int, batch_start: int) -> None:
    """Add one cycle of a projection's input to its receivers' increments."""
    projection, messages = net.projections[number], net.messages
    inputs, receivers = net.units[U.gi_inc if projection.inhibitory else U.ge_inc], net.layers[projection.receiver]
    start = receivers.start
    if projection.batched and not net.wiring[number].sparse:
        for unit in range(start, receivers.stop, LANES):
            store(inputs, unit, load(inputs, unit) + load(net.batch[cycle - batch_start], unit - start))
        return
    count, done = _gather(net, number, cycle, 1, 1), 0
    if net.wiring[number].sparse:
        for message in range(count):
            first, amount = messages[message].start, messages[message].amounts[0]
            for synapse in range(np.uint64(first), np.uint64(first + messages[message].span)):
                inputs[np.uint64(start + net.receivers[synapse])] += amount * net.weights[synapse]
        return
    while done < count:
        last, first, length = _next_pass(messages, done, count)
        first += start
        if last - done < 4:
            rows = _four_rows(messages, done, last, 0)
            for offset in range(0, length, LANES):
                unit = first + offset
                store(inputs, unit, load(inputs, unit) + _add_four(fill(0), net.cache, rows, offset))
        else:
            many = _eight_rows(messages, done, last, 0)
            for offset in range(0, length, LANES):
                unit = first + offset
                store(inputs, unit, load(inputs, unit) + _add_eight(fill(0), net.cache, many, offset))
        done = last + 1
