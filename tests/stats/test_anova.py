from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from episodica.errors import InputError
from episodica.stats.anova import anova
from episodica.stats.paired import one_sample_t


def table(values):
    cells = pd.DataFrame(product(*map(range, values.shape)), columns=["subject", *"abc"[: values.ndim - 1]])
    return cells.assign(y=values.ravel()).sample(frac=1, random_state=0)


@given(st.integers(0, 10_000), st.integers(3, 12))
def test_two_level_effects_are_scipys_t_tests_squared(seed, subjects):
    y = np.random.default_rng(seed).normal(size=(subjects, 2, 2, 2))
    interaction = np.diff(np.diff(y, axis=1), axis=2)[:, 0, 0]
    repeated, mixed = (anova(table(y), "y", "subject", *f).set_index("term") for f in (("abc", ""), ("ab", "c")))
    for ours, theirs in (
        (repeated.loc["a × b × c"], stats.ttest_rel(*interaction.T)),
        (mixed.loc["a × b × c"], stats.ttest_ind(*interaction.T)),
        (mixed.loc["c"], stats.ttest_ind(*y.mean(axis=(1, 2)).T)),
    ):
        assert ours[["F", "df_error", "p"]].tolist() == pytest.approx([theirs.statistic**2, theirs.df, theirs.pvalue])


def test_three_groups_match_scipys_one_way_anova():
    y = np.random.default_rng(0).normal(size=(6, 3))
    assert anova(table(y), "y", "subject", [], ["a"]).loc[0, ["F", "p"]].tolist() == pytest.approx(stats.f_oneway(*y.T))


def test_a_missing_cell_is_refused():
    with pytest.raises(InputError, match="every cell"):
        anova(table(np.ones((3, 2))).iloc[1:], "y", "subject", ["a"])


def test_the_t_test_matches_scipy_and_survives_one_value():
    values = [0.3, 1.2, -0.4, 2.0]
    theirs, ours = stats.ttest_1samp(values, 0.1), one_sample_t([*values, np.nan], 0.1)
    assert (ours.t, ours.p, ours.ci_low, ours.ci_high) == pytest.approx((*theirs, *theirs.confidence_interval()))
    assert one_sample_t([2.0])[:2] == pytest.approx((2, np.nan), nan_ok=True)


def test_differences_that_vary_only_by_rounding_get_no_p_value():
    assert np.isnan(one_sample_t([0.3 - 0.2, 0.2 - 0.1, 0.8 - 0.7]).p)
