"""The report of `episodica fit`, made from its result tables."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pandas as pd

from episodica.associates.models import MODELS
from episodica.report.associates import CONFIDENCE_LABEL, FILTERS, cells, of_experiment, ranking
from episodica.report.citations import CHEN, SELECTION
from episodica.report.page import GREY, Page, Tables, format_p
from episodica.stats.paired import one_sample_t
from episodica.studies.fit import figures as draw
from episodica.studies.fit.settings import FitSettings
from episodica.studies.fit.text import caveats, methods, opening

MOST_EXPERIMENTS = 12
_ACCURACY = (CONFIDENCE_LABEL, "Final accuracy (%)")
_CONTRASTS = {
    "test_only": "test minus study",
    "test_only_items": "the same, item effects",
    "main": "Chen et al.'s coefficient",
    "main_items": "the same, item effects",
}


def fit_page(tables: Tables, settings: FitSettings) -> Page:
    """Return the report."""
    finding = "\n\n".join(filter(None, opening(tables, settings)[: 1 + 2 * MOST_EXPERIMENTS]))
    cited = [CHEN, *([] if tables["fits"].empty else SELECTION)]
    page = Page("The testing effect", finding, methods(tables, settings), cited)
    for note in caveats(tables):
        page.note(note)
    experiments = list(tables["items"]["experiment"].unique())
    if len(experiments) > MOST_EXPERIMENTS:
        page.note(f"The figures show the first {MOST_EXPERIMENTS} experiments. The tables hold all {len(experiments)}.")
    experiments = experiments[:MOST_EXPERIMENTS]
    _behaviour(page, tables, experiments, settings)
    for number, experiment in enumerate(experiments, start=1):
        if not ranking(tables, experiment).empty:
            _ModelSection(page, tables, experiment, settings, suffix=f"-{number}" * (len(experiments) > 1)).add()
    _statistics(page, tables, settings)
    _exclusions(page, tables["participants"], experiments)
    return page


@contextmanager
def _panels(
    page: Page, name: str, caption: str, titles: Sequence[str], x: str, y: str, *, columns: int = 3, height: float = 2.7
) -> Iterator[Any]:
    """Yield a titled panel for each title. They share the labels `x` and `y`, a vertical scale and any legend."""
    across = min(len(titles), columns)
    down = -(-len(titles) // across)
    size = (min(8.5, 2.6 + 2.8 * across), 0.7 + height * down)
    with page.figure(name, caption, size=size, nrows=down, ncols=across, squeeze=False, sharey=True) as (figure, grid):
        panels = grid.ravel()
        for panel, title in zip(panels, titles, strict=False):
            panel.set_title(title, fontsize=9)
        for panel in panels[len(titles) :]:
            panel.remove()
        yield panels[: len(titles)]
        figure.supxlabel(x, fontsize=9.5)
        figure.supylabel(y, fontsize=9.5)
        marks, labels = panels[0].get_legend_handles_labels()
        if marks:
            figure.legend(marks, labels, loc="outside upper center", ncols=2 if across == 1 and len(marks) > 3 else 3)


def _short(text: str, width: int = 26) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _means(
    tables: Tables, experiment: str, settings: FitSettings, source: str, quantity: str = "final"
) -> pd.DataFrame:
    means = of_experiment(tables, "cell_means", experiment)
    return means[
        (means["source"] == source) & (means["quantity"] == quantity) & (means["filter"] == settings.item_filter)
    ]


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
        labels = [f"Experiment {_short(row.experiment)}: {_CONTRASTS[row.analysis]}" for row in rows.itertuples()]
        caption = f"The two contrasts, from mixed models of {FILTERS[settings.item_filter]}."
        with page.figure("contrasts", caption, size=(8.5, 0.8 + 0.28 * len(rows))) as (_, axes):
            draw.contrasts(axes, rows, labels)

    titles = [f"Experiment {_short(name)}" for name in experiments]
    caption = "Final accuracy by what happened in practice: mean ± SE over people (Chen et al.'s Figures 2 and 3)."
    with _panels(page, "accuracy", caption, titles, *_ACCURACY) as panels:
        for panel, experiment in zip(panels, experiments, strict=True):
            cells(panel, _means(tables, experiment, settings, "observed"))
            panel.set_ylim(0, 104)
    means = tables["cell_means"]
    whole = means[(means["source"] == "observed") & means["confidence"].isna()]
    whole = whole.assign(mean=100 * whole["mean"]).pivot(index=["experiment", "filter"], columns="cell", values="mean")
    page.table(whole.reset_index(), "Final accuracy in per cent, over all confidence levels.", digits=1)

    if "feedback_differences" in tables:
        pairs = list(tables["feedback_differences"].groupby(["experiment", "experiment_without"]))[:MOST_EXPERIMENTS]
        titles = [f"Experiment {_short(shown, 10)} minus {_short(hidden, 10)}" for (shown, hidden), _ in pairs]
        caption = (
            "Final accuracy with feedback minus without, pooled over items (Chen et al.'s Supplementary Figure 2)."
        )
        with _panels(page, "feedback", caption, titles, CONFIDENCE_LABEL, "Gain from feedback (points)") as panels:
            for panel, (_, pair) in zip(panels, pairs, strict=True):
                cells(panel, pair, column="difference")
                panel.axhline(0, color=GREY, linewidth=0.8)


class _ModelSection:
    """The learning models of one experiment."""

    def __init__(self, page: Page, tables: Tables, experiment: str, settings: FitSettings, suffix: str) -> None:
        self.page, self.tables, self.experiment, self.settings, self.suffix = page, tables, experiment, settings, suffix
        self.ranking = ranking(tables, experiment)
        self.models = {model.name: model for model in settings.chosen_models()}
        self.best = self.ranking.loc[self.ranking["mean_waic"].idxmax(), "model"]
        effects = self.table("testing_effects")
        self.observed = effects[effects["source"] == "observed"].set_index("participant")["effect"]

    def table(self, name: str) -> pd.DataFrame:
        return of_experiment(self.tables, name, self.experiment)

    def panels(self, name: str, *labels: Any, height: float) -> AbstractContextManager[Any]:
        return _panels(self.page, name + self.suffix, *labels, columns=4, height=height)

    def featured(self, *usual: str) -> list[str]:
        """Return the models for a figure: those that the paper shows there, the best, and the user's own."""
        own = [name for name in self.models if name not in MODELS]
        return [name for name in self.models if name in (*usual, self.best, *own[:4])]

    def add(self) -> None:
        self.page.section(
            f"Which learning model fits Experiment {self.experiment}?",
            "A model can fit the choices well and still miss the testing effect, so its fit and its predicted effect "
            f"stand side by side. wAIC depends on the models compared, here {self.ranking['model_set'].iloc[0]}.",
        )
        self.comparison()
        self.predictions()
        self.rates()
        self.individuals()
        if self.settings.full:
            self.robustness()

    def comparison(self) -> None:
        table = self.ranking
        labels = [_short(f"{name}: {self.models[name].description}".removesuffix(": "), 42) for name in table["model"]]
        caption = (
            "Fit and predicted testing effect (Chen et al.'s Figures 4a-b, 5a-b and 8). The blue line and band are the "
            "observed effect and its 95% interval. An orange cross marks a model that predicts the reverse."
        )
        size = (8.5, 1.1 + 0.27 * len(table))
        with self.page.figure(f"comparison{self.suffix}", caption, size=size, ncols=3, sharey=True) as (_, axes):
            draw.comparison(axes, table, labels, one_sample_t(self.observed)[:3])
        shown = table[["model", "mean_waic", "delta_aic", "n_best", "frequency", "protected_exceedance"]].assign(
            mean_waic=table["mean_waic"].round(3),
            protected_exceedance=table["protected_exceedance"].round(3),
            predicted_effect=table["predicted"].round(3),
            misfit_p=table["p"],
            reversed=table["reversed"] == 1,
        )
        shown["delta_aic"], shown["n_best"] = (table[name].round().astype(int) for name in ("delta_aic", "n_best"))
        self.page.table(
            shown.rename(
                columns={"mean_waic": "mean wAIC", "delta_aic": "summed AIC above best", "n_best": "best for"}
            ),
            "Frequency is the estimated share of people that a model describes. Misfit p tests its predicted testing "
            "effect, a proportion, against the observed one.",
        )
        self.page.text(
            "\n\n".join(
                f"Among Models {row.model_set}, the ANOVA on wAIC gives F({row.df}, {row.df_error}) = {row.F:.2f}, "
                f"{format_p(row.p)}{'' if self.settings.preset else ' (Greenhouse-Geisser corrected)'}. "
                f"It does not test the winner: Model {row.best} against the next, Model "
                f"{row.next}, gives {format_p(row.lead_p)} in a paired t test."
                for row in self.table("anova").dropna().itertuples()
            )
        )

    def predictions(self) -> None:
        def means(source: str, quantity: str = "final") -> pd.DataFrame:
            return _means(self.tables, self.experiment, self.settings, source, quantity)

        titles = [f"Model {_short(name, 16)}" for name in self.models]
        caption = "Expected accuracy (lines) over observed means ± SE (Chen et al.'s Figures 4c-i, 5c-i and 8)."
        height = 1.75 if len(titles) > 4 else 2.6
        with self.panels("predictions", caption, titles, *_ACCURACY, height=height) as panels:
            observed = means("observed")
            for panel, name in zip(panels, self.models, strict=True):
                draw.prediction(panel, means(name), observed)

        names = [name for name in self.featured("5", "10", "10p") if len(means(name, "gain"))]
        if not names:  # only a rule has initial weights to gain on
            return
        caption = (
            "What practice added: expected accuracy minus that from the initial weights alone, mean ± SE over people "
            "(Chen et al.'s Figures 7 and 9)."
        )
        titles = [f"Model {_short(name, 16)}" for name in names]
        with self.panels("gains", caption, titles, CONFIDENCE_LABEL, "Gain (percentage points)", height=2.3) as panels:
            for panel, name in zip(panels, names, strict=True):
                cells(panel, means(name, "gain"))
                panel.axhline(0, color=GREY, linewidth=0.8)

    def rates(self) -> None:
        table, fits = self.table("learning_rates"), self.table("fits")
        table = table[table["model"].isin(self.featured("4", "5", "8"))]
        same = list(table[table["items"] == "same"].itertuples())[:8]
        if not same:
            return
        caption = (
            "Each person's testing effect against their learning rate (Chen et al.'s Figure 6). Both come from the "
            "same final answers, so a slope here is partly circular."
        )
        titles = [f"Model {_short(row.model, 12)}, {_short(row.parameter, 12)}" for row in same]
        with self.panels("rates", caption, titles, "Fitted rate", "Test minus study (points)", height=2.1) as panels:
            for panel, row in zip(panels, same, strict=True):
                rate = fits[fits["model"] == row.model].set_index("participant")[row.parameter]
                rate, effect = rate.align(self.observed, join="inner")
                draw.regression(panel, rate, 100 * effect)
        self.page.table(
            table.drop(columns=["experiment", "se", *(["t", "df"] if self.settings.preset else ["chisq"])]),
            "Testing effect (a proportion) per SD of the rate. With held-out items the rate comes from half of a "
            "person's items and the effect from the others, which is not circular but has less power.",
        )

    def individuals(self) -> None:
        fits = self.table("fits")
        if len(self.models) > 1:
            weights = fits.pivot(index="participant", columns="model", values="waic")[list(self.models)]
            caption, size = "Every person's wAIC for every model.", (8.5, 1.1 + 0.19 * len(self.models))
            with self.page.figure(f"individuals{self.suffix}", caption, size=size) as (figure, axes):
                draw.individual_weights(figure, axes, weights.rename(columns=_short))
        rows = []
        for name, own in fits.groupby("model", sort=False):
            free = self.models[str(name)].free
            spreads = (f"{one} {own[one].mean():.2f} ({own[one].std():.2f})".replace(" (nan)", "") for one in free)
            flags = {kind: own[kind].dropna().str.split().explode().value_counts() for kind in ("at_bound", "flat")}
            counts = {kind: ", ".join(f"{one} {n[one]}" for one in free if one in n) for kind, n in flags.items()}
            rows.append({"model": name, "mean (SD)": ", ".join(spreads), **counts})
        self.page.table(
            pd.DataFrame(rows),
            f"Parameters of all {fits['participant'].nunique()} people, and for how many each is at a bound or flat. A "
            "flat parameter can move by a tenth of its range without changing the fit, so its value means little.",
        )

    def robustness(self) -> None:
        variants, table = self.table("comparison_variants"), self.ranking.set_index("model")
        variants = variants[variants["model_set"] == table["model_set"].iloc[0]]
        weights = variants.pivot(index="model", columns="variant", values="mean_waic").round(3).add_prefix("wAIC, ")
        table = (
            table[["cv_delta", "cv_delta_se"]]
            .round()
            .astype("Int64")
            .set_axis(["held-out log-likelihood", "its SE"], axis=1)
        )
        table = table.join(weights)
        if len(largest := self.table("largest_effects")):
            table = table.join(largest.set_index("model")["largest_effect"].round(3))
        self.page.table(
            table.reset_index(),
            f"Cross-validation over {self.settings.folds} folds of items, relative to the best model; mean wAIC under "
            "other choices; and the largest mean testing effect on a grid of parameters shared by everyone "
            "(Chen et al.'s Supplementary Figure 7).",
        )


