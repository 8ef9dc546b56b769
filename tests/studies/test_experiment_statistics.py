from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from episodica import InputError
from episodica.stats.anova import anova
from episodica.studies.experiment.page import experiment_summary
from episodica.studies.experiment.questions import Questions
from episodica.studies.experiment.statistics import analyse

FORKS = {"delay": ["wake", "sleep"]}
GROUPS = ["set", "test", "delay"]
REFERENCE_F = [0.5478259, 0.3995519, 0.3209252, 1.2120728, 2.8128845, 0.1265236, 1.5495332]


def scores_in(cells, seed=0, runs=6):
    table = pd.DataFrame([(run, *cell) for run, cell in product(range(runs), cells)], columns=["run", *GROUPS])
    return table.assign(sse=np.random.default_rng(seed).normal(size=len(table)) + table["run"])


def analysed(scores, **asked):
    return analyse(scores, GROUPS, FORKS, Questions(**{"measure": "sse"} | asked), {})


def wide(scores):
    return scores.fillna("").pivot_table(index="run", columns=GROUPS, values="sse")


CROSSED = scores_in(product("abc", ["first", "second"], ["sleep", "wake"]))
WITH_A_PRETEST = scores_in([*product("ab", ["before"], [None]), *product("ab", ["after"], FORKS["delay"])])


def test_every_term_matches_an_outside_anova():
    """F is from AnovaRM of statsmodels 0.15.0, and the corrected p from rm_anova of pingouin 0.7.0, on this table."""
    ours = analysed(CROSSED)["anova"].set_index("term")
    assert ours["F"].tolist() == pytest.approx(REFERENCE_F, rel=1e-5)
    assert ours.loc["set", "p"] == pytest.approx(0.58494, abs=1e-5)
    means = CROSSED.groupby("delay")["sse"].mean()
    assert ours.loc["delay", ["difference", "effect"]].tolist() == [
        "sleep − wake",
        pytest.approx(-means.diff().iloc[1]),
    ]


def test_a_forks_effects_use_only_the_tests_after_it():
    ours, cells = analysed(WITH_A_PRETEST)["anova"].set_index("term"), wide(WITH_A_PRETEST)
    assert list(ours.index) == ["set", "test", "delay", "set × test", "set × delay"]
    after = anova(WITH_A_PRETEST.dropna(), "sse", "run", ["set", "delay"]).set_index("term")
    assert ours.loc[["delay", "set × delay"], "p"].tolist() == pytest.approx(after["p"].iloc[1:].tolist())
    by_test = cells.T.groupby("test").mean()
    assert ours.loc["test", "p"] == pytest.approx(stats.ttest_rel(by_test.loc["after"], by_test.loc["before"]).pvalue)


def test_a_missing_cell_does_not_pass_one_factors_effect_to_another():
    scores = scores_in([("a", "t", "wake"), ("b", "t", "wake"), ("b", "t", "sleep")], runs=30)
    scores["sse"] += 50 * (scores["delay"] == "sleep")
    ours = analysed(scores)["anova"].set_index("term")
    assert abs(ours.loc["set", "effect"]) < 1 and abs(ours.loc["delay", "effect"] - 50) < 1
    assert np.isnan(ours.loc["set × delay", "p"]) and all(ours["note"])


def test_planned_contrasts_are_t_tests_of_weighted_cells_and_open_the_report():
    contrasts = {
        "gain in sleep": {"test": {"after": 1, "before": -1}, "delay": "Sleep", "set": "a"},
        "interaction": {"delay": {"sleep": 1, "wake": -1}, "set": {"b": 1, "a": -1}, "test": "after"},
    }
    tables, cells = analysed(WITH_A_PRETEST, contrasts=contrasts), wide(WITH_A_PRETEST)
    sleep = {name: cells[name, "after", "sleep"] - cells[name, "after", "wake"] for name in "ab"}
    gain = cells["a", "after", "sleep"] - cells["a", "before", ""]
    for row, values in zip(tables["planned"].itertuples(), [gain, sleep["b"] - sleep["a"]], strict=True):
        test = stats.ttest_1samp(values, 0)
        assert (row.p, row.ci_low, row.ci_high) == pytest.approx((test.pvalue, *test.confidence_interval()))
    assert "gain in sleep: " in experiment_summary(tables | {"scores": WITH_A_PRETEST}, "sse")


def test_the_largest_of_several_chance_effects_is_no_finding():
    cells = list(product("ab", ["first", "second"], FORKS["delay"]))
    tables = analysed(noise := scores_in(cells))
    assert tables["anova"]["p"].min() < 0.05
    assert "none passed p < .05.\nThe p values" in experiment_summary(tables | {"scores": noise}, "sse")


def test_repeated_tests_give_a_learning_curve_and_empty_scores_are_left_out():
    curve = pd.DataFrame({"run": [0, 1, 0], "set": "a", "test": "first", "epoch": [1, 1, 2], "sse": [8.0, 6, 3]})
    unmeasured = CROSSED.head(1).assign(test="other", sse=np.nan)
    tables = analysed(pd.concat([curve, unmeasured, CROSSED], ignore_index=True))
    assert tables["learning"][["epoch", "sse", "n"]].to_numpy().tolist() == [[1, 7, 2], [2, 3, 1]]
    assert tables["anova"]["F"].tolist() == pytest.approx(REFERENCE_F, rel=1e-5)
    alone = pd.concat([curve, curve.tail(1).assign(run=1), curve.tail(1).assign(epoch=3)], ignore_index=True)
    alone = alone.assign(delay=None)
    assert "7.00 after epoch 1 to 3.00 after epoch 2" in experiment_summary(analysed(alone) | {"scores": alone}, "sse")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"measure": "dprime"}, "no subject .* a score of dprime"),
        ({"contrasts": {"x": {"dealy": "sleep"}}}, 'contrast "x": .*Did you mean "delay"'),
        ({"contrasts": {"x": {"delay": {"slep": 1}}}}, 'Did you mean "sleep"'),
        ({"contrasts": {"x": {"set": "a", "test": "before"}}}, "no test has the combination a, before"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        analysed(WITH_A_PRETEST.iloc[1:].query("set == 'b' or test == 'after'"), **asked)
