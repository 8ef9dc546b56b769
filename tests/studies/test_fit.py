import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import episodica
from episodica import InputError, load_results, run_fit, run_synth_associates
from episodica.tables import write_table

INLINE = {"scheduler": "inline"}


@pytest.fixture(scope="module")
def planted():
    return run_synth_associates(subjects=12, design={"items": 40, "options": 3}, parameters={"k": (4, 7)}, seed=5)


@pytest.fixture(scope="module")
def fitted(planted):
    return run_fit(planted["trials"], models="4,5,7", **INLINE)


def test_the_planted_model_wins_and_the_hebbian_one_is_shown_reversed(planted, fitted):
    table = fitted["comparison"].set_index("model")
    assert table["mean_waic"].idxmax() == table["summed_aic"].idxmin() == table["protected_exceedance"].idxmax() == "5"
    assert table["n_best"].sum() == pytest.approx(table["n"].iloc[0])
    assert set(table["model_set"]) == {"4+5+7"}
    checks = fitted["predictive_checks"].set_index("model")
    assert checks.loc[["4", "5"], "reversed"].tolist() == [1, 0]
    both = fitted["fits"].query("model == '5'").merge(planted["truth"], on="participant")
    assert both["alpha_x"].corr(both["alpha_y"]) > 0.6
    assert np.allclose(both["aic"], 6 - 2 * both["loglik"])
    assert "synthetic" in fitted.summary


def test_fits_depend_neither_on_the_others_nor_on_row_order(planted, fitted):
    trials = planted["trials"]
    who = fitted["fits"]["participant"].iloc[-1]
    alone = run_fit(trials[trials["participant"] == who].sample(frac=1, random_state=0), models="4,5,7", **INLINE)
    assert_frame_equal(alone["fits"], fitted["fits"].tail(3).reset_index(drop=True), check_exact=True)
    # One person cannot support a mixed model, and no number stands in for one.
    assert alone["mixed_models"]["problem"].notna().all()
    assert alone["mixed_models"]["chisq"].isna().all()
    assert "could not be estimated" in alone.report_files["report.html"]


def test_own_design_through_the_command_line_with_full_and_resume(planted, cli, tmp_path):
    names = {"participant": "Who", "cue": "Prompt", "rating": "Sure", "option1": "L", "option2": "M", "option3": "R"}
    trials = planted["trials"].assign(experiment="<b>=lab</b>", rating=planted["trials"]["rating"] - 1)
    write_table(trials.rename(columns=names), tmp_path / "lab.csv")
    (tmp_path / "own.toml").write_text(
        '[[custom_models]]\nname = "leaky"\nupdate = "beta * (predictive - weight / 2)"\n'
    )
    command = ["fit", "lab.csv", "--columns", "participant=Who,rating=Sure,options=L+M+R", "--rating-range", "0,4"]
    command += ["--models", "5", "--config", "own.toml", "--full", "--out", "o", "--scheduler", "inline"]
    done = cli(*command)
    assert done.status == 0, done.err
    results, report = load_results(tmp_path / "o"), (tmp_path / "o" / "report.html").read_text(encoding="utf-8")
    assert set(results["fits"]["model"]) == {"5", "leaky"}
    intervals = results["intervals"]
    assert intervals["estimate"].between(intervals["ci_low"], intervals["ci_high"]).all()
    assert (results["comparison"]["cv_loglik"] < results["fits"]["loglik"].sum() / 2 + 50).all()
    assert results["largest_effects"].set_index("model").loc["5", "largest_effect"] == pytest.approx(2 / 3, abs=0.01)
    assert results["cell_means"]["filter"].nunique() == 3
    assert "<b>=lab" not in report
    assert len(list((tmp_path / "o" / "figures").glob("*.svg"))) == 8

    before = {path: path.read_bytes() for path in (tmp_path / "o").glob("*.csv")}
    assert "(0 tasks computed" in cli(*command).out
    assert before == {path: path.read_bytes() for path in before}


