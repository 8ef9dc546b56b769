"""The report of `episodica recall`, and the curves that other reports draw too."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.recall.exclusions import counted, losses
from episodica.report.citations import KRAGEL, POLYN
from episodica.report.intervals import points_beside_interval
from episodica.report.page import BLUE, GREY, Page, Tables, format_p
from episodica.report.synthetic import SYNTHETIC, is_synthetic
from episodica.stats.paired import one_sample_t

_MAX_LAG = 5
_MAX_CATEGORIES = 40


def recall_finding(tables: Tables, notes: Sequence[str] = ()) -> str:
    """Return the result in a few plain sentences, and then what was left out and the `notes`."""
    subjects, tests = tables["subjects"], tables["group"].set_index("test")
    who = f"{len(subjects)} {'synthetic ' * is_synthetic(subjects['subject'])}subject{'s' * (len(subjects) != 1)}"
    lists = counted(subjects["n_lists"].sum(), "list")
    sentences = [f"{who} recalled {subjects['recall_rate'].mean():.1%} of the words in {lists}."]
    for kind, how in [("temporal", "by order of study"), ("category", "by category")]:
        if f"{kind}_factor" not in tests.index:
            continue
        factor = f"{kind} factor {tests.at[f'{kind}_factor', 'mean']:.3f}"
        z = tests.loc[f"{kind}_z"] if f"{kind}_z" in tests.index else None
        if z is None or np.isnan(z["p"]):
            sentences.append(f"The {factor.replace('factor', 'factor is')}, where chance is 0.5.")
        else:
            verdict = (
                "did not cluster reliably" if z["p"] >= 0.05 else "clustered" if z["mean"] > 0 else "avoided clustering"
            )
            test = f"t({z['df']:.0f}) = {z['statistic']:.1f}, {format_p(z['p'])}"
            sentences.append(f"Recall {verdict} {how} ({factor}; adjusted z {z['mean']:.2f}, {test}).")
    lost = losses(tables["exclusions"]) if "exclusions" in tables else ""
    return "\n\n".join(filter(None, [" ".join(sentences), lost, " ".join(notes)]))


def recall_page(tables: Tables, settings: Mapping[str, Any], finding: str) -> Page:
    """Return the report."""
    subjects = tables["subjects"]
    page = Page("Free recall", finding, _methods(settings), [KRAGEL, POLYN])
    if is_synthetic(subjects["subject"]):
        page.note(SYNTHETIC)
    page.section("What was recalled, and in what order")
    caption = (
        "Means over subjects with 95% intervals. Lag is the distance in the list from one recalled word to the next."
    )
    with page.figure("curves", caption, size=(9, 3), ncols=3) as (_, axes):
        draw_curves(axes, tables)
    if len(tables["categories"]):
        _categories(page, tables)

    page.section(
        "Clustering",
        "A factor is 0.5 without clustering and 1 at most. Where words of a category are studied together, either kind "
        "of clustering raises both factors, so the adjusted scores hold the other kind constant.",
    )
    kinds = [kind for kind in ("temporal", "category") if subjects[f"{kind}_factor"].notna().any()]
    with page.figure("clustering", "One dot per subject; means with 95% intervals.", size=(7, 3), ncols=2) as (_, axes):
        for ax, measure, chance, label in zip(
            axes, ["factor", "z"], [0.5, 0], ["Factor", "Adjusted score (z)"], strict=True
        ):
            for place, kind in enumerate(kinds):
                points_beside_interval(ax, place, subjects[f"{kind}_{measure}"], BLUE)
            ax.axhline(chance, color=GREY, linewidth=1, linestyle="--")
            ax.set_xticks(range(len(kinds)), [kind.capitalize() for kind in kinds])
            ax.set(ylabel=label, xlim=(-0.6, len(kinds) - 0.4))
    tests = tables["group"][tables["group"]["level"] == ""].drop(columns=["level", "p_fdr", "df"])
    page.table(tests.rename(columns={"statistic": "t"}).replace("_", " ", regex=True), "Tests against chance.")

    page.section("Subjects")
    counts = ["n_lists", "n_correct", "n_repeats", "n_intrusions"]
    scores = ["recall_rate", *(f"{kind}_{measure}" for measure in ("factor", "z") for kind in kinds)]
    page.table(subjects[["subject", *counts, *scores]], "subjects.csv has all rows and columns.", max_rows=12)
    add_exclusions(page, tables["exclusions"])
    return page


def draw_curves(axes: Any, tables: Tables, colour: str = BLUE, label: str | None = None) -> None:
    """Draw the serial position curve, first recall and lag-CRP on three axes. Call it again to add another group."""
    from matplotlib.ticker import MaxNLocator

    near = tables["lag_crp"][tables["lag_crp"]["lag"].abs() <= _MAX_LAG]
    panels = [
        (tables["serial_position"], "position", "Serial position curve", "Serial position", "Probability of recall"),
        (tables["first_recall"], "position", "First recall", "Serial position", "Probability of first recall"),
        (near, "lag", "Lag-CRP", "Lag (positions)", "Conditional probability"),
    ]
    for ax, (table, by, title, x_label, y_label) in zip(axes, panels, strict=True):
        means = _means(table, by)
        means = means.reindex(range(-_MAX_LAG, _MAX_LAG + 1)) if by == "lag" else means
        ax.fill_between(
            means.index, means["ci_low"].clip(0, 1), means["ci_high"].clip(0, 1), color=colour, alpha=0.2, linewidth=0
        )
        ax.plot(means["mean"], color=colour, marker="o", markersize=3.5, label=label)
        ax.update_datalim([(1, 0)])
        ax.autoscale_view()
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.set(title=title, xlabel=x_label, ylabel=y_label)


def add_exclusions(page: Page, exclusions: pd.DataFrame) -> None:
    """Add the section that totals what was left out."""
    page.section("Exclusions", "" if len(exclusions) else "Nothing was left out.")
    if len(exclusions):
        totals = exclusions.groupby(["what", "reason"]).agg(count=("count", "sum"), subjects=("subject", "nunique"))
        page.table(totals.reset_index(), "exclusions.csv lists them by subject and session.")


def _means(table: pd.DataFrame, by: str) -> pd.DataFrame:
    tests = {level: one_sample_t(values)[:3] for level, values in table.groupby(by)["probability"]}
    return pd.DataFrame.from_dict(tests, orient="index", columns=["mean", "ci_low", "ci_high"], dtype=float)


def _categories(page: Page, tables: Tables) -> None:
    means = _means(tables["categories"], "category").sort_values("mean", ascending=False)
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
