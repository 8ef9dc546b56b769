"""With few people, `fit`'s tests hold their level, and it says what it left out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from episodica import run_fit, run_recover, run_synth_associates
from episodica.associates import MODELS
from episodica.studies.fit import comparison
from episodica.tables import write_table

EVERYTHING = {"models": "4,5,8", "item_filter": "none", "min_accuracy": 0, "scheduler": "inline"}


@pytest.fixture(scope="module")
def trials():
    return run_synth_associates(subjects=4, design={"items": 20}, seed=1)["trials"]


def test_the_testing_effect_has_a_t_test_and_interval_and_the_preset_has_walds(trials):
    results, published = run_fit(trials, **EVERYTHING), run_fit(trials, preset="chen2025", **EVERYTHING)
    paired = stats.ttest_1samp(results["testing_effects"].query("source == 'observed'")["effect"], 0)
    ours, theirs = (
        one["mixed_models"].query("model_id == 'e1_test_only' and term == 'test'").iloc[0]
        for one in (results, published)
    )
    assert_allclose([ours["p"], ours["ci_low"], ours["ci_high"]], [paired.pvalue, *paired.confidence_interval()])
    assert theirs["p"] == ours["p_chisq"] == pytest.approx(stats.chi2.sf(ours["chisq"], 1))
    assert "t(3) = " in results.summary and "χ²" not in results.summary and "χ²(1) = " in published.summary
    assert results["anova"]["epsilon"].item() <= published["anova"]["epsilon"].item() == 1


@pytest.mark.parametrize("people", [4, 8, 30])
def test_learning_rates_are_tested_as_any_regression_is(people):
    rate, effect = np.random.default_rng(people).random((2, people))
    fits = pd.DataFrame({"experiment": "1", "participant": range(people), "model": "5", "beta": rate})
    effects = pd.Series(effect, pd.MultiIndex.from_frame(fits[["experiment", "participant"]]))
    found = comparison.rate_regressions({"held_out": (fits, effects)}, [MODELS["5"]]).iloc[0]
    line = stats.linregress(stats.zscore(rate, ddof=1), effect)
    assert found["p"] == pytest.approx(line.pvalue)
    assert found["ci_high"] == pytest.approx(line.slope + stats.t.ppf(0.975, people - 2) * line.stderr)


@pytest.mark.usefixtures("no_mixed_models")
def test_summaries_and_reports_open_with_what_was_left_out(trials):
    lossy = trials.drop(trials.query("participant == 'synthetic00004' and phase in ['4', '5']").index)
    lossy.loc[lossy.query("phase == '5'").index[:3], "choice"] = np.nan
    known = lossy.query("participant != 'synthetic00004' and phase == '2'")["correct"].sum()
    quick = {"models": "5", "min_accuracy": 0, "scheduler": "inline"}
    fitted, planned = run_fit(lossy, **quick), run_recover(lossy, runs=5, sample_sizes=[10], **quick)
    for results in (fitted, planned):
        for text in (results.summary, results.report_files["report.html"].partition("<h2")[0]):
            assert "3 of 4 people included (excluded: 1 no final test)" in text
            assert "43 of 280 trials left out (40 of excluded people, 3 without an answer)" in text
    assert f"({known} right or missed in the pre-test)" in fitted.summary


def test_a_run_that_analyses_nobody_exits_with_2(trials, cli, tmp_path):
    knew_all = trials.assign(choice=trials["choice"].mask(trials["phase"] == "2", trials["target"]))
    write_table(knew_all, tmp_path / "t.csv")
    done = cli("fit", "t.csv", "--models", "1", "--min-accuracy", 0, "--out", "o", "--scheduler", "inline")
    assert (done.status, (tmp_path / "o").exists()) == (2, False)
    assert "nobody is left" in done.err
    done = cli("recover", "t.csv", "--min-accuracy", 1, "--scheduler", "inline")
    assert done.status == 2 and "4 low_accuracy" in done.err
