"""The figures of decoding at study and before recall, for patients and networks alike."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.intervals import points_beside_interval
from episodica.report.page import BLACK, GREY, PALETTE, Page

DECODED = {"content": "Category", "context": "Study position"}
FOLDS = {"list": "folds over lists (controlled)", "word": "folds over words (published)"}
Colours = Mapping[str, str]
_HEADINGS = {"auc": "AUC", "p_holm": "p_corrected", "p_permutation": "p", "model": "decoded", "n": "subjects"}
_WORDS = DECODED | {"list": "over lists", "word": "over words", "encoding": "at study", "recall": "before recall"}


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of results with words for its codes."""
    worded = table.replace({name: _WORDS for name in ("model", "folds", "phase") if name in table})
    return worded.rename(columns=lambda name: _HEADINGS.get(name, name.removeprefix("n_")))


def place_name(region: str) -> str:
    return "all sites together" if region == "all" else region


def network_colours(names: Iterable[str]) -> dict[str, str]:
    """Return a colour for each network."""
    return dict(zip(names, cycle(PALETTE)))


def spans(rows: pd.DataFrame, marked: pd.Series) -> list[tuple[float, float]]:
    """Return the first and last `time_ms` of each unbroken run of marked rows."""
    runs = rows["time_ms"][marked].groupby((~marked).cumsum()[marked])
    return list(zip(runs.min(), runs.max(), strict=True))


def add_encoding(page: Page, encoding: pd.DataFrame, colours: Colours) -> None:
    """Add each subject's AUC at study, by model, folds and network."""
    models = [model for model in DECODED if model in set(encoding["model"])]
    caption = "One dot per subject, and the mean with its 95% interval. Dashed: chance." + dotted(encoding)
    numbered = len("".join(colours)) > 20  # such names would run into each other
    caption += "".join(f" {number}: {name}." for number, name in enumerate(colours, 1)) * numbered
    with page.figure("encoding", caption, size=(9, 3.3), ncols=len(models), squeeze=False) as (_, axes):
        for ax, model in zip(axes[0], models, strict=True):
            ticks = {}
            for block, folds in enumerate(FOLDS):
                for index, (network, colour) in enumerate(colours.items()):
                    rows = select(encoding, model=model, folds=folds, network=network)
                    place = block * (len(colours) + 0.6) + index
                    points_beside_interval(ax, place, rows["auc"], colour)
                    ax.plot([place - 0.38, place + 0.38], [rows["baseline"].mean()] * 2, ":", color=colour)
                    ticks[place] = str(index + 1) if numbered else network
            ax.axhline(0.5, color=GREY, linewidth=1, linestyle="--", zorder=0)
            ax.set_xticks(list(ticks), list(ticks.values()))
            below = ax.secondary_xaxis(-0.09)
            below.set_xticks(np.reshape(list(ticks), (2, -1)).mean(axis=1), list(FOLDS.values()))
            below.tick_params(length=0)
            below.spines["bottom"].set_visible(False)
            ax.set(title=f"{DECODED[model]} ({model} model)", ylabel="AUC")


def add_reinstatement(page: Page, series: pd.DataFrame, group: pd.DataFrame, colours: Colours, alpha: float) -> None:
    """Add the mean time courses, with a bar under each span that is significant."""
    models = [model for model in DECODED if model in set(series["model"])]
    differences = group.loc[group["test"] == "reinstatement_difference", "network"].unique()
    bars = [("reinstatement_vs_chance", *entry) for entry in colours.items()]
    bars += [("reinstatement_difference", name, BLACK) for name in differences]
    marked = set(group.loc[group["p"] < alpha, "test"])
    caption = f"Mean AUC ± its standard error.{dotted(series)}"
    if "reinstatement_vs_chance" in marked:
        caption += f" Coloured bars: above chance (thick) or below it (thin), at p < {alpha:g} corrected over times."
    caption += " Black bars: two regions differ." * ("reinstatement_difference" in marked)
    layout: dict[str, Any] = {"nrows": len(models), "ncols": 2, "sharey": "row", "squeeze": False}
    with page.figure("reinstatement", caption, size=(9, 2.8 * len(models) + 0.3), **layout) as (_, axes):
        for row, model in zip(axes, models, strict=True):
            for ax, folds in zip(row, FOLDS, strict=True):
                tests = select(group, model=model, folds=folds)
                marks = [(select(tests, test=test, network=network), colour) for test, network, colour in bars]
                draw_courses(ax, select(series, model=model, folds=folds), "network", colours, marks, alpha)
                ax.set(title=f"{DECODED[model]}, {FOLDS[folds]}", xlabel="Time from the start of recall (ms)")
            room_for_bars(row[0], len(bars))
        axes[0, 1].legend(loc="upper left", bbox_to_anchor=(1, 1))


def dotted(table: pd.DataFrame) -> str:
    return " Dotted: the mean with permuted labels." * bool(table["baseline"].notna().any())


def draw_courses(
    ax: Any, rows: pd.DataFrame, by: str, colours: Colours, marks: Sequence[tuple[pd.DataFrame, str]], alpha: float
) -> None:
    """Draw each region's AUC and baseline over time. `marks` are tests and colours, for bars where p is small."""
    times = np.unique(rows["time_ms"])
    half_step = np.diff(times).min() / 2 if len(times) > 1 else 0.5
    for region, colour in colours.items():
        by_time = rows[rows[by] == region].groupby("time_ms")
        line_with_sem(ax, by_time["auc"], color=colour, label=region, marker="o" * (len(times) == 1))
        ax.plot(by_time["baseline"].mean(), ":", color=colour, linewidth=1)
    for level, (tests, colour) in enumerate(marks):
        style = {"color": colour, "solid_capstyle": "butt", "transform": ax.get_xaxis_transform()}
        for sign, width in [(1, 3.5), (-1, 3.5 if colour == BLACK else 1)]:
            for start, end in spans(tests, (tests["p"] < alpha) & (tests["t"] * sign > 0)):
                ax.plot([start - half_step, end + half_step], [0.025 + 0.035 * level] * 2, linewidth=width, **style)
    ax.axhline(0.5, color=GREY, linewidth=1, linestyle="--", zorder=0)
    ax.locator_params(axis="x", nbins=6)


def room_for_bars(ax: Any, count: int) -> None:
    low, high = ax.get_ylim()
    ax.set(ylabel="AUC", ylim=(low - 0.05 * count * (high - low), high))


def line_with_sem(ax: Any, values: Any, color: str, **style: Any) -> None:
    mean, sem = values.mean(), values.sem()
    ax.fill_between(mean.index, mean - sem, mean + sem, color=color, alpha=0.2, linewidth=0)
    ax.plot(mean, color=color, markersize=4, **style)


def select(table: pd.DataFrame, **values: str) -> pd.DataFrame:
    return table[(table[list(values)] == list(values.values())).all(axis=1)]
