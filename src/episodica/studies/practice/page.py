"""The report of `episodica practice`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from episodica.report.citations import LEABRA, ZHENG
from episodica.report.hippocampus import SCORING, VARIANTS, changes_sentence, printed
from episodica.report.intervals import means_caption, points_and_interval
from episodica.report.page import BLACK, BLUE, VERMILION, Page, Tables, format_p, with_interval
from episodica.report.synthetic import simulated_subjects


def _practice_finding(tables: Tables) -> str:
    sentences = [f"In {simulated_subjects(tables['subjects']['run'].nunique())}:"]
    for row in tables["effects"].itertuples():
        lead = "With" if row.variant == "theremin" else "Without"
        test = "" if np.isnan(row.p) else f", {format_p(row.p)}"
        size = with_interval(100 * row.effect, 100 * row.ci_low, 100 * row.ci_high, "+.1f", " points")
        sentences.append(f"{lead} error-driven learning in CA3, recall after practice minus restudy is {size}{test}.")
    return "\n\n".join(sentences)


def practice_summary(tables: Tables) -> str:
    return printed(tables["means"], _practice_finding(tables))


def practice_page(tables: Tables, settings: Mapping[str, Any]) -> Page:
    methods = (
        f"We simulated the {settings['size']} hippocampus of Zheng et al. (2022) with Episodica. Each of "
        f"{simulated_subjects(tables['subjects']['run'].nunique())} studied {settings['pairs']} pairs once. Copies "
        "then had one epoch of retrieval practice with feedback, or of restudy, and a final test. The context drifted "
        "by 10% before each. To remove error-driven learning in CA3, the mossy fibres were on from the first "
        "quarter. The kinds of practice were compared by paired t tests. "
        f"{SCORING}{changes_sentence(settings)}"
    )
    page = Page("Retrieval practice against restudy", _practice_finding(tables), methods, [ZHENG, LEABRA], VARIANTS)
    page.section("Final recall", "All data on this page are simulated.")
    caption = means_caption(tables["subjects"]["run"].nunique(), dots=True)
    caption += " Diamonds: Zheng et al. (2022), small network, 100 pairs."
    with page.figure("recall", caption, size=(6.5, 3.4)) as (_, axes):
        cells = tables["subjects"].groupby(["variant", "condition"])["correct"]
        places = [number // 2 + 0.38 * (number % 2 - 0.5) for number in range(len(cells))]
        for x, row in zip(places, tables["means"].itertuples(), strict=True):
            colour, label = BLUE if row.condition == "practice" else VERMILION, str(row.condition) if x < 0.5 else ""
            points_and_interval(axes, x, cells.get_group((row.variant, row.condition)), colour, label)
        axes.plot(np.add(places, 0.15), tables["means"]["published"], "D", color=BLACK, markersize=4, label="published")
        axes.set_xticks([0, 1], tables["means"]["variant"].unique())
        axes.set_ylabel("Recalled (proportion)")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    page.table(tables["means"], "Proportion recalled, with standard errors.")
    page.table(tables["effects"], "Practice minus restudy.")
    return page
