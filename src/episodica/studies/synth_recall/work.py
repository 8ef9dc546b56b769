"""Synthetic free recall, in the format that `episodica recall` reads."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from episodica.recall.synthetic import Rememberer, simulate_session, synthetic_name
from episodica.report.citations import KRAGEL
from episodica.report.synthetic import truth_page
from episodica.runs import Results, Run
from episodica.studies.synth_recall.settings import SynthRecallSettings


def work(run: Run, settings: SynthRecallSettings) -> Results:
    tasks = {number: (number, settings) for number in range(1, settings.subjects + 1)}
    n_lists = settings.sessions * settings.lists
    done = run.map(_subject, tasks, seconds=0.001 * n_lists)
    tables = {name: pd.concat([own[name] for own in done.values()], ignore_index=True) for name in ("recall", "truth")}
    summary = f"Made synthetic free recall: {settings.subjects} subjects, {n_lists} lists each."
    methods = (
        f"We generated {n_lists} lists for each of {settings.subjects} synthetic subjects. "
        "Each list had four words from each of three categories, shown in pairs, as in Kragel et al. (2021). Each "
        "recall was drawn from the words left, with log odds that favour the first words, the last recall's "
        f"neighbours and its category, by amounts drawn for each subject (seed {settings.seed})."
    )
    page = truth_page("Synthetic free recall", summary, methods, [KRAGEL], tables["truth"])
    return run.finish(tables, summary=summary, page=page)


def _subject(number: int, settings: SynthRecallSettings) -> dict[str, pd.DataFrame]:
    rng, name = np.random.default_rng([settings.seed, number]), synthetic_name(number)
    person = Rememberer.draw(rng)
    sessions = {
        (name, session): simulate_session(person, settings.lists, rng) for session in range(1, settings.sessions + 1)
    }
    events = pd.concat(sessions, names=["subject", "session"]).reset_index(["subject", "session"])
    events = events[events["trial_type"] != "vocalisation"].reset_index(drop=True)
    events["position"] = events.groupby(["session", "list", "trial_type"]).cumcount() + 1
    return {"recall": events, "truth": pd.DataFrame([{"subject": name} | asdict(person)])}
