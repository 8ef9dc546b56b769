"""Free-running blocks on a network unlike the reference trace: pools, listed synapses, noise and every rule."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from episodica.errors import InputError
from episodica.leabra import TRAIN, Depression, FreeRun, Oscillation, Probe, Simulator

BLOCK = FreeRun(
    cycles=600,
    off=["Input"],
    depression=Depression(inc=0.004, dec=0.002),
    inhibition={"CA1": Oscillation(amplitude=0.05)},
    learning_rate={"ECinToCA1": 0.2},
)


@pytest.fixture
def block(trained):
    found = trained.find_thresholds(BLOCK)
    assert found.events >= 2
    return found.block


def same_weights(one, other):
    names = [projection.name for projection in one.spec.projections]
    return all(np.array_equal(one.weight_matrix(name), other.weight_matrix(name), equal_nan=True) for name in names)


def test_input_calcium_and_learning_follow_the_equations(trained, block):
    layers = [layer.name for layer in trained.spec.layers if layer.name != "Input"]
    projections = [p for p in trained.spec.projections if p.sender != "Input"]
    probes = [Probe(layer=name, variable=variable) for name in layers for variable in ("act", "ge_raw")]
    probes += [Probe(layer=p.name, variable="g_scale") for p in projections]
    assert np.nanmax(np.abs(trained.projection_state("CA3ToCA3", "pending"))) > 0
    stepped, before = trained.fork(), trained.fork()
    seen = trained.run_free(block, probes, watch=["CA3"])
    acts = {name: seen.recorded[f"{name}/act"].astype(float) for name in layers}
    before.learn(compute=False)
    linear = {p.name: before.weight_matrix(p.name, linear=True) for p in projections if p.learns}
    assert len(seen.events) >= 2
    for number, (cycle, first, plus, minus) in enumerate(seen.events):
        assert seen.phase[first - 1 : cycle + 1].tolist() == [0, *[1] * plus, *[2] * minus, 0]
        assert_array_equal(seen.first_plus["CA3"][number], acts["CA3"][first])
        assert_allclose(seen.plus_mean["CA3"][number], acts["CA3"][first : first + plus].mean(axis=0), atol=1e-5)
        signs = np.repeat([1 / plus, -1 / minus], [plus, minus])
        for p in (p for p in projections if p.learns):
            error, weight = (acts[p.sender][first:cycle].T * signs) @ acts[p.receiver][first:cycle], linear[p.name]
            rate = 0.2 if p.name == "ECinToCA1" else p.rule.learning_rate
            weight += rate * error * np.where(error > 0, 1 - weight, weight)
    for name, weights in linear.items():
        assert_allclose(trained.weight_matrix(name, linear=True), weights, atol=3e-6, err_msg=name)

    with stepped.running_free(block) as running:
        running.advance(1)
        calcium = {p.name: running.calcium(p.name) for p in projections}
        for cycle in range(1, seen.events[0].cycle):
            running.advance(1)
            inputs = dict.fromkeys(layers, 0)
            for p in projections:
                weights, level, sent = before.weight_matrix(p.name), calcium[p.name], acts[p.sender][cycle - 1]
                level += (
                    0.004 * (1 - level) ** 3 * np.outer(sent, acts[p.receiver][cycle - 1]) * weights - 0.002 * level
                )
                scale = seen.recorded[f"{p.name}/g_scale"][cycle]
                inputs[p.receiver] += scale * sent @ np.nan_to_num(weights * (1 - level) ** 2)
            for name in layers:
                assert_allclose(seen.recorded[f"{name}/ge_raw"][cycle], inputs[name], atol=1e-5, err_msg=name)
        running.advance(block.cycles)
    assert same_weights(stepped, trained)


def test_only_weights_and_random_streams_stay_changed(trained, block, patterns, tmp_path):
    awake = trained.fork()
    first, second = (trained.run_free(block.replace(learning=())) for _ in range(2))
    assert same_weights(awake, trained)
    assert not np.array_equal(first.stability, second.stability)
    assert_array_equal(awake.fork().run_free(block.replace(learning=())).stability, first.stability)
    assert trained.run_free(block).events
    for variable in ("act", "avg_m", "act_p_avg", "fbi"):
        assert_array_equal(trained.state("CA1", variable), awake.state("CA1", variable))
    trained.save(tmp_path / "slept.npz")
    loaded = Simulator.load(tmp_path / "slept.npz")
    for network in (trained, loaded):
        network.run(TRAIN, patterns)
    assert same_weights(trained, loaded)


def test_cues_take_turns_and_add_to_excitation(trained, patterns):
    block = FreeRun(cycles=9, learning=(), off=["ECoutToECin", "Input"], cue_gain=0.3)
    cues, probe = patterns["Input"][:3], Probe(layer="ECin", variable="ge_raw")
    seen = trained.run_free(block, [probe], cue={"ECin": cues}, stretch=slice(2, 8))
    assert_allclose(seen.recorded["ECin/ge_raw"], 0.3 * np.repeat(cues, 3, axis=0)[2:8], rtol=1e-6)
    assert_allclose(trained.run_free(block, [probe], cue={"ECin": cues[0]}).recorded["ECin/ge_raw"][8], 0.3 * cues[0])


def test_stability_leaves_out_lesioned_units_and_unchosen_layers(trained):
    trained.configure({"CA3.lesion.units": list(range(30))})
    seen = trained.run_free(BLOCK.replace(cycles=30, stability_layers=["CA3"]), [Probe(layer="CA3", variable="act")])
    acts = seen.recorded["CA3/act"][:, 30:]
    assert_allclose(seen.stability[2:], np.diag(np.corrcoef(acts), 1)[:-1], atol=1e-9)


def test_no_thresholds_are_found_for_a_network_that_is_silent(trained):
    silent = BLOCK.replace(off=[p.name for p in trained.spec.projections], min_layer_activity=1e3)
    assert trained.find_thresholds(silent) == (silent, 0)


@pytest.mark.parametrize(
    ("changes", "given", "message"),
    [
        ({"inhibition": {"CA4": (1,)}}, {}, 'no layer "CA4"'),
        ({"learning_rate": {"CA3ToCA": 1}}, {}, 'no projection "CA3ToCA"'),
        ({"minus_threshold": 1}, {}, "below the plus threshold"),
        ({}, {"watch": ["Input"]}, "Input is off"),
        ({}, {"cue": {"ECin": [1, 0]}}, "needs 64 values"),
        ({}, {"cue": {"ECin": [[1, 0], [1]]}}, "equally many"),
        ({}, {"cue": {"ECin": np.zeros((0, 64))}}, "turns"),
    ],
)
def test_a_block_that_does_not_fit_is_refused(trained, changes, given, message):
    with pytest.raises(InputError, match=message):
        trained.run_free(BLOCK.replace(**changes), **given)
