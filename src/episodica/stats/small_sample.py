"""Tests that hold their level with few people."""

import numpy as np
from scipy import special


def t_columns(estimate: np.ndarray, se: np.ndarray, df: np.ndarray) -> dict[str, np.ndarray]:
    """Return the two-sided test and 95% interval of each estimate. With infinite `df` they are Wald's."""
    t, margin = estimate / se, special.stdtrit(df, 0.975) * se
    test = {"se_t": se, "t": t, "df": df, "p_t": 2 * special.stdtr(df, -np.abs(t))}
    return test | {"ci_low": estimate - margin, "ci_high": estimate + margin}


def cluster_robust(information: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each coefficient's bias-reduced cluster-robust (CR2) standard error, and its degrees of freedom.

    This is the method of Bell and McCaffrey (2002), applied to the whitened model. It does not rely on the fitted
    variances being right, and in a balanced design it is the t test on people's own effects. A coefficient that
    rests on a single person cannot be tested, and gets NaN.

    Parameters
    ----------
    information : array of shape (people, terms, terms)
        Each person's ``X' inv(V) X``.
    scores : array of shape (people, terms)
        Each person's ``X' inv(V) (y - X beta)``.
    """
    covariance = np.linalg.inv(information.sum(axis=0))
    scores = scores - information @ covariance @ scores.sum(axis=0)  # a Laplace fit's do not quite sum to zero
    root = np.linalg.cholesky(covariance)
    leverage = root.T @ information @ root
    left, axes = np.linalg.eigh(np.eye(len(root)) - leverage)
    alone = left < 1e-8
    along = axes.mT @ root.T
    weights = axes @ (along / np.sqrt(np.where(alone, np.inf, left))[..., None])
    variance = (np.einsum("ga,gat->gt", scores @ root, weights) ** 2).sum(axis=0)

    # Satterthwaite's df, from the covariance of people's contributions: diag(own) - shared shared'.
    shared = leverage @ weights
    own, overlap = (weights * shared).sum(axis=1), (shared**2).sum(axis=1)
    squares = (own**2 - 2 * own * overlap).sum(axis=0) + (np.einsum("gat,gbt->abt", shared, shared) ** 2).sum((0, 1))
    modelled = np.diag(covariance)
    testable = (along**2 * alone[..., None]).sum(axis=(0, 1)) < 1e-8 * modelled
    df = (own - overlap).sum(axis=0) ** 2 / np.where(testable, squares, np.nan)
    # A few people's scores can tie exactly, which does not show that there is no noise.
    variance = np.where(variance > 1e-10 * modelled, variance, modelled)
    return np.sqrt(np.where(testable, variance, np.nan)), df


def sphericity(values: np.ndarray) -> float:
    """Return Greenhouse and Geisser's epsilon for repeated measures of shape (people, levels)."""
    covariance = np.cov(values - values.mean(axis=1, keepdims=True), rowvar=False)
    if not covariance.any():
        return 1.0
    return float(np.trace(covariance) ** 2 / (covariance**2).sum() / (values.shape[1] - 1))
