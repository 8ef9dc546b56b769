"""The equations of units and layers, in the order of a cycle and then of a trial. They load and store nothing.

Sources: O'Reilly et al. (2012), Computational Cognitive Neuroscience; emer/leabra. Each rate `x_dt` is ``1 / x_tau``,
times `integ` for `g_dt` and `vm_dt`. `encode.py` works out these and the other derived parameters.
"""

import math
from typing import Any

import numpy as np

from episodica.leabra.kernel.layout import Record
from episodica.leabra.kernel.simd import (
    Vector,
    at_least,
    at_most,
    inlined,
    magnitude,
    nearest_integer,
    present,
    two_to_the,
    where,
)

_LN2 = math.log(2)
_C1, _C2, _C3, _C4, _C5, _C6 = (_LN2**order / math.factorial(order) for order in range(1, 7))
_SILENT = 40  # halvings below threshold beyond which activity counts as 0


@inlined
def approach(value: Vector, goal: Vector, rate: float) -> Vector:
    """``value + rate (goal - value)``: the step of every conductance, activity and running average."""
    return value + rate * (goal - value)


@inlined
def sent_activity(act: Vector, sent: Vector, threshold: float, delta: float) -> Vector:
    """What a unit's receivers see from now on.

    Above `threshold` that is `act`, once ``|act - sent| > delta``. At or below it, it is 0.
    """
    return where(act > threshold, where(magnitude(act - sent) > delta, act, sent), where(sent > threshold, 0, sent))


@inlined
def soft_clamped(raw: Vector, ext: Vector, layer: Record) -> Vector:
    """What `ge` approaches: ``raw + gain ext``, or with `avg`, ``(1 - avg_gain) raw + avg_gain gain ext``."""
    return where(present(ext), layer.soft_ext * ext + layer.soft_raw * raw, raw)


@inlined
def fffb(fbi: float, mean_ge: float, max_ge: float, mean_act: float, group: Record) -> tuple[Any, Any]:
    """A layer's or pool's new `fbi`, which approaches ``fb mean_act``, and its inhibition ``gi (ffi + fbi)``.

    ``ffi = ff max(mean_ge + max_vs_avg (max_ge - mean_ge) - ff0, 0)``
    """
    if not group.on:
        return np.float32(0), np.float32(0)
    excitation = mean_ge + group.max_vs_avg * (max_ge - mean_ge)
    fbi += group.fb_dt * (group.fb * mean_act - fbi)
    return fbi, group.gi * (group.ff * max(excitation - group.ff0, np.float32(0)) + fbi)


@inlined
def net_current(vm: Vector, g_e: Vector, g_i: Vector, layer: Record) -> Vector:
    """`inet`, of which `vm` gains `vm_dt` in a cycle. `g_e` is ``gbar_e ge``, and `g_i` is ``gbar_i gi``."""
    return g_e * (layer.erev_e - vm) + layer.gbar_l * (layer.erev_l - vm) + g_i * (layer.erev_i - vm)


@inlined
def drive(act: Vector, vm: Vector, g_e: Vector, g_i: Vector, layer: Record) -> Vector:
    """What `nxx1` turns into activity: ``vm - thr`` while a silent unit is below threshold, else ``g_e - g_thr``.

    ``g_thr = (g_i (erev_i - thr) + gbar_l (erev_l - thr)) / (thr - erev_e)`` would hold `vm` at the threshold.
    """
    scale = np.float32(1) / (layer.thr - layer.erev_e)
    g_thr = g_i * ((layer.erev_i - layer.thr) * scale) + layer.gbar_l * (layer.erev_l - layer.thr) * scale
    return where((act < layer.vm_act_thr) & (vm <= layer.thr), vm - layer.thr, g_e - g_thr)


