"""Clustering by meaning: by the distance between word vectors, and by category."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray, IndexArray
from episodica.compiled import compiled
from episodica.decoding.embeddings import Embedding
from episodica.errors import InputError
from episodica.recall.clustering import list_categories, transitions
from episodica.recall.curves import count_table
from episodica.recall.scoring import Scored, factorize_runs
from episodica.recall.settings import ScoringSettings
from episodica.tables.cells import plain_name

BINS_PER_UNIT = 10
_BLOCK = 4_000_000  # distances held at once
_DECIMALS = 12  # so that equal distances tie, whatever the order of their sums


@dataclass(frozen=True)
class Meanings:
    """The studied words as vectors of length 1."""

    vectors: FloatArray
    row: IndexArray
    """Each presentation's row of `vectors`, or -1 if the word has none."""
    missing: list[str]
    """The words that have none."""

    @classmethod
    def of(cls, scored: Scored, embedding: Embedding) -> Self:
        code, words = pd.factorize(np.asarray(scored.words["item"], object), size_hint=2000)
        nothing = np.zeros_like(next(iter(embedding.vectors.values()), [0.0]))
        vectors = np.array([embedding.vectors.get(plain_name(word), nothing) for word in words], float)
        lengths = np.sqrt(np.einsum("wd,wd->w", vectors, vectors))
        known = lengths > 0
        if known.sum() < 2:
            raise InputError(
                f"the embeddings have a vector for {known.sum()} of the {len(words):,} studied words, such as "
                f'"{words[0]}". Give vectors for these words, in their language.'
            )
        row = np.where(known, known.cumsum() - 1, -1)[code]
        return cls(vectors[known] / lengths[known, None], row, sorted(words[~known]))


def semantic_clustering(
    scored: Scored, meanings: Meanings, settings: ScoringSettings
) -> tuple[pd.Series, pd.DataFrame]:
    """Return each subject's semantic factor, and the probability of a transition by `distance`, a bin's midpoint.

    Distance is 1 minus the cosine. The factor ranks it as `clustering.factors` does the lag. A word without a vector
    is neither a source, a target nor an alternative.
    """
    moves, turn = transitions(scored, settings)
    row, vectors = meanings.row, meanings.vectors
    moves, turn = moves[(row[moves[:, 0]] >= 0) & (row[moves[:, 1]] >= 0)], np.where(row >= 0, turn, -1)
    subject, names = factorize_runs(scored.words["subject"])
    ranks, counts = np.full(len(moves), np.nan), np.zeros((2, len(names), 2 * BINS_PER_UNIT), np.int64)
    step = max(1, _BLOCK // len(vectors))
    for start in range(0, len(vectors), step):
        distances = (1 - vectors[start : start + step] @ vectors.T).round(_DECIMALS)
        _rank_distances(ranks, counts, distances, start, row, subject, moves, turn)

    judged = ~np.isnan(ranks)
    ranks, owner, in_list = ranks[judged], subject[moves[judged, 0]], moves[judged, 2]
    weights = np.ones(len(ranks))
    if settings.average == "lists":
        weights /= pd.Series(weights).groupby([owner, in_list]).transform("sum").to_numpy()
    total, weight = (pd.Series(np.bincount(owner, part, len(names)), names) for part in (ranks * weights, weights))
    midpoints = (np.arange(2 * BINS_PER_UNIT) + 0.5) / BINS_PER_UNIT
    return total / weight, count_table(counts, names, "distance", midpoints)


def category_crp(scored: Scored, settings: ScoringSettings) -> pd.Series:
    """Return the share of each subject's transitions that stayed in the category, of those that could have."""
    moves, turn = transitions(scored, settings)
    category = list_categories(scored.words)
    moves = moves[_could_stay(category, moves, turn)]
    stayed = pd.Series(category[moves[:, 0]] == category[moves[:, 1]])
    return stayed.groupby(scored.words["subject"].take(moves[:, 0]).to_numpy()).mean()


@compiled()
def _could_stay(category: IndexArray, moves: IndexArray, turn: IndexArray) -> np.ndarray:
    could = np.zeros(len(moves), np.bool_)
    for move, (source, target, first, stop) in enumerate(moves):
        for word in range(first, stop):
            could[move] |= turn[word] >= turn[target] and category[word] == category[source] >= 0
    return could


@compiled()
def _rank_distances(
    ranks: FloatArray,
    counts: IndexArray,
    distances: FloatArray,
    start: int,
    row: IndexArray,
    subject: IndexArray,
    moves: IndexArray,
    turn: IndexArray,
) -> None:
    """Fill in the moves whose source is among the rows of `distances`, the first of which is vector `start`."""
    for move in range(len(moves)):
        source, target = moves[move, 0], moves[move, 1]
        if not start <= row[source] < start + len(distances):
            continue
        origin = row[source] - start
        chosen, others, half_points = distances[origin, row[target]], -1, -1  # the chosen word ties with itself
        for word in range(moves[move, 2], moves[move, 3]):
            if turn[word] >= turn[target]:
                distance = distances[origin, row[word]]
                others += 1
                half_points += int(distance > chosen) + int(distance >= chosen)
                slot = max(0, int(np.ceil(distance * BINS_PER_UNIT)) - 1)
                counts[0, subject[source], slot] += word == target
                counts[1, subject[source], slot] += 1
        if others:
            ranks[move] = half_points / (2 * others)
