"""What happens between cycles: giving patterns, starting a trial and ending a quarter."""

import math

import numpy as np

from episodica.leabra.kernel import equations, simd
from episodica.leabra.kernel.layout import NOISE, ROLE, Floats, L, Network, Record, U
from episodica.leabra.kernel.neurons import draw_noise, move
from episodica.leabra.kernel.sending import rescale, resend
from episodica.leabra.kernel.simd import LANES, Vector, fill, inlined, load, magnitude, routine, store, total, where

_DECAYING = (U.act, U.ge, U.act_lrn, U.avg_ss, U.avg_s, U.avg_m, U.gi_syn, U.gi_self)
_SNAPSHOTS = (U.act_q1, U.act_q2, U.act_m, U.act_p)
_SSE_TOLERANCE = 0.5
DIVERGED = 1e9  # far above any conductance that valid scales give, and far below float32's overflow


@inlined
def _real(net: Network, layer: Record, unit: int) -> Vector:
    """Flag the lanes that are units, and neither padding nor lesioned."""
    if layer.lesioned:
        return load(net.living, unit) > 0
    return simd.first_lanes(layer.pool_size - (unit - layer.start) % layer.pool_stride)


@routine
def clear_pattern(net: Network, number: int) -> None:
    for unit in range(net.layers[number].start, net.layers[number].stop, LANES):
        store(net.units[U.ext], unit, np.nan)
        store(net.units[U.targ], unit, np.nan)
    net.layer_state[number, L.clamped] = net.layer_state[number, L.has_target] = 0


@routine
def present_pattern(net: Network, number: int, values: Floats, start: int, pool_size: int, pool_stride: int) -> None:
    """Give a layer the pattern that lies in `values` from `start` on, in padded pools of the given size."""
    layer = net.layers[number]
    clear_pattern(net, number)
    at_once = layer.role == ROLE.input or layer.role == ROLE.hidden
    held, within = net.units[U.ext if at_once else U.targ], 0
    for pool in range(layer.start, layer.stop, layer.pool_stride):
        for unit in range(pool, pool + layer.pool_size):
            held[unit] = values[start + within]
            within += 1
            if within == pool_size:
                start, within = start + pool_stride, 0
    net.layer_state[number, L.clamped] = at_once
    net.layer_state[number, L.has_target] = layer.role == ROLE.target


@routine
def start_trial(net: Network, number: int, update_averages: bool) -> None:
    layer, state, units = net.layers[number], net.layer_state[number], net.units
    if update_averages:
        for unit in range(layer.start, layer.stop, LANES):
            avg_l, avg_m = load(units[U.avg_l], unit), load(units[U.avg_m], unit)
            avg_l, strength = equations.long_average(avg_l, avg_m, state[L.mod_avg_l_lrn], layer)
            store(units[U.avg_l], unit, avg_l)
            store(units[U.avg_l_lrn], unit, strength)
        state[L.act_m_avg] = equations.expected_activity(state[L.act_m_avg], state[L.act_m_mean], layer)
        state[L.act_p_avg] = equations.expected_activity(state[L.act_p_avg], state[L.act_p_mean], layer)
    expected = layer.expected_init if layer.expected_fixed else layer.expected_adjust * state[L.act_p_avg]
    state[L.act_p_avg_eff] = expected
    rescale(net, number)
    if layer.noise_on != NOISE.nothing and layer.noise_fixed:
        draw_noise(units[U.noise], net.counters[1 + number :], layer)

    keep = np.float32(1) - layer.decay
    for unit in range(layer.start, layer.stop, LANES):
        real = _real(net, layer, unit)
        if layer.lesioned:
            store(units[U.act], unit, where(real, load(units[U.act], unit), 0))
        store(units[U.act_q0], unit, load(units[U.act_p], unit))
        move(units[U.act], unit, where(real, layer.rest_act, 0), layer.decay)
        move(units[U.ge], unit, where(real, layer.rest_ge, 0), layer.decay)
        move(units[U.vm], unit, fill(layer.rest_vm), layer.decay)
        for variable in (U.gi, U.gi_self, U.gi_syn):
            store(units[variable], unit, keep * load(units[variable], unit))
        if layer.role == ROLE.input and layer.hard_clamp:
            ext = load(units[U.ext], unit)
            act, vm = equations.hard_clamped(where(simd.present(ext), ext, 0), layer)
            store(units[U.act], unit, where(real, act, 0))
            store(units[U.act_lrn], unit, where(real, act, 0))
            store(units[U.vm], unit, vm)
    for statistic in (L.fbi, L.act_mean):
        state[statistic] *= keep
        for pool in range(layer.first_pool, layer.first_pool + layer.pools):
            net.pool_state[pool, statistic] *= keep
    resend(units, layer)


