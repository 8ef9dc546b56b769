"""Ridge regression with a cross-validated penalty for each target."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import FloatArray

_TARGET_BATCH = 64  # keeps the residuals of all penalties in the processor's cache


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
    penalty = penalties[error.argmin(axis=0)]

    spectrum, axes = np.linalg.eigh(gram)
    weights = basis @ axes @ (axes.T @ moment / (spectrum[:, None] + penalty))
    return RidgeFit(weights, target_mean - design_mean @ weights, penalty)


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
