import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episodica.circuits import procedures as task
from episodica.circuits import scoring
from episodica.circuits.builtin.associates import CORTICAL, PLASTIC, AssociatesNetwork
from episodica.errors import InputError
from episodica.leabra import Simulator
from episodica.studies.participants import take_task

ITEMS = 40


def session(*steps, seed=0, **settings):
    """Run each kind of step over all items, and return a row of choices (0 is right) and of ratings for each."""
    cues = np.tile(np.arange(ITEMS), len(steps))
    options = 4 * cues[:, None] + np.random.default_rng(0).random((len(cues), 4)).argsort()
    trials = np.repeat(steps, ITEMS), cues, 4 * cues, options
    chosen, ratings = take_task(AssociatesNetwork(**settings), np.random.SeedSequence(seed), *trials)
    assert (chosen // 4 == cues).all()
    return (chosen % 4).reshape(-1, ITEMS), ratings.reshape(-1, ITEMS)


def test_evidence_and_decision_by_hand():
    words = np.kron(np.eye(3), np.ones(10))
    recalled = np.array([np.repeat([0.2, 0.9, 0.7], 10)] * 2)
    evidence = scoring.evidence(recalled, words, np.array([[2, 1, 0], [0, 2, -1]]))
    np.testing.assert_allclose(evidence, [[0.7, 0.9, 0.2], [0.2, 0.7, -np.inf]])
    places, ratings = scoring.decide(evidence, (0.05, 0.1, 0.3, 0.4))
    assert (places.tolist(), ratings.tolist()) == ([1, 1], [3, 5])


@given(st.lists(st.floats(0, 1), min_size=2, max_size=8), st.floats(0, 1))
def test_more_evidence_for_the_winner_never_lowers_confidence(values, extra):
    evidence, criteria = np.array([values]), AssociatesNetwork().rating_criteria
    place, rating = scoring.decide(evidence, criteria)
    evidence[0, place] += extra
    again, higher = scoring.decide(evidence, criteria)
    assert again == place
    assert 1 <= rating <= higher <= 5


def test_answers_come_from_learning():
    learned, ratings = session(task.RESTUDY, task.RESTUDY, task.FINAL_TEST, hippocampal_rate=1)
    assert (learned[:2] == 0).all()
    assert (learned[2] == 0).mean() > 0.55  # 0.65 to 0.85 over seeds, and chance is 0.25
    blank, guessed = session(task.RESTUDY, task.RESTUDY, task.FINAL_TEST, hippocampal_rate=0, cortical_rate=0)
    assert (blank[2] == 0).mean() < 0.45
    assert ratings[2].mean() > guessed[2].mean() + 0.5


def test_feedback_is_not_seen_before_the_answer_and_teaches_afterwards():
    unprepared = {"exposure_strength": 0, "cortical_rate": 0.2}
    first, later = session(task.TEST_WITH_FEEDBACK, task.FINAL_TEST, feedback_attention=1, **unprepared)[0] == 0
    assert first.mean() < 0.45
    assert later.mean() > 0.7
    ignored = session(task.TEST_WITH_FEEDBACK, task.FINAL_TEST, feedback_attention=0, **unprepared)
    np.testing.assert_array_equal(ignored, session(task.TEST, task.FINAL_TEST, **unprepared))


def test_a_test_without_feedback_entrenches_errors():
    def repeated_errors(rate):
        first, later = session(task.TEST, task.FINAL_TEST, exposure_strength=0, choice_noise=0.12, cortical_rate=rate)[
            0
        ]
        return (first == later)[first != 0].mean()

    assert repeated_errors(0.5) > repeated_errors(0) + 0.25


def test_final_tests_change_nothing():
    steps = task.FINAL_TEST, task.TEST, task.FINAL_TEST
    chosen, ratings = session(*steps, choice_noise=0, cortical_rate=0)
    np.testing.assert_array_equal(chosen[0], chosen[2])
    # The same pre-test, with and without a final test before it.
    np.testing.assert_array_equal(np.array(session(*steps, choice_noise=0))[:, 1:], session(*steps[1:], choice_noise=0))
    assert len(np.unique(ratings)) > 2


@pytest.mark.parametrize("learning", ["error-driven", "hebbian"])
def test_only_hebbian_learning_makes_the_cortex_learn_a_word_that_is_on_show(learning):
    spec = AssociatesNetwork(learning=learning, hebbian_scale=1, cortical_rate=0.2).circuit_spec().network
    network, pair = Simulator(spec), (np.arange(147) % 5 == 0)[None]
    before = network.weight_matrix(CORTICAL, linear=True)
    network.run(AssociatesNetwork().circuit_spec().kinds["study"], {"Input": pair, "Output": pair})
    change = np.nanmax(network.weight_matrix(CORTICAL, linear=True) - before)
    assert change > 0.1 if learning == "hebbian" else change < 0.03
    assert all(getattr(spec.projection(name).rule, "hebb", 0) == 1 for name in PLASTIC) == (learning == "hebbian")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"changes": {"CA4.inhibition.gi": 3}}, "CA4"),
        ({"changes": {"Cortex.shape": [100_000, 100_000]}}, "limits"),
        ({"changes": {f"{name}.shape": [1, 3, 8, 8] for name in ("Input", "ECin", "ECout", "Output")}}, "shape"),
        ({"rating_criteria": (0.3, 0.2, 0.4, 0.5)}, "must rise"),
    ],
)
def test_bad_networks_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        AssociatesNetwork(**settings)
