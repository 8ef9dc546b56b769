"""The network takes a testing-effect experiment, and the abstract learning models are fitted to its answers."""

from pathlib import Path
from typing import Any, Self, get_args

import pandas as pd
from pydantic import model_validator

from episodica.associates.design import MAX_TRIALS, Design, schedule
from episodica.associates.items import analysable, cell_means
from episodica.associates.losses import sample_line
from episodica.associates.reading import Dataset, Inputs, read_trials
from episodica.associates.settings import DataSettings, ItemFilter, Label, LearningModelSettings
from episodica.circuits.associates_network import AssociatesNetwork, Learning
from episodica.errors import InputError, unknown_name
from episodica.leabra.weights import stream
from episodica.report.simulate_associates import simulation_page, simulation_summary
from episodica.runs import Results, Run, Scheduler
from episodica.settings import Config, Runs, SettingsError, resolve
from episodica.studies.fit import run_fit
from episodica.studies.participants import (
    RATING_RANGE,
    person_means,
    simulate_people,
    simulated_items,
    trial_orders,
)
from episodica.studies.subjects import stack, subject_seed

_FROM_FIT = ("participants", "fits", "comparison", "predictive_checks")


class SimulateAssociatesSettings(DataSettings, LearningModelSettings):
    """The settings of `episodica simulate associates`. Those that it shares with `fit` say how to read a table of
    trial orders, and which models to fit."""

    runs: Runs = 20
    """Simulated people."""
    network: AssociatesNetwork = AssociatesNetwork()
    """The network, as `calibrate` writes it."""
    design: Design = Design()
    """The experiment, unless a table of trials is given."""
    participants: tuple[Label, ...] = ()
    """Whose trial orders to take from that table, in turn. By default those of all included people."""
    feedback: bool | None = None
    """Whether practice tests have feedback, whatever the design or the table says."""
    control: bool = True
    """Whether the same people also take the task with the other kind of learning: Hebbian, by default."""
    fit: bool = True
    """Whether the learning models are fitted to the answers."""
    item_filter: ItemFilter = "pretest_wrong"
    """The items in the means: those wrong in the pre-test, those rated 0.5 or less there, or all."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.runs * self.design.trials_per_person > MAX_TRIALS:
            raise SettingsError(f"makes more than the limit of {MAX_TRIALS:,} trials.", ["runs"])
        return self


def run_simulate_associates(
    paths: Inputs | None = None,
    config: Config = None,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Let the network take a design, or the trials in `paths`, and return `trials`, which `run_fit` reads.

    `settings` are those of `SimulateAssociatesSettings`. `docs/simulate-associates.md` describes the other tables.
    """
    resolved = resolve(SimulateAssociatesSettings, config, **settings)
    data = None if paths is None else read_trials(paths, resolved, answered=False)
    orders = _planned_orders(resolved) if data is None else _given_orders(data, resolved)
    if resolved.feedback is not None:
        orders = [one.assign(feedback=one["feedback"] * 0 + int(resolved.feedback)) for one in orders]
    main = resolved.network.learning
    kinds = [main, *(other for other in get_args(Learning) if other != main and resolved.control)]
    inputs = data.sources if data else ()
    with Run("simulate_associates", resolved, out=out, workers=workers, scheduler=scheduler, inputs=inputs) as run:
        trials = {kind: _simulate(run, resolved, kind, orders) for kind in kinds}
        items = simulated_items(stack(trials.values()))
        tables = {"trials" if kind == main else "control_trials": table for kind, table in trials.items()} | {
            "means": person_means(items, resolved.item_filter).reset_index(),
            "cell_means": cell_means(items[analysable(items, resolved.item_filter)], ["score"]).drop(columns="value"),
        }
        tables |= _fitted(run, resolved, trials if resolved.fit else {})
        if data and not resolved.participants and data.participants["included"].any():
            tables["notes"].loc[len(tables["notes"])] = f"For the trial orders: {data.losses(resolved.missed)}"
        described: dict[str, Any] = {"models": resolved.chosen_models(), "kinds": kinds}
        return run.finish(
            tables,
            summary=simulation_summary(tables, **described),
            page=lambda: simulation_page(tables, dict(resolved), resolved.network, **described),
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
            found.append(run_fit(table, shared, rating_range=RATING_RANGE, scheduler=run))
        except InputError as error:  # as when everyone is at chance; the trials are still worth having
            notes.append(f"With {kind} learning no model was fitted: {str(error).splitlines()[0]}")
        else:
            if not (people := found[-1]["participants"])["included"].all():
                notes.append(f"The fits with {kind} learning have {sample_line(people)}.")
            notes += found[-1]["notes"]["note"].tolist()
    parts = {name: [one[name] for one in found if len(one.tables.get(name, ()))] for name in _FROM_FIT}
    tables = {name: stack(part) for name, part in parts.items() if part}
    return tables | {"notes": pd.DataFrame({"note": notes}, dtype="str")}
