"""Self-generated replay in experiments, on a tiny network that stores four patterns."""

import numpy as np
import pandas as pd
import pytest

from episodica import run_experiment
from episodica.circuits.replay import free_run
from episodica.errors import InputError
from episodica.settings import resolve
from episodica.studies.experiment import STUDY
from episodica.studies.experiment.settings import ExperimentSettings

CHL = {"kind": "chl", "hebb": 0, "learning_rate": 0.2}
CIRCUIT = {
    "network": {
        "layers": [
            {"name": "Face", "shape": [4, 4], "role": "input"},
            {"name": "Hidden", "shape": [6, 6], "inhibition": {"gi": 2.2}},
            {"name": "Place", "shape": [4, 4], "role": "target"},
        ],
        "projections": [
            {"sender": sender, "receiver": receiver, "rule": CHL}
            for sender, receiver in (("Face", "Hidden"), ("Hidden", "Place"), ("Place", "Hidden"))
        ],
    }
}
ITEMS = [{"item": name, "face": name, "place": name, "block": "ab" if name in "ab" else "cd"} for name in "abcd"]
STUDIED = {"do": "study", "epochs": 20, "order": "shuffled"}
SLEEP = {"do": "replay", "cycles": 3000, "depression": {"inc": 0.003, "dec": 0.002}, "learning_rate": 0.01}
TEST = {"do": "test"}


def design(*stages):
    stimuli = {part: {"code": "local", "active": 4} for part in ("face", "place")}
    return {"circuit": CIRCUIT, "pairs": ITEMS, "stimuli": stimuli, "stages": list(stages), "runs": 3}


def subject_of(*stages):
    settings = resolve(ExperimentSettings, design(*stages))
    protocol = settings.protocol(settings.table())
    return protocol, protocol.subject(np.random.SeedSequence(1))


@pytest.fixture(scope="module")
def slept():
    branches = {
        "plain": [SLEEP],
        "cued": [{"like": "replay", "cue": {"item": "a"}}],
        "strict": [{"like": "replay", "name": "still", "plus_threshold": 1}],
        "twice": [{"do": "repeat", "times": 2, "stages": [{"like": "replay", "test": {"name": "night"}}]}],
    }
    tests = [TEST | {"labels": {"network": "whole"}}, TEST | {"labels": {"network": "blind"}, "off": ["Face"]}]
    return run_experiment(design(STUDIED, {"do": "fork", "branches": branches}, *tests), scheduler="inline")


def test_a_network_replays_what_it_studied_with_thresholds_that_are_found(slept):
    events = slept["replays"].query("branch == 'plain'")
    assert events.groupby("run").size().min() >= 3
    assert events["recognised"].mean() > 0.7
    assert events["item"].nunique() == 4
    assert (events["own_block"] == events["item"].map({row["item"]: row["block"] for row in ITEMS})).all()
    assert "network" not in events


def test_blocks_are_numbered_through_a_repeat_and_agree_with_their_events(slept):
    blocks = slept["replay_blocks"].set_index(["run", "branch", "block"]).sort_index()
    assert list(blocks.loc[0, "twice"].index) == [1, 2]
    counted = slept["replays"].groupby(["run", "branch", "block"]).size()
    assert counted.to_dict() == blocks["events"][blocks["events"] > 0].to_dict()
    assert slept["replay_counts"]["events"].sum() == len(slept["replays"])
    assert set(slept["scores"].query("test == 'night'")["epoch"]) == {1, 2}


def test_a_cue_draws_replay_to_its_items(slept):
    shares = slept["replays"].assign(cued=lambda rows: rows["item"] == "a").groupby("branch")["cued"].mean()
    assert shares["cued"] > shares["plain"] + 0.15


def test_blocks_without_events_are_reported_with_a_remedy(slept):
    assert "3 of 15 blocks (of still) had no learning event" in slept.summary
    assert "leave out plus_threshold" in slept.summary


def test_the_summary_counts_each_branch_apart(slept):
    for branch in ("plain", "cued"):
        rate = slept["replay_blocks"].query("branch == @branch")["events"].mean()
        assert f'"replay" (branch: {branch}) had {rate:.1f} learning events' in slept.summary


def test_labels_tell_tests_of_one_name_apart(slept):
    correct = slept["scores"].query("test == 'test'").groupby("network")["correct"].mean()
    assert correct["whole"] > 0.9
    assert correct["blind"] <= 0.25


