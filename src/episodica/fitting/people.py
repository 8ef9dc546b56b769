"""Fitting any models to each person of a study, as tasks of a run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.fitting import estimates
from episodica.fitting.comparison import akaike_weights, compare
from episodica.fitting.conditions import vary
from episodica.fitting.constraints import constrain
from episodica.fitting.contract import FittedModel
from episodica.fitting.pooling import groups_of, pool_people
from episodica.fitting.prepared import Prepared
from episodica.fitting.settings import FittingSettings
from episodica.runs import Run
from episodica.tables import as_text

Row = dict[str, Any]
_INTERVAL_COLUMNS = ["participant", "model", "parameter", "estimate", "ci_low", "ci_high"]


def fit_people(
    run: Run,
    models: Sequence[FittedModel],
    people: Mapping[str, pd.DataFrame],
    settings: FittingSettings,
    *,
    folds: int = 0,
    intervals: bool = False,
    seconds: float | None = None,
    label: str = "models",
) -> dict[str, pd.DataFrame]:
    """Return the tables `fits`, `comparison` and, if asked for, `intervals`, from each person's own table.

    With `folds`, the first two also hold the cross-validation. `pool` adds the tables of `pool_people`.
    `seconds` is a guess at one person's time.
    """
    models = as_set(models, people, settings)
    groups = groups_of(people, settings.pool_by or ()) if settings.pool else {}
    options = {"seed": settings.seed, "effort": settings.effort, "folds": folds, "intervals": intervals}
    tasks = {person: (models, table, options) for person, table in people.items()}
    done = run.map(_fit_person, tasks, seconds=seconds, label=label)

    def gathered(part: str) -> list[Row]:
        return [{"participant": person} | row for person, found in done.items() for row in found[part]]

    fits = as_text(pd.DataFrame(gathered("fits")), "at_bound", "flat")
    fits.insert(5, "waic", akaike_weights(fits["aic"].to_numpy().reshape(-1, len(models))).ravel())
    tables = {"fits": fits, "comparison": compare(fits)}
    if intervals:
        tables["intervals"] = pd.DataFrame(gathered("intervals"), columns=_INTERVAL_COLUMNS)
    if finished := {group: kept for group, members in groups.items() if (kept := [p for p in members if p in done])}:
        tables |= pool_people(run, models, people, fits, finished, seed=settings.seed, effort=settings.effort)
    return tables


def as_set(
    models: Sequence[FittedModel], people: Mapping[Any, pd.DataFrame], settings: FittingSettings
) -> list[FittedModel]:
    """Return the models as they are fitted to these people: with parameters varied, fixed and freed."""
    return constrain(vary(models, settings.vary, people.values()), settings.fixed, settings.free)


def _fit_person(models: Sequence[FittedModel], table: pd.DataFrame, options: dict[str, Any]) -> dict[str, list[Row]]:
    person = Prepared(lambda: table)
    found = [fit_rows(model, person.by(model.prepare), **options) for model in models]
    return {"fits": [row for _, row, _ in found], "intervals": [row for _, _, rows in found for row in rows]}


def fit_rows(
    model: FittedModel,
    data: Any,
    units: np.ndarray | None = None,
    *,
    seed: int = 0,
    effort: int = 1,
    folds: int = 0,
    intervals: bool = False,
) -> tuple[estimates.Fit, Row, list[Row]]:
    """Return one person's fit, its row of `fits`, and its rows of `intervals`."""
    best = estimates.fit(model, data, units, seed=seed, effort=effort)
    row = {
        "model": model.name,
        "loglik": best.loglik,
        "n_params": len(model.free),
        "aic": best.aic,
        "converged": int(best.converged),
        "at_bound": " ".join(best.at_bound) or None,
        "flat": " ".join(best.flat) or None,
        **best.parameters,
    }
    if folds:
        row["cv_loglik"] = estimates.cross_validate(model, data, units, folds=folds, seed=seed)
    limits = estimates.intervals(model, data, best, units, seed=seed) if intervals else {}
    rows = [
        {"model": model.name, "parameter": name, "estimate": best.parameters[name], "ci_low": low, "ci_high": high}
        for name, (low, high) in limits.items()
    ]
    return best, row, rows
