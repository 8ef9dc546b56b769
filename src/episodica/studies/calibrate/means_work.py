"""Fitting any study's settings to a table of means."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.errors import InputError, RunError, require_extra
from episodica.ranges import values_at
from episodica.runs import Results, Run
from episodica.settings import Settings, set_fields
from episodica.stats.simulated_moments import box_around, refine
from episodica.studies.calibrate.means_page import means_page, means_summary
from episodica.studies.calibrate.means_settings import CalibrateMeansSettings
from episodica.studies.calibrate.parameters import parameter_table
from episodica.studies.calibrate.targets import Targets

_REACH = 0.3, 0.1  # of each parameter's range, in the first round and in the last


def work(run: Run, settings: CalibrateMeansSettings, paths: Any) -> Results:
    require_extra("calibrate", "tomli_w")
    import tomli_w

    source, *more = paths if isinstance(paths, list | tuple) else [paths]
    if more:
        raise InputError("a study or a design is calibrated to one table of means. Put them all in one file.")
    start, ranges = settings.at({}), settings.ranges
    measure = settings.measure or getattr(start, "measure", None)
    targets = Targets(source, settings.table, [measure] if measure else settings.study.measures)
    if len(targets.rows) < len(ranges):
        raise InputError(f"{len(targets.rows)} means cannot decide {len(ranges)} parameters. Fit fewer, or add means.")
    if settings.runs < 2 and (targets.rows["statistic"] == "sd").any():
        raise InputError("an SD between subjects needs at least 2 runs at each point.")
    run.reads([source, *settings.files([start])])
    rng = np.random.default_rng(settings.seed)
    check_seed = int(rng.integers(2**62))

    def check(name: str, values: Mapping[str, float]) -> Results:
        planned = {name: settings.at(values, runs=settings.check_runs, seed=check_seed)}
        return dict(settings.run_points(run, planned))[name]

    targets.find_in(before := check("before", {}))
    found, best, errors, evaluations = _search(run, settings, targets, rng)
    comparison = targets.rows.reset_index(drop=True)
    for name, results in {"before": before, "simulated": check("after", values_at(ranges, best))}.items():
        comparison[name], comparison[f"{name}_se"] = targets.simulated(results)
    comparison["difference"] = comparison["simulated"] - comparison["observed"]
    misses = (
        comparison[["before", "simulated"]].sub(comparison["observed"], axis=0).set_axis(["before", "after"], axis=1)
    )
    kinds = (misses**2).groupby([comparison[name] for name in ("table", "measure", "statistic")], sort=False)
    tables = {
        "parameters": parameter_table(ranges, found, best, errors),
        "comparison": comparison,
        "errors": (kinds.mean() ** 0.5).add_prefix("rmse_").assign(n_means=kinds.size()).reset_index(),
        "evaluations": evaluations,
    }
    fitted = tomli_w.dumps(_as_data(settings.at(values_at(ranges, best))))
    return run.finish(
        tables,
        summary=means_summary(tables, settings),
        page=partial(means_page, tables, settings, targets.labels),
        files={"settings.toml": f"# Calibrated settings for: episodica {settings.study.command}\n\n{fitted}"},
    )


def _search(
    run: Run, settings: CalibrateMeansSettings, targets: Targets, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray, FloatArray, pd.DataFrame]:
    """Return the survey's best point, the final one and its errors, all in the unit cube, and each point tried."""
    ranges, count, observed = settings.ranges, settings.per_round, targets.moments
    # The share of its range that each whole number takes.
    steps = np.array([(one.integer and not one.log) / (one.high - one.low + 1) for one in ranges.values()])
    points, values, rows = [], [], []

    def snapped(point: FloatArray) -> FloatArray:
        """Move whole numbers to the middle of their share, so that a regression meets a line and not stairs."""
        whole = np.where(steps > 0, steps, 1)
        return np.where(steps > 0, (np.minimum(point, 1 - 1e-9) // whole + 0.5) * whole, point)

    def try_within(number: int, low: FloatArray, high: FloatArray) -> None:
        strata = rng.permuted(np.tile(np.arange(count), (len(ranges), 1)), axis=1).T  # a Latin hypercube
        drawn = low + (high - low) * (strata + rng.random(strata.shape)) / count
        named = {f"round {number}, point {place + 1}": snapped(point) for place, point in enumerate(drawn)}
        planned = {
            name: settings.at(values_at(ranges, point), runs=settings.runs, seed=int(rng.integers(2**62)))
            for name, point in named.items()
        }
        with closing(settings.run_points(run, planned)) as finished:
            for name, results in finished:
                points.append(named[name])
                values.append(targets.simulated(results)[0])
                misses = (values[-1] - observed.means) / (observed.errors if targets.weighted else 1)
                distance = np.sqrt(np.mean(misses**2))
                rows.append({"round": number, **values_at(ranges, named[name]), "distance": distance})

    try_within(0, np.zeros(len(ranges)), np.ones(len(ranges)))
    distances = pd.DataFrame(rows)["distance"].dropna()
    if distances.empty:
        raise RunError("no point of the survey gave all the means. Simulate more at each point, or narrow the ranges.")
    found = best = np.array(points)[distances.nsmallest(max(2, count // 10)).index].mean(axis=0)
    for number, share in enumerate(np.geomspace(*_REACH[::-1], settings.rounds)[::-1], start=1):
        reach = np.where(steps > 0, (np.maximum(1, share // np.maximum(steps, 1e-9)) + 0.49) * steps, share)
        best = snapped(best)  # a whole number is tried with its neighbours, so that it can always change
        try_within(number, *box_around(best, reach))
        best, errors = refine(np.array(points), np.array(values), best, reach, observed)
    return found, best, errors, pd.DataFrame(rows)


def _as_data(value: Any) -> Any:
    """Return the settings that were given, as TOML can hold them and with paths that lead there from any folder."""
    if isinstance(value, Settings | Mapping):
        return {str(name): _as_data(item) for name, item in set_fields(value).items() if item is not None}
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if isinstance(value, Path):
        return str(value.absolute())
    return value if isinstance(value, int | float) else str(value)
