"""An experiment of the user's own design."""

from pathlib import Path

import pandas as pd

from episodica.circuits.block import column_named, plain_label
from episodica.circuits.pairs import COLUMNS, is_option
from episodica.circuits.protocol import Outputs, Protocol, result_names
from episodica.circuits.stages import Learning, Recall, Replay
from episodica.errors import InputError
from episodica.runs import Results, Run
from episodica.settings import values_in
from episodica.studies.experiment.answers import as_peoples
from episodica.studies.experiment.inside import gather, outputs_of
from episodica.studies.experiment.page import experiment_page, experiment_summary
from episodica.studies.experiment.replays import check_factors, count_replays
from episodica.studies.experiment.settings import ExperimentSettings
from episodica.studies.experiment.statistics import STATISTICS, analyse
from episodica.studies.subjects import memory_for, subject_seed

_FEW_LEVELS = 6


def simulate_subject(settings: ExperimentSettings, pairs: list[dict[str, str]], run: int) -> tuple[int, Outputs]:
    protocol = settings.of_subject(run).protocol(pairs)
    return run, outputs_of(protocol, protocol.subject(subject_seed(settings.seed, run)), run)


def _compared_columns(settings: ExperimentSettings, pairs: list[dict[str, str]], protocol: Protocol) -> list[str]:
    if settings.by is not None:
        return list(dict.fromkeys(column_named(name, pairs) for name in settings.by))
    return _own_columns(settings, pairs, protocol)


def _own_columns(settings: ExperimentSettings, pairs: list[dict[str, str]], protocol: Protocol) -> list[str]:
    ours = [*(column.name for column in COLUMNS), *protocol.plan.circuit.parts]
    ours += [stimulus.like for stimulus in settings.stimuli.values() if stimulus.like]
    ours += [one.probability for one in values_in(settings.stages) if isinstance(one, Learning) and one.probability]
    own = [name for name in pairs[0] if plain_label(name) not in map(plain_label, ours) and not is_option(name)]
    return [name for name in own if 2 <= len({pair[name] for pair in pairs}) <= _FEW_LEVELS]


def work(run: Run, settings: ExperimentSettings) -> Results:
    pairs = settings.table()
    protocol = settings.protocol(pairs)
    tests = {one.trial for one in values_in(settings.stages) if isinstance(one, Recall)}
    for name, kind in protocol.plan.circuit.kinds.items():
        # A port of one of Emergent's programs may ask for the trace that its tests leave.
        if name in tests and kind.leaves_trace and "leaves_trace" not in kind.model_fields_set:
            raise InputError(f'the kind of trial "{name}" would change the network. Make a test of it with `as_test`.')
    if not any(block.measured for way in protocol.conditions for block in way.blocks):
        raise InputError('the experiment has no test, so there would be no results. Add a stage with do = "test".')
    if settings.measure not in (known := [name for name in protocol.measures if name not in ("response", "epoch")]):
        raise InputError(f'measure is "{settings.measure}", but these stages measure only {", ".join(known)}.')
    if sleeps := [one for one in values_in(settings.stages) if isinstance(one, Replay)]:
        check_factors(protocol.factors)
    compared = _compared_columns(settings, pairs, protocol)
    names = result_names(protocol.columns.values(), STATISTICS)
    # Only the columns that are compared stand beside statistics.
    renamed = {protocol.columns[name]: names[protocol.columns[name]] for name in (*compared, *protocol.factors)}
    forks = {renamed[protocol.columns[factor]]: levels for factor, levels in protocol.factors.items()}
    groups = [*(name for name in renamed.values() if name not in forks), "test", *forks]
    files = [*dict.fromkeys(one for one in values_in(settings) if isinstance(one, Path))]
    run.reads(files if isinstance(settings.pairs, Path) else [pd.DataFrame(list(settings.pairs)), *files])
    tasks = {f"subject {number}": (settings, pairs, number) for number in range(settings.runs)}
    done = run.map(simulate_subject, tasks, memory=memory_for(protocol.network, copies=4))
    kept = gather(dict(done.values()), protocol)
    scores = kept.tables.pop("scores").rename(columns=renamed)
    if scores.empty:
        raise InputError(
            "no subject met the required criterion, so none was tested. Allow more epochs, or lower the criterion."
        )
    own_names = {name: renamed[column] for name, column in protocol.columns.items() if column in renamed}
    tables = {"scores": scores} | analyse(scores, groups, forks, settings, own_names) | kept.tables
    tables |= as_peoples(tables, protocol, list(forks), list(renamed.values()))
    if "replay_blocks" in tables:
        items = list({pair["item"]: pair for sleep in sleeps for pair in sleep.choose(pairs)}.values())
        varied = [name for name in compared if len({pair[name] for pair in items}) > 1]
        tables |= count_replays(tables, items, varied or _own_columns(settings, items, protocol))
    tables |= settings.drawn_table("run", range(settings.runs))
    return run.finish(
        tables,
        summary=experiment_summary(tables, settings.measure),
        page=lambda: experiment_page(tables, groups, settings.model_dump(), protocol),
        files=kept.files,
        arrays=kept.arrays,
    )
