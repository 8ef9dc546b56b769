"""Synthetic paired-associate data, with the planted parameters beside them."""

from episodica.associates.jspsych import to_screens
from episodica.associates.synthetic import SynthAssociatesSettings, synthesize
from episodica.report.citations import CHEN
from episodica.report.synthetic import truth_page
from episodica.runs import Results, Run


def work(run: Run, settings: SynthAssociatesSettings) -> Results:
    trials, truth = synthesize(settings)
    design = settings.design
    summary = (
        f"Synthetic data from Model {truth['model'].iloc[0]}: {settings.subjects} people, {design.items} items "
        f"({design.study_items} studied), {design.options} options. truth.csv has the planted parameters."
    )
    methods = (
        "Pre-test and practice answers came from a simple knowing-or-guessing process, and final choices from the "
        f"learning model (Chen et al., 2025), with parameters drawn for each person (seed {settings.seed})."
    )
    page = truth_page("Synthetic paired associates", summary, methods, [CHEN], truth)
    if settings.format == "table":
        return run.finish({"trials": trials, "truth": truth}, summary=summary, page=page)
    files = {f"raw/Data_participant_{name}.csv": to_screens(rows) for name, rows in trials.groupby("participant")}
    return run.finish({"truth": truth}, summary=summary, page=page, files=files)
