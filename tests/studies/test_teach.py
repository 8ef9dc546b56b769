import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import episodica
from episodica.studies.teach.settings import PAPER_TEXT, TeachSettings

QUICK = {"size": "small", "scenes": 2, "pretraining_epochs": 3, "study_epochs": 2, "practice_epochs": 2}
QUICK |= {"extra_sleep_epochs": 1}
OPTIONS = [f"--set={name}={value}" for name, value in QUICK.items()]


@pytest.fixture(scope="module")
def results():
    return episodica.run_teach(QUICK, runs=3, models="teach,sleep-all", scheduler="inline")


def test_two_workers_give_the_tables_of_one(results, tmp_path):
    parallel = episodica.run_teach(QUICK, runs=3, models="teach,sleep-all", workers=2, out=tmp_path)
    for name, table in results.items():
        assert_frame_equal(parallel[name], table, check_exact=True)
    assert {"scores.csv", "effects.csv", "run.json", "report.html"} <= {path.name for path in tmp_path.iterdir()}
    assert (tmp_path / "figures" / "models.svg").exists()


def test_effects_are_paired_t_tests_of_the_scores(results):
    scores = results["scores"].query("model == 'teach' and distance == 'far' and relatedness == 'related'")
    means = scores.query("delay == 'sleep'").pivot_table("dprime", "run", "item_type")
    assert set(means) == {"target", "nontarget", "control", "matched_control"}
    expected = stats.ttest_rel(means["nontarget"], means["control"])
    row = (
        results["effects"]
        .set_index(["model", "distance", "relatedness", "delay"])
        .loc["teach", "far", "related", "sleep"]
    )
    ours = row[["t", "p", "ci_low", "ci_high", "published_t"]].tolist()
    assert ours == pytest.approx([expected.statistic, expected.pvalue, *expected.confidence_interval(), 4.25])


def test_a_model_does_not_depend_on_the_others_that_run(results):
    alone = episodica.run_teach(QUICK, runs=1, models="sleep-all", distances="far", scheduler="inline")["scores"]
    among = results["scores"].query("model == 'sleep-all' and distance == 'far' and run == 0")
    assert_frame_equal(alone, among.reset_index(drop=True))


def test_one_run_gives_scores_and_no_interval(cli, tmp_path):
    assert (
        cli("teach", "--runs", 1, "--preset", "paper-text", "--scheduler", "inline", "--out", "o", *OPTIONS).status == 0
    )
    effects = pd.read_csv(tmp_path / "o" / "effects.csv")
    assert (len(effects), np.isfinite(effects["effect"]).all(), effects["ci_low"].isna().all()) == (8, True, True)
    assert json.loads((tmp_path / "o" / "run.json").read_text())["settings"]["hippocampus"] == "theremin"


def test_a_setting_wins_over_the_preset():
    settings = TeachSettings(preset="paper-text", context_units=(7, 6))
    assert {name: getattr(settings, name) for name in PAPER_TEXT} == PAPER_TEXT | {"context_units": (7, 6)}
    assert settings.replace(preset="default").hippocampus == "2020"
    assert settings.replace(preset="default", hippocampus="theremin").hippocampus == "theremin"
    assert not settings.replace(context_overlap=0.5).random_contexts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--size", "smal"], 'Did you mean "small"'),
        (["--runs", "0"], "runs"),
        (["--models", "teach,sleep-al"], 'Did you mean "sleep-all"'),
        (["--set", "study_epoch=3"], 'Did you mean "study_epochs"'),
        (["--set", "changes.CA4.off=true"], '"CA4"'),
        (["--set", "context_units=30,30"], "a pool has 49"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cli, tmp_path, options, message):
    result = cli("teach", "--out", "o", *options)
    assert (result.status, message in result.err, (tmp_path / "o").exists()) == (2, True, False)
