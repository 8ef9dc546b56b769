import numpy as np
import pytest
from mixedlm import datasets
from numpy.testing import assert_allclose

from episodica.stats.mixed import ModelNotFitted, fit_mixed, likelihood_ratio, tost

SLEEP = "Reaction ~ Days + (Days | Subject)"


def test_sleepstudy_matches_lme4():
    """Values: the first example of lme4's manual, and lmerTest's degrees of freedom for it."""
    fit = fit_mixed(SLEEP, datasets.load_sleepstudy(), satterthwaite=True)
    assert_allclose(fit.terms[["estimate", "se", "df"]], [[251.405, 6.825, 17], [10.467, 1.546, 17]], atol=2e-3)
    assert fit.criterion == pytest.approx(1743.6, abs=0.05)
    assert (fit.n_obs, fit.n_groups, fit.singular) == (180, {"Subject": 18}, False)


def test_likelihood_ratio_needs_ml_fits():
    data = datasets.load_sleepstudy()
    full, null = (fit_mixed(one, data, reml=False) for one in (SLEEP, "Reaction ~ 1 + (Days | Subject)"))
    assert likelihood_ratio(full, null)[:2] == (pytest.approx(23.537, abs=1e-3), 1)
    with pytest.raises(ValueError, match="two ML fits"):
        likelihood_ratio(fit_mixed(SLEEP, data), null)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:0],
        lambda data: data[:10],
        lambda data: data.assign(Days=1),
        lambda data: data.assign(Reaction=1.0),
    ],
)
def test_a_model_that_the_data_cannot_support_gives_no_numbers(spoil):
    with pytest.raises(ModelNotFitted):
        fit_mixed(SLEEP, spoil(datasets.load_sleepstudy()))


def test_a_fit_that_did_not_converge_gives_no_numbers(monkeypatch):
    import mixedlm

    real = mixedlm.LmerControl
    monkeypatch.setattr(mixedlm, "LmerControl", lambda **given: real(**given, optimizer="Nelder-Mead", maxiter=2))
    with pytest.raises(ModelNotFitted, match="did not converge"):
        fit_mixed(SLEEP, datasets.load_sleepstudy())


def test_tost_gives_the_published_t_values_from_their_inputs():
    """Values: Chen et al. (2025), Experiment 3."""
    found = tost(0.019, 0.054, 40, 0.1)
    assert_allclose([found["t_lower"], found["t_upper"]], [2.204, -1.5], atol=1e-3)
    assert found["p_lower"] < 0.05 < found["p_upper"] == found["p"]


def herds():
    counts = datasets.load_cbpp()
    animals = counts.loc[counts.index.repeat(counts["size"])]
    periods = {f"period{n}": (animals["period"].astype(int) == n).astype(float) for n in (2, 3, 4)}
    return animals.assign(ill=(animals.groupby(level=0).cumcount() < animals["incidence"]).astype(int), **periods)


def test_logistic_fit_matches_glmer():
    """Values: the cbpp example of lme4's manual. Its standard errors come from a coarser finite difference."""
    fit = fit_mixed("ill ~ factor(period) + (1 | herd)", herds(), logistic=True)
    assert_allclose(fit.terms["estimate"], [-1.3983, -0.9919, -1.1282, -1.5797], atol=1e-3)
    assert_allclose(fit.terms["se"], [0.2312, 0.3032, 0.3228, 0.4220], rtol=0.015)


def test_separated_outcomes_give_no_logistic_fit():
    data = herds()
    with pytest.raises(ModelNotFitted):
        fit_mixed(
            "ill ~ period2 + (1 | herd)", data.assign(ill=np.where(data["period2"], 1, data["ill"])), logistic=True
        )


def test_a_platform_without_glmm_gets_the_same_standard_errors(monkeypatch):
    pytest.importorskip("glmm")
    formula = "ill ~ factor(period) + (1 | herd)"
    usual = fit_mixed(formula, herds(), logistic=True)
    monkeypatch.setattr("episodica.stats.engines.find_spec", lambda name: None)
    assert_allclose(fit_mixed(formula, herds(), logistic=True).terms, usual.terms, rtol=2e-3, atol=1e-6)
