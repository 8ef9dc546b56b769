"""The report on a calibration to a table of means."""

import numpy as np
import pandas as pd

from episodica.recall.exclusions import counted
from episodica.report.page import BLACK, GREY, VERMILION, Page, Tables
from episodica.studies.calibrate.means_settings import CalibrateMeansSettings
from episodica.studies.calibrate.parameters import add_parameters, best_settings, parameter_doubts

_MOST_FIGURES, _MOST_ROWS = 12, 60
_SERIES = {"observed": ("Your means", BLACK), "before": ("Before", GREY), "simulated": ("Calibrated", VERMILION)}


def _kind(table: str, measure: str, statistic: str) -> str:
    return f"{'SD of ' * (statistic == 'sd')}{measure} ({table})".replace("dprime", "d′").replace("_", " ")


def means_summary(tables: Tables, settings: CalibrateMeansSettings) -> str:
    rows, parameters = tables["comparison"], tables["parameters"]
    errors = "; ".join(
        f"{_kind(*row[:3])}, {row.rmse_before:.3g} before and {row.rmse_after:.3g} after"
        for row in tables["errors"].itertuples(index=False)
    )
    paragraphs = [
        best_settings(parameters),
        f"In {settings.check_runs} new simulated subjects, the root mean square errors are: {errors}.",
    ]
    noise = 2.5 * np.hypot(rows["observed_se"].fillna(0), rows["simulated_se"])
    missed = (~(rows["difference"].abs() <= noise)).sum()
    if missed and (tables["errors"]["rmse_after"] > tables["errors"]["rmse_before"]).all():
        worse = "The search ended further from your means than the design's own settings are, so keep those."
        paragraphs.insert(0, f"{worse} Try more points, rounds or runs.")
    if rows["observed_se"].isna().all():
        paragraphs.append("Your means have no standard errors, so the intervals count only the simulations' noise.")
    elif missed:
        paragraphs.append(f"{missed} of {len(rows)} means are missed by more than 2.5 standard errors.")
    return "\n\n".join([*paragraphs, *parameter_doubts(parameters)])


def means_page(tables: Tables, settings: CalibrateMeansSettings, labels: list[str]) -> Page:
    rows = tables["comparison"]
    unit = "standard errors" if (rows["observed_se"] > 0).any() else "root mean square"
    methods = (
        f"We fitted {', '.join(settings.ranges)} to {len(rows)} means by the method of simulated moments. "
        f"A survey of the ranges and {counted(settings.rounds, 'narrower round')} each tried {settings.per_round} "
        f"settings, with {settings.runs} new simulated subjects at each (seed {settings.seed}). After each round, "
        "every mean was regressed on the parameters, and the regressions were solved for the observed means by "
        "least squares"
        f"{', weighted by their standard errors' * (unit == 'standard errors')}. Intervals are by the delta method."
    )
    page = Page(f"Calibration of {settings.study.command}", means_summary(tables, settings), methods)
    page.section("Observed against simulated", "The simulated subjects on this page played no part in the fit.")
    kinds = list(rows.groupby(["table", "measure", "statistic"], sort=False))
    for number, (kind, own) in enumerate(kinds[:_MOST_FIGURES], start=1):
        _figure(page, f"means-{number}", _kind(*map(str, kind)), own.head(_MOST_ROWS), labels)
    shown = [name for name in ("table", "measure", "statistic", *labels) if rows[name].nunique() > 1]
    caption = "Each mean before calibration, and as simulated after it. comparison.csv has their standard errors."
    page.table(rows[[*shown, *_SERIES, "difference"]], caption, max_rows=_MOST_ROWS)
    add_parameters(page, tables, unit)
    return page


def _figure(page: Page, name: str, measure: str, rows: pd.DataFrame, labels: list[str]) -> None:
    labels = [label for label in labels if rows[label].nunique() > 1]
    names = [
        ", ".join(f"{label}: {row[label]}" for label in labels if row[label]) or "all" for _, row in rows.iterrows()
    ]
    with page.figure(name, "Lines are ± 1.96 standard errors.", size=(7.5, 1.1 + 0.27 * len(rows))) as (figure, axes):
        for place, (column, (label, colour)) in enumerate(_SERIES.items()):
            y, margin = np.arange(len(rows)) + 0.2 * (place - 1), 1.96 * rows[f"{column}_se"]
            axes.errorbar(rows[column], y, xerr=margin, fmt="osD"[place], color=colour, label=label, lw=1, ms=4)
        axes.set_yticks(range(len(rows)), names)
        axes.set(xlabel=measure, ylim=(len(rows) - 0.5, -0.5))
        figure.legend(loc="outside upper right", ncols=3)
