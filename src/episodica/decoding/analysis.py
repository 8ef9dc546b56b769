"""The preset of Kragel et al.: their encoding models, with the controls and tests that any target gets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from episodica.arrays import FloatArray, IndexArray
from episodica.decoding.auc import Matcher, draw_sites
from episodica.decoding.heldout import Probes
from episodica.decoding.models import MODELS, SCHEMES, Folds, Model, class_labels, class_patterns
from episodica.decoding.retrieval import controlled
from episodica.decoding.settings import ModelSettings
from episodica.decoding.speech import Speech
from episodica.decoding.targets import COUNTS, KEYS, TESTED, Part, as_tables, tested
from episodica.decoding.trials import Words, require_lists
from episodica.errors import InputError

COLUMNS = {
    "encoding": [*KEYS, *TESTED, *COUNTS],
    "reinstatement": [*KEYS, "time_ms", "auc", "auc_unsmoothed", "baseline", *COUNTS, "p_permutation"],
    "controls": [*KEYS, "control", "level", "phase", "auc"],
    "control_courses": [*KEYS, "control", "level", "time_ms", "auc"],
}


@dataclass(frozen=True)
class Activity:
    """What one network did, standardised (see `episodica.decoding.trials.standardise`)."""

    encoding: NDArray[np.floating]
    """Shape (word, site, feature)."""
    recall: NDArray[np.floating]
    """Shape (recall, time, site, feature)."""
    suspect: NDArray[np.bool_] | None = None
    """Sites, such as epileptic ones, that a control leaves out. None skips that control."""


def decode_subject(
    networks: Mapping[str, Activity],
    words: Words,
    recalled: ArrayLike,
    times_ms: ArrayLike,
    settings: ModelSettings | None = None,
    *,
    speech: Speech | None = None,
    published: Mapping[str, Activity] | None = None,
    seed: int = 0,
) -> dict[str, pd.DataFrame]:
    """Decode category (content) and study position (context) from each network, at study and before recall.

    `recalled` gives, for each recall, its index in `words`; it is decoded by the model that did not see that word
    studied. `times_ms` labels the evenly spaced times of `Activity.recall`. Returns the tables `encoding`,
    `reinstatement`, `controls` and `control_courses`.

    Rows with `folds` "list" hold out whole lists, and control for the echo of earlier words and for drift during
    recall. They take what was said, and when, from `speech`; without it, `recalled` must be in the order of speech.
    Rows with `folds` "word" are the published analysis, which uses the activity in `published` if that is given.
    """
    settings = settings or ModelSettings()
    recalled, times = np.asarray(recalled, np.intp), np.asarray(times_ms)
    signals = {"list": networks, "word": published or networks}
    for signal in signals.values():
        _check(signal, words, recalled, len(times), settings)
    speech = speech or Speech.of_recalls(words, recalled)
    if len(speech.decoded) != len(recalled):
        raise InputError(f"speech marks {len(speech.decoded)} recalls as decoded, but there are {len(recalled)}")
    # Separate streams, so that asking for more of one thing leaves the others as they were.
    fold_rng, label_rng, draw_rng, baseline_rng, control_rng = np.random.default_rng(seed).spawn(5)
    folds = {scheme: Folds.draw(words, scheme, settings, fold_rng) for scheme in SCHEMES}
    permuted = [words.permuted(label_rng) for _ in range(settings.permutations)]
    draws_per_permutation = -(-settings.draws // max(settings.permutations, 1))
    draws = {name: _draw(_sites(activity), settings, draw_rng) for name, activity in networks.items()}
    controls = {name: list(_controls(activity, settings, control_rng)) for name, activity in networks.items()}

    parts: list[Part] = []
    smooth = partial(_smooth, times=times, settings=settings)
    for model, scheme in product(MODELS, SCHEMES):
        labels = class_labels(words, model)
        if len(np.unique(labels)) < 2:
            continue
        probes = Probes.of(np.arange(len(recalled)), recalled)
        if scheme == "list":
            indicators = settings.position_coding == "indicators"
            probes = controlled(probes, speech, classes=model == "content", indicators=indicators)
        if len(probes.rows) < settings.min_recalls:
            probes = Probes.of(recalled[:0], recalled[:0])
        decoders = {name: _Decoder(own, folds[scheme].outer, probes) for name, own in signals[scheme].items()}
        fitted = _fit(signals[scheme], [words, *permuted], model, folds[scheme], settings)
        patterns = next(fitted)
        found = {name: [decoder.auc(patterns[name], labels, draws[name])] for name, decoder in decoders.items()}
        for shuffled, by_network in zip(permuted, fitted, strict=True):
            for name, decoder in decoders.items():
                few = _draw(_sites(networks[name]), settings, baseline_rng, draws=draws_per_permutation)
                found[name].append(decoder.auc(by_network[name], class_labels(shuffled, model), few))

        for name, decoder in decoders.items():
            key = {"network": name, "model": model, "folds": scheme, "n_sites": len(_sites(networks[name]))}
            study, recall = np.split(np.array(found[name]), [1], axis=1)
            parts.append(("encoding", key | _counts(labels) | tested(study)))
            if before_recall := np.isfinite(recall[0]).all():
                course = {"time_ms": times, "auc_unsmoothed": recall[0]} | tested(smooth(recall))
                parts.append(("reinstatement", key | _counts(labels[probes.studied]) | course))
            for control, level, sites in controls[name]:
                auc, named = decoder.auc(patterns[name], labels, sites), key | {"control": control, "level": level}
                parts.append(("controls", named | {"phase": "encoding", "auc": auc[:1]}))
                if before_recall:
                    parts.append(("controls", named | {"phase": "recall", "auc": [auc[1:].mean()]}))
                    parts.append(("control_courses", named | {"time_ms": times, "auc": smooth(auc[1:])}))
    return as_tables(parts, COLUMNS)


class _Decoder:
    def __init__(self, activity: Activity, folds: IndexArray, probes: Probes) -> None:
        self._study, self._words = Matcher(activity.encoding[:, None], folds), probes.studied
        self._recall = Matcher(activity.recall[probes.rows], folds[probes.studied], probes.rivals, probes.confounds)

    def auc(self, patterns: FloatArray, labels: IndexArray, draws: IndexArray) -> FloatArray:
        """Return the mean AUC at study, followed by that at each time before recall."""
        phases = [(self._study, labels), (self._recall, labels[self._words])]
        return np.hstack([matcher.auc(patterns, own, draws) for matcher, own in phases])


def _fit(
    networks: Mapping[str, Activity], labellings: list[Words], model: Model, folds: Folds, settings: ModelSettings
) -> Iterator[dict[str, FloatArray]]:
    """Yield each labelling's patterns. Features are fitted apart, so one fit serves all networks and all draws."""
    flat = [activity.encoding.reshape(len(activity.encoding), -1) for activity in networks.values()]
    for patterns in class_patterns(labellings, model, np.hstack(flat, dtype=float), folds, settings):
        parts = np.split(patterns, np.cumsum([part.shape[1] for part in flat])[:-1], axis=2)
        yield {
            name: part.reshape(*part.shape[:2], *own.encoding.shape[1:])
            for (name, own), part in zip(networks.items(), parts, strict=True)
        }


