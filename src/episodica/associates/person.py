"""One person's trials as the arrays that the forward model runs on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

import numpy as np
import pandas as pd

from episodica.associates.forward import CHOSEN, CONFIDENCE, LEARNS, OFFERED, REWARD, TARGET, TEST, TRIAL_ROWS
from episodica.associates.trials import option_columns

StudyConfidence = Literal["mean_test", "rated", "zero"]
_VECTOR = 8


@dataclass(frozen=True)
class Person:
    """A person's items, reduced to the distinct histories among them.

    Each item numbers its options so that the target is 0, followed by the person's own earlier choices. Items
    with the same history then have the same numbers, and are computed once.
    """

    cues: list[str]
    """Sorted, so that nothing depends on the order of rows."""
    words: list[list[str]]
    """Each item's options, by number."""
    history: np.ndarray
    """(item,): which of the distinct histories each item has."""
    rows: np.ndarray
    """(row, option, history): each practice trial's rows, the evidence, and each final test's options on offer."""
    n_trials: int
    finals: np.ndarray
    """(final-test trial, 4): its item, its set of options, the option chosen (-1 if missed), its place in the table."""

    @property
    def n_option_sets(self) -> int:
        return len(self.rows) - self.n_trials * TRIAL_ROWS - 1

    def picks(self, items: np.ndarray | None = None, choices: np.ndarray | None = None) -> np.ndarray:
        """Return where in the forward model's probabilities the final choices lie, for the items in a mask."""
        item, option_set, chosen, _ = self.finals.T
        chosen = chosen if choices is None else choices
        _, n_options, n_histories = self.rows.shape
        answered = chosen >= 0 if items is None else (chosen >= 0) & items[item]
        return ((option_set * n_options + chosen) * n_histories + self.history[item])[answered]

    def with_picks(self, picks: np.ndarray | None) -> "Person":
        """Return a person whose final choices are `picks`, if given. Items with one history stand for one another."""
        if picks is None:
            return self
        option_set, chosen, history = np.unravel_index(picks, (self.n_option_sets, *self.rows.shape[1:]))
        item = np.unique(self.history, return_index=True)[1][history]
        return replace(self, finals=np.column_stack([item, option_set, chosen, np.full(len(item), -1)]))


