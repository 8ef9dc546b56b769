"""The learning-model half of `fit`: one task per person, then the group's tables."""

from typing import Any

import numpy as np
import pandas as pd

from episodica.associates.items import cell_means, contrast_weights, passes, testing_effects
from episodica.associates.learner import RuleModel, fitted_models
from episodica.associates.models import AnyModel
from episodica.associates.reading import Dataset
from episodica.associates.trials import PERSON, by_person
from episodica.fitting import FittedModel
from episodica.runs import Run
from episodica.studies.fit import comparison
from episodica.studies.fit.individual import effect_grid, fit_person
from episodica.studies.fit.settings import FitSettings

_FIRST_COLUMNS = ("model", "loglik", "n_params", "aic", "waic", "model_set", "alpha", "beta", "beta2", "k", "b")
Done = dict[tuple[str, str], dict[str, Any]]


def model_tables(
    run: Run, data: Dataset, items: pd.DataFrame, settings: FitSettings
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the tables of fits, comparisons and predictions, and notes on whom the models were not fitted to."""
    models = settings.chosen_models()
    names = [model.name for model in models]
    items, notes = _fittable(items, settings)
    if items.empty or not items["included"].any():
        return {"fits": pd.DataFrame(columns=[*PERSON, *_FIRST_COLUMNS])}, notes

    items = _with_masks(items, settings)
    done = _fit_people(run, data, items, models, settings)
    items = items.merge(pd.DataFrame(list(done), columns=PERSON), on=PERSON)
    everyone = comparison.with_weights(_gather(done, "fits"), names)
    everyone = everyone.reindex(columns=list(dict.fromkeys([*PERSON, *_FIRST_COLUMNS, *everyone])))
    everyone = everyone.astype({"at_bound": "str", "flat": "str"})
    chosen = set(map(tuple, items.loc[items["included"], PERSON].drop_duplicates().to_numpy()))
    done = {person: result for person, result in done.items() if person in chosen}
    items = items[items["included"]].reset_index(drop=True)
    fits = everyone.merge(items[PERSON].drop_duplicates(), on=PERSON)
    if unfinished := int((fits["converged"] == 0).sum()):
        notes.append(f"{unfinished} of {len(fits)} fits were still improving when their search ended. Raise effort.")

    tables = {
        "fits": fits.drop(columns="loglik_other_items", errors="ignore"),
        "comparison": comparison.compare_models(fits),
        "anova": comparison.weight_anova(fits, corrected=not settings.preset),
    }
    tables |= _predictions(done, items, fits, models, settings)
    if settings.full:
        tables["intervals"] = _gather(done, "intervals")
        tables["largest_effects"] = _largest_effects(done, items, fitted_models(settings))
        tables["comparison_variants"] = _variants(fits, everyone, settings)
    return tables, notes


def _fittable(items: pd.DataFrame, settings: FitSettings) -> tuple[pd.DataFrame, list[str]]:
    people = [items[name] for name in PERSON]
    in_likelihood = items["score"].notna() & (passes(items, settings.item_filter) | (settings.fit_items == "all"))
    had_feedback = ((items["feedback"] == 1) & (items["condition"] == "test")).groupby(people).transform("any")
    had_tests = (items["condition"] == "test").groupby(people).transform("any")
    reasons = {
        "who had no feedback. Every model learns from the right answer as it is shown after a test, so none describes "
        "testing without it": had_tests & ~had_feedback,
        "who have no item left after the filter": ~in_likelihood.groupby(people).transform("any"),
    }
    notes = []
    for reason, unfit in reasons.items():
        for experiment, count in (
            items[unfit & items["included"]].groupby("experiment")["participant"].nunique().items()
        ):
            notes.append(
                f"Experiment {experiment}: the learning models were not fitted to the {count} people {reason}."
            )
    return items[~np.any(list(reasons.values()), axis=0)], notes


def _with_masks(items: pd.DataFrame, settings: FitSettings) -> pd.DataFrame:
    alike = items.groupby([*PERSON, "analysed", "condition"], dropna=False)["cue"]
    return items.assign(
        filtered=passes(items, settings.item_filter),
        half=alike.cumcount() % 2 == 1,
        contrast=contrast_weights(items, items["analysed"]),
    )


def _fit_people(run: Run, data: Dataset, items: pd.DataFrame, models: list[AnyModel], settings: FitSettings) -> Done:
    places = items.groupby(PERSON).indices
    masks = {name: items[name].to_numpy() for name in ("filtered", "half", "contrast")}
    tasks = {
        person: (settings, rows, {name: mask[places[person]] for name, mask in masks.items()})
        for person, rows in by_person(data.trials)
        if person in places
    }
    guess = len(models) * settings.effort * (0.03 if settings.full else 0.0015)
    return run.map(fit_person, tasks, seconds=guess, label="learning models")


def _gather(done: Done, name: str) -> pd.DataFrame:
    rows = [dict(zip(PERSON, person, strict=True)) | row for person, result in done.items() for row in result[name]]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*PERSON, "model"], dtype="str")


def _predictions(
    done: Done, items: pd.DataFrame, fits: pd.DataFrame, models: list[AnyModel], settings: FitSettings
) -> dict[str, pd.DataFrame]:
    names = [model.name for model in models]
    final, baseline = (
        np.hstack([np.array(result[part]) for result in done.values()]) for part in ("final", "baseline")
    )
    quantities = {"final": final, "baseline": baseline, "gain": final - baseline}
    # Columns are numbered, since a user's model may have any name.
    labels = pd.DataFrame(
        [(name, quantity) for quantity in quantities for name in names], columns=["source", "quantity"]
    )
    predicted = items.join(pd.DataFrame(np.vstack(list(quantities.values())).T))[items["analysed"]]
    means = cell_means(predicted, list(labels.index)).join(labels, on="value").drop(columns="value")

    by_source = testing_effects(predicted, ["score", *range(len(names))]).dropna()
    effects = by_source.set_axis(pd.Index(["observed", *names], name="source"), axis=1)
    effects = effects.stack().rename("effect").reset_index()
    held_out = testing_effects(predicted[~predicted["half"]], ["score"])["score"]
    samples = {"same": (fits, by_source["score"]), "held_out": (_gather(done, "half"), held_out)}
    return {
        "cell_means": means.assign(filter=settings.item_filter),
        "testing_effects": effects[effects["source"] != "observed"],
        "predictive_checks": comparison.predictive_checks(effects, names),
        "learning_rates": comparison.rate_regressions(samples, models, wald=bool(settings.preset)),
    }


def _largest_effects(done: Done, items: pd.DataFrame, models: list[FittedModel]) -> pd.DataFrame:
    """Return the largest mean testing effect of each model, with the same parameters for everyone."""
    rows = []
    with_effect = testing_effects(items[items["analysed"]], ["score"]).dropna()
    for experiment, people in with_effect.groupby("experiment"):
        for model in (model for model in models if isinstance(model, RuleModel)):
            grid = effect_grid(model)
            means = np.mean([done[one]["effects"][model.name] for one in people.index], axis=0)
            best = int(np.argmax(np.nan_to_num(means, nan=-np.inf)))
            found = {"largest_effect": means[best], "observed": people["score"].mean(), "n_parameter_sets": len(grid)}
            parameters = {
                name: value for name, value in zip(model.parameters, grid[best], strict=True) if name in model.free
            }
            rows.append({"experiment": experiment, "model": model.name} | found | parameters)
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["experiment", "model", "largest_effect"])


def _variants(fits: pd.DataFrame, everyone: pd.DataFrame, settings: FitSettings) -> pd.DataFrame:
    other_items = fits.assign(aic=2 * fits["n_params"] - 2 * fits["loglik_other_items"])
    variants = {
        f"fit_{'filtered' if settings.fit_items == 'all' else 'all'}_items": other_items,
        "no_accuracy_exclusion": everyone,
    }
    tables = {name: comparison.compare_models(table.drop(columns="cv_loglik")) for name, table in variants.items()}
    return pd.concat(tables, names=["variant", None]).reset_index("variant").reset_index(drop=True)
