import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

import episodica
from episodica.circuits.stages import Fork, Recall, Study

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
