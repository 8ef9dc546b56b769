import copy
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from episodica.circuits.builtin.hippocampus import training
from episodica.errors import InputError
from episodica.leabra import TEST, TRAIN, Layer, NetworkSpec, Probe, Projection, Simulator, fit_patterns

SEEN = [Probe(layer="CA3", variable="act_p"), Probe(layer="ECout", variable="act_m")]


def future(simulator, patterns, probes=SEEN):
    """Everything that more learning leads to: long enough to rebalance, and to run out of decay stamps."""
    recording = simulator.run(training(), {"Input": np.tile(patterns["Input"], (5, 1))}, probes)
    weights = [simulator.weight_matrix(p.name).ravel() for p in simulator.spec.projections]
    return np.concatenate([*(recording.array(probe.name).ravel() for probe in SEEN), *weights])


def test_a_fork_and_a_saved_network_go_on_bit_for_bit(trained, patterns, tmp_path):
    trained.save(tmp_path / "network.npz")
    fork, loaded = trained.fork(), Simulator.load(tmp_path / "network.npz")
    expected = future(trained, patterns)
    assert_array_equal(future(fork, patterns), expected)
    assert_array_equal(future(loaded, patterns), expected)
    assert not np.array_equal(future(fork, patterns), expected, equal_nan=True)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda simulator: pickle.loads(pickle.dumps(simulator))])
def test_a_copy_made_by_python_tests_and_forks_like_the_original(trained, patterns, duplicate):
    """Pickling is how a network reaches a worker."""
    twin = duplicate(trained)
    for simulator in (trained, twin):
        simulator.run(training(), patterns)
        simulator.run(training().as_test(), patterns)
    assert_array_equal(future(twin.fork(), patterns), future(trained, patterns))


def test_forks_run_side_by_side_in_threads(trained, patterns):
    results, forks = {}, [trained.fork() for _ in range(3)]
    threads = [threading.Thread(target=lambda f=f: results.update({f: future(f, patterns)})) for f in forks]
    for thread in threads:
        thread.start()
    expected = future(trained, patterns)
    for thread, fork in zip(threads, forks, strict=True):
        thread.join()
        assert_array_equal(results[fork], expected)


def test_a_test_changes_nothing(trained, patterns):
    untested, test = trained.fork(), training().as_test()
    trained.run(test, patterns, SEEN)
    with trained.configured({"CA1.noise.on": "nothing"}):
        first, second = (trained.run(test, patterns, SEEN).array("ECout/act_m") for _ in range(2))
    assert first.max() > 0.5
    assert_array_equal(first, second)
    assert_array_equal(future(trained, patterns), future(untested, patterns))


def test_a_test_that_stops_early_sees_the_same_minus_phase(trained, patterns):
    trained.configure({"CA1.noise.on": "nothing"})
    early, whole = (trained.run(training().as_test(), patterns, p).array("ECout/act_m") for p in (SEEN[1:], SEEN))
    assert_array_equal(early, whole)


def test_watching_every_cycle_changes_no_bit(trained, patterns):
    """Cycle by cycle nothing can be batched, so this also shows that batching is exact."""
    trained.configure({"DG.noise": {"on": "vm", "spread": 0.002, "fixed": False}})
    watched = future(trained.fork(), patterns, [*SEEN, Probe(layer="CA1", variable="vm", every="cycle")])
    assert_array_equal(watched, future(trained, patterns))


