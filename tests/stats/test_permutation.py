import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from episodica.stats.permutation import max_t_test, tfce_test


def test_tfce_matches_mne():
    mne = pytest.importorskip("mne", "1.13")  # 1.9 scores on another scale
    values = np.random.default_rng(0).normal(size=(20, 41)) + np.sin(np.arange(41) / 5) * 0.6
    scores, _, p, _ = mne.stats.permutation_cluster_1samp_test(
        values, threshold={"start": 0, "step": 0.01}, n_permutations=100, rng=1, verbose="error"
    )
    ours = tfce_test(values)
    assert_allclose(ours.statistic, scores, rtol=1e-9)
    assert_allclose(ours.p, p, atol=0.15)  # three standard errors of MNE's 100 flips


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_tfce_is_the_sum_over_thresholds(seed, n_times):
    values = np.random.default_rng(seed).normal(size=(6, n_times))
    t, expected = stats.ttest_1samp(values, 0).statistic, np.zeros(n_times)
    for sign in (1, -1):
        for height in np.arange(0, np.abs(t).max(), 0.1):
            above = sign * t > height
            cluster = np.cumsum(~above)
            expected += sign * above * height**2 * np.bincount(cluster, above)[cluster] ** 0.5 * 0.1
    assert_allclose(tfce_test(values, step=0.1, permutations=1).statistic, expected, atol=1e-9)


def test_maximum_t_matches_exact_enumeration():
    values = np.random.default_rng(1).normal(0.6, 1, size=(8, 5))
    signs = 1 - 2 * (np.arange(256)[:, None] >> np.arange(8) & 1)
    t = np.abs(stats.ttest_1samp(signs[:, :, None] * values, 0, axis=1).statistic)
    assert_allclose(max_t_test(values, permutations=40_000).p, (t.max(axis=1)[:, None] >= t[0]).mean(axis=0), atol=0.01)


@pytest.mark.parametrize("test", [tfce_test, max_t_test])
def test_family_wise_error_is_five_percent(test):
    noise = np.random.default_rng(2).normal(size=(1000, 12, 20)).cumsum(axis=2)
    rate = np.mean([test(values, permutations=199, seed=i).p.min() <= 0.05 for i, values in enumerate(noise)])
    assert 0.03 < rate < 0.07


def test_one_sided_test_ignores_the_other_side_and_constants_are_safe():
    values = np.random.default_rng(3).normal(-2, 1, size=(12, 5))
    assert tfce_test(values).p.max() < 0.01
    assert tfce_test(values, tail="greater").p.min() > 0.9
    assert (tfce_test(np.zeros((5, 3))).p == 1).all()
