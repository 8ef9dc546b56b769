"""Learning rules that users write, against the built-in CHL and against the same function in plain Python."""

import math
import pickle
from itertools import product
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from episodica.circuits.builtin.hippocampus import Shapes, hippocampus, training
from episodica.errors import InputError
from episodica.leabra import CHL, TRAIN, Custom, Layer, NetworkSpec, Projection, Random, Simulator
from episodica.leabra.custom import encoded
from episodica.leabra.kernel.layout import SILENT
from episodica.leabra.rules import non_monotonic
from episodica.runs.fingerprints import fingerprint


def chl(s, r, w, hebb, s_avg_cor, s_avg_thr, minus_q1):
    if s.act_p_mean < s_avg_thr:
        return 0
    error = s.act_p * r.act_p - (s.act_q1 * r.act_q1 if minus_q1 else s.act_m * r.act_m)
    correction = 0.5 / max(s_avg_thr, 0.5 + s_avg_cor * (s.act_p_avg_eff - 0.5))
    return hebb * r.act_p * (s.act_p * correction - w) + (1 - hebb) * error * (1 - w if error > 0 else w)


def oja(s, r, w, decay=1.0):
    return r.act_p * (s.act_p - decay * r.act_p * w)


def pair(rule):
    layers = [Layer(name="a", shape=(2, 3), role="input"), Layer(name="b", shape=(9, 31), role="input")]
    projection = Projection(sender="a", receiver="b", pattern=Random(share=0.8), rule=rule)
    return Simulator(NetworkSpec(layers=layers, projections=[projection]))


def shown(trials, seed=0):
    rng = np.random.default_rng(seed)
    return {name: rng.random((trials, n)) * (rng.random((trials, n)) < 0.6) for name, n in (("a", 6), ("b", 279))}


@pytest.mark.parametrize("postponed", [False, True])
def test_chl_as_a_users_rule_gives_the_built_in_rules_weights(patterns, postponed):
    spec, own = (
        hippocampus(Shapes((4, 5), (18, 18), (9, 9), (2, 2, 4, 4))),
        {"hebb", "s_avg_cor", "s_avg_thr", "minus_q1"},
    )
    rules = {p.name: p.rule for p in spec.projections if isinstance(p.rule, CHL)}
    changes = {
        f"{name}.rule": Custom(
            change=chl, parameters=rule.model_dump(include=own), **rule.model_dump(exclude={"kind", *own})
        )
        for name, rule in rules.items()
    }
    built_in, users, untrained = Simulator(spec), Simulator(spec.changed(changes)), Simulator(spec)
    for pattern in np.tile(patterns["Input"], (6, 1)):
        # Both learn from the same activity, since thresholds let a last bit's difference grow into another run.
        built_in.run(training().replace(learning=()), {"Input": pattern[None]})
        for layer, variable in product(spec.layers, ("act_q1", "act_m", "act_p", "act_p_mean", "act_p_avg_eff")):
            users.set_state(layer.name, variable, built_in.state(layer.name, variable))
        for network in (built_in, users):
            network.learn(apply=not postponed)
            if postponed:
                network.learn(compute=False)
    assert [encoded(rule)[1] for rule in changes.values()] == [SILENT.decays] * 2
    for name in rules:
        weights = built_in.weight_matrix(name, linear=True)
        assert np.nanmax(abs(weights - untrained.weight_matrix(name, linear=True))) > 0.01
        assert_allclose(users.weight_matrix(name, linear=True), weights, atol=2e-6)


@pytest.mark.parametrize(
    ("function", "silent"),
    [
        (oja, "decays"),
        (non_monotonic, "rests"),
        (lambda w, r: w * (r.act_p - 0.3), "decays"),  # some weights grow, and must stop at 1
        (lambda s, w: -w * w + s.act_p, "learns"),
        (lambda s, r, w: -w if w > 0.4 else s.act_p * r.act_p, "learns"),
        (lambda s, r: (s.act_p == 0) * (r.act_p - r.act_p_mean), "learns"),
        (lambda s, r, w: np.tanh(s.act_p) * np.log(w + 1) / np.exp(r.act_p) - abs(w - 0.5) ** 1.5, "learns"),
        (lambda s, r, w: np.minimum(s.act_p, 0.5) * np.maximum(r.act_p, w), "rests"),
        (lambda: -0.01, "learns"),
    ],
)
def test_a_rule_changes_each_synapse_as_its_function_says(function, silent):
    rule = Custom(change=function, learning_rate=0.2)
    assert encoded(rule)[1] == getattr(SILENT, silent)
    network, given = pair(rule), shown(36)  # more trials than a silent row can wait
    given["a"][2:, 0] = 0
    weights, takes = network.weight_matrix("aTob", linear=True), function.__code__.co_varnames
    network.run(TRAIN, given)
    checked = np.argwhere(np.isfinite(weights))[::37]
    for a, b in zip(*(np.minimum(given[name], 0.95) for name in "ab"), strict=True):
        for i, j in checked:
            ends = {"s": SimpleNamespace(act_p=a[i]), "r": SimpleNamespace(act_p=b[j], act_p_mean=b.mean())}
            values = {name: value for name, value in (ends | {"w": weights[i, j]}).items() if name in takes}
            weights[i, j] = np.clip(weights[i, j] + 0.2 * function(**values), 0, 1)
    learned = network.weight_matrix("aTob", linear=True)
    assert_allclose(learned[*checked.T], weights[*checked.T], atol=2e-5)
    assert_array_equal(np.isnan(learned), np.isnan(weights))


