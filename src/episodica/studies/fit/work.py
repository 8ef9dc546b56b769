"""The testing effect, from a lab's files to statistics and fitted, compared learning models."""

import pandas as pd

from episodica.associates.items import (
    analysable,
    cell_means,
    feedback_differences,
    is_counterbalanced,
    item_table,
    testing_effects,
)
from episodica.associates.losses import item_losses
from episodica.associates.reading import Dataset, Inputs, read_trials
from episodica.associates.trials import PERSON, own_columns, with_whole_numbers
from episodica.errors import InputError
from episodica.runs import Results, Run
from episodica.studies.fit import conditions, effects
from episodica.studies.fit.answers import final_answers
from episodica.studies.fit.models import model_tables
from episodica.studies.fit.page import fit_page
from episodica.studies.fit.settings import FitSettings
from episodica.studies.fit.text import summary
from episodica.tables import as_text
from episodica.tables.cells import plain_name


def work(run: Run, settings: FitSettings, paths: Inputs) -> Results:
    data = read_trials(paths, settings)
    items = _items(data, settings)
    included = items[items["included"]]
    run.reads(data.sources)
    tables = {"participants": data.participants, "trials": _to_share(data.trials, settings)}
    tables["items"] = _to_share(included.drop(columns="included").reset_index(drop=True), settings)
    if data.review is not None:
        tables["review"] = data.review
    tables |= _observed(included, settings)
    answers = final_answers(data.trials, included)
    by_condition, unplaced = conditions.condition_tables(answers, included, settings)
    tables |= by_condition | _statistics(run, items, answers, settings)
    fitted, notes = model_tables(run, data, items, settings)
    for name, table in fitted.items():  # the models' means and effects go below the observed ones
        tables[name] = pd.concat([tables[name], table], ignore_index=True) if name in tables else table
    tables["notes"] = pd.DataFrame(
        {"note": data.notes + unplaced + _confounds(included, settings) + notes}, dtype="str"
    )
    return run.finish(tables, summary=summary(tables, settings), page=lambda: fit_page(tables, settings))


def _to_share(table: pd.DataFrame, settings: FitSettings) -> pd.DataFrame:
    """Leave out the user's columns that the run has no use for, since they may identify people."""
    wanted = {plain_name(name) for name in (*settings.wanted_columns(), "delay")}
    unused = [
        name for name in own_columns(table) if not wanted & {plain_name(name), plain_name(name.removeprefix("own_"))}
    ]
    return with_whole_numbers(table.drop(columns=unused))


def _items(data: Dataset, settings: FitSettings) -> pd.DataFrame:
    """Return the included people's items and, for the variants of `full`, those of people with low accuracy."""
    people, included = data.participants, data.included()
    wanted = included | (settings.full & (people["exclusion_reason"] == "low_accuracy"))
    items = item_table(data.trials_of(wanted)).merge(people[PERSON].assign(included=included), on=PERSON)
    items["analysed"] = analysable(items, settings.item_filter)
    if not (own := items[items["included"]])["analysed"].any():
        raise InputError(
            f"nobody is left to analyse. {item_losses(own, settings.item_filter)}\n"
            "Check the phases and cues, or keep the items known beforehand with --set item_filter=none."
        )
    return items


def _confounds(items: pd.DataFrame, settings: FitSettings) -> list[str]:
    remedy = "" if settings.adds_item_effects else " No model here allows for that; set item_effects to always."
    remedy += " The contrasts by condition do not allow for it; the mixed models with a term for the cue do." * bool(
        settings.adds_item_effects and (settings.by or (items["condition"] == "none").any())
    )
    return [
        f"Experiment {experiment}: most people studied the same items, which confounds condition with item.{remedy}"
        for experiment, own in items.groupby("experiment")
        if not is_counterbalanced(own)
    ]


def _observed(items: pd.DataFrame, settings: FitSettings) -> dict[str, pd.DataFrame]:
    filters = [settings.item_filter, *(effects.other_filters(settings.item_filter, items) if settings.full else [])]
    means = [
        cell_means(items[analysable(items, name)], ["score"]).assign(filter=name, source="observed", quantity="final")
        for name in filters
    ]
    analysed = items[items["analysed"]]
    effect = testing_effects(analysed, ["score"]).dropna().reset_index()
    first = ["experiment", "filter", "source", "quantity"]
    table = pd.concat(means, ignore_index=True).drop(columns="value")
    tables = {
        "cell_means": table[[*first, *table.columns.drop(first)]],
        "testing_effects": effect[PERSON].assign(source="observed", effect=effect["score"]),
    }
    if settings.full and analysed["feedback"].nunique() > 1:
        tables["feedback_differences"] = feedback_differences(analysed)
    return tables


def _statistics(run: Run, items: pd.DataFrame, answers: pd.DataFrame, settings: FitSettings) -> dict[str, pd.DataFrame]:
    planned = {f"{one.experiment} {one.name}": (one, rows) for one, rows in effects.plan(items, settings)}
    guess = max(0.1, len(items) * 1e-5)
    of_answers = conditions.plan(answers, items, settings)
    fitted = run.map(conditions.fit_answers, of_answers, seconds=guess, label="models of answers") if of_answers else {}
    fitted |= run.map(effects.fit_analysis, planned, seconds=guess, label="mixed models") if planned else {}
    models = pd.concat(fitted.values(), ignore_index=True).reindex(columns=effects.COLUMNS)
    models = effects.with_omnibus_test(models, wald=bool(settings.preset))
    models = models.astype(dict.fromkeys(["n_obs", "n_participants", "singular"], "Int64"))
    models = as_text(models, "term", "problem")
    return {"mixed_models": models, "equivalence": effects.equivalence_tests(models, settings.equivalence_bound)}
