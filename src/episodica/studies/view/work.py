"""Recording trials for the network viewer."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from episodica.circuits.conditions import Condition
from episodica.circuits.protocol import Protocol, perform
from episodica.circuits.stages import Recall
from episodica.errors import InputError, unknown_name
from episodica.leabra import TRAIN, Probe, Simulator, TrialKind, encode
from episodica.leabra.emergent_patterns import patterns_for, read_patterns
from episodica.runs import Results, Run
from episodica.settings import values_in
from episodica.studies import find_study
from episodica.studies.subjects import subject_seed
from episodica.studies.view.page import Viewer
from episodica.studies.view.settings import ViewSettings

MAX_SHOWN_VALUES = 100_000_000  # of activity, and of weights; the page takes up to a byte for each


def record_trial(network: Simulator, kind: TrialKind, patterns: Mapping[str, ArrayLike], label: str) -> dict[str, Any]:
    """Return one trial, cycle by cycle, for `view_network`. Nothing is learned, and the network stays as it is."""
    spec, in_force = network.spec, encode.parameters(network.spec, kind)
    probes = [Probe(layer=layer.name, variable="act", every="cycle") for layer in spec.layers]
    probes += [Probe(layer=projection.name, variable="g_scale", every="cycle") for projection in spec.projections]
    recording = network.run(kind.as_test(), {name: np.asarray(one)[None] for name, one in patterns.items()}, probes)
    values = [recording.array(probe.name)[0] for probe in probes]
    for activity, on in zip(values, in_force.layers["on"], strict=False):
        activity *= on  # a layer that is off still holds an earlier trial's activity
    return {
        "label": label,
        "activity": np.concatenate(values[: len(spec.layers)], axis=1),
        "scales": [scale[:: spec.cycles_per_quarter].tolist() for scale in values[len(spec.layers) :]],
        "layers_on": in_force.layers["on"].tolist(),
        "projections_on": in_force.projections["on"].tolist(),
        "learning": in_force.projections["learns"].tolist(),
    }


def view_network(network: Simulator, trials: Sequence[Mapping[str, Any]], title: str = "Network") -> Viewer:
    """Return the page for a network, with its present weights and trials from `record_trial`. Call its `save`."""
    spec = network.spec
    if not trials or sum(trial["activity"].size for trial in trials) > MAX_SHOWN_VALUES:
        raise InputError(f"the viewer needs at least one trial, and shows at most {MAX_SHOWN_VALUES:,} values.")
    pairs = {p.name: spec.layer(p.sender).size * spec.layer(p.receiver).size for p in spec.projections}
    smallest_first = sorted(pairs, key=pairs.__getitem__)
    room = np.cumsum([pairs[name] for name in smallest_first]) <= MAX_SHOWN_VALUES
    weights = {name: network.weight_matrix(name) for name, fits in zip(smallest_first, room, strict=True) if fits}
    rows = [(p.name, p.sender, p.receiver, "−" if p.inhibitory else "+", p.rule.kind) for p in spec.projections]
    projections = pd.DataFrame(rows, columns=["name", "sender", "receiver", "sign", "rule"])
    return Viewer(title, {layer.name: layer.shape for layer in spec.layers}, projections, trials, weights)


def _chosen_way(protocol: Protocol, branch: Mapping[str, str]) -> Condition:
    ways = protocol.conditions
    for factor, level in branch.items():
        if factor not in protocol.factors:
            raise unknown_name("factor", factor, protocol.factors)
        levels = [way.levels[factor] for way in ways if factor in way.levels]
        if level not in levels:
            raise unknown_name(f"branch of {factor}", level, levels)
        ways = [way for way in ways if way.levels.get(factor) == level]
    return ways[0]


def _check_items(items: Sequence[str], known: Sequence[str]) -> None:
    for item in set(items) - set(known):
        raise unknown_name("item", item, known)


def _view_experiment(settings: ViewSettings) -> Viewer:
    if settings.source:
        design = find_study("experiment").resolve(settings.source, size=settings.size, seed=settings.seed)
        protocol, title = design.protocol(design.table()), design.title
    else:
        design = find_study("teach").resolve(size=settings.size or "small", seed=settings.seed)
        protocol, title = design.protocol(), "TEACH"
    _check_items(settings.items, [pair["item"] for pair in protocol.plan.pairs])
    way, subject = _chosen_way(protocol, settings.branch), protocol.subject(subject_seed(design.seed, 0))
    network = subject.network

    def trials() -> Iterator[dict[str, Any]]:
        for number, block in enumerate(way.blocks, start=1):
            if not isinstance(block, Recall):
                perform(subject, block)
            kind, pairs, patterns, _ = next(subject.trials(block))
            stage = f"test ({block.name})" if isinstance(block, Recall) and block.name != "test" else kind.name
            with network.configured(block.changes):
                for row, pair in enumerate(pairs):
                    if pair["item"] in (settings.items or [pairs[0]["item"]]):
                        given = {layer: values[row] for layer, values in patterns.items()}
                        yield record_trial(network, kind, given, f"{number}. {stage}: {pair['item']}")

    return view_network(network, list(trials()), f"{title} ({', '.join(way.levels.values())})".removesuffix(" ()"))


def _view_saved(source: Path, settings: ViewSettings) -> Viewer:
    if settings.patterns is None:
        raise InputError("a saved network needs patterns to run. Give an Emergent pattern table with --patterns.")
    table, network = read_patterns(settings.patterns), Simulator.load(source)
    patterns = patterns_for(network.spec, table)
    names = [str(name) for name in table.get("Name", np.arange(1, len(next(iter(patterns.values()))) + 1))]
    _check_items(settings.items, names)
    trials = [
        record_trial(network, TRAIN, {layer: values[names.index(item)] for layer, values in patterns.items()}, item)
        for item in settings.items or names[:1]
    ]
    return view_network(network, trials, source.stem)


def work(run: Run, settings: ViewSettings) -> Results:
    inputs = [path for path in (settings.source, settings.patterns) if path]
    if settings.source and not settings.saved and settings.source.is_file():
        inputs += [
            path for path in values_in(find_study("experiment").resolve(settings.source)) if isinstance(path, Path)
        ]
    for folder in filter(Path.is_dir, inputs):
        raise InputError(f"{folder} is a folder. Give an experiment's TOML file, or a saved network and its patterns.")
    run.reads(inputs)
    viewer = _view_saved(settings.saved, settings) if settings.saved else _view_experiment(settings)
    summary = f"{viewer.title}: {len(viewer.layers)} layers and {len(viewer.trials)} trials."
    return run.finish({"projections": viewer.projections}, summary=summary, page=viewer)
