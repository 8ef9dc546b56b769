"""Simulate from each model and fit the result: can a design tell parameters and models apart?"""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from episodica.fitting.comparison import wins
from episodica.fitting.contract import FittedModel, Parameter
from episodica.fitting.estimates import Fit, fit
from episodica.fitting.pooling import pool, summarise
from episodica.fitting.prepared import Prepared
from episodica.fitting.settings import FittingSettings
from episodica.runs import Run

Ranges = Mapping[str, tuple[float, float]]
RESAMPLED_GROUPS = 2000


def draw_parameters(model: FittedModel, ranges: Ranges, rng: np.random.Generator) -> dict[str, float]:
    """Return the model's parameters, each uniform in its range or else in its typical one, and within its bounds."""
    return {
        name: float(rng.uniform(*_range(name, one, ranges)) if one.low < one.high else one.low)
        for name, one in model.bounds.items()
    }


def _range(name: str, one: Parameter, ranges: Ranges) -> np.ndarray:
    return np.sort(np.clip(ranges.get(name, one.typical or (one.low, one.high)), one.low, one.high))


def simulate_and_fit(
    models: Sequence[FittedModel],
    table: pd.DataFrame,
    run: int,
    *,
    ranges: Ranges | None = None,
    real: bool = False,
    typical: bool = False,
    measure: Callable[[Prepared], dict[str, float]] = lambda _: {},
    seed: int = 0,
    effort: int = 1,
) -> dict[str, list[dict[str, Any]]]:
    """Let each model answer one person's trials twice, and return rows of `parameters` and of `simulations`.

    The first answers are for `parameter_recovery`, from values drawn over the whole bounds or, if `typical`, from the
    `ranges` and the typical ones. The second are for `model_recovery`, and come from a plausible population: the
    `ranges` given, and otherwise a `real` person's own fit or the typical ranges. `measure` adds columns that describe
    those answers. `run` numbers the simulation.
    """
    person = Prepared(lambda: table)

    def fitted(model: FittedModel, answers: Prepared) -> Fit:
        return fit(model, answers.by(model.prepare), seed=seed, effort=effort)

    parameters, simulations = [], []
    for model in models:
        # Seeded by name, so that a model's draws do not depend on which others are listed.
        rng = np.random.default_rng([seed, run, 2, *model.name.encode()])
        whole = {name: (one.low, one.high) for name, one in model.bounds.items()}
        true = draw_parameters(model, (ranges or {}) if typical else whole, rng)
        found = fitted(model, person.simulated(model, true, rng)).parameters
        parameters += [
            {"run": run, "model": model.name, "parameter": name, "true": true[name], "recovered": found[name]}
            for name in model.free
        ]

        own = {name: (value, value) for name, value in fitted(model, person).parameters.items()} if real else {}
        answers = person.simulated(model, draw_parameters(model, {**own, **(ranges or {})}, rng), rng)
        labels = {"run": run, "generated_by": model.name, **measure(answers)}
        simulations += [labels | {"fitted": other.name, "aic": fitted(other, answers).aic} for other in models]
    return {"parameters": parameters, "simulations": simulations}


def parameter_recovery(parameters: pd.DataFrame) -> pd.DataFrame:
    """Return the correlation, bias and root-mean-square error of each recovered parameter."""
    rows = []
    for (model, name), own in parameters.groupby(["model", "parameter"], sort=False):
        error = own["recovered"] - own["true"]
        r = own["true"].corr(own["recovered"]) if own["recovered"].nunique() > 1 else np.nan
        rows.append((model, name, len(own), r, error.mean(), np.sqrt((error**2).mean())))
    return pd.DataFrame(rows, columns=["model", "parameter", "n", "r", "bias", "rmse"])


def trade_offs(parameters: pd.DataFrame) -> pd.DataFrame:
    """Return the correlation between the errors in each pair of a model's parameters. Near ±1, one mimics the other."""
    rows = []
    for model, own in parameters.assign(error=parameters["recovered"] - parameters["true"]).groupby(
        "model", sort=False
    ):
        r = own.pivot(index="run", columns="parameter", values="error").corr("spearman")
        rows += [(model, *pair, r.loc[pair]) for pair in combinations(own["parameter"].unique(), 2)]
    return pd.DataFrame(rows, columns=["model", "parameter", "other", "r"])


