"""Recording a trial, or a stretch of sleep, for the network viewer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from episodica.circuits.replay import free_run
from episodica.circuits.stages import Replay
from episodica.circuits.subject import Scores, Subject
from episodica.errors import InputError
from episodica.leabra import NetworkSpec, Probe, Simulator, TrialKind, encode
from episodica.studies.view.page import check_room

_MARGIN, _USUAL_STRETCH, _USUAL_EVENTS = 50, 1000, 3


def _probes(spec: NetworkSpec) -> list[Probe]:
    probes = [Probe(layer=layer.name, variable="act", every="cycle") for layer in spec.layers]
    return probes + [Probe(layer=p.name, variable="g_scale", every="cycle") for p in spec.projections]


def _shown(network: Simulator, kind: TrialKind, values: Sequence[Any]) -> dict[str, Any]:
    """Return what the page needs, from each layer's (cycle, unit) and then each projection's scale by phase."""
    layers, in_force = network.spec.layers, encode.parameters(network.spec, kind)
    # A layer that is off still holds an earlier trial's activity.
    activity = [
        np.where(network.living(layer.name), own * on, np.nan)
        for layer, own, on in zip(layers, values, in_force.layers["on"], strict=False)
    ]
    return {
        "activity": np.concatenate(activity, axis=1),
        "scales": [scale.tolist() for scale in values[len(layers) :]],
        "layers_on": in_force.layers["on"].tolist(),
        "projections_on": in_force.projections["on"].tolist(),
        "learning": in_force.projections["learns"].tolist(),
    }


def record_trial(
    network: Simulator, kind: TrialKind, patterns: Mapping[str, ArrayLike], label: str, draw: str | None = None
) -> dict[str, Any]:
    """Return one trial, cycle by cycle, for `view_network`. Nothing is learned, and the network stays as it is.

    `draw` names the trial's noise, as in `Simulator.run`. By default its label does.
    """
    spec, given = network.spec, {name: np.asarray(one)[None] for name, one in patterns.items()}
    probes = [Probe(layer=spec.layers[0].name, variable="cycles", every="cycle"), *_probes(spec)]
    recording = network.run(kind.as_test(), given, probes, draws=[draw or label])
    counts, *values = (recording.array(probe.name)[0] for probe in probes)
    ran = np.diff(counts, prepend=0) > 0  # a phase that has settled skips the rest of its cycles
    starts = np.cumsum([0, *kind.lengths(spec)[:-1]])
    values = [own[ran if number < len(spec.layers) else starts] for number, own in enumerate(values)]
    phases = np.add.reduceat(ran, starts).tolist()
    return _shown(network, kind, values) | {"label": label, "phases": phases, "quarters": not kind.phases}


def record_sleep(before: Subject, block: Replay, after: Subject, stretch: Sequence[int] | None) -> dict[str, Any]:
    """Return a stretch of the block that `after` has just slept, by taking its earlier fork through it again."""
    kept: dict[str, Any] = {one.table: one.rows for one in after.kept}
    events, found = kept["replays"], kept["replay_blocks"].iloc[0]
    first, last = stretch or _around_first(events)
    if first >= block.cycles:
        raise InputError(f"stretch starts at cycle {first:,}, but the last of this block is {block.cycles - 1:,}.")
    part, spec = slice(first, min(last + 1, block.cycles)), before.network.spec
    check_room((part.stop - first) * sum(layer.size for layer in spec.layers))
    thresholds = {name: float(found[name]) for name in ("plus_threshold", "minus_threshold")}
    sleep, cue = free_run(before, block.replace(**thresholds))
    sleep = sleep if cue else sleep.replace(cycles=part.stop)  # cues share out the whole block
    with before.network.configured(block.changes) as network:
        seen = network.run_free(sleep, probes := _probes(spec), cue=cue, stretch=part)
        values = [seen.recorded[probe.name][: 1 if probe.variable == "g_scale" else None] for probe in probes]
        shown = _shown(network, sleep.as_trial(spec), values)
    marked = [e | {"item": pair["item"]} for pair, e in events if e["cycle"] >= first and e["first_plus_cycle"] <= last]
    course = {"stability": seen.stability[part].round(7).tolist(), "phase": seen.phase[part].tolist()}
    whole = {"first": first, "block_cycles": block.cycles, "block_events": len(events), "events": marked}
    return shown | {"phases": [part.stop - first], "sleep": course | whole | thresholds}


def _around_first(events: Scores) -> tuple[int, int]:
    if not events:
        return 0, _USUAL_STRETCH - 1
    start, ends = events[0][1]["first_plus_cycle"], [event["cycle"] for _, event in events[:_USUAL_EVENTS]]
    end = max([ends[0], *(end for end in ends if end - start <= _USUAL_STRETCH)])
    return max(start - _MARGIN, end - 2 * _USUAL_STRETCH, 0), end + _MARGIN
