"""Sending: only changes of activity travel, along the rows of the units that changed."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from episodica.leabra.kernel.equations import contrast, expected_inputs
from episodica.leabra.kernel.layout import COLUMN, NOT_CACHED, Floats, L, Network, Record, Records, U
from episodica.leabra.kernel.simd import (
    LANES,
    READ_AHEAD,
    Vector,
    as_bits,
    fill,
    inlined,
    load,
    local_copy,
    magnitude,
    prefetch,
    routine,
    store,
    where,
)


@inlined
def column(net: Network, number: int, entry: int) -> int:
    """Return where one of a projection's arrays over its receivers starts in `net.columns`."""
    receiver = net.layers[net.projections[number].receiver]
    return net.wiring[number].first_column + entry * (receiver.stop - receiver.start)


@routine
def rescale(net: Network, receiver: int, quarter: int) -> None:
    """Work out the conductance scale of each projection that a layer receives."""
    for number, projection in enumerate(net.projections):
        if projection.on and projection.receiver == receiver:
            relative = 0.0
            for other in net.projections:
                if other.on and other.receiver == receiver and other.inhibitory == projection.inhibitory:
                    relative += other.relative_scale[quarter]
            activity = net.layer_state[projection.sender, L.act_p_avg_eff]
            inputs = expected_inputs(activity, net.layers[projection.sender].size, net.wiring[number].mean_connections)
            share = projection.relative_scale[quarter] / relative if relative > 0 else 0.0
            net.wiring[number].g_scale = projection.absolute_scale[quarter] * share / inputs


@routine
def resend(units: Floats, layer: Record) -> None:
    """Forget what a layer has sent and received, so that every active unit sends its exact activity afresh."""
    for unit in range(layer.start, layer.stop, LANES):
        store(units[U.act_sent], unit, 0)
        store(units[U.ge_raw], unit, 0)
        store(units[U.gi_raw], unit, 0)


@inlined
def _find_changes(net: Network, layer: Record) -> int:
    """List the units that send in `net.changed`, with the amounts by unit in `net.scratch[1]`. Return their number."""
    threshold, least, count = fill(layer.send_threshold), fill(layer.send_delta), 0
    start, acts, sents = layer.start, net.units[U.act], net.units[U.act_sent]
    for unit in range(start, layer.stop, LANES):
        act, sent = load(acts, unit), load(sents, unit)
        active = act > threshold
        sends = (active & (magnitude(act - sent) > least)) | ((act <= threshold) & (sent > threshold))
        lanes = as_bits(sends)
        if lanes:
            now = where(sends, where(active, act, 0), sent)
            store(sents, unit, now)
            store(net.scratch[1], unit - start, now - sent)
            while lanes:
                net.changed[count] = unit - start + trailing_zeros(lanes)
                count += 1
                lanes &= lanes - 1
    return count


@inlined
def _cache_row(net: Network, number: int, row: Record) -> None:
    # Rows are cached in the order in which they are needed, so each trial reuses memory that is still near the core.
    projection, wiring = local_copy(net.projections[number]), net.wiring[number]
    start, cache, linear = row.start, wiring.first_synapse + wiring.cached, wiring.linear
    decay = column(net, number, COLUMN.decay + row.stamp) + row.first
    for offset in range(0, row.length, LANES):
        prefetch(net.weights, start + offset + READ_AHEAD)
        weight = load(net.weights, start + offset) * load(net.columns, decay + offset)
        store(net.cache, cache + offset, contrast(weight, projection) if linear else where(weight > 0, weight, 0))
    row.cache = cache
    wiring.cached += row.length


@inlined
def _row(messages: Records, number: int, last: int) -> tuple[int, Vector]:
    """Past the last message, repeat its row with nothing to send, which costs no memory traffic."""
    message = messages[min(number, last)]
    return message.cache, fill(message.amount if number <= last else np.float32(0))


@inlined
def _four_rows(messages: Records, first: int, last: int) -> Any:
    a, b = _row(messages, first, last), _row(messages, first + 1, last)
    return a, b, _row(messages, first + 2, last), _row(messages, first + 3, last)


@inlined
def _sum_rows(cache: Floats, rows: Any, offset: int) -> Vector:
    (a, by_a), (b, by_b), (c, by_c), (d, by_d) = rows
    early = by_a * load(cache, a + offset) + by_b * load(cache, b + offset)
    return early + by_c * load(cache, c + offset) + by_d * load(cache, d + offset)


@inlined
def _send_rows(net: Network, number: int, changes: int, inputs: Floats, first_receiver: int) -> None:
    first_row, scale, messages, count = net.wiring[number].first_row, net.wiring[number].g_scale, net.messages, 0
    for change in range(changes):
        sender = net.changed[change]
        row = net.rows[first_row + sender]
        if row.length:
            if row.cache == NOT_CACHED:
                _cache_row(net, number, row)
            message = messages[count]
            message.cache, message.span = row.cache, (row.first << 32) + row.length
            message.amount = scale * net.scratch[1, sender]
            count += 1

    done = 0
    while done < count:
        span, together = messages[done].span, 1
        while together < 8 and done + together < count and messages[done + together].span == span:
            together += 1
        first, length, last = first_receiver + (span >> 32), span & 0xFFFFFFFF, done + together - 1
        # Several rows a pass keep several streams from the cache busy, which is what limits a large network.
        early = _four_rows(messages, done, last)
        if together > 4:
            late = _four_rows(messages, done + 4, last)
            for offset in range(0, length, LANES):
                sent = _sum_rows(net.cache, early, offset) + _sum_rows(net.cache, late, offset)
                store(inputs, first + offset, load(inputs, first + offset) + sent)
        else:
            for offset in range(0, length, LANES):
                store(inputs, first + offset, load(inputs, first + offset) + _sum_rows(net.cache, early, offset))
        done += together


@inlined
def send_layer(net: Network, sender: int) -> None:
    """Add a layer's changes of activity to this cycle's increments of all that it projects to."""
    changes = _find_changes(net, net.layers[sender])
    if not changes:
        return
    for number in range(net.projections.size):
        projection, wiring = net.projections[number], net.wiring[number]
        if projection.sender != sender or not projection.on or wiring.g_scale == 0:
            continue
        inputs, first = (
            net.units[U.gi_inc if projection.inhibitory else U.ge_inc],
            net.layers[projection.receiver].start,
        )
        if not wiring.sparse:
            _send_rows(net, number, changes, inputs, first)
            continue
        for change in range(changes):
            row = net.rows[wiring.first_row + net.changed[change]]
            amount = wiring.g_scale * net.scratch[1, net.changed[change]]
            for synapse in range(row.start, row.start + row.length):
                inputs[first + net.receivers[synapse]] += amount * net.weights[synapse]
