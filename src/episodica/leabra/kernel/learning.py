"""Learning: a change is computed and applied in one pass, and only along rows where it can survive rounding.

With s the sender, r the receiver, w the linear weight, + the end of the trial and - the minus phase::

    bcm    = avg_l_lrn[r] * xcal(avg_s_lrn[s] * avg_s_lrn[r], avg_l[r])
    XCAL   d = m_lrn * xcal(avg_s_lrn[s] * avg_s_lrn[r], avg_m[s] * avg_m[r]) + bcm
    EC-CA1 d = m_lrn * (s+ * r+ - s_q1 * r_q1) + bcm
    CHL    d = hebb * r+ * (c * s+ - w) + (1 - hebb) * e * (1 - w if e > 0 else w),    e = s+ * r+ - s- * r-

Under CHL the weights of a silent sender still decay, but by a factor that depends on the receiver alone. Those rows are
left as they are. Each bears a stamp, and for each stamp the projection keeps the product of the factors since then.
"""

import numpy as np

from episodica.leabra.kernel.equations import balance_increase, contrast, xcal
from episodica.leabra.kernel.layout import COLUMN, NOT_CACHED, RULE, L, Network, Record, U
from episodica.leabra.kernel.sending import column
from episodica.leabra.kernel.simd import (
    LANES,
    READ_AHEAD,
    Vector,
    at_least,
    at_most,
    fill,
    inlined,
    largest,
    load,
    local_copy,
    magnitude,
    prefetch,
    present,
    routine,
    store,
    where,
)

_LOST_IN_ROUNDING = 2.0**-26  # half the spacing of float32 just below 0.5
_NEGLIGIBLE = 1e-15  # treated as 0, lest products become denormal


@inlined
def _flushed(x: Vector) -> Vector:
    return where(magnitude(x) < _NEGLIGIBLE, 0, x)


@inlined
def _minus_phase(rule: Record) -> int:
    if rule.rule == RULE.xcal:
        return U.avg_m
    return U.act_q1 if rule.rule == RULE.ec_ca1 or rule.minus_q1 else U.act_m


@inlined
def _update_row(net: Network, number: int, rule: Record, sender: int, row: Record, compute: bool, apply: bool) -> None:
    units, minus_phase = net.units, _minus_phase(rule)
    sent_plus, sent_minus = fill(units[U.act_p, sender]), fill(units[minus_phase, sender])
    sent_short = fill(units[U.avg_s_lrn, sender])
    sparseness = 0.5 + rule.s_avg_cor * (net.layer_state[rule.sender, L.act_p_avg_eff] - 0.5)
    hebbian_goal = sent_plus * (0.5 / max(rule.s_avg_thr, sparseness))
    old_norm, norms = fill(rule.norm_keep * row.norm), fill(0)
    start, pending, first = row.start, row.pending, net.layers[rule.receiver].start + row.first
    increase, decrease = column(net, number, COLUMN.increase), column(net, number, COLUMN.decrease)
    increase, decrease = increase + row.first, decrease + row.first
    decay = column(net, number, COLUMN.decay + row.stamp) + row.first

    for offset in range(0, row.length, LANES):
        synapse, unit = start + offset, first + offset
        prefetch(net.weights, synapse + READ_AHEAD)
        weight = load(net.weights, synapse) * load(net.columns, decay + offset)
        change = fill(0)
        if compute:
            plus, minus = load(units[U.act_p], unit), sent_minus * load(units[minus_phase], unit)
            error = sent_plus * plus - minus
            if rule.rule == RULE.chl:
                error *= where(error > 0, 1 - weight, weight)
                change = rule.hebb * (plus * (hebbian_goal - weight)) + (1 - rule.hebb) * error
            else:
                short = sent_short * load(units[U.avg_s_lrn], unit)
                if rule.rule == RULE.xcal:
                    error = xcal(short, minus, rule)
                strength = fill(rule.l_lrn) if rule.fixed_l_lrn else load(units[U.avg_l_lrn], unit)
                change = rule.m_lrn * error + strength * xcal(short, load(units[U.avg_l], unit), rule)
            rate = fill(rule.learning_rate)
            if rule.norm:
                norm = at_least(old_norm, where(present(weight), magnitude(change), 0))
                norms = at_least(norms, norm)
                rate *= where(norm > 0, rule.norm_comp / at_least(norm, rule.norm_min), 1)
            if rule.momentum:
                moment = _flushed(rule.momentum_keep * load(net.moments, synapse) + change)
                store(net.moments, synapse, moment)
                change = rule.momentum_comp * moment
            change *= rate
        if pending:
            change += load(net.pending, synapse)
        if apply:
            rising = change > 0
            if rule.balance:
                change *= where(rising, load(net.columns, increase + offset), load(net.columns, decrease + offset))
            if rule.soft_bound:
                change *= where(rising, 1 - weight, weight)
            weight = at_most(weight + change, 1)
            weight = where(weight < _NEGLIGIBLE, 0, weight)
        else:
            store(net.pending, synapse, change)
        store(net.weights, synapse, weight)
    row.pending = not apply
    if compute and rule.norm:
        row.norm = largest(norms)


