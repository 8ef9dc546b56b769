"""Descriptions as the kernel reads them: one record of parameters for each layer and projection."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from episodica.leabra.checks import check_kind
from episodica.leabra.connections import Full
from episodica.leabra.custom import encoded
from episodica.leabra.kernel.layout import (
    LAYER,
    NOISE,
    PROJECTION,
    ROLE,
    RULE_PARAMETERS,
    SILENT,
    STEP,
    Records,
)
from episodica.leabra.network import Layer, NetworkSpec, Projection, inhibition_groups, padded_size
from episodica.leabra.parameters import FFFB, XX1, Lesion
from episodica.leabra.rules import RULES, Custom, Fixed, LearningRule
from episodica.leabra.trials import TRAIN, Probe, TrialKind


class Parameters(NamedTuple):
    layers: Records
    projections: Records
    steps: Records
    lesions: dict[int, Lesion]  # by layer, where there is one


def as_records(kind: np.dtype[Any], rows: Sequence[Mapping[str, Any]]) -> Records:
    """Return a record for each mapping, which must have exactly the record's fields."""
    names = kind.names or ()
    for row in rows:
        if unmatched := row.keys() ^ set(names):
            raise KeyError(f"the kernel's record and the values for it differ in {', '.join(sorted(unmatched))}")
    return np.array([tuple(row[name] for name in names) for row in rows], kind)


def _xx1_fields(xx1: XX1) -> dict[str, float]:
    height = xx1.sig_mult * (xx1.gain * xx1.n_var) ** xx1.sig_mult_pow
    slope = 1 / (xx1.n_var * xx1.gain_cor_range)
    u = xx1.gain * (1 - xx1.gain_cor * max(0, 1 - xx1.interp_range * slope)) * xx1.interp_range
    return xx1.model_dump(include={"thr", "gain", "vm_act_thr", "interp_range", "gain_cor"}) | {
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
        **_xx1_fields(layer.xx1),
        **membrane.model_dump(exclude={"integ", "vm_tau", "g_tau"}),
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


def _projection_fields(projection: Projection, rule: LearningRule) -> dict[str, Any]:
    return {
        **{name: getattr(rule, name, 0) for name in RULE_PARAMETERS},  # those of the other rules are not read
        **rule.balance.model_dump(exclude={"on", "targets"}),
        "rule": RULES.index(type(projection.rule)),
        "inhibitory": projection.inhibitory,
        "contrast_gain": projection.contrast.gain,
        "contrast_offset": projection.contrast.offset,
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
    """Return the network's parameters as they stand at the start of trials of one kind."""
    check_kind(spec, kind)
    old = spec.version == "1.1.8"
    roles = {layer.name: kind.roles.get(layer.name, layer.role) for layer in spec.layers}
    off = {*kind.off, *(part.name for part in spec.layers if part.off)}
    inhibited = {projection.receiver for projection in spec.projections if projection.inhibitory}
    layers, start, first_pool, batched = [], 0, 0, _batched(spec)
    waiting = _waiting(spec, spec.projection(batched)) if batched else set()
    for layer in spec.layers:
        fields = _layer_fields(layer) | {
            "start": start,
            "stop": start + padded_size(layer),
            "first_pool": first_pool,
            "on": layer.name not in off,
            "role": getattr(ROLE, roles[layer.name]),
            "bcm": roles[layer.name] == "hidden" if old else roles[layer.name] != "target",
            "averaged": kind.leaves_trace or any(probe.variable.startswith(("avg_", "act_lrn")) for probe in probes),
            "lesioned": bool(layer.lesion.share or layer.lesion.units),
            "waits": layer.name in waiting,
            "unit_inhibition": layer.self_inhibition.on or layer.name in inhibited,
        }
        layers.append(fields)
        start, first_pool = fields["stop"], first_pool + fields["pools"]
    projections, steps = [], np.zeros(0, STEP)
    for projection in spec.projections:
        name, rule = projection.name, LearningRule() if isinstance(projection.rule, Fixed) else projection.rule
        on = not (projection.off or off & {name, projection.sender, projection.receiver})
        learns = on and projection.learns and (kind.learning is None or name in kind.learning)
        spared = roles[projection.receiver] == "target" and (old or not rule.balance.targets)
        own, silent = encoded(rule) if isinstance(rule, Custom) else (steps[:0], SILENT.learns)
        fields = _projection_fields(projection, rule) | {
            "first_step": len(steps),
            "steps": len(own),
            "silent": SILENT.learns if rule.norm.on or rule.momentum.on else silent,
            "sender": spec.layer_number(projection.sender),
            "receiver": spec.layer_number(projection.receiver),
            "absolute_scale": np.ravel(kind.absolute_scale.get(name, projection.absolute_scale))[0],
            "relative_scale": np.ravel(kind.relative_scale.get(name, projection.relative_scale))[0],
            "on": on,
            "learns": learns,
            "rebalances": learns and rule.balance.on and not spared,
            "balance_all_units": not old,
            "batched": name == batched,
        }
        projections.append(fields)
        steps = np.concatenate([steps, own], dtype=STEP) if len(own) else steps
    lesions = {number: layer.lesion for number, layer in enumerate(spec.layers) if layers[number]["lesioned"]}
    return Parameters(as_records(LAYER, layers), as_records(PROJECTION, projections), steps, lesions)


def _waiting(spec: NetworkSpec, batched: Projection) -> set[str]:
    """Name the layers that take their cycles in a row. A small network stays in the processor's cache anyway."""
    if spec.layer(batched.sender).size * spec.layer(batched.receiver).size < 1_000_000:
        return set()
    others = [p for p in spec.projections if p is not batched]
    return {batched.sender, *(p.sender for p in others)} - {p.sender for p in others if p.receiver != batched.sender}


def _batched(spec: NetworkSpec) -> str | None:
    """Name the largest full projection, if its receiver needs at least two steps to reach its sender."""
    full = [p for p in spec.projections if isinstance(p.pattern, Full)]
    if not full:
        return None
    largest = max(full, key=lambda p: spec.layer(p.sender).size * spec.layer(p.receiver).size)
    reached = {largest.receiver, *(p.receiver for p in spec.projections if p.sender == largest.receiver)}
    return None if largest.sender in reached else largest.name
