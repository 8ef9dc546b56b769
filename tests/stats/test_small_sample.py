import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from episodica.stats.mixed import fit_mixed
from episodica.stats.small_sample import cluster_robust, sphericity


def balanced(seed, people):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"who": np.repeat(range(people), 40), "x": np.tile([-0.5, 0.5], 20 * people)})
    return rows.assign(y=rng.binomial(1, rng.uniform(0.3, 0.7, people)[rows["who"]]))


@pytest.mark.parametrize(("seed", "people"), [(0, 3), (1, 4), (2, 8)])
@pytest.mark.parametrize("random", ["x", "1"])
def test_in_a_balanced_design_the_robust_test_is_the_paired_t_test(seed, people, random):
    rows = balanced(seed, people)
    means = rows.groupby(["who", "x"])["y"].mean().unstack()
    paired = stats.ttest_rel(means[0.5], means[-0.5])
    found = fit_mixed(f"y ~ x + ({random} | who)", rows, robust=True).terms.loc["x"]
    expected = [paired.statistic, paired.df, paired.pvalue, *paired.confidence_interval()]
    assert_allclose(found[["t", "df", "p_t", "ci_low", "ci_high"]], expected, atol=1e-6)


def test_between_groups_the_error_is_welchs_and_one_person_is_no_group():
    rows = balanced(3, 7)
    means = rows.groupby("who")["y"].mean()
    three, one = (fit_mixed("y ~ g + (1 | who)", rows.assign(g=1.0 * (rows["who"] < n)), robust=True) for n in (3, 1))
    assert three.terms.at["g", "t"] == pytest.approx(stats.ttest_ind(means[:3], means[3:], equal_var=False).statistic)
    assert np.isnan(one.terms.at["g", "p_t"])


def test_people_who_tie_exactly_give_no_certainty():
    se, df = cluster_robust(np.ones((4, 1, 1)), np.zeros((4, 1)))
    assert_allclose([se[0], df[0]], [0.5, 3])


def test_the_logistic_test_is_close_to_the_linear_one_at_middling_accuracy():
    rows = balanced(4, 8)
    linear, logistic = (fit_mixed("y ~ x + (x | who)", rows, logistic=kind, robust=True) for kind in (False, True))
    assert_allclose(logistic.terms.loc["x", ["t", "df"]], linear.terms.loc["x", ["t", "df"]], rtol=0.05)


def test_sphericity_runs_from_one_dimension_to_all():
    rng = np.random.default_rng(0)
    assert sphericity(rng.normal(size=(500, 5))) == pytest.approx(1, abs=0.02)
    assert sphericity(np.outer(rng.normal(size=8), range(5))) == pytest.approx(1 / 4)
