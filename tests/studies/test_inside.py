from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cosine
from scipy.stats import pearsonr

import episodica
from episodica.circuits import protocol
from episodica.circuits.contract import CircuitSpec, Part
from episodica.circuits.stages import Fork, Recall, Study
from episodica.errors import InputError
from episodica.leabra import TEST, TRAIN, Layer, NetworkSpec, Projection, Simulator
from episodica.runs import load_results
from episodica.stats import patterns

NETWORK = NetworkSpec(
    layers=[
        Layer(name="Cue", shape=(7, 7), role="input"),
        Layer(name="Hidden", shape=(6, 6), noise={"on": "ge", "spread": 0.02, "fixed": False}),
        Layer(name="Word", shape=(7, 7), role="target"),
    ],
    projections=[Projection(sender="Cue", receiver="Hidden"), Projection(sender="Hidden", receiver="Word")],
)
CIRCUIT = CircuitSpec(
    network=NETWORK,
    kinds={"study": TRAIN, "test": TEST},
    parts={"cue": Part(layer="Cue"), "word": Part(layer="Word")},
    answer=["Word"],
)
# `layer` is also one of our columns.
PAIRS = [
    {"item": item, "cue": item, "word": item, "pair": pair, "layer": layer, "like": like}
    for item, pair, layer, like in zip("ABCDEF", "112233", "xyxyxy", ["", "", "a", "A", "", "B"], strict=True)
]
LESION = Fork(factor="lesion", branches={"no": [Recall(name="final")], "yes": [Recall(name="final", off=["Hidden"])]})
STAGES = [Recall(name="before"), Study(epochs=3, order="shuffled"), Study(epochs=2, frozen=["Word"]), LESION]
INSIDE = {
    "layers": ["Hidden", "Word"],
    "cycles": {"settled": 100, "initial": 20},
    "stages": ["before", "study", "final"],
    "compared": ["final"],
    "comparisons": {"pair": {"same": "pair"}, "shuffled": {"different": "Pair"}, "lure": {"named": "like"}},
    "input": "Cue",
    "weights": True,
    "networks": ["study"],
}


def run(runs=2, **given):
    return episodica.run_experiment(circuit=CIRCUIT, pairs=PAIRS, stages=STAGES, runs=runs, scheduler="inline", **given)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return load_results(run(inside=INSIDE, out=tmp_path_factory.mktemp("inside")).out)


def final(results, layer, lesion="no"):
    activity = results.array("activity", layer).sel(response="initial")
    activity = activity[(activity["run"] == 1) & (activity["lesion"] == lesion)]
    return dict(zip(activity["item"].values, activity.values, strict=True))


def test_recording_changes_no_score_even_with_noise():
    pd.testing.assert_frame_equal(run(inside=INSIDE)["scores"], run()["scores"], check_exact=True)


def test_activity_is_labelled_and_the_same_in_memory_and_in_the_folder(results):
    stored = results.array("activity", "Hidden")
    assert stored.shape == (2 * 6 * (1 + 3 + 2 + 2), 2, 36)
    assert (stored["response"].values.tolist(), stored["cycle"].values.tolist()) == (["initial", "settled"], [20, 100])
    assert list(results["activity"]["stage"].unique()) == ["before", "study", "study 2", "final"]
    assert set(stored["layer"].values) == {"x", "y"}
    assert_array_equal(stored, run(inside=INSIDE).array("activity", "Hidden"))
    # In shuffled study too, a row's label is that of the pattern which was shown.
    cues = results.array("activity", "Cue").sel(response="settled")
    assert len(np.unique(cues[(cues["run"] == 0) & (cues["item"] == "C")], axis=0)) == 1


def test_similarity_is_the_mean_of_pearsons_r_over_the_compared_items(results):
    table, hidden = results["similarity"], final(results, "Hidden")
    assert not table.duplicated(["run", "lesion", "layer", "response", "comparison"]).any()
    found = table.set_index(["run", "lesion", "layer", "response", "comparison"]).sort_index()
    pairs = [("A", "B"), ("C", "D"), ("E", "F")]
    others = [two for two in combinations("ABCDEF", 2) if two not in pairs]
    for name, chosen in {"pair": pairs, "shuffled": others, "lure": ["CA", "DA", "FB"]}.items():
        expected = np.mean([pearsonr(hidden[first], hidden[second])[0] for first, second in chosen])
        row = found.loc[1, "no", "Hidden", "initial", name]
        assert (row["r"], row["n_pairs"], row["n_constant"]) == (pytest.approx(expected, abs=1e-5), len(chosen), 0)


def test_a_lesioned_layer_is_silent_and_its_pairs_are_counted(results):
    assert not np.any(list(final(results, "Hidden", "yes").values()))
    rows = results["similarity"].query("lesion == 'yes' and layer == 'Hidden' and comparison == 'shuffled'")
    assert rows["r"].isna().all()
    assert set(rows["n_constant"]) == {12}
    assert "these had a constant one" in (results.out / "report.html").read_text()


def test_similarity_is_split_by_the_first_items_column():
    table = run(1, inside={"layers": "Cue", "by": "layer", "comparisons": {"lure": {"named": "like"}}})["similarity"]
    assert table.query("stage == 'before'").set_index("own_layer")["n_pairs"].to_dict() == {"x": 1, "y": 2}


