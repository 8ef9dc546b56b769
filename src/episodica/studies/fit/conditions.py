"""Practice crossed with the user's factors: means, contrasts, effects, and mixed models of single answers."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd

from episodica.associates.schema import ITEM, PERSON
from episodica.stats.factorial import Factorial
from episodica.stats.regression import coefficients, factorial_model
from episodica.studies.fit.answers import by_experiment, factors, formula_rows
from episodica.studies.fit.effects import model_id
from episodica.studies.fit.settings import FitSettings
from episodica.tables import as_text

CONTRASTS = (("test", "study"), ("test", "none"), ("study", "none"))
INTERACTION, OVERALL = "interaction", "all"
_CONTRAST_COLUMNS = (
    *("contrast", "level", "estimate", "ci_low", "ci_high", "p", "experiment", "factor", "compares"),
    *("t", "F", "df_effect", "df", "d", "n_people", "note"),
)


def condition_tables(
    answers: pd.DataFrame, items: pd.DataFrame, settings: FitSettings
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the tables by condition, and notes on answers that have no place in them."""
    answers, by = _with_factors(answers, items, settings)
    people, means, contrasts, effects, notes = [], [], [], [], []
    for experiment, rows in by_experiment(answers, by):
        own = [name for name in by if rows[name].nunique() > 1]
        notes += [f'Experiment {experiment} has fewer than two levels of "{name}".' for name in by if name not in own]
        applies = {name: set(rows.loc[rows[name].notna(), "condition"]) for name in own}
        rows = _at_every_level(rows, own)
        if lost := rows[own].isna().any(axis=1).sum():
            notes.append(f"{lost:,} final answers lack a value of {' or '.join(own)}, and are in no comparison by it.")
        cells = list(dict.fromkeys([*PERSON, *own, "condition"]))
        scores = rows.groupby([*cells, "cue"], observed=True)["correct"].mean().groupby(cells, observed=True)
        scores = scores.agg(n_items="size", score="mean").reset_index()
        design = Factorial(scores, "score", "participant", ["condition", *own])
        people.append(scores)
        means += [{"experiment": experiment} | row for row in _means(design)]
        contrasts += [{"experiment": experiment} | row for row in _contrasts(design, applies)]
        effects += [{"experiment": experiment} | row for row in design.effects().to_dict("records")]
    tables = {"contrasts": pd.DataFrame(contrasts, columns=_CONTRAST_COLUMNS), "condition_means": pd.DataFrame(means)}
    if by:
        tables["conditions"] = as_text(pd.concat(people, ignore_index=True), "condition")
        tables["effects"] = pd.DataFrame(effects)
    return tables, notes


def _with_factors(answers: pd.DataFrame, items: pd.DataFrame, settings: FitSettings) -> tuple[pd.DataFrame, list[str]]:
    chosen = factors(answers, items, settings)
    return answers.assign(**chosen), list(chosen)


def _at_every_level(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Where a factor does not apply to a condition, as a test's format to study, its items serve at every level."""
    for name in by:
        apart = rows.groupby("condition", observed=True)[name].transform("count") == 0
        if apart.any():
            levels = rows.loc[~apart, ["participant", name]].drop_duplicates()
            rows = pd.concat(
                [rows[~apart], rows[apart].drop(columns=name).merge(levels.dropna(), "left", "participant")]
            )
    return rows.reset_index(drop=True)


def _slices(design: Factorial, by: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    for levels in product(*(design.levels[name] for name in by)):
        yield ", ".join(levels) or OVERALL, dict(zip(by, levels, strict=True))


def _means(design: Factorial) -> Iterator[dict[str, Any]]:
    by = design.factors[1:]
    for (level, at), condition in product(_slices(design, by), design.levels["condition"]):
        if (found := design.test(at=at | {"condition": condition})).n_people:
            row = {"factor": " × ".join(by), "level": level, "condition": condition, "mean": found.estimate}
            yield row | {"ci_low": found.ci_low, "ci_high": found.ci_high, "n_people": found.n_people}


def _contrasts(design: Factorial, applies: dict[str, set[str]]) -> Iterator[dict[str, Any]]:
    """Yield each contrast at each level and then its interaction: for each factor, and for all of them crossed.

    A factor splits a contrast only if it `applies` to one of its two conditions.
    """
    wanted = []
    for pair in (pair for pair in CONTRASTS if set(pair) <= set(design.levels["condition"])):
        named = [name for name, conditions in applies.items() if conditions & set(pair)]
        wanted += [(pair, [name]) for name in named] + [(pair, named)] * (len(named) != 1)
    for pair, by in wanted:
        found = [(level, "", design.test(pairs={"condition": pair}, at=at)) for level, at in _slices(design, by)]
        if by:
            whole = design.test(by, {"condition": pair})
            simple = all(len(design.levels[name]) == 2 for name in by)
            compares = " by ".join(" minus ".join(design.levels[name][::-1]) for name in by) * simple
            unsigned: dict[str, Any] = dict.fromkeys(
                () if simple else ("estimate", "ci_low", "ci_high", "t", "d"), float("nan")
            )
            found.append((INTERACTION, compares, whole._replace(**unsigned)))
        for level, compares, test in found:
            row = {"contrast": "-".join(pair), "level": level, "factor": " × ".join(by), "compares": compares}
            yield row | test._asdict() | {"df_effect": test.df, "df": test.df_error}


def plan(answers: pd.DataFrame, items: pd.DataFrame, settings: FitSettings) -> dict[str, tuple[Any, ...]]:
    """Return the arguments of `fit_answers` for the user's formula, and for a design unlike the paper's."""
    planned: dict[str, tuple[Any, ...]] = {}
    if settings.formula:
        chosen, names = formula_rows(answers, settings)
        for experiment, rows in by_experiment(chosen, names):
            planned[f"{experiment} formula"] = (
                experiment,
                rows[list(dict.fromkeys([*names, "participant"]))],
                settings.formula,
            )
    answers, by = _with_factors(answers, items, settings)
    for experiment, rows in by_experiment(answers, by):
        if by or (rows["condition"] == "none").any() or rows["practice_confidence"].isna().all():
            own = [name for name in by if rows[name].nunique() > 1]
            # An answer that serves at several levels would count several times here.
            rows = _at_every_level(rows.assign(**{" answer": rows.index}), own).drop_duplicates(" answer", keep=False)
            item = None if settings.item_effects == "never" else "cue"
            columns = list(dict.fromkeys([*ITEM, "correct", "condition", *own]))
            planned[f"{experiment} conditions"] = (experiment, rows[columns].dropna(), "", ["condition", *own], item)
    return planned


def fit_answers(
    experiment: str, rows: pd.DataFrame, formula: str, crossed: tuple[str, ...] = (), item: str | None = None
) -> pd.DataFrame:
    """Return the rows of `mixed_models` for the user's `formula` or, without one, for the `crossed` factors."""
    if formula:
        table, name = coefficients(formula, rows, "participant"), "formula"
    else:
        table, name = factorial_model(rows, "correct", crossed, "participant", item), "conditions"
    return table.assign(model_id=model_id(experiment, name), experiment=experiment, analysis=name, role=name)
