"""Whole designs on circuits of a user's own, and the built-in ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import episodica
from episodica.errors import InputError
from episodica.settings import read_toml

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIRS = pd.DataFrame({"cue": list("abcdef"), "word": ["apple", "bridge", "candle", "desert", "engine", "forest"]})


def layer(name, role, shape=(7, 7)):
    return {"name": name, "shape": shape, "role": role}


def joined(*ways):
    return [{"sender": sender, "receiver": receiver} for sender, receiver in map(str.split, ways)]


ASSOCIATOR = {
    "network": {"layers": [layer("Cue", "input"), layer("Word", "target")], "projections": joined("Cue Word")}
}


def run(stages, circuit=ASSOCIATOR, pairs=PAIRS, runs=2, **more):
    return episodica.run_experiment(circuit=circuit, pairs=pairs, stages=stages, runs=runs, scheduler="inline", **more)


def test_training_stops_at_the_criterion_and_leaves_out_who_misses_it():
    learn = {"do": "study", "epochs": 80, "test": {"name": "learning"}, "criterion": 1, "criterion_epochs": 2}
    results = run([learn, {"do": "test"}])
    right = results["scores"].dropna(subset="epoch").groupby(["run", "epoch"])["correct"].all().unstack().to_numpy()
    for own, epochs in zip(right, results["criteria"]["epochs"], strict=True):
        perfect = own[:epochs].astype(bool)
        assert (perfect[1:] & perfect[:-1]).tolist() == [False] * (epochs - 2) + [True]
    final = results["scores"].query("test == 'test'")
    assert (final["response"] == final["word"]).all()

    cut = run([learn | {"epochs": 1, "required": True}, {"do": "test"}])
    assert cut["criteria"]["left_out"].all()
    assert set(cut["scores"]["test"]) == {"learning"}


def test_choices_are_at_chance_before_study_and_right_after_it():
    choice = {"do": "choice", "options": 3}
    stages = [choice | {"name": "before"}, {"do": "study", "epochs": 40}, choice | {"name": "after"}]
    means = run(stages, runs=20)["means"].set_index("test")["correct"]
    assert means["before"] == pytest.approx(1 / 3, abs=0.13)
    assert means["after"] == 1
    listed = run(stages[:1], pairs=PAIRS.assign(option_1="Zebra", option_2=""), runs=4)["scores"]
    assert ((listed["response"] == "Zebra") != listed["correct"]).all()


def test_each_row_may_ask_for_another_part():
    layers = [layer("Left", "input"), layer("Right", "input")]
    circuit = {"network": {"layers": layers, "projections": joined("Left Right", "Right Left")}}
    table = pd.DataFrame({"left": list("abab"), "right": list("xyxy"), "gap": ["Left", "Left", "right", "right"]})
    stages = [{"do": "study", "ask": "gap", "epochs": 40, "order": "shuffled"}, {"do": "test", "ask": "gap"}]
    scores = run(stages, circuit, table.assign(item=range(4)), runs=1)["scores"]
    assert scores["response"].tolist() == list("abxy")


def test_answers_go_to_recall_and_fit(tmp_path):
    table = PAIRS.assign(condition=["study", "none"] * 3)
    stages = [{"do": "study", "epochs": 40, "where": {"condition": "study"}}, {"do": "test"}]
    run(stages, pairs=table, runs=3, out=tmp_path / "net")
    scores = pd.read_csv(tmp_path / "net" / "scores.csv")
    recalled = episodica.run_recall(tmp_path / "net" / "answers.csv", scheduler="inline")
    assert recalled["subjects"]["recall_rate"].mean() == pytest.approx(scores["correct"].mean()) == 0.5
    assert "synthetic" in recalled.summary
    fitted = episodica.run_fit(tmp_path / "net" / "answers.csv", scheduler="inline")
    assert fitted["items"].groupby("condition")["score"].mean().to_dict() == {"none": 0, "study": 1}


def test_free_recall_is_a_stage_whose_events_recall_reads(tmp_path):
    words = pd.DataFrame({"list": np.repeat([1, 2], 6), "word": [f"word{n}" for n in range(12)]})
    circuit = {"base": "free-recall", "pretraining": {"random_items": 100, "epochs": 3}}
    stage = {"do": "free-recall", "distractors": 0}
    results = run([stage], circuit, words, runs=1, item_units=10, out=tmp_path / "net")
    assert results["scores"]["correct"].mean() > 0.2
    recalled = episodica.run_recall(tmp_path / "net" / "recall.csv", scheduler="inline")
    assert recalled["subjects"]["recall_rate"].mean() == pytest.approx(results["scores"]["correct"].mean())


def test_lures_are_recognised_by_their_likeness():
    stages = [{"do": "study", "where": {"probe": "target"}, "epochs": 2}, {"do": "recognition"}]
    stages += [{"do": "choice", "show": ["object"], "where": {"probe": ["target", "foil"]}}]
    table = pd.read_csv(EXAMPLES / "mnemonic_similarity.csv").iloc[[0, 1, 2, 3, 20, 21, 22, 23, 40, 41]]
    table["option_1"] = "axe"
    design = {"stages": stages, "pairs": table, "contrasts": {}, "runs": 1, "scheduler": "inline"}
    design = read_toml(EXAMPLES / "mnemonic_similarity.toml") | design
    scores = episodica.run_experiment(**design)["scores"]
    strength = scores.groupby("probe")["strength"].mean()
    assert strength["target"] > strength["lure 90%"] > strength["lure 80%"] > strength["lure 40%"]
    assert scores.query("test == 'recognition'")["studied"].tolist() == [True] * 4 + [False] * 6
    assert scores.query("test == 'choice' and probe == 'target'")["correct"].all()


def test_a_copy_of_schapiros_design_agrees_with_the_go_program(cli, tmp_path):
    assert "schapiro2017-pairs" in cli("designs").out
    assert cli("designs", "schapiro2017-pairs", "--out", "mine").status == 0
    assert cli("designs", "schapiro2017-pairs", "--out", "mine").status == 2
    assert "schapiro2017-pairs" in cli("experiment", "schapiro2017").err
    found = episodica.run_experiment(tmp_path / "mine", scheduler="inline")["similarity"]
    assert not found.duplicated(["run", "layer", "response", "comparison"]).any()
    # Means and SDs of 30 networks of schapirolab/hip-sl.
    go = {"DG": (0.21, 0.10, 0.64, 0.25), "CA3": (0.04, 0.09, 0.66, 0.24), "CA1": (0.73, 0.09, 0.84, 0.13)}
    ours = found.query("comparison == 'pair'").groupby(["layer", "response"])["r"].agg(["mean", "sem"])
    for name, values in go.items():
        for response, (mean, sd) in zip(("initial", "settled"), (values[:2], values[2:]), strict=True):
            own, error = ours.loc[name, response]
            assert own == pytest.approx(mean, abs=3 * np.hypot(error, sd / 30**0.5))


@pytest.mark.parametrize(("name", "traces"), [("schapiro2017-pairs", True), ("singh2022-categories", False)])
def test_the_methods_know_whether_tests_leave_a_trace(name, traces):
    design = episodica.studies.find_study("experiment").resolve(name)
    assert design.protocol(design.table()).tests_leave_trace == traces


def test_a_rule_needs_no_kind_but_a_stage_needs_its_do():
    projections = [{"sender": "Cue", "receiver": "Word", "rule": {"learning_rate": 0.1}}]
    circuit = {"network": ASSOCIATOR["network"] | {"projections": projections}}
    resolve = episodica.studies.find_study("experiment").resolve
    assert resolve(circuit=circuit, pairs=PAIRS, stages=[{"do": "test"}]).circuit.network.projections[0].rule.norm.on
    with pytest.raises(episodica.InputError, match=r"stages\[0\].do: is needed"):
        resolve(pairs=PAIRS, stages=[{"epochs": 2}])


def test_a_test_that_gives_no_input_is_refused():
    targets = {"layers": [layer("Cue", "target"), layer("Word", "target")], "projections": joined("Cue Word")}
    with pytest.raises(InputError, match="gets no input, since it is shown only Cue"):
        run([{"do": "study"}, {"do": "test"}], {"network": targets})
    with pytest.raises(InputError, match="gets no input, since it is shown only Word"):
        run([{"do": "test", "show": ["word"]}])
    asking = [{"do": "study", "epochs": 40, "ask": "word"}, {"do": "test", "ask": "word"}]
    assert run(asking, {"network": targets})["scores"]["correct"].mean() > 0.9


def test_answers_have_the_part_that_each_test_asked_for(tmp_path):
    layers = [layer("Face", "input"), layer("Place", "target")]
    circuit = {"network": {"layers": layers, "projections": joined("Face Place", "Place Face")}}
    table = pd.DataFrame({"face": ["Ann", "Bob"], "place": ["park", "shop"]})
    studies = [{"do": "study", "ask": part, "epochs": 40} for part in ("face", "place")]
    tests = [{"do": "test", "ask": part, "labels": {"way": part}} for part in ("face", "place")]
    answers = run([*studies, *tests], circuit, table, runs=1, out=tmp_path / "net")["answers"]
    assert answers["cue"].tolist() == ["park", "shop", "Ann", "Bob"]
    assert answers["target"].tolist() == answers["response"].tolist() == ["Ann", "Bob", "park", "shop"]
    recalled = episodica.run_recall(tmp_path / "net" / "answers.csv", scheduler="inline")
    assert recalled["subjects"]["recall_rate"].tolist() == [1]
