"""The network takes a testing-effect experiment, and the abstract learning models are fitted to its answers."""

from typing import Any, get_args

import pandas as pd

from episodica.associates.design import MAX_TRIALS, schedule
from episodica.associates.items import analysable, cell_means
from episodica.associates.losses import sample_line
from episodica.associates.reading import Dataset, Inputs, read_trials
from episodica.associates.settings import LearningModelSettings
from episodica.circuits.builtin.associates import Learning
from episodica.errors import InputError, unknown_name
from episodica.leabra.weights import stream
from episodica.runs import Results, Run
from episodica.settings import SettingsError
from episodica.studies import find_study
from episodica.studies.participants import (
    RATING_RANGE,
    person_means,
    simulate_people,
    simulated_items,
    trial_orders,
)
from episodica.studies.simulate_associates.page import simulation_page, simulation_summary
from episodica.studies.simulate_associates.settings import SimulateAssociatesSettings
from episodica.studies.subjects import stack, subject_seed

_FROM_FIT = ("participants", "fits", "comparison", "predictive_checks")


def work(run: Run, settings: SimulateAssociatesSettings, paths: Inputs | None) -> Results:
    data = None if paths is None else read_trials(paths, settings, answered=False).choices_only("simulate associates")
    orders = _planned_orders(settings) if data is None else _given_orders(data, settings)
    if settings.feedback is not None:
        orders = [one.assign(feedback=one["feedback"] * 0 + int(settings.feedback)) for one in orders]
    main = settings.network.learning
    kinds = [main, *(other for other in get_args(Learning) if other != main and settings.control)]
    inputs = data.sources if data else ()
    run.reads(inputs)
    trials = {kind: _simulate(run, settings, kind, orders) for kind in kinds}
    items = simulated_items(stack(trials.values()))
    tables = {"trials" if kind == main else "control_trials": table for kind, table in trials.items()} | {
        "means": person_means(items, settings.item_filter).reset_index(),
        "cell_means": cell_means(items[analysable(items, settings.item_filter)], ["score"]).drop(columns="value"),
    }
    tables |= _fitted(run, settings, trials if settings.fit else {})
    if data and not settings.participants and data.participants["included"].any():
        tables["notes"].loc[len(tables["notes"])] = f"For the trial orders: {data.losses(settings.missed)}"
    described: dict[str, Any] = {"models": settings.chosen_models(), "kinds": kinds}
    return run.finish(
        tables,
        summary=simulation_summary(tables, **described),
        page=lambda: simulation_page(tables, dict(settings), settings.network, **described),
    )


def _planned_orders(settings: SimulateAssociatesSettings) -> list[pd.DataFrame]:
    if settings.participants:
        raise SettingsError("names people, but no table of trials was given.", ["participants"])
    streams = (stream(subject_seed(settings.seed, person), "schedule") for person in range(settings.runs))
    return [schedule(settings.design, person, rng) for person, rng in enumerate(streams)]


def _given_orders(data: Dataset, settings: SimulateAssociatesSettings) -> list[pd.DataFrame]:
    people, known = data.participants, data.trials["participant"].unique()
    for name in settings.participants:
        if name not in known:
            raise unknown_name("participant", name, known)
    wanted = people["participant"].isin(settings.participants) if settings.participants else people["included"] == 1
    # A planned experiment has no answers yet, and so nobody who counts as included.
    trials = data.trials_of(wanted) if wanted.any() else data.trials
    if trials["experiment"].nunique() > 1:
        raise InputError(
            f"the trials come from the experiments {', '.join(trials['experiment'].unique())}, and a simulation takes "
            "one. Give its file alone, or choose people with --participants."
        )
    orders = trial_orders(trials)
    if settings.runs * max(map(len, orders)) > MAX_TRIALS:
        raise SettingsError(f"makes more than the limit of {MAX_TRIALS:,} trials.", ["runs"])
    return [orders[person % len(orders)] for person in range(settings.runs)]


def _simulate(
    run: Run, settings: SimulateAssociatesSettings, kind: Learning, orders: list[pd.DataFrame]
) -> pd.DataFrame:
    network = settings.network.with_learning(kind)
    people = {f"network{n + 1:03d}": (network, (n,), order.assign(experiment=kind)) for n, order in enumerate(orders)}
    return simulate_people(run, settings.seed, people, f"{kind} learning")


def _fitted(run: Run, settings: SimulateAssociatesSettings, trials: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Return what `fit` makes of each group, and notes on what it could not do."""
    shared = {
        name: getattr(settings, name) for name in (*LearningModelSettings.model_fields, "item_filter", "min_accuracy")
    }
    found: list[Results] = []
    notes = []
    for kind, table in trials.items():
        try:
            found.append(find_study("fit").run(table, shared, rating_range=RATING_RANGE, scheduler=run))
        except InputError as error:  # as when everyone is at chance; the trials are still worth having
            notes.append(f"With {kind} learning no model was fitted: {str(error).splitlines()[0]}")
        else:
            if not (people := found[-1]["participants"])["included"].all():
                notes.append(f"The fits with {kind} learning have {sample_line(people)}.")
            notes += found[-1]["notes"]["note"].tolist()
    parts = {name: [one[name] for one in found if len(one.tables.get(name, ()))] for name in _FROM_FIT}
    tables = {name: stack(part) for name, part in parts.items() if part}
    return tables | {"notes": pd.DataFrame({"note": notes}, dtype="str")}
