"""Leabra's scalar functions. Sources: O'Reilly et al. (2012), Computational Cognitive Neuroscience; emer/leabra."""

import math

import numpy as np

from episodica.leabra.kernel.layout import Record
from episodica.leabra.kernel.simd import Vector, at_least, at_most, inlined, nearest_integer, power, two_to_the, where

_LN2 = math.log(2)
_C1, _C2, _C3, _C4, _C5, _C6 = (_LN2**order / math.factorial(order) for order in range(1, 7))
_SILENT = 40  # halvings below threshold beyond which activity counts as 0


@inlined
def nxx1(x: Vector, layer: Record) -> Vector:
    """Noisy x/(x + 1): a sigmoid below 0, a line up to `interp_range`, and x/(x + 1) with a corrected gain above."""
    exponent = at_most(at_least(x * layer.sig_slope, 0), _SILENT)
    whole = nearest_integer(exponent)
    f = exponent - whole
    growth = two_to_the(whole) * (1 + f * (_C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * (_C5 + f * _C6))))))
    u = layer.gain * (1 - layer.gain_cor * at_least(1 - x * layer.gain_cor_slope, 0)) * x
    below = x < 0
    y = where(below, layer.sig_height, u) / (1 + where(below, growth, u))  # one division serves both branches
    y = where((x >= 0) & (x < layer.interp_range), 0.5 * layer.sig_height + x * layer.interp_slope, y)
    return where(exponent < _SILENT, y, 0)


@inlined
def xcal(x: Vector, threshold: Vector, rule: Record) -> Vector:
    """The check-mark function: 0 near 0, negative below the threshold and positive above it."""
    rising = where(x > threshold * rule.d_rev, x - threshold, x * ((rule.d_rev - 1) / rule.d_rev))
    return where(x < rule.d_thr, 0, rising)


@inlined
def contrast(linear: Vector, projection: Record) -> Vector:
    """Effective weight ``1 / (1 + (offset * (1 - w) / w) ** gain)``. A missing synapse (NaN) gives 0."""
    rest = projection.contrast_offset * (1 - linear)
    if projection.contrast_gain == 6:
        # The floors change nothing above 1e-24, and keep the sixth powers from being denormal.
        up, down = at_least(linear, 1e-4), at_least(rest, 1e-4)
        up, down = up * up * up, down * down * down
        return where(linear > 1e-4, up * up / (up * up + down * down), 0)
    return where(linear > 0, 1 / (1 + power(rest / linear, projection.contrast_gain)), 0)


@inlined
def expected_inputs(activity: float, senders: int, mean_connections: float) -> float:
    """The number of a unit's inputs that are expected to be active, by which a projection is divided."""
    connections = max(np.float32(mean_connections), np.float32(1))
    # The reference rounds halves up, and it matters that the products are float32.
    in_layer = max(1.0, np.floor(np.float32(activity) * np.float32(senders) + 0.5))
    if connections == senders:
        return in_layer
    sampled = max(1.0, np.floor(np.float32(activity) * connections + 0.5))
    return min(sampled + 2, np.floor(min(connections, in_layer)))


@inlined
def balance_increase(mean_weight: float, rule: Record) -> float:
    """The factor on weight increases. That on decreases is 2 less this."""
    if mean_weight < rule.lo_thr:
        return 2 - 1 / (1 + rule.lo_gain * (rule.lo_thr - max(mean_weight, rule.avg_thr)))
    return 1 / (1 + rule.hi_gain * max(mean_weight - rule.hi_thr, 0))