def encode(trials: pd.DataFrame, study_confidence: StudyConfidence = "mean_test") -> Person:
    """Return the arrays for one person's rows of a table from `read_trials` or `prepare_trials`.

    An item's evidence is the confidence-weighted sum of its pre-test choice and its first practice choice.
    """
    stage, cue = trials["stage"].to_numpy(object), trials["cue"].to_numpy(object)
    words = np.column_stack([trials[name].to_numpy(object) for name in ("target", "choice", *option_columns(trials))])
    practice, final = stage == "practice", stage == "final"
    study = practice & (trials["condition"].to_numpy(object) == "study")
    answered = pd.notna(words[:, 1])
    confidence = _confidence(trials["confidence"].to_numpy(float), stage, study, answered, study_confidence)

    item, cues = pd.factorize(cue, sort=True)
    numbers, by_number = _number_words(words, item, final)
    chosen, n_options = numbers[:, 1], numbers.max() + 1
    offered = np.zeros((len(trials), n_options + 1))  # gaps go to a spare last column
    np.put_along_axis(offered, numbers, 1, axis=1)
    offered = offered[:, :-1]
    picked = chosen[:, None] == np.arange(n_options)

    turn = _count_within(item[practice])
    n_trials = int(turn.max(initial=-1)) + 1
    steps = np.zeros((len(cues), n_trials, TRIAL_ROWS, n_options))
    step = np.zeros((practice.sum(), TRIAL_ROWS, n_options))
    step[:, TARGET, 0] = 1
    step[:, CHOSEN] = picked[practice]
    step[:, REWARD] = (chosen[practice] == 0)[:, None]
    step[:, TEST] = ~study[practice, None]
    step[:, CONFIDENCE] = confidence[practice, None]
    step[:, OFFERED] = offered[practice]
    # A test without feedback reveals nothing, so no rule applies to it.
    step[:, LEARNS] = offered[practice] * (study | (trials["feedback"].to_numpy(float) == 1))[practice, None]
    steps[item[practice], turn] = step

    evidence = np.zeros((len(cues), 1, n_options))
    before_learning = np.r_[np.flatnonzero(stage == "pretest"), np.flatnonzero(practice)[turn == 0]]
    np.add.at(evidence[:, 0], item[before_learning], confidence[before_learning, None] * picked[before_learning])

    sets: list[dict[bytes, int]] = [{} for _ in cues]
    places = np.flatnonzero(final)
    places = places[np.argsort(item[places], kind="stable")]
    option_set = np.array([sets[item[r]].setdefault(offered[r].tobytes(), len(sets[item[r]])) for r in places], int)
    masks = np.zeros((len(cues), option_set.max(initial=0) + 1, n_options))
    masks[item[places], option_set] = offered[places]

    rows = np.concatenate([steps.reshape(len(cues), -1, n_options), evidence, masks], axis=1)
    distinct: dict[bytes, int] = {}
    history = np.array([distinct.setdefault(one.tobytes(), len(distinct)) for one in rows])
    examples = np.unique(history, return_index=True)[1]
    examples = np.resize(examples, -(-len(examples) // _VECTOR) * _VECTOR)  # whole vectors leave no scalar remainder
    finals = np.column_stack([item[places], option_set, chosen[places], places])
    return Person(cues.tolist(), by_number, history, rows[examples].transpose(1, 2, 0), n_trials, finals)


ENCODERS = {policy: partial(encode, study_confidence=policy) for policy in get_args(StudyConfidence)}
"""One function for each policy, so that the models of a study share what it makes."""


def _number_words(words: np.ndarray, item: np.ndarray, final: np.ndarray) -> tuple[np.ndarray, list[list[str]]]:
    """Return each word's number within its item (-1 for a gap), and each item's words by number.

    A row of `words` has a trial's target, choice and options. The target is 0, then come the earlier choices, and then
    the other options, those of one trial in alphabetical order.
    """
    codes, vocabulary = pd.factorize(words.ravel(), sort=True)
    codes = codes.reshape(words.shape)
    keys = np.where(codes >= 0, item[:, None] * len(vocabulary) + codes, -1)
    met = np.concatenate([keys[:, 0], keys[~final, 1], np.sort(keys[:, 2:]).ravel()])
    known = pd.unique(met[met >= 0])
    owner, code = np.divmod(known, len(vocabulary))
    by_number: list[list[str]] = [[] for _ in range(item.max() + 1)]
    for index, word in zip(owner.tolist(), vocabulary[code], strict=True):
        by_number[index].append(word)
    numbers = np.append(_count_within(owner), -1)[pd.Index(known).get_indexer(pd.Index(keys.ravel()))]
    return numbers.reshape(words.shape), by_number


def _confidence(
    rated: np.ndarray, stage: np.ndarray, study: np.ndarray, answered: np.ndarray, policy: StudyConfidence
) -> np.ndarray:
    """Return each trial's confidence: 0 without a choice, and the person's mean for a choice without a rating."""
    confidence = np.where(answered, rated, 0.0)
    known = answered & ~np.isnan(rated)
    for group in (stage == "pretest", (stage == "practice") & ~study):
        mean = np.sort(rated[group & known]).mean() if (group & known).any() else 0.0
        confidence[group & answered & ~known] = mean
    # The mean is now that of the practice tests.
    confidence[study & ~known if policy == "rated" else study] = 0.0 if policy == "zero" else mean
    return confidence


def _count_within(groups: np.ndarray) -> np.ndarray:
    """Return how many times each element's value came before it."""
    order = np.argsort(groups, kind="stable")
    counts = np.empty(len(groups), int)
    counts[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return counts
