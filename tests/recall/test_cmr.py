"""CMR's likelihood, gradient, optima and simulations, against cymr 0.14.3 and against the equations in NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episodica.decoding.embeddings import load_embedding
from episodica.fitting import fit, vary
from episodica.recall import curves
from episodica.recall.cmr.model import CMR
from episodica.recall.cmr.parameters import PARAMETERS
from episodica.recall.cmr.people import simulated
from episodica.recall.scoring import score

MODULATED = {"B_enc": "study_signal", "Lcf": "study_signal", "B_rec": "recall_signal", "X2": "even"}


@pytest.fixture(scope="module")
def reference(shared):
    return lambda name: pd.read_csv(shared(f"reference/cmr/{name}"), keep_default_na=False, na_values=[""])


@pytest.fixture(scope="module")
def people(reference):
    return dict(iter(reference("recall.csv.gz").groupby("subject")))


@pytest.fixture(scope="module")
def vectors(reference):
    return reference("parameters.csv").set_index("vector").astype(float)


@pytest.fixture(scope="module")
def models(shared):
    words = load_embedding(str(shared("data/embeddings/word2vec_googlenews_catfr_en.csv")), []).vectors
    plain = {name: CMR(f"cmr-{name}", vectors=words) for name in ("baseline", "temporal", "category", "semantic")}
    return plain | {"modulated": CMR("cmr-temporal", follows=MODULATED)}


def whole(model, table):
    data = model.prepare(table)
    return model.likelihood(data, np.ones(len(data.labels), bool))


def test_every_reference_likelihood(reference, people, models, vectors):
    rows = reference("likelihoods.csv")
    for (subject, variant), own in rows.groupby(["subject", "variant"]):
        likelihood = whole(models[variant], people[subject])
        found = [
            likelihood(vectors.loc[name, list(models[variant].parameters)].to_numpy().copy()) for name in own["vector"]
        ]
        np.testing.assert_allclose(found, own["logl"], rtol=0, atol=1e-9)
    assert len(rows) == 150


def test_every_event_of_one_patient(reference, people, models, vectors):
    for name, model in models.items():
        found = model.event_probabilities(model.prepare(people["R1382T"]), vectors.loc["typical"])
        np.testing.assert_allclose(
            found[~np.isnan(found)], reference("event_probabilities.csv")[name], rtol=0, atol=1e-12
        )


@pytest.mark.parametrize("subject", ["R1004D", "R1024E", "R1382T"])
def test_the_best_known_optima_are_found(reference, people, models, subject):
    for best in reference("optima.csv").query("subject == @subject").itertuples():
        found = fit(models[best.variant], models[best.variant].prepare(people[subject]))
        assert found.loglik > best.logl - 0.1
        assert found.converged


@pytest.mark.parametrize("variant", ["temporal", "category"])
def test_simulated_curves_match_the_reference(reference, people, models, vectors, variant):
    scored = score(simulated(models[variant], people["R1108J"], vectors.loc["typical"], passes=200, seed=0))
    assert (scored.recalls["outcome"] == "correct").all()
    wanted = reference("simulation.csv").query("variant == @variant").set_index(["statistic", "x"]).sort_index()
    found = {
        "spc": curves.serial_position_curve(scored).set_index("position"),
        "first_recall": curves.first_recall(scored).set_index("position"),
        "lag_crp": curves.lag_crp(scored).set_index("lag"),
    }
    for name, curve in found.items():
        own = wanted.loc[name].dropna()
        assert (abs(curve["probability"].loc[own.index] - own["mean"]) < 4 * np.sqrt(2) * own["se"]).all()
    assert len(scored.recalls) / 20_000 == pytest.approx(5.1372, abs=4 * 0.0206)


def by_the_equations(table, p, vector_of, follows):
    """The manual's equations with whole vectors and weights, one list and one step at a time."""

    def drift(c, x, rate):
        x = x / np.linalg.norm(x)
        return (np.sqrt(1 + rate**2 * ((c @ x) ** 2 - 1)) - rate * (c @ x)) * c + rate * x

    def value(name, row):
        return np.clip(p[name] + (p[f"v_{name}"] * row[follows[name]] if name in follows else 0), *PARAMETERS[name][:2])

    total = 0.0
    for _, rows in table.groupby("list"):
        studied, recalled = (rows[rows["trial_type"] == kind].to_dict("records") for kind in ("study", "recall"))
        words, layers = list(dict.fromkeys(row["item"] for row in studied)), []
        units = np.eye(len(studied) + 2 + len(vector_of))
        features = {word: np.pad(vector_of[word], (len(units) - 3, 0)) for word in words}
        items = {word: units[-1 - place] for place, word in enumerate(words)}
        for u, share, suffix in [(items, 1 - p["w"], ""), (features, p["w"], "_f")]:
            c, f, g = units[0], {x: (1 - p["Lfc"]) * u[x] for x in u}, {x: (1 - p["Lcf"]) * u[x] for x in u}
            for i, row in enumerate(studied):
                c = drift(
                    drift(c, units[i + 1], value("B_distract", row)), u[row["item"]], value(f"B_enc{suffix}", row)
                )
                f[row["item"]] += value("Lfc", row) * c
                g[row["item"]] += (value("Lcf", row) + value("P1", studied[0]) * np.exp(-p["P2"] * i)) * c
            c = drift(drift(c, units[len(studied) + 1], p["B_retention"]), units[0], p["B_start"])
            layers.append({"c": c, "f": f, "g": g, "share": share, "rate": f"B_rec{suffix}"})
        for k, row in enumerate([*recalled, None]):
            stop = np.clip(p["X1"] * np.exp(p["X2"] * k), 1e-6, 1 - 1e-6) if words else 1
            if row is None:
                total += np.log(max(stop, 1e-5))
                break
            cue = vector_of[recalled[k - 1]["item"]] * (k > 0) * p["Dff"]
            a = [sum(one["share"] * one["g"][x] @ one["c"] for one in layers) + cue @ vector_of[x] for x in words]
            odds = np.exp(2 * (np.maximum(a, 1e-6) - max(*a, 0)) / p["T"])
            total += np.log(max((1 - stop) * odds[words.index(row["item"])] / odds.sum(), 1e-5))
            words.remove(row["item"])
            for one in layers:
                one["c"] = drift(one["c"], one["f"][row["item"]], value(one["rate"], row))
    return total


