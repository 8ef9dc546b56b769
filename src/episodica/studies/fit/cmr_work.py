"""Free recall, from a lab's files to fitted and compared models of CMR, and what they would recall."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.errors import InputError
from episodica.fitting.conditions import ByCondition
from episodica.fitting.people import as_set, fit_people
from episodica.recall import curves
from episodica.recall.clustering import factors, sequences
from episodica.recall.cmr.parameters import slope_name
from episodica.recall.cmr.people import Group, simulated
from episodica.recall.cmr.recalling import FLOOR
from episodica.recall.cmr.slopes import signed_gains, slope_tables
from episodica.recall.results import seed_by_name
from episodica.recall.scoring import score, subject_counts
from episodica.recall.settings import ScoringSettings
from episodica.runs import Results, Run
from episodica.studies.fit.cmr_page import SIMULATED_LISTS, cmr_page, finding
from episodica.studies.fit.cmr_settings import FitRecallSettings
from episodica.studies.free_recall import read_group

_SECONDS_PER_ROW_AND_PARAMETER = 1e-4


def work(run: Run, settings: FitRecallSettings, paths: Any) -> Results:
    group: Group = read_group(paths, settings)
    models = as_set(group.models, group.people, settings)
    if settings.full and (lone := [name for name, table in group.people.items() if _n_lists(table) < 2]):
        raise InputError(f"cross-validation needs two lists, and {lone[0]} has one. Choose the others with --subjects.")
    run.reads(group.inputs)
    rows = np.mean([len(table) for table in group.people.values()])
    seconds = float(_SECONDS_PER_ROW_AND_PARAMETER * rows * (1 + sum(len(model.free) for model in models)))
    tables = fit_people(
        run, group.models, group.people, settings, folds=settings.folds * settings.full, seconds=seconds
    )
    fits = tables["fits"]

    values = {name: {row["model"]: row for row in own.to_dict("records")} for name, own in fits.groupby("participant")}
    people = {name: table for name, table in group.people.items() if name in values}
    tasks = {name: (models, table, values[name], settings.seed) for name, table in people.items()}
    done = run.map(_predict, tasks, seconds=0.1 * len(models), label="simulations").values()
    tables |= {name: pd.concat([own[name] for own in done], ignore_index=True) for name in next(iter(done))}
    counts = fits[["participant", "model"]].merge(tables.pop("counts"), how="left").iloc[:, 2:]
    after = list(fits.columns).index("flat") + 1
    tables["fits"] = pd.concat([fits.iloc[:, :after], counts, fits.iloc[:, after:]], axis=1)

    tested = [(model, name) for model in models for name in settings.follows if slope_name(name) in model.free]
    if tested and settings.shuffles:
        draws = {
            (person, model.name, name): (model, table, name, settings, seed_by_name(settings.seed, person))
            for person, table in people.items()
            for model, name in tested
        }
        tables |= slope_tables(run.map(_test_slope, draws, seconds=seconds, label="shuffles"), fits, settings.follows)
    tables |= group.tables
    summary = "\n\n".join(filter(None, [group.opening, finding(tables, models), " ".join(group.notes)]))
    return run.finish(tables, summary=summary, page=partial(cmr_page, tables, models, settings, summary))


def _n_lists(table: pd.DataFrame) -> int:
    return len(table.drop_duplicates(["session", "list"]))


def _predict(models: list[Any], table: pd.DataFrame, fits: Mapping[str, Any], seed: int) -> dict[str, pd.DataFrame]:
    """Return one person's curves and clustering beside each model's, and the counts of events behind each fit."""
    person, passes = table["subject"].iloc[0], math.ceil(SIMULATED_LISTS / _n_lists(table))
    recalls = {"observed": table} | {one.name: simulated(one, table, fits[one.name], passes, seed) for one in models}
    # Each source passes for a subject, so that all are scored at once.
    scored = score(pd.concat([rows.assign(subject=source) for source, rows in recalls.items()], ignore_index=True))
    scoring = ScoringSettings()
    clustering = pd.DataFrame({name: factors(own, scoring) for name, own in sequences(scored, scoring).items()}).T
    tables = {
        "serial_position": curves.serial_position_curve(scored),
        "first_recall": curves.first_recall(scored),
        "lag_crp": curves.lag_crp(scored),
        "clustering": subject_counts(scored)[["subject", "recall_rate"]].join(clustering, on="subject"),
    }
    for name, own in tables.items():
        tables[name] = own.rename(columns={"subject": "source"})
        tables[name].insert(0, "participant", person)
    n_lists, n_recalls = _n_lists(table), int((table["trial_type"] == "recall").sum())
    counts = [(person, one.name, n_lists, n_lists + n_recalls, _floored(one, table, fits[one.name])) for one in models]
    return tables | {
        "counts": pd.DataFrame(counts, columns=["participant", "model", "n_lists", "n_events", "n_floored"])
    }


def _floored(model: Any, table: pd.DataFrame, parameters: Mapping[str, float]) -> int:
    def by_list(data: Any, values: Mapping[str, float]) -> np.ndarray:
        return (getattr(model, "model", model).event_probabilities(data, values) < FLOOR).sum(axis=1)

    count = partial(model.by_unit, by_list) if isinstance(model, ByCondition) else by_list
    return int(count(model.prepare(table), parameters).sum())


def _test_slope(model: Any, table: pd.DataFrame, parameter: str, settings: FitRecallSettings, seed: int) -> FloatArray:
    return signed_gains(model, model.prepare(table), parameter, settings.shuffles, seed, settings.effort)
