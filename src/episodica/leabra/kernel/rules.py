"""The equations of learning. `learning.py` has the loops that feed them.

A built-in rule is a function `(s, r, w, rule, expected)` that gives the change of a synapse, before the learning rate:

s, r       the sender and a vector of receivers, with each unit variable by name, as in `s.act_p`
w          the linear weights between them, NaN where there is no synapse
rule       the parameters of the rule's description, by name; None is NaN
expected   the sending layer's expected activity

`EQUATIONS`, at the end, registers it. Normalisation, momentum, balance and bounds then follow for every rule.
"""

from typing import Any, NamedTuple

import numpy as np

from episodica.leabra.kernel.layout import Record, Unit
from episodica.leabra.kernel.simd import Vector, at_least, at_most, fill, inlined, magnitude, multiply_add, power, where
from episodica.leabra.rules import CHL, XCAL, EcCa1

_LOST_IN_ROUNDING = 2.0**-26  # half the spacing of float32 just below 0.5
_NEGLIGIBLE = 1e-15  # treated as 0, lest products become denormal


@inlined
def xcal(x: Vector, threshold: Vector, rule: Record) -> Vector:
    """The check mark: 0 below d_thr, ``-x (1 - d_rev) / d_rev`` up to ``d_rev threshold``, then ``x - threshold``."""
    rising = where(x > threshold * rule.d_rev, x - threshold, x * ((rule.d_rev - 1) / rule.d_rev))
    return where(x < rule.d_thr, 0, rising)


@inlined
def bcm(coactivity: Vector, r: Unit, rule: Record) -> Vector:
    """The Hebbian term, ``l_lrn xcal(coactivity, r.avg_l)``. Without an `l_lrn`, each receiver has its own."""
    strength = r.avg_l_lrn if np.isnan(rule.l_lrn) else fill(rule.l_lrn)
    return strength * xcal(coactivity, r.avg_l, rule)


@inlined
def soft_bounded(change: Vector, w: Vector) -> Vector:
    """``change (1 - w)`` for an increase, and ``change w`` for a decrease."""
    return change * where(change > 0, 1 - w, w)


@inlined
def xcal_change(s: Unit, r: Unit, w: Vector, rule: Record, expected: float) -> Vector:
    """``m_lrn xcal(x, s.avg_m r.avg_m) + bcm(x)``, where ``x = s.avg_s_lrn r.avg_s_lrn``."""
    coactivity = s.avg_s_lrn * r.avg_s_lrn
    return multiply_add(rule.m_lrn, xcal(coactivity, s.avg_m * r.avg_m, rule), bcm(coactivity, r, rule))


@inlined
def xcal_quiet(s: Unit, rule: Record) -> bool:
    """By the rule's definition, so that the sender's norm and momentum stand still too."""
    return s.avg_s < rule.lrn_thr and s.avg_m < rule.lrn_thr


@inlined
def ec_ca1_change(s: Unit, r: Unit, w: Vector, rule: Record, expected: float) -> Vector:
    """``m_lrn (s.act_p r.act_p - s.act_q1 r.act_q1) + bcm(s.avg_s_lrn r.avg_s_lrn)``."""
    error = s.act_p * r.act_p - s.act_q1 * r.act_q1
    return rule.m_lrn * error + bcm(s.avg_s_lrn * r.avg_s_lrn, r, rule)


@inlined
def ec_ca1_quiet(s: Unit, rule: Record) -> bool:
    """The error term is lost in rounding, the Hebbian one is 0, and there is no norm or momentum to decay."""
    largest = max(abs(s.act_p), abs(s.act_q1)) * rule.learning_rate * rule.m_lrn
    return largest < _LOST_IN_ROUNDING and s.avg_s_lrn < rule.d_thr and not (rule.norm or rule.momentum)


@inlined
def chl_change(s: Unit, r: Unit, w: Vector, rule: Record, expected: float) -> Vector:
    """``hebb r.act_p (c s.act_p - w) + (1 - hebb) soft_bounded(s.act_p r.act_p - s.act_m r.act_m)``.

    ``c = 0.5 / max(s_avg_thr, 0.5 + s_avg_cor (expected - 0.5))`` makes up for a sparse sending layer. With `minus_q1`,
    `act_q1` stands for `act_m`.
    """
    correction = 0.5 / max(rule.s_avg_thr, 0.5 + rule.s_avg_cor * (expected - 0.5))
    hebbian = r.act_p * (fill(s.act_p) * correction - w)
    minus = s.act_q1 * r.act_q1 if rule.minus_q1 else s.act_m * r.act_m
    return rule.hebb * hebbian + (1 - rule.hebb) * soft_bounded(s.act_p * r.act_p - minus, w)


@inlined
def chl_quiet(s: Unit, rule: Record) -> bool:
    """All but the decay of `chl_loss` is lost in rounding."""
    activity = max(abs(s.act_p), abs(s.act_q1 if rule.minus_q1 else s.act_m))
    return activity * rule.learning_rate * max(1.0, rule.hebb * 0.5 / rule.s_avg_thr) < _LOST_IN_ROUNDING


@inlined
def chl_loss(act_p: Vector, rule: Record) -> Vector:
    """The share of a silent sender's weight that CHL takes away, ``learning_rate hebb r.act_p``."""
    return rule.learning_rate * rule.hebb * act_p


@inlined
def never_quiet(s: Unit, rule: Record) -> bool:
    return False


# What follows a rule, in this order


@inlined
def normalisation(old_norm: float, size: Vector, rule: Record) -> tuple[Vector, Vector]:
    """``norm = max((1 - 1/decay_tau) norm, |change|)``, and the rate's factor ``lr_comp / max(norm, min)``, or 1."""
    norm = at_least(rule.norm_keep * old_norm, size)
    return norm, where(norm > 0, rule.norm_comp / at_least(norm, rule.norm_min), 1)


@inlined
def momentum(old_moment: Vector, change: Vector, rule: Record) -> tuple[Vector, Vector]:
    """``moment = (1 - 1/tau) moment + change``, and the change that replaces the rule's, ``lr_comp moment``."""
    moment = rule.momentum_keep * old_moment + change
    moment = where(magnitude(moment) < _NEGLIGIBLE, 0, moment)
    return moment, rule.momentum_comp * moment


@inlined
def balance_increase(mean_weight: float, rule: Record) -> float:
    """The factor on increases. That on decreases is 2 less this.

    ``2 - 1 / (1 + lo_gain (lo_thr - max(mean, avg_thr)))`` below lo_thr; ``1 / (1 + hi_gain (mean - hi_thr))`` above
    hi_thr; otherwise 1.
    """
    if mean_weight < rule.lo_thr:
        return 2 - 1 / (1 + rule.lo_gain * (rule.lo_thr - max(mean_weight, rule.avg_thr)))
    return 1 / (1 + rule.hi_gain * max(mean_weight - rule.hi_thr, 0))


@inlined
def not_negative(x: Vector) -> Vector:
    """``max(x, 0)``. NaN stays NaN."""
    return where(x < _NEGLIGIBLE, 0, x)


@inlined
def changed_weight(w: Vector, change: Vector) -> Vector:
    """``clip(w + change, 0, 1)``."""
    return not_negative(at_most(w + change, 1))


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


class Equations(NamedTuple):
    change: Any
    quiet: Any = never_quiet
    """Tells from the sender alone that its row can be passed over. It saves most of the time in a sparse layer."""


EQUATIONS = {
    XCAL: Equations(xcal_change, xcal_quiet),
    EcCa1: Equations(ec_ca1_change, ec_ca1_quiet),
    CHL: Equations(chl_change, chl_quiet),
}
