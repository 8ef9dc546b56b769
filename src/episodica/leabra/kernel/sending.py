"""Sending: only changes of activity travel, along the rows of the units that changed."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from episodica.leabra.kernel import simd
from episodica.leabra.kernel.equations import expected_inputs, sent_activity
from episodica.leabra.kernel.layout import COLUMN, NOT_CACHED, SLOTS, Floats, L, Network, Record, Records, U
from episodica.leabra.kernel.rules import contrast
from episodica.leabra.kernel.simd import LANES, Vector, fill, inlined, load, multiply_add, routine, store, where

_FAINTEST = 1e-20  # keeps the step of a row of zeros from being 0 or denormal
_ROWS_AHEAD, _PACKED_AHEAD = 4, 96  # how far reading looks ahead: in sparse rows, and in floats of a packed one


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
    start, first_word, bits = layer.start, layer.start // LANES, 0
    for offset in range(0, layer.stop - start, LANES):
        unit, place = start + offset, offset & 63
        sent = load(sents, unit)
        now = sent_activity(load(acts, unit), sent, threshold, delta)
        bits = (bits if place else 0) | simd.as_bits(simd.magnitude(now - sent) > 0) << place
        changed[np.uint64(first_word + (offset >> 6))] = bits
        store(sents, unit, now)
        store(changes, unit, now - sent)


@inlined
def _cache_row(net: Network, number: int, row: Record, following: int) -> None:
    # Rows are cached in the order in which they are needed, so each trial reuses memory that is still near the core.
    projection, wiring = simd.local_copy(net.projections[number]), net.wiring[number]
    start, cache, linear = row.start, wiring.first_synapse + wiring.cached, wiring.linear
    decay = column(net, number, COLUMN.decay + row.stamp) + row.first
    effective, largest = net.scratch[0] if wiring.packed else net.cache[cache:], fill(_FAINTEST)
    for offset in range(0, row.length, LANES):
        simd.fetch(net.weights, following + offset)
        weight = load(net.weights, start + offset) * load(net.columns, decay + offset)
        weight = contrast(weight, projection) if linear else where(weight > 0, weight, 0)
        store(effective, offset, weight)
        largest = simd.at_least(largest, weight)
    if wiring.packed:
        row.step = simd.largest(largest) / np.float32(simd.PACKED_STEPS)
        steps = np.float32(1) / row.step
        for offset in range(0, row.length, LANES):
            simd.store_packed(net.cache, cache + offset // 2, steps * load(effective, offset))
    row.cache = cache
    wiring.cached += row.length >> wiring.packed


@inlined
def _gather(net: Network, number: int, first_cycle: int, cycles: int, slots: int) -> int:
    """List the rows that send in any of some cycles as messages, and return their number."""
    senders, wiring, messages = net.layers[net.projections[number].sender], net.wiring[number], net.messages
    first_row, scale, sparse, found, count = wiring.first_row - senders.start, wiring.g_scale, wiring.sparse, 0, 0
    # The senders are listed first, so that the processor waits for all of their rows at once.
    for offset in range(0, senders.stop - senders.start, 64):
        bits, word = 0, np.uint64(senders.start // LANES + (offset >> 6))
        for cycle in range(first_cycle, first_cycle + cycles):
            bits |= net.changed[cycle & (SLOTS - 1), word]
        while bits:
            sender = messages[np.uint64(found)].start = senders.start + offset + trailing_zeros(bits)  # type: ignore[call-arg]
            simd.fetch(net.rows, first_row + sender)
            bits, found = bits & (bits - 1), found + 1
    for listed in range(found):
        sender = messages[listed].start
        row, message = net.rows[np.uint64(first_row + sender)], messages[np.uint64(count)]
        if not sparse and row.cache == NOT_CACHED:
            following = row.start + simd.READ_AHEAD  # or better, the next row that has to come from main memory
            for later in range(listed + 1, found):
                if net.rows[first_row + messages[later].start].cache == NOT_CACHED:
                    following = net.rows[first_row + messages[later].start].start
                    break
            _cache_row(net, number, row, following)
        if not sparse:
            for offset in range(0, 4 * LANES, LANES):
                simd.fetch(net.cache, row.cache + offset)
        message.start = row.start if sparse else row.cache
        message.span = (row.first << 32) + row.length
        for ahead in range(slots):
            change = net.changes[(first_cycle + ahead) & (SLOTS - 1), np.uint64(sender)]
            message.amounts[ahead] = scale * row.step * change if ahead < cycles else np.float32(0)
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
def _row(messages: Records, number: int, last: int) -> tuple[int, Vector]:
    """Past the last message, repeat its row with nothing to send, which costs no memory traffic."""
    message = messages[np.uint64(min(number, last))]
    return message.start, fill(message.amounts[0] if number <= last else np.float32(0))


@inlined
def _four_rows(messages: Records, first: int, last: int) -> Any:
    a, b = _row(messages, first, last), _row(messages, first + 1, last)
    return a, b, _row(messages, first + 2, last), _row(messages, first + 3, last)


@inlined
def _weights(cache: Floats, start: int, offset: int, packed: bool) -> Vector:
    """Callers give `packed` as a constant, so that their loops have no branch."""
    if packed:
        simd.fetch(cache, start + offset // 2 + _PACKED_AHEAD)
        return simd.load_packed(cache, start + offset // 2)
    return load(cache, start + offset)


@inlined
def _add_four(total: Vector, cache: Floats, rows: Any, offset: int, packed: bool) -> Vector:
    # Strictly in order, so that a row with nothing to send changes no bit of the sum.
    (a, by_a), (b, by_b), (c, by_c), (d, by_d) = rows
    total = multiply_add(by_a, _weights(cache, a, offset, packed), total)
    total = multiply_add(by_b, _weights(cache, b, offset, packed), total)
    total = multiply_add(by_c, _weights(cache, c, offset, packed), total)
    return multiply_add(by_d, _weights(cache, d, offset, packed), total)


@inlined
def _add_eight(inputs: Floats, cache: Floats, rows: Any, length: int, packed: bool) -> None:
    for offset in range(0, length, LANES):
        total = _add_four(_add_four(fill(0), cache, rows[0], offset, packed), cache, rows[1], offset, packed)
        store(inputs, offset, load(inputs, offset) + total)


@inlined
def _add_eight_to_batch(batch: Floats, cache: Floats, eight: Records, first: int, length: int, packed: bool) -> None:
    for offset in range(0, length, LANES):
        unit = first + offset
        a, b, c, d = load(batch[0], unit), load(batch[1], unit), load(batch[2], unit), load(batch[3], unit)
        for number in range(8):
            weights, by = _weights(cache, eight[number].start, offset, packed), eight[number].amounts
            a, b = multiply_add(by[0], weights, a), multiply_add(by[1], weights, b)
            c, d = multiply_add(by[2], weights, c), multiply_add(by[3], weights, d)
        store(batch[0], unit, a)
        store(batch[1], unit, b)
        store(batch[2], unit, c)
        store(batch[3], unit, d)


@routine
def send_batch(net: Network, number: int, first_cycle: int, cycles: int) -> None:
    """Work out a projection's input for several cycles with one reading of its weights, into `net.batch`."""
    count, receivers = _gather(net, number, first_cycle, cycles, SLOTS), net.layers[net.projections[number].receiver]
    messages, eight, done = net.messages, net.messages[count:], 0
    for ahead in range(SLOTS):
        for unit in range(0, receivers.stop - receivers.start, LANES):
            store(net.batch[ahead], unit, 0)
    while done < count:
        last, first, length = _next_pass(messages, done, count)
        for place in range(8):
            eight[place] = messages[min(done + place, last)]
            for ahead in range(SLOTS if done + place > last else 0):
                eight[place].amounts[ahead] = 0
        if net.wiring[number].packed:
            _add_eight_to_batch(net.batch, net.cache, eight, first, length, np.bool_(True))
        else:
            _add_eight_to_batch(net.batch, net.cache, eight, first, length, np.bool_(False))
        done = last + 1


