"""Synthetic paired-associate data, with the planted parameters beside them."""

from pathlib import Path
from typing import Any

from episodica.associates.jspsych import to_screens
from episodica.associates.synthetic import SynthAssociatesSettings, synthesize
from episodica.report.citations import CHEN
from episodica.report.synthetic import truth_page
from episodica.runs import Results, Run, Scheduler
from episodica.settings import Config, resolve

__all__ = ["SynthAssociatesSettings", "run_synth_associates"]


def run_synth_associates(
    config: Config = None,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Return `trials`, which `run_fit` reads, and `truth`. `settings` are those of `SynthAssociatesSettings`."""
    resolved = resolve(SynthAssociatesSettings, config, **settings)
    with Run("synth_associates", resolved, out=out, workers=workers, scheduler=scheduler, extendable=()) as run:
        trials, truth = synthesize(resolved)
        design = resolved.design
        summary = (
            f"Synthetic data from Model {truth['model'].iloc[0]}: {resolved.subjects} people, {design.items} items "
            f"({design.study_items} studied), {design.options} options. truth.csv has the planted parameters."
        )
        methods = (
            "Pre-test and practice answers came from a simple knowing-or-guessing process, and final choices from the "
            f"learning model (Chen et al., 2025), with parameters drawn for each person (seed {resolved.seed})."
        )
        page = truth_page("Synthetic paired associates", summary, methods, [CHEN], truth)
        if resolved.format == "table":
            return run.finish({"trials": trials, "truth": truth}, summary=summary, page=page)
        files = {f"raw/Data_participant_{name}.csv": to_screens(rows) for name, rows in trials.groupby("participant")}
        return run.finish({"truth": truth}, summary=summary, page=page, files=files)