@routine
def learn(net: Network, number: int, compute: bool, apply: bool) -> None:
    """Compute a projection's changes for this trial, apply all that are due, or both."""
    rule, wiring, units = local_copy(net.projections[number]), net.wiring[number], net.units
    senders, receivers = net.layers[rule.sender], net.layers[rule.receiver]
    if rule.rule == RULE.chl and net.layer_state[rule.sender, L.act_p_mean] < rule.s_avg_thr:
        compute = False
    memoryless = not (rule.norm or rule.momentum)
    decays = compute and apply and rule.rule == RULE.chl and wiring.stamps > 1
    lazy = decays and memoryless and not rule.soft_bound and wiring.stamp + 1 < wiring.stamps
    # If silent rows cannot wait, every row is brought up to date, and the stamps start again.
    stamp = wiring.stamp + 1 if lazy else 0 if decays else wiring.stamp
    may_skip = lazy or (memoryless and rule.rule == RULE.ec_ca1)
    # No change along a row exceeds its sender's activity times this.
    reach = rule.learning_rate * (
        rule.m_lrn if rule.rule == RULE.ec_ca1 else max(1.0, rule.hebb * 0.5 / rule.s_avg_thr)
    )
    minus_phase = _minus_phase(rule)

    for sender in range(senders.start, senders.stop):
        row = net.rows[wiring.first_row + sender - senders.start]
        row.cache = NOT_CACHED
        if rule.rule == RULE.xcal:
            quiet = units[U.avg_s, sender] < rule.lrn_thr and units[U.avg_m, sender] < rule.lrn_thr
        else:
            activity = max(abs(units[U.act_p, sender]), abs(units[minus_phase, sender]))
            quiet = may_skip and activity * reach < _LOST_IN_ROUNDING
            quiet = quiet and (rule.rule == RULE.chl or units[U.avg_s_lrn, sender] < rule.d_thr)
        due = apply and row.pending
        if (compute and not quiet) or due:
            _update_row(net, number, rule, sender, row, compute and (lazy or not quiet), apply)
            row.stamp = stamp
    wiring.cached = 0

    if decays:
        decrease, width = column(net, number, COLUMN.decrease), receivers.stop - receivers.start
        first = column(net, number, COLUMN.decay)
        for offset in range(0, width, LANES):
            loss = rule.learning_rate * rule.hebb * load(units[U.act_p], receivers.start + offset)
            if rule.balance:
                loss *= load(net.columns, decrease + offset)
            for entry in range(first + offset, first + stamp * width, width):
                decay = load(net.columns, entry)
                decay -= decay * loss
                store(net.columns, entry, where(decay < _NEGLIGIBLE, 0, decay))
            store(net.columns, first + stamp * width + offset, 1)
        wiring.stamp = stamp


@routine
def balance(net: Network, number: int) -> None:
    """Work out each receiver's balance factors from the mean of its stronger weights."""
    rule, sums, counts = local_copy(net.projections[number]), net.scratch[0], net.scratch[1]
    senders, receivers = net.layers[rule.sender], net.layers[rule.receiver]
    width, first_row = receivers.stop - receivers.start, net.wiring[number].first_row
    for offset in range(0, width, LANES):
        store(sums, offset, 0)
        store(counts, offset, 0)
    for row_number in range(first_row, first_row + senders.stop - senders.start):
        row = net.rows[row_number]
        start, first, decay = row.start, np.int64(row.first), column(net, number, COLUMN.decay + row.stamp)
        for offset in range(first, first + row.length, LANES):
            prefetch(net.weights, start + offset - first + READ_AHEAD)
            linear = load(net.weights, start + offset - first) * load(net.columns, decay + offset)
            weight = contrast(linear, rule)
            counted = present(linear) & (weight >= rule.avg_thr)
            store(sums, offset, load(sums, offset) + where(counted, weight, 0))
            store(counts, offset, load(counts, offset) + where(counted, 1, 0))
    has_target = net.layer_state[rule.receiver, L.has_target] != 0
    for offset in range(width):
        connections = net.columns[column(net, number, COLUMN.connections) + offset]
        targeted = has_target and not np.isnan(net.units[U.targ, receivers.start + offset])
        if connections > 0 and (rule.balance_all_units or (connections > 1 and not targeted)):
            increase = balance_increase(sums[offset] / max(counts[offset], np.float32(1)), rule)
            net.columns[column(net, number, COLUMN.increase) + offset] = increase
            net.columns[column(net, number, COLUMN.decrease) + offset] = 2 - increase