@inlined
def send(net: Network, number: int, cycle: int, batch_start: int) -> None:
    """Add one cycle of a projection's input to its receivers' increments."""
    projection, messages = net.projections[number], net.messages
    inputs, receivers = net.units[U.gi_inc if projection.inhibitory else U.ge_inc], net.layers[projection.receiver]
    start, packed = receivers.start, net.wiring[number].packed
    if projection.batched and not net.wiring[number].sparse:
        for unit in range(start, receivers.stop, LANES):
            store(inputs, unit, load(inputs, unit) + load(net.batch[cycle - batch_start], unit - start))
        return
    count, done = _gather(net, number, cycle, 1, 1), 0
    if net.wiring[number].sparse:
        for message in range(count):
            later = messages[np.uint64(min(message + _ROWS_AHEAD, count - 1))]
            for synapse in range(later.start, later.start + 4 * LANES, LANES):
                simd.fetch(net.weights, synapse)
                simd.fetch(net.receivers, synapse)
            first, amount = messages[message].start, messages[message].amounts[0]
            for synapse in range(np.uint64(first), np.uint64(first + messages[message].span)):
                inputs[np.uint64(start + net.receivers[synapse])] += amount * net.weights[synapse]
        return
    while done < count:
        last, first, length = _next_pass(messages, done, count)
        reached, rows = inputs[np.uint64(start + first) :], _four_rows(messages, done, last)
        if packed:
            _add_eight(reached, net.cache, (rows, _four_rows(messages, done + 4, last)), length, np.bool_(True))
        elif last - done >= 4:
            _add_eight(reached, net.cache, (rows, _four_rows(messages, done + 4, last)), length, np.bool_(False))
        else:
            for offset in range(0, length, LANES):
                total = _add_four(fill(0), net.cache, rows, offset, np.bool_(False))
                store(reached, offset, load(reached, offset) + total)
        done = last + 1
