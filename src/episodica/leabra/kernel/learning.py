"""The loops of learning, for the equations in `rules.py`. A change is computed and applied in one pass.

Under CHL the weights of a silent sender still decay, but by a factor that depends on the receiver alone. Those rows are
left as they are. Each bears a stamp, and for each stamp the projection keeps the product of the factors since then.
A user's rule gets the same treatment if its formula shows that it does the same.
"""

from typing import Any

import numpy as np

from episodica.leabra.kernel import custom, rules, simd
from episodica.leabra.kernel.layout import COLUMN, NOT_CACHED, RULE, SILENT, L, Network, Record, U
from episodica.leabra.kernel.sending import column
from episodica.leabra.kernel.simd import LANES, fill, inlined, load, load_units, present, routine, store, where
from episodica.leabra.rules import RULES, Custom, Fixed


def _by_rule(functions: list[Any], first: int = 0) -> Any:
    """Return a compiled function that, given a rule's number and a tuple, calls that rule's function with the tuple."""
    own = functions[first]
    if first == len(functions) - 1:
        return inlined(lambda number, arguments: own(*arguments))
    later = _by_rule(functions, first + 1)
    return inlined(lambda number, arguments: own(*arguments) if number == first else later(number, arguments))


def _fed(change: Any) -> Any:
    """Load the receivers within each rule's branch, so that no rule pays for the variables of another."""
    return inlined(lambda s, units, first, w, rule, expected: change(s, load_units(units, first), w, rule, expected))


_LEARNING = [rules.EQUATIONS[rule] for rule in RULES if rule not in (Custom, Fixed)]
_change, _quiet = _by_rule([_fed(each.change) for each in _LEARNING]), _by_rule([each.quiet for each in _LEARNING])


@inlined
def _update_row(
    net: Network, number: int, rule: Record, unit: int, row: Record, following: int, compute: bool, apply: bool
) -> None:
    sender, expected = simd.load_unit(net.units, unit), net.layer_state[rule.sender, L.act_p_avg_eff]
    old_norm, norms = row.norm, fill(0)
    start, pending, first = row.start, row.pending, net.layers[rule.receiver].start + row.first
    increase, decrease = column(net, number, COLUMN.increase), column(net, number, COLUMN.decrease)
    increase, decrease = increase + row.first, decrease + row.first
    decay = column(net, number, COLUMN.decay + row.stamp) + row.first
    own = rule.rule == RULE.Custom
    if own and compute:
        for offset in range(0, row.length, LANES):
            store(net.scratch[1], offset, load(net.weights, start + offset) * load(net.columns, decay + offset))
        custom.evaluate(net, number, unit, first, np.int64(row.length), net.scratch[1])

    for offset in range(0, row.length, LANES):
        synapse = start + offset
        simd.fetch(net.weights, following + offset)
        weight = load(net.weights, synapse) * load(net.columns, decay + offset)
        change = fill(0)
        if compute:
            if own:
                change = load(net.scratch[1], offset)
            else:
                change = _change(rule.rule, (sender, net.units, first + offset, weight, rule, expected))
            rate = fill(rule.learning_rate)
            if rule.norm:
                norm, factor = rules.normalisation(old_norm, where(present(weight), simd.magnitude(change), 0), rule)
                norms, rate = simd.at_least(norms, norm), rate * factor
            if rule.momentum:
                moment, change = rules.momentum(load(net.moments, synapse), change, rule)
                store(net.moments, synapse, moment)
            change *= rate
        if pending:
            change += load(net.pending, synapse)
        if apply:
            if rule.balance:
                change *= where(change > 0, load(net.columns, increase + offset), load(net.columns, decrease + offset))
            if rule.soft_bound:
                change = rules.soft_bounded(change, weight)
            weight = rules.changed_weight(weight, change)
        else:
            store(net.pending, synapse, change)
        store(net.weights, synapse, weight)
    row.pending = not apply
    if compute and rule.norm:
        row.norm = simd.largest(norms)


