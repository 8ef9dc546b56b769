"""Conditions of the word, the list and the person."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from episodica import InputError, run_recall, run_synth_recall

QUICK = {"permutations": 20, "scheduler": "inline", "formula": "none"}
CURVES = ["serial_position", "first_recall", "lag_crp", "nth_recall", "irt_by_lag", "irt_by_output", "categories"]


@pytest.fixture(scope="module")
def events():
    table = run_synth_recall(subjects=6, lists=4, scheduler="inline")["recall"]
    studied = table["trial_type"] == "study"
    return table.assign(
        group=np.where(table["subject"] < "synth03", "young", "old"),
        speed=np.where(table["list"] % 2, "fast", "slow"),
        lag=pd.Series(np.where(table["position"] % 3, "near", "far")).where(studied),
    )


@pytest.mark.parametrize(("dataset", "factor"), [("ds005411", "presentations"), ("ds005489", "stim_list")])
def test_rates_by_condition_match_the_reference(shared, dataset, factor):
    ours = run_recall(shared(f"data/openneuro/{dataset}"), by=factor, **QUICK)["conditions"]
    theirs = pd.read_csv(shared("reference/behaviour/openneuro_conditions.csv")).query("dataset == @dataset")
    assert ours[["subject", factor]].to_numpy().tolist() == theirs[["subject", "level"]].to_numpy().tolist()
    columns = ["n_lists", "n_words", "n_correct", "recall_rate"]
    assert_allclose(ours[columns], theirs[columns], rtol=0, atol=1e-8)


def test_repeated_items_of_one_person(cli, tmp_path):
    words = ["KETTLE", "LANTERN", "MEADOW", "KETTLE", "PEBBLE", "LANTERN", "KETTLE"]
    rows = [f"s1,1,study,{at},{word}" for at, word in enumerate(words, 1)]
    rows += ["s1,1,recall,1,KETTLE", "s1,1,recall,2,PEBBLE"]
    (tmp_path / "t.csv").write_text("\n".join(["subject,list,trial_type,position,item", *rows]))
    done = cli("recall", "t.csv", "--by", "presentations", "--out", "o")
    assert done.status == 0 and "cannot be tested" in done.out
    table = pd.read_csv(tmp_path / "o/conditions.csv")
    assert table[["presentations", "n_words", "recall_rate"]].to_numpy().tolist() == [[1, 2, 0.5], [2, 1, 0], [3, 1, 1]]


def test_a_condition_of_lists_is_as_if_its_lists_were_analysed_alone(events):
    together, alone = run_recall(events, by="Speed", **QUICK), run_recall(events.query("speed == 'slow'"), **QUICK)
    slow = together["conditions"].query("speed == 'slow'").reset_index(drop=True)
    same = slow.columns.drop(["speed", "n_prior_list_intrusions", "n_extra_list_intrusions"])
    pd.testing.assert_frame_equal(slow[same], alone["subjects"][same])
    for name in [*CURVES, "stopping", "recall_by_output", "repetitions"]:
        part = together[f"{name}_by_condition"].query("speed == 'slow'").drop(columns="speed")
        pd.testing.assert_frame_equal(part.reset_index(drop=True), alone[name])


def test_conditions_of_words_add_up_to_the_whole(events):
    results = run_recall(events, by="lag,speed", **QUICK)
    assert "n_intrusions" not in results["conditions"]
    for name in [*CURVES, "stopping", "intrusion_recency"]:
        whole = results[name]
        summed = ["n"] if "n" in whole else ["actual", "possible"]
        keys = list(whole.columns[: whole.columns.get_loc(summed[0])])
        total = results[f"{name}_by_condition"].groupby(keys)[summed].sum().reset_index()
        pd.testing.assert_frame_equal(total, whole[[*keys, *summed]])


def test_a_transition_belongs_to_the_word_that_it_starts_from():
    study = pd.DataFrame({"item": list("ABCD"), "position": [1, 2, 3, 4], "colour": ["Red", "red ", "blue", None]})
    recall = pd.DataFrame({"item": list("ACB"), "position": [1, 2, 3], "trial_type": "recall"})
    events = pd.concat([study.assign(trial_type="study"), recall], ignore_index=True).assign(subject="s", list=1)
    results = run_recall(events, by="colour", **QUICK)
    assert results["conditions"][["n_words", "temporal_factor"]].to_numpy().tolist() == [[1, 0.5], [2, 0.5]]
    assert results["lag_crp_by_condition"].query("actual == 1")["lag"].tolist() == [-1, 2]
    assert "leave out 1 word with no colour" in results.summary


def test_a_mixed_design_is_tested_and_leads_the_report(events, tmp_path):
    results = run_recall(events, by="speed,group", out=tmp_path, permutations=2, scheduler="inline")
    effects = results["effects"].query("measure == 'recall_rate'")
    assert effects["design"].tolist() == ["within", "between", "mixed"]
    rates = results["conditions"].pivot(index=["group", "subject"], columns="speed", values="recall_rate")
    change = rates["slow"] - rates["fast"]
    assert effects["t"].iloc[2] == pytest.approx(stats.ttest_ind(change["young"], change["old"], equal_var=False)[0])
    assert results["word_model"]["formula"][0] == "recalled ~ speed * group + (1 + speed | subject) + (1 | item)"
    assert "by speed" in results.summary.partition("\n")[0]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("Recall by speed and group") < page.index("What was recalled")


def test_a_report_with_as_many_rows_as_factors():
    rows = [("s", 1, "study", 1, "A", "x", 1), ("s", 2, "study", 1, "B", "y", 2)]
    events = pd.DataFrame(rows, columns=["subject", "list", "trial_type", "position", "item", "<b>", "n"])
    page = run_recall(events, by="<b>,n", **QUICK).report_files["report.html"]
    assert "Recall by &lt;b&gt; and n" in page


def test_typed_cued_recall_by_the_pairs_condition():
    pairs = {"cue": ["sun", "pen", "oak", "cat"], "target": ["river", "table", "stone", "car"]}
    answers = {"response": ["rivre", "stone", None, "cat"], "kind": list("aabb"), "response_time": [2, 3, None, 1]}
    results = run_recall(pd.DataFrame(pairs | answers).assign(subject="s"), by="kind", typed=True, **QUICK)
    columns = ["n_correct", "n_intrusions", "n_silent", "first_response_time"]
    assert results["conditions"][columns].fillna(0).to_numpy().tolist() == [[1, 1, 0, 2], [0, 1, 1, 0]]
    assert results["review"]["reason"].tolist() == ["one edit", "itself a studied word"]
    assert "Recall by kind" in results.report_files["report.html"]


def test_a_formula_takes_numbers_as_numbers(events):
    events = events.assign(**{"Serial place": events["position"].astype(str)})
    model = run_recall(events, **QUICK | {"formula": "recalled ~ serial_place + (1 | subject)"})["word_model"]
    assert len(model) == 2 and model["estimate"][1] < 0  # primacy is planted


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "sped"}, 'Did you mean "speed"'),
        ({"by": "recalled"}, "no condition"),
        ({"by": "item"}, "at most 100"),
        ({"formula": "recalled ~ sped + (1 | subject)"}, 'Did you mean "speed"'),
    ],
)
def test_what_cannot_be_compared_is_refused(events, options, message):
    with pytest.raises(InputError, match=message):
        run_recall(events, **QUICK | options)
