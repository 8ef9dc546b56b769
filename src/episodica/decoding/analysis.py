"""One subject, from activity and events to tables of AUC. It serves patients and simulated networks alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from episodica.arrays import FloatArray, IndexArray
from episodica.decoding.auc import Matcher, draw_sites
from episodica.decoding.models import MODELS, SCHEMES, Folds, Model, Scheme, class_labels, class_patterns
from episodica.decoding.ridge import row_space
from episodica.decoding.settings import ModelSettings
from episodica.decoding.speech import Speech
from episodica.decoding.trials import Words
from episodica.errors import InputError
from episodica.stats.permutation import family_p

MIN_LISTS = 4
_MIN_DEGREES_OF_FREEDOM = 3
KEYS = ["network", "model", "folds"]
COLUMNS = {
    "encoding": [*KEYS, "auc", "baseline", "p_permutation", "n_trials", "n_classes", "n_sites"],
    "reinstatement": [
        *KEYS,
        "time_ms",
        "auc",
        "auc_unsmoothed",
        "baseline",
        "n_trials",
        "n_classes",
        "n_sites",
        "p_permutation",
    ],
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

    rows: dict[str, list[dict[str, object]]] = {name: [] for name in COLUMNS}
    for model, scheme in product(MODELS, SCHEMES):
        labels = class_labels(words, model)
        if len(np.unique(labels)) < 2:
            continue
        recalls = _recalls(recalled, speech, model, scheme, settings)
        decoders = {name: _Decoder(own, folds[scheme].outer, recalls) for name, own in signals[scheme].items()}
        fitted = _fit(signals[scheme], [words, *permuted], model, folds[scheme], settings)
        patterns = next(fitted)
        null: dict[str, list[FloatArray]] = {name: [] for name in networks}
        for shuffled, by_network in zip(permuted, fitted, strict=True):
            for name, decoder in decoders.items():
                few = _draw(_sites(networks[name]), settings, baseline_rng, draws=draws_per_permutation)
                null[name].append(decoder.auc(by_network[name], class_labels(shuffled, model), few))

        for name, decoder in decoders.items():
            key = {"network": name, "model": model, "folds": scheme, "n_sites": len(_sites(networks[name]))}
            auc = decoder.auc(patterns[name], labels, draws[name])
            chance = np.array(null[name] or [auc * np.nan])
            p = (1 + np.sum(chance[:, 0] >= auc[0])) / (1 + len(chance)) if permuted else np.nan
            rows["encoding"].append(
                key | {"auc": auc[0], "baseline": chance[:, 0].mean(), "p_permutation": p} | _counts(labels)
            )
            if np.isfinite(auc[1:]).all():
                smooth, baseline = (_smooth(series[1:], times, settings) for series in (auc, chance.mean(axis=0)))
                key |= _counts(labels[recalls.words])
                courses = np.array([_smooth(series[1:], times, settings) for series in (auc, *chance)])
                by_time = family_p(courses) if permuted else smooth * np.nan
                rows["reinstatement"] += [
                    key
                    | {"time_ms": time, "auc": smooth[i], "auc_unsmoothed": auc[1 + i], "baseline": baseline[i]}
                    | {"p_permutation": by_time[i]}
                    for i, time in enumerate(times)
                ]
            for control, level, sites in controls[name]:
                auc = decoder.auc(patterns[name], labels, sites)
                rows["controls"] += [
                    key | {"control": control, "level": level, "phase": phase, "auc": value}
                    for phase, value in [("encoding", auc[0]), ("recall", auc[1:].mean())]
                    if np.isfinite(value)
                ]
                if np.isfinite(auc[1:]).all():
                    course = zip(times, _smooth(auc[1:], times, settings), strict=True)
                    named = key | {"control": control, "level": level}
                    rows["control_courses"] += [named | {"time_ms": time, "auc": value} for time, value in course]
    return {name: pd.DataFrame(rows[name], columns=columns) for name, columns in COLUMNS.items()}


@dataclass(frozen=True)
class _Recalls:
    """The recalls that one model decodes, their words, and the controls for `Matcher`."""

    rows: IndexArray
    words: IndexArray
    rivals: NDArray[np.bool_] | None = None
    confounds: FloatArray | None = None


def _recalls(recalled: IndexArray, speech: Speech, model: Model, scheme: Scheme, settings: ModelSettings) -> _Recalls:
    rows, rivals, confounds = np.arange(len(recalled)), None, None
    if scheme == "list" and model == "content":
        rows, rivals = speech.fresh_categories()
    elif scheme == "list" and len(rows):
        confounds = row_space(speech.position_confounds(indicators=settings.position_coding == "indicators").T)
        if len(rows) - confounds.shape[1] < _MIN_DEGREES_OF_FREEDOM:
            rows = rows[:0]
    if len(rows) < settings.min_recalls:
        return _Recalls(rows[:0], recalled[:0])
    return _Recalls(rows, recalled[rows], rivals, confounds)


class _Decoder:
    def __init__(self, activity: Activity, folds: IndexArray, recalls: _Recalls) -> None:
        self._study, self._words = Matcher(activity.encoding[:, None], folds), recalls.words
        self._recall = Matcher(activity.recall[recalls.rows], folds[recalls.words], recalls.rivals, recalls.confounds)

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
    return weights @ series / weights.sum(axis=1)


def require_lists(n_lists: int) -> None:
    """Stop unless there are enough lists to hold some out."""
    if n_lists < MIN_LISTS:
        raise InputError(f"cross-validation over lists needs at least {MIN_LISTS} lists")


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
