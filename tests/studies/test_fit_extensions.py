"""Our extensions, fixed and varying parameters, and pooling, through `fit`, `recover` and `synth associates`."""

import numpy as np
import pandas as pd
import pytest

from episodica import InputError, run_fit, run_recover, run_simulate_associates
from episodica.studies.synth_associates.settings import SynthAssociatesSettings
from episodica.studies.synth_associates.work import synthesize

TYPED = {"typed": True, "feedback": False, "study_share": 0.3, "unpractised_share": 0.3, "delays": [0, 7]}
PLANTED = "8-retrieved-forgetting"


def group(name, forgetting, seed):
    parameters = {"forgetting": (forgetting - 0.05, forgetting + 0.05)}
    given = SynthAssociatesSettings(subjects=5, design=TYPED, model=PLANTED, parameters=parameters, seed=seed)
    trials, _ = synthesize(given)
    return trials.assign(participant=name + trials["participant"], age=name)


@pytest.fixture(scope="module")
def trials():
    return pd.concat([group("older", 0.6, 1), group("younger", 0.2, 2)], ignore_index=True)


def test_planted_forgetting_is_found_and_differs_between_groups(trials):
    results = run_fit(trials, models=["8-retrieved", PLANTED], pool=True, pool_by="age", scheduler="inline")
    assert results["comparison"].set_index("model")["cv_loglik"].idxmax() == PLANTED
    means = results["group_means"].query("parameter == 'forgetting'")
    assert list(means["estimate"]) == pytest.approx([0.6, 0.2], abs=0.1)
    difference = results["group_differences"].query("parameter == 'forgetting'").iloc[0]
    assert difference["ci_low"] < -0.4 < difference["ci_high"] < 0
    assert set(results["pooled_fits"]["participant"]) == set(trials["participant"])
    report = results.report_files["report.html"]
    assert "our own extensions" in report and "Pooled estimates" in report


@pytest.mark.usefixtures("no_mixed_models")
def test_a_parameter_by_delay_can_take_the_place_of_forgetting(trials):
    results = run_fit(trials, models="8-retrieved", vary={"b": "delay"}, fixed={"k": 7}, scheduler="inline")
    fits = results["fits"].query("model == '8-retrieved'")
    assert (fits["k"] == 7).all() and (fits["n_params"] == 3).all()
    assert fits["b_7"].mean() > fits["b_0"].mean() + 0.1
    means = results["predicted_means"].pivot(index="condition", columns="source", values="mean")
    assert np.allclose(means["8-retrieved"], means["observed"], atol=0.06)
    assert np.allclose(means["means"], means["observed"], atol=0.01)


@pytest.mark.usefixtures("no_mixed_models")
def test_what_the_data_do_not_say_is_asked_for(trials):
    with pytest.raises(InputError, match="Name its column"):
        run_fit(trials.drop(columns="delay"), models=PLANTED, scheduler="inline")
    assert run_fit(trials.drop(columns="feedback"), scheduler="inline")["fits"].empty
    with pytest.raises(InputError, match="A network cannot"):
        run_simulate_associates(design={"typed": True})


def test_forgetting_is_recovered_only_from_several_delays_and_pooling_helps():
    one, two = (
        run_recover(models=PLANTED, design=TYPED | {"delays": delays, "items": 200}, runs=60, scheduler="inline")
        for delays in ([7], [0, 7])
    )
    r_one, r_two = (found["parameter_recovery"].set_index("parameter").loc["forgetting", "r"] for found in (one, two))
    assert r_two > r_one + 0.2
    assert "cannot be told from k and b" in one.summary and "cannot be told" not in two.summary
    pooled = run_recover(
        models=PLANTED, design=TYPED | {"items": 20}, runs=20, pool=True, studies=2, group_size=10, scheduler="inline"
    )
    assert (pooled["pooling"]["rmse_pooled"] < pooled["pooling"]["rmse_independent"]).all()


@pytest.mark.usefixtures("no_mixed_models")
def test_the_real_study_is_compared_with_both_baselines(shared):
    results = run_fit(shared("data/typed/cued_recall.csv"), by="group", feedback=False, scheduler="inline")
    gains = results["baselines"].set_index(["baseline", "model"])
    assert (gains["n"] == 42).all()
    assert (gains.loc["means", "ci_low"] > 0).all()
    assert (gains.loc["outcome-means", "ci_low"] < 0).all()  # as the manual reports: no rule beats this one
    loglik = results["fits"].pivot(index="participant", columns="model", values="loglik")
    assert (loglik[PLANTED] > loglik["8-retrieved"] - 0.01).all()  # it holds the other as a special case
