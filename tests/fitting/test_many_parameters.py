"""The search where there are too many parameters to scan."""

import numpy as np
import pytest

from episodica.fitting.contract import Parameter
from episodica.fitting.search import climb_from, search

TARGET = np.array([0.2, 0.9, -0.5, 1.5, 0.4, 0.6, 0.05, 0.7])
BOUNDS = [Parameter(0, 1, stretch=5 * (i % 2), angle=i % 3 == 0) for i in range(8)]
MIXING = np.eye(8) * 40 + 8


def bowl(x):
    return -(x - TARGET) @ MIXING @ (x - TARGET)


def sloped_bowl(x):
    return bowl(x)


def with_gradient(gradient, x):
    gradient[:] = -2 * MIXING @ (x - TARGET)
    return bowl(x)


sloped_bowl.with_gradient = with_gradient


@pytest.mark.parametrize("likelihood", [bowl, sloped_bowl])
def test_a_peak_on_the_faces_is_where_scipy_finds_it(likelihood):
    from scipy.optimize import minimize

    wanted = minimize(lambda x: -bowl(x), np.full(8, 0.5), bounds=[(0, 1)] * 8, tol=1e-14)
    found = search(likelihood, BOUNDS)
    assert found.converged
    np.testing.assert_allclose(found.ends[found.best], wanted.x, atol=1e-4)
    assert climb_from(likelihood, BOUNDS, np.full(8, 0.3))[1] == pytest.approx(-wanted.fun, abs=1e-2)


def test_places_without_a_likelihood_are_passed_over():
    found = search(lambda x: bowl(x) if x[0] < 0.5 else np.nan, BOUNDS)
    assert found.values[found.best] == pytest.approx(search(sloped_bowl, BOUNDS).values.max(), abs=1e-5)
