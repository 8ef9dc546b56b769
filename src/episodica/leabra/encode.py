"""Descriptions as the kernel reads them: parameter records and programs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from episodica.leabra.checks import check_kind
from episodica.leabra.connections import Full
from episodica.leabra.kernel.layout import LAYER, NOISE, OP, PROJECTION, ROLE, RULE, UNIT_VARIABLES, L, Records, U
from episodica.leabra.network import Layer, NetworkSpec, Projection, inhibition_groups, padded_size
from episodica.leabra.parameters import FFFB, XX1
from episodica.leabra.rules import Fixed
from episodica.leabra.trials import TRAIN, Probe, TrialKind

Program = NDArray[np.int64]
_KNOWN_BY_MINUS_PHASE = ("act_q1", "act_q2", "act_m")


class Parameters(NamedTuple):
    layers: Records
    projections: Records


def as_records(kind: np.dtype[Any], rows: Sequence[Mapping[str, Any]]) -> Records:
    """Return a record for each mapping. Fields that a mapping lacks are 0, and its other keys are passed over."""
    return np.array([tuple(row.get(name, 0) for name in kind.names or ()) for row in rows], kind)


def xx1_fields(xx1: XX1) -> dict[str, float]:
    height = xx1.sig_mult * (xx1.gain * xx1.n_var) ** xx1.sig_mult_pow
    slope = 1 / (xx1.n_var * xx1.gain_cor_range)
    u = xx1.gain * (1 - xx1.gain_cor * max(0, 1 - xx1.interp_range * slope)) * xx1.interp_range
    return dict(xx1) | {
        "sig_height": height,
        "sig_slope": -xx1.sig_gain / xx1.n_var / math.log(2),
        "gain_cor_slope": slope,
        "interp_slope": (u / (u + 1) - height / 2) / xx1.interp_range,
    }


def _fffb_fields(fffb: FFFB, applies: bool = True) -> tuple[Any, ...]:
    return fffb.gi, fffb.ff, fffb.fb, 1 / np.float32(fffb.fb_tau), fffb.ff0, fffb.max_vs_avg, fffb.on and applies


def _layer_fields(layer: Layer) -> dict[str, Any]:
    membrane, clamp, expected, avg_l = layer.membrane, layer.clamp, layer.expected_activity, layer.avg_l
    pools, pool_size = inhibition_groups(layer)
    return {
        **xx1_fields(layer.xx1),
        **dict(membrane),
        "size": layer.size,
        "pools": pools,
        "pool_size": pool_size,
        "pool_stride": padded_size(layer) // pools,
        "vm_dt": np.float32(membrane.integ) / np.float32(membrane.vm_tau),
        "g_dt": np.float32(membrane.integ) / np.float32(membrane.g_tau),
        "send_threshold": layer.sending.threshold,
        "send_delta": layer.sending.delta,
        "decay": layer.rest.decay,
        "rest_vm": layer.rest.vm,
        "rest_act": layer.rest.act,
        "rest_ge": layer.rest.ge,
        "hard_clamp": clamp.hard,
        "clamp_min": clamp.min,
        "clamp_max": clamp.max,
        "soft_ext": clamp.gain * (clamp.avg_gain if clamp.avg else 1),
        "soft_raw": 1 - clamp.avg_gain if clamp.avg else 1,
        "noise_on": getattr(NOISE, layer.noise.on),
        "noise_fixed": layer.noise.fixed,
        "noise_gaussian": layer.noise.distribution == "gaussian",
        "noise_mean": layer.noise.mean,
        "noise_spread": layer.noise.spread,
        "inhibition": _fffb_fields(layer.inhibition),
        "pool_inhibition": _fffb_fields(layer.pool_inhibition, applies=len(layer.shape) == 4),
        "self_gi": layer.self_inhibition.gi * layer.self_inhibition.on,
        "self_dt": 1 / layer.self_inhibition.tau if layer.self_inhibition.on else 1,
        "expected_init": expected.init,
        "expected_fixed": expected.fixed,
        "use_first": expected.use_first,
        "expected_dt": 1 / expected.tau,
        "expected_adjust": expected.adjust,
        "ss_dt": 1 / layer.averages.ss_tau,
        "s_dt": 1 / layer.averages.s_tau,
        "m_dt": 1 / layer.averages.m_tau,
        "lrn_m": layer.averages.lrn_m,
        "act_avg_dt": 1 / layer.averages.act_avg_tau,
        "avg_l_gain": avg_l.gain,
        "avg_l_min": avg_l.min,
        "avg_l_dt": 1 / avg_l.tau,
        "avg_l_lrn_slope": (avg_l.lrn_max - avg_l.lrn_min) / (avg_l.gain - avg_l.min),
        "err_mod": avg_l.err_mod,
        "mod_min": avg_l.mod_min,
        "cos_diff_dt": 1 / avg_l.cos_diff_tau,
    }


def projection_fields(projection: Projection) -> dict[str, Any]:
    rule = projection.rule
    fields = {
        "rule": getattr(RULE, rule.kind.replace("-", "_")),
        "inhibitory": projection.inhibitory,
        "contrast_gain": projection.contrast.gain,
        "contrast_offset": projection.contrast.offset,
    }
    if isinstance(rule, Fixed):
        return fields
    l_lrn = getattr(rule, "l_lrn", None)
    return {
        **dict(rule),
        **dict(rule.balance),
        **fields,
        "fixed_l_lrn": l_lrn is not None,
        "l_lrn": l_lrn or 0,
        "norm": rule.norm.on,
        "norm_keep": 1 - 1 / rule.norm.decay_tau,
        "norm_min": rule.norm.min,
        "norm_comp": rule.norm.lr_comp,
        "momentum": rule.momentum.on,
        "momentum_keep": 1 - 1 / rule.momentum.tau,
        "momentum_comp": rule.momentum.lr_comp,
        "balance": rule.balance.on,
    }


def parameters(spec: NetworkSpec, kind: TrialKind = TRAIN, probes: Sequence[Probe] = ()) -> Parameters:
    """Return the network's parameters as they stand during trials of one kind."""
    check_kind(spec, kind)
    old = spec.version == "1.1.8"
    roles = {layer.name: kind.roles.get(layer.name, layer.role) for layer in spec.layers}
    off = {*kind.off, *(part.name for part in spec.layers if part.off)}
    inhibited = {projection.receiver for projection in spec.projections if projection.inhibitory}
    layers, start, first_pool = [], 0, 0
    for layer in spec.layers:
        fields = _layer_fields(layer) | {
            "start": start,
            "stop": start + padded_size(layer),
            "first_pool": first_pool,
            "on": layer.name not in off,
            "role": getattr(ROLE, roles[layer.name]),
            "bcm": roles[layer.name] == "hidden" if old else roles[layer.name] != "target",
            "averaged": kind.leaves_trace or any(probe.variable.startswith(("avg_", "act_lrn")) for probe in probes),
            "unit_inhibition": layer.self_inhibition.on or layer.name in inhibited,
        }
        layers.append(fields)
        start, first_pool = fields["stop"], first_pool + fields["pools"]
    projections = []
    for projection in spec.projections:
        name, fields = projection.name, projection_fields(projection)
        on = not (projection.off or off & {name, projection.sender, projection.receiver})
        learns = on and projection.learns and (kind.learning is None or name in kind.learning)
        spared = roles[projection.receiver] == "target" and (old or not fields.get("targets"))
        fields |= {
            "sender": spec.layer_number(projection.sender),
            "receiver": spec.layer_number(projection.receiver),
            "absolute_scale": kind.absolute_scale.get(name, projection.absolute_scale),
            "relative_scale": kind.relative_scale.get(name, projection.relative_scale),
            "on": on,
            "learns": learns,
            "rebalances": learns and fields["balance"] and not spared,
            "balance_all_units": not old,
        }
        projections.append(fields)
    _choose_batched(spec, projections)
    return Parameters(as_records(LAYER, layers), as_records(PROJECTION, projections))


