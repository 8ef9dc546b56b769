import pandas as pd

import episodica


def test_theremin_learns_like_the_go_program_and_faster_than_theta_phase(cli, tmp_path):
    """ccnlab/hip-edl took 5 to 6 epochs with AB memory of 0.95 to 1, and 8 to 16 as ThetaPhase, in three runs each."""
    assert (
        cli("abac", "--variant", "theremin,theta-phase", "--runs", 3, "--scheduler", "inline", "--out", "o").status == 0
    )
    means = pd.read_csv(tmp_path / "o" / "subjects.csv").groupby("variant")[["epochs", "ab_memory"]].mean()
    assert 4 <= means.loc["theremin", "epochs"] <= 7 < means.loc["theta-phase", "epochs"]
    assert means.loc["theremin", "ab_memory"] > 0.77  # the published 0.918, less three standard errors of three runs
    assert pd.read_csv(tmp_path / "o" / "curves.csv")["lure_memory"].max() < 0.15


def test_practice_fails_without_error_driven_learning(tmp_path):
    """Zheng et al. (2022): 0.42 after practice in Theremin, 0.02 in NoEDL, and 0.25 after restudy in NoEDL."""
    results = episodica.run_practice(runs=2, scheduler="inline", out=tmp_path)
    means = results["means"].set_index(["variant", "condition"])["mean"]
    assert means["no-edl", "practice"] < 0.08 < means["no-edl", "restudy"] < means["theremin", "practice"] < 0.6


def test_teach_learns_both_lists_and_is_not_compared_with_theremins_figures():
    results = episodica.run_abac(circuit="teach", pairs=10, runs=1, scheduler="inline")
    assert results["subjects"][["variant", "ac_memory"]].to_numpy().tolist() == [["TEACH", 1]]
    assert results["curves"]["lure_memory"].max() < 0.15
    assert results["means"]["published"].isna().all()