def test_deferred_decay_equals_the_rule_applied_everywhere(trained, patterns):
    """The oracle is the CHL equation on whole matrices, with the engine's own activities and balance factors."""
    rule, kind = trained.spec.projection("CA3ToCA1").rule, training()
    weights = trained.weight_matrix("CA3ToCA1", linear=True).astype(float)
    for pattern in np.tile(patterns["Input"], (6, 1)):
        increase, decrease = (trained.projection_state("CA3ToCA1", f"balance_{x}") for x in ("increase", "decrease"))
        trained.run(kind, {"Input": [pattern]})
        (sp, sm), (rp, rm) = ((trained.state(name, "act_p"), trained.state(name, "act_m")) for name in ("CA3", "CA1"))
        goal = 0.5 / (0.5 + rule.s_avg_cor * (trained.state("CA3", "act_p_avg_eff") - 0.5))
        error = np.outer(sp, rp) - np.outer(sm, rm)
        error *= np.where(error > 0, 1 - weights, weights)
        change = rule.learning_rate * (rule.hebb * rp * (goal * sp[:, None] - weights) + (1 - rule.hebb) * error)
        weights += change * np.where(change > 0, increase, decrease) * (sp.mean() >= rule.s_avg_thr)
    assert_allclose(trained.weight_matrix("CA3ToCA1", linear=True), weights, rtol=0, atol=1e-6)


def test_off_and_frozen_are_independent(trained, patterns):
    def after(changes):
        branch = trained.fork()
        branch.configure(changes)
        activity = branch.run(training(), patterns, [Probe(layer="CA1")]).array("CA1/act_m")[0]
        return activity, branch.weight_matrix("CA3ToCA1")

    before = trained.weight_matrix("CA3ToCA1")
    normal, frozen, off, silent = map(after, ({}, *({"CA3ToCA1": {k: v}} for k, v in SWITCHES)))
    assert_array_equal(frozen[0], normal[0])
    assert not np.array_equal(off[0], normal[0])
    assert [np.array_equal(weights, before) for _, weights in (normal, frozen, off, silent)] == [0, 1, 1, 0]


SWITCHES = ("frozen", True), ("off", True), ("relative_scale", 0)


def chain(**changes):
    layers = [Layer(name="a", shape=(3, 3), role="input"), Layer(name="b", shape=(2, 1, 2, 3), role="target")]
    return NetworkSpec(layers=layers, projections=[Projection(sender="a", receiver="b")]).changed(changes)


def test_a_test_within_a_trial_leaves_its_scales_alone():
    simulator = Simulator(chain())
    simulator.clamp(a=np.eye(9)[0])
    untested = simulator.fork()
    simulator.run(TEST.replace(absolute_scale={"aTob": 0}), {"a": np.eye(9)})
    for each in (simulator, untested):
        each.settle(10)
    assert untested.state("b", "ge").min() > 0
    assert_array_equal(simulator.state("b", "ge"), untested.state("b", "ge"))


@pytest.mark.parametrize("cycles", [-1, 2.5])
def test_an_impossible_number_of_cycles_is_refused(cycles):
    with pytest.raises(InputError, match="whole number from 0"):
        Simulator(chain()).settle(cycles)


NOISY, NOISE = {"b.noise": {"on": "ge", "spread": 0.05}}, [Probe(layer="b", variable="noise")]
TESTS = pytest.mark.parametrize("kind", [TEST, TRAIN.replace(learning=())], ids=["traceless", "as in Go"])


def noise(simulator, kind, items, **options):
    return simulator.run(kind, {"a": np.eye(9)[items]}, NOISE, **options).array("b/noise")


@TESTS
def test_every_noisy_test_is_an_independent_draw(kind):
    simulator = Simulator(chain(**NOISY), seed=1)
    draws = np.array([noise(simulator, kind, [0, 0, 1]) for _ in range(300)])
    assert len(np.unique(draws.reshape(900, -1), axis=0)) == 900
    assert draws.std(axis=0).mean() == pytest.approx(0.05, rel=0.03)
    neighbours = np.corrcoef([draws[1:, 0].ravel(), *(draws[:-1, row].ravel() for row in range(3))])
    assert np.abs(neighbours - np.eye(4)).max() < 0.06  # 3.6 standard errors


