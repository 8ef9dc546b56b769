"""The two libraries that fit mixed models, behind one call. They see only numbers, under names made here.

glmm fits logistic models, since it is quicker and has lme4's standard errors. It cannot leave random effects
uncorrelated, so such models go to mixedlm, as do linear ones, and all on the platforms that glmm has no wheel for.
"""

import sys
import warnings
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from episodica.errors import EpisodicaError
from episodica.stats.design import INTERCEPT, Design


class ModelNotFitted(EpisodicaError):
    """The data cannot support the model, or the optimiser did not converge. There are no estimates to report."""


class Solution(NamedTuple):
    estimate: np.ndarray
    se: np.ndarray
    df: np.ndarray | None
    fitted: np.ndarray
    """Each row's expected outcome, given its groups' effects."""
    roots: list[np.ndarray]
    """A square root of each block's covariance matrix."""
    residual_variance: float
    criterion: float
    singular: bool
    converged: bool


def solve(design: Design, *, logistic: bool, reml: bool, satterthwaite: bool, as_lme4: bool) -> Solution:
    """Fit `design`. Singularity and convergence are read from the result, not from warnings."""
    names = dict.fromkeys([*design.fixed, *(name for block in design.random for name in block.columns)], "")
    names = {name: "1" if name == INTERCEPT else f"x{at}" for at, name in enumerate(names)}
    data = {"y": design.outcome}

    def terms(columns: pd.DataFrame) -> str:
        data.update({names[name]: columns[name].to_numpy() for name in columns if name != INTERCEPT})
        return " + ".join(["0"] * (INTERCEPT not in columns) + [names[name] for name in columns])

    formula = f"y ~ {terms(design.fixed)}"
    for at, block in enumerate(design.random):
        data[f"g{at}"] = block.member
        formula += f" + ({terms(block.columns)} | g{at})"
    plain = all(INTERCEPT in one.columns and {INTERCEPT, *design.fixed} >= set(one.columns) for one in design.random)
    redundant = any(np.linalg.matrix_rank(one.columns) < one.columns.shape[1] for one in design.random)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            if logistic and plain and find_spec("glmm"):
                return _by_glmm(formula, pd.DataFrame(data), len(design.random), as_lme4)
            return _by_mixedlm(formula, pd.DataFrame(data), logistic, reml, satterthwaite, plain, as_lme4, redundant)
        except (RuntimeError, ValueError, np.linalg.LinAlgError) as error:
            raise ModelNotFitted(f"the data cannot support the model ({error})") from error


def _by_glmm(formula: str, data: pd.DataFrame, n_blocks: int, as_lme4: bool) -> Solution:
    import glmm

    data = data.astype({f"g{at}": "category" for at in range(n_blocks)})
    model = glmm.fit(data, formula, "binomial", wald_se="rx" if as_lme4 else "hessian")
    if as_lme4 and model.converged and not model.singular:
        model = glmm.fit(data, formula, "binomial", warm_start={"beta": model.beta})
    if not model.converged:
        raise ModelNotFitted("the optimiser did not converge")
    roots = []
    for packed in model.varcorr:
        covariance = np.zeros((size := int(np.sqrt(2 * len(packed))), size))
        covariance[np.triu_indices(size)] = packed
        variances, axes = np.linalg.eigh(covariance, "U")
        roots.append(axes * np.sqrt(variances.clip(0)))
    return Solution(model.beta, model.se, None, model.fitted, roots, 1.0, -2 * model.loglik, model.singular, True)


def _by_mixedlm(
    formula: str,
    data: pd.DataFrame,
    logistic: bool,
    reml: bool,
    satterthwaite: bool,
    plain: bool,
    as_lme4: bool,
    redundant: bool,
) -> Solution:
    import mixedlm
    from mixedlm.models.checks import ModelCheckError

    model: Any
    try:
        if logistic:
            model = mixedlm.glmer(formula, data, family=mixedlm.families.Binomial())
        else:
            model = None
            if redundant:  # the optimum is a ridge, along which the default's second search crawls for seconds
                quick = mixedlm.LmerControl(optimizer="L-BFGS-B", use_analytic_gradient=True, ftol=1e-15)
                model = mixedlm.lmer(formula, data, REML=reml, control=quick)
            if model is None or not (model.converged and model.is_singular()):
                model = mixedlm.lmer(formula, data, REML=reml, control=mixedlm.LmerControl())
    except ModelCheckError as error:
        raise ValueError(error) from error
    sigma = 1.0 if logistic else model.sigma
    factor, roots, start = model.getME("Lambda").tocsr(), [], 0
    for block in model.matrices.random_structures:
        roots.append(sigma * factor[start : start + block.n_terms, start : start + block.n_terms].toarray())
        start += block.n_terms * block.n_levels
    curved = logistic and plain and not (as_lme4 and model.is_singular())
    se, df = np.sqrt(np.diag(_curvature_covariance(model) if curved else model.vcov())), None
    if satterthwaite and model.converged and not logistic:
        df = _degrees_of_freedom().satterthwaite_df(model).df
    status = float(model.deviance), model.is_singular(), model.converged
    return Solution(model.beta, se, df, np.asarray(model.fitted()), roots, sigma**2, *status)


@cache
def _degrees_of_freedom() -> Any:
    """Return `mixedlm.inference.ddf` without its package, which takes longer to import than a fit takes."""
    package = find_spec("mixedlm.inference")
    assert package
    spec = PathFinder.find_spec("episodica.stats.ddf", package.submodule_search_locations)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _curvature_covariance(model: Any, step: float = 2e-3) -> np.ndarray:
    """Return the fixed effects' covariance as glmm and lme4 do, from the deviance's curvature in all the parameters."""
    deviance, best, n_theta = model.as_function(), np.r_[model.theta, model.beta], len(model.theta)
    steps = np.diag(step * np.r_[np.ones(n_theta), 10 * np.sqrt(np.diag(model.vcov()))])
    hessian = np.empty_like(steps)
    for i, j in zip(*np.triu_indices(len(best)), strict=True):
        corners = sum(a * b * deviance(best + a * steps[i] + b * steps[j]) for a in (1, -1) for b in (1, -1))
        hessian[i, j] = hessian[j, i] = corners / 8
    return (steps @ np.linalg.pinv(hessian) @ steps)[n_theta:, n_theta:]
