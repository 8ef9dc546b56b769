"""Fitting the network's settings to people's condition means."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.associates.design import PRACTICE, Design
from episodica.associates.items import item_table
from episodica.associates.reading import Dataset, Inputs, read_trials
from episodica.associates.trials import PERSON, option_columns
from episodica.circuits.builtin.associates import AssociatesNetwork
from episodica.errors import InputError, require_extra, unknown_name
from episodica.runs import Results, Run
from episodica.runs.progress import progress
from episodica.settings import SettingsError
from episodica.stats import simulated_moments
from episodica.stats.simulated_moments import Moments
from episodica.studies.calibrate import STUDY
from episodica.studies.calibrate.page import calibration_page, calibration_summary
from episodica.studies.calibrate.parameters import parameter_table
from episodica.studies.calibrate.settings import CalibrateSettings, Target
from episodica.studies.participants import person_means, simulate_people, simulated_items, trial_orders
from episodica.studies.subjects import stack

_MEASURES = list(get_args(Target))
_STAGES = ("search", "refine", "check")
_REFINING_ROUNDS, _REACH = 2, 0.2  # of each parameter's range
_FEWEST_PEOPLE = 3
_SMALLEST_ERROR = 0.002  # lest a mean on which everyone agrees get all the weight


def work(run: Run, settings: CalibrateSettings, paths: Inputs) -> Results:
    require_extra("calibrate", "pybads")
    require_extra("calibrate", "tomli_w")
    data = read_trials(paths, settings).choices_only("calibrate")
    trials = data.trials_of(data.participants["included"] == 1)
    people = _people(data, trials, settings)
    targets, observed = _targets(people[people["group"] == "fitted"], settings)
    orders = {str(name): trial_orders(own) for name, own in trials.groupby("experiment")}
    fitted_orders = {
        str(name): [order for order in orders[str(name)] if order["order_of"].iloc[0] in set(own["participant"])]
        for name, own in people[people["group"] == "fitted"].groupby("experiment")
    }

    run.reads(data.sources)
    # A nested run draws no progress bar of its own for each evaluation.
    with Run("calibrate", settings, scheduler=run, extendable=STUDY.extendable) as quiet:
        simulations = _Simulations(settings, targets)
        found = simulations.search(quiet, fitted_orders, observed)
    best, errors = simulations.refine(run, fitted_orders, observed, found)
    checked = simulations.simulate(run, "check", 0, [best] * settings.check_runs, orders)
    tables = {
        "parameters": parameter_table(settings.searched, found, best, errors),
        "comparison": _comparison(people, checked, targets),
        "evaluations": pd.DataFrame(simulations.evaluations),
        "simulated": stack(simulations.people),
        "participants": data.participants.merge(people, on=PERSON, how="left"),
    }
    network = settings.network_at(best)
    return run.finish(
        tables,
        summary=calibration_summary(tables),
        page=lambda: calibration_page(tables, settings.model_dump(), network),
        files={"settings.toml": _settings_file(network, next(iter(fitted_orders.values()))[0])},
    )


def _people(data: Dataset, trials: pd.DataFrame, settings: CalibrateSettings) -> pd.DataFrame:
    """Return the included people's means, and whether each is fitted, held out or predicted."""
    if trials.empty:
        reasons = ", ".join(
            f"{n} {reason}" for reason, n in data.participants["exclusion_reason"].value_counts().items()
        )
        raise InputError(f"everyone is excluded ({reasons}). `episodica check` says more.")
    people = person_means(item_table(trials), settings.item_filter)[_MEASURES].reset_index().assign(group="predicted")
    known = people["experiment"].unique()
    for name in settings.experiments or known:
        if name not in known:
            raise unknown_name("experiment", name, known)
        order = np.random.default_rng(settings.split_seed).permutation(people.index[people["experiment"] == name])
        people.loc[order, "group"] = "held_out"
        people.loc[order[: round(len(order) * (1 - settings.holdout))], "group"] = "fitted"
    return people


def _targets(people: pd.DataFrame, settings: CalibrateSettings) -> tuple[list[tuple[str, str]], Moments]:
    """Return the (experiment, measure) pairs to match, and their observed means."""
    counts = people.groupby("experiment")[list(settings.targets)].count().stack(future_stack=True)
    targets = list(counts.index[counts >= _FEWEST_PEOPLE])
    if len(targets) < len(settings.parameters):
        raise InputError(
            f"the fitted people give {len(targets)} of the target means (each needs {_FEWEST_PEOPLE} people), which "
            f"cannot decide {len(settings.parameters)} parameters. Fit fewer parameters, or add targets or people."
        )
    values = _by_target(people, targets)
    # Each person's share in each mean's error. Their products give a covariance that holds with cells missing.
    counted = np.sum(~np.isnan(values), axis=0)
    shares = np.nan_to_num(values - np.nanmean(values, axis=0)) / np.sqrt(counted * (counted - 1))
    covariance = shares.T @ shares
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), _SMALLEST_ERROR**2))
    return targets, Moments(np.nanmean(values, axis=0), covariance)


