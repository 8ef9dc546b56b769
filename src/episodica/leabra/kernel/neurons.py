"""One cycle of one layer: conductances, inhibition, membrane potential, activity and running averages.

These are the loops that load and store. The equations are in `equations.py`.
"""

import math

import numpy as np

from episodica.leabra.kernel import equations, simd
from episodica.leabra.kernel.layout import NOISE, Floats, L, Network, Record, U
from episodica.leabra.kernel.simd import LANES, Vector, at_least, fill, inlined, load, routine, store, where


@inlined
def move(values: Floats, unit: int, goal: Vector, rate: float) -> Vector:
    """Have a vector of `values` approach `goal`, and return it."""
    value = equations.approach(load(values, unit), goal, rate)
    store(values, unit, value)
    return value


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
def _living(net: Network, start: int, stop: int) -> np.float32:
    """Count the units that a lesion spares, over which Emergent takes its means. At least 1, to divide by."""
    counts = fill(0)
    for unit in range(start, stop, LANES):
        counts += load(net.living, unit)
    return max(simd.total(counts), np.float32(1))


@inlined
def cycle_layer(net: Network, number: int, observed: bool) -> None:
    """Update a layer from its raw input. Variables that feed nothing back are written only if `observed`."""
    layer, state, units = simd.local_copy(net.layers[number]), net.layer_state[number], net.units
    clamped = state[L.clamped] != 0
    if layer.noise_on != NOISE.nothing and not layer.noise_fixed:
        draw_noise(units[U.noise], net.counters[1 + number :], layer)
    pool_size, pool_gi, goals = np.float32(layer.pool_size), net.scratch[0], net.scratch[1]
    size = _living(net, layer.start, layer.stop) if layer.lesioned else np.float32(layer.size)

    layer_ge, layer_max = np.float32(0), np.float32(0)
    for pool in range(layer.pools):
        start = layer.start + pool * layer.pool_stride
        sums, maxima = fill(0), fill(0)
        for unit in range(start, start + layer.pool_stride, LANES):
            raw = _receive(units[U.ge_raw], units[U.ge_inc], unit)
            if clamped and not layer.hard_clamp:
                raw = equations.soft_clamped(raw, load(units[U.ext], unit), layer)
            ge = move(units[U.ge], unit, raw, layer.g_dt)
            if layer.noise_on == NOISE.ge:
                ge += load(units[U.noise], unit)
                store(units[U.ge], unit, ge)
            if layer.lesioned:
                ge *= load(net.living, unit)
            sums += ge
            maxima = at_least(maxima, ge)
        pool_ge, pool_max = simd.total(sums), simd.largest(maxima)
        own = net.pool_state[layer.first_pool + pool]
        count = _living(net, start, start + layer.pool_stride) if layer.lesioned else pool_size
        own[L.fbi], pool_gi[pool] = equations.fffb(
            own[L.fbi], pool_ge / count, pool_max, own[L.act_mean], layer.pool_inhibition
        )
        layer_ge, layer_max = layer_ge + pool_ge, max(layer_max, pool_max)
    state[L.fbi], layer_gi = equations.fffb(
        state[L.fbi], layer_ge / size, layer_max, state[L.act_mean], layer.inhibition
    )

    layer_act = np.float32(0)
    for pool in range(layer.pools):
        start = layer.start + pool * layer.pool_stride
        shared_gi = fill(max(pool_gi[pool], layer_gi))
        sums, remaining = fill(0), fill(pool_size)
        for unit in range(start, start + layer.pool_stride, LANES):
            act, vm, gi = load(units[U.act], unit), load(units[U.vm], unit), shared_gi
            if layer.unit_inhibition:
                raw = _receive(units[U.gi_raw], units[U.gi_inc], unit)
                gi_syn = at_least(move(units[U.gi_syn], unit, raw, layer.g_dt), 0)
                store(units[U.gi_syn], unit, gi_syn)
                gi += gi_syn + move(units[U.gi_self], unit, layer.self_gi * act, layer.self_dt)
            g_e, g_i = layer.gbar_e * load(units[U.ge], unit), layer.gbar_i * gi
            inet = equations.net_current(vm, g_e, g_i, layer)
            vm += layer.vm_dt * inet
            if layer.noise_on == NOISE.vm:
                vm += load(units[U.noise], unit)
            vm = simd.at_most(at_least(vm, layer.vm_min), layer.vm_max)
            store(units[U.vm], unit, vm)
            store(goals, unit - start, equations.drive(act, vm, g_e, g_i, layer))
            if observed:
                store(units[U.gi], unit, gi)
                store(units[U.inet], unit, inet)

        # Short loops let the processor work on several vectors at once, and keep their parameters in registers.
        for offset in range(0, layer.pool_stride, LANES):
            store(goals, offset, equations.nxx1(load(goals, offset), layer))

        for unit in range(start, start + layer.pool_stride, LANES):
            act, goal = load(units[U.act], unit), load(goals, unit - start)
            goal = where(simd.first_lanes(remaining), goal, 0)  # padding stays silent
            remaining -= LANES
            act = equations.approach(act, goal, layer.vm_dt)
            act_lrn = equations.approach(load(units[U.act_lrn], unit) if layer.averaged else act, goal, layer.vm_dt)
            if layer.noise_on == NOISE.act:
                act += load(units[U.noise], unit)
            if clamped and layer.hard_clamp:
                ext = load(units[U.ext], unit)
                held = simd.present(ext)
                held_act, held_vm = equations.hard_clamped(ext, layer)
                act, act_lrn = where(held, held_act, act), where(held, held_act, act_lrn)
                store(units[U.vm], unit, where(held, held_vm, load(units[U.vm], unit)))
                store(units[U.inet], unit, where(held, 0, load(units[U.inet], unit)))
            if layer.lesioned:
                act, act_lrn = act * load(net.living, unit), act_lrn * load(net.living, unit)
            store(units[U.act], unit, act)
            sums += act
            if not layer.averaged:
                continue

            store(units[U.act_lrn], unit, act_lrn)
            avg_s = move(units[U.avg_s], unit, move(units[U.avg_ss], unit, act_lrn, layer.ss_dt), layer.s_dt)
            avg_m = move(units[U.avg_m], unit, avg_s, layer.m_dt)
            if observed:
                store(units[U.avg_s_lrn], unit, equations.learning_average(avg_s, avg_m, layer))
        pool_act = simd.total(sums)
        count = _living(net, start, start + layer.pool_stride) if layer.lesioned else pool_size
        net.pool_state[layer.first_pool + pool, L.act_mean] = pool_act / count
        layer_act += pool_act
    state[L.act_mean] = layer_act / size
