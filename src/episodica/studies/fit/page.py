"""The report of `episodica fit`, made from its result tables."""

import textwrap

import pandas as pd

from episodica.associates.losses import reason_in_words
from episodica.report.associates import CONFIDENCE_LABEL, FILTERS, cells, ranking
from episodica.report.citations import CHEN, SELECTION
from episodica.report.fitted import pooled_section
from episodica.report.page import GREY, Page, Tables
from episodica.report.terms import RULES
from episodica.studies.fit import figures as draw
from episodica.studies.fit.condition_page import condition_section
from episodica.studies.fit.model_page import ModelSection
from episodica.studies.fit.panels import ACCURACY, items_used, means_of, panel_grid, short
from episodica.studies.fit.settings import FitSettings
from episodica.studies.fit.text import caveats, methods, models_in_words, opening

MOST_EXPERIMENTS = 12
_CONTRASTS = {
    "test_only": "test minus study",
    "test_only_items": "the same, item effects",
    "main": "Chen et al.'s coefficient",
    "main_items": "the same, item effects",
}


def fit_page(tables: Tables, settings: FitSettings) -> Page:
    """Return the report."""
    finding = "\n\n".join(filter(None, opening(tables, settings, MOST_EXPERIMENTS)))
    rated = set(tables["items"].dropna(subset="practice_confidence")["experiment"])
    cited = [CHEN] * bool(rated) if tables["fits"].empty else [CHEN, *SELECTION]
    page = Page("The testing effect", finding, methods(tables, settings), cited, RULES)
    for note in caveats(tables):
        page.note(note)
    experiments = list(tables["items"]["experiment"].unique())
    if len(experiments) > MOST_EXPERIMENTS:
        page.note(f"The figures show the first {MOST_EXPERIMENTS} experiments. The tables hold all {len(experiments)}.")
    experiments = experiments[:MOST_EXPERIMENTS]
    designs = tables["mixed_models"].query("role == 'conditions'")["experiment"].unique()[:MOST_EXPERIMENTS]
    for number, experiment in enumerate(designs, start=1):
        condition_section(page, tables, experiment, number=number if len(designs) > 1 else None)
    _models_of_answers(page, tables["mixed_models"])
    if with_ratings := [name for name in experiments if name in rated]:
        _behaviour(page, tables, with_ratings, settings)
    for number, experiment in enumerate(experiments, start=1):
        if not ranking(tables, experiment).empty:
            ModelSection(page, tables, experiment, settings, suffix=f"-{number}" * (len(experiments) > 1)).add()
    pooled_section(page, tables, settings.effort)
    _statistics(page, tables, settings)
    _exclusions(page, tables["participants"], experiments)
    return page


def _behaviour(page: Page, tables: Tables, experiments: list[str], settings: FitSettings) -> None:
    page.section(
        "Did testing help?",
        "Test minus study compares all tested items with all studied ones. The coefficient that Chen et al. report "
        "comes from a model that also holds correctness and confidence, so it compares studied items with tests that "
        "were answered correctly and with full confidence. Those items are selected for being known.",
    )
    models = tables["mixed_models"]
    rows = models[
        models["analysis"].isin(_CONTRASTS) & (models["term"] == "test") & models["experiment"].isin(experiments)
    ]
    rows = rows.assign(place=rows["analysis"].map(list(_CONTRASTS).index)).sort_values(["experiment", "place"])
    if len(rows):
        labels = [f"Experiment {short(row.experiment)}: {_CONTRASTS[row.analysis]}" for row in rows.itertuples()]
        caption = f"The two contrasts, from mixed models of {items_used(tables, settings)}."
        with page.figure("contrasts", caption, size=(8.5, 0.8 + 0.28 * len(rows))) as (_, axes):
            draw.contrasts(axes, rows, labels)

    titles = [f"Experiment {short(name)}" for name in experiments]
    caption = "Final accuracy by what happened in practice: mean ± SE over people (Chen et al.'s Figures 2 and 3)."
    with panel_grid(page, "accuracy", caption, titles, *ACCURACY) as panels:
        for panel, experiment in zip(panels, experiments, strict=True):
            cells(panel, means_of(tables, experiment, settings, "observed"))
            panel.set_ylim(0, 104)
    means = tables["cell_means"]
    whole = means[(means["source"] == "observed") & means["confidence"].isna()]
    whole = whole.assign(mean=100 * whole["mean"]).pivot(index=["experiment", "filter"], columns="cell", values="mean")
    page.table(
        whole.rename(FILTERS, level="filter").reset_index(),
        "Final accuracy in per cent, over all confidence levels.",
        digits=1,
    )

    if "feedback_differences" in tables:
        pairs = list(tables["feedback_differences"].groupby(["experiment", "experiment_without"]))[:MOST_EXPERIMENTS]
        titles = [f"Experiment {short(shown, 10)} minus {short(hidden, 10)}" for (shown, hidden), _ in pairs]
        caption = (
            "Final accuracy with feedback minus without, pooled over items (Chen et al.'s Supplementary Figure 2)."
        )
        with panel_grid(page, "feedback", caption, titles, CONFIDENCE_LABEL, "Gain from feedback (points)") as panels:
            for panel, (_, pair) in zip(panels, pairs, strict=True):
                cells(panel, pair, column="difference")
                panel.axhline(0, color=GREY, linewidth=0.8)


