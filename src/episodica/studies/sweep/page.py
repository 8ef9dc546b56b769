"""The report of a sweep."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.page import PALETTE, Page, with_interval
from episodica.settings import flatten

MAX_FIGURES = 12
_MAX_PANELS = 12
_UNITS = {"dprime": "d′", "auc": "AUC", "aic": "AIC"}
_MARKERS = "osD^vPX*"


def sweep_finding(
    table: pd.DataFrame, varied: Sequence[str], measure: str, by: Sequence[str], where: Mapping[str, Any], points: str
) -> str:
    """Say where the measure was lowest and highest. `points` says how many there were, and of whom."""
    means = _point_means(table, varied, measure, by).dropna(subset=measure)
    if means.empty:
        return f"No point gave a value of {measure}."
    ends = []
    for at in (means[measure].idxmin(), means[measure].idxmax()):
        row = means.astype(object).loc[at]
        size = with_interval(row[measure], row.get("ci_low", np.nan), row.get("ci_high", np.nan), ".3g")
        value, _, interval = size.removesuffix(")").partition(" (")
        point = _describe({name: row[name] for name in (*varied, *by)})
        ends.append(f"{value} ({point}{interval and f'; {interval}'})")
    chosen = f" ({_describe(where)})" if where else ""
    return f"Over {points}, {_words(measure)}{chosen} ranged from {ends[0]} to {ends[1]}."


def sweep_page(
    sweep: Mapping[str, Any], table: pd.DataFrame, points: pd.DataFrame, by: Sequence[str], finding: str, size: str
) -> Page:
    """Return the report. `table` has the rows to plot, and each group of `by` gets a figure."""
    varied, measure = list(points.columns[1:-1]), sweep["measure"]
    page = Page(f"Sweep of {sweep['study'].replace('_', ' ')}", finding, _methods(sweep, size))
    means = _point_means(table, varied, measure, by)
    groups = means.groupby(list(by), sort=False, dropna=False) if by else [((), means)]
    page.section(f"How {_words(measure)} depends on the settings")
    label = "effect (d′)" if (sweep["study"], measure) == ("teach", "effect") else _words(measure)
    for number, (values, group) in enumerate(islice(groups, MAX_FIGURES), start=1):
        about = _describe(dict(sweep["where"]) | dict(zip(by, values, strict=True)))
        caption = f"{label[0].upper()}{label[1:]} at each point{about and f', for {about}'}."
        caption += " Bars are 95% intervals." if "ci_low" in group and group["ci_low"].notna().any() else ""
        if not sweep["random"] and len(varied) == 2 and group[varied[1]].nunique() <= 40:
            with page.figure(f"sweep-{number}", caption, ncols=2, size=(9, 3.6)) as (figure, axes):
                _draw_lines(axes[0], group, varied[0], varied[1], measure, label)
                _draw_map(figure, axes[1], group, varied, measure, label)
            continue
        shown = varied[:_MAX_PANELS]
        columns = min(3, len(shown))
        rows = -(-len(shown) // columns)
        layout = {"ncols": columns, "nrows": rows, "sharey": True, "squeeze": False}
        with page.figure(f"sweep-{number}", caption, size=(min(9, 5.5 * columns), 3.2 * rows), **layout) as (_, axes):
            for panel, name in zip(axes.flat, shown, strict=False):
                _draw_lines(panel, group, name, None, measure, label, joined=len(varied) == 1 and not sweep["random"])
                if any(bounds["log"] and name in (key, f"setting_{key}") for key, bounds in sweep["random"].items()):
                    panel.set_xscale("log")
            for panel in axes.flat[len(shown) :]:
                panel.remove()
    if len(groups) > MAX_FIGURES:
        page.note(f"{len(groups) - MAX_FIGURES} more groups are not drawn. Choose among them with [where].")
    page.section("Points", "For the methods of the study itself, and the papers to cite, see its own report.")
    page.table(means, f"The mean {_words(measure)} at each point. sweep.csv has all rows of {_words(sweep['table'])}.")
    return page


def _point_means(table: pd.DataFrame, varied: Sequence[str], measure: str, by: Sequence[str]) -> pd.DataFrame:
    groups = table.astype({measure: float}).groupby(["point", *varied, *by], sort=False, dropna=False)
    # A table's interval belongs to its estimate, and a mean of intervals is none.
    estimates = ("effect", "estimate", "mean", *table.columns[:-1][table.columns[1:] == "ci_low"])
    own = measure in estimates and {"ci_low", "ci_high"} <= set(table) and groups.size().max() == 1
    return groups[[measure, "ci_low", "ci_high"] if own else [measure]].mean().reset_index()


def _draw_lines(
    axes: Any, means: pd.DataFrame, x: str, series: str | None, measure: str, label: str, joined: bool = True
) -> None:
    from matplotlib import colormaps, ticker

    numeric = means[x].dtype.kind in "iuf"
    lines = list(means.groupby(series, sort=means[series].dtype.kind in "iuf")) if series else [(None, means)]
    many = len(lines) > len(PALETTE)
    for number, (value, line) in enumerate(lines):
        line = line.sort_values(x) if numeric else line
        y = line[measure]
        aside = (number - (len(lines) - 1) / 2) * np.ptp(means[x]) / 70 if numeric and "ci_low" in line else 0
        axes.errorbar(
            line[x] + aside if numeric else line[x].map(_value),
            y,
            yerr=np.abs([y - line["ci_low"], line["ci_high"] - y]) if "ci_low" in line else None,
            fmt=_MARKERS[number % len(_MARKERS)] + ("-" if joined and numeric else ""),
            color=colormaps["viridis"](number / len(lines)) if many else PALETTE[number],
            elinewidth=0.8,
            capsize=2,
            label=_value(value),
        )
    if means[x].dtype.kind in "iu":
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set(xlabel=_words(x), ylabel=label)
    if series and not many:
        axes.legend(title=_words(series), loc="lower left", bbox_to_anchor=(0, 1), ncols=4, alignment="left")


def _draw_map(figure: Any, axes: Any, means: pd.DataFrame, varied: Sequence[str], measure: str, label: str) -> None:
    cells = means.pivot_table(index=varied[1], columns=varied[0], values=measure, dropna=False)
    image = axes.pcolormesh(cells.to_numpy(float))
    for axis, values, name in ((axes.xaxis, cells.columns, varied[0]), (axes.yaxis, cells.index, varied[1])):
        step = max(1, -(-len(values) // 8))
        axis.set_ticks(np.arange(len(values))[::step] + 0.5, [_value(value) for value in values[::step]])
        axis.set_label_text(_words(name))
    figure.colorbar(image, ax=axes, label=label)


def _methods(sweep: Mapping[str, Any], size: str) -> str:
    grid = " and ".join(f"{_words(name)} ({', '.join(map(_value, values))})" for name, values in sweep["grid"].items())
    drawn = "; ".join(
        f"{_words(name)} from {bounds['low']:g} to {bounds['high']:g}{' on a log scale' * bounds['log']}"
        for name, bounds in sweep["random"].items()
    )
    fixed = flatten(sweep["settings"])
    fixed = {name: value for name, value in fixed.items() if len(_value(value)) < 100 and "{" not in str(value)}
    sentences = [
        f'We ran Episodica\'s study "{sweep["study"].replace("_", " ")}" at {size}.',
        sweep["design"] and f"The design was {Path(sweep['design']).name}.",
        grid and f"The grid had every combination of {grid}.",
        drawn and f"We drew {sweep['samples']} uniform samples (seed {sweep['seed'] or 0}) of {drawn}.",
        f"We fixed {_describe(fixed)}." if fixed else "",
        "Other settings were the design's." if sweep["design"] else "Other settings had their defaults.",
        ""
        if "seed" in (*sweep["grid"], *sweep["random"])
        else "Points share their seed, so their errors are correlated.",
    ]
    return " ".join(filter(None, sentences))


def _describe(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{_words(name)} = {_value(value)}" for name, value in values.items())


def _words(name: str) -> str:
    name = name.removeprefix("setting_")
    return _UNITS.get(name) or (name if "." in name else name.replace("_", " "))  # a path stays as the user wrote it


def _value(value: object) -> str:
    if isinstance(value, list | tuple):
        return " and ".join(map(_value, value))
    if str(value).startswith("{"):  # a group of settings
        return re.sub("[{}']", "", str(value)) or "none"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
