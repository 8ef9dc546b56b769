import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import episodica
from episodica.studies.teach.findings import finding
from episodica.studies.teach.settings import PAPER_TEXT, TeachSettings
from episodica.studies.teach.work import simulate_subject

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
        (["--full", "--models", "sleep-all"], "needs teach among the models"),
        (["--models", "teach,sleep-al"], 'Did you mean "sleep-all"'),
        (["--set", "study_epoch=3"], 'Did you mean "study_epochs"'),
        (["--set", "changes.CA4.off=true"], '"CA4"'),
        (["--set", "context_units=30,30"], "a pool has 49"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cli, tmp_path, options, message):
    result = cli("teach", "--out", "o", *options)
    assert (result.status, message in result.err, (tmp_path / "o").exists()) == (2, True, False)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    conditions = {"distances": "far", "relatednesses": "related", "models": "teach,sleep-all"}
    return episodica.run_teach(
        QUICK, runs=3, full=True, scheduler="inline", out=tmp_path_factory.mktemp("o"), **conditions
    )


def test_full_adds_to_the_scores_and_changes_none(results, full):
    usual = results["scores"].query("distance == 'far' and relatedness == 'related'")
    shared = full["scores"][~full["scores"]["item_type"].str.endswith("_scene")]
    assert_frame_equal(shared.reset_index(drop=True), usual.reset_index(drop=True), check_exact=True)
    assert set(results) == {"scores", "subject_effects", "effects", "checks", "anova"}
    assert (len(TeachSettings(full=True).models), TeachSettings().models) == (4, ("teach",))


def test_the_control_within_the_network_is_that_of_the_same_design_as_an_experiment(full):
    half, test = {"role": "target", "cue": "S1"}, {"do": "test", "where": {"role": "nontarget"}}
    stages = [{"do": "pretrain", "epochs": 3}]
    stages += [{"do": "study", "epochs": 2, "where": {"role": role}} for role in ("nontarget", "target")]
    practised = [{"do": "practice", "epochs": 2, "where": half}, {"do": "sleep"}, {"do": "sleep", "where": half}]
    stages += [{"do": "fork", "branches": {"no": [{"do": "sleep"}], "yes": practised}}, test]
    scores = episodica.run_experiment(pairs=TeachSettings(**QUICK).pairs(), stages=stages, runs=1, scheduler="inline")
    means = scores["scores"].pivot_table("dprime", "cue", "branch")
    other, own = means["yes"] - means["no"]
    row = full["subject_effects"].query("run == 0 and model == 'teach' and delay == 'sleep'").iloc[0]
    assert row[["practised_scene", "unpractised_scene", "within_network"]].tolist() == pytest.approx(
        [own, other, own - other]
    )


def test_models_are_compared_by_paired_t_tests(full):
    effects = full["subject_effects"].query("delay == 'sleep'").pivot_table("effect", "run", "model")
    expected = stats.ttest_rel(effects["teach"], effects["sleep-all"])
    ours = full["model_comparisons"].set_index("model").loc["sleep-all", ["t", "p", "ci_low", "ci_high"]]
    assert ours.tolist() == pytest.approx([expected.statistic, expected.pvalue, *expected.confidence_interval()])


def test_practice_changes_only_the_cortex_and_study_only_the_hippocampus(full):
    moved = full["weight_change"].query("absolute_change > 0")
    cortical = moved["pathway"].str.contains("Cortex|Letter").groupby(moved["stage"]).mean()
    assert cortical[["study", "study 2", "practice"]].tolist() == [0, 0, 1]
    assert 0 < cortical["extra replay"] < 1


def test_the_hippocampus_recalls_close_nontargets_and_sleep_draws_far_ones_together():
    settings = TeachSettings(
        size="small", full=True, models=["teach"], scenes=4, practice_epochs=1, relatednesses=["related"], seed=1000
    )
    found = simulate_subject(settings, 0)
    hits = found["practice_recall"].set_index("distance")["hit_rate"]
    assert hits["close"] > 0.7 > 0.5 > hits["far"]
    far = found["pairmate_similarity"].query("distance == 'far'").set_index("stage")
    assert far.loc["sleep test", "pairmates"] > far.loc["wake test", "pairmates"] > far.loc["study", "pairmates"]
    assert (far["other_scenes"] < 0.2).all()


def test_the_opening_names_the_effects_that_fail_a_check():
    cells = pd.DataFrame({"model": "teach", "distance": ["close", "far"], "relatedness": "related", "delay": "wake"})
    effects = cells.assign(effect=[1.5, -0.6], ci_low=[1.3, -0.7], ci_high=[1.7, -0.5], p=0.001)
    checks = cells.assign(
        check="within_network", effect=[1, -0.1], ci_low=[0.8, -0.3], ci_high=[1.2, 0.1], p=[0.01, 0.3]
    )
    text = finding({"scores": pd.DataFrame({"run": [0, 1]}), "effects": effects, "checks": checks})
    assert "Close, related: a gain before sleep, +1.50 (+1.30 to +1.70).\n\nFar, related: forgetting before" in text
    assert text.endswith("hold, except for: far, related before sleep, −0.10 (−0.30 to +0.10).")
    checks.loc[0, ["effect", "ci_low", "ci_high"]] = 0.4, 0.2, 0.6
    text = finding({"scores": pd.DataFrame({"run": [0, 1]}), "effects": effects, "checks": checks})
    assert text.endswith("Less than half is left of: close, related before sleep, +0.40 (+0.20 to +0.60).")


def test_left_to_itself_the_network_replays_studied_pairs():
    short = {"stages.night.blocks": 1, "stages.night.cycles": 500}
    replays = episodica.run_experiment("teach-own-replay", runs=1, seed=1000, scheduler="inline", **short)["replays"]
    assert set(replays["practice"]) == {"no", "yes"}
    assert replays["match"].max() > 0.6  # unclear states match their nearest pair by about 0.3