def by_differences(likelihood, vector):
    return [(likelihood(vector + step) - likelihood(vector - step)) / 2e-7 for step in 1e-7 * np.eye(len(vector))]


def awkward_case(seed):
    """Lists of different lengths, with words studied again, and anything from no recall to complete recall."""
    rng, rows = np.random.default_rng(seed), []
    vector_of = {word: (one := rng.normal(size=3)) / np.linalg.norm(one) for word in "abcdefgh"}
    for number in range(4):
        studied = rng.choice(list(vector_of), rng.integers(1, 9) if number else 8)
        recalled = rng.permutation(np.unique(studied))[: rng.integers(0, 7) if number else 8]
        for kind, words in [("study", studied), ("recall", recalled)]:
            rows += [("s", number, kind, i + 1, word, rng.normal(), number % 2) for i, word in enumerate(words)]
    table = pd.DataFrame(rows, columns=["subject", "list", "trial_type", "position", "item", "z", "odd"])
    follows = dict.fromkeys(["B_enc", "B_enc_f", "B_distract", "Lfc", "Lcf", "B_rec", "B_rec_f"], "z") | {"P1": "odd"}
    model = CMR("cmr-semantic", follows=follows, vectors=vector_of)
    values = {
        name: rng.uniform(-0.2, 0.2) if name.startswith("v_") else rng.uniform(0.05, 0.9) for name in model.parameters
    }
    return model, table, values | {"X1": values["X1"] / 4}, vector_of


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_awkward_lists_follow_the_equations_and_so_does_the_gradient(seed):
    model, table, values, vector_of = awkward_case(seed)
    likelihood, vector = whole(model, table), np.array(list(values.values()))
    assert likelihood(vector) == pytest.approx(by_the_equations(table, values, vector_of, model.follows), abs=1e-9)
    gradient = np.zeros(len(vector))
    assert likelihood.with_gradient(gradient, vector) == pytest.approx(likelihood(vector), abs=1e-12)
    np.testing.assert_allclose(gradient, by_differences(likelihood, vector), rtol=1e-4, atol=1e-4)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_a_simulation_reads_back_from_its_table(seed):
    model, table, values, _ = awkward_case(seed)
    vector, everything = np.array(model.vector(values)), np.ones(4, bool)
    answered = model.simulate(model.prepare(table), values, np.random.default_rng(seed))
    written = model.tabulate(answered, table)
    assert (score(written).recalls["outcome"] == "correct").all()
    assert whole(model, written)(vector) == pytest.approx(model.likelihood(answered, everything)(vector), abs=1e-9)


def test_a_parameter_that_differs_by_condition_keeps_the_gradient():
    model, table, values, _ = awkward_case(3)
    (divided,) = vary([model], {"X2": "odd"}, [table])
    likelihood = divided.likelihood(divided.prepare(table), np.ones(4, bool))
    vector = np.array([(values | {"X2_0": 0.1, "X2_1": 0.4})[name] for name in divided.parameters])
    gradient = np.ones(len(vector))
    assert likelihood.with_gradient(gradient, vector) == pytest.approx(likelihood(vector))
    np.testing.assert_allclose(gradient, by_differences(likelihood, vector), rtol=1e-4, atol=1e-4)
