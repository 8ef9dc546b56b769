"""The report of `episodica abac`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from episodica.report.citations import LEABRA, ZHENG
from episodica.report.hippocampus import SCORING, VARIANTS, changes_sentence, printed
from episodica.report.intervals import mean_and_interval
from episodica.report.page import BLUE, GREY, VERMILION, Page, Tables
from episodica.report.synthetic import simulated_subjects

DESIGN = ["variant", "size", "pairs"]
_MEASURES = {"ab_memory": "AB recalled at the end (proportion)", "epochs": "Time to learn both lists (epochs)"}
_MOST_CURVES, _MOST_NAMED = 12, 6


def _label(cell: Any) -> str:
    return "{}, {}, {} pairs".format(*cell)


def _abac_finding(tables: Tables) -> str:
    cells, who = tables["subjects"].groupby(DESIGN, sort=False), simulated_subjects(tables["subjects"]["run"].nunique())
    kept = [f"{_label(cell)}: {mean_and_interval(own['ab_memory'], '.0%')}" for cell, own in cells]
    text = f"After learning a second list (AC) with the same cues, {who} still recall this much of the first (AB)."
    text += "".join(f"\n\n{line}." for line in kept[:_MOST_NAMED]) + " means.csv has the rest." * (
        len(kept) > _MOST_NAMED
    )
    z = tables["means"]["z"].dropna()
    if z.empty:
        return text
    return f"{text}\n\n{(z.abs() <= 3).sum()} of {len(z)} means lie within three standard errors of the published ones."


def abac_summary(tables: Tables) -> str:
    return printed(tables["means"], _abac_finding(tables))


def abac_page(tables: Tables, settings: Mapping[str, Any]) -> Page:
    own = settings["circuit"] == "theremin"
    network = "hippocampus of Zheng et al. (2022)" if own else f"{tables['subjects']['variant'].iloc[0]} network"
    methods = (
        f"We simulated the {network} with Episodica, with "
        f"{simulated_subjects(tables['subjects']['run'].nunique())} in each cell, each with new patterns and weights. "
        f"Lists had {' or '.join(map(str, settings['pairs']))} pairs. "
        f"It learned list AB until recall was perfect, or for {settings['max_epochs'] // 2} epochs, and then list AC "
        f"until recall was perfect, or up to {settings['max_epochs']} epochs in all. "
        f"{SCORING}{changes_sentence(settings)}"
    )
    page = Page("AB-AC interference in the hippocampus", _abac_finding(tables), methods, [ZHENG, LEABRA], VARIANTS)
    cells = list(tables["subjects"].groupby(DESIGN, sort=False))
    labels = [_label(cell) for cell, _ in cells]
    page.section("Memory and learning time", "All data on this page are simulated.")
    published = tables["means"]["published"].notna().any()
    caption = "Means" + " ± SE" * bool(tables["means"]["se"].notna().any()) + "."
    caption += " The published ones are from Figure 4 of Zheng et al. (2022)." * bool(published)
    with page.figure("means", caption, size=(8.5, 1.3 + 0.32 * len(cells)), ncols=2, sharey=True) as (figure, panels):
        for axes, (measure, title) in zip(panels, _MEASURES.items(), strict=True):
            means, places = tables["means"][tables["means"]["measure"] == measure], np.arange(len(cells))
            axes.errorbar(means["mean"], places - 0.14, xerr=means["se"], fmt="o", color=BLUE, label="ours")
            if published:
                theirs = {"xerr": means["published_se"], "fmt": "s", "color": GREY, "label": "published"}
                axes.errorbar(means["published"], places + 0.14, **theirs)
            axes.set(xlabel=title, xlim=(0, 1.03 * (1 if measure == "ab_memory" else settings["max_epochs"])))
            axes.set_yticks(places, labels)
            axes.set_ylim(len(cells) - 0.4, -0.6)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    table = tables["means"].replace({"measure": {"ab_memory": "AB recalled"}})
    page.table(table, "z is the difference from the published mean, in standard errors." * ("z" in table), max_rows=200)

    page.section("Learning curves")
    shown = min(len(cells), _MOST_CURVES)
    columns, rows = min(shown, 3), -(-shown // 3)
    caption = "Mean recall after each epoch. A subject that has finished a list keeps its last value." + (
        f" The first {shown} cells are shown; curves.csv has all." if shown < len(cells) else ""
    )
    layout = {"nrows": rows, "ncols": columns, "squeeze": False, "sharey": True}
    with page.figure("curves", caption, size=(8.5, 0.8 + 2.1 * rows), **layout) as (figure, panels):
        for axes, label, (_, curves) in zip(
            panels.flat, labels, tables["curves"].groupby(DESIGN, sort=False), strict=False
        ):
            on_ab = curves["trained"] == "ab"
            ab_epochs = on_ab.groupby(curves["run"]).transform("sum")
            aligned = curves.assign(epoch=curves["epoch"].where(on_ab, curves["epoch"] - ab_epochs + ab_epochs.max()))
            for name, title, colour in (("ab", "AB", BLUE), ("ac", "AC", VERMILION), ("lure", "never studied", GREY)):
                values = aligned.pivot_table(f"{name}_memory", "epoch", "run").ffill()
                axes.plot(values.mean(axis=1), marker=".", color=colour, label=title)
            axes.axvline(ab_epochs.max(), color=GREY, linewidth=0.8, linestyle=":")
            axes.set_title(label, size=9)
            axes.locator_params(axis="x", integer=True)
        for axes in panels.flat[shown:]:
            axes.remove()
        figure.supxlabel("Epoch (AC starts at the dotted line)", size=9.5)
        figure.supylabel("Recalled (proportion)", size=9.5)
        figure.legend(*panels.flat[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return page
