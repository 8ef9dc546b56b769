"""One person's trials as the arrays that the forward model runs on."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from episodica.associates.forward import CHOSEN, CONFIDENCE, LEARNS, OFFERED, REWARD, SLIP, TARGET, TEST, TRIAL_ROWS
from episodica.associates.models import BASELINES
from episodica.associates.trials import option_columns

StudyConfidence = Literal["mean_test", "rated", "zero"]
DELAY = "relative delay"
"""The column of each final test's delay, as a share of the study's longest."""
CELL = "cell of {}"
"""The columns that number each final test's cell in a baseline."""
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
    delays: np.ndarray
    """(set of options, history): the delay of each final test, from 0 to 1."""
    recall: bool = False
    """Whether answers are only right (option 0) or wrong (1), as the recall readout takes them."""
    cells: dict[str, np.ndarray] = field(default_factory=dict)
    """Each final-test trial's cell, by the baseline's name."""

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

    def item_means(self, values: np.ndarray) -> np.ndarray:
        """Return each item's mean of a value per final-test trial; NaN for an item that has none."""
        item, n_items = self.finals[:, 0], len(self.cues)
        tests = np.bincount(item, minlength=n_items)
        return np.bincount(item, values, n_items) / np.where(tests > 0, tests, np.nan)

    def offered(self) -> np.ndarray:
        """Return which options were on offer, shape (final-test trial, option)."""
        return self.rows[-self.n_option_sets :][self.finals[:, 1], :, self.history[self.finals[:, 0]]] > 0

    def answering(self, probabilities: np.ndarray, rng: np.random.Generator) -> "Person":
        """Return the person with final choices drawn from `probabilities`. Missed trials stay missed."""
        finals = self.finals.copy()
        finals[:, 2] = np.where(finals[:, 2] >= 0, draw_options(probabilities, rng), -1)
        return replace(self, finals=finals)

    def tabulate(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the `table` that was encoded, with this person's final choices. A failed recall is left empty."""
        choice, correct = table["choice"].to_numpy(object, copy=True), table["correct"].to_numpy(float, copy=True)
        for item, _, chosen, place in self.finals[self.finals[:, 2] >= 0].tolist():
            choice[place], correct[place] = self.words[item][chosen], chosen == 0
        return table.assign(choice=pd.Series(choice, table.index, "str"), correct=correct)

    def learning_from_retrieval(self) -> np.ndarray:
        """Return `rows` as if each test without feedback had shown the answer that was given, if there was one."""
        rows = self.rows.copy()
        for trial in rows[: self.n_trials * TRIAL_ROWS].reshape(self.n_trials, TRIAL_ROWS, *rows.shape[1:]):
            unaided = ~trial[LEARNS].any(axis=0) & trial[CHOSEN].any(axis=0)
            for row, value in ((TARGET, trial[CHOSEN]), (REWARD, 1.0), (LEARNS, trial[OFFERED])):
                trial[row] = np.where(unaided, value, trial[row])
        return rows

    def with_picks(self, picks: np.ndarray | None) -> "Person":
        """Return a person whose final choices are `picks`, if given. Items with one history stand for one another."""
        if picks is None:
            return self
        option_set, chosen, history = np.unravel_index(picks, (self.n_option_sets, *self.rows.shape[1:]))
        item = np.unique(self.history, return_index=True)[1][history]
        return replace(self, finals=np.column_stack([item, option_set, chosen, np.full(len(item), -1)]))


def draw_options(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return an option number for each row of `probabilities`."""
    cumulative = probabilities.cumsum(axis=1)
    return (rng.random((len(cumulative), 1)) * cumulative[:, -1:] >= cumulative).sum(axis=1)


def encode(trials: pd.DataFrame, study_confidence: StudyConfidence = "mean_test", *, recall: bool = False) -> Person:
    """Return the arrays for one person's rows of a table from `read_trials` or `prepare_trials`.

    An item's evidence is the confidence-weighted sum of its pre-test choice and its first practice choice. For the
    `recall` readout, the latter is the person's mean for an item whose practice did not begin with a test.
    """
    stage, cue = trials["stage"].to_numpy(object), trials["cue"].to_numpy(object)
    words = np.column_stack([trials[name].to_numpy(object) for name in ("target", "choice", *option_columns(trials))])
    practice, final = stage == "practice", stage == "final"
    study = practice & (trials["condition"].to_numpy(object) == "study")
    correct = trials["correct"].to_numpy(float)
    answered = ~np.isnan(correct) if recall else pd.notna(words[:, 1])
    confidence = _confidence(trials["confidence"].to_numpy(float), stage, study, answered, study_confidence)

    item, cues = pd.factorize(cue, sort=True)
    chosen, offered, by_number = _right_or_wrong(words, item, correct) if recall else _options(words, item, final)
    n_options = offered.shape[1]
    picked = chosen[:, None] == np.arange(n_options)
    if recall:
        picked[:, 1] &= pd.notna(words[:, 1])  # an empty answer is wrong, but nothing was retrieved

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
    # A test without feedback reveals nothing, so no rule applies to it unless it learns from what was retrieved.
    step[:, LEARNS] = offered[practice] * (study | (trials["feedback"].to_numpy(float) == 1))[practice, None]
    steps[item[practice], turn] = step

    evidence = np.zeros((len(cues), 1, n_options))
    first_practice = np.flatnonzero(practice)[turn == 0]
    if recall:
        rated = study & (study_confidence == "rated") & trials["confidence"].notna().to_numpy()
        tested = first_practice[~study[first_practice] & answered[first_practice]]
        first_practice = np.r_[tested, first_practice[rated[first_practice]]]
        if len(tested) and study_confidence != "zero":
            evidence[:, 0, 0] = np.sort(confidence[tested] * correct[tested]).mean()
            evidence[item[first_practice]] = 0
    before_learning = np.r_[np.flatnonzero(stage == "pretest"), first_practice]
    np.add.at(evidence[:, 0], item[before_learning], confidence[before_learning, None] * picked[before_learning])

    sets: list[dict[bytes, int]] = [{} for _ in cues]
    places = np.flatnonzero(final)
    places = places[np.argsort(item[places], kind="stable")]
    delay = np.nan_to_num(trials[DELAY].to_numpy(float)) if DELAY in trials else np.zeros(len(trials))
    kind = np.column_stack([offered, delay])
    option_set = np.array([sets[item[r]].setdefault(kind[r].tobytes(), len(sets[item[r]])) for r in places], int)
    masks = np.zeros((len(cues), option_set.max(initial=0) + 1, n_options))
    delays = np.zeros(masks.shape[:2])
    masks[item[places], option_set], delays[item[places], option_set] = offered[places], delay[places]

    rows = np.concatenate([steps.reshape(len(cues), -1, n_options), evidence, masks], axis=1)
    distinct: dict[bytes, int] = {}
    described = np.column_stack([rows.reshape(len(cues), -1), delays])
    history = np.array([distinct.setdefault(one.tobytes(), len(distinct)) for one in described])
    examples = np.unique(history, return_index=True)[1]
    examples = np.resize(examples, -(-len(examples) // _VECTOR) * _VECTOR)  # whole vectors leave no scalar remainder
    finals = np.column_stack([item[places], option_set, chosen[places], places])
    cells = {name: trials[CELL.format(name)].to_numpy()[places] for name in BASELINES if CELL.format(name) in trials}
    rows = rows[examples].transpose(1, 2, 0)
    return Person(cues.tolist(), by_number, history, rows, n_trials, finals, delays[examples].T, recall, cells)


ENCODERS = {
    (policy, recall): partial(encode, study_confidence=policy, recall=recall)
    for policy in get_args(StudyConfidence)
    for recall in (False, True)
}
"""One function for each policy and readout, so that the models of a study share what it makes."""


def _options(words: np.ndarray, item: np.ndarray, final: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[list[str]]]:
    """Return each trial's chosen option and those on offer, and each item's words by number."""
    numbers, by_number = _number_words(words, item, final)
    offered = np.zeros((len(words), numbers.max() + 2))  # gaps go to a spare last column
    np.put_along_axis(offered, numbers, 1, axis=1)
    return numbers[:, 1], offered[:, :-1], by_number


def _right_or_wrong(words: np.ndarray, item: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
    """Return the same for the recall readout, whose two options are on offer by their chances in a guess."""
    n_options = pd.notna(words[:, 2:]).sum(axis=1)
    guess = np.where(n_options > 1, 1 / np.maximum(n_options, 1), SLIP)
    targets = words[np.unique(item, return_index=True)[1], 0]
    chosen = np.select([correct == 1, correct == 0], [0, 1], -1)
    return chosen, np.column_stack([guess, 1 - guess]), [[target, None] for target in targets]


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
    """Return each trial's confidence: 0 without a choice, and the person's mean for a choice without a rating.

    A person who gave no ratings counts as fully confident.
    """
    rated = np.ones_like(rated) if np.isnan(rated[answered]).all() else rated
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
