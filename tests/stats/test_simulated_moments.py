import numpy as np
import pytest

from episodica.stats.simulated_moments import Moments, refine, search

SLOPES = np.array([[0.6, 0.1], [-0.2, 0.5], [0.3, 0.3]])
TRUTH, CENTRE = np.array([0.6, 0.42]), np.array([0.5, 0.5])


def crowd(rng, slopes=SLOPES, size=400):
    points = rng.uniform(0.3, 0.7, (size, 2))
    values = points @ slopes.T + rng.normal(0, 0.1, (size, 3))
    return points, np.where(rng.random(values.shape) < 0.1, np.nan, values)


def test_distance_by_hand():
    observed = Moments(np.array([0.5, 0.7]), np.diag([0.1, 0.05]) ** 2)
    assert observed.distance(np.array([0.8, 0.5])) == pytest.approx(np.sqrt((9 + 16) / 2))
    assert observed.distance(np.array([0.5, np.nan])) == pytest.approx(np.sqrt(400 / 2))


def test_intervals_cover_the_truth_as_often_as_they_claim():
    rng, covariance, covered = np.random.default_rng(0), 0.01**2 * (np.eye(3) + 1) / 2, []
    for _ in range(400):
        observed = Moments(rng.multivariate_normal(SLOPES @ TRUTH, covariance), covariance)
        best, errors = refine(*crowd(rng), CENTRE, 0.2, observed)
        covered.append(np.abs(best - TRUTH) < 1.96 * errors)
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_a_parameter_without_effect_gets_no_finite_error():
    slopes = SLOPES * [1, 0]
    observed = Moments(slopes @ TRUTH, 0.005**2 * np.eye(3))
    best, errors = refine(*crowd(np.random.default_rng(1), slopes), CENTRE, 0.2, observed)
    assert best[0] == pytest.approx(TRUTH[0], abs=0.04)
    assert np.isfinite(errors).tolist() == [True, False]


def test_refining_stays_where_there_are_simulations():
    far = Moments(SLOPES @ [0.95, 0.5], 0.01**2 * np.eye(3))
    points, values = crowd(np.random.default_rng(2))
    assert refine(points, values, CENTRE, 0.2, far)[0][0] == pytest.approx(0.7)
    best, errors = refine(points[:3], values[:3], CENTRE, 0.2, far)
    assert (best == CENTRE).all()
    assert np.isinf(errors).all()


def test_search_finds_a_noisy_minimum():
    pytest.importorskip("pybads")
    rng, lowest = np.random.default_rng(3), np.array([0.8, 0.25])
    found = search(lambda point: 20 * np.linalg.norm(point - lowest) + rng.normal(0, 0.5), 2, 50, seed=0)
    assert found == pytest.approx(lowest, abs=0.08)
