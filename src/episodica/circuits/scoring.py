"""How a layer's activity becomes a score or an answer. Activity and patterns are (trials, units), unless noted."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from episodica.arrays import Float32Array as Floats
from episodica.arrays import FloatArray, IndexArray

ERROR_LIMIT = 0.34


def detection(words: Floats, recalled: Floats) -> dict[str, FloatArray]:
    """Return the hit rate, false-alarm rate and d′ of each word's units.

    d′ uses the log-linear correction, (count + 0.5) / (n + 1), since rates of 0 and 1 are common.
    """
    word = words > 0
    hits, false_alarms = (word & (recalled >= 0.5)).sum(axis=1), (~word & (recalled > 0.5)).sum(axis=1)
    on, off = word.sum(axis=1), (~word).sum(axis=1)
    return {
        "hit_rate": hits / np.maximum(on, 1),
        "false_alarm_rate": false_alarms / np.maximum(off, 1),
        "dprime": ndtri((hits + 0.5) / (on + 1)) - ndtri((false_alarms + 0.5) / (off + 1)),
    }


def completed(items: Floats, recalled: Floats, cued: Floats) -> NDArray[np.bool_]:
    """Tell whether the miss and false-alarm rates are both below 0.34, as Zheng et al. (2022) do.

    Misses are counted among the item's units that were not `cued`.
    """
    on = items > 0
    missing = on & (cued < 0.5)
    misses = (missing & (recalled < 0.5)).sum(axis=1) / np.maximum(missing.sum(axis=1), 1)
    false_alarms = (~on & (recalled > 0.5)).sum(axis=1) / (~on).sum(axis=1)
    return (misses < ERROR_LIMIT) & (false_alarms < ERROR_LIMIT)


def squared_error(words: Floats, recalled: Floats) -> Floats:
    """Return the sum of the squares of those errors that are 0.5 or more, as Emergent does."""
    errors = words - recalled
    return (errors**2 * (abs(errors) >= 0.5)).sum(axis=1)


def match(items: Floats, recalled: Floats) -> Floats:
    """Return the activity of an item's units less that of the others in its pools, over its number of units.

    Both arrays are (trials, pools, units). This is the recall score of Norman and O'Reilly (2003).
    """
    on = items > 0
    signs = np.where(on, 1, -1) * on.any(axis=2, keepdims=True)
    return (signs * recalled).sum(axis=(1, 2)) / np.maximum(on.sum(axis=(1, 2)), 1)


def best_match(
    words: Floats, recalled: Floats, wanted: Floats
) -> tuple[IndexArray, NDArray[np.floating], NDArray[np.floating]]:
    """Return each trial's nearest word, its match, and that of the `wanted` pattern.

    A match is the cosine, but less if the activity is weaker than the word, so that a silent layer says nothing.
    """

    def matches(overlaps: Floats, lengths: Floats, active: Floats) -> NDArray[np.floating]:
        return overlaps / np.maximum(lengths * np.maximum(active, lengths), 1e-12)

    lengths, active = np.linalg.norm(words, axis=1), np.linalg.norm(recalled, axis=1)
    best = np.concatenate(
        [
            matches(recalled[at : at + 500] @ words.T, lengths, active[at : at + 500, None]).argmax(axis=1)
            for at in range(0, len(recalled), 500)
        ]
    )
    near, own = (
        matches((recalled * one).sum(axis=1), np.linalg.norm(one, axis=1), active) for one in (words[best], wanted)
    )
    return best, near, own


def evidence(recalled: Floats, words: Floats, options: IndexArray) -> Floats:
    """Return each option's evidence, (trials, options): the mean recalled activity of the units of its word.

    An option of -1 is not on offer, and gets minus infinity.
    """
    offered = words[options]
    means = np.einsum("tu,tou->to", recalled, offered) / np.maximum(offered.sum(axis=2), 1e-12)
    return np.where(options >= 0, means, -np.inf)


def decide(noisy_evidence: NDArray[np.floating], criteria: tuple[float, ...]) -> tuple[IndexArray, IndexArray]:
    """Return the place of the option with most evidence, and a rating from 1 up for its lead over the next."""
    second, first = np.sort(noisy_evidence, axis=1)[:, -2:].T
    return noisy_evidence.argmax(axis=1), 1 + np.digitize(first - second, criteria)


def nearest(words: Floats, recalled: Floats) -> tuple[int, float]:
    """Return the word that is most like one trial's activity, and the cosine between the two."""
    overlap = words @ recalled
    word = int(overlap.argmax())
    lengths = float(np.sqrt(recalled @ recalled * words[word].sum()))
    return word, float(overlap[word]) / lengths if lengths > 0 else 0.0