def _models_of_answers(page: Page, models: pd.DataFrame) -> None:
    models = models[models["role"].isin(["conditions", "formula"]) & models["problem"].isna()]
    if len(models):
        page.section(
            "Mixed models of single answers",
            "A level in square brackets is set against its factor's first level. Where factors interact, a term holds "
            "at the first level of the others.",
        )
    for _, rows in list(models.groupby("model_id", sort=False))[: 2 * MOST_EXPERIMENTS]:
        first, (name,) = rows.iloc[0], models_in_words(rows).values()
        logistic = first["method"] == "Laplace"
        columns = ["term", "estimate", "ci_low", "ci_high", "t", "df", "p", *["odds_ratio"] * logistic]
        kind = "logistic, in log odds" if logistic else "linear"
        singular = " The fit is singular: a variance is 0 or a correlation is ±1." * bool(first["singular"])
        page.table(rows[columns], f"{name} ({kind}): {first['formula']}.{singular}", max_rows=100)


def _statistics(page: Page, tables: Tables, settings: FitSettings) -> None:
    models = tables["mixed_models"].query("role not in ['conditions', 'formula']")
    models = models[models["term"].notna() & (models["term"] != "(Intercept)") & (models["method"] != "ML")]
    if models.empty:
        return
    page.section(
        "Mixed models of practised items",
        "Estimates are in proportions correct"
        + ", or log odds for the binary score" * settings.full
        + ". mixed_models.csv has each formula."
        + f" These models take all levels of {' and '.join(settings.by)} together." * bool(settings.by)
        + " Splitting tests into right and wrong selects easy and hard items. Only test minus study avoids that.",
    )
    captions = {
        "primary": "Plain contrasts, item effects, and random slopes only for what varies in the rows used.",
        "published": "The models as Chen et al. specified them.",
        "variant": "The test effect with random intercepts only, the binary score, and other filters or exclusions.",
    }
    test = ["se", "chisq", "p", "r2_marginal"] if settings.preset else ["ci_low", "ci_high", "t", "df", "p"]
    words = models_in_words(tables["mixed_models"])
    models = models.assign(model=models["model_id"].map(words))
    columns = ["model", "term", "estimate", *test, *["std_estimate"] * bool(settings.preset), "n_participants"]
    for role, caption in captions.items():
        rows = models[(models["role"] == role) & (models["term"].isin(["test", "feedback:test"]) | (role != "variant"))]
        if len(rows):
            rows = rows.assign(model=rows["model"].mask(rows["model_id"] == rows["model_id"].shift(), ""))
            page.table(rows[columns].round({"r2_marginal": 3}), caption, max_rows=60)
    tests = tables["equivalence"]
    tests = tests[tests["model_id"].str.contains(r"(?:test_only|test_only_items|main|incorrect_vs_study)$")]
    if len(tests):
        shown = tests.assign(model=tests["model_id"].map(words))
        shown = shown[["model", "std_estimate", "t_lower", "t_upper", "p"]].assign(equivalent=tests["equivalent"] == 1)
        page.table(shown, f"Is the standardised test effect within ±{tests['bound'].iloc[0]:g}? Two one-sided tests.")


def _exclusions(page: Page, people: pd.DataFrame, experiments: list[str]) -> None:
    page.section("Exclusions", "participants.csv has a row for everyone.")
    titles = [f"Experiment {short(name)}" for name in experiments]
    caption = "Final accuracy and the cut." if people["min_accuracy"].notna().any() else "Final accuracy, with no cut."
    with panel_grid(page, "exclusions", caption, titles, "", "People", height=1.9) as panels:
        for panel, experiment in zip(panels, experiments, strict=True):
            draw.accuracy(panel, people[people["experiment"] == experiment])
    people = people.assign(reason=people["exclusion_reason"].map(reason_in_words))
    excluded = people[people["included"] == 0].groupby(["experiment", "reason"])["participant"]
    if excluded.ngroups:
        listed = excluded.agg(people="size", who=lambda ids: textwrap.shorten(", ".join(ids), 200, placeholder=" …"))
        page.table(listed.reset_index(), "Who was excluded, under the first reason that applies.")
