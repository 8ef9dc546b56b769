"""Retrieval practice against restudy in the hippocampus alone (Zheng et al. 2022, after Carrier & Pashler 1992)."""

import numpy as np
import pandas as pd

from episodica.leabra.weights import stream
from episodica.report.published import published
from episodica.runs import Results, Run
from episodica.studies.practice.design import protocol_for
from episodica.studies.practice.page import practice_page, practice_summary
from episodica.studies.practice.settings import PracticeSettings
from episodica.studies.subjects import memory_for, stack, subject_seed, t_tests


def practise_and_restudy(settings: PracticeSettings, run: int) -> pd.DataFrame:
    seed = subject_seed(settings.seed, run)
    rng = stream(seed, "lists")
    protocol = protocol_for(settings, rng)
    studied = protocol.plan.pairs[: settings.pairs]
    familiar = {part: np.array([known[row[part]] for row in studied]) for part, known in protocol.plan.patterns.items()}
    scores = protocol.run(protocol.subject(seed, familiar, orders=rng)).assign(run=run)
    return scores.groupby(["run", "variant", "condition"], sort=False)["correct"].mean().reset_index()


def work(run: Run, settings: PracticeSettings) -> Results:
    memory = memory_for(protocol_for(settings, np.random.default_rng(0)).network, copies=3)
    tasks = {f"subject {number}": (settings, number) for number in range(settings.runs)}
    subjects = stack(run.map(practise_and_restudy, tasks, memory=memory).values())
    means = subjects.groupby(["variant", "condition"], sort=False)["correct"].agg(mean="mean", se="sem")
    paired = subjects.pivot_table("correct", ["run", "variant"], "condition", sort=False)
    tables = {
        "subjects": subjects,
        "means": means.reset_index().merge(published("practice")),
        "effects": t_tests(paired["practice"] - paired["restudy"], ["variant"]),
    }
    return run.finish(tables, summary=practice_summary(tables), page=lambda: practice_page(tables, dict(settings)))
