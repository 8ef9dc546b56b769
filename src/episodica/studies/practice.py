"""Retrieval practice against restudy in the hippocampus alone (Zheng et al. 2022, after Carrier & Pashler 1992)."""

from pathlib import Path
from typing import Any

import pandas as pd

from episodica.circuits import lists
from episodica.circuits.changes import Blueprint
from episodica.circuits.hippocampus import TRISYNAPTIC, Size, blueprint, mossy, testing, training
from episodica.leabra.weights import stream
from episodica.report.hippocampus import practice_page, practice_summary
from episodica.runs import Results, Run, Scheduler
from episodica.settings import Config, Runs, Seed, Settings, resolve
from episodica.studies.abac import Pairs
from episodica.studies.published import published
from episodica.studies.subjects import memory_for, stack, subject_seed, t_tests

_HOLDS_MOSSY_BACK = {"theremin": True, "no-edl": False}


class PracticeSettings(Settings):
    """The settings of `episodica practice`."""

    size: Size = "small"
    """3,818, 7,621 or 12,803 units."""
    pairs: Pairs = 100
    """Pairs in the list."""
    runs: Runs = 30
    """Simulated subjects. Each is in all four cells."""
    seed: Seed = 0
    """The seed of everything random."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`."""

    def circuit(self) -> Blueprint:
        network, kinds = blueprint(self.size)
        # As in the authors' program, each change waits for the next trial, and tests move the slow averages.
        again = training().replace(targets_from={}, update_weights="at-next-start")
        for variant, held_back in _HOLDS_MOSSY_BACK.items():
            weak, strong = (mossy(0 if held_back else scale, scale) for scale in (1, 4))
            kinds[f"{variant} practice"] = again.replace(relative_scale=weak, learning=TRISYNAPTIC)
            kinds[f"{variant} restudy"] = again.replace(relative_scale=strong)
            kinds[f"{variant} test"] = testing().replace(relative_scale=weak, update_averages=True)
        return Blueprint(network, kinds).changed(self.changes)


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
    for variant in _HOLDS_MOSSY_BACK:
        for condition, shown in {"practice": lists.without_words(second), "restudy": lists.whole(second)}.items():
            branch = network.fork()
            branch.run(circuit.kinds[f"{variant} {condition}"], {"Input": shown, "ECout": lists.whole(second)})
            recalled = lists.recalled(branch, circuit.kinds[f"{variant} test"], final)
            rows.append({"run": run, "variant": variant, "condition": condition, "correct": recalled.mean()})
    return pd.DataFrame(rows)


def run_practice(
    config: Config = None,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Simulate practice and restudy, with and without CA3's error signal. Return `subjects`, `means` and `effects`."""
    resolved = resolve(PracticeSettings, config, **settings)
    memory = memory_for(resolved.circuit().network, copies=3)
    with Run("practice", resolved, out=out, workers=workers, scheduler=scheduler) as run:
        tasks = {f"subject {number}": (resolved, number) for number in range(resolved.runs)}
        subjects = stack(run.map(practise_and_restudy, tasks, memory=memory).values())
        means = subjects.groupby(["variant", "condition"], sort=False)["correct"].agg(mean="mean", se="sem")
        paired = subjects.pivot_table("correct", ["run", "variant"], "condition", sort=False)
        tables = {
            "subjects": subjects,
            "means": means.reset_index().merge(published("practice")),
            "effects": t_tests(paired["practice"] - paired["restudy"], ["variant"]),
        }
        return run.finish(tables, summary=practice_summary(tables), page=lambda: practice_page(tables, dict(resolved)))
