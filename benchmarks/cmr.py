"""CMR on one patient, beside cymr if that is installed. Run it alone with `python benchmarks/cmr.py`."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import Row, cpu_seconds

from episodica.decoding.embeddings import load_embedding
from episodica.fitting import fit
from episodica.recall.cmr.model import CMR
from episodica.tables.cells import plain_name

SHARED = Path(__file__).resolve().parents[2] / "shared"
CYMR_EVALUATIONS = 16_701
"""In cymr 0.14.3's default search for this patient's temporal model, which stopped 2.6 short of the optimum."""
CALLS, CYMR_CALLS = 2000, 10


def cymr_likelihood(table: pd.DataFrame, variant: str, values: dict[str, float], vectors: dict) -> Callable[[], float]:
    """Return cymr's evaluation of the same model, with its data prepared."""
    from cymr import cmr

    words = table[table["trial_type"] == "study"].drop_duplicates("item")
    table = table.assign(item_index=pd.Index(words["item"]).get_indexer(table["item"]))
    features = pd.get_dummies(words["category"]).to_numpy(float)
    if variant == "semantic":
        features = np.array([vectors[plain_name(word)] for word in words["item"]])
        features /= np.linalg.norm(features, axis=1, keepdims=True)
    patterns = {"items": words["item"].to_numpy(), "vector": {"loc": np.eye(len(words)), "feature": features}}
    patterns["similarity"] = {"cosine": features @ features.T}
    layers = {"loc": ("1", "")} if variant == "temporal" else {"loc": ("(1 - w)", ""), "feature": ("w", "_f")}
    definition = cmr.CMRParameters()
    definition.set_options(scope="list", distraction=True)
    definition.set_sublayers(f=["task"], c=list(layers))
    for layer, (share, suffix) in layers.items():
        region = (("task", "item"), (layer, "item"))
        definition.set_weights("fc", {region: f"Dfc * {layer}"})
        definition.set_weights("cf", {region: f"{share} * Dcf * {layer}"})
        if len(layers) > 1:
            rates = {"B_enc": f"B_enc{suffix}", "B_rec": f"B_rec{suffix}"}
            definition.set_sublayer_param("c", layer, rates, Lcf=f"{share} * Lcf", P1=f"{share} * P1")
    if variant == "semantic":
        definition.set_weights("ff", {("task", "item"): "Dff * cosine"})
    model, values = cmr.CMR(), values | {"Dfc": 1 - values["Lfc"], "Dcf": 1 - values["Lcf"]}
    study, recall = model.prepare_sim(table[["subject", "list", "trial_type", "position", "item", "item_index"]])
    return lambda: model.likelihood_subject(study, recall, values, definition, patterns)[0]


def each(work: Callable[[], object], calls: int) -> float:
    return cpu_seconds(lambda: [work() for _ in range(calls)], repeats=5) / calls


def measure() -> list[Row]:
    if not (folder := SHARED / "reference/cmr").is_dir():
        return []
    table = pd.read_csv(folder / "recall.csv.gz", keep_default_na=False, na_values=[""]).query("subject == 'R1024E'")
    values = pd.read_csv(folder / "parameters.csv", index_col="vector").loc["typical"].to_dict()
    vectors = dict(load_embedding(str(SHARED / "data/embeddings/word2vec_googlenews_catfr_en.csv"), []).vectors)
    rows = []
    for variant in ("temporal", "category", "semantic"):
        model = CMR(f"cmr-{variant}", vectors=vectors)
        data = model.prepare(table)
        ours = partial(model.likelihood(data, np.ones(len(data.labels), bool)), np.array(model.vector(values)))
        value, peer = ours(), None
        if find_spec("cymr"):
            theirs = cymr_likelihood(table, variant, values, vectors)
            np.testing.assert_allclose(theirs(), value, rtol=0, atol=1e-8)
            peer = each(theirs, CYMR_CALLS)
        method = "CPU time of a call from Python, with the data prepared. The two values agree to 1e-8."
        rows.append(Row(f"cmr-{variant}: one likelihood of 25 lists", each(ours, CALLS), "cymr", peer, method=method))
        if variant == "temporal":
            fit(model, data)  # compiles
            method = f"cymr's is its time for one likelihood, by the {CYMR_EVALUATIONS:,} that its default search took."
            seconds = cpu_seconds(lambda model=model: fit(model, model.prepare(table)))
            rows.append(
                Row("cmr-temporal: their fit", seconds, "cymr", peer and peer * CYMR_EVALUATIONS, method=method)
            )
    return rows


if __name__ == "__main__":
    with threadpool_limits(1):
        print(*measure(), sep="\n")