@inlined
def _compare_phases(net: Network, units: Floats, layer: Record, state: Floats) -> None:
    """Work out `sse`, the summed squares of the larger errors, and `cos_diff`, the correlation of the two phases."""
    minus_squares, plus_squares, products, errors = fill(0), fill(0), fill(0), fill(0)
    for unit in range(layer.start, layer.stop, LANES):
        real, minus, plus = _real(net, layer, unit), load(units[U.act_m], unit), load(units[U.act_p], unit)
        store(units[U.act_dif], unit, plus - minus)
        move(units[U.act_avg], unit, plus, layer.act_avg_dt)
        error = (load(units[U.targ], unit) if layer.role == ROLE.compare else plus) - minus
        errors += where(real & (magnitude(error) >= _SSE_TOLERANCE), error * error, 0)
        minus, plus = where(real, minus - state[L.act_m_mean], 0), where(real, plus - state[L.act_p_mean], 0)
        minus_squares, plus_squares = minus_squares + minus * minus, plus_squares + plus * plus
        products += minus * plus
    state[L.sse] = total(errors)
    spread = math.sqrt(total(minus_squares) * total(plus_squares))
    # A constant layer differs from its mean by rounding alone.
    constant = spread <= 1e-12 * layer.size * abs(state[L.act_m_mean] * state[L.act_p_mean])
    cosine = state[L.cos_diff] = np.float32(0) if constant else total(products) / spread
    state[L.cos_diff_avg], state[L.mod_avg_l_lrn] = equations.error_modulation(state[L.cos_diff_avg], cosine, layer)


@routine
def has_settled(net: Network, tolerance: float) -> bool:
    """Tell whether no activity has changed by more than `tolerance` since the last call, and no `inet` exceeds it."""
    before, changes = net.scratch[2], fill(0)
    for layer in net.layers:
        for unit in range(layer.start, layer.stop if layer.on else 0, LANES):
            act = load(net.units[U.act], unit)
            change = simd.at_least(magnitude(act - load(before, unit)), magnitude(load(net.units[U.inet], unit)))
            changes = simd.at_least(changes, where(_real(net, layer, unit), change, 0))
            store(before, unit, act)
    return bool(simd.largest(changes) <= tolerance)


@inlined
def flush(units: Floats, layer: Record, floor: float) -> None:
    """Silent units decay towards denormal numbers, which are slow. From `floor` on they are set to 0."""
    for variable in _DECAYING:
        for unit in range(layer.start, layer.stop, LANES):
            value = load(units[variable], unit)
            store(units[variable], unit, where(magnitude(value) < floor, 0, value))


@routine
def end_quarter(net: Network, number: int, quarter: int) -> bool:
    """Store a layer's activity, and tell whether its state is still sound."""
    layer, state, units, sizes = net.layers[number], net.layer_state[number], net.units, fill(0)
    flush(units, layer, 1e-12)
    for unit in range(layer.start, layer.stop, LANES):
        act = load(units[U.act], unit)
        store(units[_SNAPSHOTS[quarter]], unit, act)
        sizes += magnitude(act) + magnitude(load(units[U.ge], unit)) + load(units[U.gi_syn], unit)
    if quarter == 2:
        state[L.act_m_mean] = state[L.act_mean]
        if state[L.has_target]:
            state[L.clamped] = 1
            for unit in range(layer.start, layer.stop, LANES):
                store(units[U.ext], unit, load(units[U.targ], unit))
    elif quarter == 3:
        state[L.act_p_mean] = state[L.act_mean]
        _compare_phases(net, units, layer, state)
    return total(sizes) < DIVERGED * layer.size
