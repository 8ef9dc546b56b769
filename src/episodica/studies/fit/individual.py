"""Everything that is computed from one person alone: the unit of work of `fit`."""

from itertools import product
from typing import Any

import numpy as np

from episodica.associates.learner import Fit, Learner
from episodica.associates.models import Model
from episodica.associates.person import Person
from episodica.studies.fit.settings import FitSettings

_B_SHARES = (0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1)
_LEVELS_BY_RATES = {1: 11, 2: 6, 3: 3}


def fit_person(
    settings: FitSettings, models: list[Model], person: Person, masks: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Fit each model, and return per model a row for fits.csv and the items' expected scores.

    `masks` has a value per item: `filtered` (it passes the item filter), `half` (it is in the half whose fit is set
    against the other half's testing effect) and `contrast` (its weight in the person's testing effect).
    """
    items = masks["filtered"] if settings.fit_items == "filtered" else np.ones(len(person.cues), bool)
    picks = person.picks(items)
    search = {"seed": settings.seed, "effort": settings.effort}
    results: dict[str, Any] = {"fits": [], "final": [], "baseline": [], "half": [], "intervals": [], "effects": []}
    for model in models:
        learner = Learner(model, person)
        fit = learner.fit(picks, **search)
        row = _row(model, fit, paper_count=bool(settings.preset))
        results["final"].append(learner.accuracy(fit.parameters))
        results["baseline"].append(learner.accuracy(fit.parameters, learn=False))
        if learning_rates(model):
            half = learner.fit(person.picks(items & masks["half"]), **search)
            results["half"].append({"model": model.name, **half.parameters})
        if settings.full:
            row["cv_loglik"] = learner.cross_validate(items, settings.folds, seed=settings.seed)
            other_items = masks["filtered"] if settings.fit_items == "all" else None
            row["loglik_other_items"] = learner.fit(person.picks(other_items), **search).loglik
            for name, (low, high) in learner.intervals(fit, picks, seed=settings.seed).items():
                estimate = fit.parameters[name]
                results["intervals"].append(
                    {"model": model.name, "parameter": name, "estimate": estimate, "ci_low": low, "ci_high": high}
                )
            results["effects"].append(learner.contrasts(masks["contrast"], effect_grid(model)))
        results["fits"].append(row)
    return results


def _row(model: Model, fit: Fit, *, paper_count: bool) -> dict[str, Any]:
    # The paper counts both numbers of the softmax that gives alpha and beta, and so one too many in every model.
    n_params = len(model.free) + paper_count
    return {
        "model": model.name,
        "loglik": fit.loglik,
        "n_params": n_params,
        "n_params_paper": len(model.free) + 1,
        "aic": 2 * n_params - 2 * fit.loglik,
        "n_choices": fit.n_choices,
        "converged": int(fit.converged),
        "at_bound": " ".join(fit.at_bound) or None,
        "flat": " ".join(fit.flat) or None,
        **fit.parameters,
    }


def learning_rates(model: Model) -> list[str]:
    """Return the parameters of learning in practice that differ between people."""
    own = [name for name in model.rates if name in model.free and name != "alpha"]
    return list(dict.fromkeys([*(["beta"] if "alpha" in model.free else []), *(model.derived or own)]))


def effect_grid(model: Model) -> np.ndarray:
    """Return parameter sets that span the model's bounds. k starts at a tenth of its range: at 0 nothing differs."""
    *rates, k, b = model.parameters.values()
    levels = _LEVELS_BY_RATES.get(len(rates), 2)
    axes = [np.linspace(*bounds, levels) for bounds in rates]
    axes += [np.linspace(*k, 11)[1:], b[0] + np.array(_B_SHARES) * (b[1] - b[0])]
    return np.array(list(product(*map(np.unique, axes))))
