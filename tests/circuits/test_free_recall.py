import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from episodica.circuits.electrodes import Electrodes, ElectrodeSettings
from episodica.circuits.free_recall import INTACT, Lesion, RecallTask, take_session
from episodica.circuits.hippocampus import TRISYNAPTIC
from episodica.circuits.recall_network import (
    CONTEXT,
    FORM,
    PATHWAYS,
    SEMANTIC,
    Lexicon,
    RecallCircuit,
    literate_network,
    strongest,
)
from episodica.leabra import Recording

SEED = np.random.SeedSequence(11)
CATEGORY = np.arange(120) // 4
SHOWN = np.arange(72).reshape(6, 12)


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon.draw(CATEGORY, 2, np.random.default_rng(0))


@pytest.fixture(scope="module")
def rested(lexicon):
    return literate_network(RecallCircuit(), lexicon, SEED)


@pytest.fixture(scope="module")
def session(rested, lexicon):
    def take(layers=(), lesion=INTACT, **settings):
        circuit, network = RecallCircuit(**settings), rested.fork()
        network.configure(circuit.network())
        electrodes = Electrodes(network.spec, layers, ElectrodeSettings(), SEED)
        return take_session(network, circuit, lexicon, SHOWN, RecallTask(), electrodes, SEED, lesion)

    return take


def correct(session):
    return {response.word for response in session.responses if response.word in SHOWN[response.list - 1]}


def repeats(session):
    return len(session.responses) - len({(response.list, response.word) for response in session.responses})


def test_words_of_a_category_share_features_but_not_form(lexicon):
    same = (CATEGORY[:, None] == CATEGORY) & ~np.eye(len(CATEGORY), dtype=bool)
    other = CATEGORY[:, None] != CATEGORY
    form, features = (np.einsum("apu,bpu->ab", *[lexicon.patterns[:, pools]] * 2) for pools in (FORM, SEMANTIC))
    assert_array_equal(lexicon.patterns.sum(axis=2), 10)
    assert features[same].min() >= 12  # each word keeps 8 of its prototype's 10 units in both pools
    assert_allclose([features[other].mean(), form[other].mean(), form[same].mean()], 200 / 49, atol=0.4)


def test_a_word_is_known_by_its_form_alone(lexicon):
    output = np.zeros((7, 49), np.float32)
    assert lexicon.nearest(output)[1] == 0
    output[FORM], output[SEMANTIC] = 0.4 * lexicon.patterns[17, FORM], lexicon.patterns[90, SEMANTIC]
    assert lexicon.nearest(output) == (17, pytest.approx(1))
    output[1] = 0
    assert lexicon.nearest(output) == (17, pytest.approx(0.5**0.5))


@given(st.integers(0, 2**32))
def test_strongest_keeps_the_ten_greatest(seed):
    values = np.random.default_rng(seed).random((3, 49))
    assert_array_equal(strongest(values), values >= np.sort(values)[:, [-10]])


@given(st.sampled_from(list(PATHWAYS)), st.floats(0, 1), st.floats(0, 1), st.integers(0, 100))
def test_a_lesion_cuts_its_share_of_its_own_pathway(pathway, one, other, seed):
    (less, more), seed = sorted([one, other]), np.random.SeedSequence(seed)
    mild, severe = (Lesion(pathway, damage).spared("study", seed) for damage in (less, more))
    assert np.all(severe <= mild)
    assert_allclose(49 - severe[PATHWAYS[pathway]].sum(axis=1), 49 * more, atol=0.5001)
    assert np.delete(severe, PATHWAYS[pathway], axis=0).all()


def test_a_lesion_can_be_confined_to_one_phase():
    lesion = Lesion("context", 1, "recall")
    assert lesion.spared("study", SEED).all()
    assert not lesion.spared("recall", SEED)[CONTEXT].any()


def test_the_network_recalls_what_it_studied(session):
    intact = session()
    assert 0.2 < len(correct(intact)) / SHOWN.size < 0.6
    assert len(correct(intact)) > 0.8 * len(intact.responses)


@pytest.mark.parametrize(
    "changes", [{f"{name}.frozen": True for name in TRISYNAPTIC}, {"CA3ToCA1.frozen": True}, {"CA3ToCA1.off": True}]
)
def test_recall_needs_the_hippocampus_to_learn(session, changes):
    """Even when any output counts as a word, no more than chance (12 of 120 words) come from the list."""
    guesses = session(changes=changes, threshold=0.01)
    assert len(correct(guesses)) <= 12


def test_fatigue_is_what_stops_repetition(session):
    assert repeats(session(fatigue=0)) > 10 + repeats(session())


def test_intrusions_come_from_what_is_retained(session):
    def earlier(taken):
        return sum(response.word < SHOWN[response.list - 1, 0] for response in taken.responses)

    assert earlier(session(retention=0)) == 0
    assert earlier(session(retention=0.8)) > 5


def test_neither_recording_nor_a_session_changes_the_network(session, rested, lexicon):
    before = rested.weight_matrix("CA3ToCA1")
    electrodes = Electrodes(rested.spec, ["DG", "ECout"], ElectrodeSettings(), SEED)
    recorded = take_session(rested, RecallCircuit(), lexicon, SHOWN, RecallTask(), electrodes, SEED)
    assert_array_equal(rested.weight_matrix("CA3ToCA1"), before)
    assert recorded.responses == session().responses
    assert recorded.study["DG"].shape == (72, 10, 8)
    assert recorded.recall["ECout"].shape == (len(recorded.responses), 7, 10, 8)


def test_electrodes_count_each_unit_once_and_see_nothing_after_the_response(rested):
    electrodes = Electrodes(rested.spec, ["CA3"], ElectrodeSettings(bin_ms=20), SEED)
    cycle = np.broadcast_to(np.arange(1, 101, dtype=np.float32)[:, None], (1, 100, 400))
    signal = electrodes.before_recall(Recording({electrodes.recall_probes[0]: cycle}))["CA3"]
    assert_array_equal(electrodes.times_ms, [-40, -20, 0])
    assert_allclose(signal, np.broadcast_to(5 * np.array([25.5, 45.5, 65.5])[:, None, None], (3, 10, 8)))
