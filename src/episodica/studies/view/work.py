"""What the network viewer is opened on: a design, or a saved network."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from episodica.circuits.inside import SavedTest
from episodica.circuits.subject import rows_of
from episodica.errors import InputError, unknown_name
from episodica.files import read_bytes
from episodica.leabra import TRAIN, Simulator
from episodica.leabra.emergent_patterns import patterns_for, read_patterns
from episodica.runs import Results, Run
from episodica.settings import SettingsError, values_in
from episodica.settings.files import MAX_SETTINGS_BYTES
from episodica.studies import find_study
from episodica.studies.view.following import view_design
from episodica.studies.view.page import Viewer, view_network
from episodica.studies.view.recording import record_trial
from episodica.studies.view.settings import ViewSettings


def _check_items(items: Sequence[str], known: Sequence[str]) -> None:
    for item in set(items) - set(known):
        raise unknown_name("item", item, known)


def _view_experiment(run: Run, settings: ViewSettings) -> Viewer:
    if settings.source:
        experiment = find_study("experiment")
        if (source := Path(str(experiment.locate(settings.source)))).is_dir():
            raise InputError(f"{source} is a folder with no design.toml. Give a design, or a saved network.")
        design = experiment.resolve(source, size=settings.size, seed=settings.seed)
        run.reads([source, *(path for path in values_in(design) if isinstance(path, Path))])
        protocol, title = design.of_subject(settings.run or 0).protocol(design.table()), design.title
    else:
        design = find_study("teach").resolve(size=settings.size or "small", seed=settings.seed)
        protocol, title = design.protocol(), "TEACH"
    _check_items(settings.items, [pair["item"] for pair in protocol.plan.pairs])
    return view_design(protocol, design.seed, title, settings)


def _saved_with(source: Path, pattern: str) -> Path | None:
    """Return a file that an experiment wrote beside the networks of this subject."""
    named = re.match(r"\d+-(run-\d+)-", source.name)
    return path if named and (path := source.with_name(pattern.format(named[1]))).is_file() else None


def _view_saved(run: Run, source: Path, settings: ViewSettings) -> Viewer:
    table_file, test_file = (
        settings.patterns or _saved_with(source, "patterns-{}.tsv"),
        _saved_with(source, "test-{}.json"),
    )
    run.reads(filter(None, [source, table_file, test_file]))
    if table_file is None:
        raise InputError("a saved network needs patterns to run. Give an Emergent pattern table with --patterns.")
    table, network, kind, details = read_patterns(table_file), Simulator.load(source), TRAIN, ""
    if test_file:
        try:
            test = SavedTest.model_validate_json(read_bytes(test_file, MAX_SETTINGS_BYTES))
        except SettingsError:
            raise InputError(f"{test_file} is damaged. Run the experiment again, or delete that file.") from None
        network.configure(test.changes)
        kind, details = test.kind, f'on the schedule of the test "{test.name}"'
    patterns = patterns_for(network.spec, table)
    names = [str(name) for name in table.get("Name", np.arange(1, len(next(iter(patterns.values()))) + 1))]
    _check_items(settings.items, names)
    items = settings.items or names[:1]
    trials = [record_trial(network, kind, rows_of(patterns, names.index(item)), item) for item in items]
    return view_network(network, [trial | {"details": details} for trial in trials], source.stem)


def work(run: Run, settings: ViewSettings) -> Results:
    viewer = _view_saved(run, settings.saved, settings) if settings.saved else _view_experiment(run, settings)
    summary = f"{viewer.title}: {len(viewer.spec.layers)} layers and {len(viewer.trials)} trials. {viewer.note.strip()}"
    return run.finish({"projections": viewer.projections}, summary=summary.strip(), page=viewer)
