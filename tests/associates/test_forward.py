"""The compiled forward model against a plain cue-by-word network that takes one trial at a time."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from episodica import InputError
from episodica.associates import MODELS, Learner, Model, encode, learning_model, prepare_trials

OPTIONS = ["option1", "option2", "option3", "option4"]
# The table of updates in the paper's terms: y target, v chosen, r reward, t test, p prediction.
UPDATES = {
    "1": lambda **_: 0,
    "2": lambda y, r, **_: r * y,
    "3": lambda y, p, **_: y - p,
    "4": lambda y, r, beta, **_: beta * r * y,
    "5": lambda y, p, beta, **_: beta * (y - p),
    "6": lambda y, r, p, **_: r * y + y - p,
    "7": lambda y, r, p, beta, **_: beta * (r * y + y - p),
    "8": lambda y, beta, **_: beta * y,
    "9": lambda y, r, t, beta, **_: beta * r * t * y,
    "10": lambda y, r, t, p, beta, beta2, **_: beta * y + beta2 * r * (t * y - p),
    "10p": lambda y, v, r, t, beta, beta2, **_: beta * y + beta2 * (r * t * y - (1 - r) * v),
    "10f": lambda y, r, t, p, beta, beta2, **_: beta * y + beta2 * (r * t * y - (1 - r) * p),
    "7s": lambda y, r, p, beta, beta2, **_: beta * r * y + beta2 * (y - p),
}


def network_loglik(trials, update, alpha, k, b, **rates):
    weights, met = defaultdict(float), set()
    tests = trials[(trials["condition"] == "test") & trials["choice"].notna()]
    usual = tests["confidence"].mean() if len(tests) else 0

    def probabilities(cue, words):
        active = {word: 1 / (1 + math.exp(-k * (weights[cue, word] - b))) for word in words}
        return {word: value / sum(active.values()) for word, value in active.items()}

    total = 0
    for row in trials.to_dict("records"):
        cue, choice, words = row["cue"], row["choice"], [row[name] for name in OPTIONS if pd.notna(row[name])]
        study = row["condition"] == "study"
        confidence = usual if study else 0 if pd.isna(choice) else row["confidence"]
        if row["stage"] == "final":
            total += 0 if pd.isna(choice) else math.log(probabilities(cue, words)[choice])
            continue
        if (cue, row["stage"]) not in met:
            weights[cue, choice] += alpha * confidence
            met.add((cue, row["stage"]))
        if study or (row["stage"] == "practice" and row["feedback"]):
            for word, p in probabilities(cue, words).items():
                y, w = word == row["target"], weights[cue, word]
                trial = {"v": word == choice, "r": choice == row["target"], "t": not study, "c": confidence, "w": w}
                weights[cue, word] += update(y=y, p=y if study else p, **trial, **rates)
    return total


def tangled_design(seed):
    """Repeated practice, shared and changing options, missed trials, and some tests without feedback."""
    rng = np.random.default_rng(seed)
    rows = []
    for phase in (2, 3, 3, 3, 4, 5):
        for item in rng.permutation(8)[: 7 if phase < 4 else 8]:
            foils = rng.permutation([n for n in range(8) if n != item])[: rng.integers(1, 4)]
            words = [f"w{n}" for n in rng.permutation([item, *foils])]
            practice = {"condition": rng.choice(["test", "test", "study"]), "feedback": float(rng.random() < 0.8)}
            row = {"participant": "a", "phase": phase, "trial": len(rows), "cue": f"c{item}", "target": f"w{item}"}
            row |= {"choice": rng.choice([*words, *words, "-1"]), "rating": rng.integers(1, 6)}
            rows.append(row | dict(zip(OPTIONS, words, strict=False)) | (practice if phase == 3 else {}))
    return prepare_trials(
        pd.DataFrame(rows).reindex(columns=list({key: 0 for row in rows for key in row} | dict.fromkeys(OPTIONS)))
    )


def test_worked_example():
    """Values: Model 5 worked by hand from the equations of the authors' code."""
    trials = pd.DataFrame({"phase": [2, 3, 4], "choice": ["b", "c", "a"], "rating": [2, 4, 1]})
    trials = trials.assign(participant="p", cue="x", target="a", condition="test", feedback=1)
    learner = Learner(MODELS["5"], encode(prepare_trials(trials.assign(**dict(zip(OPTIONS, "abcd", strict=True))))))
    parameters = {"alpha": 0.6, "k": 4, "b": 1}
    assert_allclose(
        learner.probabilities(parameters, learn=False), [[0.107049, 0.192214, 0.593688, 0.107049]], atol=1e-6
    )
    assert_allclose(learner.probabilities(parameters), [[0.469477, 0.158344, 0.271698, 0.100480]], atol=1e-6)


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.floats(0, 1), st.floats(0, 1), st.floats(0, 10), st.floats(0, 10))
def test_every_model_matches_the_network_on_tangled_designs(seed, alpha, second, k, b):
    trials = tangled_design(seed)
    person = encode(trials)
    for name, model in MODELS.items():
        rate = {"1": 1, "2": 0, "3": 0, "6": 0}.get(name, alpha)
        beta, beta2 = ((1 - rate) * second, (1 - rate) * (1 - second)) if name == "7s" else (1 - rate, second)
        expected = network_loglik(trials, UPDATES[name], rate, k, b, beta=beta, beta2=beta2)
        given = {"alpha": alpha, "beta2": second, "hebbian_share": second, "k": k, "b": b}
        assert Learner(model, person).loglik(given) == pytest.approx(expected, abs=1e-9)


