import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import special

from episodica.fitting.comparison import akaike_weights, select_group_model

EVIDENCE = np.array([[-10, -12, -11], [-20, -19, -23], [-5, -9, -6], [-7, -7.5, -10], [-14, -18, -13], [-3, -6, -8]])


def test_two_aic_points_are_a_factor_of_e_even_for_huge_values():
    weights = akaike_weights(np.array([1e6, 1e6 + 2]))
    assert_allclose(weights, [np.e / (1 + np.e), 1 / (1 + np.e)])


def test_group_selection_matches_groupbmc():
    """Values: groupBMC 1.0 with its default prior of 1 / models, the only one for which its null model is right."""
    found = select_group_model(EVIDENCE, prior=1 / 3)
    assert_allclose(found.frequency, [0.894242, 0.052863, 0.052895], atol=1e-5)
    assert_allclose(found.exceedance, [0.995237, 0.00238, 0.002382], atol=1e-5)
    assert_allclose(found.protected_exceedance, [0.747914, 0.126042, 0.126043], atol=1e-5)


def test_certain_assignments_give_the_beta_binomial_answer():
    found = select_group_model(np.array([[0, -500]] * 9 + [[-500, 0]] * 3, float))
    assert_allclose(found.exceedance[0], 1 - special.betainc(10, 4, 0.5), atol=1e-6)
    assert_allclose(found.omnibus_risk, 0.5**12 / (0.5**12 + special.beta(10, 4)))


@given(arrays(float, (7, 4), elements=st.floats(-300, 0)), arrays(float, (7, 1), elements=st.floats(-1e4, 0)))
def test_selection_gives_probabilities_and_ignores_each_persons_level(evidence, level):
    found, shifted = select_group_model(evidence), select_group_model(evidence + level)
    assert_allclose([found.frequency.sum(), found.protected_exceedance.sum()], 1)
    assert_allclose(found.protected_exceedance, shifted.protected_exceedance, atol=1e-6)
