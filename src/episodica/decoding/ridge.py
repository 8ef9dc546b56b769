"""Ridge regression: from labels to each feature with a penalty of its own, and from all features to the labels."""

from dataclasses import dataclass

import numpy as np

from episodica.arrays import Float32Array, FloatArray, IndexArray

_TARGET_BATCH = 64  # keeps the scores of all folds in the processor's cache
_EQUAL = 1e-6  # eigenvalues this close count as one, since their difference would be mostly rounding
_TIE = 1e-11  # of a target's variance
_MOST_SHRINKAGE = 0.99


@dataclass(frozen=True)
class RidgeFit:
    """Weights (predictor, target), with each target's intercept and chosen penalty."""

    weights: FloatArray
    intercept: FloatArray
    penalty: FloatArray


class RidgeSearch:
    """Minimises ``|y - b0 - X b|**2 + penalty * |b|**2`` for each target at its own best penalty, for any design X.

    Parameters
    ----------
    targets : array of shape (n_trials, n_targets)
    folds : array of shape (n_trials,)
        Each trial's validation fold. The penalty with the least mean squared error, averaged over folds, is
        refitted on all trials.
    penalties : array of shape (n_penalties,)
    """

    def __init__(self, targets: FloatArray, folds: IndexArray, penalties: FloatArray) -> None:
        members = np.unique(folds)[:, None] == folds
        self._counts, self._penalties, self._mean = members.sum(axis=1)[:, None, None], penalties, targets.mean(axis=0)
        self._rows = np.argsort(~members, axis=1, kind="stable")[:, : self._counts.max()]
        self._real = np.take_along_axis(members, self._rows, axis=1)[..., None]
        self._y = targets - self._mean
        self._held_y, self._tie = self._held_out(self._y), _TIE * (self._y**2).mean(axis=0)

    def fit(self, design: FloatArray) -> RidgeFit:
        """Fit the targets from `design` (trial, predictor)."""
        design_mean = design.mean(axis=0)
        basis = row_space(design - design_mean)
        x = (design - design_mean) @ basis
        gram, moment = x.T @ x, x.T @ self._y
        error = self._validation_error(x, gram, moment)
        # If no fold's class occurs outside it, all penalties predict alike, and rounding must not choose among them.
        penalty = np.where(error <= error.min(axis=0) + self._tie, self._penalties[:, None], 0).max(axis=0)
        spectrum, axes = np.linalg.eigh(gram)
        weights = basis @ axes @ (axes.T @ moment / (spectrum[:, None] + penalty))
        return RidgeFit(weights, self._mean - design_mean @ weights, penalty)

    def _held_out(self, values: FloatArray) -> FloatArray:
        """Return each fold's rows less the mean of the others, padded with zeros: shape (fold, row, column)."""
        held = values[self._rows] * self._real
        # All trials together are centred, so the training sums are minus the held-out ones.
        return (held + held.sum(axis=1, keepdims=True) / (len(values) - self._counts)) * self._real

    def _validation_error(self, x: FloatArray, gram: FloatArray, moment: FloatArray) -> FloatArray:
        """Return the sum of the folds' mean squared errors (penalty, target), less a part that no penalty changes.

        On the axes of the training trials, the weights are ``s[i] / (d[i] + penalty)``. Partial fractions turn the
        products of two weights into sums over one index, so that each further penalty costs next to nothing.
        """
        held, plain = self._held_out(x), x[self._rows] * self._real
        spectrum, axes = np.linalg.eigh(gram - plain.mT @ held)
        spectrum, held, plain = np.maximum(spectrum, 0)[..., None], held @ axes, plain @ axes
        overlap, gap = held.mT @ held / self._counts, spectrum.mT - spectrum
        equal = np.abs(gap) < _EQUAL * (spectrum + spectrum.mT + self._penalties.min())
        apart, together, across = overlap / np.where(equal, np.inf, gap), overlap * equal, held.mT / self._counts
        shrunk = 1 / (spectrum.reshape(-1) + self._penalties[:, None])

        error = np.empty((len(shrunk), moment.shape[1]))
        for start in range(0, moment.shape[1], _TARGET_BATCH):
            batch = np.s_[..., start : start + _TARGET_BATCH]
            scores = axes.mT @ moment[batch] - plain.mT @ self._held_y[batch]
            first, second = (apart @ scores - across @ self._held_y[batch]) * scores, together @ scores * scores
            flat = (shrunk.shape[1], scores.shape[2])
            error[batch] = 2 * shrunk @ first.reshape(flat) + shrunk**2 @ second.reshape(flat)
        return error


def ridge_weights(scores: Float32Array, targets: Float32Array, penalty: float | None = None) -> Float32Array:
    """Return the weights that predict `targets` (trial, target) at each time, shape (time, feature, target).

    `scores` (time, trial, feature) are z-scores. The default penalty shrinks their correlations by the oracle
    approximating rule of Chen et al. (2010). It does not depend on the targets, so permuted labels share one fit.
    """
    from scipy.linalg import cho_factor, cho_solve

    _, n_trials, n_features = scores.shape
    across = scores.swapaxes(1, 2)
    wide = n_features > n_trials  # then the same weights come from the smaller matrix, of trials by trials
    gram = scores @ across if wide else across @ scores
    diagonal = np.einsum("tii->ti", gram)
    diagonal += _shrinkage(gram, n_trials, n_features)[:, None] if penalty is None else penalty
    sides = zip(gram, [targets] * len(gram) if wide else across @ targets, strict=True)  # SciPy batches only from 1.16
    solved = np.stack([cho_solve(cho_factor(one, check_finite=False), side, check_finite=False) for one, side in sides])
    return across @ solved if wide else solved


def _shrinkage(gram: Float32Array, n_trials: int, n_features: int) -> FloatArray:
    """Return the penalty at each time."""
    trace, squares = np.einsum("tii->t", gram).astype(float), np.einsum("tij,tij->t", gram, gram).astype(float)
    off_sphere = np.maximum(squares - trace**2 / n_features, 1e-9)
    share = np.minimum((squares + trace**2) / ((n_trials + 1) * off_sphere), _MOST_SHRINKAGE)
    return np.maximum(n_trials * share / (1 - share), 1)


def distinct_rows(matrix: np.ndarray) -> tuple[IndexArray, IndexArray, IndexArray]:
    """Return the first row of each kind, each row's kind, and the rows of each kind. `np.unique` by rows is slow."""
    whole = np.ascontiguousarray(matrix).view(f"V{matrix[0].nbytes}").ravel()
    return np.unique(whole, return_index=True, return_inverse=True, return_counts=True)[1:]


def row_space(matrix: FloatArray) -> FloatArray:
    """Return an orthonormal basis (column, rank) of the rows. Ridge weights never leave it."""
    _, singular, axes = np.linalg.svd(matrix[np.sort(distinct_rows(matrix)[0])], full_matrices=False)
    return axes[singular > singular[0] * 1e-10].T
