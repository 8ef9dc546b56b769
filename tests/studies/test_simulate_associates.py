import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from episodica import run_fit, run_simulate_associates
from episodica.errors import InputError
from episodica.studies.synth_associates.work import SynthAssociatesSettings, synthesize

QUICK = {"runs": 2, "control": False, "fit": False, "scheduler": "inline"}
SMALL = {"design": {"items": 10}}
SHOWN = ["cue", "target", "option1", "option2", "option3", "condition"]


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    return run_simulate_associates(runs=5, seed=11, out=tmp_path_factory.mktemp("network"), scheduler="inline")


@pytest.fixture
def people():
    design = {"items": 10, "options": 3, "practice_rounds": 2}
    return synthesize(SynthAssociatesSettings(subjects=3, design=design))[0]


@pytest.mark.usefixtures("no_mixed_models")
def test_fit_reads_the_file_unedited_and_agrees_with_the_report(default):
    fitted = run_fit(default.out / "trials.csv", seed=11, scheduler="inline")
    assert fitted["participants"]["included"].tolist() == [1] * 5
    assert fitted["participants"]["final_accuracy"].between(0.4, 0.85).all()
    for name in ("fits", "comparison"):
        assert_frame_equal(fitted[name], default[name].query("experiment == 'error-driven'"))
    observed = fitted["cell_means"].query("source == 'observed' and confidence.isna()").set_index("cell")["mean"]
    means = default["means"].query("experiment == 'error-driven'")
    assert means[observed.index].mean().tolist() == pytest.approx(observed.tolist())


def test_the_control_is_the_same_people_with_other_learning(default):
    main, control = default["trials"], default["control_trials"]
    assert_frame_equal(main[["participant", *SHOWN]], control[["participant", *SHOWN]])
    assert set(control["experiment"]) == {"hebbian"}
    assert (main["choice"] != control["choice"]).mean() > 0.2
    assert "when error-driven learning is removed" in default.summary
    assert "These data are simulated" in (default.out / "report.html").read_text(encoding="utf-8")


def test_confidence_tracks_accuracy(default):
    accuracy = default["trials"].query("phase >= 4").groupby("rating")["correct"].mean()
    assert accuracy.index.tolist() == [1, 2, 3, 4, 5]
    assert accuracy[5] > accuracy[1] + 0.3


def test_more_runs_compute_only_the_new_people(tmp_path):
    first = run_simulate_associates(out=tmp_path, **QUICK, **SMALL)
    more = run_simulate_associates(out=tmp_path, **QUICK | {"runs": 3}, **SMALL)
    assert (more.reused, more.computed) == (2, 1)
    assert_frame_equal(more["trials"].head(80), first["trials"])
    assert not run_simulate_associates(seed=1, **QUICK, **SMALL)["trials"].equals(first["trials"])


def test_a_real_order_is_replayed_without_its_answers(people):
    chosen = {"participants": "synthetic00002", **QUICK}
    trials = run_simulate_associates(people, **chosen)["trials"]
    own = people[people["participant"] == "synthetic00002"]
    for _, rows in trials.groupby("participant"):
        assert rows[SHOWN].fillna("").to_numpy().tolist() == own[SHOWN].fillna("").to_numpy().tolist()
    blank = own.drop(columns=["participant", "choice", "correct", "rating"])
    planned = run_simulate_associates(blank, **QUICK)["trials"]
    assert_frame_equal(planned.drop(columns="order_of"), trials.drop(columns="order_of"))


def test_other_phase_names_come_out_as_fit_reads_them(people):
    renamed = people.assign(phase=people["phase"].map({"2": "before", "3": "quiz", "4": "day2", "5": "day7"}))
    phases = {"pretest": "before", "practice": "quiz", "final": "day2,day7"}
    trials = run_simulate_associates(renamed, phases=phases, **QUICK)["trials"]
    assert_frame_equal(trials, run_simulate_associates(people, **QUICK)["trials"])
    assert trials["phase"].value_counts().to_dict() == {2: 20, 3: 40, 4: 20, 5: 20}


@pytest.mark.usefixtures("no_mixed_models")
def test_trials_are_kept_where_no_model_can_be_fitted(cli, tmp_path):
    shared = ("simulate", "associates", "--runs", 3, "--items", 20, "--no-control", "--scheduler", "inline")
    done = cli(*shared, "--no-feedback", "--out", "a")
    assert done.status == 0
    assert "no feedback" in done.out
    assert pd.read_csv(tmp_path / "a/trials.csv")["feedback"].dropna().eq(0).all()
    done = cli(*shared, "--set", "min_accuracy=1", "--set", "network.choice_noise=5", "--out", "b")
    assert done.status == 0
    assert "everyone is excluded" in done.out
    assert len(pd.read_csv(tmp_path / "b/trials.csv")) == 240


def test_bad_requests_are_refused(people):
    two = pd.concat([people, people.assign(experiment="2")])
    for paths, settings, message in [
        (None, {"design": {"items": 600}}, "limit is 2,000"),
        (None, {"runs": 99_999}, "limit of 5,000,000"),
        (None, {"participants": "a"}, "no table"),
        (people, {"participants": "synthetic0002"}, "Did you mean"),
        (two, {}, "experiments 1, 2"),
    ]:
        with pytest.raises(InputError, match=message):
            run_simulate_associates(paths, **QUICK | settings)
