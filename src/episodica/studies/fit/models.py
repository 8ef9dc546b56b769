"""The learning-model half of `fit`: one task per person, then the group's tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.associates.items import cell_means, contrast_weights, passes, testing_effects
from episodica.associates.learner import RuleModel
from episodica.associates.lineup import Lineup, line_up, unsuited
from episodica.associates.reading import Dataset
from episodica.associates.schema import typed
from episodica.associates.trials import PERSON, by_person
from episodica.fitting import FittedModel
from episodica.fitting.pooling import groups_of, pool_people
from episodica.runs import Run
from episodica.studies.fit import comparison
from episodica.studies.fit.individual import effect_grid, fit_person
from episodica.studies.fit.settings import FitSettings
from episodica.tables import as_text

_FIRST_COLUMNS = ("model", "loglik", "n_params", "aic", "waic", "model_set", "alpha", "beta", "beta2", "k", "b")
People = dict[tuple[str, str], pd.DataFrame]
Done = dict[tuple[str, str], dict[str, Any]]


def model_tables(
    run: Run, data: Dataset, items: pd.DataFrame, settings: FitSettings
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the tables of fits, comparisons and predictions, and notes on whom the models were not fitted to."""
    items, notes = _fittable(data.trials, items, settings)
    trials = data.trials.merge(items[PERSON].drop_duplicates(), on=PERSON)
    # Experiments with options share their models. One with typed answers has those that suit its own design.
    apart = trials["experiment"].where(typed(trials).groupby(trials["experiment"]).transform("any"), "")
    found = []
    for _, own in trials.groupby(apart):
        own_items = items[items["experiment"].isin(own["experiment"].unique())]
        if own_items["included"].any():
            lineup, own, more = line_up(settings, own, settings.by)
            found.append(_tables(run, lineup, own, own_items, settings, several=trials["experiment"].nunique() > 1))
            notes += more
    if not found:
        return {"fits": pd.DataFrame(columns=[*PERSON, *_FIRST_COLUMNS])}, notes
    names = dict.fromkeys(name for tables in found for name in tables)
    tables = {name: pd.concat([one[name] for one in found if name in one], ignore_index=True) for name in names}
    fits = tables["fits"]
    if unfinished := int((fits["converged"] == 0).sum()):
        notes.append(f"{unfinished} of {len(fits)} fits were still improving when their search ended. Raise effort.")
    return tables, notes


def _tables(
    run: Run, lineup: Lineup, trials: pd.DataFrame, items: pd.DataFrame, settings: FitSettings, *, several: bool
) -> dict[str, pd.DataFrame]:
    models, people = lineup.models, dict(by_person(trials))
    names = [model.name for model in models]
    items = _with_masks(items, settings)
    done = _fit_people(run, people, items, lineup, settings)
    items = items.merge(pd.DataFrame(list(done), columns=PERSON), on=PERSON)
    everyone = comparison.with_weights(_gather(done, "fits"), names)
    everyone = everyone.reindex(columns=list(dict.fromkeys([*PERSON, *_FIRST_COLUMNS, *everyone])))
    everyone = as_text(everyone, "at_bound", "flat")
    chosen = set(map(tuple, items.loc[items["included"], PERSON].drop_duplicates().to_numpy()))
    done = {person: result for person, result in done.items() if person in chosen}
    items = items[items["included"]].reset_index(drop=True)
    fits = everyone.merge(items[PERSON].drop_duplicates(), on=PERSON)

    tables = {
        "fits": fits.drop(columns="loglik_other_items", errors="ignore"),
        "comparison": comparison.compare_models(fits),
        "anova": comparison.weight_anova(fits, corrected=not settings.preset),
        "models": items[["experiment"]].drop_duplicates().merge(lineup.table(), how="cross"),
    }
    tables |= _predictions(done, items, fits, lineup, settings)
    if lineup.extended:
        tables["baselines"] = comparison.against_baselines(fits)
    if settings.pool:
        tables |= _pooled(run, lineup, {person: people[person] for person in done}, items, fits, settings, several)
    if settings.full:
        tables["intervals"] = _gather(done, "intervals")
        tables["largest_effects"] = _largest_effects(done, items, models)
        tables["comparison_variants"] = _variants(fits, everyone, settings)
    return tables


def _fittable(trials: pd.DataFrame, items: pd.DataFrame, settings: FitSettings) -> tuple[pd.DataFrame, list[str]]:
    in_likelihood = items["score"].notna() & (passes(items, settings.item_filter) | (settings.fit_items == "all"))
    people = pd.MultiIndex.from_frame(items[PERSON])
    reasons = {reason: people.isin(who) for reason, who in unsuited(trials, settings).items()}
    has_items = in_likelihood.groupby([items[name] for name in PERSON]).transform("any")
    reasons["who have no item left after the filter"] = ~has_items.to_numpy()
    notes, left = [], np.ones(len(items), bool)
    for reason, unfit in reasons.items():
        counts = items[left & unfit & items["included"]].groupby("experiment")["participant"].nunique()
        notes += [
            f"Experiment {experiment}: the learning models were not fitted to the {count} people {reason}."
            for experiment, count in counts.items()
        ]
        left &= ~unfit
    return items[left], notes


