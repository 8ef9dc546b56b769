"""Parameter recovery and model recovery for CMR, on real lists or made-up ones."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from episodica.errors import InputError, unknown_name
from episodica.fitting import recovery
from episodica.fitting.people import as_set
from episodica.recall.cmr.people import Group, group_of
from episodica.recall.events import RecallData
from episodica.recall.lists import make_lists
from episodica.runs import Results, Run
from episodica.settings import SettingsError
from episodica.studies.free_recall import read_group, sources
from episodica.studies.recover.cmr_page import cmr_page, finding
from episodica.studies.recover.cmr_settings import RecoverRecallSettings


def work(run: Run, settings: RecoverRecallSettings, paths: Any) -> Results:
    if (has_data := bool(sources(paths))) and "lists" in settings.model_fields_set:
        raise InputError("give either data or --lists: with data, each person's own lists are used.")
    group: Group = read_group(paths, settings) if has_data else _made_up(settings)
    models, people = as_set(group.models, group.people, settings), list(group.people.values())
    free = list(dict.fromkeys(name for model in models for name in model.free))
    for name in settings.parameters.keys() - set(free):
        raise SettingsError(str(unknown_name("free parameter", name, free)), ["parameters"])
    real = all((table["trial_type"] == "recall").any() for table in people[: settings.runs])
    run.reads(group.inputs)
    tasks = {n: (models, people[(n - 1) % len(people)], n, settings, real) for n in range(1, settings.runs + 1)}
    done = run.map(_simulate, tasks, seconds=0.3 * settings.effort * len(models) ** 2).values()
    parameters, simulations = (
        pd.DataFrame([row for one in done for row in one[name]]) for name in ("parameters", "simulations")
    )
    parameters = parameters.reindex(columns=["run", "model", "parameter", "true", "recovered"])
    tables = {
        "parameter_recovery": recovery.parameter_recovery(parameters),
        "model_recovery": recovery.model_recovery(simulations),
        "trade_offs": recovery.trade_offs(parameters),
        "parameters": parameters,
        "simulations": simulations,
    }
    if settings.pool:
        sizes = (settings.studies, settings.group_size)
        tables |= recovery.pooling_tables(run, models, people, *sizes, settings, settings.parameters)
    unused = f" Only the first {settings.runs} subjects are used, one for each run." * (len(people) > settings.runs)
    opening = (
        group.opening + unused if has_data else f"Each simulated person recalled {settings.lists} synthetic lists."
    )
    summary = "\n\n".join(filter(None, [opening, finding(tables), " ".join(group.notes) if has_data else ""]))
    return run.finish(tables, summary=summary, page=partial(cmr_page, tables, models, settings, summary, real))


def _made_up(settings: RecoverRecallSettings) -> Group:
    lists = make_lists(settings.lists, np.random.default_rng(settings.seed))
    return group_of(RecallData(lists.assign(subject="1", session="", trial_type="study"), [], []), settings)


def _simulate(models: Any, table: pd.DataFrame, number: int, settings: RecoverRecallSettings, real: bool) -> Any:
    # Over most of the bounds, CMR stops at once or recalls at random, so values are planted where people's lie.
    search: dict[str, Any] = {"seed": settings.seed, "effort": settings.effort}
    return recovery.simulate_and_fit(
        models, table, number, ranges=settings.parameters, real=real, typical=True, **search
    )
