import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from episodica.decoding.auc import Matcher, draw_sites


def decode_auc(activity, patterns, folds, labels, draws, *controls):
    return Matcher(activity, folds, *controls).auc(patterns, labels, draws)


@pytest.mark.parametrize(("n_trials", "n_classes", "replace"), [(7, 5, False), (48, 2, False), (101, 25, True)])
def test_matches_scikit_learn(n_trials, n_classes, replace):
    rng = np.random.default_rng(n_trials)
    patterns = rng.normal(size=(3, n_classes, 9, 4)) * 10.0 ** rng.integers(-9, 3, size=(3, n_classes, 1, 1))
    folds, labels = rng.integers(3, size=n_trials), rng.integers(n_classes, size=n_trials)
    activity = rng.normal(1, 1, size=(n_trials, 2, 9, 4)) + 0.3 * np.sign(patterns[folds, labels][:, None])
    draws = draw_sites(9, 5, 2, rng, replace=replace)
    expected = np.empty((2, 2))
    for draw, time in np.ndindex(2, 2):
        sites = draws[draw]
        r = [
            np.corrcoef(trial[time, sites].ravel(), patterns[fold][:, sites].reshape(n_classes, -1))[0, 1:]
            for trial, fold in zip(activity, folds, strict=True)
        ]
        expected[draw, time] = np.mean([roc_auc_score(labels == c, softmax(r, axis=1)[:, c]) for c in set(labels)])
    # In float32, two nearly equal probabilities may swap.
    assert_allclose(decode_auc(activity, patterns, folds, labels, draws[:1]), expected[0], atol=2e-4)
    repeated = np.array([draws[0], draws[1], draws[0, ::-1]])
    assert_allclose(decode_auc(activity, patterns, folds, labels, repeated), expected[[0, 1, 0]].mean(0), atol=2e-4)


def test_constant_patterns_tie_and_one_class_has_no_auc():
    activity, folds = np.random.default_rng(0).normal(size=(40, 1, 5, 8)), np.zeros(40, int)
    patterns, draws = np.full((1, 4, 5, 8), 0.1), np.arange(5)[None]
    assert decode_auc(activity, patterns, folds, np.arange(40) % 4, draws) == pytest.approx(0.5, abs=1e-12)
    assert np.isnan(decode_auc(activity, patterns, folds, folds, draws)).all()
    with pytest.raises(ValueError, match="do not fit"):
        decode_auc(activity, patterns, folds, np.arange(40) % 4, draws + 1)


def test_patterns_that_differ_only_in_size_count_as_separate_classes():
    rng = np.random.default_rng(2)
    slope, activity = rng.normal(size=(1, 1, 5, 4)), rng.normal(size=(30, 1, 5, 4))
    patterns = np.concatenate([slope * np.array([-1, 0.5, 2, 3])[:, None, None], rng.normal(size=slope.shape)], axis=1)
    p = softmax([np.corrcoef(x.ravel(), patterns.reshape(5, -1))[0, 1:] for x in activity], axis=1)
    labels = np.arange(30) % 5
    ours = decode_auc(activity, patterns, labels * 0, labels, np.arange(5)[None])
    assert ours.item() == pytest.approx(roc_auc_score(labels, p, multi_class="ovr"), abs=2e-4)


def test_draws_hold_no_site_twice():
    draws = draw_sites(7, 5, 200, np.random.default_rng(0))
    assert all(len(set(draw)) == 5 for draw in draws)
    assert len({frozenset(draw) for draw in draws}) == 21


def test_confounds_leave_the_correlations_and_only_rivals_are_compared():
    rng = np.random.default_rng(1)
    patterns, activity = rng.normal(size=(2, 3, 5, 4)), rng.normal(size=(37, 1, 5, 4))
    folds, labels, group = rng.integers(2, size=37), np.arange(37) % 3, rng.random(37) < 0.5
    confounds = np.linalg.qr(rng.normal(size=(37, 4)))[0]
    r = np.array(
        [np.corrcoef(x.ravel(), patterns[f].reshape(3, -1))[0, 1:] for x, f in zip(activity, folds, strict=True)]
    )
    p = softmax(r - confounds @ np.linalg.lstsq(confounds, r)[0], axis=1)[group]
    expected = np.mean([roc_auc_score(labels[group] == c, p[:, c]) for c in range(3)])
    ours = decode_auc(activity, patterns, folds, labels, np.arange(5)[None], np.outer(group, group), confounds)
    assert ours.item() == pytest.approx(expected, abs=2e-4)
