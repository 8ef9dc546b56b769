"""The report of `episodica recall`, and the curves that other reports draw too."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.citations import KRAGEL, POLYN
from episodica.report.intervals import points_beside_interval
from episodica.report.page import BLUE, GREY, Page, Tables
from episodica.report.recall import add_exclusions, curve_means, draw_curves
from episodica.studies.recall.comparison import add_comparison
from episodica.studies.recall.course import draw_course

_MAX_CATEGORIES = 40


def recall_page(tables: Tables, settings: Mapping[str, Any], finding: str) -> Page:
    """Return the report."""
    subjects = tables["subjects"]
    page = Page("Free recall", finding, f"{_methods(settings)}\n\n{added_methods(tables, settings)}", [KRAGEL, POLYN])
    add_comparison(page, tables)
    page.section("What was recalled, and in what order")
    caption = (
        "Means over subjects with 95% intervals. Lag is the distance in the list from one recalled word to the next."
    )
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
    with page.figure("clustering", "One dot per subject; means with 95% intervals.", size=(7, 3), ncols=2) as (_, axes):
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
        page.table(review.drop(columns=["session", "position"]), max_rows=8)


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
    caption = "Recall by category. Filled dots differ from the subjects' overall rate (dashed; FDR-corrected p < .05)."
    if len(means) > _MAX_CATEGORIES:
        means = pd.concat([means.head(_MAX_CATEGORIES // 2), means.tail(_MAX_CATEGORIES // 2)])
        caption += f" Only the best and worst {_MAX_CATEGORIES // 2} are shown."
    differs = means.index.isin(tables["group"].query("test == 'category' and p_fdr < 0.05")["level"])
    with page.figure("categories", caption, size=(9, 3.3)) as (_, ax):
        place = np.arange(len(means))
        ax.axhline(tables["subjects"]["recall_rate"].mean(), color=GREY, linewidth=1, linestyle="--")
        ax.vlines(place, means["ci_low"].clip(0, 1), means["ci_high"].clip(0, 1), color=BLUE, linewidth=1.2)
        ax.scatter(place, means["mean"], facecolor=np.where(differs, BLUE, "white"), edgecolor=BLUE, zorder=3)
        ax.set_xticks(
            place, [name.lower()[:20] for name in means.index], rotation=45, ha="right", rotation_mode="anchor"
        )
        ax.set(ylabel="Probability of recall")


def _methods(settings: Mapping[str, Any]) -> str:
    errors = "bridging" if settings["bridge_errors"] else "skipping those into or out of"
    layouts = (
        "redrawing each list's layout from those of the design"
        if settings["category_null"] == "layouts"
        else "shuffling each list's categories"
    )
    return (
        "Each response was matched with its own list, ignoring case and spaces, and scored as correct, a repeat, or an "
        "intrusion from an earlier list of the session or from elsewhere. A word shown twice in a list was credited to "
        f"its {settings['studied_twice']} presentation. Temporal and category factors (Polyn et al. 2009) used "
        f"transitions between correct recalls, {errors} repeats and intrusions, averaged over {settings['average']}. "
        "The category factor used the lists that mix categories. "
        f"Each factor was expressed as z against {settings['permutations']:,} random sequences that keep the other "
        "kind of clustering (after Kragel et al. 2021): for the temporal factor by permuting words within categories, "
        f"and for the category factor by {layouts}. Group tests are two-sided t tests over subjects, with the "
        f"Benjamini-{'Hochberg' if settings['fdr'] == 'bh' else 'Yekutieli'} correction within positions and within "
        "categories."
    )
