"""Temporal and category factors (Polyn, Norman and Kahana 2009), and their z scores against random recall."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import FloatArray, IndexArray
from episodica.compiled import compiled
from episodica.recall.lists import LAYOUTS
from episodica.recall.scoring import Scored, factorize_runs
from episodica.recall.settings import ScoringSettings

_NO_LIMIT = 2**15 - 1  # on the distance between positions; that between categories is cut to 1
_AT_ONCE = 128  # random sequences that are scored side by side, in the lanes of the processor's vectors
_PAIRED_LAYOUTS = [tuple(ord(block) - ord("A") for block in layout for _ in range(2)) for layout in LAYOUTS]

_Layouts = tuple[IndexArray, IndexArray, IndexArray]
_Groups = tuple[IndexArray, IndexArray, IndexArray]
_Judged = tuple[IndexArray, IndexArray, FloatArray]  # the words' turns, the moves that count, and their weights


def transitions(scored: Scored, settings: ScoringSettings) -> tuple[IndexArray, IndexArray]:
    """Return the moves from one correct recall to the next, and the turn at which each word was recalled.

    A move is four rows of `Scored.words`: its source, its target, its list's first row and the row after its last.
    A word is still available while its turn is not before the target's.
    """
    words, recalls = scored.words, scored.recalls
    correct = np.flatnonzero(recalls["outcome"] == "correct")
    word, in_list = recalls["word_row"].to_numpy(np.intp)[correct], recalls["list_id"].to_numpy()[correct]
    follows = (np.diff(in_list) == 0) & (settings.bridge_errors | (np.diff(correct) == 1))
    bounds = [np.searchsorted(words["list_id"].to_numpy(), in_list[1:][follows], side) for side in ("left", "right")]
    turn = np.where(words["recall_row"] >= 0, words["recall_row"], np.where(words["counted"], len(recalls), -1))
    return np.column_stack([word[:-1][follows], word[1:][follows], *bounds]), turn.astype(np.intp)


@dataclass(frozen=True)
class Sequences:
    """One subject's lists and transitions: all that the factors and their null distributions need."""

    position: IndexArray
    category: IndexArray
    """Numbered within each list by first appearance; -1 throughout a list that can show no category clustering, since a
    word has no category, or all words share one, or no two do."""
    turn: IndexArray
    """As in `transitions`, but ranked within the subject, so that nothing here depends on who else is in the table."""
    list_bounds: IndexArray
    moves: IndexArray
    """Shape (transition, 4): source, target, first and stop, as in `transitions`."""

    def starting_at(self, chosen: NDArray[np.bool_]) -> "Sequences":
        """Return the transitions from the `chosen` words, and the lists that hold such a word."""
        sizes, holds = np.diff(self.list_bounds), np.logical_or.reduceat(chosen, self.list_bounds[:-1])
        kept = np.repeat(holds, sizes)
        moves = np.append(0, kept.cumsum())[self.moves[chosen[self.moves[:, 0]]]]
        bounds = np.append(0, sizes[holds].cumsum())
        return Sequences(self.position[kept], self.category[kept], self.turn[kept], bounds, moves)


def list_categories(words: pd.DataFrame) -> IndexArray:
    """Return each word's category, as in `Sequences.category`."""
    list_id, bounds = words["list_id"].to_numpy(), _list_bounds(words)
    label, labels = pd.factorize(np.asarray(words["category"], object))
    named = np.append(labels != "", False)[label]
    block = pd.factorize(list_id * (len(labels) + 1) + label + 1, size_hint=4 * len(bounds))[0]
    sizes = np.diff(bounds)
    category = block - np.repeat(block[bounds[:-1]], sizes)
    n_categories = np.maximum.reduceat(category, bounds[:-1]) + 1
    telling = np.logical_and.reduceat(named, bounds[:-1]) & (n_categories > 1) & (n_categories < sizes)
    return np.where(np.repeat(telling, sizes), category, -1)


def _list_bounds(words: pd.DataFrame) -> IndexArray:
    return np.append(np.flatnonzero(np.diff(words["list_id"].to_numpy(), prepend=-1)), len(words))