@TESTS
def test_test_noise_follows_the_seed_and_not_the_order_or_the_calls(kind):
    together, backwards, singly, other = (Simulator(chain(**NOISY), seed) for seed in (1, 1, 1, 2))
    expected = noise(together, kind, [0, 1, 2])
    assert_array_equal(noise(backwards, kind, [2, 1, 0])[::-1], expected)
    assert_array_equal([noise(singly, kind, [item])[0] for item in (2, 1, 0)][::-1], expected)
    assert not np.isin(noise(other, kind, [0, 1, 2]), expected).any()


@TESTS
def test_tests_leave_the_noise_of_learning_alone(kind):
    tested, untested = (Simulator(chain(**NOISY)) for _ in range(2))
    at_test, in_learning = noise(tested, kind, [0, 1]), noise(untested, TRAIN, [0, 1])
    assert_array_equal(noise(tested, TRAIN, [0, 1]), in_learning)
    assert not np.isin(at_test, in_learning).any()


def test_forks_and_saved_networks_go_on_with_the_next_test_draw(tmp_path):
    simulator = Simulator(chain(**NOISY))
    first = noise(simulator, TEST, [0])
    simulator.save(tmp_path / "network.npz")
    copies = simulator.fork(), Simulator.load(tmp_path / "network.npz")
    second = noise(simulator, TEST, [0])
    assert not np.isin(first, second).any()
    assert_array_equal([noise(copy, TEST, [0]) for copy in copies], [second] * 2)


def test_a_label_names_a_draw():
    draws = noise(Simulator(chain(**NOISY)), TEST, [0, 1, 0], draws=["x", "x", "y"])
    assert (np.array_equal(draws[0], draws[1]), np.array_equal(draws[0], draws[2])) == (True, False)


@pytest.mark.parametrize("lesion", ["in the kind", "in the network"])
def test_a_layer_that_is_off_supplies_no_target(trained, patterns, lesion):
    assert trained.state("ECin").max() > 0.5
    kind = training().replace(off=["ECin"] * (lesion == "in the kind"))
    trained.configure({"ECin.off": lesion == "in the network"})
    untaught = trained.fork()
    trained.run(kind, patterns)
    untaught.run(kind.replace(targets_from={}), patterns)
    assert_array_equal(trained.weight_matrix("CA1ToECout"), untaught.weight_matrix("CA1ToECout"))


@pytest.mark.parametrize("kind", [TRAIN, TEST], ids=["learning", "test"])
@pytest.mark.parametrize(
    ("changes", "size"),
    [
        ({"b.membrane.integ": 5}, 1),
        ({"b.membrane.integ": 3}, 1),
        ({"b.membrane": {"integ": 2, "vm_tau": 1}}, 1),
        ({"b.clamp.hard": False, "b.role": "hidden"}, 1e38),
    ],
)
def test_a_layer_that_diverges_is_named_and_spoils_no_weight(kind, changes, size):
    simulator = Simulator(chain(**changes))
    before = simulator.weight_matrix("aTob")
    with pytest.raises(InputError, match=r"the layer b (has )?diverge"):
        simulator.run(kind, {"a": np.eye(9)[:2], "b": size * np.eye(12)[:2]})
    assert_allclose(simulator.weight_matrix("aTob"), before, atol=1e-6)


@pytest.mark.parametrize("pattern", [{"kind": "random", "share": 0.01}, {"sender_pools": []}])
def test_a_projection_with_no_synapses_is_named(pattern):
    with pytest.raises(InputError, match="aTob was built with no synapses"):
        Simulator(chain(**{"aTob.pattern": pattern}))
    with pytest.warns(UserWarning, match="aTob was built with no synapses"):
        Simulator(chain(), weights={"aTob": np.full((9, 12), np.nan)})


def test_single_steps_equal_a_whole_trial():
    whole, stepped = Simulator(chain(), seed=1), Simulator(chain(), seed=1)
    a, b = np.arange(9) % 3 == 0, np.arange(12) % 4 == 0
    whole.run(TRAIN, {"a": [a], "b": [b]})
    stepped.clamp(a=a, b=b)
    stepped.settle()
    stepped.learn()
    assert_array_equal(stepped.weights("aTob"), whole.weights("aTob"))
    assert not np.array_equal(whole.weights("aTob"), Simulator(chain(), seed=1).weights("aTob"))


