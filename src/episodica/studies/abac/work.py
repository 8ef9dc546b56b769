"""The AB-AC benchmark of Zheng et al. (2022): how much of one list survives learning a second with the same cues."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from episodica.circuits import lists
from episodica.circuits.hippocampus import Size, Variant, blueprint
from episodica.leabra import Simulator
from episodica.leabra.weights import stream
from episodica.report.published import published
from episodica.runs import Results, Run
from episodica.studies.abac.page import DESIGN, abac_page, abac_summary
from episodica.studies.abac.settings import AbacSettings
from episodica.studies.subjects import memory_for, stack, subject_seed


def learn_lists(settings: AbacSettings, variant: Variant, size: Size, pairs: int, run: int) -> pd.DataFrame:
    """Train on AB until it is perfect and then on AC, and return each epoch's recall of both lists and of lures."""
    seed = subject_seed(settings.seed, run)
    rng, circuit = stream(seed, "lists"), blueprint(size, variant).changed(settings.changes)
    a, b, c, lure_a, lure_b = (lists.vocabulary(pairs, rng) for _ in range(5))
    words = {"ab": (a, b), "ac": (a, c), "lure": (lure_a, lure_b)}
    contexts = lists.vocabulary(len(words), rng)
    tables = {name: lists.word_list(*words[name], context, rng) for name, context in zip(words, contexts, strict=True)}
    if variant == "no-pretrain":
        network = Simulator(circuit.network, seed)
    else:
        network = lists.pretrained(circuit, seed, [*tables.values()], rng)
    study, test, rows = circuit.kinds["study"], circuit.kinds["test"], list[dict[str, Any]]()
    for trained, last_epoch in (("ab", settings.max_epochs // 2), ("ac", settings.max_epochs)):
        while len(rows) < last_epoch:
            network.run(study, {"Input": rng.permutation(lists.whole(tables[trained]))})
            recall = {f"{name}_memory": lists.recalled(network, test, table).mean() for name, table in tables.items()}
            rows.append({"epoch": len(rows) + 1, "trained": trained, **recall})
            if recall[f"{trained}_memory"] == 1:
                break
    return pd.DataFrame([{"run": run, "variant": variant, "size": size, "pairs": pairs, **row} for row in rows])


def _means(subjects: pd.DataFrame) -> pd.DataFrame:
    values = subjects.melt(DESIGN, ["ab_memory", "epochs"], "measure").groupby([*DESIGN, "measure"], sort=False)[
        "value"
    ]
    means = values.agg(mean="mean", se="sem").reset_index().merge(published("abac"), how="left")
    error = np.hypot(means["se"], means["published_se"])
    return means.assign(z=(means["mean"] - means["published"]) / error.where(error > 0))


def work(run: Run, settings: AbacSettings) -> Results:
    cells = list(product(settings.variant, settings.size, settings.pairs))
    memory = max(
        memory_for(blueprint(size, variant).changed(settings.changes).network, 2) for variant, size, _ in cells
    )
    tasks = {
        f"{', '.join(map(str, cell))}, subject {number}": (settings, *cell, number)
        for cell, number in product(cells, range(settings.runs))
    }
    curves = stack(run.map(learn_lists, tasks, memory=memory).values())
    last = curves.drop_duplicates(["run", *DESIGN], keep="last").rename(columns={"epoch": "epochs"})
    subjects = last[["run", *DESIGN, "epochs", "ab_memory", "ac_memory"]].reset_index(drop=True)
    tables = {"subjects": subjects, "curves": curves, "means": _means(subjects)}
    return run.finish(tables, summary=abac_summary(tables), page=lambda: abac_page(tables, settings.model_dump()))