def test_separation_and_the_matrix_follow_from_the_activity(results):
    rows = results["separation"].query("run == 1 and lesion == 'no' and layer == 'Hidden' and response == 'initial'")
    for column, layer in {"input_overlap": "Cue", "output_overlap": "Hidden"}.items():
        expected = np.mean([1 - cosine(*two) for two in combinations(final(results, layer).values(), 2)])
        assert np.average(rows[column], weights=rows["n_pairs"]) == pytest.approx(expected, abs=1e-5)
    cell = "lesion == 'no' and layer == 'Hidden' and response == 'initial'"
    lures = results["item_similarity"].query(f"{cell} and item + other_item in ['AC', 'AD', 'BF']", engine="python")
    assert lures["r"].mean() == pytest.approx(results["similarity"].query(f"{cell} and comparison == 'lure'").r.mean())


def test_weight_change_is_that_between_the_saved_networks(results):
    assert results["networks"][["run", "stage"]].to_numpy().tolist() == [[0, "study"], [0, "study 2"]]
    first, second = (Simulator.load(results.out / name) for name in results["networks"]["file"])
    changes = results["weight_change"].query("run == 0 and stage == 'study 2'").set_index("pathway")
    moved = np.abs(second.weight_matrix("CueToHidden") - first.weight_matrix("CueToHidden")).mean()
    assert moved > 1e-4
    assert_allclose(changes.loc[["CueToHidden", "HiddenToWord"], "absolute_change"], [moved, 0], atol=1e-7)


def test_a_saved_network_can_be_viewed_with_its_patterns(results):
    network, cues = (results.out / results["networks"][column][0] for column in ("file", "patterns"))
    assert "3 layers and 2 trials" in episodica.run_view(network, patterns=cues, items="B, F").summary


def test_the_result_folder_can_be_decoded_by_layer(results):
    decoded = episodica.run_decode(results.out, target="pair", groups="stage", scheduler="inline")["timecourse"]
    auc = decoded.groupby(["region", "time_ms"])["auc"].mean()
    assert list(auc.index) == [(layer, cycle) for layer in ("Cue", "Hidden", "Word") for cycle in (20, 100)]
    assert auc["Cue", 20] == 1


def test_tests_during_training_are_recorded_whole_though_their_rows_ask_for_different_parts():
    rows = [pair | {"side": "cue" if pair["layer"] == "x" else "word"} for pair in PAIRS]
    stages = [Study(epochs=2, test=Recall(ask="side"))]
    found = episodica.run_experiment(
        circuit=CIRCUIT, pairs=rows, stages=stages, runs=1, scheduler="inline", inside={"layers": "Hidden"}
    )
    assert found["activity"]["trial"].tolist() == [1, 2, 3, 4, 5, 6] * 2
    # A word does not reach Hidden, so only the three cues have a pattern there.
    assert found["similarity"][["epoch", "n_pairs", "n_constant"]].to_numpy().tolist() == [[1, 3, 12], [2, 3, 12]]


def test_any_stage_can_add_a_table(monkeypatch):
    def noting(subject, block, perform=protocol.perform):
        subject.keep("notes", pd.DataFrame({"off": [len(block.off)]}), {"values": np.ones((1, 3), np.float32)})
        return perform(subject, block)

    monkeypatch.setattr(protocol, "perform", noting)
    found = run(1)
    assert found["notes"].iloc[-1].to_dict() == {"run": 0, "lesion": "yes", "stage": "final", "off": 1}
    assert found.array("notes", "values").shape == (5, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": "Hiden"}, 'Did you mean "Hidden"'),
        ({"cycles": {"late": 101}}, "a trial has 100"),
        ({"stages": ["studdy"]}, 'Did you mean "study"'),
        ({"stages": ["study"]}, 'no recorded stage "final"'),
        ({"networks": ["sleep"]}, 'no stage to save "sleep"'),
        ({"by": "pairs"}, 'no column "pairs"'),
        ({"comparisons": {"lure": {"named": "pair"}}}, 'no item "1"'),
        ({"comparisons": {"twins": {"same": ["pair", "layer"]}}}, "no two items"),
        ({"layers": []}, "must name the layers"),
        ({}, "the limit is 200,000,000"),
    ],
)
def test_what_cannot_be_recorded_is_refused_before_any_subject_runs(change, message):
    with pytest.raises(InputError, match=message):
        run(100_000 if not change else 1, inside=INSIDE | change)


@given(st.integers(1, 19), st.integers(0, 99))
def test_binary_patterns_have_their_active_share_as_sparseness_and_their_common_share_as_overlap(active, seed):
    two = np.random.default_rng(seed).permuted(np.tile(np.arange(20) < active, (2, 1)), axis=1).astype(np.float32)
    for measure in patterns.sparseness(two).values():
        assert_allclose(measure, active / 20)
    assert patterns.overlaps(two)[0, 1] == pytest.approx(two[0] @ two[1] / active)
    assert np.isnan(patterns.correlations([two[0], 1e-7 * two[1]])[0, 1])
