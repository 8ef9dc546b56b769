"""The AB-AC benchmark of Zheng et al. (2022): how much of one list survives learning a second with the same cues."""

from itertools import product

import numpy as np
import pandas as pd

from episodica.leabra.weights import stream
from episodica.report.published import published
from episodica.runs import Results, Run
from episodica.studies.abac.design import LISTS, circuit_of, protocol_for
from episodica.studies.abac.page import DESIGN, abac_page, abac_summary
from episodica.studies.abac.settings import AbacSettings
from episodica.studies.subjects import memory_for, stack, subject_seed


def learn_lists(settings: AbacSettings, variant: str, size: str, pairs: int, run: int) -> pd.DataFrame:
    """Return each epoch's recall of both lists and of lures. Another circuit than Theremin is named as the variant."""
    seed, circuit = subject_seed(settings.seed, run), circuit_of(settings, variant, size)
    rng = stream(seed, "lists")
    protocol = protocol_for(settings, circuit, pairs, rng)
    scores = protocol.run(protocol.subject(seed, orders=rng)).rename(columns={"test": "trained"})
    curves = scores.groupby(["epoch", "trained", "list"])["correct"].mean().unstack()[list(LISTS)]
    curves = curves.add_suffix("_memory").reset_index().rename_axis(columns=None)
    cell = {"variant": variant if settings.circuit == "theremin" else circuit.name, "size": size, "pairs": pairs}
    return curves.assign(run=run, **cell)[["run", *DESIGN, *curves]]


def _means(subjects: pd.DataFrame) -> pd.DataFrame:
    values = subjects.melt(DESIGN, ["ab_memory", "epochs"], "measure").groupby([*DESIGN, "measure"], sort=False)[
        "value"
    ]
    means = values.agg(mean="mean", se="sem").reset_index().merge(published("abac"), how="left")
    error = np.hypot(means["se"], means["published_se"])
    return means.assign(z=(means["mean"] - means["published"]) / error.where(error > 0))


def work(run: Run, settings: AbacSettings) -> Results:
    cells = list(product(settings.variant, settings.size, settings.pairs))
    circuits = [circuit_of(settings, variant, size) for variant, size in product(settings.variant, settings.size)]
    memory = max(memory_for(protocol_for(settings, one, 1, np.random.default_rng(0)).network, 2) for one in circuits)
    tasks = {
        f"{', '.join(map(str, cell))}, subject {number}": (settings, *cell, number)
        for cell, number in product(cells, range(settings.runs))
    }
    curves = stack(run.map(learn_lists, tasks, memory=memory).values())
    last = curves.drop_duplicates(["run", *DESIGN], keep="last").rename(columns={"epoch": "epochs"})
    subjects = last[["run", *DESIGN, "epochs", "ab_memory", "ac_memory"]].reset_index(drop=True)
    tables = {"subjects": subjects, "curves": curves, "means": _means(subjects)}
    return run.finish(tables, summary=abac_summary(tables), page=lambda: abac_page(tables, settings.model_dump()))