def _sites(activity: Activity) -> IndexArray:
    return np.arange(activity.encoding.shape[1])


def _draw(
    sites: IndexArray, settings: ModelSettings, rng: np.random.Generator, size: int = 0, draws: int = 0
) -> IndexArray:
    size, draws = size or settings.sites_per_draw, draws or settings.draws
    return sites[draw_sites(len(sites), size, draws, rng, replace=settings.draw_with_replacement)]


def _controls(
    activity: Activity, settings: ModelSettings, rng: np.random.Generator
) -> Iterator[tuple[str, int, IndexArray]]:
    """Yield each control's name, level and draws of sites."""
    sites = _sites(activity)
    for count in sorted(set(settings.site_counts)):
        if count <= len(sites):
            yield "sites", count, _draw(sites, settings, rng, count, settings.control_draws)
    if activity.suspect is not None and activity.suspect.any() and (~activity.suspect).sum() >= settings.sites_per_draw:
        yield "without_suspect", 0, _draw(sites, settings, rng)
        yield "without_suspect", 1, _draw(sites[~activity.suspect], settings, rng)


def _counts(labels: IndexArray) -> dict[str, object]:
    return {"n_trials": len(labels), "n_classes": len(np.unique(labels))}


def _smooth(series: FloatArray, times: NDArray[np.floating], settings: ModelSettings) -> FloatArray:
    """Smooth with a Gaussian, whose weights are renormalised where it overhangs the ends."""
    if not settings.smoothing_ms:
        return series
    weights = 0.5 ** ((2 * (times[:, None] - times) / settings.smoothing_ms) ** 2)
    return series @ weights / weights.sum(axis=1)


def _check(
    networks: Mapping[str, Activity], words: Words, recalled: IndexArray, n_times: int, settings: ModelSettings
) -> None:
    require_lists(len(np.unique(words.list_id)))
    if ((recalled < 0) | (recalled >= len(words))).any():
        raise InputError("a recall points to no studied word")
    for name, activity in networks.items():
        sites = activity.encoding.shape[1:]
        expected = (len(words), *sites), (len(recalled), n_times, *sites)
        if len(sites) != 2 or (activity.encoding.shape, activity.recall.shape) != expected:
            raise InputError(
                f"{name} has activity of shapes {activity.encoding.shape} and {activity.recall.shape}, but "
                f"({len(words)}, sites, features) and ({len(recalled)}, {n_times}, sites, features) were expected"
            )
        if sites[0] < settings.sites_per_draw:
            raise InputError(f"{name} has {sites[0]} sites, fewer than the {settings.sites_per_draw} of a draw")
        if not (np.isfinite(activity.encoding).all() and np.isfinite(activity.recall).all()):
            raise InputError(f"{name} has activity that is not a finite number")
