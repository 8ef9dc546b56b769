"""AUC among rival trials: of any evidence, and of pattern correlations over many draws of recording sites."""

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import Float32Array, FloatArray, IndexArray
from episodica.compiled import compiled

_LANES = 16  # trials are padded to whole vector registers


def count_wins(evidence: Float32Array, values: FloatArray, rivals: NDArray[np.bool_]) -> tuple[FloatArray, FloatArray]:
    """Count the pairs of rivals that the evidence puts in the right order, with ties as half, and all that differ.

    Parameters
    ----------
    evidence : array of shape (n_trials, n_labellings, n_outputs, n_points)
        With one output, it should rise with the value. With more, each is for one class against the rest.
    values : array of shape (n_labellings, n_trials)
    rivals : array of shape (n_trials, n_trials)

    Returns
    -------
    Arrays of shape (n_labellings, n_outputs, n_points) and (n_labellings, n_outputs, 1).
    """
    n_trials, n_labellings, n_outputs, _ = evidence.shape
    in_range = n_outputs == 1 or ((values >= 0) & (values < n_outputs)).all()  # the compiled loop does not check
    if not in_range or values.shape != (n_labellings, n_trials) or rivals.shape != (n_trials, n_trials):
        raise ValueError("evidence, values and rivals do not fit together")
    by_trial = np.ascontiguousarray(evidence, np.float32)
    return _count_wins(by_trial, np.ascontiguousarray(values, float), np.ascontiguousarray(rivals))


def mean_auc(wins: FloatArray, pairs: FloatArray) -> FloatArray:
    """Return the AUC (labelling, point) from `count_wins`, averaged over the classes that have rivals, or NaN."""
    with np.errstate(invalid="ignore"):
        return (wins / np.maximum(pairs, 1)).sum(axis=1) / (pairs > 0).sum(axis=1)


@compiled()
def _count_wins(evidence: Float32Array, values: FloatArray, rivals: NDArray[np.bool_]) -> tuple[FloatArray, FloatArray]:
    n_trials, n_labellings, n_outputs, n_points = evidence.shape
    wins, pairs = np.zeros((n_labellings, n_outputs, n_points)), np.zeros((n_labellings, n_outputs, 1))
    half_wins = np.empty(n_points, np.int32)
    for labelling in range(n_labellings):
        value = values[labelling]
        for trial in range(n_trials):
            output = int(value[trial]) if n_outputs > 1 else 0
            own = evidence[trial, labelling, output]
            half_wins[:] = 0
            for rival in range(n_trials):
                if rivals[trial, rival] and (
                    value[rival] != value[trial] if n_outputs > 1 else value[rival] < value[trial]
                ):
                    pairs[labelling, output, 0] += 1
                    other = evidence[rival, labelling, output]
                    for i in range(n_points):
                        half_wins[i] += np.int32(other[i] < own[i]) + np.int32(other[i] <= own[i])
            total = wins[labelling, output]
            for i in range(n_points):
                total[i] += half_wins[i] / 2
    return wins, pairs


def draw_sites(n_sites: int, size: int, draws: int, rng: np.random.Generator, *, replace: bool = False) -> IndexArray:
    """Return `draws` random sets of `size` sites, shape (draw, size); one set if they would all be the same."""
    if replace:
        return rng.integers(n_sites, size=(draws, size), dtype=np.intp)
    if size == n_sites:
        return np.arange(n_sites, dtype=np.intp)[None]
    return np.ascontiguousarray(rng.random((draws, n_sites)).argsort(axis=1)[:, :size])


