import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from episodica import run_calibrate, run_simulate_associates
from episodica.errors import InputError
from episodica.studies.calibrate.work import CalibrateSettings

pytest.importorskip("pybads")
PLANTED = 0.25
SETTINGS = {
    "parameters": "feedback_attention",
    "network": {"exposure_strength": 0.2, "cortical_rate": 0.15},
    "experiments": "a",
    "holdout": 0.25,
    "min_accuracy": 0,
    "evaluations": 40,
    "runs": 1,
    "refine_runs": 15,
    "check_runs": 6,
    "scheduler": "inline",
}


@pytest.fixture(scope="module")
def people():
    network = SETTINGS["network"] | {"feedback_attention": PLANTED}
    shared = {"network": network, "design": {"items": 30}, "control": False, "fit": False, "scheduler": "inline"}
    a = run_simulate_associates(runs=16, seed=21, **shared)["trials"].assign(experiment="a")
    b = run_simulate_associates(runs=3, seed=22, feedback=False, **shared)["trials"].assign(experiment="b")
    return pd.concat([a, b], ignore_index=True)


@pytest.fixture(scope="module")
def fitted(people, tmp_path_factory):
    return run_calibrate(people, out=tmp_path_factory.mktemp("calibrated"), **SETTINGS)


def test_a_planted_setting_is_recovered(fitted):
    row = fitted["parameters"].iloc[0]
    assert row["value"] == pytest.approx(PLANTED, abs=0.12)
    assert row["ci_low"] < row["value"] < row["ci_high"] < 0.5


def test_simulate_takes_the_settings_file(fitted):
    again = run_simulate_associates(config=fitted.out / "settings.toml", runs=1, fit=False, scheduler="inline")
    assert again.settings.network.feedback_attention == fitted["parameters"]["value"].item()
    assert again.settings.network.cortical_rate == 0.15
    assert again["trials"]["cue"].nunique() == 30


def test_groups_are_compared_with_fresh_simulations_of_their_own_design(fitted, people):
    assert fitted["participants"]["group"].value_counts().to_dict() == {"fitted": 12, "held_out": 4, "predicted": 3}
    comparison = fitted["comparison"].set_index(["group", "measure"])
    held_out = fitted["participants"].query("group == 'held_out'")["participant"]
    pretest = people[(people["experiment"] == "a") & people["participant"].isin(held_out) & (people["phase"] == 2)]
    assert comparison["observed"]["held_out", "pretest"] == pytest.approx(pretest["correct"].mean())
    checked = fitted["simulated"].query("stage == 'check'").groupby("experiment")["test_incorrect"].mean()
    assert comparison["simulated"][:, "test_incorrect"].tolist() == pytest.approx(checked[["a", "a", "b"]].tolist())
    assert checked["a"] > checked["b"]
    assert set(fitted["simulated"].query("stage != 'check'")["experiment"]) == {"a"}


def test_an_interrupted_calibration_resumes_to_the_same_result(fitted, people):
    again = run_calibrate(people, out=fitted.out, **SETTINGS | {"check_runs": 7})
    assert (again.reused, again.computed) == (fitted.computed, 2)
    for name in ("parameters", "evaluations"):
        assert_frame_equal(again[name], fitted[name])


def test_held_out_and_predicted_people_have_no_say(fitted, people, monkeypatch):
    seen = []

    def stop(self, run, orders, observed):
        seen.append(observed)
        raise KeyboardInterrupt

    monkeypatch.setattr("episodica.studies.calibrate.work._Simulations.search", stop)
    used = fitted["participants"].query("group == 'fitted'")["participant"]
    kept = (people["experiment"] == "a") & people["participant"].isin(used)
    for table in (people, people.assign(choice=people["choice"].where(kept, people["option1"]))):
        with pytest.raises(KeyboardInterrupt):
            run_calibrate(table, **SETTINGS)
    np.testing.assert_array_equal(seen[0].means, seen[1].means)
    np.testing.assert_array_equal(seen[0].covariance, seen[1].covariance)
    targets = fitted["comparison"].query("group == 'fitted' and target == 1")
    assert seen[0].errors == pytest.approx(targets["observed_se"].to_numpy())


def test_any_parameter_of_the_network_can_be_fitted():
    ranges = {"CA3": {"inhibition": {"gi": {"low": 2, "high": 4}}}}
    settings = CalibrateSettings(parameters="CA3.inhibition.gi,choice_noise", ranges=ranges)
    network = settings.network_at([0.25, 0.5])
    assert (network.circuit_spec().network.layer("CA3").inhibition.gi, network.choice_noise) == (2.5, 0.15)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parameters": "cortical_rat"}, 'Did you mean "cortical_rate"'),
        ({"parameters": "CA3.inhibition.gi"}, "needs a range"),
        ({"parameters": "CA3.gi", "ranges": {"CA3.gi": {"low": 1, "high": 2}}}, '"gi"'),
        ({"ranges": {"feedback_attention": {"low": 0, "high": 2}}}, "end of a range"),
        ({"ranges": {"choice_noise": {"low": 0, "high": 2}}}, "is not fitted"),
        ({"parameters": "cortical_rate,choice_noise", "targets": "study"}, "cannot decide 2"),
        ({"experiments": "c"}, 'no experiment "c"'),
        ({"min_accuracy": 1}, "everyone is excluded"),
    ],
)
def test_bad_requests_are_refused(people, settings, message):
    with pytest.raises(InputError, match=message):
        run_calibrate(people, **SETTINGS | settings)