def test_a_result_without_any_event_still_has_its_columns_and_report(tmp_path):
    results = run_experiment(design(SLEEP | {"cycles": 3}, TEST), scheduler="inline", out=tmp_path)
    assert {"run", "block", "cycle", "item", "match"} <= {*pd.read_csv(tmp_path / "replays.csv")}
    assert "never settled" in results.summary
    assert "had no learning event" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_only_what_may_learn_changes_and_an_unfed_layer_is_off():
    protocol, subject = subject_of(STUDIED, SLEEP | {"frozen": ["Hidden"]}, TEST)
    (stages,), (awake, other) = protocol.conditions, subject_of(STUDIED, TEST)
    assert free_run(subject, stages.blocks[1])[0].off == ("Face",)
    protocol.run(subject), awake.run(other)
    moved = [p.name for p in protocol.network.projections if subject.network.weight_change(p.name, other.network).any()]
    assert moved == ["HiddenToPlace"]


def test_subjects_who_miss_a_required_criterion_are_counted():
    learning = STUDIED | {"test": {"name": "training", "scoring": "exact"}, "keep_scores": False, "criterion": 1}
    epochs = run_experiment(design(learning, TEST), scheduler="inline", runs=6)["criteria"]["epochs"]
    late = (epochs > epochs.min()).sum()
    results = run_experiment(
        design(learning | {"epochs": epochs.min(), "required": True}, TEST), scheduler="inline", runs=6
    )
    assert f"{late} of 6 subjects did not meet the criterion" in results.summary
    assert results["scores"]["run"].nunique() == 6 - late
    assert set(results["scores"]["test"]) == {"test"}


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (SLEEP | {"off": ["Hidden"]}, "needs a loop"),
        (SLEEP | {"cue": {"item": "e"}}, "no pair whose item is"),
        (SLEEP | {"cue": {"item": "a"}, "show": ["face"]}, "no part of `show`"),
        (SLEEP | {"epochs": 3}, "has `blocks`"),
        (SLEEP | {"minus_threshold": 0.9}, "needs a plus_threshold"),
        (SLEEP | {"oscillation": {"Hiden": 0.1}}, 'Did you mean "Hidden"'),
        (SLEEP | {"layers": ["Hidden"]}, "another shape"),
        ({"like": "nap"}, "no earlier stage"),
    ],
)
def test_a_replay_that_cannot_run_is_refused(stage, message):
    with pytest.raises(InputError, match=message):
        subject_of(stage, TEST)


def test_a_column_named_like_is_no_stage():
    (stage,) = resolve(ExperimentSettings, design(TEST | {"where": {"like": "a"}})).stages
    assert stage.where == {"like": ("a",)}


def test_an_input_layer_that_gets_feedback_can_be_tuned_for_sleep():
    settings = STUDY.resolve("singh2022-categories", changes={"F1.inhibition.gi": 3})
    assert settings.protocol(settings.table()).network.layer("F1").inhibition.gi == 3


def test_the_satellites_have_the_programs_labels_and_chances():
    """The counts and chances are those of schapirolab/SinghNormanSchapiro_PNAS22, commit 02beccd4."""
    rows = pd.DataFrame(STUDY.resolve("singh2022-categories").table()).astype({"probability": float})
    assert rows["feature"].value_counts().to_dict() == {"shared": 78, "unique": 27}
    assert (rows["feature"] != rows["program_label"]).sum() == 24
    chances = rows.groupby(["codename", "feature"])["probability"].sum().unstack()
    np.testing.assert_allclose(chances, [[1, 99]] * 15, atol=1e-3)


def test_the_continual_design_gives_every_condition_ten_blocks():
    settings = STUDY.resolve("singh2022-continual")
    ways = settings.protocol(settings.table()).conditions
    nights = {
        tuple(way.levels.values()): [
            (one.name, bool(one.oscillation)) for one in way.blocks for _ in range(getattr(one, "blocks", 0))
        ]
        for way in ways
    }
    schedules = {"alternating": ["nrem", "rem"] * 5, "nrem_only": ["nrem"] * 10, "rem_only": ["rem"] * 10}
    assert nights == {
        (swing, schedule): [(name, swing == "on") for name in names]
        for swing in ("on", "off")
        for schedule, names in schedules.items()
    }
