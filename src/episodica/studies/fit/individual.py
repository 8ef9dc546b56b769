"""Everything that is computed from one person alone: the unit of work of `fit`."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from episodica.associates.learner import Learner, PairModel, RuleModel
from episodica.associates.lineup import Lineup
from episodica.associates.person import ENCODERS
from episodica.associates.schema import typed
from episodica.errors import InputError
from episodica.fitting import FittedModel
from episodica.fitting.conditions import ByCondition
from episodica.fitting.estimates import Fit, fit
from episodica.fitting.people import fit_rows
from episodica.fitting.prepared import Prepared
from episodica.studies.fit.settings import FitSettings

SIMULATIONS = 100
"""For each person, to find the scores that a model expects if it is not a rule."""
_B_SHARES = (0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1)
_LEVELS_BY_RATES = {1: 11, 2: 6, 3: 3}


def fit_person(settings: FitSettings, lineup: Lineup, trials: pd.DataFrame, masks: dict[str, np.ndarray]) -> Any:
    """Fit each model, and return per model a row for fits.csv and the items' expected scores.

    `masks` has a value per item: `filtered` (it passes the item filter), `half` (it is in the half whose fit is set
    against the other half's testing effect) and `contrast` (its weight in the person's testing effect).
    """
    prepared = Prepared(lambda: trials)
    person = prepared.by(ENCODERS[settings.study_confidence, lineup.recall])
    items, other_items = np.ones(len(person.cues), bool), masks["filtered"]
    if settings.fit_items == "filtered":
        items, other_items = other_items, items
    search: dict[str, Any] = {"seed": settings.seed, "effort": settings.effort}
    extras: dict[str, Any] = {"folds": settings.folds * (settings.full or lineup.extended), "intervals": settings.full}
    results: dict[str, Any] = {"fits": [], "final": [], "baseline": [], "half": [], "intervals": [], "effects": {}}
    for model in lineup.models:
        data = prepared.by(model.prepare)
        order = _places(model, data, person.cues)
        best, row, limits = fit_rows(model, data, items[order], **search, **extras)
        row = _with_counts(row, len(person.picks(items)), paper_count=bool(settings.preset))
        results["intervals"] += limits
        results["final"].append(_expected_scores(model, prepared, best, person.cues, settings.seed))
        baseline = np.full(len(items), np.nan)
        if isinstance(model, RuleModel):
            learner = Learner(model.rule, person)
            baseline = learner.accuracy(best.parameters, learn=False)
            if settings.full:
                results["effects"][model.name] = learner.contrasts(masks["contrast"], effect_grid(model))
        results["baseline"].append(baseline)
        if learning_rates(model):
            half = fit(model, data, (items & masks["half"])[order], **search)
            results["half"].append({"model": model.name, **half.parameters})
        if settings.full:
            row["loglik_other_items"] = fit(model, data, other_items[order], **search).loglik
        results["fits"].append(row)
    return results


def _places(model: FittedModel, data: Any, cues: list[str]) -> np.ndarray:
    """Return where each of the model's units stands among the cues."""
    place: dict[Any, int] = {cue: number for number, cue in enumerate(cues)}
    if not place.keys() >= set(units := model.units(data)):
        raise InputError(f"the units of model {model.name} must be the cues, since `fit` chooses among items.")
    return np.array([place[unit] for unit in units], int)


def _expected_scores(model: FittedModel, person: Prepared, best: Fit, cues: list[str], seed: int) -> np.ndarray:
    if isinstance(model, PairModel):
        return model.accuracy(person.by(model.prepare), best.parameters)
    if isinstance(model, ByCondition) and isinstance(model.model, PairModel):
        return model.by_unit(model.model.accuracy, person.by(model.prepare), best.parameters)
    # The fit is part of the seed, so that different people's errors of simulation cancel.
    rng = np.random.default_rng([seed, *repr(best.loglik).encode()])
    trials = pd.concat(person.simulated(model, best.parameters, rng).table() for _ in range(SIMULATIONS))
    final = trials[(trials["stage"] == "final") & (trials["choice"].notna() | typed(trials))]
    right = final["correct"].where(typed(final), final["choice"] == final["target"]).astype(float)
    return right.groupby(final["cue"]).mean().reindex(cues).to_numpy()


def _with_counts(row: dict[str, Any], n_choices: int, *, paper_count: bool) -> dict[str, Any]:
    # The paper counts both numbers of the softmax that gives alpha and beta, and so one too many in every model.
    n_params = row["n_params"] + paper_count
    counts = {"n_params_paper": row["n_params"] + 1, "n_choices": n_choices}
    return counts | row | {"n_params": n_params, "aic": 2 * n_params - 2 * row["loglik"]}


def learning_rates(model: FittedModel) -> list[str]:
    """Return the parameters of learning in practice that differ between people, for Chen et al.'s regression."""
    if not isinstance(model, RuleModel) or model.recall:
        return []
    own = [name for name in model.rule.rates if name in model.free and name not in ("alpha", "forgetting")]
    return list(dict.fromkeys([*(["beta"] if "alpha" in model.free else []), *(model.rule.derived or own)]))


def effect_grid(model: FittedModel) -> np.ndarray:
    """Return parameter sets that span the model's bounds. k starts at a tenth of its range: at 0 nothing differs."""
    *rates, k, b = ((one.low, one.high) for one in model.bounds.values())
    levels = _LEVELS_BY_RATES.get(len(rates), 2)
    axes = [np.linspace(*bounds, levels) for bounds in rates]
    axes += [np.linspace(*k, 11)[1:], b[0] + np.array(_B_SHARES) * (b[1] - b[0])]
    return np.array(list(product(*map(np.unique, axes))))