def test_passing_over_silent_senders_changes_no_random_rules_result():
    rng, kinds = np.random.default_rng(0), set()
    forms = [
        "({} + {})",
        "({} - {})",
        "({} * {})",
        "({} * {})",
        "({} / (1 + abs({})))",
        "min({}, {})",
        "({} if {} > 0.3 else {})",
    ]

    def formula(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice(["w", "w", "s.act_p", "r.act_p", "0", "0.4"])
        return rng.choice(forms).format(*(formula(depth - 1) for _ in range(3)))

    for text in (str(formula(3)) for _ in range(60)):
        # The same rule, in a form from which nothing can be told of a silent sender.
        rule, plain = Custom(change=text), Custom(change=f"{text} + 1e-20 * (w * w + 1)")
        assert encoded(plain)[1] == SILENT.learns
        kinds.add(encoded(rule)[1])
        networks = pair(rule), pair(plain)
        for network in networks:
            network.run(TRAIN, shown(4))
        assert_allclose(*(network.weight_matrix("aTob", linear=True) for network in networks), atol=1e-5, err_msg=text)
    assert kinds == set(SILENT)


def test_a_network_with_a_rule_is_forked_sent_and_saved_as_data(tmp_path):
    network = pair(Custom(change=lambda s, r, w, decay=0.5: oja(s, r, w, decay)))
    network.run(TRAIN, shown(3))
    network.save(tmp_path / "network.npz")
    copies = [network.fork(), pickle.loads(pickle.dumps(network)), Simulator.load(tmp_path / "network.npz")]
    tuned = network.fork()
    tuned.configure({"Prjn.rule.parameters.decay": 2})
    for each in (network, tuned, *copies):
        each.run(TRAIN, shown(3, seed=1))
    for each in copies:
        assert_array_equal(each.weight_matrix("aTob"), network.weight_matrix("aTob"))
    assert np.nanmean(tuned.weight_matrix("aTob")) < np.nanmean(network.weight_matrix("aTob")) - 0.01


def test_a_rule_is_known_by_its_text():
    rule = Custom(change=oja)
    written = Custom(change="r.act_p * (s.act_p - decay * r.act_p * w)", parameters={"decay": 1})
    assert fingerprint(rule) == fingerprint(written) != fingerprint(rule.replace(change="decay * w"))
    assert Custom(change="non-monotonic", parameters={"dip": 0.2}).parameters["high"] == 0.6


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"change": lambda s: s.act_pp}, 'Did you mean "s.act_p"'),
        ({"change": lambda s, w: s * w}, "s is not a number"),
        ({"change": lambda w: math.exp(w)}, "cannot be turned into a formula.*NumPy's exp"),
        ({"change": lambda w: None}, "returns one number"),
        ({"change": lambda w, decay: decay * w}, 'needs a value for "decay"'),
        ({"change": oja, "parameters": {"decai": 1}}, 'parameters.decai: .*Did you mean "decay"'),
        ({"change": "w +"}, "is not a formula"),
        ({"change": "__import__('os').getcwd()"}, "a formula cannot hold"),
    ],
)
def test_a_mistake_in_a_rule_is_explained(rule, message):
    with pytest.raises(InputError, match=message):
        Custom(**rule)


def test_a_change_that_is_no_number_stops_the_run_and_loses_no_synapse():
    network = pair(Custom(change=lambda s, r: s.act_p / r.act_p))
    before = np.isnan(network.weight_matrix("aTob"))
    with pytest.raises(InputError, match="the rule of aTob gave a change that is infinite"):
        network.run(TRAIN, shown(1))
    assert_array_equal(np.isnan(network.weight_matrix("aTob")), before)


def test_the_example_shows_differentiation_and_integration():
    example = run_path(str(Path(__file__).parents[2] / "examples" / "non_monotonic_plasticity.py"))
    assert Custom(change=example["non_monotonic"]) == Custom(change="non-monotonic")
    silent, moderate, strong = (example["recall_a"](reminder)[1] for reminder in (0, 0.45, 0.8))
    assert abs(silent) < 0.05
    assert moderate < -0.15
    assert strong > 0.5
