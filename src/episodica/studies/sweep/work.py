"""Any study over a grid or a random sample of its settings."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import Any

import pandas as pd

from episodica.errors import InputError, unknown_name
from episodica.runs import Results, Run
from episodica.studies.sweep.page import sweep_finding, sweep_page
from episodica.studies.sweep.settings import SweepSettings
from episodica.tables import as_text


def work(run: Run, sweep: SweepSettings) -> Results:
    planned = sweep.planned
    points = pd.DataFrame([{name: _label(value) for name, value in point.items()} for point in sweep.points()])
    points.insert(0, "point", range(1, len(points) + 1))
    run.reads(sweep.files(planned))
    names = {f"point {number}": number for number in points["point"]}
    gathered, status, synthetic = {}, dict.fromkeys(names.values(), "failed"), []
    subjects = set()
    with closing(sweep.run_points(run, dict(zip(names, planned, strict=True)))) as finished:
        for name, results in finished:
            sweep = _with_choices(sweep, results)
            gathered[names[name]] = results.tables.get(str(sweep.table), pd.DataFrame())
            subjects.add(getattr(results.settings, "runs", 0))
            synthetic.append(results.synthetic)
            status[names[name]] = "incomplete" if results.failures else "complete"

    rows = pd.concat(gathered, names=["point", None]).drop(columns="point", errors="ignore")
    points = points.rename(columns={name: f"setting_{name}" for name in rows.columns})
    varied = list(points.columns[1:])
    table = points.merge(rows.reset_index("point"), on="point")
    plotted = _chosen_rows(table, sweep.where)
    by = _groups(plotted, [*rows.columns]) if sweep.by is None else list(sweep.by)
    each = f" of {' or '.join(map(str, sorted(subjects)))} simulated subjects each" * all(subjects)
    size = f"{len(gathered)} points{each}"
    finding = sweep_finding(plotted, varied, str(sweep.measure), by, sweep.where, size)
    run.record.synthetic = all(synthetic)
    points["status"] = list(status.values())
    page = partial(sweep_page, sweep.model_dump() | {"settings": sweep.fixed}, plotted, points, by, finding, size)
    return run.finish({"sweep": table, "points": points}, summary=finding, page=page)


def _label(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value) if isinstance(value, dict | str) else value


def _with_choices(sweep: SweepSettings, results: Results) -> SweepSettings:
    """Return `sweep` with its table and measure chosen, and its column names checked against the study's."""
    if sweep.table is not None and sweep.table not in results.tables:
        raise unknown_name(f"{sweep.study.name} table", sweep.table, results)
    names = list(results) if sweep.table is None else [sweep.table]
    names.sort(key=lambda name: "ci_low" not in results[name])
    numeric = [(str(c), name) for name in names for c in results[name].select_dtypes(["number", "bool"]).columns]
    if not numeric:
        raise InputError(f"{sweep.study.name} gives no table of numbers to gather.")
    own = [results.settings.measure] if hasattr(results.settings, "measure") else []
    wanted = (
        [sweep.measure]
        if sweep.measure
        else [*(own if sweep.table else ()), *sweep.study.measures, *own, numeric[-1][0]]
    )
    found = next(((column, name) for measure in wanted for column, name in numeric if column == measure), None)
    if found is None:
        raise unknown_name("numeric column", sweep.measure, [column for column, _ in numeric])
    for column in (*sweep.where, *(sweep.by or ())):
        if column not in results[found[1]]:
            raise unknown_name(f"{found[1]} column", column, map(str, results[found[1]].columns))
    return sweep.model_copy(update={"measure": found[0], "table": found[1]})


def _chosen_rows(table: pd.DataFrame, where: Mapping[str, Any]) -> pd.DataFrame:
    for column, value in where.items():
        chosen = table[(table[column] == value).fillna(False) | (as_text(table[column]) == str(value))]
        if chosen.empty:
            raise unknown_name(column, value, table[column].dropna().astype(str).unique()[:20])
        table = chosen
    return table


def _groups(table: pd.DataFrame, columns: list[str]) -> list[str]:
    """Return the columns that name conditions, over which a mean would make no sense."""
    people = ("participant", "subject", "item", "cue", "target")
    text = table[columns].select_dtypes(exclude=["number", "bool"])
    return [str(name) for name in text.columns if name not in people and 1 < text[name].nunique() <= 12]
