"""The learning models' part of the report of `episodica fit`."""

from contextlib import AbstractContextManager
from typing import Any

import pandas as pd

from episodica.associates.models import BASELINES, MODELS
from episodica.report.associates import CONFIDENCE_LABEL, cells, of_experiment, ranking, set_in_words
from episodica.report.page import GREY, Page, Tables, format_p
from episodica.stats.levels import levels_of
from episodica.stats.paired import one_sample_t
from episodica.studies.fit import figures as draw
from episodica.studies.fit.panels import ACCURACY, means_of, panel_grid, short
from episodica.studies.fit.settings import FitSettings


class ModelSection:
    """The learning models of one experiment."""

    def __init__(self, page: Page, tables: Tables, experiment: str, settings: FitSettings, suffix: str) -> None:
        self.page, self.tables, self.experiment, self.settings, self.suffix = page, tables, experiment, settings, suffix
        self.ranking = ranking(tables, experiment)
        self.models: dict[Any, Any] = {row.model: row for row in self.table("models").fillna("").itertuples()}
        self.gains = self.table("baselines")
        self.best = self.ranking.loc[self.ranking["mean_waic"].idxmax(), "model"]
        effects = self.table("testing_effects")
        self.observed = effects[effects["source"] == "observed"].set_index("participant")["effect"]

    def table(self, name: str) -> pd.DataFrame:
        return of_experiment(self.tables, name, self.experiment)

    def panels(self, name: str, *labels: Any, height: float) -> AbstractContextManager[Any]:
        return panel_grid(self.page, name + self.suffix, *labels, columns=4, height=height)

    def featured(self, *usual: str) -> list[str]:
        """Return the models for a figure: those that the paper shows there, the best, and the user's own."""
        own = [name for name in self.models if name not in MODELS and name not in BASELINES]
        return [name for name in self.models if name in (*usual, self.best, *own[:4])]

    def add(self) -> None:
        self.page.section(
            f"Which learning model fits Experiment {self.experiment}?",
            "A model can fit the answers well and still miss the testing effect, so its fit and its predicted effect "
            "stand side by side. wAIC is a model's share of the evidence, so it depends on the models compared.",
        )
        if len(self.gains):
            self.extensions()
        self.comparison()
        if next(iter(self.models.values())).answers == "options" and self.table("items")["confidence_level"].count():
            self.predictions()
        self.rates()
        self.individuals()
        if self.settings.full:
            self.robustness()

    def extensions(self) -> None:
        self.page.note(
            "The recall readout, learning from what was retrieved, and forgetting are our own extensions. They are not "
            "Chen et al.'s, and have not been published."
        )
        names = [name for name in self.models if name not in BASELINES]
        caption = (
            "Held-out log-likelihood above each baseline, summed over people, with 95% intervals. The learning models "
            "know which practice tests succeeded, which alone says much about an item, so the second panel is the "
            "harder test. They also know any options chosen and ratings, as does Model 1, which learns nothing."
        )
        size = (8.5, 1.2 + 0.25 * len(names))
        with self.page.figure(f"baselines{self.suffix}", caption, size=size, ncols=2, sharey=True) as (_, panels):
            for panel, (baseline, about) in zip(panels, BASELINES.items(), strict=True):
                draw.gains(panel, self.gains[self.gains["baseline"] == baseline].set_index("model").loc[names])
                panel.set_title(about.capitalize(), fontsize=9)
        shown = self.gains[self.gains["model"].isin(names)].drop(columns="experiment")
        shown = shown.rename(columns={"cv_gain": "gain", "n_better": "better for", "n": "of people"})
        self.page.table(shown, "The same, with paired t tests over people.", digits=1, max_rows=60)

        means = self.table("predicted_means").fillna({"level": ""})
        levels = levels_of(means["level"])[:8]
        best = self.ranking[self.ranking["model"].isin(names)].nlargest(3, "cv_loglik")["model"]
        caption = "Observed accuracy (mean ± SE over people), and that expected by the models that predict best."
        titles = [short(level) for level in levels]
        with self.panels("expected", caption, titles, "Practice", ACCURACY[1], height=2.6) as panels:
            for panel, level in zip(panels, levels, strict=True):
                draw.expected(panel, means[means["level"] == level], list(best))

    def comparison(self) -> None:
        table = self.ranking
        labels = [short(f"{name}: {self.models[name].description}".removesuffix(": "), 42) for name in table["model"]]
        caption = (
            "Fit and predicted testing effect (Chen et al.'s Figures 4a-b, 5a-b and 8). The blue line and band are the "
            "observed effect and its 95% interval."
        ) + " An orange cross marks a model that predicts the reverse." * bool((table["reversed"] == 1).any())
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
            shown,
            "Frequency is the estimated share of people that a model describes. Misfit p tests its predicted testing "
            "effect, a proportion, against the observed one.",
        )
        self.page.text(
            "\n\n".join(
                f"Among Models {set_in_words(row.model_set)}, the ANOVA on wAIC gives "
                f"F({row.df}, {row.df_error}) = {row.F:.2f}, "
                f"{format_p(row.p)}{'' if self.settings.preset else ' (Greenhouse-Geisser corrected)'}. "
                f"It does not test the winner: Model {row.best} against the next, Model "
                f"{row.next}, gives {format_p(row.lead_p)} in a paired t test."
                for row in self.table("anova").dropna().itertuples()
            )
        )

    def predictions(self) -> None:
        def means(source: str, quantity: str = "final") -> pd.DataFrame:
            return means_of(self.tables, self.experiment, self.settings, source, quantity)

        titles = [f"Model {short(name, 16)}" for name in self.models]
        caption = "Expected accuracy (lines) over observed means ± SE (Chen et al.'s Figures 4c-i, 5c-i and 8)."
        height = 1.75 if len(titles) > 4 else 2.6
        with self.panels("predictions", caption, titles, *ACCURACY, height=height) as panels:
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
        titles = [f"Model {short(name, 16)}" for name in names]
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
        titles = [f"Model {short(row.model, 12)}, {short(row.parameter, 12)}" for row in same]
        with self.panels("rates", caption, titles, "Fitted rate", "Test minus study (points)", height=2.1) as panels:
            for panel, row in zip(panels, same, strict=True):
                rate = fits[fits["model"] == row.model].set_index("participant")[row.parameter]
                rate, effect = rate.align(self.observed, join="inner")
                draw.regression(panel, rate, 100 * effect)
        self.page.table(
            table.drop(columns=["experiment", "se", *(["t", "df"] if self.settings.preset else ["chisq"])]).replace(
                {"items": {"held_out": "held out"}}
            ),
            "Testing effect (a proportion) per SD of the rate. With held-out items the rate comes from half of a "
            "person's items and the effect from the others, which is not circular but has less power.",
        )

    def individuals(self) -> None:
        fits = self.table("fits")
        if len(self.models) > 1:
            weights = fits.pivot(index="participant", columns="model", values="waic")[list(self.models)]
            caption, size = "Every person's wAIC for every model.", (8.5, 1.1 + 0.19 * len(self.models))
            with self.page.figure(f"individuals{self.suffix}", caption, size=size) as (figure, axes):
                draw.individual_weights(figure, axes, weights.rename(columns=short))
        rows = []
        for name, own in fits.groupby("model", sort=False):
            free = self.models[name].free.split()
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
        table = table[["cv_delta", "cv_delta_se"]].round().astype("Int64")
        table = table.join(weights)
        if len(largest := self.table("largest_effects")):
            table = table.join(largest.set_index("model")["largest_effect"].round(3))
        self.page.table(
            table.reset_index(),
            f"Cross-validation over {self.settings.folds} folds of items, relative to the best model; mean wAIC under "
            "other choices; and the largest mean testing effect on a grid of parameters shared by everyone "
            "(Chen et al.'s Supplementary Figure 7).",
        )
