"""One cycle of one layer: conductances, inhibition, membrane potential, activity and running averages."""

import math
from typing import Any

import numpy as np

from episodica.leabra.kernel.equations import nxx1
from episodica.leabra.kernel.layout import NOISE, Floats, L, Network, Record, U
from episodica.leabra.kernel.simd import (
    LANES,
    Vector,
    at_least,
    at_most,
    fill,
    first_lanes,
    inlined,
    largest,
    load,
    local_copy,
    present,
    routine,
    store,
    total,
    where,
)


@inlined
def approach(values: Floats, unit: int, goal: Vector, rate: float) -> Vector:
    """Move a vector of `values` towards `goal`, and return it."""
    value = load(values, unit)
    value += rate * (goal - value)
    store(values, unit, value)
    return value


@inlined
def clamped_activity(ext: Vector, layer: Record) -> tuple[Vector, Vector]:
    """Return the activity and membrane potential of hard-clamped units."""
    act = at_most(at_least(ext, layer.clamp_min), layer.clamp_max)
    return act, layer.thr + act * (1 / layer.gain)


@inlined
def _uniform(stream: Floats) -> float:
    """SplitMix64, whose whole state is one counter."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    z = stream[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52


@routine
def draw_noise(noise: Floats, stream: Floats, layer: Record) -> None:
    for pool in range(layer.start, layer.stop, layer.pool_stride):
        for unit in range(pool, pool + layer.pool_size):
            if layer.noise_gaussian:
                value = math.sqrt(-2 * math.log(_uniform(stream))) * math.cos(2 * math.pi * _uniform(stream))
            else:
                value = 2 * _uniform(stream) - 1
            noise[unit] = layer.noise_mean + layer.noise_spread * value


@inlined
def _receive(raws: Floats, increments: Floats, unit: int) -> Vector:
    # Small changes are summed among themselves first: added one by one, their rounding errors would pile up.
    raw = load(raws, unit) + load(increments, unit)
    store(raws, unit, raw)
    store(increments, unit, 0)
    return raw


@inlined
def _fffb(state: Floats, fffb: Record, mean_ge: float, max_ge: float) -> Any:
    if not fffb.on:
        state[L.fbi] = 0
        return np.float32(0)
    excitation = mean_ge + fffb.max_vs_avg * (max_ge - mean_ge)
    state[L.fbi] += fffb.fb_dt * (fffb.fb * state[L.act_mean] - state[L.fbi])
    return fffb.gi * (fffb.ff * max(excitation - fffb.ff0, np.float32(0)) + state[L.fbi])


@inlined
def cycle_layer(net: Network, number: int, observed: bool) -> None:
    """Update a layer from its raw input. Variables that feed nothing back are written only if `observed`."""
    layer, state, units = local_copy(net.layers[number]), net.layer_state[number], net.units
    clamped = state[L.clamped] != 0
    if layer.noise_on != NOISE.nothing and not layer.noise_fixed:
        draw_noise(units[U.noise], net.counters[1 + number :], layer)
    pool_size, pool_gi = np.float32(layer.pool_size), net.scratch[0]

    layer_ge, layer_max = np.float32(0), np.float32(0)
    for pool in range(layer.pools):
        start = layer.start + pool * layer.pool_stride
        sums, maxima = fill(0), fill(0)
        for unit in range(start, start + layer.pool_stride, LANES):
            raw = _receive(units[U.ge_raw], units[U.ge_inc], unit)
            if clamped and not layer.hard_clamp:
                ext = load(units[U.ext], unit)
                raw = where(present(ext), layer.soft_ext * ext + layer.soft_raw * raw, raw)
            ge = approach(units[U.ge], unit, raw, layer.g_dt)
            if layer.noise_on == NOISE.ge:
                ge += load(units[U.noise], unit)
                store(units[U.ge], unit, ge)
            sums += ge
            maxima = at_least(maxima, ge)
        pool_ge, pool_max = total(sums), largest(maxima)
        pool_gi[pool] = _fffb(
            net.pool_state[layer.first_pool + pool], layer.pool_inhibition, pool_ge / pool_size, pool_max
        )
        layer_ge, layer_max = layer_ge + pool_ge, max(layer_max, pool_max)
    layer_gi = _fffb(state, layer.inhibition, layer_ge / np.float32(layer.size), layer_max)

    threshold_scale = np.float32(1) / (layer.thr - layer.erev_e)
    threshold_slope = (layer.erev_i - layer.thr) * threshold_scale
    threshold_base = layer.gbar_l * (layer.erev_l - layer.thr) * threshold_scale
    layer_act = np.float32(0)
    for pool in range(layer.pools):
        start = layer.start + pool * layer.pool_stride
        shared_gi = fill(max(pool_gi[pool], layer_gi))
        sums, remaining = fill(0), fill(pool_size)
        for unit in range(start, start + layer.pool_stride, LANES):
            act, vm, gi = load(units[U.act], unit), load(units[U.vm], unit), shared_gi
            if layer.unit_inhibition:
                raw = _receive(units[U.gi_raw], units[U.gi_inc], unit)
                gi_syn = at_least(approach(units[U.gi_syn], unit, raw, layer.g_dt), 0)
                store(units[U.gi_syn], unit, gi_syn)
                gi += gi_syn + approach(units[U.gi_self], unit, layer.self_gi * act, layer.self_dt)
            g_e, g_i = layer.gbar_e * load(units[U.ge], unit), layer.gbar_i * gi
            inet = g_e * (layer.erev_e - vm) + layer.gbar_l * (layer.erev_l - vm) + g_i * (layer.erev_i - vm)
            vm += layer.vm_dt * inet
            if layer.noise_on == NOISE.vm:
                vm += load(units[U.noise], unit)
            vm = at_most(at_least(vm, layer.vm_min), layer.vm_max)

            starting = (act < layer.vm_act_thr) & (vm <= layer.thr)
            drive = where(starting, vm - layer.thr, g_e - (g_i * threshold_slope + threshold_base))
            goal = where(first_lanes(remaining), nxx1(drive, layer), 0)
            remaining -= LANES
            act += layer.vm_dt * (goal - act)
            act_lrn = load(units[U.act_lrn], unit) if layer.averaged else act
            act_lrn += layer.vm_dt * (goal - act_lrn)
            if layer.noise_on == NOISE.act:
                act += load(units[U.noise], unit)
            if clamped and layer.hard_clamp:
                ext = load(units[U.ext], unit)
                held = present(ext)
                held_act, held_vm = clamped_activity(ext, layer)
                act, act_lrn = where(held, held_act, act), where(held, held_act, act_lrn)
                vm, inet = where(held, held_vm, vm), where(held, 0, inet)
            store(units[U.act], unit, act)
            store(units[U.vm], unit, vm)
            sums += act
            if observed:
                store(units[U.gi], unit, gi)
                store(units[U.inet], unit, inet)
            if not layer.averaged:
                continue

            store(units[U.act_lrn], unit, act_lrn)
            avg_s = approach(units[U.avg_s], unit, approach(units[U.avg_ss], unit, act_lrn, layer.ss_dt), layer.s_dt)
            avg_m = approach(units[U.avg_m], unit, avg_s, layer.m_dt)
            if observed:
                store(units[U.avg_s_lrn], unit, (1 - layer.lrn_m) * avg_s + layer.lrn_m * avg_m)
        pool_act = total(sums)
        net.pool_state[layer.first_pool + pool, L.act_mean] = pool_act / pool_size
        layer_act += pool_act
    state[L.act_mean] = layer_act / np.float32(layer.size)