def test_probes_give_labelled_arrays():
    probes = [Probe(layer="b", variable="act", every="cycle"), Probe(layer="b"), Probe(layer="b", variable="sse")]
    seen = Simulator(chain()).run(TEST, {"a": np.eye(9)[:2], "b": np.eye(12)[:2]}, probes)
    assert seen["b/act"].sizes == {"trial": 2, "cycle": 100, "unit": 12}
    assert_allclose(seen["b/act"].sel(cycle=75), seen["b/act_m"], atol=1e-12)
    error = seen["b/act"].sel(cycle=100) - seen["b/act_m"]
    assert_allclose(seen["b/sse"], (error.where(abs(error) >= 0.5) ** 2).sum("unit"), rtol=1e-6)
    assert "b/ge" not in seen
    assert seen.get("b/ge") is None


def test_set_weights_keeps_what_is_not_given(trained):
    before = trained.weight_matrix("CA3ToCA1")
    given = np.full(before.shape, np.nan)
    given[3] = 0.25
    trained.set_weights("CA3ToCA1", given)
    assert_allclose(trained.weight_matrix("CA3ToCA1"), np.where(np.isnan(given), before, given), atol=1e-6)
    with pytest.raises(InputError, match="lacks some of the synapses"):
        trained.set_weights("CA3ToCA3", np.full((81, 81), 0.5))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda s: s.run(TRAIN, {"A": np.ones((1, 9))}), 'Did you mean "a"'),
        (lambda s: s.run(TRAIN, {"a": np.ones((1, 8))}), "needs 9 values"),
        (lambda s: s.run(TRAIN, {"a": np.ones((1, 9)), "b": np.ones((2, 12))}), "1 for a, 2 for b"),
        (lambda s: s.run(TRAIN.replace(off=("aTo b",)), {}), 'Did you mean "aTob"'),
        (lambda s: s.run(TRAIN.replace(targets_from={"b": "a"}), {}), "another number of units"),
        (lambda s: s.state("b", "actm"), 'Did you mean "act_m"'),
        (lambda s: s.configure({"b.shape": (9, 9)}), "cannot change once a network is built"),
        (lambda s: s.configure({"a.expected_activity.init": 0.5}), "starting averages"),
        (lambda s: s.configure({"b.inhibition.gii": 2}), 'b.inhibition.gii: .*Did you mean "gi"'),
        (lambda s: s.set_weights("aTob", np.full((9, 12), 2)), "between 0 and 1"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(InputError, match=message):
        action(Simulator(chain()))


def test_patterns_of_another_shape_are_fitted_as_emergent_does():
    pools = np.arange(8 * 4.0).reshape(1, 4, 2, 2, 2)
    assert_array_equal(fit_patterns(pools, (3, 2, 2, 2)), pools[:, :3])
    assert_array_equal(fit_patterns([[[1, 2, 3, 4], [5, 6, 7, 8]]], (1, 2, 2, 2)).ravel(), [1, 2, 5, 6, 3, 4, 7, 8])
    assert_array_equal(fit_patterns([[1, 2, 3]], (2, 2)).ravel(), [1, 2, 3, np.nan])


@pytest.mark.parametrize("cycles", [(1, 25, 26, 75), (20, 100)])
def test_chosen_cycles_are_those_of_a_full_recording(trained, patterns, cycles):
    every = Probe(layer="CA1", variable="act", every="cycle")
    full, chosen = (
        trained.fork().run(training().as_test(), patterns, [probe])["CA1/act"]
        for probe in (every, every.replace(cycles=cycles))
    )
    assert chosen.identical(full.sel(cycle=list(cycles)))
    with pytest.raises(InputError, match="cycle 101 cannot be recorded"):
        trained.run(training(), patterns, [every.replace(cycles=[101])])