@inlined
def nxx1(x: Vector, layer: Record) -> Vector:
    """Noisy x/(x + 1), in three pieces.

    Below 0 it is ``sig_height / (1 + exp(-x sig_gain / n_var))``. From `interp_range` on it is ``u / (u + 1)``, where
    ``u = gain (1 - gain_cor max(0, 1 - x / (n_var gain_cor_range))) x``. A line joins the two.
    """
    exponent = at_most(at_least(x * layer.sig_slope, 0), _SILENT)
    whole = nearest_integer(exponent)
    f = exponent - whole
    # 2 ** exponent, with a Taylor series for the fraction
    growth = two_to_the(whole) * (1 + f * (_C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * (_C5 + f * _C6))))))
    u = layer.gain * (1 - layer.gain_cor * at_least(1 - x * layer.gain_cor_slope, 0)) * x
    below = x < 0
    y = where(below, layer.sig_height, u) / (1 + where(below, growth, u))  # one division serves both branches
    y = where((x >= 0) & (x < layer.interp_range), 0.5 * layer.sig_height + x * layer.interp_slope, y)
    return where(exponent < _SILENT, y, 0)


@inlined
def hard_clamped(ext: Vector, layer: Record) -> tuple[Vector, Vector]:
    """``act = clip(ext, min, max)`` and ``vm = thr + act / gain``."""
    act = at_most(at_least(ext, layer.clamp_min), layer.clamp_max)
    return act, layer.thr + act * (1 / layer.gain)


@inlined
def learning_average(avg_s: Vector, avg_m: Vector, layer: Record) -> Vector:
    """``avg_s_lrn = (1 - lrn_m) avg_s + lrn_m avg_m``."""
    return (1 - layer.lrn_m) * avg_s + layer.lrn_m * avg_m


@inlined
def long_average(avg_l: Vector, avg_m: Vector, modulation: float, layer: Record) -> tuple[Vector, Vector]:
    """The new `avg_l`, which approaches ``gain avg_m`` and stays above `min`, and the Hebbian strength `avg_l_lrn`.

    ``avg_l_lrn = (lrn_max - lrn_min) / (gain - min) (avg_l - min)``, times the modulation if `err_mod`.
    """
    avg_l = at_least(approach(avg_l, layer.avg_l_gain * avg_m, layer.avg_l_dt), layer.avg_l_min)
    slope = layer.avg_l_lrn_slope * (modulation if layer.err_mod else np.float32(1))
    return avg_l, slope * (avg_l - layer.avg_l_min)


@inlined
def expected_activity(average: float, mean_act: float, layer: Record) -> Any:
    """The average approaches a trial's mean activity, at first halfway if `use_first`. A silent trial is left out."""
    if mean_act < 0.0001:
        return average
    rate = np.float32(0.5) if layer.use_first and average == layer.expected_init else layer.expected_dt
    return average + rate * (mean_act - average)


@inlined
def expected_inputs(activity: float, senders: int, mean_connections: float) -> float:
    """The number of a unit's inputs that are expected to be active, by which a projection is divided.

    Of N senders, ``K = max(1, round(activity N))`` are. Of n < N, ``min(max(1, round(activity n)) + 2, n, K)`` are.
    """
    connections = max(np.float32(mean_connections), np.float32(1))
    # The reference rounds halves up, and it matters that the products are float32.
    in_layer = max(1.0, np.floor(np.float32(activity) * np.float32(senders) + 0.5))
    if connections == senders:
        return in_layer
    sampled = max(1.0, np.floor(np.float32(activity) * connections + 0.5))
    return min(sampled + 2, np.floor(min(connections, in_layer)))


@inlined
def error_modulation(average: Any, cosine: float, layer: Record) -> tuple[Any, Any]:
    """The new `cos_diff_avg`, which starts at the cosine and then approaches it, and ``max(1 - that, mod_min)``."""
    average = np.float32(cosine if average == 0 else average + layer.cos_diff_dt * (cosine - average))
    return average, max(1 - average, layer.mod_min) if layer.bcm else 0
