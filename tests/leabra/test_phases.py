"""Trials of any phases, with settling, scheduled inhibition and depression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from episodica.errors import InputError
from episodica.leabra import (
    TEST,
    TRAIN,
    Depression,
    Layer,
    NetworkSpec,
    Oscillation,
    Probe,
    Projection,
    Simulator,
    TrialKind,
)

SPEC = NetworkSpec(
    layers=[
        Layer(name="In", shape=(4, 5), role="input"),
        Layer(name="Mid", shape=(2, 1, 3, 3), pool_inhibition={"gi": 1.9}),
        Layer(name="Out", shape=(2, 3), role="target"),
    ],
    projections=[
        Projection(sender="In", receiver="Mid"),
        Projection(sender="Mid", receiver="Out"),
        Projection(sender="Out", receiver="Mid", relative_scale=0.2),
    ],
)
PATTERNS = {"In": np.random.default_rng(0).random((3, 20)) < 0.3, "Out": np.eye(6)[:3]}
COURSE = Probe(layer="Mid", variable="act", every="cycle")


def run(kind, *probes):
    return Simulator(SPEC, seed=2).run(kind, PATTERNS, [COURSE, *probes])


@pytest.mark.parametrize(
    ("phases", "ends"),
    [
        ((40,), (40, 40, 40, 40)),
        ((75, 25), (75, 75, 75, 100)),
        ((30, 50, 20), (30, 80, 80, 100)),
        ((5, 6, 7, 8, 9, 10), (5, 11, 35, 45)),
    ],
)
def test_the_ends_of_phases_are_kept_and_the_last_is_clamped(phases, ends):
    kept = ("act_q1", "act_q2", "act_m", "act_p")
    seen = run(TrialKind(phases=phases), COURSE.replace(layer="Out"), *(Probe(layer="Mid", variable=v) for v in kept))
    for variable, end in zip(kept, ends, strict=True):
        assert_allclose(seen.array(f"Mid/{variable}"), seen.array("Mid/act")[:, end - 1], atol=1e-11)
    clamped = (seen.array("Out/act") == np.float32(0.95) * PATTERNS["Out"][:, None].astype("f4")).all(axis=(0, 2))
    assert clamped.tolist() == [cycle >= ends[2] for cycle in range(ends[3])]


def test_two_phases_learn_as_four_quarters_do():
    two, four = Simulator(SPEC), Simulator(SPEC)
    two.run(TrialKind(phases=(75, 25), relative_scale={"OutToMid": (0, 1)}), PATTERNS)
    four.run(TrialKind(relative_scale={"OutToMid": (0, 0, 0, 1)}), PATTERNS)
    assert_allclose(two.weight_matrix("InToMid"), four.weight_matrix("InToMid"), atol=1e-7)


def test_scales_follow_any_number_of_phases_in_every_trial():
    scales = (1, 0, 2, 2, 0.5, 3)
    kind = TEST.replace(phases=(4,) * 6, absolute_scale={"InToMid": scales})
    seen = run(kind, Probe(layer="InToMid", variable="g_scale", every="cycle")).array("InToMid/g_scale")
    assert_allclose(seen / seen[0, 0], np.tile(np.repeat(scales, 4), (3, 1)), rtol=1e-6)
    with pytest.raises(InputError, match="6 for the phases, not 4"):
        kind.replace(relative_scale={"InToMid": (1, 1, 1, 1)})


def test_a_phase_ends_at_the_first_cycle_in_which_nothing_moves():
    watched = [COURSE.replace(layer=name, variable=v) for name in ("Mid", "Out") for v in ("act", "inet")][1:]
    fixed = run(TEST.replace(phases=(200, 50)), *watched)
    acts, currents = (np.dstack([fixed.array(f"{name}/{v}") for name in ("Mid", "Out")]) for v in ("act", "inet"))
    movement = np.maximum(np.abs(np.diff(acts, axis=1, prepend=0)), np.abs(currents)).max(axis=2)
    expected = (movement <= 0.01).argmax(axis=1) + 1
    kind = TEST.replace(phases=(200, 50), until_stable=0.01)
    early = run(kind, Probe(layer="Mid"), Probe(layer="Mid", variable="cycles", every="quarter"))
    minus, both = early.array("Mid/cycles").T
    assert minus.tolist() == expected.tolist()
    assert all(minus > 10) and all(minus < 200) and all(both > minus + 2)
    assert_allclose(early.array("Mid/act_m"), fixed.array("Mid/act")[range(3), expected - 1], atol=1e-11)
    assert_array_equal(early.array("Mid/act")[:, 199], early.array("Mid/act")[range(3), expected - 1])


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        (Oscillation(amplitude=0.2, period=20), 1 + 0.2 * np.sin(2 * np.pi * np.arange(75) / 20)),
        ((1, 1, 1.5, 0.8, 0.8), [1, 1, 1.5, 0.8, 0.8] * 15),
    ],
)
def test_a_schedule_of_inhibition_is_the_same_as_changing_it_each_cycle(schedule, factors):
    seen, stepped = run(TEST.replace(inhibition={"Mid": schedule})).array("Mid/act"), Simulator(SPEC, seed=2)
    stepped.present(In=PATTERNS["In"][2])
    stepped.start_trial(update_averages=False)
    for cycle, factor in enumerate(factors):
        stepped.configure({"Mid.inhibition.gi": 1.8 * factor, "Mid.pool_inhibition.gi": 1.9 * factor})
        stepped.settle(1)
        assert_allclose(seen[2, cycle], stepped.state("Mid"), atol=1e-4)
    assert np.abs(seen - run(TEST).array("Mid/act")).max() > 0.1


def test_depression_follows_its_equations_and_starts_afresh_in_each_trial():
    network, inc, dec = Simulator(SPEC, seed=2), 0.02, 0.01
    network.run(TRAIN, PATTERNS)
    kind = TEST.replace(off=["OutToMid"], depression=Depression(inc=inc, dec=dec))
    probes = [COURSE, COURSE.replace(variable="ge_raw"), Probe(layer="InToMid", variable="g_scale")]
    seen, weights = network.run(kind, PATTERNS, probes), network.weight_matrix("InToMid")
    for trial, sent in enumerate(0.95 * PATTERNS["In"]):
        calcium, received = 0, np.zeros(18)
        for cycle in range(100):
            calcium += inc * (1 - calcium) ** 3 * np.outer(sent, received) * weights - dec * calcium
            expected = seen.array("InToMid/g_scale")[trial] * sent @ (weights * (1 - calcium) ** 2)
            assert_allclose(seen.array("Mid/ge_raw")[trial, cycle], expected, atol=2e-6)
            received = seen.array("Mid/act")[trial, cycle]
        assert calcium.max() > 0.1
