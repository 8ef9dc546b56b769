import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from episodica import InputError
from episodica.associates import Design, prepare_trials, read_trials, schedule
from episodica.associates.items import is_counterbalanced, item_table
from episodica.studies.synth_associates.work import SynthAssociatesSettings, synthesize


def synthetic(**settings):
    return synthesize(SynthAssociatesSettings(**settings))[0]


def test_every_item_is_studied_equally_often():
    trials = synthetic(subjects=10, design={"items": 20})
    assert trials[trials["condition"] == "study"]["cue"].value_counts().tolist() == [2] * 20
    assert is_counterbalanced(item_table(prepare_trials(trials)))


def test_fixed_study_items_are_noticed():
    trials = synthetic(subjects=10, design={"items": 20, "counterbalanced": False})
    assert not is_counterbalanced(item_table(prepare_trials(trials)))


def test_a_schedule_with_answers_is_a_trial_table():
    design = Design(items=6, options=5, practice_rounds=2, final_tests=1, study_share=0.5)
    trials = schedule(design, 0, np.random.default_rng(0))
    answered = prepare_trials(trials.assign(participant="network", choice=trials["target"], rating=5))
    assert answered["stage"].value_counts().to_dict() == {"practice": 12, "pretest": 6, "final": 6}
    assert answered["correct"].all()


def test_an_unanswered_schedule_is_read_as_a_plan():
    planned = schedule(Design(items=5), 0, np.random.default_rng(0))
    trials = read_trials(planned, answered=False).trials
    assert trials["cue"].tolist() == planned["cue"].tolist()
    assert trials.loc[trials["condition"] != "study", "choice"].isna().all()


def test_a_person_does_not_depend_on_how_many_there_are():
    few, more = (synthetic(subjects=n, design={"items": 10}, missed_share=0.1) for n in (2, 3))
    assert_frame_equal(few, more[: len(few)])
    assert few["choice"].isna().any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"subjects": 90_000}, "limit"),
        ({"parameters": {"kappa": (0, 1)}}, "kappa"),
        ({"design": {"study_share": 0.001}}, "no study"),
    ],
)
def test_impossible_plans_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        SynthAssociatesSettings(**settings)
