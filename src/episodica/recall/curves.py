"""Curves for each subject. Every probability comes with the counts behind it, `actual` of `possible`."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from episodica.arrays import IndexArray
from episodica.compiled import compiled
from episodica.recall.clustering import transitions
from episodica.recall.scoring import Scored
from episodica.recall.settings import ScoringSettings


def serial_position_curve(scored: Scored) -> pd.DataFrame:
    """Return the probability of recall by `position`."""
    words = scored.words[scored.words["counted"]]
    return _rates(words, "position", words["recall_row"] >= 0)


def recall_by_category(scored: Scored) -> pd.DataFrame:
    """Return the probability of recall by `category`; no rows if the lists have none."""
    words = scored.words[scored.words["counted"] & (scored.words["category"] != "")]
    return _rates(words, "category", words["recall_row"] >= 0)


def first_recall(scored: Scored) -> pd.DataFrame:
    """Return the probability that a list's first correct recall came from each `position`, over lists that have one."""
    words = scored.words[scored.words["counted"]]
    turn = words["recall_row"].where(words["recall_row"] >= 0)
    earliest = turn.groupby(words["list_id"]).transform("min")
    return _rates(words[earliest.notna()], "position", turn == earliest)


def lag_crp(scored: Scored, settings: ScoringSettings | None = None) -> pd.DataFrame:
    """Return the probability of a transition of each `lag`, given that a word at that lag was still available."""
    moves, turn = transitions(scored, settings or ScoringSettings())
    subject, names = pd.factorize(scored.words["subject"])
    position = scored.words["position"].to_numpy(np.intp).copy()
    reach = np.ptp(position)
    counts = np.zeros((2, len(names), 2 * reach + 1), np.int64)
    _count_lags(counts, subject, position, moves, turn)
    return count_table(counts, names, "lag", np.arange(-reach, reach + 1))


def count_table(counts: IndexArray, subjects: ArrayLike, by: str, levels: np.ndarray) -> pd.DataFrame:
    """Return a curve from its actual and possible `counts`, of shape (2, subject, level)."""
    row, column = np.nonzero(counts[1])
    actual, possible = counts[:, row, column]
    where = {"subject": pd.Index(subjects)[row], by: levels[column]}
    return pd.DataFrame(where | {"actual": actual, "possible": possible, "probability": actual / possible})


def with_probability(counts: pd.DataFrame) -> pd.DataFrame:
    """Return a curve from a table of `actual` and `possible`, indexed by subject and level."""
    return counts.assign(probability=counts["actual"] / counts["possible"]).reset_index()


@compiled()
def _count_lags(
    counts: IndexArray, subject: IndexArray, position: IndexArray, moves: IndexArray, turn: IndexArray
) -> None:
    actual, possible = counts
    for source, target, first, stop in moves:
        for word in range(first, stop):
            lag = actual.shape[1] // 2 + position[word] - position[source]
            actual[subject[source], lag] += word == target
            possible[subject[source], lag] += turn[word] >= turn[target]


def _rates(rows: pd.DataFrame, by: str, happened: pd.Series) -> pd.DataFrame:
    groups = rows[["subject", by]].assign(happened=happened.reindex(rows.index)).groupby(["subject", by])["happened"]
    return with_probability(groups.agg(actual="sum", possible="size"))
