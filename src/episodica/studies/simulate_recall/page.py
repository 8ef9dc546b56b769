"""The report of `episodica simulate recall`."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.citations import KRAGEL, LEABRA, ZHENG
from episodica.report.decoding import DECODED, add_encoding, add_reinstatement, network_colours
from episodica.report.intervals import means_caption, points_beside_interval
from episodica.report.page import BLACK, BLUE, GREEN, GREY, VERMILION, Page, Tables
from episodica.report.recall import add_exclusions, draw_curves
from episodica.report.terms import RECALL
from episodica.studies.simulate_recall.layers import add_layers
from episodica.studies.simulate_recall.measures import INTACT, PEOPLE
from episodica.studies.simulate_recall.text import (
    LABELS,
    PATIENTS,
    PHASES,
    behaviour_means,
    condition,
    decoding_tests,
    finding,
    methods,
)
from episodica.tables import as_text

_OWN_EXTENSION = (
    "This simulation is Episodica's own extension, not a published model. Its defaults were chosen, on other seeds, so "
    "that recall lies near the patients' rate, clusters in both ways and goes on without context, and so that position "
    "can be decoded. Those results are therefore not predictions."
)
_CHANCE = {"factor": 0.5, "excess": 0, "z": 0}


def simulate_recall_page(tables: Tables, settings: Mapping[str, Any]) -> Page:
    page = Page("Simulated free recall", finding(tables), methods(tables, settings), [ZHENG, KRAGEL, LEABRA], RECALL)
    page.note(_OWN_EXTENSION)
    _behaviour(page, tables)
    if "decoding" in tables:
        _decoding(page, condition(tables, INTACT), settings["group"]["alpha"])
    add_layers(page, tables, settings["group"]["alpha"])
    if "lesions" in tables:
        _lesions(page, tables, settings)
    exclusions = tables["exclusions"]
    add_exclusions(page, exclusions.assign(what=as_text(exclusions["condition"]) + ": " + exclusions["what"]))
    return page


def _colours(names: pd.Series) -> dict[str, str]:
    by_kind = {INTACT: BLUE, PEOPLE: BLACK, "context": VERMILION, "semantic": GREEN}
    return {name: by_kind[name.partition("-")[0]] for name in names.unique()}


def _behaviour(page: Page, tables: Tables) -> None:
    colours = _colours(tables["subjects"]["condition"])
    real = f'Everything is simulated but what is marked "{PEOPLE}".'
    page.section("What was recalled, and in what order", real * (PEOPLE in colours))
    caption = f"The intact network. {means_caption(len(condition(tables, INTACT)['subjects']))}"
    with page.figure("curves", caption, size=(9, 3), ncols=3) as (_, axes):
        for name in [name for name in (INTACT, PEOPLE) if name in colours]:
            draw_curves(axes, condition(tables, name), colours[name], "network" if name == INTACT else name)
        if PEOPLE in colours:
            axes[0].legend()
    page.table(
        behaviour_means(tables),
        "Means over subjects. The last row is for the 258 patients of OpenNeuro ds004809, scored in the default way.",
    )


def _decoding(page: Page, intact: Tables, alpha: float) -> None:
    colours = network_colours(intact["encoding"]["network"].unique())
    page.section(
        "Decoding the intact network",
        "Layers take the place of a patient's networks. ECin holds the word at study and the cue in recall, CA3 the "
        "episode's own code, and ECout what the hippocampus gives back.",
    )
    add_encoding(page, intact["encoding"], colours)
    if len(intact["reinstatement"]):
        add_reinstatement(page, intact["reinstatement"], intact["decoding_group"], colours, alpha)
        differences = intact["decoding_group"].query("test == 'reinstatement_difference'")
        if (differences["p"] < alpha).any():
            pairs = [f"{one} against {other}" for one, other in combinations(colours, 2)]
            page.text(f"The rows of black bars are, from the bottom: {', '.join(pairs)}.")
    page.text(
        "A cue holds the features and context of the last recall, and recall clusters, so the cue alone can give the "
        "next word's label away. Folds over lists control for that, as they do for patients. A switch is a first "
        "recall, or a change of category."
    )
    page.table(
        decoding_tests(intact["decoding"]),
        "Folds over lists. Two-sided t tests of AUC against each subject's permutation baseline (for switches, against "
        "0.5). Before recall, AUC is the mean over all times. The correction allows for all rows.",
    )


def _lesions(page: Page, tables: Tables, settings: Mapping[str, Any]) -> None:
    subjects = tables["subjects"]
    colours = _colours(subjects["condition"])
    page.section(
        "Lesions",
        "A lesion is named by its pathway and the percentage of fibres that were cut. A factor's excess is how far it "
        "lies above that of random sequences which keep the other kind of clustering. Unlike z, it does not shrink "
        "when fewer words are recalled.",
    )
    caption = means_caption(len(condition(tables, INTACT)["subjects"]), dots=True)
    caption += " Dashed: chance. Dotted: the 258 patients of OpenNeuro ds004809."
    measures = ["recall_rate", "temporal_factor", "temporal_excess", "n_intrusions", "category_factor"]
    with page.figure("lesions-behaviour", caption, size=(9, 5.6), nrows=2, ncols=3, sharex=True) as (_, axes):
        for ax, measure in zip(axes.flat, [*measures, "category_excess"], strict=True):
            values = subjects[measure] / (subjects["n_lists"] if measure == "n_intrusions" else 1)
            _by_condition(ax, values, subjects["condition"], colours)
            if (chance := _CHANCE.get(measure.partition("_")[2])) is not None:
                ax.axhline(chance, color=GREY, linewidth=1, linestyle="--", zorder=0)
            if measure in PATIENTS:
                ax.axhline(PATIENTS[measure], color=BLACK, linewidth=1, linestyle=":", zorder=0)
            ax.set(ylabel=LABELS[measure].capitalize() + " per list" * (measure == "n_intrusions"))
    effects = tables["lesions"].assign(measure=lambda rows: rows["measure"].replace(LABELS))
    shown = ["condition", "versus", "measure", "n", "value", "reference", "effect", "ci_low", "ci_high", "p"]
    main = tables["lesions"]["measure"].isin(["recall_rate", "temporal_excess", "category_excess"])
    caption = "Paired t tests, not corrected for their number. lesions.csv has every measure."
    page.table(effects.loc[main, shown], caption, max_rows=60)
    if "decoding" not in tables:
        return

    colours.pop(PEOPLE, None)
    for phase in ("study", "recall"):
        _lesioned_decoding(page, tables["decoding"].query("folds == 'list'"), phase, colours)
    last = settings["layers"][-1]
    decoded = effects[(effects["folds"] == "list") & (effects["network"] == last) & (effects["phase"] != "switch")]
    decoded = decoded.assign(measure=decoded["model"].map(DECODED) + " " + decoded["phase"].map(PHASES))
    page.table(decoded[shown], f"AUC in {last}, under folds over lists. lesions.csv has every layer.", max_rows=60)


def _lesioned_decoding(page: Page, decoding: pd.DataFrame, phase: str, colours: Mapping[str, str]) -> None:
    layers, rows = decoding["network"].unique(), decoding[decoding["phase"] == phase]
    if rows.empty:
        return
    caption = f"Decoding {PHASES[phase]}, under folds over lists. Dotted: the mean permutation baseline."
    layout = {"nrows": len(DECODED), "ncols": len(layers), "sharex": True, "sharey": "row", "squeeze": False}
    with page.figure(f"lesions-decoding-{phase}", caption, size=(9, 5.2), **layout) as (_, axes):
        for row, (model, label) in zip(axes, DECODED.items(), strict=True):
            for ax, layer in zip(row, layers, strict=True):
                own = rows[(rows["model"] == model) & (rows["network"] == layer)]
                _by_condition(ax, own["auc"], own["condition"], colours)
                places, baselines = np.arange(len(colours)), own.groupby("condition")["baseline"].mean()
                ax.hlines(baselines.reindex(list(colours)), places - 0.4, places + 0.4, BLACK, ":", linewidth=1)
                ax.set(title=f"{layer}, {PHASES[phase]}")
            row[0].set(ylabel=f"{label} AUC")


def _by_condition(ax: Any, values: pd.Series, conditions: pd.Series, colours: Mapping[str, str]) -> None:
    for place, (name, colour) in enumerate(colours.items()):
        points_beside_interval(ax, place, values[conditions == name], GREY if name == PEOPLE else colour)
    ax.set_xticks(range(len(colours)), list(colours), rotation=40, ha="right", rotation_mode="anchor")
