"""A trial kind as a program of the kernel's instructions."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from episodica.errors import InputError
from episodica.leabra import encode
from episodica.leabra.checks import check_stable
from episodica.leabra.kernel.layout import OP, Floats, L, U
from episodica.leabra.network import NetworkSpec
from episodica.leabra.trials import UNIT_VARIABLES, Oscillation, Probe, Schedule, TrialKind

Program = NDArray[np.int64]
_KNOWN_BY_MINUS_PHASE = ("act_q1", "act_q2", "act_m")


class Plan(NamedTuple):
    """All that the kernel needs for trials of one kind."""

    parameters: encode.Parameters
    program: Program
    places: dict[Probe, Any]  # where each probe's values lie in a trial's record
    width: int  # of that record


def program(*steps: Sequence[int]) -> Program:
    return np.array([(*step, 0, 0, 0)[:4] for step in steps], np.int64).reshape(-1, 4)


def present_steps(spec: NetworkSpec, layers: Sequence[str]) -> list[tuple[int, ...]]:
    """Return the steps that give each layer its part of a row of patterns, which lie side by side."""
    starts = np.cumsum([0, *(spec.layer(name).size for name in layers)])
    return [(OP.present, spec.layer_number(name), start) for name, start in zip(layers, starts, strict=False)]


def inhibition_gains(spec: NetworkSpec, schedules: Mapping[str, Schedule], cycles: int) -> Floats:
    """Return the gains of layer and of pool inhibition, (cycle, layer, 2)."""
    factors = np.ones((cycles, len(spec.layers), 1), np.float32)
    for name, schedule in schedules.items():
        if isinstance(schedule, Oscillation):
            turns = np.maximum(np.arange(cycles) - schedule.onset, 0) / schedule.period
            course = 1 + schedule.amplitude * np.sin(2 * np.pi * turns)
        else:
            course = np.resize(schedule, cycles)
        factors[:, spec.layer_number(name), 0] = course
    return factors * np.array([(layer.inhibition.gi, layer.pool_inhibition.gi) for layer in spec.layers], np.float32)


def _bits(number: float) -> int:
    return int(np.float64(number).view(np.int64))


def _changes(op: int, courses: Mapping[int, NDArray[Any]]) -> dict[int, list[tuple[int, ...]]]:
    """Return, by time, the steps that give layers or projections the pairs of values in their courses, (time, 2)."""
    steps: dict[int, list[tuple[int, ...]]] = {}
    for number, course in courses.items():
        for time in np.flatnonzero(np.diff(course, axis=0, prepend=np.nan).any(axis=1)).tolist():
            steps.setdefault(time, []).append((op, number, *map(_bits, course[time])))
    return steps


def _scale_steps(spec: NetworkSpec, kind: TrialKind) -> dict[int, list[tuple[int, ...]]]:
    courses = {}
    for number, p in enumerate(spec.projections):
        scales = kind.absolute_scale.get(p.name, p.absolute_scale), kind.relative_scale.get(p.name, p.relative_scale)
        if any(isinstance(scale, tuple) for scale in scales):
            courses[number] = np.column_stack(np.broadcast_arrays(*scales))
    return _changes(OP.set_scales, courses)


def _gain_steps(spec: NetworkSpec, kind: TrialKind) -> dict[int, list[tuple[int, ...]]]:
    gains = inhibition_gains(spec, kind.inhibition, sum(kind.lengths(spec)))
    return _changes(OP.set_gains, {number: gains[:, number] for number in map(spec.layer_number, kind.inhibition)})


def plan_trial(spec: NetworkSpec, kind: TrialKind, layers: Sequence[str], probes: Sequence[Probe]) -> Plan:
    """Return the plan of one trial in which `layers` get patterns."""
    if len({probe.name for probe in probes}) < len(probes):
        raise InputError("two probes record the same variable of the same layer. Keep the more frequent one.")
    check_stable(spec)
    given = encode.parameters(spec, kind, probes)
    steps: list[tuple[int, ...]] = [(OP.clear_patterns,), *present_steps(spec, layers)]
    places: dict[Probe, list[Any]] = {probe: [] for probe in probes}
    width = 0

    ends = list(accumulate(kind.lengths(spec)))
    minus, plus = max(len(ends) - 2, 0), len(ends) - 1
    cycles = {probe: probe.cycles or range(1, ends[-1] + 1) for probe in probes if probe.every == "cycle"}
    stops = set().union(*cycles.values())
    if max(stops, default=0) > ends[-1]:
        raise InputError(f"cycle {max(stops)} cannot be recorded, since a trial has {ends[-1]}.")

    def record(every: str, cycle: int = 0) -> None:
        nonlocal width
        for probe in (probe for probe in probes if probe.every == every and cycle in cycles.get(probe, [0])):
            place: Any = width
            if probe.variable == "g_scale":
                steps.append((OP.record_scale, spec.projection_number(probe.layer)))
            elif probe.variable == "cycles":
                steps.append((OP.record_cycles, spec.layer_number(probe.layer)))
            elif probe.variable in UNIT_VARIABLES:
                steps.append((OP.record_units, spec.layer_number(probe.layer), getattr(U, probe.variable)))
                place += np.arange(spec.layer(probe.layer).size)
            else:
                steps.append((OP.record_layer, spec.layer_number(probe.layer), getattr(L, probe.variable)))
            places[probe].append(place)
            width += np.size(place)

    learns, postponed = kind.learning != (), kind.update_weights == "at-next-start"
    if learns and postponed:
        steps.append((OP.learn, False, True, spec.balance_interval))
    scales, gains = _scale_steps(spec, kind), _gain_steps(spec, kind)
    steps += [*scales.get(0, ()), (OP.start_trial, kind.update_averages)]
    # What a traceless trial does after the minus phase is lost, unless a probe sees it.
    unseen = not kind.leaves_trace and max(stops, default=0) <= ends[minus]
    unseen &= all(p in cycles or (p.every == "trial" and p.variable in _KNOWN_BY_MINUS_PHASE) for p in probes)
    for phase, (start, end) in enumerate(pairwise([0, *ends[: minus + 1 if unseen else None]])):
        for done, cycle in pairwise(sorted({start, end, *(stop for stop in (*stops, *gains) if start < stop < end)})):
            steps += [*gains.get(done, ()), (OP.cycles, cycle - done, _bits(kind.until_stable or 0), done == start)]
            record("cycle", cycle)
        if phase + 1 in scales:
            steps += [*scales[phase + 1], (OP.rescale,), (OP.resend,)]
        if phase == minus:
            # A layer that is off still holds the activity of its last trial, which must not be taught.
            pairs = (map(spec.layer_number, pair) for pair in kind.targets_from.items())
            steps += [(OP.present_activity, target, source) for target, source in pairs if given.layers["on"][source]]
        # The phases whose ends are kept as act_q1, act_q2, act_m and act_p
        steps += [(OP.end_quarter, kept) for kept, at in enumerate((0, min(1, minus), minus, plus)) if at == phase]
        record("quarter")
    record("trial")
    if learns:
        steps.append((OP.learn, True, not postponed, spec.balance_interval))
    if not kind.leaves_trace:
        steps.append((OP.restore,))
    indices = {probe: np.array(at[0] if probe.every == "trial" else at) for probe, at in places.items()}
    return Plan(given, program(*steps), indices, width)
