"""The report of the TEACH simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.citations import LEABRA, LIU, ZHENG
from episodica.report.intervals import points_and_interval
from episodica.report.page import BLUE, GREY, ORANGE, PALETTE, Page, Tables, spelt_out
from episodica.report.synthetic import simulated_subjects
from episodica.studies.teach.design import CELL
from episodica.studies.teach.findings import finding, main_model

_EFFECT = "Nontarget minus control (d′)"
_DELAYS = {"wake": ORANGE, "sleep": BLUE}
_ORDERS = {"blocked": "far words as two lists, nontargets first", "alternating": "the two words alternating"}
_LEGEND = "Bars are means, lines 95% intervals and points single subjects."
_PEOPLE = (
    "Liu, X. L., & Ranganath, C. (2021). Resurrected memories: Sleep-dependent memory consolidation saves memories "
    "from competition induced by retrieval practice. Psychonomic Bulletin & Review, 28(6), 2035–2044."
)
_LAYERS = {
    "ECin": "The entorhinal cortex, as the input of the hippocampus.",
    "ECout": "The entorhinal cortex, as the output of the hippocampus.",
    "DG": "The dentate gyrus, which gives similar inputs separate patterns.",
    "CA3": "The part of the hippocampus that stores a pattern, and completes it from a cue.",
    "CA1": "The part of the hippocampus that turns CA3's pattern back into the items.",
}
_FULL_METHODS = (
    " A further copy practised half of the scenes, and in sleep replayed only those again. Each of its nontargets was "
    "compared with the same word in the control copy. Recall in practice was read from the hippocampus's output layer, "
    "and similarity as Pearson's r between CA3 patterns, both at cycle 75. Models were compared by paired t tests, "
    "with Holm's correction."
)


def _human_sign(distance: str, relatedness: str, delay: str) -> int:
    """Liu & Ranganath (2021): practice helps close pairs, and harms far ones unless they are related and slept on."""
    return 1 if distance == "close" or (relatedness, delay) == ("related", "sleep") else -1


def _plot_cells(
    axes: Any, effects: pd.DataFrame, value: str, series: str, colours: Mapping[str, str], label: str = _EFFECT
) -> None:
    """Draw one group of bars for each distance and relatedness, with a bar for each level of `series`."""
    groups, width = effects.groupby(["distance", "relatedness"]), 0.76 / len(colours)
    for place, ((distance, relatedness), group) in enumerate(groups):
        for number, (level, colour) in enumerate(colours.items()):
            x, cell = place + (number - (len(colours) - 1) / 2) * width, group[group[series] == level]
            points_and_interval(axes, x, cell[value], colour, level if place == 0 else "", 0.9 * width)
            if series == "delay":
                sign = "+" if _human_sign(distance, relatedness, level) > 0 else "−"
                axes.text(x, 1, sign, transform=axes.get_xaxis_transform(), ha="center", va="bottom", size=13)
    if series == "delay":
        axes.text(0, 1.01, "People:", transform=axes.transAxes, ha="right", va="bottom")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xticks(range(len(groups)), [f"{distance}, {relatedness}" for (distance, relatedness), _ in groups])
    axes.set_ylabel(label)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _methods(settings: Mapping[str, Any], changed: Mapping[str, Any], count: int) -> str:
    text = (
        "We simulated the TEACH model ({units:,} units) with Episodica. Each of the {subjects} had its own patterns "
        "({item_units} of 49 units an item; {context_units[0]} and {context_units[1]} in the two context pools), "
        "connections and weights, the same in all conditions. After {pretraining_epochs} epochs of semantic "
        "pretraining, it studied two words with each of {scenes} scenes for {study_epochs} epochs ({order}). "
        "One copy then "
        "practised one word of each scene for {practice_epochs} epochs, without feedback; a control copy did not. Both "
        "were tested at once and after sleep. In the teach model sleep replayed all pairs once, and the practised "
        "pairs {extra_sleep_epochs} more times. Recall was cued by scene and first letter, and scored as d′ in the "
        "word's pool of the output layer, with the log-linear correction. Tests changed nothing in the network. A "
        "matched control did not practise, but had the same replay. Effects were tested by paired t tests."
    ).format(**settings, subjects=simulated_subjects(count), order=_ORDERS[settings["far_study_order"]])
    text += _FULL_METHODS * settings["full"]
    others = spelt_out({name: value for name, value in changed.items() if name not in ("runs", "seed")})
    return f"{text} Settings other than the defaults: {others}." if others else text


def _table_of(page: Page, table: pd.DataFrame, model: str, caption: str) -> None:
    page.table(table[table["model"] == model].drop(columns="model"), caption, digits=2)


def _within_network(page: Page, each: pd.DataFrame, differences: pd.DataFrame, legend: str) -> None:
    page.section(
        "Is it particular to pairmates?",
        "People practised only some scenes, and the others were their control. So one more copy practises half of the "
        "scenes. An effect that the unpractised scenes share is a general one, which people's control would not show.",
    )
    names = {"practised_scene": "practised scenes", "unpractised_scene": "unpractised scenes"}
    both = each.rename(columns=names).melt(CELL, list(names.values()), "scenes")
    caption = f"Nontargets in the copy that practised half the scenes, minus the same words without practice. {legend}"
    with page.figure("within-network", caption, size=(8.5, 5.4), nrows=2, sharey=True) as (_, panels):
        for axes, delay, title in zip(panels, _DELAYS, ("Before sleep", "After sleep"), strict=True):
            colours = dict(zip(names.values(), (_DELAYS[delay], GREY), strict=True))
            _plot_cells(axes, both[both["delay"] == delay], "value", "scenes", colours)
            axes.set_title(title)
    _table_of(page, differences, "teach", "Practised scenes minus unpractised ones, in d′.")


def _inside(page: Page, tables: Tables, legend: str) -> None:
    page.section(
        "What the hippocampus recalls in practice",
        "In practice the cortex learns whatever the hippocampus recalls, in the nontarget's units too. If that is the "
        "nontarget, it is strengthened. If hits are hardly above false alarms, the cortex learns noise in its place.",
    )
    names = {"hit_rate": "its own units (hits)", "false_alarm_rate": "other units (false alarms)"}
    recall = tables["practice_recall"].groupby(["run", *CELL[1:3]], as_index=False).mean().rename(columns=names)
    recall, colours = (
        recall.melt(CELL[1:3], list(names.values()), "units"),
        zip(names.values(), (BLUE, GREY), strict=True),
    )
    with page.figure("practice-recall", f"The nontarget in ECout, over all of practice. {legend}") as (_, axes):
        _plot_cells(axes, recall, "value", "units", dict(colours), "Share of units active")

    page.section(
        "How pairmates converge in CA3",
        "Each nontarget's pattern is compared with that of its scene's target: in the last epoch of study, in the "
        "first replay of sleep, and in the tests. The two tests give the same cues, so they differ only by what sleep "
        "taught. In pairmate_similarity.csv, the targets of other scenes give a baseline.",
    )
    similarity = tables["pairmate_similarity"]
    with page.figure("pairmate-similarity", f"Pairmates in CA3, in the copy that practised. {legend}") as (_, axes):
        colours = zip(similarity["stage"].unique(), (GREY, ORANGE, PALETTE[2], BLUE), strict=False)
        _plot_cells(axes, similarity, "pairmates", "stage", dict(colours), "Correlation of pairmates")

    page.section("Which pathways change", "weight_change.csv has each subject, condition and stage.")
    weights = tables["weight_change"].replace({"study 2": "study"})
    weights = weights.groupby(["run", *CELL[1:3], "stage", "pathway"], sort=False)["absolute_change"].sum()
    means = (100 * weights).reset_index().pivot_table("absolute_change", "pathway", "stage", sort=False)
    means = means[means.any(axis=1)].rename(lambda name: name.replace("To", " → ")).round(2)
    caption = "How far a synapse moved on average, in per cent of its range. The two lists of far words are summed."
    page.table(means.reset_index(), caption, digits=2)


def teach_page(tables: Tables, settings: Mapping[str, Any], changed: Mapping[str, Any]) -> Page:
    each, models = tables["subject_effects"], list(tables["effects"]["model"].unique())
    main, count = main_model(tables), each["run"].nunique()
    first = each[each["model"] == main]
    page = Page("Retrieval practice and sleep in TEACH", finding(tables), _methods(settings, changed, count))
    page.citations, page.terms = [LIU, _PEOPLE, ZHENG, LEABRA], _LAYERS
    page.text(
        "A network learns two words for each scene and practises recalling one of them, the target. Does that help or "
        "harm the other, the nontarget? Its recall is compared with that of a copy that did not practise. "
        "The two words were studied in one context (close) or in two (far), are related in meaning or not, and are "
        "tested before sleep (wake) or after it. All data on this page are simulated."
    )
    page.section("What practice does to the nontarget")
    legend = _LEGEND if count > 1 else "Each bar is the one subject's value."
    caption = f"Above 0 practice helps, and below 0 it causes forgetting. {legend} Signs: Liu & Ranganath (2021)."
    with page.figure("effects", caption, size=(8.5, 3.8)) as (_, axes):
        _plot_cells(axes, first, "effect", "delay", _DELAYS)
    shown = tables["effects"].drop(columns=["df", "published_sign"])
    unsigned = tables["effects"]["published_sign"].isna() & shown["published_t"].notna()
    shown["published_t"] = [
        "" if np.isnan(t) else f"{'±' * open_sign}{t:.2f}".replace("-", "−")
        for t, open_sign in zip(shown["published_t"], unsigned, strict=True)
    ]
    beside = "beside the article's t with 19 df." + " ± marks one whose sign it does not give." * bool(unsigned.any())
    _table_of(page, shown, main, f"The planned t tests, {beside}")

    if len(models) > 1:
        page.section(
            "Other accounts of sleep",
            "teach replays the practised pairs more than the others. sleep-all replays all pairs equally, "
            "sleep-pri-weak favours the unpractised ones, and sleep-add-rp treats sleep as more practice.",
        )
        with page.figure("models", f"The effects after sleep. {legend}", size=(8.5, 3.8)) as (_, axes):
            _plot_cells(
                axes, each[each["delay"] == "sleep"], "effect", "model", dict(zip(models, PALETTE, strict=False))
            )
        others = shown[(shown["model"] != main) & (shown["delay"] == "sleep")].drop(columns=["delay", "d"])
        page.table(others, f"The other models after sleep, {beside}", digits=2)
    if "model_comparisons" in tables:
        caption = "TEACH's effect after sleep minus each other model's, in d′. Each has its own control."
        page.table(tables["model_comparisons"].drop(columns=["df", "p"]), caption, digits=2)
    if count > 1:
        page.section("Analysis of variance", "The article reports F(1, 38) = 20.21 for the three-way interaction.")
        caption = (
            "Every subject is in every cell, so the repeated design is the right one. The article took sleep as "
            "between subjects, as it was in people."
        )
        _table_of(page, tables["anova"], main, caption)

    page.section(
        "Is it practice, or the extra replay?",
        "In the published contrast the network that practised also sleeps longer than its control. The matched control "
        "never practised, but gets the same replay. A gain that vanishes against it comes from the replay.",
    )
    contrasts = {"effect": "control", "against_matched_control": "matched control"}
    slept = first[first["delay"] == "sleep"].rename(columns=contrasts)
    slept = slept.melt(["distance", "relatedness"], list(contrasts.values()), "against")
    with page.figure("matched-control", f"The effects after sleep, against each control. {legend}") as (_, axes):
        _plot_cells(axes, slept, "value", "against", dict(zip(contrasts.values(), (BLUE, PALETTE[2]), strict=True)))
    checks = tables["checks"].drop(columns="df").set_index("check")
    _table_of(page, checks.loc[["against_matched_control"]], main, "Nontarget minus matched control, in d′.")
    if settings["full"]:
        _within_network(page, first, checks.loc[["within_network"]], legend)
        _inside(page, tables, legend)

    page.section("Does it depend on d′?", "Near the floor, d′ depends on how rates of 0 and 1 are corrected.")
    rates = checks.loc[["in_hits_minus_false_alarms"]]
    _table_of(page, rates, main, "The published contrast in hit rate minus false-alarm rate.")
    page.section("Recall itself")
    means = tables["scores"].pivot_table("dprime", CELL, "item_type", sort=False)
    _table_of(page, means.reset_index(), main, "Mean d′ of each kind of item. scores.csv has every item and model.")
    return page