def _choose_batched(spec: NetworkSpec, projections: Sequence[dict[str, Any]]) -> None:
    """Mark the largest full projection, if its receiver needs at least two steps to reach its sender."""
    full = [(p, fields) for p, fields in zip(spec.projections, projections, strict=True) if isinstance(p.pattern, Full)]
    if full:
        largest, fields = max(
            full, key=lambda pair: spec.layer(pair[0].sender).size * spec.layer(pair[0].receiver).size
        )
        reached = {largest.receiver, *(p.receiver for p in spec.projections if p.sender == largest.receiver)}
        fields["batched"] = largest.sender not in reached


def program(*steps: Sequence[int]) -> Program:
    return np.array([(*step, 0, 0, 0)[:4] for step in steps], np.int64).reshape(-1, 4)


def present_steps(spec: NetworkSpec, layers: Sequence[str]) -> list[tuple[int, ...]]:
    """Return the steps that give each layer its part of a row of patterns, which lie side by side."""
    starts = np.cumsum([0, *(spec.layer(name).size for name in layers)])
    return [(OP.present, spec.layer_number(name), start) for name, start in zip(layers, starts, strict=False)]


def trial_program(
    spec: NetworkSpec, kind: TrialKind, given: Parameters, layers: Sequence[str], probes: Sequence[Probe]
) -> tuple[Program, list[Probe]]:
    """Return the program of one trial, and the probe behind each of its recording steps."""
    steps: list[tuple[int, ...]] = [(OP.clear_patterns,), *present_steps(spec, layers)]
    recorded = []

    def record(every: str) -> None:
        for probe in (probe for probe in probes if probe.every == every):
            if probe.variable == "g_scale":
                steps.append((OP.record_scale, spec.projection_number(probe.layer)))
            else:
                op, variables = (OP.record_units, U) if probe.variable in UNIT_VARIABLES else (OP.record_layer, L)
                steps.append((op, spec.layer_number(probe.layer), getattr(variables, probe.variable)))
            recorded.append(probe)

    learns, postponed = kind.learning != (), kind.update_weights == "at-next-start"
    if learns and postponed:
        steps.append((OP.learn, False, True, spec.balance_interval))
    steps.append((OP.start_trial, kind.update_averages))
    stride = 1 if any(probe.every == "cycle" for probe in probes) else spec.cycles_per_quarter
    scales = np.concatenate([given.projections["absolute_scale"], given.projections["relative_scale"]])
    # What a traceless trial does after the minus phase is lost, unless a probe sees it.
    unseen = not kind.leaves_trace and all(p.every == "trial" and p.variable in _KNOWN_BY_MINUS_PHASE for p in probes)
    for quarter in range(3 if unseen else 4):
        for _ in range(spec.cycles_per_quarter // stride):
            steps.append((OP.cycles, stride))
            record("cycle")
        if quarter < 3 and np.any(scales[:, quarter] != scales[:, quarter + 1]):
            steps += [(OP.rescale, quarter + 1), (OP.resend,)]
        if quarter == 2:
            # A layer that is off still holds the activity of its last trial, which must not be taught.
            pairs = (map(spec.layer_number, pair) for pair in kind.targets_from.items())
            steps += [(OP.present_activity, target, source) for target, source in pairs if given.layers["on"][source]]
        steps.append((OP.end_quarter, quarter))
        record("quarter")
    record("trial")
    if learns:
        steps.append((OP.learn, True, not postponed, spec.balance_interval))
    if not kind.leaves_trace:
        steps.append((OP.restore,))
    return program(*steps), recorded
