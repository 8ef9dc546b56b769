"""Settings are reached by their path in sweeps, and may differ between subjects."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import stats

from episodica import InputError, run_experiment, run_simulate_recall, run_sweep
from episodica.ranges import Distribution
from episodica.studies import find_study

DESIGN = """
pairs = [{ cue = "a", word = "x" }, { cue = "b", word = "y" }, { cue = "c", word = "z" }]
runs = 2
stages = [
    { do = "study", epochs = 2 },
    { do = "fork", branches = { no = [], yes = [{ do = "restudy" }, { do = "test", name = "Late test" }] } },
    { do = "test" },
]
[circuit]
network.layers = [{ name = "Cue", shape = [7, 7], role = "input" }, { name = "Word", shape = [7, 7], role = "target" }]
network.projections = [{ sender = "Cue", receiver = "Word" }]
kinds = { study = {}, test = { learning = [], leaves_trace = false } }
parts = { cue.layer = "Cue", word.layer = "Word" }
answer = ["Word"]
"""
RATE, EPOCHS = "changes.CueToWord.rule.learning_rate", "stages.restudy.epochs"
EXPERIMENT = find_study("experiment")


@pytest.fixture
def design(tmp_path):

    (path := tmp_path / "lab" / "design.toml").parent.mkdir()
    path.write_text(DESIGN)
    return path


def test_a_sweep_of_a_design_file_changes_a_stage_in_a_fork_and_the_users_circuit(design):
    design.with_name("sweep.toml").write_text(
        f'design = "design.toml"\ntable = "scores"\n[grid]\n{EPOCHS} = [1, 6]\n{RATE} = [0.1]'
    )
    swept = run_sweep(design.with_name("sweep.toml"), scheduler="inline")
    design.write_text(design.read_text().replace('"restudy"', '"restudy", epochs = 6'))
    alone = run_experiment(design, scheduler="inline", **{RATE: 0.1})["scores"]
    assert_frame_equal(swept["sweep"].query("point == 2")[alone.columns].reset_index(drop=True), alone)
    few, many = swept["sweep"].query("branch == 'yes'").groupby(EPOCHS)["dprime"].mean()
    assert many > few + 0.5
    assert [entry["path"] for entry in swept.record["inputs"]] == [str(design)]


def test_a_path_changes_only_the_stages_of_that_name(design):
    for config in (design, EXPERIMENT.resolve(design)):
        stages = EXPERIMENT.resolve(config, **{"stages.late_test.where.cue": "a", "stages.study.epochs": 7}).stages
        again, late = stages[1].branches["yes"]
        assert (stages[0].epochs, again.epochs, late.where, stages[2].where) == (7, 1, {"cue": ("a",)}, {})
    with pytest.raises(InputError, match='Did you mean "restudy"'):
        EXPERIMENT.resolve(design, **{"stages.restudi.epochs": 2})


def test_a_studys_own_group_called_design_can_still_be_set():
    sweep = find_study("sweep").resolve({"study": "simulate associates", "grid": {"seed": [1]}}, **{"design.items": 12})
    assert sweep.planned[0].design.items == 12


def test_each_subject_is_the_design_at_what_it_drew(design):
    spreads = {RATE: {"low": 0.01, "high": 0.3, "log": True}, EPOCHS: {"low": 1, "high": 9, "integer": True}}
    varied = run_experiment(design, between_subjects=spreads, scheduler="inline")
    first, second = varied["subject_settings"].drop(columns="run").to_dict("records")
    assert first[RATE] != second[RATE]
    fixed = run_experiment(design, scheduler="inline", **second)["scores"]
    assert_frame_equal(varied["scores"].query("run == 1"), fixed.query("run == 1"))
    alone = EXPERIMENT.resolve(design, between_subjects={EPOCHS: spreads[EPOCHS]}, runs=9).of_subject(1)
    assert alone.stages[1].branches["yes"][0].epochs == second[EPOCHS]
    with pytest.raises(InputError, match=r"between_subjects: at the end of a range.*epochs"):
        EXPERIMENT.resolve(design, between_subjects={EPOCHS: {"low": -1, "high": 2}})


def test_free_recall_takes_the_same_variation():
    spread = {"attempts": {"low": 1, "high": 2, "integer": True}}
    quick = {"runs": 1, "lists": 6, "lesions": [], "layers": [], "scheduler": "inline"}
    results = run_simulate_recall(between_subjects=spread, **quick)
    assert 0 < results["recalls"].groupby("list").size().max() <= results["subject_settings"]["attempts"].item()


@given(st.floats(1, 4), st.floats(0.1, 5), st.floats(0.001, 0.999), st.booleans())
def test_a_normal_distribution_is_scipys_truncated_one(mean, sd, quantile, log):
    low, high, centre = np.log([1, 4, mean]) if log else (1, 4, mean)
    expected = stats.truncnorm.ppf(quantile, (low - centre) / sd, (high - centre) / sd, centre, sd)
    drawn = Distribution(low=1, high=4, mean=mean, sd=sd, log=log).drawn(quantile)
    assert drawn == pytest.approx(np.exp(expected) if log else expected)
