from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from episodica import InputError, load_results, run_fit, run_synth_associates
from episodica.associates.items import item_table
from episodica.associates.reading import read_trials
from episodica.studies.fit import effects
from episodica.studies.fit.settings import FitSettings

INLINE = {"scheduler": "inline"}


def scored(seed=0):
    """Synthetic final tests of eight people, already scored."""
    rows = pd.DataFrame(product(range(8), range(24)), columns=["participant", "item"])
    rows = rows.assign(phase="final", cue="c" + rows["item"].astype(str), delay=np.where(rows["item"] < 12, 48, 2))
    rows["condition"] = np.array(["test", "study", "none"])[(rows["participant"] + rows.pop("item")) % 3]
    rows["Age group"] = np.where(rows["participant"] < 3, "<b>old", "young")
    return rows.assign(correct=np.random.default_rng(seed).integers(2, size=len(rows)))


def contrasts(results):
    return results["contrasts"].set_index(["contrast", "factor", "level"]).sort_index()


@pytest.fixture(scope="module")
def real(shared):
    """The real study, with its author's scores."""
    scores = pd.read_csv(shared("data/typed/reference/cued_recall_scores.csv"))
    scores = scores[["participant", "phase", "trial", "author_correct", "response_time"]]
    trials = pd.read_csv(shared("data/typed/cued_recall.csv")).merge(scores).query("phase == 'final'")
    return trials.rename(columns={"author_correct": "correct"}).drop(columns="response")


def assert_like_lme4(shared, results, ours, model, columns):
    theirs = pd.read_csv(shared("data/typed/reference/lme4_coefficients.csv")).query("model == @model")
    found = results["mixed_models"].query("analysis == @ours")
    assert found["term"].str.replace(r"[\[\]]", "", regex=True).tolist() == theirs["term"].tolist()
    assert_allclose(found["estimate"], theirs["estimate"], atol=1e-4)
    assert_allclose(found[columns], theirs[columns], rtol=1e-3)


def test_the_real_study_agrees_with_lme4_and_scipy(real, shared):
    formula = "correct ~ condition * group + (1 | participant) + (1 | cue)"
    results = run_fit(real, by="group", formula=formula, models="1", **INLINE)
    assert_like_lme4(shared, results, "formula", "intercepts", ["se"])
    assert_like_lme4(shared, results, "conditions", "full_model", ["se"])
    found = contrasts(results).loc["test-study", "group"]
    assert_allclose(found.loc[["immediate", "delay", "interaction"], "estimate"], [-0.25, 0.016, 0.266], atol=5e-4)
    assert results.summary.startswith("The testing effect (test minus study) depended on group: the interaction, delay")


def test_response_times_of_chosen_rows_agree_with_lmertest(real, shared):
    results = run_fit(
        real[real["participant"].isin([2, 6, 10, 1, 4, 9])],
        formula="log(response_time) ~ condition * group + (1 + condition | participant)",
        formula_rows={"correct": [1], "condition": ["test", "study"]},
        models="1",
        **INLINE,
    )
    assert_like_lme4(shared, results, "formula", "six_rt_slopes", ["se", "df", "p"])


def test_typed_answers_with_a_baseline_and_a_delay(shared, cli, tmp_path):
    done = cli("fit", shared("cases/fit/typed-cued-recall"), "--by", "group", "--out", "o", "--scheduler", "inline")
    assert done.status == 0, done.err
    results, report = load_results(tmp_path / "o"), (tmp_path / "o" / "report.html").read_text(encoding="utf-8")
    assert_allclose(results["condition_means"]["mean"], [0.75, 0.5, 0.25, 0.25, 0.5, 0], atol=1e-12)
    assert list(results["contrasts"])[:6] == ["contrast", "level", "estimate", "ci_low", "ci_high", "p"]
    assert results["contrasts"]["level"].tolist() == ["soon", "late", "interaction"] * 3
    assert report.index("late minus soon, is +50.0 points") < report.index("people included")
    for untrue in ("Ratings from", "wrongly in the pre-test", "fully confident", "and the cut"):
        assert untrue not in report


def test_factors_within_and_between_people_are_crossed():
    trials = scored()
    shouted = trials.assign(**{"Age group": trials["Age group"].mask(trials["participant"] == 7, "YOUNG")})
    results = run_fit(shouted, by=["delay", "age_group"], models="1", **INLINE)
    means = trials.pivot_table("correct", "participant", ["delay", "condition"])
    change = (means[48]["test"] - means[48]["none"]) - (means[2]["test"] - means[2]["none"])
    found = contrasts(results).loc["test-none"]
    expected = stats.ttest_ind(change[3:], change[:3], equal_var=False).statistic
    assert found.at[("delay × Age group", "interaction"), "t"] == pytest.approx(expected)
    assert found.at[("delay", "interaction"), "estimate"] == pytest.approx((change[3:].mean() + change[:3].mean()) / 2)
    assert results["effects"]["design"].tolist()[:3] == ["within", "within", "between"]
    assert "<b>old" not in results.report_files["report.html"]


def test_a_factor_of_the_tests_alone_shares_the_studied_items():
    trials = scored()
    results = run_fit(
        trials.assign(delay=trials["delay"].where(trials["condition"] == "test")), by="delay", models="1", **INLINE
    )
    means = trials.query("condition == 'study' or delay == 2").pivot_table("correct", "participant", "condition")
    found = contrasts(results)
    assert found.at[("test-study", "delay", "2"), "p"] == pytest.approx(
        stats.ttest_rel(means["test"], means["study"])[1]
    )
    assert found.loc["study-none"].index.tolist() == [("", "all")]


def test_a_factor_between_experiments_takes_them_together():
    first, second = scored(1).assign(experiment="a", lab="x"), scored(2).assign(experiment="b", lab="y")
    found = run_fit(pd.concat([first, second]), by="lab", models="1", **INLINE)["contrasts"].iloc[2]
    assert found[["experiment", "level", "df", "n_people"]].tolist() == ["all", "interaction", pytest.approx(14), 16]


def test_answers_without_a_level_are_counted():
    trials = scored()
    results = run_fit(trials.assign(delay=trials["delay"].mask(trials.index < 5)), by="delay", models="1", **INLINE)
    assert "5 final answers lack a value of delay" in results.summary


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "dealy"}, 'Did you mean "delay"'),
        ({"formula": "correct ~ open('x') + (1 | participant)"}, r"calls open\(\)"),
        ({"formula": "correct ~ 1 + (1 | participant)", "formula_rows": {"delay": [3]}}, "no value of delay"),
    ],
)
def test_wrong_columns_and_formulas_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        run_fit(scored(), **settings, **INLINE)


def test_full_repeats_the_models_with_random_intercepts_only():
    trials = run_synth_associates(subjects=4, design={"items": 24}, seed=1)["trials"]
    items = item_table(read_trials(trials, FitSettings()).trials).assign(included=True)
    planned = {one.name: (one, rows) for one, rows in effects.plan(items, FitSettings(full=True))}
    check = effects.fit_analysis(*planned["main_intercepts"])
    assert set(check["formula"]) == {"score ~ test + correct + confidence + (1 | participant)"}
    assert (check["ci_low"] < check["ci_high"]).all()
