"""Scoring and every measure of free recall, on one core. Run it alone with `python benchmarks/recall.py`."""

import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import Row, cpu_seconds

from episodica import run_recall
from episodica.decoding.embeddings import load_embedding
from episodica.recall.scoring import score
from episodica.recall.semantic import Meanings, semantic_clustering
from episodica.recall.settings import ScoringSettings
from episodica.recall.synthetic import Rememberer, simulate_session

PEER_PEOPLE = 80


def study(people: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return synthetic recall of two sessions of 25 lists each. The sessions repeat, which saves no work."""
    sessions = [simulate_session(Rememberer.draw(rng), 25, rng) for _ in range(20)]
    events = pd.concat(
        {(f"s{person}", str(day)): sessions[(2 * person + day) % 20] for person in range(people) for day in (0, 1)},
        names=["subject", "session", None],
    )
    return events.query("trial_type != 'vocalisation'").reset_index(["subject", "session"]).reset_index(drop=True)


def _everything(events: pd.DataFrame, vectors: Path) -> Row:
    events.to_csv(path := vectors.with_name("recall.csv"), index=False)

    def ours(table=path):
        return run_recall(table, embeddings=vectors, scheduler="inline")

    ours(events[events["subject"] == "s0"])  # compiles
    method = "Synthetic, from a CSV file to all tables, with embeddings and 1000 random sequences for each z."
    return Row("Scoring and all measures, 1000 people × 50 lists of 12", cpu_seconds(ours, repeats=1), method=method)


def _semantic(events: pd.DataFrame, vectors: Path) -> list[Row]:
    index, words = pd.factorize(events["item"])
    embedding, scored = load_embedding(str(vectors), words), score(events)

    def ours():
        return semantic_clustering(scored, Meanings.of(scored, embedding), ScoringSettings())[0]

    work = f"Semantic factor, {PEER_PEOPLE} synthetic people × 50 lists"
    factor, scoring = cpu_seconds(ours, repeats=9), cpu_seconds(lambda: score(events), repeats=9)
    if not importlib.util.find_spec("psifr"):
        return [Row(work, factor)]
    from psifr import fr
    from scipy.spatial.distance import cdist

    table = events.assign(list=events.groupby(["subject", "session", "list"]).ngroup(), item_index=index)
    table = table[["subject", "list", "trial_type", "position", "item", "item_index"]]
    points, found = pd.read_csv(vectors, index_col=0).loc[words], {}

    def merge():
        found["merged"] = fr.merge_free_recall(table, study_keys=["item_index"])

    def rank():
        found["ranks"] = fr.distance_rank(found["merged"], "item_index", cdist(points, points, "cosine"))

    merging, ranking = cpu_seconds(merge), cpu_seconds(rank)
    np.testing.assert_allclose(ours()[found["ranks"]["subject"]], found["ranks"]["rank"], atol=1e-8)
    return [
        Row(work, factor, "psifr", ranking, method="From scored recall and vectors. Ours also counts the CRP."),
        Row("The same, with scoring", factor + scoring, "psifr", ranking + merging, method="From the long table."),
    ]


def measure() -> list[Row]:
    rng = np.random.default_rng(0)
    events = study(1000, rng)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        words, vectors = pd.Index(events["item"].unique(), name="word"), Path(folder, "vectors.csv")
        pd.DataFrame(rng.normal(size=(len(words), 300)), words).add_prefix("d").to_csv(vectors)
        some = events[events["subject"].isin(events["subject"].unique()[:PEER_PEOPLE])]
        return [_everything(events, vectors), *_semantic(some, vectors)]


if __name__ == "__main__":
    print(*measure(), sep="\n")