def branching(target, prediction, weight, confidence, chosen, beta, gamma, leak=0.1):
    error = target - prediction
    if error > 0 and confidence <= 0.5:
        return beta * np.sqrt(error) - leak * weight
    return gamma * max(error, -0.3) * np.exp(-confidence) + np.where(chosen != 1, np.tanh(weight) ** 2, 0) / 4


def smooth(target, prediction, weight, confidence, chosen, beta, gamma):
    return (
        beta * np.log(1 + abs(weight)) * np.sign(target - 0.5) + np.minimum(prediction, gamma) ** gamma - (chosen >= 1)
    )


@pytest.mark.parametrize("rule", [branching, smooth])
def test_a_python_rule_computes_what_python_would(rule):
    trials = tangled_design(1)

    def update(y, p, w, c, v, beta, gamma, **_):
        return rule(float(y), p, w, c, v, beta, gamma)

    learner = Learner(learning_model(rule, bounds={"gamma": (0, 2)}), encode(trials))
    expected = network_loglik(trials, update, 0.4, 3, 1, beta=0.6, gamma=1.3)
    assert learner.loglik({"alpha": 0.4, "k": 3, "b": 1, "gamma": 1.3}) == pytest.approx(expected, abs=1e-9)


def test_softmax_is_the_limit_of_large_b():
    person, parameters = encode(tangled_design(2)), {"alpha": 0.5, "k": 4, "b": 10}
    softmax = MODELS["5"].replace(readout="softmax")
    assert softmax.free == ["alpha", "k"]
    assert Learner(softmax, person).loglik(parameters) == pytest.approx(Learner(MODELS["5"], person).loglik(parameters))


def test_simulated_choices_follow_the_probabilities():
    learner, parameters = Learner(MODELS["7"], encode(tangled_design(3))), {"alpha": 0.5, "k": 2, "b": 1}
    rng, expected = np.random.default_rng(0), learner.probabilities(parameters)
    draws = np.array([learner.simulate(parameters, rng) for _ in range(3000)])
    shares = (draws[..., None] == np.arange(expected.shape[1])).mean(axis=0)
    assert_allclose(shares, expected, atol=0.04)
    assert not shares[expected == 0].any()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"update": "beta * predictoin"}, 'Did you mean "prediction"'),
        ({"update": "target.real"}, "cannot hold"),
        ({"update": "print(target)"}, "cannot hold"),
        ({"update": "beta *"}, "is not a formula"),
        ({"update": "target", "bounds": {"gamma": (0, 1)}}, "does not use it"),
        ({"update": "gamma", "bounds": {"gamma": (1, 0)}}, "above the upper"),
        ({"update": "gamma", "derived": {"gamma": "target"}}, 'no variable, rule or parameter "target"'),
        ({"update": "target", "bounds": {"target": (0, 1)}}, "cannot name a parameter"),
        ({"update": "-" * 3000 + "target"}, "too deeply|not a formula"),
    ],
)
def test_a_wrong_model_is_refused_with_the_reason(fields, message):
    with pytest.raises(InputError, match=message):
        Model(name="mine", **fields)


def test_a_rule_that_cannot_be_traced_says_what_it_may_use():
    with pytest.raises(InputError, match="NumPy's exp"):
        learning_model(lambda target: math.exp(target))


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*"+-*/(),<. 1", "**", "==", "target", "beta", "exp", "max", " if ", " else ", "1e999", "\0"]),
        max_size=12,
    )
)
def test_any_text_is_a_formula_or_a_clear_error(parts):
    try:
        program = Model(name="mine", update="".join(parts)).program()
    except InputError:
        return
    assert 0 <= program.result < program.n_rows > np.reshape(program.code, (-1, 4))[:, 1:].max(initial=0)
