"""The fitted settings of either kind of calibration: their table, and their part of the report."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.ranges import Range, values_at
from episodica.report.page import BLUE, GREY, Page, Tables, with_interval


def parameter_table(
    ranges: Mapping[str, Range], found: FloatArray, best: FloatArray, errors: FloatArray
) -> pd.DataFrame:
    points = {
        "value": best,
        "ci_low": np.clip(np.nan_to_num(best - 1.96 * errors), 0, 1),
        "ci_high": np.clip(np.nan_to_num(best + 1.96 * errors), 0, 1),
        "search_value": found,
        "range_low": np.zeros(len(best)),
        "range_high": np.ones(len(best)),
    }
    table = pd.DataFrame({name: values_at(ranges, point) for name, point in points.items()}, dtype=float)
    table.loc[np.isnan(errors), ["ci_low", "ci_high"]] = np.nan
    return table.assign(at_bound=(np.abs(best - 0.5) > 0.495).astype(int)).rename_axis("parameter").reset_index()


def best_settings(parameters: pd.DataFrame) -> str:
    rows = parameters[["parameter", "value", "ci_low", "ci_high"]].to_numpy()
    values = "; ".join(f"{name} = {with_interval(value, low, high, '.3g')}" for name, value, low, high in rows)
    return f"The best settings are {values}. They are in settings.toml."


def parameter_doubts(parameters: pd.DataFrame) -> list[str]:
    paragraphs = []
    loose = (parameters["ci_low"] == parameters["range_low"]) & (parameters["ci_high"] == parameters["range_high"])
    if loose.any():
        paragraphs.append(f"These means and simulations do not decide {', '.join(parameters.loc[loose, 'parameter'])}.")
    if (at_bound := (parameters["at_bound"] == 1) & ~loose).any():
        paragraphs.append(f"At the end of its range: {', '.join(parameters.loc[at_bound, 'parameter'])}.")
    return paragraphs


def add_parameters(page: Page, tables: Tables, unit: str) -> None:
    parameters, evaluations = tables["parameters"], tables["evaluations"]
    page.section("The fitted settings")
    table, caption = parameters.astype({"at_bound": bool}), "The values that were found. They have no intervals."
    if refined := parameters["ci_low"].notna().any():
        caption = "Approximate 95% intervals, and the value at which the search ended before it was refined."
    page.table(table, caption)
    caption = "Each point is one evaluation of the search, in which all parameters varied. The line is the final value"
    caption += ", and the band its interval." if refined else "."
    layout: dict[str, Any] = {"ncols": min(len(parameters), 3), "nrows": -(-len(parameters) // 3), "squeeze": False}
    with page.figure("search", caption, size=(8.5, 0.5 + 2.3 * layout["nrows"]), sharey=True, **layout) as (_, grid):
        for axes, row in zip(grid.flat, parameters.itertuples(), strict=False):
            axes.plot(evaluations[row.parameter], evaluations["distance"], "o", color=GREY, markersize=3.5)
            axes.axvline(row.value, color=BLUE)
            if pd.notna(row.ci_low):
                axes.axvspan(row.ci_low, row.ci_high, color=BLUE, alpha=0.15, linewidth=0)
            label = textwrap.fill(str(row.parameter).replace(".", ". "), 30).replace(". ", ".")
            axes.set(xlabel=label, xlim=(row.range_low, row.range_high))
            axes.locator_params(axis="x", nbins=4)
        for axes in grid.flat[len(parameters) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set(ylabel=f"Distance from the means\n({unit})", ylim=(0, None))