def sequences(scored: Scored, settings: ScoringSettings) -> dict[str, Sequences]:
    """Split the scored table by subject."""
    words = scored.words
    moves, turn = transitions(scored, settings)
    bounds, category = _list_bounds(words), list_categories(words)
    position = words["position"].to_numpy(np.intp).copy()

    subject, names = factorize_runs(words["subject"])
    starts = np.searchsorted(subject, np.arange(len(names) + 1))
    move_starts, list_starts = np.searchsorted(moves[:, 2], starts), np.searchsorted(bounds, starts)
    return {
        name: Sequences(
            position[starts[i] : starts[i + 1]],
            category[starts[i] : starts[i + 1]],
            np.unique(turn[starts[i] : starts[i + 1]], return_inverse=True)[1],
            bounds[list_starts[i] : list_starts[i + 1] + 1] - starts[i],
            moves[move_starts[i] : move_starts[i + 1]] - starts[i],
        )
        for i, name in enumerate(names)
    }


def factors(subject: Sequences, settings: ScoringSettings) -> dict[str, float]:
    """Return the temporal and the category factor: 0.5 for no clustering, and NaN without a transition to judge.

    A transition scores the share of the other available words that were farther away than the one recalled, with
    ties counting half. Distance is the lag in the list, or 0 within a category and 1 between. A transition with one
    word left is skipped.
    """
    result = {}
    for kind, values, limit in [("temporal", subject.position, _NO_LIMIT), ("category", subject.category, 1)]:
        moves, weights = _weighted_moves(subject, kind, settings)
        factor = _factors(values.astype(np.int16).reshape(-1, 1), limit, subject.turn, moves, weights)[0]
        result[f"{kind}_factor"] = float(factor) if len(moves) else np.nan
    return result


def adjusted_factors(subject: Sequences, settings: ScoringSettings, rng: np.random.Generator) -> dict[str, float]:
    """Return each factor, and its z against random sequences that keep the other kind of clustering as it is.

    The temporal null permutes the words of each category within a list. The category null keeps the recalled
    positions and redraws the list's layout: from the four of the paired design if the subject's lists follow it,
    and else from the subject's own lists of that length. z is NaN where the null has no spread.
    """
    result = factors(subject, settings)
    for kind in ("temporal", "category"):
        moves, weights = _weighted_moves(subject, kind, settings)
        scoring = ((subject.turn, moves, weights), settings.permutations, rng)
        list_of_word = np.repeat(np.arange(len(subject.list_bounds) - 1), np.diff(subject.list_bounds))
        if not len(moves):
            null = np.array([np.nan, np.nan])
        elif kind == "temporal":
            null = _shuffled_null(subject.position, _NO_LIMIT, _groups(list_of_word, subject.category), *scoring)
        elif settings.category_null == "shuffle":
            null = _shuffled_null(subject.category, 1, _groups(list_of_word, 0 * list_of_word), *scoring)
        else:
            null = _redrawn_null(_layouts(subject), subject.list_bounds, *scoring)
        mean, sd = null.mean(), null.std(ddof=1)
        z = (result[f"{kind}_factor"] - mean) / sd if sd > 1e-12 else np.nan
        result |= {f"{kind}_z": z, f"{kind}_null_mean": mean, f"{kind}_null_sd": sd}
    return result


def _weighted_moves(subject: Sequences, kind: str, settings: ScoringSettings) -> tuple[IndexArray, FloatArray]:
    """Return the transitions that can be judged, and weights that turn their half-points into the mean score."""
    others = _other_choices(subject.turn, subject.moves)
    judged = (others > 0) & ((kind == "temporal") | (subject.category[subject.moves[:, 0]] >= 0))
    moves, share = subject.moves[judged], np.ones(judged.sum())
    if settings.average == "lists":
        share /= np.bincount(moves[:, 2])[moves[:, 2]]
    return moves, share / share.sum() / (2 * others[judged])


def _groups(list_of_word: IndexArray, label: IndexArray) -> _Groups:
    """Return the words in groups of one list and label, where each one's group starts, and which start none."""
    key = list_of_word * (label.max() + 2) + label + 1
    members = np.argsort(key, kind="stable")
    starts = np.searchsorted(key[members], key[members])
    return members, starts, np.flatnonzero(starts < np.arange(len(key)))