def _statistics(page: Page, tables: Tables, settings: FitSettings) -> None:
    models = tables["mixed_models"]
    models = models[models["term"].notna() & (models["term"] != "(Intercept)") & (models["method"] != "ML")]
    if models.empty:
        return
    page.section(
        "Mixed models",
        "Estimates are in proportions correct, or log odds for the binary score. mixed_models.csv has each formula.",
    )
    captions = {
        "primary": "Plain contrasts, item effects, and random slopes only for what varies in the rows used.",
        "published": "The models as Chen et al. specified them.",
        "variant": "The test effect under other filters, the binary score, and without the accuracy exclusion.",
    }
    test = ["se", "chisq", "p", "r2_marginal"] if settings.preset else ["ci_low", "ci_high", "t", "df", "p"]
    columns = ["model_id", "term", "estimate", *test, "std_estimate", "n_participants"]
    for role, caption in captions.items():
        rows = models[(models["role"] == role) & ((models["term"] == "test") | (role != "variant"))]
        if len(rows):
            names = {
                "chisq": "χ²",
                "r2_marginal": "marginal R²",
                "n_participants": "people",
                "std_estimate": "standardised",
            }
            page.table(rows[columns].round({"r2_marginal": 3}).rename(columns=names), caption, max_rows=60)
    tests = tables["equivalence"]
    tests = tests[tests["model_id"].str.contains(r"(?:test_only|test_only_items|main|incorrect_vs_study)$")]
    if len(tests):
        shown = tests[["model_id", "std_estimate", "t_lower", "t_upper", "p"]].assign(
            equivalent=tests["equivalent"] == 1
        )
        page.table(shown, f"Is the standardised test effect within ±{tests['bound'].iloc[0]:g}? Two one-sided tests.")


def _exclusions(page: Page, people: pd.DataFrame, experiments: list[str]) -> None:
    page.section("Exclusions", "participants.csv has a row for everyone.")
    titles = [f"Experiment {_short(name)}" for name in experiments]
    with _panels(page, "exclusions", "Final accuracy and the cut.", titles, "", "People", height=1.9) as panels:
        for panel, experiment in zip(panels, experiments, strict=True):
            draw.accuracy(panel, people[people["experiment"] == experiment])
    excluded = people[people["included"] == 0].groupby(["experiment", "exclusion_reason"])["participant"]
    if excluded.ngroups:
        listed = excluded.agg(people="size", who=lambda ids: textwrap.shorten(", ".join(ids), 200, placeholder=" …"))
        page.table(listed.reset_index(), "Who was excluded, under the first reason that applies.")
