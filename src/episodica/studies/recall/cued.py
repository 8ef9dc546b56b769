"""The tables, finding and report of cued recall, which has no order of recall to measure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.recall.curves import serial_position_curve
from episodica.recall.exclusions import counted
from episodica.recall.scoring import LIST_KEY, Scored, subject_counts
from episodica.report.intervals import mean_and_interval, means_caption, points_beside_interval
from episodica.report.page import BLUE, Page, Tables
from episodica.report.recall import add_exclusions, curve_means, left_out, sample
from episodica.studies.recall.comparison import add_comparison
from episodica.studies.recall.page import add_review, added_methods

_METHODS = (
    "Each probe was scored by its first response, ignoring case, spaces and sounds that are not words. That response "
    "was correct if it was the other word of the pair. Otherwise it was a pass, or an intrusion: a word of the same "
    "list, of an earlier list of the session, or any other. A probe without a response counted as not recalled."
)
_KINDS = {"n_correct": "Correct", "n_intrusions": "Intrusion", "n_passes": "Pass", "n_silent": "None"}


def cued_tables(scored: Scored) -> dict[str, pd.DataFrame]:
    """Return the subjects, their first responses, and recall by the position of the pair."""
    recalls = scored.recalls
    subjects = subject_counts(scored).assign(temporal_factor=np.nan, category_factor=np.nan)
    if "response_time" in recalls:
        seconds = recalls[recalls["outcome"] == "correct"].groupby("subject")["response_time"].mean()
        subjects["first_response_time"] = subjects["subject"].map(seconds)
    shown = recalls[[*LIST_KEY, "position", "cue", "item"]]
    return {
        "subjects": subjects,
        "recalls": shown.assign(
            outcome=recalls["outcome"].astype(str), study_position=recalls["pair_position"].astype("Int64")
        ),
        "serial_position": serial_position_curve(scored),
    }


def cued_finding(tables: Tables, notes: Sequence[str]) -> str:
    """Return the result in two sentences, and then what was left out and the `notes`."""
    subjects = tables["subjects"]
    total = subjects[["n_words", *_KINDS]].sum()
    rate = mean_and_interval(subjects["recall_rate"], ".1%", f" of {counted(total['n_words'], 'probe')} correctly")
    result = (
        f"{counted(len(subjects), 'subject')} answered {rate}. First responses: {total['n_correct']:,} correct, "
        f"{counted(total['n_intrusions'], 'intrusion')}, {total['n_passes']:,} passed and {total['n_silent']:,} silent."
    )
    return "\n\n".join(filter(None, [result, left_out(tables["exclusions"]), " ".join(notes)]))


def cued_page(tables: Tables, settings: Mapping[str, Any], finding: str) -> Page:
    """Return the report."""
    from matplotlib.ticker import MaxNLocator

    subjects = tables["subjects"]
    who = sample(len(subjects), subjects["n_lists"].sum(), tables["exclusions"])
    page = Page("Cued recall", finding, f"{who} {_METHODS}\n\n{added_methods(tables, settings)}".strip())
    add_comparison(page, tables)
    page.section("First responses")
    caption = means_caption(len(subjects), dots=True)
    with page.figure("responses", caption, size=(9, 3), ncols=2) as (_, (kinds, curve)):
        for place, name in enumerate(_KINDS):
            points_beside_interval(kinds, place, subjects[name] / subjects["n_words"], BLUE)
        kinds.set_xticks(range(len(_KINDS)), list(_KINDS.values()))
        kinds.set(xlabel="First response", ylabel="Share of probes", ylim=(-0.02, 1.02))
        means = curve_means(tables["serial_position"], "position").clip(0, 1)
        curve.fill_between(means.index, means["ci_low"], means["ci_high"], color=BLUE, alpha=0.2, linewidth=0)
        curve.plot(means["mean"], color=BLUE, marker="o", markersize=3.5)
        curve.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        curve.set(xlabel="Position of the pair", ylabel="Probability of recall", ylim=(-0.02, 1.02))
    add_review(page, tables)
    page.section("Subjects")
    shown = subjects[["subject", "n_lists", "n_words", *_KINDS, "recall_rate"]]
    page.table(shown, "subjects.csv has all rows and columns.", max_rows=12)
    add_exclusions(page, tables["exclusions"])
    return page