def _layouts(subject: Sequences) -> _Layouts:
    """Return all layouts end to end, and for each list the offset of the first that fits it and how many do."""
    categories = subject.category.tolist()
    pool = [tuple(categories[a:b]) for a, b in pairwise(subject.list_bounds.tolist()) if categories[a] >= 0]
    if set(pool) <= set(_PAIRED_LAYOUTS):
        pool = list(_PAIRED_LAYOUTS)
    pool.sort(key=len)
    lengths, wanted = np.array([len(layout) for layout in pool]), np.diff(subject.list_bounds)
    first, stop = np.searchsorted(lengths, wanted, "left"), np.searchsorted(lengths, wanted, "right")
    return np.concatenate(pool).astype(np.intp), np.append(0, lengths.cumsum())[first], stop - first


@compiled()
def _other_choices(turn: IndexArray, moves: IndexArray) -> IndexArray:
    others = np.full(len(moves), -1, np.intp)
    for move in range(len(moves)):
        for word in range(moves[move, 2], moves[move, 3]):
            others[move] += turn[word] >= turn[moves[move, 1]]
    return others


@compiled()
def _factors(
    values: NDArray[np.int16], limit: int, turn: IndexArray, moves: IndexArray, weights: FloatArray
) -> FloatArray:
    """Return the factor for each column of `values`, of shape (word, sequence). The casts keep the lanes narrow."""
    n, most = values.shape[1], np.int16(limit)
    total, chosen, half_points = np.zeros(n), np.empty(n, np.int16), np.empty(n, np.int16)
    for move in range(len(moves)):
        source, target = moves[move, 0], moves[move, 1]
        for i in range(n):
            chosen[i] = min(abs(np.int16(values[target, i] - values[source, i])), most)
            half_points[i] = 0
        for word in range(moves[move, 2], moves[move, 3]):
            if turn[word] > turn[target]:
                for i in range(n):
                    distance = min(abs(np.int16(values[word, i] - values[source, i])), most)
                    half_points[i] += np.int16(distance > chosen[i]) + np.int16(distance >= chosen[i])
        weight = weights[move]
        for i in range(n):
            total[i] += half_points[i] * weight
    return total


@compiled()
def _shuffled_null(
    values: IndexArray,
    limit: int,
    groups: _Groups,
    judged: _Judged,
    draws: int,
    rng: np.random.Generator,
) -> FloatArray:
    members, group_start, later = groups
    null, dealt = np.empty(draws), values.astype(np.int16)[members]
    block = np.zeros((len(values), _AT_ONCE), np.int16)
    reach = (np.arange(len(members)) - group_start + 1).astype(np.float64)
    later, rows = later.astype(np.uintp), members.astype(np.uintp)  # unsigned indices are faster
    for start in range(0, draws, _AT_ONCE):
        n = min(_AT_ONCE, draws - start)
        for draw in range(n):
            for here in later:
                there = here - np.uintp(np.intp(rng.random() * reach[here]))
                dealt[here], dealt[there] = dealt[there], dealt[here]
            for word in range(len(values)):
                block[rows[word], draw] = dealt[word]
        for draw, factor in enumerate(_factors(block, limit, *judged)[:n]):  # a slice would take seconds to compile
            null[start + draw] = factor
    return null


@compiled()
def _redrawn_null(
    pool: _Layouts, list_bounds: IndexArray, judged: _Judged, draws: int, rng: np.random.Generator
) -> FloatArray:
    layouts, offset, n_layouts = pool
    null, block = np.empty(draws), np.zeros((list_bounds[-1], _AT_ONCE), np.int16)
    for start in range(0, draws, _AT_ONCE):
        n = min(_AT_ONCE, draws - start)
        for draw in range(n):
            for i in range(len(offset)):
                if n_layouts[i]:
                    first, length = list_bounds[i], list_bounds[i + 1] - list_bounds[i]
                    layout = offset[i] + length * int(rng.random() * n_layouts[i])
                    for word in range(length):
                        block[np.uintp(first + word), draw] = layouts[np.uintp(layout + word)]
        for draw, factor in enumerate(_factors(block, 1, *judged)[:n]):
            null[start + draw] = factor
    return null
