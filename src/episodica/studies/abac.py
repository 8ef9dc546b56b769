"""The AB-AC benchmark of Zheng et al. (2022): how much of one list survives learning a second with the same cues."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from episodica.circuits import lists
from episodica.circuits.hippocampus import Size, Variant, blueprint
from episodica.leabra import Simulator
from episodica.leabra.weights import stream
from episodica.report.hippocampus import DESIGN, abac_page, abac_summary
from episodica.runs import Results, Run, Scheduler
from episodica.settings import Config, Runs, Seed, Settings, resolve
from episodica.studies.published import published
from episodica.studies.subjects import memory_for, stack, subject_seed

Pairs = Annotated[int, Field(ge=1, le=1000)]


class AbacSettings(Settings):
    """The settings of `episodica abac`. Several sizes, list lengths or variants are crossed."""

    size: Annotated[tuple[Size, ...], Field(min_length=1)] = ("small",)
    """3,818, 7,621 or 12,803 units."""
    pairs: Annotated[tuple[Pairs, ...], Field(min_length=1)] = (20,)
    """Pairs in each list."""
    variant: Annotated[tuple[Variant, ...], Field(min_length=1)] = ("theremin",)
    """The model, or the part that it lacks."""
    runs: Runs = 30
    """Simulated subjects in each cell."""
    seed: Seed = 0
    """The seed of everything random."""
    max_epochs: Annotated[int, Field(ge=2, le=1000)] = 30
    """The most epochs in all. At most half of them go to the first list."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`."""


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


def run_abac(
    config: Config = None,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Run the AB-AC benchmark, and return the tables `subjects`, `curves` and `means`."""
    resolved = resolve(AbacSettings, config, **settings)
    cells = list(product(resolved.variant, resolved.size, resolved.pairs))
    memory = max(
        memory_for(blueprint(size, variant).changed(resolved.changes).network, 2) for variant, size, _ in cells
    )
    with Run("abac", resolved, out=out, workers=workers, scheduler=scheduler, growing=DESIGN) as run:
        tasks = {
            f"{', '.join(map(str, cell))}, subject {number}": (resolved, *cell, number)
            for cell, number in product(cells, range(resolved.runs))
        }
        curves = stack(run.map(learn_lists, tasks, memory=memory).values())
        last = curves.drop_duplicates(["run", *DESIGN], keep="last").rename(columns={"epoch": "epochs"})
        subjects = last[["run", *DESIGN, "epochs", "ab_memory", "ac_memory"]].reset_index(drop=True)
        tables = {"subjects": subjects, "curves": curves, "means": _means(subjects)}
        return run.finish(tables, summary=abac_summary(tables), page=lambda: abac_page(tables, resolved.model_dump()))
