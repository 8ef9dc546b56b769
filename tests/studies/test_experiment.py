import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

import episodica
from episodica.circuits.stages import Fork, Pretrain, Recall, Sleep, Study

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_textbook_network_learns(capsys):
    runpy.run_path(str(EXAMPLES / "textbook_network.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].endswith("25 of 25 wrong")
    assert lines[-1].endswith(": 0 of 25 wrong")


def test_cued_pairs_gain_overnight():
    results = episodica.run_experiment(EXAMPLES / "cueing_in_sleep.toml", runs=2, scheduler="inline")
    means = results["means"].set_index(["test", "replay"])["dprime"]
    assert means["morning", "cued"] > max(means["morning", "uncued"], means["evening", "cued"]) + 0.5


def test_the_forgetting_example_runs_after_a_users_changes(cli, tmp_path):
    design = (EXAMPLES / "retrieval_induced_forgetting.toml").read_text()
    design = design.replace("retrieval_induced_forgetting.csv", "mine.csv")
    (tmp_path / "mine.toml").write_text(
        design + '[[stages]]\ndo = "sleep"\n[[stages]]\ndo = "test"\nname = "<b>next day"'
    )
    table = pd.read_csv(EXAMPLES / "retrieval_induced_forgetting.csv").head(8)
    table.rename(columns=str.title).to_csv(tmp_path / "mine.csv", sep=";", index=False)
    assert cli("experiment", "mine.toml", "--runs", 2, "--scheduler", "inline", "--out", "o").status == 0
    contrasts = pd.read_csv(tmp_path / "o" / "contrasts.csv").set_index(["Status", "test", "practice"])
    assert contrasts.loc[("Rp+", "test", "with − without"), "effect"] > 0
    assert "<b>next" not in (tmp_path / "o" / "report.html").read_text()


def test_an_experiment_in_python_with_a_lesion():
    pairs = pd.DataFrame({"cue": list("abcd"), "word": list("wxyz")})
    test = Recall(layer="ECout", show=["cue", "letter", "context"])
    stages = [Study(epochs=4), Fork(factor="CA3", branches={"intact": [test], "off": [test.replace(off=["CA3"])]})]
    means = episodica.run_experiment(pairs=pairs, stages=stages, runs=1, scheduler="inline")["means"]
    intact, lesioned = means["dprime"]
    assert intact > lesioned + 1.5


PAIRS = pd.DataFrame({"cue": list("abcd"), "word": list("wxyz")})
QUICK = {"runs": 2, "scheduler": "inline", "changes": {"DG.shape": (20, 20), "CA3.shape": (12, 12)}}


def test_theremin_takes_the_tutorials_experiment_and_needs_its_ca3():
    sleep = Fork(factor="delay", branches={"wake": [], "sleep": [Sleep(epochs=8)]})
    stages = [Pretrain(), Study(epochs=6), sleep, Recall(name="intact"), Recall(name="without CA3", off=["CA3"])]
    results = episodica.run_experiment(pairs=PAIRS, stages=stages, circuit="theremin", runs=1, scheduler="inline")
    means = results["scores"].groupby(["test", "delay"])[["hit_rate", "false_alarm_rate"]].mean()
    recall = means["hit_rate"] - means["false_alarm_rate"]
    assert recall["without CA3"].max() < 0.1 < 0.8 < recall["intact"].min()


def test_sleep_does_not_teach_pairs_that_were_never_studied():
    pairs, stages = PAIRS.assign(set=list("xxyy")), [Study(epochs=6, where={"set": "x"}), Sleep(epochs=4), Recall()]
    dprime = episodica.run_experiment(pairs=pairs, stages=stages, **QUICK)["means"].set_index("set")["dprime"]
    assert dprime["y"] < 0.5 < dprime["x"]


@pytest.mark.parametrize(
    ("columns", "factor", "groups"),
    [
        (["effect", "p", "mean"], "d", ["own_effect", "own_p", "mean", "test", "own_d"]),
        (["run", "dprime", "own_run"], "test", ["own_own_run", "own_dprime", "own_run", "test", "own_test"]),
    ],
)
def test_a_column_may_have_the_name_of_one_of_ours(columns, factor, groups, tmp_path):
    pairs = PAIRS.assign(**dict.fromkeys(columns, tuple("uuvv")), t=list("llll"))
    stages = [Study(where={columns[0]: "u"}), Fork(factor=factor, branches={"a": [], "b": [Study()]}), Recall()]
    results = episodica.run_experiment(pairs=pairs, stages=stages, out=tmp_path / "o", **QUICK)
    assert list(results["contrasts"]) == [*groups, "effect", "ci_low", "ci_high", "t", "df", "p", "d"]
    assert results["contrasts"][groups[0]].tolist() == ["u", "v"]
    assert {*groups, "t"} < {*results["scores"]}


def test_branches_are_set_against_the_first_in_the_design():
    stages = [Fork(branches={"control": [Study()], "none": [], "twice": [Study(), Study()]}), Recall()]
    contrasts = episodica.run_experiment(pairs=PAIRS, stages=stages, **QUICK)["contrasts"]
    assert contrasts["branch"].tolist() == ["none − control", "twice − control"]


def test_a_test_before_a_fork_counts_once_and_is_each_branchs_baseline():
    fork = Fork(factor="delay", branches={"wake": [], "sleep": [Sleep()]})
    unused = Fork(factor="afterwards", branches={"a": [], "b": []})
    stages = [Study(epochs=2), Recall(name="before"), fork, Recall(name="after"), unused]
    results = episodica.run_experiment(pairs=PAIRS, stages=stages, **QUICK)
    means = results["means"].fillna({"delay": ""}).set_index(["test", "delay"])["dprime"].to_dict()
    assert (list(means), len(results["scores"])) == ([("before", ""), ("after", "wake"), ("after", "sleep")], 2 * 3 * 4)
    gain = means["after", "sleep"] - means["before", ""]
    assert gain != 0
    assert results["contrasts"].set_index(["test", "delay"])["effect"].to_dict() == pytest.approx(
        {("after − before", "wake"): 0, ("after − before", "sleep"): gain, ("after", "sleep − wake"): gain}
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('do = "study"', 'do = "stuy"', 'stages[1].do: there is no do "stuy". Did you mean "study"?'),
        ("epochs = 6", "epoch = 6", 'Did you mean "epochs"?'),
        ('= "cued"', '= "qued"', 'Did you mean "cued"?'),
        ("cueing_in_sleep.csv", "absent.csv", "there is no file"),
    ],
)
def test_a_mistake_in_the_design_is_named(cli, tmp_path, old, new, message):
    shutil.copy(EXAMPLES / "cueing_in_sleep.csv", tmp_path)
    (tmp_path / "design.toml").write_text((EXAMPLES / "cueing_in_sleep.toml").read_text().replace(old, new))
    result = cli("experiment", "design.toml")
    assert (result.status, message in result.err) == (2, True), result.err
