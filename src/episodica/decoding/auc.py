"""AUC among rival trials: of any evidence, and of pattern correlations over many draws of recording sites."""

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import Float32Array, FloatArray, IndexArray
from episodica.compiled import compiled
from episodica.decoding.ridge import distinct_rows

_LANES = 16  # trials are padded to whole vector registers
_PRODUCTS_AT_ONCE = 600_000  # keeps them in the processor's cache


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


class Matcher:
    """Held-out trials, ready to be matched with one set of class patterns after another.

    Parameters
    ----------
    activity : array of shape (n_trials, n_times, n_sites, n_features)
    folds : array of shape (n_trials,)
        The fold that held each trial out.
    rivals : array of shape (n_trials, n_trials)
        The trials among which each trial's "rest" is found. The default is all.
    confounds : array of shape (n_trials, n_confounds)
        Orthonormal columns, which are regressed out of the correlations. Regressing them out of the activity would
        mix the recalls of training words into the held-out trials.
    """

    def __init__(
        self,
        activity: NDArray[np.floating],
        folds: IndexArray,
        rivals: NDArray[np.bool_] | None = None,
        confounds: FloatArray | None = None,
    ) -> None:
        self._order = order = np.argsort(folds, kind="stable")
        self._folds, padding = folds[order], (0, -len(folds) % _LANES)
        self._rivals = True if rivals is None else rivals[order][:, order]
        basis = np.empty((len(order), 0)) if confounds is None else confounds[order]
        self._confounds = np.ascontiguousarray(np.pad(basis, (padding, (0, 0))), np.float32)
        by_site = np.pad(activity[order].transpose(1, 2, 3, 0), [(0, 0)] * 3 + [padding])
        self._values = np.ascontiguousarray(by_site, np.float32)
        self._sums = _sums(self._values)

    def auc(self, patterns: FloatArray, labels: IndexArray, draws: IndexArray) -> FloatArray:
        """Return the AUC at each time, averaged over `draws` (draw, site drawn).

        Each trial is correlated, over the features of the drawn sites, with each class's pattern (fold, class, site,
        feature) from its fold. A softmax turns the correlations into probabilities. The AUC is one class against the
        rest, with ties counting half, averaged over the classes that occur. A constant pattern has correlation 0.
        """
        (n_times, n_sites, n_features, width), (n_folds, n_classes) = self._values.shape, patterns.shape[:2]
        indices = [(self._folds, n_folds), (labels, n_classes), (draws, n_sites)]  # the compiled loop does not check
        in_range = all(((index >= 0) & (index < limit)).all() for index, limit in indices)
        if not in_range or patterns.shape[2:] != (n_sites, n_features) or len(labels) != len(self._folds):
            raise ValueError("activity, patterns, folds, labels and draws do not fit together")
        labels = labels[self._order]
        compared = (labels[:, None] != labels) & self._rivals
        if not (n_rivals := compared.sum(axis=1)).any():
            return np.full(n_times, np.nan)
        counts = np.bincount(labels, n_rivals > 0)
        n_pairs = np.maximum(counts[labels] * n_rivals * np.count_nonzero(counts), 1)
        weights = np.zeros((len(labels), width), np.float32)
        weights[:, : len(labels)] = compared / n_pairs[:, None]

        # Correlation ignores size, so a linear code of position has only two patterns: early and late.
        shapes = patterns / np.maximum(np.abs(patterns).max(axis=(2, 3), keepdims=True), 1e-300)
        kept, kind, copies = distinct_rows(shapes.astype(np.float32).swapaxes(0, 1).reshape(n_classes, -1))
        by_site = patterns[:, kept].transpose(0, 2, 1, 3).astype(np.float32, order="C")
        first, _, repeats = distinct_rows(draws := np.sort(draws))  # few sites have few sets
        bounds = np.searchsorted(self._folds, range(n_folds + 1))
        of_patterns = (_sums(patterns[:, kept].transpose(0, 2, 3, 1)), n_features, copies.astype(np.float32))
        of_trials = (bounds, kind[labels], weights, self._confounds)

        step = min(max(_PRODUCTS_AT_ONCE // (n_sites * len(kept) * width), 1), n_times)
        products, auc = _aligned_zeros(step * (n_sites + 1), len(kept), width), []
        products = products.reshape(step, -1, len(kept), width)
        for start in range(0, n_times, step):
            values, sums = self._values[start : start + step], self._sums[start : start + step]
            for fold, trials in enumerate(map(slice, bounds, bounds[1:])):
                np.matmul(by_site[fold], values[..., trials], out=products[: len(values), :-1, :, trials])
            auc.append(repeats @ _score_draws(products, draws[first], sums, *of_patterns, *of_trials))
        return np.concatenate(auc) / len(draws)


@compiled()
def _aligned_zeros(count: int, rows: int, width: int) -> Float32Array:
    """Return zeros whose rows begin where a vector register does, which makes loading them twice as quick."""
    room = np.zeros(count * rows * width + _LANES, np.float32)
    start = np.int64(-np.int64(room.ctypes.data) % (4 * _LANES) // 4)
    return room[start : start + count * rows * width].reshape(count, rows, width)


def _sums(values: NDArray[np.floating]) -> FloatArray:
    """Sum `values` (row, site, feature, column) and their squares over features: shape (row, site, 2, column)."""
    sums = [values.sum(axis=2, dtype=float), np.einsum("rsfc,rsfc->rsc", values, values, dtype=float)]
    return np.ascontiguousarray(np.stack(sums, axis=2))


@compiled(error_model="numpy", inline="always")
def _moments(sums: FloatArray, row: int, sites: IndexArray, n_values: int, both: FloatArray) -> None:
    """Put in `both` each column's sum over the sites, and 1 / |v - mean(v)|, which is 0 where v is constant."""
    for part in range(2):
        for i in range(both.shape[1]):
            both[part, i] = 0
        for site in sites:
            for i in range(both.shape[1]):
                both[part, i] += sums[row, np.uint64(site), part, i]
    for i in range(both.shape[1]):
        spread = both[1, i] - both[0, i] * both[0, i] / n_values
        both[1, i] = (spread > 1e-12 * both[1, i] + 1e-60) / np.sqrt(max(spread, 1e-60))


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
    trial_sums: FloatArray,
    pattern_sums: FloatArray,
    n_features: int,
    copies: Float32Array,
    bounds: IndexArray,
    labels: IndexArray,
    weights: Float32Array,
    confounds: Float32Array,
) -> FloatArray:
    """Return the AUC (draw, time). `products` (time, site, class, trial) holds each site's part of the dot products.

    Its last site is all 0. A class stands for its number of `copies`, and each pair of trials has its `weights`.
    The loops are short, so they index whole arrays: making a view of a row would cost as much as the row's work.
    """
    (n_times, n_sites, n_classes, width), n_values = products.shape, draws.shape[1] * n_features
    auc, room, rows = (
        np.empty((len(draws), len(trial_sums))),
        _aligned_zeros(4, n_classes, width),
        _aligned_zeros(4, 1, width),
    )
    odds, mean, scale, explained = room[0], room[1], room[2], room[3]
    total, trial_scale, normaliser, lead = rows[0, 0], rows[1, 0], rows[2, 0], rows[3, 0]
    loadings, by_confound = np.empty((n_classes, confounds.shape[1]), np.float32), confounds.T.copy()
    flat_odds, parts = odds.reshape(-1), products.reshape(n_times, n_sites, -1)
    of_trial, of_pattern = np.empty((2, width)), np.empty((2, n_classes))
    fives = np.full(draws.shape[1] + 4, n_sites - 1, np.uint64)

    for draw, sites in enumerate(draws):
        fives[: len(sites)] = sites
        for fold in range(len(bounds) - 1):
            _moments(pattern_sums, fold, sites, n_values, of_pattern)
            for label in range(n_classes):
                own_mean, own_scale = of_pattern[0, label] / n_values, of_pattern[1, label]
                for i in range(np.uint64(bounds[fold]), np.uint64(bounds[fold + 1])):
                    mean[label, i], scale[label, i] = own_mean, own_scale
        for time in range(len(trial_sums)):
            flat_odds[:] = 0
            for k in range(0, len(sites), 5):
                a, b, c, d, e = fives[k], fives[k + 1], fives[k + 2], fives[k + 3], fives[k + 4]
                for i in range(len(flat_odds)):
                    three = parts[time, a, i] + parts[time, b, i] + parts[time, c, i]
                    flat_odds[i] += three + parts[time, d, i] + parts[time, e, i]
            _moments(trial_sums, time, sites, n_values, of_trial)
            for i in range(width):
                total[i], trial_scale[i], normaliser[i], lead[i] = of_trial[0, i], of_trial[1, i], 0, 0
            for label in range(n_classes):
                for i in range(width):
                    odds[label, i] = (odds[label, i] - total[i] * mean[label, i]) * scale[label, i] * trial_scale[i]
            if confounds.shape[1]:
                np.dot(np.dot(odds, confounds, loadings), by_confound, explained)
                odds -= explained

            for i in range(len(flat_odds)):
                flat_odds[i] = _exp(flat_odds[i])
            for label in range(n_classes):
                share = copies[label]
                for i in range(width):
                    normaliser[i] += share * odds[label, i]
            for label in range(n_classes):
                for i in range(width):
                    odds[label, i] /= normaliser[i]

            for trial in range(len(labels)):
                own = np.uint64(labels[trial])
                probability = odds[own, trial]
                for i in range(width):
                    weight, rival = weights[trial, i], odds[own, i]
                    lead[i] += weight if rival < probability else -weight if rival > probability else np.float32(0)
            auc[draw, time] = 0.5 + np.float64(lead.sum()) / 2
    return auc