def _pooled(
    run: Run,
    lineup: Lineup,
    people: People,
    items: pd.DataFrame,
    fits: pd.DataFrame,
    settings: FitSettings,
    several: bool,
) -> dict[str, pd.DataFrame]:
    """Return the tables of pooling. Experiments may share ids, so there a person's name includes the experiment's."""
    ids = pd.DataFrame(list(people), columns=PERSON).assign(key=[f"{who} (experiment {of})" for of, who in people])
    tables = dict(zip(ids["key"], people.values(), strict=True))
    columns = (
        [name for name in settings.by if name not in lineup.within] if settings.pool_by is None else settings.pool_by
    )
    groups = groups_of(tables, list(dict.fromkeys([*["experiment"] * several, *columns])))
    used = items[items["filtered"] | (settings.fit_items == "all")].merge(ids, on=PERSON)
    pooled = pool_people(
        run,
        lineup.learners,
        tables,
        fits.merge(ids, on=PERSON).assign(participant=lambda table: table["key"]),
        groups,
        only=used.groupby("key")["cue"].agg(list).to_dict(),
        seed=settings.seed,
        effort=settings.effort,
    )
    own = pooled["pooled_fits"].rename(columns={"participant": "key"})
    return pooled | {"pooled_fits": ids.merge(own, on="key").drop(columns="key")}


def _with_masks(items: pd.DataFrame, settings: FitSettings) -> pd.DataFrame:
    alike = items.groupby([*PERSON, "analysed", "condition"], dropna=False)["cue"]
    return items.assign(
        filtered=passes(items, settings.item_filter),
        half=alike.cumcount() % 2 == 1,
        contrast=contrast_weights(items, items["analysed"]),
    )


def _fit_people(run: Run, people: People, items: pd.DataFrame, lineup: Lineup, settings: FitSettings) -> Done:
    places = items.groupby(PERSON).indices
    masks = {name: items[name].to_numpy() for name in ("filtered", "half", "contrast")}
    tasks = {
        person: (settings, lineup, rows, {name: mask[places[person]] for name, mask in masks.items()})
        for person, rows in people.items()
    }
    guess = len(lineup.models) * settings.effort * (0.03 if settings.full else 0.008 if lineup.extended else 0.0015)
    return run.map(fit_person, tasks, seconds=guess, label="learning models")


def _gather(done: Done, name: str) -> pd.DataFrame:
    rows = [dict(zip(PERSON, person, strict=True)) | row for person, result in done.items() for row in result[name]]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*PERSON, "model"], dtype="str")


def _predictions(
    done: Done, items: pd.DataFrame, fits: pd.DataFrame, lineup: Lineup, settings: FitSettings
) -> dict[str, pd.DataFrame]:
    names = [model.name for model in lineup.models]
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
    effects = effects.stack(future_stack=True).rename("effect").reset_index()
    held_out = testing_effects(predicted[~predicted["half"]], ["score"])["score"]
    samples = {"same": (fits, by_source["score"]), "held_out": (_gather(done, "half"), held_out)}
    tables = {
        "cell_means": means.assign(filter=settings.item_filter),
        "testing_effects": effects[effects["source"] != "observed"],
        "predictive_checks": comparison.predictive_checks(effects, names),
        "learning_rates": comparison.rate_regressions(samples, lineup.models, wald=bool(settings.preset)),
    }
    if lineup.extended:
        tables["predicted_means"] = _by_condition(predicted, names, lineup.factors)
    return tables


def _by_condition(predicted: pd.DataFrame, names: list[str], factors: Sequence[str]) -> pd.DataFrame:
    """Return the observed and each model's mean score over people, by condition and level of the user's factors."""
    level = predicted[list(factors)].apply(lambda row: ", ".join(row.dropna().astype(str)), axis=1) if factors else ""
    keys = ["experiment", "level", "condition"]
    people = predicted.assign(level=level).groupby([*keys, "participant"])[["score", *range(len(names))]].mean()
    people = people.set_axis(pd.Index(["observed", *names], name="source"), axis=1).stack(future_stack=True)
    return people.groupby([*keys, "source"], sort=False).agg(mean="mean", se="sem", n="count").reset_index()


def _largest_effects(done: Done, items: pd.DataFrame, models: Sequence[FittedModel]) -> pd.DataFrame:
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
