"""Synthetic paired-associate data, with the planted parameters beside them."""

import numpy as np
import pandas as pd

from episodica.associates.jspsych import to_screens
from episodica.associates.learner import Learner
from episodica.associates.models import find_model
from episodica.associates.person import encode
from episodica.associates.synthetic import TYPICAL, draw_parameters, early_trials
from episodica.associates.trials import with_whole_numbers
from episodica.report.citations import CHEN
from episodica.report.synthetic import truth_page
from episodica.runs import Results, Run
from episodica.studies.synth_associates.settings import SynthAssociatesSettings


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


def synthesize(settings: SynthAssociatesSettings | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a trial table that `fit` reads, and each person's planted parameters."""
    settings = settings or SynthAssociatesSettings()
    model = find_model(settings.model)
    trials = early_trials(settings.design, settings.subjects, settings.seed, settings.missed_share)
    choice = trials["choice"].to_numpy(object, copy=True)
    truth = []
    for participant, rows in trials.groupby("participant"):
        rng = np.random.default_rng([settings.seed, int(str(participant).removeprefix("synthetic")), 1])
        person = encode(rows)
        learner = Learner(model, person)
        parameters = draw_parameters(model, TYPICAL | settings.parameters, rng)
        for (item, _, answered, place), option in zip(person.finals, learner.simulate(parameters, rng), strict=True):
            if answered >= 0:
                choice[rows.index[0] + place] = person.words[item][option]
        truth.append({"participant": participant, "model": model.name, **learner.complete(parameters)})
    trials["choice"] = pd.Series(choice, dtype="str")
    trials["correct"] = (trials["choice"] == trials["target"]).astype(float).where(trials["choice"].notna())
    return with_whole_numbers(trials.drop(columns=["stage", "confidence"])), pd.DataFrame(truth)
