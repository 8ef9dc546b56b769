"""Recording trials for the network viewer."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from episodica.circuits.pairs import read_pairs
from episodica.circuits.protocol import Protocol
from episodica.circuits.stages import Condition, Recall
from episodica.errors import InputError, unknown_name
from episodica.leabra import TRAIN, Probe, Simulator, TrialKind, encode
from episodica.leabra.emergent_patterns import patterns_for, read_patterns
from episodica.report.viewer import Viewer
from episodica.runs import Results, Run, Scheduler
from episodica.settings import Config, Seed, Settings, SettingsError, resolve, values_in
from episodica.studies.experiment import ExperimentSettings
from episodica.studies.subjects import subject_seed
from episodica.studies.teach import TeachSettings

MAX_SHOWN_VALUES = 100_000_000  # of activity, and of weights; the page takes up to a byte for each


class ViewSettings(Settings):
    """The settings of `episodica view`."""

    source: Path | None = None
    """An experiment's TOML file, or a saved network. The default is the TEACH experiment."""
    patterns: Path | None = None
    """For a saved network, an Emergent pattern table."""
    items: Annotated[tuple[str, ...], Field(max_length=50)] = ()
    """The pairs, or the names of the table's rows, whose trials are shown. By default each stage's first."""
    branch: dict[str, str] = {}
    """Which branch to follow at each fork, by factor. By default the first."""
    size: Literal["paper", "small"] | None = None
    """For an experiment, the network's size. TEACH is shown small by default."""
    seed: Seed | None = None
    """The experiment's seed. Its first subject is shown."""

    @property
    def saved(self) -> Path | None:
        """The source, if it is a saved network."""
        return self.source.expanduser() if self.source and self.source.suffix.lower() != ".toml" else None

    @model_validator(mode="after")
    def _all_apply(self) -> Self:
        for name in ("branch", "size", "seed") if self.saved else ("patterns",):
            if getattr(self, name) not in (None, {}):
                raise SettingsError(f"applies only to {'an experiment' if self.saved else 'a saved network'}.", [name])
        return self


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
    design: ExperimentSettings | TeachSettings
    if settings.source:
        design = resolve(ExperimentSettings, settings.source, size=settings.size, seed=settings.seed)
        protocol, title = design.protocol(read_pairs(design.source())), design.title
    else:
        design = resolve(TeachSettings, size=settings.size or "small", seed=settings.seed)
        protocol, title = design.protocol(), "TEACH"
    _check_items(settings.items, [pair["item"] for pair in protocol.pairs])
    way, subject = _chosen_way(protocol, settings.branch), protocol.subject(subject_seed(design.seed, 0))
    network = subject.new_network()

    def trials() -> Iterator[dict[str, Any]]:
        position = 0
        for number, block in enumerate(way.blocks, start=1):
            if not isinstance(block, Recall):
                subject.train(network, block, position)
                position += 1
            kind, pairs, patterns = next(subject.trials(block))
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


def run_view(
    source: Path | str | None = None,
    config: Config = None,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Write the viewer as report.html, and return the table `projections`.

    `source` is an experiment's TOML file or a saved network. The default is the TEACH experiment.
    """
    resolved = resolve(ViewSettings, config, source=source, **settings)
    inputs = [path for path in (resolved.source, resolved.patterns) if path]
    if resolved.source and not resolved.saved and resolved.source.is_file():
        inputs += [path for path in values_in(resolve(ExperimentSettings, resolved.source)) if isinstance(path, Path)]
    for folder in filter(Path.is_dir, inputs):
        raise InputError(f"{folder} is a folder. Give an experiment's TOML file, or a saved network and its patterns.")
    with Run("view", resolved, out=out, workers=workers, scheduler=scheduler, inputs=inputs) as run:
        viewer = _view_saved(resolved.saved, resolved) if resolved.saved else _view_experiment(resolved)
        summary = f"{viewer.title}: {len(viewer.layers)} layers and {len(viewer.trials)} trials."
        return run.finish({"projections": viewer.projections}, summary=summary, page=viewer)
