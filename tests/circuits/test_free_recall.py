import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from episodica.circuits.builtin.free_recall import RecallCircuit
from episodica.circuits.builtin.hippocampus import TRISYNAPTIC
from episodica.circuits.electrodes import Electrodes
from episodica.circuits.free_recall import recall_freely, spared
from episodica.circuits.procedures import ElectrodeSettings, FreeRecall, Lesion
from episodica.circuits.scoring import nearest
from episodica.circuits.stimuli import strongest
from episodica.leabra import Recording
from episodica.leabra.emergent_weights import four_digits
from episodica.studies.simulate_recall.subject import literate_subject

SEED = np.random.SeedSequence(11)
CATEGORY = np.arange(120) // 4
WORDS = [str(word) for word in range(120)]
SHOWN = np.arange(72).reshape(6, 12)
CIRCUIT = RecallCircuit().circuit_spec()


@pytest.fixture(scope="module")
def rested():
    shown = pd.DataFrame({"list": np.arange(72) // 12 + 1, "item": WORDS[:72]})
    return literate_subject(RecallCircuit(), FreeRecall(), pd.Series(CATEGORY, WORDS), shown, SEED)


@pytest.fixture(scope="module")
def session(rested):
    def take(changes=None, **settings):
        return responses(recall_freely(rested.fork(), FreeRecall(search=settings, changes=changes or {})))

    return take


def responses(said):
    return [(int(row["list"]), int(row["word"]), measured["attempt"], measured["match"]) for row, measured in said]


def correct(session):
    return {word for number, word, *_ in session if word in SHOWN[number - 1]}


def repeats(session):
    return len(session) - len({response[:2] for response in session})


def test_words_of_a_category_share_features_but_not_form(rested):
    codes = [rested.lexicon.codes(part, WORDS) for part in ("word", "semantic")]
    same = (CATEGORY[:, None] == CATEGORY) & ~np.eye(len(CATEGORY), dtype=bool)
    other = CATEGORY[:, None] != CATEGORY
    form, features = (np.einsum("apu,bpu->ab", each, each) for each in codes)
    assert_array_equal(np.sum(codes, axis=3), 10)
    assert features[same].min() >= 12  # each word keeps 8 of its prototype's 10 units in both pools
    assert_allclose([features[other].mean(), form[other].mean(), form[same].mean()], 200 / 49, atol=0.4)


def test_a_word_is_known_by_the_cosine_of_its_form(rested):
    forms = rested.lexicon.codes("word", WORDS).reshape(120, -1)
    assert nearest(forms, np.zeros(98, np.float32))[1] == 0
    output = 0.4 * forms[17]
    assert nearest(forms, output) == (17, pytest.approx(1))
    output[49:] = 0
    assert nearest(forms, output) == (17, pytest.approx(0.5**0.5))


@given(st.integers(0, 2**32))
def test_strongest_keeps_the_ten_greatest(seed):
    values = np.random.default_rng(seed).random((3, 49))
    assert_array_equal(strongest(values), values >= np.sort(values)[:, [-10]])


@given(st.sampled_from(["context", "semantic"]), st.floats(0, 1), st.floats(0, 1), st.integers(0, 100))
def test_a_lesion_cuts_its_share_of_its_own_pathway(pathway, one, other, seed):
    (less, more), seed = sorted([one, other]), np.random.SeedSequence(seed)
    mild, severe = (spared(Lesion(part=pathway, damage=damage), "study", CIRCUIT, seed) for damage in (less, more))
    assert np.all(severe <= mild)
    assert_allclose(49 - severe[list(CIRCUIT.parts[pathway].pools)].sum(axis=1), 49 * more, atol=0.5001)
    assert np.delete(severe, list(CIRCUIT.parts[pathway].pools), axis=0).all()


def test_a_lesion_can_be_confined_to_one_phase():
    lesion = Lesion(part="context", damage=1, during="recall")
    assert spared(lesion, "study", CIRCUIT, SEED).all()
    assert not spared(lesion, "recall", CIRCUIT, SEED)[4:].any()


def test_the_network_recalls_what_it_studied(session):
    intact = session()
    assert 0.2 < len(correct(intact)) / SHOWN.size < 0.6
    assert len(correct(intact)) > 0.8 * len(intact)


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
        return sum(word < SHOWN[number - 1, 0] for number, word, *_ in taken)

    assert earlier(session(retention=0)) == 0
    assert earlier(session(retention=0.8)) > 5


def test_neither_recording_nor_a_copys_session_changes_the_network(session, rested):
    before, copy = rested.network.weight_matrix("CA3ToCA1"), rested.fork()
    recorded = responses(recall_freely(copy, FreeRecall(record=["DG", "ECout"])))
    assert_array_equal(rested.network.weight_matrix("CA3ToCA1"), before)
    assert recorded == session()
    assert copy.signals["study"]["DG"].shape == (72, 10, 8)
    assert copy.signals["recall"]["ECout"].shape == (len(recorded), 7, 10, 8)


def test_pretrained_weights_are_not_rounded_as_in_emergents_files(rested):
    weights = rested.network.weight_matrix("CA1ToECout")
    assert np.nanmax(np.abs(weights - four_digits(np.nan_to_num(weights, nan=0.5)))) > 2e-5


def test_electrodes_count_each_unit_once_and_see_nothing_after_the_response(rested):
    electrodes = Electrodes(rested.network.spec, ["CA3"], ElectrodeSettings(bin_ms=20), SEED)
    cycle = np.broadcast_to(np.arange(1, 101, dtype=np.float32)[:, None], (1, 100, 400))
    signal = electrodes.before_recall(Recording({electrodes.recall_probes[0]: cycle}))["CA3"]
    assert_array_equal(electrodes.times_ms, [-40, -20, 0])
    assert_allclose(signal, np.broadcast_to(5 * np.array([25.5, 45.5, 65.5])[:, None, None], (3, 10, 8)))
