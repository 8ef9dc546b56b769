"""Patterns and sequences, as the network would be given them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episodica.circuits.stimuli import partial_copy
from episodica.circuits.training import train
from episodica.errors import InputError
from episodica.leabra.emergent_patterns import write_patterns
from episodica.studies import find_study

LAYERS = [{"name": "Cue", "shape": [10, 10], "role": "input"}, {"name": "Word", "shape": [2, 2], "role": "target"}]
CIRCUIT = {"network": {"layers": LAYERS, "projections": [{"sender": "Cue", "receiver": "Word"}]}}


def subject_of(table, stage=None, **stimulus):
    design = find_study("experiment").resolve(
        circuit=CIRCUIT,
        pairs=table if not isinstance(table, dict) else pd.DataFrame(table).assign(word="x"),
        stages=[{"do": "study"} | (stage or {}), {"do": "test"}],
        stimuli={"cue": stimulus, "word": {"active": 1}} if isinstance(table, dict) else {},
    )
    return design.protocol(design.table()).subject(np.random.SeedSequence(0)), design.stages


def shown(table, stage=None, **stimulus):
    subject, stages = subject_of(table, stage, **stimulus)
    return np.concatenate([trials.given["Cue"] for trials in subject.trials(stages[0])])


def test_a_lure_keeps_the_stated_share_of_its_target():
    table = {"cue": ["Cat", "near", "far"], "source": ["", "cat", "cat"], "overlap": ["", "0,8", "0.1"]}
    cues = shown(table, active=10, like="source")
    assert (cues @ cues[0]).tolist() == [10, 8, 1]
    assert cues.sum(axis=1).tolist() == [10, 10, 10]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 4), st.integers(1, 10), st.floats(0, 1), st.integers(0, 99))
def test_a_partial_copy_has_as_many_units_in_each_pool(pools, active, overlap, seed):
    rng = np.random.default_rng(seed)
    pattern = rng.permuted(np.tile(np.arange(20) < active, (pools, 1)), axis=1).astype(np.float32)
    copy = partial_copy(pattern, overlap, rng)
    assert (copy.sum(axis=1) == active).all()
    assert abs((copy * pattern).sum() - overlap * pools * active) <= 0.5


def test_word_vectors_set_the_overlap(tmp_path):
    angles = np.linspace(0, np.pi / 2, 4)
    vectors = pd.DataFrame({"word": list("abcd"), "d1": np.cos(angles), "d2": np.sin(angles), "d3": 0.01})
    vectors.to_csv(tmp_path / "vectors.csv", index=False)
    cues = shown({"cue": list("ABCD")}, active=20, vectors=tmp_path / "vectors.csv")
    assert (np.diff(cues @ cues[0]) < 0).all()


def test_a_part_drifts_at_its_rate_and_a_test_sees_the_present():
    cues = shown({"cue": ["a"]}, {"epochs": 1}, active=20, drift=0.1)
    subject, (study, test) = subject_of({"cue": ["a"]}, {"epochs": 2000}, active=20, drift=0.1)
    seen = next(next(subject.epochs(study, together=2000))).given["Cue"]
    assert (seen[0] == cues[0]).all()
    for lag in (1, 5):
        assert np.mean((seen[lag:] * seen[:-lag]).sum(axis=1) / 20) == pytest.approx(0.2 + 0.8 * 0.9**lag, abs=0.02)
    train(subject, study.replace(epochs=7))
    assert (next(subject.trials(test)).given["Cue"] == seen[7]).all()
    assert (next(subject.trials(test.replace(delay=30))).given["Cue"] == seen[37]).all()


def test_rows_are_drawn_with_their_probabilities():
    cues = shown({"cue": list("abc"), "P": [6, 0, 2]}, {"trials": 4000, "probability": "p"}, code="local")
    assert cues.mean(axis=0)[:3] == pytest.approx([0.75, 0, 0.25], abs=0.02)


@pytest.mark.parametrize("order", ["table", "shuffled"])
def test_a_sequence_follows_its_transitions_and_shows_the_item_before(order, tmp_path):
    (tmp_path / "next.csv").write_text("From;To;Probability\na;b;3\na;c;1\nb;a;1\nc;a;1\n")
    stage = {"trials": 1000, "epochs": 4, "transitions": tmp_path / "next.csv", "previous": 0.5, "order": order}
    cues = shown({"cue": list("abc"), "item": list("abc")}, stage, code="local")[:, :3]
    steps = (cues == 0.5).T.astype(float) @ (cues == 1) / len(cues)
    assert steps == pytest.approx(np.array([[0, 3, 1], [3, 0, 0], [1, 0, 0]]) / 8, abs=0.02)
    assert ((cues[1:] == 0.5) == (cues[:-1] == 1)).all() == (order == "table")


def test_a_row_of_totals_is_no_item():
    table = pd.DataFrame({"cue": ["a", "Total"], "word": ["x", ""]})
    circuit = CIRCUIT | {"parts": {"left": {"layer": "Cue"}, "right": {"layer": "Word"}}}
    design = find_study("experiment").resolve(
        circuit=circuit, pairs=table.set_axis(["left", "right"], axis=1), stages=[{"do": "test"}], item_units=1
    )
    with pytest.raises(InputError, match='"Total" has no right'):
        design.protocol(design.table())


def test_patterns_come_from_a_table_or_from_emergent(tmp_path):
    cues, words = np.random.default_rng(0).random((3, 10, 10), np.float32), np.eye(4, dtype=np.float32)[:3]
    pd.DataFrame(cues.reshape(3, -1), list("cba")).add_prefix("u").iloc[:, ::-1].to_csv(
        tmp_path / "own.csv", index_label="label"
    )
    assert shown({"cue": list("ABC")}, file=tmp_path / "own.csv") == pytest.approx(cues.reshape(3, -1)[::-1])
    write_patterns({"Name": list("aab"), "Cue": cues, "Word": words.reshape(3, 2, 2)}, tmp_path / "go.tsv")
    subject, stages = subject_of(tmp_path / "go.tsv")
    trials = next(subject.trials(stages[0]))
    assert [pair["item"] for pair in trials.pairs] == ["a 1", "a 2", "b 3"]
    assert trials.given["Cue"] == pytest.approx(cues.reshape(3, -1))
    assert (trials.given["Word"] == words).all()


@pytest.mark.parametrize(
    ("stage", "stimulus", "message"),
    [
        ({}, {"units": {"a": [0]}}, 'no pattern "b"'),
        ({}, {"units": {"a": [0], "b": [100]}}, "units are 0 to 99"),
        ({}, {"like": "other"}, "must be a number from 0 to 1"),
        ({}, {"active": 100}, "stimuli.cue.active must be below 100"),
        ({"probability": "other"}, {}, "must be a number from 0 up"),
        ({"transitions": {"a-x": {"b-x": 1}}}, {}, 'nothing to follow "b-x"'),
        ({"criterion": 1}, {}, "needs a test"),
        ({"ask": "other"}, {}, "part"),
    ],
)
def test_a_mistake_is_named(stage, stimulus, message):
    with pytest.raises(InputError, match=message):
        shown({"cue": ["a", "b"], "other": ["", "a"], "overlap": ["", "2"]}, stage, **stimulus)
