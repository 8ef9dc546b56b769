"""What the reports on free recall share: the finding, the curves and the exclusions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.recall.exclusions import counted, losses
from episodica.report.intervals import mean_and_interval
from episodica.report.page import BLUE, Page, Tables, format_p
from episodica.stats.paired import one_sample_t

_MAX_LAG = 5


def recall_finding(tables: Tables, notes: Sequence[str] = ()) -> str:
    """Return the result in a few plain sentences, and then what was left out and the `notes`."""
    subjects, tests = tables["subjects"], tables["group"].set_index("test")
    who, lists = counted(len(subjects), "subject"), counted(subjects["n_lists"].sum(), "list")
    sentences = [f"{who} recalled {mean_and_interval(subjects['recall_rate'], '.1%', f' of the words in {lists}')}."]
    for kind, how in [("temporal", "by order of study"), ("category", "by category")]:
        if f"{kind}_factor" not in tests.index:
            continue
        factor = mean_and_interval(subjects[f"{kind}_factor"], ".3f")
        z = tests.loc[f"{kind}_z"] if f"{kind}_z" in tests.index else None
        if z is None or np.isnan(z["p"]):
            sentences.append(f"The {kind} factor is {factor}, where chance is 0.5.")
        else:
            reliable = "clustered" if z["mean"] > 0 else "avoided clustering"
            verdict = reliable if z["p"] < 0.05 else "did not cluster reliably"
            test = f"t({z['df']:.0f}) = {z['statistic']:.1f}, {format_p(z['p'])}"
            size = f"the {kind} factor is {factor}, and against random orders z = {z['mean']:.2f}, {test}"
            sentences.append(f"Recall {verdict} {how}: {size}.".replace(" -", " −"))
    if "semantic_factor" in tests.index:
        own = tests.loc["semantic_factor"]
        test = "" if np.isnan(own["p"]) else f" (t({own['df']:.0f}) = {own['statistic']:.1f}, {format_p(own['p'])})"
        factor = mean_and_interval(subjects["semantic_factor"], ".3f")
        sentences.append(f"The semantic factor is {factor}, where chance is 0.5{test}.")
    lost = left_out(tables["exclusions"]) if "exclusions" in tables else ""
    return "\n\n".join(filter(None, [" ".join(sentences), lost, " ".join(notes)]))


def left_out(exclusions: pd.DataFrame) -> str:
    return losses(exclusions) or "No subject, session or list was left out."


def sample(subjects: int, lists: int | None, exclusions: pd.DataFrame) -> str:
    """Return the first sentences of a methods paragraph."""
    lost = left_out(exclusions).replace("Left out:", "We left out").removesuffix(" See exclusions.csv.")
    return f"We analysed {counted(lists, 'list') if lists else 'the recalls'} of {counted(subjects, 'subject')}. {lost}"


def draw_curves(axes: Any, tables: Tables, colour: str = BLUE, label: str | None = None) -> None:
    """Draw the serial position curve, first recall and lag-CRP, as far as there are axes. Call it for each group."""
    panels = [
        ("serial_position", "position", "Serial position curve", "Serial position", "Probability of recall"),
        ("first_recall", "position", "First recall", "Serial position", "Probability of first recall"),
        ("lag_crp", "lag", "Lag-CRP", "Lag (positions)", "Conditional probability"),
    ]
    for ax, (name, by, title, x_label, y_label) in zip(axes, panels, strict=False):
        draw_curve(ax, tables[name], by, colour, label)
        ax.set(title=title, xlabel=x_label, ylabel=y_label)


def draw_curve(ax: Any, table: pd.DataFrame, by: str, colour: str = BLUE, label: str | None = None) -> None:
    """Draw the mean over subjects of a probability, or of `mean_irt`, with its 95% interval."""
    from matplotlib.ticker import MaxNLocator

    timed = "mean_irt" in table
    means = curve_means(table, by, "mean_irt" if timed else "probability")
    means = means.reindex(range(-_MAX_LAG, _MAX_LAG + 1)) if by == "lag" else means
    band = means.clip(0, 1.5 * means["mean"].max() if timed else 1)
    ax.fill_between(band.index, band["ci_low"], band["ci_high"], color=colour, alpha=0.2, lw=0, label="_95% interval")
    ax.plot(means["mean"], color=colour, marker="o", markersize=3.5, label=label)
    ax.update_datalim([(1, 0)])
    ax.autoscale_view()
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=by != "distance"))


def add_exclusions(page: Page, exclusions: pd.DataFrame) -> None:
    """Add the section that totals what was left out."""
    page.section("Exclusions", "" if len(exclusions) else "Nothing was left out.")
    if len(exclusions):
        totals = exclusions.groupby(["what", "reason"]).agg(count=("count", "sum"), subjects=("subject", "nunique"))
        page.table(totals.reset_index(), "exclusions.csv lists them by subject and session.")


def curve_means(table: pd.DataFrame, by: str, value: str = "probability") -> pd.DataFrame:
    tests = {level: one_sample_t(values)[:3] for level, values in table.groupby(by)[value]}
    return pd.DataFrame.from_dict(tests, orient="index", columns=["mean", "ci_low", "ci_high"], dtype=float)