def decode_auc(
    activity: NDArray[np.floating],
    patterns: FloatArray,
    folds: IndexArray,
    labels: IndexArray,
    draws: IndexArray,
    rivals: NDArray[np.bool_] | None = None,
    confounds: FloatArray | None = None,
) -> FloatArray:
    """Return the AUC for each draw of sites at each time, shape (draw, time).

    Each trial is correlated, over the features of the drawn sites, with each class's pattern from the fold that held
    it out. A softmax turns the correlations into probabilities. The AUC is one class against the rest over all
    trials, with ties counting half, averaged over the classes that occur. A constant pattern has correlation 0.

    Parameters
    ----------
    activity : array of shape (n_trials, n_times, n_sites, n_features)
    patterns : array of shape (n_folds, n_classes, n_sites, n_features)
    folds, labels : arrays of shape (n_trials,)
        Indices into the first two axes of `patterns`.
    draws : array of shape (n_draws, sites per draw)
    rivals : array of shape (n_trials, n_trials)
        The trials among which each trial's "rest" is found. The default is all.
    confounds : array of shape (n_trials, n_confounds)
        Orthonormal columns, which are regressed out of the correlations. Regressing them out of the activity would
        mix the recalls of training words into the held-out trials.
    """
    n_trials, n_times, n_sites, n_features = activity.shape
    n_folds, n_classes = patterns.shape[:2]
    # The compiled loop does not check its indices.
    in_range = all(
        ((index >= 0) & (index < limit)).all()
        for index, limit in [(folds, n_folds), (labels, n_classes), (draws, n_sites)]
    )
    if not in_range or patterns.shape[2:] != (n_sites, n_features) or not len(folds) == len(labels) == n_trials:
        raise ValueError("activity, patterns, folds, labels and draws do not fit together")
    compared = (labels[:, None] != labels) & (True if rivals is None else rivals)
    if not compared.any():
        return np.full((len(draws), n_times), np.nan)

    order = np.argsort(folds, kind="stable")
    bounds = np.searchsorted(folds[order], np.arange(n_folds + 1))
    width = -(-n_trials // _LANES) * _LANES
    labels = labels[order]
    # The compiled loop vectorises only over bytes in C order.
    counted = np.zeros((n_trials, width), np.uint8)
    counted[:, :n_trials] = compared[order][:, order]
    basis = np.zeros((width, 0 if confounds is None else confounds.shape[1]), np.float32)
    if confounds is not None:
        basis[:n_trials] = confounds[order]
    n_rivals = compared.sum(axis=1)[order]
    counts = np.bincount(labels, n_rivals > 0)
    weights = 1 / np.maximum(counts[labels] * n_rivals * np.count_nonzero(counts), 1)

    n_values = draws.shape[1] * n_features
    pattern_sum = patterns.sum(axis=3).transpose(2, 0, 1)[draws].sum(axis=1)
    pattern_squares = (patterns**2).sum(axis=3).transpose(2, 0, 1)[draws].sum(axis=1)
    pattern_mean = (pattern_sum / n_values).astype(np.float32)
    pattern_scale = _inverse_spread(pattern_sum, pattern_squares, n_values).astype(np.float32)
    by_site = np.ascontiguousarray(patterns.transpose(0, 2, 1, 3), dtype=np.float32)
    membership = np.zeros((len(draws), n_sites))
    np.add.at(membership, (np.arange(len(draws))[:, None], draws), 1)

    auc = np.empty((len(draws), n_times))
    products = np.zeros((n_sites, n_classes, width), np.float32)
    for time in range(n_times):
        values = np.ascontiguousarray(activity[order, time].transpose(1, 2, 0), dtype=np.float32)
        for fold in range(n_folds):
            trials = slice(bounds[fold], bounds[fold + 1])
            np.matmul(by_site[fold], values[:, :, trials], out=products[:, :, trials])
        precise = values.astype(float)
        trial_sum = membership @ np.einsum("sft->st", precise)
        trial_squares = membership @ np.einsum("sft,sft->st", precise, precise)
        auc[:, time] = _score_draws(
            products,
            draws,
            trial_sum,
            trial_squares,
            n_values,
            pattern_mean,
            pattern_scale,
            bounds,
            labels,
            counted,
            basis,
            weights,
        )
    return auc


@compiled(error_model="numpy")
def _inverse_spread(total: FloatArray, squares: FloatArray, n_values: int) -> FloatArray:
    """Return 1 / |v - mean(v)| from sums over v, or 0 where v is constant."""
    spread = squares - total * total / n_values
    return (spread > 1e-12 * squares + 1e-60) / np.sqrt(np.maximum(spread, 1e-60))


@compiled(inline="always")
def _exp(r: np.float32) -> np.float32:
    """exp on [-1, 1] to float32 precision. Unlike the library's, a Taylor polynomial vectorises."""
    value = np.float32(1 / 362880) * r + np.float32(1 / 40320)
    value = (value * r + np.float32(1 / 5040)) * r + np.float32(1 / 720)
    value = (value * r + np.float32(1 / 120)) * r + np.float32(1 / 24)
    value = (value * r + np.float32(1 / 6)) * r + np.float32(1 / 2)
    return (value * r + np.float32(1)) * r + np.float32(1)


@compiled(error_model="numpy", fastmath={"contract"})
def _score_draws(
    products: Float32Array,
    draws: IndexArray,
    trial_sum: FloatArray,
    trial_squares: FloatArray,
    n_values: int,
    pattern_mean: Float32Array,
    pattern_scale: Float32Array,
    bounds: IndexArray,
    labels: IndexArray,
    compared: NDArray[np.uint8],
    confounds: Float32Array,
    weights: FloatArray,
) -> FloatArray:
    """Score one time. `products` (site, class, trial) holds each site's part of the dot products."""
    _, n_classes, width = products.shape
    n_trials = len(labels)
    auc = np.empty(len(draws))
    odds = np.empty((n_classes, width), np.float32)
    flat_odds, flat_products = odds.reshape(-1), products.reshape(len(products), -1)
    total, scale, normaliser = np.zeros(width, np.float32), np.zeros(width, np.float32), np.empty(width, np.float32)
    mean_by_trial, scale_by_trial = np.zeros(width, np.float32), np.zeros(width, np.float32)

    for draw in range(len(draws)):
        flat_odds[:] = 0
        for site in draws[draw]:
            part = flat_products[site]
            for i in range(len(part)):
                flat_odds[i] += part[i]
        inverse_spread = _inverse_spread(trial_sum[draw], trial_squares[draw], n_values)
        for i in range(n_trials):
            total[i], scale[i] = trial_sum[draw, i], inverse_spread[i]

        for label in range(n_classes):
            for fold in range(len(bounds) - 1):
                mean_by_trial[bounds[fold] : bounds[fold + 1]] = pattern_mean[draw, fold, label]
                scale_by_trial[bounds[fold] : bounds[fold + 1]] = pattern_scale[draw, fold, label]
            row = odds[label]
            for i in range(width):
                row[i] = (row[i] - total[i] * mean_by_trial[i]) * scale_by_trial[i] * scale[i]
        if confounds.shape[1]:
            explained = (odds @ confounds @ confounds.T).reshape(-1)
            for i in range(len(explained)):
                flat_odds[i] -= explained[i]

        normaliser[:] = 0
        for label in range(n_classes):
            row = odds[label]
            for i in range(width):
                row[i] = _exp(row[i])
                normaliser[i] += row[i]
        for label in range(n_classes):
            row = odds[label]
            for i in range(width):
                row[i] /= normaliser[i]

        area = 0.0
        for trial in range(n_trials):
            row, counted, probability = odds[labels[trial]], compared[trial], odds[labels[trial], trial]
            half_wins = np.int32(0)
            for i in range(width):
                won = np.int32(np.int32(row[i] < probability) + np.int32(row[i] <= probability))
                half_wins = np.int32(half_wins + np.int32(won * counted[i]))
            area += half_wins * weights[trial]
        auc[draw] = area / 2
    return auc
