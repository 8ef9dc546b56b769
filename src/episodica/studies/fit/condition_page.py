"""The section of `fit`'s report that compares conditions, by the user's factors if there are any."""

from typing import Any

import numpy as np
import pandas as pd

from episodica.report.associates import of_experiment
from episodica.report.page import BLACK, BLUE, GREY, ORANGE, VERMILION, Page, Tables
from episodica.studies.fit.condition_text import NAMES
from episodica.studies.fit.conditions import INTERACTION
from episodica.studies.fit.panels import short

_LOOK = {"study": ("Study", ORANGE, "s"), "test": ("Test", BLUE, "o"), "none": ("No practice", GREY, "^")}
_MOST_ROWS = 40
_PER_CENT = ("mean", "estimate", "ci_low", "ci_high")


def condition_section(page: Page, tables: Tables, experiment: str, *, number: int | None = None) -> None:
    """Add one experiment's means, contrasts and effects. `number` tells its figures from other experiments'."""
    means, contrasts = (of_experiment(tables, name, experiment) for name in ("condition_means", "contrasts"))
    if means.empty:
        return
    factor, suffix = means["factor"].iloc[0], f"-{number}" if number else ""
    heading = f"Practice by {factor}" if factor else "The conditions compared"
    page.section(f"{heading}: Experiment {experiment}" if number else heading)
    size = (min(8.5, 3.6 + 1.3 * means["level"].nunique()), 3.3)
    with page.figure(
        f"conditions{suffix}", "Final accuracy: the mean over people and its 95% interval.", size=size
    ) as (figure, axes):
        _draw_means(axes, means)
        figure.legend(loc="outside upper center", ncols=3)
    shown = ["factor", "level"] * bool(factor)
    table = _in_points(means[[*shown[1:], "condition", "mean", "ci_low", "ci_high", "n_people"]])
    page.table(table.rename(columns={"level": factor}), "Final accuracy in per cent.", digits=1)
    if len(drawn := contrasts.dropna(subset="estimate").head(_MOST_ROWS)):
        caption = "Each contrast with its 95% interval." + " An interaction is the difference between levels." * bool(
            factor
        )
        with page.figure(f"differences{suffix}", caption, size=(8.5, 0.8 + 0.28 * len(drawn))) as (_, axes):
            _draw_contrasts(axes, drawn)
    if len(contrasts):
        table = contrasts[
            ["contrast", *shown, "estimate", "ci_low", "ci_high", "t", "df", "p", "d", "n_people", "note"]
        ]
        caption = "Contrasts in percentage points. The p values are not corrected for their number."
        page.table(_in_points(table).replace({"contrast": NAMES}), caption, digits=2, max_rows=60)
    if factor:
        columns = ["term", "design", "F", "df", "df_error", "p", "partial_eta_squared", "eta_low", "eta_high", "note"]
        table = _in_points(of_experiment(tables, "effects", experiment)[columns])
        page.table(table, "Main effects and interactions, over all conditions.", digits=2)


def _in_points(table: pd.DataFrame) -> pd.DataFrame:
    if "note" in table and not table["note"].any():
        table = table.drop(columns="note")
    scaled = {name: (100 * table[name]).round(2) for name in _PER_CENT if name in table}
    return table.assign(**scaled).rename(columns={"n_people": "people"})


def _draw_means(axes: Any, means: pd.DataFrame) -> None:
    levels = pd.Index(means["level"].unique())
    conditions = [name for name in _LOOK if name in set(means["condition"])]
    for place, condition in enumerate(conditions):
        rows, (name, colour, marker) = means[means["condition"] == condition], _LOOK[condition]
        x = levels.get_indexer(rows["level"]) + 0.2 * (place - (len(conditions) - 1) / 2)
        axes.vlines(x, 100 * rows["ci_low"], 100 * rows["ci_high"], color=colour, linewidth=1.4, label="_95% interval")
        axes.plot(x, 100 * rows["mean"], marker, color=colour, markersize=6.5, label=name)
    factor, crowded = means["factor"].iloc[0], len(levels) > 5
    axes.set(xlim=(-0.5, len(levels) - 0.5), ylim=(-3, 103), xlabel=short(factor, 70), ylabel="Final accuracy (%)")
    axes.set_xticks(range(len(levels) * bool(factor)), [short(level, 20) for level in levels if factor])
    axes.tick_params(axis="x", labelrotation=90 * crowded)
    axes.grid(axis="y")


def _draw_contrasts(axes: Any, rows: pd.DataFrame) -> None:
    y = np.arange(len(rows))[::-1]
    colours = np.where(rows["level"] == INTERACTION, VERMILION, BLUE)
    axes.hlines(y, 100 * rows["ci_low"], 100 * rows["ci_high"], color=colours)
    axes.scatter(100 * rows["estimate"], y, color=colours, zorder=3)
    axes.axvline(0, color=BLACK, linewidth=0.8)
    labels = [
        NAMES[row.contrast].capitalize()
        + f": {short(row.compares or f'{row.factor} = {row.level}', 40)}" * bool(row.factor)
        for row in rows.itertuples()
    ]
    axes.set(yticks=y, yticklabels=labels, ylim=(-0.6, len(rows) - 0.4), xlabel="Difference (percentage points)")