def _by_target(people: pd.DataFrame, targets: Sequence[tuple[str, str]]) -> FloatArray:
    return np.column_stack([people[measure].where(people["experiment"] == name) for name, measure in targets])


Orders = dict[str, list[pd.DataFrame]]


class _Simulations:
    """Everyone who was simulated so far. No two of them share a seed."""

    def __init__(self, settings: CalibrateSettings, targets: list[tuple[str, str]]) -> None:
        self.settings, self.targets = settings, targets
        self.people: list[pd.DataFrame] = []
        self.points: list[FloatArray] = []
        self.evaluations: list[dict[str, float]] = []

    def simulate(self, run: Run, stage: str, step: int, points: Sequence[FloatArray], orders: Orders) -> pd.DataFrame:
        """Return the means of one new person for each point and experiment, who takes a real person's trials."""
        networks = [self.settings.network_at(point) for point in points]
        people, places = {}, {}
        for number, (experiment, own) in enumerate(orders.items()):
            for place, network in enumerate(networks):
                name, order = (
                    f"{stage} {step + 1}, {experiment}-{place + 1}",
                    own[(step * len(points) + place) % len(own)],
                )
                people[name], places[name] = (network, (_STAGES.index(stage), step, number, place), order), place
        items = simulated_items(simulate_people(run, self.settings.seed, people, stage))
        means = person_means(items, self.settings.item_filter)[_MEASURES].reset_index()
        self.points += [points[places[name]] for name in means["participant"]]
        values = pd.DataFrame([self.settings.values_at(point) for point in self.points[-len(means) :]])
        self.people.append(means.join(values).assign(stage=stage, step=step + 1))
        return means

    def search(self, run: Run, orders: Orders, observed: Moments) -> FloatArray:
        settings = self.settings

        def loss(point: FloatArray) -> float:
            people = self.simulate(run, "search", len(self.evaluations), [point.copy()] * settings.runs, orders)
            distance = observed.distance(pd.DataFrame(_by_target(people, self.targets)).mean().to_numpy())
            self.evaluations.append(
                {"evaluation": len(self.evaluations) + 1, **settings.values_at(point), "distance": distance}
            )
            advance(1)
            return distance

        with progress("search", settings.evaluations) as advance:
            return simulated_moments.search(loss, len(settings.parameters), settings.evaluations, settings.seed)

    def refine(self, run: Run, orders: Orders, observed: Moments, best: FloatArray) -> tuple[FloatArray, FloatArray]:
        errors, rng = np.full(len(best), np.nan), np.random.default_rng(self.settings.seed)
        for step in range(_REFINING_ROUNDS if self.settings.refine_runs else 0):
            around = rng.uniform(*simulated_moments.box_around(best, _REACH), (self.settings.refine_runs, len(best)))
            self.simulate(run, "refine", step, list(around), orders)
            values = _by_target(stack(self.people), self.targets)
            best, errors = simulated_moments.refine(np.array(self.points), values, best, _REACH, observed)
        return best, errors


def _comparison(people: pd.DataFrame, simulated: pd.DataFrame, targets: list[tuple[str, str]]) -> pd.DataFrame:
    def means(table: pd.DataFrame, keys: list[str], name: str) -> pd.DataFrame:
        values = table.melt(keys, _MEASURES, "measure").dropna().groupby([*keys, "measure"], sort=False)["value"]
        return values.agg(**{name: "mean", f"{name}_se": "sem", f"n_{name}": "count"}).reset_index()

    table = means(people, ["group", "experiment"], "observed")
    table = table.merge(means(simulated, ["experiment"], "simulated"), how="left")
    table = table.sort_values(["group", "experiment"], kind="stable", ignore_index=True)
    is_target = pd.MultiIndex.from_frame(table[["experiment", "measure"]]).isin(targets)
    return table.assign(difference=table["simulated"] - table["observed"], target=is_target.astype(int))


def _settings_file(network: AssociatesNetwork, order: pd.DataFrame) -> str:
    """Return the network as TOML for `simulate associates`, with the design that is nearest to a person's trials."""
    import tomli_w

    settings: dict[str, Any] = {"network": network.model_dump(mode="json")}
    practice, items = order[order["phase"] == PRACTICE], order["cue"].nunique()
    with suppress(SettingsError):  # one that `Design` cannot describe is simulated from its table
        settings["design"] = Design(
            items=items,
            options=int(order[option_columns(order)].count(axis=1).max()),
            study_share=float((practice["condition"] == "study").mean()),
            practice_rounds=max(1, round(len(practice) / items)),
            final_tests=order.loc[order["phase"] > PRACTICE, "phase"].nunique(),
            feedback=bool(practice.loc[practice["condition"] == "test", "feedback"].any()),
        ).model_dump(exclude_unset=True)
    return f"# For: episodica simulate associates --config settings.toml\n\n{tomli_w.dumps(settings)}"
