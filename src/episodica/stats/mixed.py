"""Linear mixed models in lme4's formula syntax, fitted by mixedlm, and the tests made from them."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from episodica.errors import EpisodicaError
from episodica.stats.small_sample import cluster_robust, t_columns

INTERCEPT = "(Intercept)"


class ModelNotFitted(EpisodicaError):
    """The data cannot support the model, or the optimiser did not converge. There are no estimates to report."""


@dataclass(frozen=True)
class MixedFit:
    """A converged fit.

    `terms` is indexed by fixed-effect name. Its columns are `estimate`, `se`, the type III Wald test (`chisq` on
    1 df, `p`), and `std_estimate` and `std_se`, both scaled by SD(design column) / SD(outcome). The Wald
    test is too liberal with few groups. A small-sample t test adds `se_t`, `t`, `df`, `p_t`, `ci_low` and `ci_high`.
    """

    formula: str
    method: str
    terms: pd.DataFrame
    criterion: float
    """-2 log-likelihood, restricted under REML."""
    n_obs: int
    n_groups: dict[str, int]
    singular: bool
    r2_marginal: float


def fit_mixed(
    formula: str, data: pd.DataFrame, *, reml: bool = True, satterthwaite: bool = False, robust: bool = False
) -> MixedFit:
    """Fit a Gaussian mixed model such as `"y ~ x + (x | subject) + (1 | item)"`.

    There are two small-sample t tests. `robust` is cluster-robust, for a model with one grouping factor.
    `satterthwaite` uses the model's own standard errors, and allows crossed factors.

    Rows with a missing value in any of the formula's variables are left out. A singular fit is a valid optimum
    and is returned, flagged. Raises `ModelNotFitted`, with the reason, when there is nothing sound to return.
    """
    from mixedlm import LmerControl, lmer
    from mixedlm.diagnostics import r2_nakagawa
    from mixedlm.inference.ddf import satterthwaite_df
    from mixedlm.models.checks import ModelCheckError

    with warnings.catch_warnings():
        # Singularity and convergence are read from the result.
        warnings.simplefilter("ignore")
        try:
            model = lmer(formula, data, REML=reml, control=LmerControl(check_rankX="stop"))
            se = np.sqrt(np.diag(model.vcov()))
        except (ModelCheckError, RuntimeError, ValueError, np.linalg.LinAlgError) as error:
            raise ModelNotFitted(f"the data cannot support the model ({error})") from error
        outcome_sd = np.std(model.matrices.y)
        if outcome_sd == 0:
            raise ModelNotFitted("the outcome does not vary")
        if not (model.converged and np.isfinite(model.deviance) and (se > 0).all()):
            raise ModelNotFitted("the optimiser did not converge")
        terms = wald_table(model.matrices.fixed_names, model.beta, se)
        scale = np.std(model.matrices.X, axis=0) / outcome_sd
        terms["std_estimate"], terms["std_se"] = model.beta * scale, se * scale
        if robust or satterthwaite:
            errors = cluster_robust(*_by_group(model)) if robust else (se, satterthwaite_df(model).df)
            terms = terms.assign(**t_columns(model.beta, *errors))
        return MixedFit(
            formula=formula,
            method="REML" if reml else "ML",
            terms=terms,
            criterion=float(model.deviance),
            n_obs=model.matrices.n_obs,
            n_groups={group.grouping_factor: group.n_levels for group in model.matrices.random_structures},
            singular=model.is_singular(),
            r2_marginal=float(r2_nakagawa(model).marginal),
        )


def _by_group(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's share of the information and of the score for the fixed effects."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    (grouping,) = model.matrices.random_structures
    x, z = model.matrices.X, sparse.csr_array(model.matrices.Z)
    loadings = z @ sparse.csr_array(model.getME("Lambda"))
    precision = sparse.csc_array(loadings.T @ loadings + sparse.eye_array(z.shape[1]))
    weighted = (x - loadings @ splu(precision).solve(loadings.T @ x)) / model.sigma**2
    member = abs(z).argmax(axis=1) // grouping.n_terms
    information = np.zeros((grouping.n_levels, x.shape[1], x.shape[1]))
    scores = np.zeros((grouping.n_levels, x.shape[1]))
    np.add.at(information, member, weighted[:, :, None] * x[:, None, :])
    np.add.at(scores, member, weighted * (model.matrices.y - x @ model.beta)[:, None])
    return information, scores


def wald_table(names: list[str], estimate: np.ndarray, se: np.ndarray) -> pd.DataFrame:
    """Return each term's estimate, standard error and Wald chi-square test on 1 df."""
    chisq = (estimate / se) ** 2
    columns = {"estimate": estimate, "se": se, "chisq": chisq, "p": special.chdtrc(1, chisq)}
    return pd.DataFrame(columns, index=pd.Index(names, name="term"))


def likelihood_ratio(full: MixedFit, null: MixedFit) -> tuple[float, int, float]:
    """Return chi-square, df and p for the fixed effects that `null` lacks. Both must be ML fits to the same rows."""
    if "REML" in (full.method, null.method) or full.n_obs != null.n_obs:
        raise ValueError("a likelihood ratio needs two ML fits to the same rows")
    chisq, df = max(null.criterion - full.criterion, 0.0), len(full.terms) - len(null.terms)
    return chisq, df, float(special.chdtrc(df, chisq))


def tost(estimate: float, se: float, df: float, bound: float) -> dict[str, float]:
    """Test that an effect lies within ±`bound` by two one-sided t tests. Equivalence needs both p to be small."""
    t_lower, t_upper = (estimate + bound) / se, (estimate - bound) / se
    p_lower, p_upper = float(special.stdtr(df, -t_lower)), float(special.stdtr(df, t_upper))
    return {"t_lower": t_lower, "p_lower": p_lower, "t_upper": t_upper, "p_upper": p_upper, "p": max(p_lower, p_upper)}
