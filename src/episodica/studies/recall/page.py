"""The report of `episodica recall`, and the curves that other reports draw too."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.citations import KRAGEL, POLYN
from episodica.report.intervals import means_caption, points_beside_interval
from episodica.report.page import BLUE, GREY, Page, Tables
from episodica.report.recall import add_exclusions, curve_means, draw_curves, sample
from episodica.report.terms import RECALL
from episodica.studies.recall.comparison import add_comparison
from episodica.studies.recall.course import draw_course

_MAX_CATEGORIES = 40


def recall_page(tables: Tables, settings: Mapping[str, Any], finding: str) -> Page:
    """Return the report."""
    subjects = tables["subjects"]
    mixed = subjects["category_factor"].notna().any()
    who = sample(len(subjects), subjects["n_lists"].sum(), tables["exclusions"])
    methods = f"{who} {_methods(settings, mixed)}\n\n{added_methods(tables, settings)}"
    page = Page("Free recall", finding, methods, [KRAGEL, POLYN], RECALL)
    add_comparison(page, tables)
    page.section("What was recalled, and in what order")
    caption = f"{means_caption(len(subjects))} Lag is the distance in the list from one recalled word to the next."
    with page.figure("curves", caption, size=(9, 3), ncols=3) as (_, axes):
        draw_curves(axes, tables)
    draw_course(page, "course", {"": tables})
    if len(tables["categories"]):
        _categories(page, tables)

    page.section(
        "Clustering",
        "A factor is 0.5 without clustering and 1 at most. Where words of a category are studied together, either kind "
        "of clustering raises both factors, so the adjusted scores hold the other kind constant.",
    )
    names = [f"{kind}_{measure}" for measure in ("factor", "z") for kind in ("temporal", "category", "semantic")]
    names = [name for name in names if name in subjects and subjects[name].notna().any()]
    caption = f"{means_caption(len(subjects), dots=True)} The dashed line is chance."
    with page.figure("clustering", caption, size=(7, 3), ncols=2) as (_, axes):
        for ax, measure, chance, label in zip(
            axes, ["factor", "z"], [0.5, 0], ["Factor", "Adjusted score (z)"], strict=True
        ):
            kinds = [name.partition("_")[0] for name in names if name.endswith(measure)]
            for place, kind in enumerate(kinds):
                points_beside_interval(ax, place, subjects[f"{kind}_{measure}"], BLUE)
            ax.axhline(chance, color=GREY, linewidth=1, linestyle="--")
            ax.set_xticks(range(len(kinds)), [kind.capitalize() for kind in kinds])
            ax.set(ylabel=label, xlim=(-0.6, len(kinds) - 0.4))
    tests = tables["group"][tables["group"]["level"] == ""].drop(columns=["level", "p_fdr", "df"])
    page.table(tests.rename(columns={"statistic": "t"}).replace("_", " ", regex=True), "Tests against chance.")
    if subjects["category_crp"].notna().any():
        page.text(f"Of the transitions that could stay in their category, {subjects['category_crp'].mean():.1%} did.")

    add_review(page, tables)
    page.section("Subjects")
    counts = ["n_lists", "n_correct", "n_repeats", "n_intrusions"]
    scores = ["recall_rate", *names]
    page.table(subjects[["subject", *counts, *scores]], "subjects.csv has all rows and columns.", max_rows=12)
    add_exclusions(page, tables["exclusions"])
    return page


def add_review(page: Page, tables: Tables) -> None:
    """Add the responses that were nearly a word of their list, if there are any."""
    if len(review := tables["review"]):
        page.section(
            "Near misses", "To overrule these, edit the column credited in review.csv, and give it as --review."
        )
        page.table(review.drop(columns=["session", "position"]), "Each response and its nearest word.", max_rows=8)


def added_methods(tables: Tables, settings: Mapping[str, Any]) -> str:
    """Return the methods of what the user asked for."""
    sentences = {
        "A response one edit (an insertion, deletion, substitution or swap) from exactly one word that would have been "
        "correct was credited as that word, unless it was itself a studied word.": settings["typed"],
        "Near misses were then reviewed, and the review overruled the automatic scores.": settings["review"],
        "The semantic factor ranked each transition's cosine distance among those to the words not yet recalled, with "
        f"vectors from {Path(settings['embeddings'] or '').name}.": settings["embeddings"],
        "Conditions were compared on each person's mean in each, with errors that are robust by person and a "
        "correction for unequal variances and covariances; contrasts are corrected by Holm's method.": settings["by"],
        "Single words were analysed in a mixed model, logistic for recall, whose t tests and intervals allow for a "
        "small number of people.": "word_model" in tables,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _categories(page: Page, tables: Tables) -> None:
    means = curve_means(tables["categories"], "category").sort_values("mean", ascending=False)
    caption = f"Recall by category. {means_caption(len(tables['subjects']))} The dashed line is the overall rate."
    if len(means) > _MAX_CATEGORIES:
        means = pd.concat([means.head(_MAX_CATEGORIES // 2), means.tail(_MAX_CATEGORIES // 2)])
        caption += f" Only the best and worst {_MAX_CATEGORIES // 2} are shown."
    differs = means.index.isin(tables["group"].query("test == 'category' and p_fdr < 0.05")["level"])
    caption += " Filled dots differ from it, at a false discovery rate of .05." * bool(differs.any())
    with page.figure("categories", caption, size=(9, 3.3)) as (_, ax):
        place = np.arange(len(means))
        ax.axhline(tables["subjects"]["recall_rate"].mean(), color=GREY, linewidth=1, linestyle="--")
        ax.vlines(place, means["ci_low"].clip(0, 1), means["ci_high"].clip(0, 1), color=BLUE, linewidth=1.2)
        ax.scatter(place, means["mean"], facecolor=np.where(differs, BLUE, "white"), edgecolor=BLUE, zorder=3)
        ax.set_xticks(
            place, [name.lower()[:20] for name in means.index], rotation=45, ha="right", rotation_mode="anchor"
        )
        ax.set(ylabel="Probability of recall")


def _methods(settings: Mapping[str, Any], categories: bool) -> str:
    errors = "bridging" if settings["bridge_errors"] else "skipping those into or out of"
    layouts = (
        "redrawing each list's layout from those of the design"
        if settings["category_null"] == "layouts"
        else "shuffling each list's categories"
    )
    nulls = "(after Kragel et al., 2021), made by permuting each list's words"
    if categories:
        nulls = (
            "that keep the other kind of clustering (after Kragel et al., 2021): for the temporal factor by permuting "
            f"words within categories, and for the category factor, in lists that mix categories, by {layouts}"
        )
    return (
        "Each response was matched with its own list, ignoring case and spaces, and scored as correct, a repeat, or an "
        "intrusion from an earlier list of the session or from elsewhere. A word shown twice in a list was credited to "
        f"its {settings['studied_twice']} presentation. Clustering factors (Polyn et al., 2009) used "
        f"transitions between correct recalls, {errors} repeats and intrusions, averaged over {settings['average']}. "
        f"Each factor was expressed as z against {settings['permutations']:,} random sequences {nulls}. Group tests "
        f"were two-sided t tests over subjects, with the Benjamini-"
        f"{'Hochberg' if settings['fdr'] == 'bh' else 'Yekutieli'} correction within positions"
        f"{' and within categories' * bool(categories)}."
    )
