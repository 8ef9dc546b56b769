"""Tests that hold their level with few people."""

import numpy as np
from scipy import special


def t_columns(estimate: np.ndarray, se: np.ndarray, df: np.ndarray) -> dict[str, np.ndarray]:
    """Return the two-sided test and 95% interval of each estimate. With infinite `df` they are Wald's."""
    t, margin = estimate / se, special.stdtrit(df, 0.975) * se
    test = {"se_t": se, "t": t, "df": df, "p_t": 2 * special.stdtr(df, -np.abs(t))}
    return test | {"ci_low": estimate - margin, "ci_high": estimate + margin}


class Sandwich:
    """Bias-reduced cluster-robust (CR2) covariances, with their degrees of freedom.

    This is the method of Bell and McCaffrey (2002), applied to the whitened model. It does not rely on the fitted
    variances being right, and in a balanced design it is the t test on people's own effects.

    Parameters
    ----------
    information : array of shape (people, terms, terms)
        Each person's ``X' inv(V) X``.
    scores : array of shape (people, terms)
        Each person's ``X' inv(V) (y - X beta)``.
    """

    def __init__(self, information: np.ndarray, scores: np.ndarray) -> None:
        self.modelled = np.linalg.inv(information.sum(axis=0))
        scores = scores - information @ self.modelled @ scores.sum(axis=0)  # a Laplace fit's do not quite sum to zero
        self._root = np.linalg.cholesky(self.modelled)
        self._scores = scores @ self._root
        self._leverage = self._root.T @ information @ self._root
        left, self._axes = np.linalg.eigh(np.eye(len(self._root)) - self._leverage)
        self._alone = left < 1e-8
        self._inflation = 1 / np.sqrt(np.where(self._alone, np.inf, left))

    def covariance(self, contrasts: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the covariance of `contrasts` (rows, terms) and the df of its trace; NaN if one person decides."""
        along = self._axes.mT @ (contrasts @ self._root).T
        if (along[self._alone] ** 2).sum() >= 1e-8 * np.trace(contrasts @ self.modelled @ contrasts.T):
            return np.full((len(contrasts), len(contrasts)), np.nan), np.nan
        weights = self._axes @ (along * self._inflation[..., None])
        contributions = np.einsum("ga,gat->gt", self._scores, weights)

        # Satterthwaite's df, from the covariance of people's contributions: diag(own) - shared' shared.
        shared = self._leverage @ weights
        own, overlap = weights.mT @ shared, shared.mT @ shared
        squares = (own**2 - 2 * own * overlap).sum() + (np.tensordot(shared, shared, ([0, 2], [0, 2])) ** 2).sum()
        return contributions.T @ contributions, float(np.einsum("gtt->", own - overlap) ** 2 / squares)


def cluster_robust(information: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each coefficient's standard error and degrees of freedom by `Sandwich`."""
    sandwich = Sandwich(information, scores)
    found = [sandwich.covariance(row[None]) for row in np.eye(scores.shape[1])]
    variance, df = np.array([(covariance.item(), df) for covariance, df in found]).T
    modelled = np.diag(sandwich.modelled)
    # A few people's scores can tie exactly, which does not show that there is no noise.
    return np.sqrt(np.where(variance <= 1e-10 * modelled, modelled, variance)), df


def holm(p: np.ndarray) -> np.ndarray:
    """Return p values corrected for their number by Holm's method. Missing ones stay missing and do not count."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def false_discovery_rates(p: np.ndarray, method: str = "bh") -> np.ndarray:
    """Correct by Benjamini and Hochberg, or Yekutieli ("by"). Importing SciPy's version takes half a second."""
    order, rank = np.argsort(p := np.asarray(p, float)), np.arange(1, len(p) + 1)
    scaled = p[order] * (len(p) / rank) * (np.sum(1 / rank) if method == "by" else 1)
    return np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)[np.argsort(order)]


def sphericity(values: np.ndarray) -> float:
    """Return Greenhouse and Geisser's epsilon for repeated measures of shape (people, levels)."""
    covariance = np.cov(values - values.mean(axis=1, keepdims=True), rowvar=False)
    if not covariance.any():
        return 1.0
    return float(np.trace(covariance) ** 2 / (covariance**2).sum() / (values.shape[1] - 1))
