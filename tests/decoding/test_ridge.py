import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_score

from episodica.decoding.ridge import RidgeSearch


def fit_ridge(design, targets, folds, penalties):
    return RidgeSearch(targets, folds, penalties).fit(design)


@pytest.mark.filterwarnings("ignore:Solving ridge is slower")
def test_matches_himalaya():
    himalaya = pytest.importorskip("himalaya.ridge")
    rng = np.random.default_rng(0)
    design = rng.normal(size=(25, 300))[rng.integers(25, size=243)]
    targets = design @ rng.normal(size=(300, 70)) * np.geomspace(0.02, 0.2, 70) + rng.normal(3, 1, size=(243, 70))
    folds, penalties = np.arange(243) % 10, np.logspace(-2, 10, 50)
    theirs = himalaya.RidgeCV(alphas=penalties, fit_intercept=True, cv=PredefinedSplit(folds)).fit(design, targets)
    ours = fit_ridge(design, targets, folds, penalties)
    assert len(set(ours.penalty)) > 4
    assert_allclose(ours.penalty, theirs.best_alphas_, rtol=1e-6)
    assert_allclose(ours.weights, theirs.coef_, atol=1e-7)
    assert_allclose(ours.intercept, theirs.intercept_, atol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 30]))
def test_matches_scikit_learn_for_any_shape(seed, n_predictors):
    rng = np.random.default_rng(seed)
    design, folds, penalties = rng.normal(2, 1, (17, n_predictors)), np.arange(17) % 2, np.array([0.3, 30])
    target = design[:, 0] + rng.normal(size=17)
    scores = [
        cross_val_score(Ridge(penalty), design, target, cv=PredefinedSplit(folds), scoring="neg_mean_squared_error")
        for penalty in penalties
    ]
    best = Ridge(penalties[np.argmax(np.mean(scores, axis=1))]).fit(design, target)
    assert_allclose(fit_ridge(design, target[:, None], folds, penalties).weights[:, 0], best.coef_, atol=1e-9)


def test_a_constant_design_predicts_the_mean():
    fit = fit_ridge(np.ones((6, 2)), np.arange(6.0)[:, None], np.arange(6) % 2, np.array([1.0]))
    assert not fit.weights.any()
    assert fit.intercept == 2.5
