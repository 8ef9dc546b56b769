import numpy as np
import pytest
from scipy.stats import false_discovery_control

from episodica.stats.small_sample import false_discovery_rates


@pytest.mark.parametrize("method", ["bh", "by"])
def test_false_discovery_rates_are_those_of_scipy(method):
    p = np.random.default_rng(0).random(40).round(2) ** 3
    np.testing.assert_allclose(false_discovery_rates(p, method), false_discovery_control(p, method=method))
