"""Synthetic paired-associate data, with the planted parameters beside them."""

import numpy as np
import pandas as pd

from episodica.associates.delays import with_delays
from episodica.associates.jspsych import to_screens
from episodica.associates.learner import as_fitted
from episodica.associates.models import find_model
from episodica.associates.person import DELAY
from episodica.associates.synthetic import early_trials
from episodica.associates.trials import with_whole_numbers
from episodica.fitting.recovery import draw_parameters
from episodica.report.citations import CHEN
from episodica.report.synthetic import truth_page
from episodica.runs import Results, Run
from episodica.studies.synth_associates.settings import SynthAssociatesSettings


def work(run: Run, settings: SynthAssociatesSettings) -> Results:
    trials, truth = synthesize(settings)
    design = settings.design
    answers = "typed answers" if design.typed else f"{design.options} options"
    summary = (
        f"Synthetic data from Model {truth['model'].iloc[0]}: {settings.subjects} people, {design.items} items "
        f"({design.study_items} studied), {answers}. truth.csv has the planted parameters."
    )
    methods = (
        f"We generated {design.items} items for each of {settings.subjects} synthetic people. "
        "Pre-test and practice answers came from a simple knowing-or-guessing process, and final choices from the "
        f"model, with parameters drawn for each person (seed {settings.seed}). The task is that of Chen et al. (2025)."
    )
    page = truth_page("Synthetic paired associates", summary, methods, [CHEN], truth)
    if settings.format == "table":
        return run.finish({"trials": trials, "truth": truth}, summary=summary, page=page)
    files = {f"raw/Data_participant_{name}.csv": to_screens(rows) for name, rows in trials.groupby("participant")}
    return run.finish({"truth": truth}, summary=summary, page=page, files=files)


def synthesize(settings: SynthAssociatesSettings | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a trial table that `fit` reads, and each person's planted parameters."""
    settings = settings or SynthAssociatesSettings()
    model = as_fitted(find_model(settings.model), recall=settings.design.typed)
    early = early_trials(settings.design, settings.subjects, settings.seed, settings.missed_share)
    if any(settings.design.delays):
        early = with_delays(early, "delay")
    people, truth = [], []
    for number, (participant, rows) in enumerate(early.groupby("participant"), start=1):
        rng = np.random.default_rng([settings.seed, number, 1])
        parameters = draw_parameters(model, settings.parameters, rng)
        people.append(model.tabulate(model.simulate(model.prepare(rows), parameters, rng), rows))
        truth.append({"participant": participant, "model": model.name, **model.complete(parameters)})
    trials = pd.concat(people, ignore_index=True)
    trials["correct"] = (trials["choice"] == trials["target"]).astype(float).where(trials["choice"].notna())
    unused = ["stage", "confidence", DELAY, *["correct", "rating"] * settings.design.typed]
    return with_whole_numbers(trials.drop(columns=unused, errors="ignore")), pd.DataFrame(truth)
