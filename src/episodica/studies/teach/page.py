"""The report of the TEACH simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.citations import LEABRA, LIU, ZHENG
from episodica.report.intervals import points_and_interval
from episodica.report.page import BLUE, GREY, ORANGE, PALETTE, Page, Tables, format_p
from episodica.report.synthetic import simulated_subjects

CELL = ["model", "distance", "relatedness", "delay"]
_EFFECT = "Nontarget minus control (d′)"
_DELAYS = {"wake": ORANGE, "sleep": BLUE}
_ORDERS = {"blocked": "far words as two lists, nontargets first", "alternating": "the two words alternating"}
_THREE_WAY = "distance × relatedness × delay"


def _human_sign(distance: str, relatedness: str, delay: str) -> int:
    """Liu & Ranganath (2021): practice helps close pairs, and harms far ones unless they are related and slept on."""
    return 1 if distance == "close" or (relatedness, delay) == ("related", "sleep") else -1


def _finding(tables: Tables) -> str:
    model = tables["scores"]["model"].iloc[0]
    effects, count = tables["effects"].query("model == @model"), tables["scores"]["run"].nunique()
    agree = np.sign(effects["effect"]) == [_human_sign(*cell) for cell in effects[CELL[1:]].to_numpy()]
    text = f"In {simulated_subjects(count)} ({model}), "
    text += f"{agree.sum()} of {len(effects)} effects have the sign found in people"
    if count == 1:
        return f"{text}. One subject gives no interval or test."
    text += f", {(agree & (effects['p'] < 0.05)).sum()} of them at p < .05."
    for row in tables["anova"].query("model == @model and design == 'repeated' and term == @_THREE_WAY").itertuples():
        if np.isfinite(row.F):
            text += f" Distance × relatedness × sleep: F(1, {row.df_error}) = {row.F:.2f}, {format_p(row.p)}."
    return text


def teach_summary(tables: Tables) -> str:
    shown = tables["effects"][[*CELL, "effect", "ci_low", "ci_high", "t"]].dropna(axis=1, how="all")
    return f"{shown.to_string(index=False, float_format='{:+.2f}'.format, na_rep='')}\n{_finding(tables)}"


def _plot_cells(axes: Any, effects: pd.DataFrame, value: str, series: str, colours: Mapping[str, str]) -> None:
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
    axes.set_ylabel(_EFFECT)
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
        "word's pool of the output layer, with the log-linear correction. Tests changed nothing in the network."
    ).format(**settings, subjects=simulated_subjects(count), order=_ORDERS[settings["far_study_order"]])
    others = ", ".join(f"{name} = {value}" for name, value in changed.items() if name not in ("runs", "seed"))
    return f"{text} Settings other than the defaults: {others}." if others else text


def teach_page(tables: Tables, settings: Mapping[str, Any], changed: Mapping[str, Any]) -> Page:
    each, models = tables["subject_effects"], list(tables["effects"]["model"].unique())
    first, count = each[each["model"] == models[0]], each["run"].nunique()
    page = Page("Retrieval practice and sleep in TEACH", _finding(tables), _methods(settings, changed, count))
    page.citations = [LIU, ZHENG, LEABRA]
    page.text(
        "A network learns two words for each scene and practises recalling one of them, the target. Does that help or "
        "harm the other, the nontarget? Its recall is compared with that of a copy that did not practise. "
        "The two words were studied in one context (close) or in two (far), are related in meaning or not, and are "
        "tested before sleep (wake) or after it. All data on this page are simulated."
    )
    page.section("What practice does to the nontarget")
    legend = "Bars are means, lines 95% intervals and points single subjects."
    caption = f"Above 0 practice helps, and below 0 it causes forgetting. {legend} Signs: Liu & Ranganath (2021)."
    with page.figure("effects", caption, size=(8.5, 3.8)) as (_, axes):
        _plot_cells(axes, first, "effect", "delay", _DELAYS)
    shown = tables["effects"].drop(columns=["df", "published_sign"])
    unsigned = tables["effects"]["published_sign"].isna() & shown["published_t"].notna()
    shown["published_t"] = [
        "" if np.isnan(t) else f"{'±' * open_sign}{t:.2f}".replace("-", "−")
        for t, open_sign in zip(shown["published_t"], unsigned, strict=True)
    ]
    page.table(
        shown, "The planned t tests, beside the article's t(19). ± marks one whose sign it does not give.", digits=2
    )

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
    if count > 1:
        page.section("Analysis of variance", "The article reports F(1, 38) = 20.21 for the three-way interaction.")
        caption = (
            "Every subject is in every cell, so the repeated design is the right one. The article took sleep as "
            "between subjects, as it was in people."
        )
        page.table(tables["anova"][tables["anova"]["model"] == models[0]], caption, digits=2)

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
    page.table(checks.loc[["against_matched_control"]], "Nontarget minus matched control, in d′.", digits=2)

    page.section("Does it depend on d′?", "Near the floor, d′ depends on how rates of 0 and 1 are corrected.")
    rates = checks.loc[["in_hits_minus_false_alarms"]]
    page.table(rates[rates["model"] == models[0]], "The published contrast in hit rate minus false-alarm rate.")
    page.section("Recall itself")
    means = tables["scores"].pivot_table("dprime", CELL, "item_type", sort=False)
    page.table(means.reset_index(), "Mean d′ of each kind of item.", digits=2)
    return page