def _aic(simulations: pd.DataFrame) -> pd.DataFrame:
    return simulations.pivot(index="run", columns="fitted", values="aic")[simulations["fitted"].unique()]


def model_recovery(simulations: pd.DataFrame) -> pd.DataFrame:
    """Return the share of each model's simulated people whom each model fits best by AIC."""
    tables = []
    for model, own in simulations.groupby("generated_by", sort=False):
        aic = _aic(own)
        share = wins(aic.to_numpy()).mean(axis=0)
        tables.append(pd.DataFrame({"generated_by": model, "best_fit": aic.columns, "share": share}))
    return pd.concat(tables, ignore_index=True)


def chance_to_identify(simulations: pd.DataFrame, model: str, people: int, seed: int = 0) -> float:
    """Return the chance that summed AIC picks `model` in a group of `people`, resampled from those it simulated."""
    aic = _aic(simulations[simulations["generated_by"] == model])
    values, evenly, rng = aic.to_numpy(), np.full(len(aic), 1 / len(aic)), np.random.default_rng([seed, people])
    summed = np.array([rng.multinomial(people, evenly) @ values for _ in range(RESAMPLED_GROUPS)])
    return wins(summed).mean(axis=0)[aic.columns.get_loc(model)]


def simulate_and_pool(
    model: FittedModel,
    tables: Sequence[pd.DataFrame],
    study: int,
    ranges: Ranges | None = None,
    seed: int = 0,
    effort: int = 1,
) -> list[dict[str, Any]]:
    """Return rows for `pooling_recovery`, from a group with the `ranges` or typical ones who answer the `tables`."""
    rng = np.random.default_rng([seed, study, 3, *model.name.encode()])
    planted = [draw_parameters(model, ranges or {}, rng) for _ in tables]
    data = [model.simulate(model.prepare(table), own, rng) for table, own in zip(tables, planted, strict=True)]
    alone = [fit(model, own, seed=seed, effort=effort).parameters for own in data]
    pooled = pool(model, data, alone, seed=[seed, study], effort=effort)
    rows = []
    for j, name in enumerate(model.free):
        true, independent = (np.array([own[name] for own in values]) for values in (planted, alone))
        estimate, low, high = summarise(pooled.means[:, j])
        rows.append(
            {"study": study, "model": model.name, "parameter": name}
            | {"true": _range(name, model.bounds[name], ranges or {}).mean()}
            | {"estimate": estimate, "ci_low": low, "ci_high": high, "r_hat": pooled.r_hat[j]}
            | {"mse_independent": np.mean((independent - true) ** 2)}
            | {"mse_pooled": np.mean((pooled.people[0, :, j] - true) ** 2)}
        )
    return rows


def pooling_recovery(studies: pd.DataFrame) -> pd.DataFrame:
    """Return the error in people's values with and without pooling, and how often the interval held the group mean."""
    groups = studies.assign(
        covered=studies["true"].between(studies["ci_low"], studies["ci_high"]),
        width=studies["ci_high"] - studies["ci_low"],
    ).groupby(["model", "parameter"], sort=False)
    errors = np.sqrt(groups[["mse_independent", "mse_pooled"]].mean()).add_prefix("r")
    return errors.join(
        groups.agg(coverage=("covered", "mean"), width=("width", "mean"), n=("study", "size"))
    ).reset_index()


def pooling_tables(
    run: Run,
    models: Sequence[FittedModel],
    people: Sequence[pd.DataFrame],
    studies: int,
    size: int,
    settings: FittingSettings,
    ranges: Ranges | None = None,
) -> dict[str, pd.DataFrame]:
    """Return `pooling` and its single `pooled_studies`, in each of which `size` of the `people` are taken in turn."""
    groups = [[people[(study * size + n) % len(people)] for n in range(size)] for study in range(studies)]
    tasks = {
        (model.name, study): (model, group, study, ranges, settings.seed, settings.effort)
        for model in models
        for study, group in enumerate(groups, start=1)
        if model.free
    }
    if not tasks:
        return {}
    done = run.map(simulate_and_pool, tasks, seconds=0.05 * size * settings.effort, label="pooling")
    rows = pd.DataFrame([row for found in done.values() for row in found])
    return {"pooling": pooling_recovery(rows), "pooled_studies": rows}