def test_a_rule_defined_on_the_spot_reaches_worker_processes(planted, fitted):
    def delta(target, prediction, beta):
        return beta * (target - prediction)

    mine = run_fit(planted["trials"], models=[delta], workers=1)["fits"]
    assert np.allclose(mine["loglik"], fitted["fits"].query("model == '5'")["loglik"], atol=1e-9)


def test_without_feedback_there_are_statistics_and_no_fits(planted, cli, tmp_path):
    write_table(planted["trials"].assign(feedback=0), tmp_path / "t.csv")
    done = cli("fit", "t.csv", "--models", "5,10", "--out", "o", "--scheduler", "inline")
    results = load_results(tmp_path / "o")
    assert done.status == 0
    assert results["fits"].empty
    assert results["mixed_models"].query("model_id == 'e1_test_only'")["chisq"].notna().all()
    assert "had no feedback" in (tmp_path / "o" / "report.html").read_text(encoding="utf-8")


def test_a_design_without_study_items_has_fits_and_no_testing_effect(planted):
    trials = planted["trials"].head(320).replace({"condition": {"study": "test"}})
    results = run_fit(trials, models="5", full=True, min_accuracy=0, **INLINE)
    assert (len(results["fits"]), len(results["testing_effects"])) == (2, 0)
    assert "could not be estimated" in results.report_files["report.html"]


def test_the_plain_contrast_is_test_minus_study(planted):
    results = run_fit(planted["trials"], models="1", item_filter="none", min_accuracy=0, **INLINE)
    trials = planted["trials"]
    final = trials[trials["phase"].isin(["4", "5"])].drop(columns="condition")
    means = final.merge(trials[["participant", "cue", "condition"]].dropna()).groupby("condition")["correct"].mean()
    # With the same numbers of items for everyone, the mixed model's estimate is the difference of the means.
    estimate = results["mixed_models"].set_index(["model_id", "term"]).loc[("e1_test_only", "test"), "estimate"]
    assert estimate == pytest.approx(means["test"] - means["study"])
    assert "e1_test_only_items" not in set(results["mixed_models"]["model_id"])


def test_missed_trials_and_repeated_practice_run_through():
    design = {"items": 20, "practice_rounds": 2, "counterbalanced": False}
    trials = run_synth_associates(subjects=6, design=design, missed_share=0.08, seed=2)["trials"]
    results = run_fit(trials, models="5", fit_items="all", min_accuracy=0, **INLINE)
    answered = trials[trials["phase"].isin(["4", "5"])].groupby("participant")["choice"].count()
    assert results["fits"]["n_choices"].tolist() == answered.tolist()
    assert "e1_test_only_items" in set(results["mixed_models"]["model_id"])
    assert "trial by trial" in results.summary


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"models": "5,11"}, 'no model "11"'), ({"min_accuracy": 1}, "everyone is excluded: 12 low_accuracy")],
)
def test_mistakes_are_explained(planted, settings, message):
    with pytest.raises(InputError, match=message):
        run_fit(planted["trials"], **settings, **INLINE)


@pytest.mark.parametrize("layout", ["table", "jspsych"])
def test_check_reads_what_synth_writes(cli, tmp_path, layout):
    cli("synth", "associates", "--subjects", 5, "--items", 10, "--options", 3, "--format", layout, "--out", "data")
    found = cli("check", "data").out
    assert "8 tested, 2 studied; counterbalanced" in found
    assert "Options: 3." in found
    assert len(pd.read_csv(tmp_path / "data" / "truth.csv")) == 5


@pytest.mark.usefixtures("no_mixed_models")
def test_simulated_people_are_labelled_and_real_ones_are_not():
    trials = episodica.run_synth_associates(subjects=2, design={"items": 10})["trials"]
    groups = [trials, trials.assign(experiment="lab", rating=trials["rating"][::-1].to_numpy())]
    summary = episodica.run_fit(groups, models="1", min_accuracy=0, scheduler="inline").summary
    assert "Part of the input is synthetic or simulated (1 of 2)" in summary and "No person" not in summary
