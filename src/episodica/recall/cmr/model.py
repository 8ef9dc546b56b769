"""CMR on the contract of fitted models."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray, IndexArray
from episodica.errors import InputError, unknown_name
from episodica.fitting.contract import FittedModel, Likelihood
from episodica.recall.cmr.context import STEP_SLOPE
from episodica.recall.cmr.encoding import encode
from episodica.recall.cmr.lists import Lists
from episodica.recall.cmr.parameters import OF_RECALLS, PARAMETERS, SLOPE, VARIANTS, slope_name
from episodica.recall.cmr.recalling import evaluate, recall_anew
from episodica.recall.scoring import score
from episodica.tables.cells import plain_name

_NO_EVENTS, _NO_GRADIENT = np.empty((0, 0)), np.empty(0)


class Person(NamedTuple):
    """A person's prepared table."""

    labels: list[str]
    lists: Lists


class CMR(FittedModel):
    """One variant of CMR, such as ``CMR("cmr-temporal")``. Its table is one person's events, as `recall` reads them.

    `follows` names, by parameter, a numeric column that it follows. `vectors` are the words', for `cmr-semantic`.
    """

    def __init__(
        self, name: str, *, follows: Mapping[str, str] | None = None, vectors: Mapping[str, FloatArray] | None = None
    ) -> None:
        if name not in VARIANTS:
            raise unknown_name("model of free recall", name, VARIANTS)
        if name == "cmr-semantic" and not vectors:
            raise InputError("cmr-semantic needs word vectors. Name a file of them with --embeddings.")
        self.name, (self.description, own) = name, VARIANTS[name]
        self.follows = {parameter: column for parameter, column in (follows or {}).items() if parameter in own}
        self.parameters = {parameter: PARAMETERS[parameter] for parameter in own}
        self.parameters |= dict.fromkeys(map(slope_name, self.follows), SLOPE)
        given = (vectors or {}) if name == "cmr-semantic" else {}
        self.vectors = {plain_name(word): one / np.linalg.norm(one) for word, one in given.items() if np.any(one)}

    def prepare(self, table: pd.DataFrame) -> Person:
        scored = score(table)
        features = self._word_vectors if self.vectors else _categories if "w" in self.parameters else None
        labels = self.unit_of(scored.words.drop_duplicates("list_id")).tolist()
        return Person(labels, encode(scored, features, list(self.parameters), self.follows))

    def unit_of(self, table: pd.DataFrame) -> pd.Series:
        session = table["session"].astype(str) if "session" in table else ""
        return table["subject"].astype(str) + "/" + session + "/" + table["list"].astype(str)

    def units(self, data: Person) -> Sequence[Hashable]:
        return data.labels

    def likelihood(self, data: Person, units: np.ndarray) -> Likelihood:
        chosen = np.flatnonzero(units)
        given = (data.lists, chosen[np.argsort(data.lists.kind[chosen], kind="stable")], _NO_EVENTS)
        likelihood: Any = partial(evaluate, *given, _NO_GRADIENT)
        likelihood.with_gradient = partial(evaluate, *given)
        return likelihood

    def event_probabilities(self, data: Person, parameters: Mapping[str, float]) -> FloatArray:
        """Return the probability of each correct recall and then of the stop, shape (list, output), padded with NaN."""
        n_lists, width = data.lists.turn.shape
        events = np.full((n_lists, width + 1), np.nan)
        evaluate(data.lists, np.arange(n_lists), events, _NO_GRADIENT, np.array(self.vector(parameters)))
        return events

    def simulate(self, data: Person, parameters: Mapping[str, float], rng: np.random.Generator) -> Person:
        """An output that the person never reached takes the signals of one of their recalls, drawn at random."""
        real, width = data.lists, data.lists.turn.shape[1]
        signals, reached = real.signals.copy(), np.arange(width) < real.n_recalled[:, None]
        if reached.any() and (followed := list(self._of_recalls(real))):
            drawn = rng.choice(signals[reached], reached.shape)
            signals[:, :, followed] = np.where(reached[:, :, None], signals, drawn)[:, :, followed]
        turn = np.where(real.turn >= 0, width, -1)
        lists = real._replace(n_recalled=0 * real.n_recalled, recalls=0 * real.recalls, turn=turn, signals=signals)
        recall_anew(lists, np.array(self.vector(parameters)), rng.random((*turn.shape, 2)))
        return Person(data.labels, lists)

    def tabulate(self, data: Person, table: pd.DataFrame) -> pd.DataFrame:
        words, lists = score(table).words[table.columns], data.lists
        number, output = np.nonzero(np.arange(lists.turn.shape[1]) < lists.n_recalled[:, None])
        heard = {column: lists.signals[number, output, index] for index, column in self._of_recalls(lists).items()}
        recalled = words.take((lists.length.cumsum() - lists.length)[number] + lists.recalls[number, output])
        joined = pd.concat([words, recalled.assign(trial_type="recall", position=output + 1, **heard)])
        in_list = np.r_[np.repeat(np.arange(len(lists.length)), lists.length), number]
        return joined.take(np.argsort(in_list, kind="stable")).reset_index(drop=True)

    def _of_recalls(self, lists: Lists) -> dict[int, str]:
        """Return the columns that belong to recalls, by their place among the signals."""
        places = dict(zip(self.parameters, lists.places, strict=True))
        slopes = [(places[slope_name(name)], column) for name, column in self.follows.items() if name in OF_RECALLS]
        return {index: column for (row, index), column in slopes if row == STEP_SLOPE}

    def _word_vectors(self, words: pd.DataFrame) -> tuple[IndexArray, FloatArray]:
        code, items = pd.factorize(words["item"])
        none = 0 * next(iter(self.vectors.values()))
        return code, np.array([self.vectors.get(plain_name(word), none) for word in items])


def _categories(words: pd.DataFrame) -> tuple[IndexArray, FloatArray]:
    code, names = pd.factorize(words["category"].fillna(""))
    return code, np.diag(names != "").astype(float)
