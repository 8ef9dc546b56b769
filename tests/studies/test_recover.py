import pytest
from scipy import stats

from episodica import InputError, run_recover, run_synth_associates
from episodica.stats.paired import t_test_power


@pytest.fixture(scope="module")
def recovered():
    return run_recover(models="4,5", runs=100, seed=21, scheduler="inline")


def test_alpha_and_k_are_recovered_and_b_is_not(recovered):
    r = recovered["parameter_recovery"].query("model == '5'").set_index("parameter")["r"]
    assert min(r["alpha"], r["k"]) > 0.75 > r["b"]
    assert "(poor)" in recovered.report_files["report.html"]


def test_models_are_told_apart_and_power_grows(recovered):
    assert (recovered["model_recovery"].query("generated_by == best_fit")["share"] > 0.85).all()
    power = recovered["power"].query("generated_by == '5'")
    assert power["power_smallest_effect"].is_monotonic_increasing
    assert power["power"].between(power["power_low"] - 1e-9, power["power_high"] + 1e-9).all()
    assert recovered["power"].groupby("generated_by")["testing_effect"].first().gt(0).tolist() == [False, True]


def test_power_matches_the_noncentral_t():
    assert t_test_power(0, 20) == pytest.approx(0.05)
    assert t_test_power(-0.5, 34) == pytest.approx(stats.nct.sf(stats.t.ppf(0.975, 33), 33, 0.5 * 34**0.5), abs=1e-5)
    assert t_test_power(5, 200) == 1


def test_real_early_trials_and_more_datasets_reuse_the_first(cli, tmp_path):
    run_synth_associates(subjects=3, design={"items": 20}, out=tmp_path / "data")
    command = ("recover", "data", "--models", "5", "--out", "o", "--scheduler", "inline", "--runs")
    assert cli(*command, 5).status == 0
    assert "(2 tasks computed, 5 reused)" in cli(*command, 7).out
    with pytest.raises(InputError, match="either data or a design"):
        run_recover(tmp_path / "data", design={"items": 30})
