"""Logistic mixed models with one grouping factor, by the Laplace approximation.

mixedlm's logistic fits do not agree with lme4's, so this is fitted here. As in lme4's glmer, the deviance is
minimised over fixed effects and covariances together, and standard errors come from its curvature in both.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import optimize, special

from episodica.stats.mixed import INTERCEPT, MixedFit, ModelNotFitted, wald_table
from episodica.stats.small_sample import cluster_robust, t_columns

_SEPARATED = 15.0


def fit_logistic(data: pd.DataFrame, outcome: str, fixed: Sequence[str], slopes: Sequence[str], group: str) -> MixedFit:
    """Fit `outcome ~ fixed + (slopes | group)`, with intercepts and correlated random effects, to 0/1 outcomes.

    The terms have both the Wald test and the cluster-robust t test.
    """
    predictors = list(dict.fromkeys([*fixed, *slopes]))
    data = data.dropna(subset=[outcome, *predictors])
    cells = data.groupby([group, *predictors], observed=True)[outcome].agg(["sum", "size"]).reset_index()
    x, z = (np.column_stack([np.ones(len(cells)), cells[list(names)].to_numpy(float)]) for names in (fixed, slopes))
    hits, tries = cells["sum"].to_numpy(float), cells["size"].to_numpy(float)
    member, levels = pd.factorize(cells[group])
    if len(levels) < 2 or np.linalg.matrix_rank(x) < x.shape[1] or hits.sum() in (0, tries.sum()):
        raise ModelNotFitted("the data cannot support the model")
    starts = np.flatnonzero(np.diff(member, prepend=-1))
    n_fixed, n_random = x.shape[1], z.shape[1]
    lower = np.tril_indices(n_random)
    modes = np.zeros((len(levels), n_random))

    def loadings(values: np.ndarray) -> np.ndarray:
        factor = np.zeros((n_random, n_random))
        factor[lower] = values[n_fixed:]
        return z @ factor

    def deviance(values: np.ndarray) -> float:
        offset, loading = x @ values[:n_fixed], loadings(values)
        outer = loading[:, :, None] * loading[:, None, :]
        for _ in range(200):
            linear = offset + (loading * modes[member]).sum(axis=1)
            mean = special.expit(linear)
            curvature = np.add.reduceat(outer * (tries * mean * (1 - mean))[:, None, None], starts) + np.eye(n_random)
            slope = np.add.reduceat(loading * (hits - tries * mean)[:, None], starts) - modes
            step = np.linalg.solve(curvature, slope[..., None])[..., 0]
            if np.abs(step).max() < 1e-11:
                break
            modes[...] += step / np.maximum(1, np.abs(step).sum(axis=1, keepdims=True))
        loglik = hits @ linear - tries @ np.logaddexp(0, linear)
        return float(-2 * loglik + (modes**2).sum() + np.linalg.slogdet(curvature)[1].sum())

    # The Cholesky factor's signs are arbitrary, so it needs no bounds, and a singular fit is an interior point.
    start = np.r_[np.zeros(n_fixed), np.eye(n_random)[lower] / 2]
    found = optimize.minimize(deviance, start, method="BFGS", jac="3-point", options={"gtol": 1e-4})
    information = _hessian(deviance, found.x) / 2
    variance = np.diag(np.linalg.pinv(information, rcond=1e-7, hermitian=True))[:n_fixed]
    estimate = found.x[:n_fixed]
    if np.abs(found.jac).max() > 1e-2 or not (variance > 0).all() or np.abs(estimate).max() > _SEPARATED:
        raise ModelNotFitted("the optimiser did not converge")

    deviance(found.x)  # puts the modes back at the optimum
    design = np.column_stack([x, loadings(found.x)])
    mean = special.expit(x @ estimate + (design[:, n_fixed:] * modes[member]).sum(axis=1))
    joint = np.add.reduceat(np.einsum("ca,cb,c->cab", design, design, tries * mean * (1 - mean)), starts)
    crossed = joint[:, n_fixed:, :n_fixed]
    absorbed = crossed.mT @ np.linalg.solve(joint[:, n_fixed:, n_fixed:] + np.eye(n_random), crossed)
    scores = np.add.reduceat(x * (hits - tries * mean)[:, None], starts)
    tests = t_columns(estimate, *cluster_robust(joint[:, :n_fixed, :n_fixed] - absorbed, scores))

    fixed_variance = float(np.cov(x @ estimate, fweights=tries.astype(int)))
    random_variance = float(np.average((loadings(found.x) ** 2).sum(axis=1), weights=tries))
    return MixedFit(
        formula=f"{outcome} ~ {' + '.join(fixed) or 1} + ({' + '.join(slopes) or 1} | {group})",
        method="Laplace",
        terms=wald_table([INTERCEPT, *fixed], estimate, np.sqrt(variance)).assign(**tests),
        criterion=float(found.fun),
        n_obs=len(data),
        n_groups={group: len(levels)},
        singular=bool((np.abs(found.x[n_fixed:][lower[0] == lower[1]]) < 1e-3).any()),
        r2_marginal=fixed_variance / (fixed_variance + random_variance + np.pi**2 / 3),
    )


def _hessian(function: Callable[[np.ndarray], float], at: np.ndarray, step: float = 1e-3) -> np.ndarray:
    moves = np.eye(len(at)) * step
    hessian = np.empty((len(at), len(at)))
    for i, j in zip(*np.tril_indices(len(at)), strict=True):
        along, across = moves[i] + moves[j], moves[i] - moves[j]
        difference = function(at + along) + function(at - along) - function(at + across) - function(at - across)
        hessian[i, j] = hessian[j, i] = difference / (4 * step**2)
    return hessian
