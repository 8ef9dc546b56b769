"""Ridge regression: from labels to each feature with a penalty of its own, and from all features to the labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import Float32Array, FloatArray

_TARGET_BATCH = 64  # keeps the residuals of all penalties in the processor's cache
_TIE = 1e-11  # of a target's variance
_MOST_SHRINKAGE = 0.99


@dataclass(frozen=True)
class RidgeFit:
    """Weights (predictor, target), with each target's intercept and chosen penalty."""

    weights: FloatArray
    intercept: FloatArray
    penalty: FloatArray


def fit_ridge(design: FloatArray, targets: FloatArray, folds: NDArray[np.intp], penalties: FloatArray) -> RidgeFit:
    """Minimise ``|y - b0 - X b|**2 + penalty * |b|**2`` for each target, at its own best penalty.

    Parameters
    ----------
    design, targets : arrays of shape (n_trials, n_predictors) and (n_trials, n_targets)
    folds : array of shape (n_trials,)
        Each trial's validation fold. The penalty with the least mean squared error, averaged over folds, is
        refitted on all trials.
    penalties : array of shape (n_penalties,)
    """
    design_mean, target_mean = design.mean(axis=0), targets.mean(axis=0)
    centred, y = design - design_mean, targets - target_mean
    basis = row_space(centred)
    x = centred @ basis
    gram, moment = x.T @ x, x.T @ y

    error = np.zeros((len(penalties), y.shape[1]))
    for fold in np.unique(folds):
        held_out = folds == fold
        error += _validation_error(x[held_out], y[held_out], gram, moment, len(x), penalties)
    # If no fold's class occurs outside it, all penalties predict alike, and rounding must not choose among them.
    best = error <= error.min(axis=0) + _TIE * (y**2).mean(axis=0)
    penalty = np.where(best, penalties[:, None], 0).max(axis=0)

    spectrum, axes = np.linalg.eigh(gram)
    weights = basis @ axes @ (axes.T @ moment / (spectrum[:, None] + penalty))
    return RidgeFit(weights, target_mean - design_mean @ weights, penalty)


def ridge_weights(scores: Float32Array, targets: Float32Array, penalty: float | None = None) -> Float32Array:
    """Return the weights that predict `targets` (trial, target) at each time, shape (time, feature, target).

    `scores` (time, trial, feature) are z-scores. The default penalty shrinks their correlations by the oracle
    approximating rule of Chen et al. (2010). It does not depend on the targets, so permuted labels share one fit.
    """
    from scipy.linalg import solve

    _, n_trials, n_features = scores.shape
    across = scores.swapaxes(1, 2)
    wide = n_features > n_trials  # then the same weights come from the smaller matrix, of trials by trials
    gram = scores @ across if wide else across @ scores
    diagonal = np.einsum("tii->ti", gram)
    diagonal += _shrinkage(gram, n_trials, n_features)[:, None] if penalty is None else penalty
    solved = solve(gram, targets if wide else across @ targets, assume_a="pos", overwrite_a=True, check_finite=False)
    return across @ solved if wide else solved


def _shrinkage(gram: Float32Array, n_trials: int, n_features: int) -> FloatArray:
    """Return the penalty at each time."""
    trace, squares = np.einsum("tii->t", gram).astype(float), np.einsum("tij,tij->t", gram, gram).astype(float)
    off_sphere = np.maximum(squares - trace**2 / n_features, 1e-9)
    share = np.minimum((squares + trace**2) / ((n_trials + 1) * off_sphere), _MOST_SHRINKAGE)
    return np.maximum(n_trials * share / (1 - share), 1)


def row_space(matrix: FloatArray) -> FloatArray:
    """Return an orthonormal basis (column, rank) of the rows. Ridge weights never leave it."""
    distinct = np.array(list({row.tobytes(): row for row in matrix}.values()))
    _, singular, axes = np.linalg.svd(distinct, full_matrices=False)
    return axes[singular > singular[0] * 1e-10].T


def _validation_error(
    x: FloatArray, y: FloatArray, gram: FloatArray, moment: FloatArray, n_trials: int, penalties: FloatArray
) -> FloatArray:
    """Return a fold's mean squared error (penalty, target), less a part that no penalty changes."""
    n_train = n_trials - len(x)
    # All trials together are centred, so the training sums are minus the held-out ones.
    x_mean, y_mean = -x.sum(axis=0) / n_train, -y.sum(axis=0) / n_train
    spectrum, axes = np.linalg.eigh(gram - x.T @ x - n_train * np.outer(x_mean, x_mean))
    scores = axes.T @ (moment - x.T @ y - n_train * np.outer(x_mean, y_mean))

    # Predictions span at most `rank` directions of the held-out trials, so only those are compared.
    directions, loadings = np.linalg.qr((x - x_mean) @ axes)
    observed = directions.T @ (y - y_mean)
    predictors = loadings / (np.maximum(spectrum, 0) + penalties[:, None, None])
    stacked = predictors.reshape(len(penalties) * len(loadings), len(spectrum))

    error = np.empty((len(penalties), y.shape[1]))
    for start in range(0, y.shape[1], _TARGET_BATCH):
        batch = slice(start, start + _TARGET_BATCH)
        residual = (stacked @ scores[:, batch]).reshape(len(penalties), *observed[:, batch].shape)
        residual -= observed[:, batch]
        error[:, batch] = np.einsum("pdt,pdt->pt", residual, residual)
    return error / len(x)
