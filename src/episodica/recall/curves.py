"""Counts and curves for each subject. Every probability comes with the counts behind it, `actual` of `possible`."""

import numpy as np
import pandas as pd

from episodica.arrays import IndexArray
from episodica.compiled import compiled
from episodica.recall.clustering import transitions
from episodica.recall.scoring import OUTCOMES, Scored
from episodica.recall.settings import ScoringSettings


def subject_counts(scored: Scored) -> pd.DataFrame:
    """Return each subject's numbers of sessions, lists, words and responses of each kind, and the recall rate."""
    words = scored.words.groupby("subject", sort=False)
    table = words.agg(n_sessions=("session", "nunique"), n_lists=("list_id", "nunique"), n_words=("counted", "sum"))
    names = ["n_correct", "n_repeats", "n_prior_list_intrusions", "n_extra_list_intrusions"]
    for name, outcome in zip(names, OUTCOMES, strict=True):
        found = scored.recalls.loc[scored.recalls["outcome"] == outcome, "subject"]
        table[name] = found.value_counts().reindex(table.index, fill_value=0)
    table["n_intrusions"] = table["n_prior_list_intrusions"] + table["n_extra_list_intrusions"]
    table["recall_rate"] = table["n_correct"] / table["n_words"]
    return table.reset_index()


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
    actual, possible = counts = np.zeros((2, len(names), 2 * reach + 1), np.int64)
    _count_lags(counts, subject, position, moves, turn)
    row, column = np.nonzero(possible)
    table = pd.DataFrame(
        {"subject": names[row], "lag": column - reach, "actual": actual[row, column], "possible": possible[row, column]}
    )
    return table.assign(probability=table["actual"] / table["possible"])


@compiled()
def _count_lags(
    counts: IndexArray, subject: IndexArray, position: IndexArray, moves: IndexArray, turn: IndexArray
) -> None:
    actual, possible = counts
    for source, target, first, stop in moves:
        for word in range(first, stop):
            lag = actual.shape[1] // 2 + position[word] - position[source]
            actual[subject[word], lag] += word == target
            possible[subject[word], lag] += turn[word] >= turn[target]


def _rates(rows: pd.DataFrame, by: str, happened: pd.Series) -> pd.DataFrame:
    groups = rows[["subject", by]].assign(happened=happened.reindex(rows.index)).groupby(["subject", by])["happened"]
    table = groups.agg(actual="sum", possible="size").reset_index()
    return table.assign(probability=table["actual"] / table["possible"])