@routine
def learn(net: Network, number: int, compute: bool, apply: bool) -> None:
    """Compute a projection's changes for this trial, apply all that are due, or both."""
    rule, wiring = simd.local_copy(net.projections[number]), net.wiring[number]
    senders, receivers, chl = net.layers[rule.sender], net.layers[rule.receiver], rule.rule == RULE.CHL
    if chl and net.layer_state[rule.sender, L.act_p_mean] < rule.s_avg_thr:
        compute = False
    own, decaying = rule.rule == RULE.Custom, chl or rule.silent == SILENT.decays
    decays = decaying and compute and apply
    deferred = decays and not (rule.norm or rule.momentum or rule.soft_bound) and wiring.stamp + 1 < wiring.stamps
    if deferred and own:
        deferred = custom.silent_loss(net, number, net.scratch[0])
    # If silent rows cannot wait, every row is brought up to date, and the stamps start again.
    stamp = wiring.stamp + 1 if deferred else 0 if decays else wiring.stamp

    # The rows are listed first, so that each can come from main memory while the one before it learns.
    first_row, due, count = wiring.first_row - senders.start, net.messages, 0
    for sender in range(senders.start, senders.stop):
        row = net.rows[first_row + sender]
        row.cache = NOT_CACHED
        if own:
            quiet = (deferred or rule.silent == SILENT.rests) and custom.is_silent(net, rule, sender)
        else:
            quiet = (deferred or not chl) and _quiet(rule.rule, (simd.load_unit(net.units, sender), rule))
        if (compute and not quiet) or (apply and row.pending):
            # A quiet row that gets the new stamp must have this trial's decay.
            due[count].start, due[count].span = sender, compute and (deferred or not quiet)
            count += 1
    for place in range(count):
        sender, computes = due[place].start, due[place].span != 0
        row, following = net.rows[first_row + sender], net.rows[first_row + due[min(place + 1, count - 1)].start].start
        _update_row(net, number, rule, sender, row, following, computes, apply)
        row.stamp = stamp
    wiring.cached = 0

    if decays:
        decrease, width = column(net, number, COLUMN.decrease), receivers.stop - receivers.start
        first = column(net, number, COLUMN.decay)
        for offset in range(0, width, LANES):
            loss = rules.chl_loss(load(net.units[U.act_p], receivers.start + offset), rule)
            if own:
                loss = load(net.scratch[0], offset)
            if rule.balance:
                loss *= load(net.columns, decrease + offset)
            for entry in range(first + offset, first + stamp * width, width):
                decay = load(net.columns, entry)
                store(net.columns, entry, rules.not_negative(decay - decay * loss))
            store(net.columns, first + stamp * width + offset, 1)
        wiring.stamp = stamp


@routine
def balance(net: Network, number: int) -> None:
    """Work out each receiver's balance factors from the mean of its stronger weights."""
    rule, sums, counts = simd.local_copy(net.projections[number]), net.scratch[0], net.scratch[1]
    senders, receivers = net.layers[rule.sender], net.layers[rule.receiver]
    width, first_row = receivers.stop - receivers.start, net.wiring[number].first_row
    for offset in range(0, width, LANES):
        store(sums, offset, 0)
        store(counts, offset, 0)
    for row_number in range(first_row, first_row + senders.stop - senders.start):
        row = net.rows[row_number]
        start, first, decay = row.start, np.int64(row.first), column(net, number, COLUMN.decay + row.stamp)
        for offset in range(first, first + row.length, LANES):
            simd.fetch(net.weights, start + offset - first + simd.READ_AHEAD)
            linear = load(net.weights, start + offset - first) * load(net.columns, decay + offset)
            weight = rules.contrast(linear, rule)
            counted = present(linear) & (weight >= rule.avg_thr)
            store(sums, offset, load(sums, offset) + where(counted, weight, 0))
            store(counts, offset, load(counts, offset) + where(counted, 1, 0))
    has_target = net.layer_state[rule.receiver, L.has_target] != 0
    for offset in range(width):
        connections = net.columns[column(net, number, COLUMN.connections) + offset]
        targeted = has_target and not np.isnan(net.units[U.targ, receivers.start + offset])
        if connections > 0 and (rule.balance_all_units or (connections > 1 and not targeted)):
            increase = rules.balance_increase(sums[offset] / max(counts[offset], np.float32(1)), rule)
            net.columns[column(net, number, COLUMN.increase) + offset] = increase
            net.columns[column(net, number, COLUMN.decrease) + offset] = 2 - increase
