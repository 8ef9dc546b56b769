"""Retrieval practice against restudy in the hippocampus alone (Zheng et al. 2022, after Carrier & Pashler 1992)."""

import pandas as pd

from episodica.circuits import lists
from episodica.leabra.weights import stream
from episodica.report.published import published
from episodica.runs import Results, Run
from episodica.studies.practice.page import practice_page, practice_summary
from episodica.studies.practice.settings import HOLDS_MOSSY_BACK, PracticeSettings
from episodica.studies.subjects import memory_for, stack, subject_seed, t_tests


def practise_and_restudy(settings: PracticeSettings, run: int) -> pd.DataFrame:
    seed = subject_seed(settings.seed, run)
    rng = stream(seed, "lists")
    cues, words, (context,) = (lists.vocabulary(count, rng) for count in (settings.pairs, settings.pairs, 1))
    studied = lists.word_list(cues, words, context, rng)
    second, final = studied.copy(), studied.copy()
    second[:, 2:] = lists.flipped(studied[:, 2:], 1, rng)
    final[:, 2:] = lists.flipped(second[:, 2:], 1, rng)
    circuit = settings.circuit()
    network = lists.pretrained(circuit, seed, [studied], rng)
    network.run(circuit.kinds["study"], {"Input": rng.permutation(lists.whole(studied))})

    second, rows = rng.permutation(second), []
    for variant in HOLDS_MOSSY_BACK:
        for condition, shown in {"practice": lists.without_words(second), "restudy": lists.whole(second)}.items():
            branch = network.fork()
            branch.run(circuit.kinds[f"{variant} {condition}"], {"Input": shown, "ECout": lists.whole(second)})
            recalled = lists.recalled(branch, circuit.kinds[f"{variant} test"], final)
            rows.append({"run": run, "variant": variant, "condition": condition, "correct": recalled.mean()})
    return pd.DataFrame(rows)


def work(run: Run, settings: PracticeSettings) -> Results:
    memory = memory_for(settings.circuit().network, copies=3)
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
