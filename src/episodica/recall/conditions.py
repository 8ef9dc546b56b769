"""The user's own conditions, and every measure within each.

A person's words in one condition stand in for a subject, so each measure is written once. A transition belongs to the
word that it starts from, and any word of the list may follow.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from episodica.errors import InputError
from episodica.recall import curves
from episodica.recall.clustering import sequences
from episodica.recall.exclusions import counted
from episodica.recall.measures import is_timed, list_curves, word_measures
from episodica.recall.results import clustering_scores
from episodica.recall.scoring import Scored, subject_counts
from episodica.recall.semantic import Meanings
from episodica.recall.settings import RecallSettings
from episodica.runs import Run
from episodica.stats.factorial import MAX_CELLS
from episodica.stats.levels import levels_of
from episodica.tables import as_text, find_column
from episodica.tables.cells import parse_number
from episodica.typed import fold_word

_FIRST = ["n_words", "n_correct", "recall_rate"]
_NO_CONDITIONS = ("subject", "recalled", "output_position")
_NOBODY = -1


@dataclass(frozen=True)
class Conditions:
    """Which condition each studied word is in."""

    words: pd.DataFrame
    """`subject` and the chosen columns, of the words that have them all, indexed by row of `Scored.words`."""
    of_lists: list[str]
    """The columns that never vary within a list."""
    note: str
    """What was left out, or ""."""

    @property
    def columns(self) -> list[str]:
        return list(self.words.columns[1:])

    @classmethod
    def of(cls, scored: Scored, words: pd.DataFrame, names: Sequence[str]) -> Self:
        """Find the columns `names` in `words`, the table from `measures.word_table`."""
        columns = list(
            dict.fromkeys(
                find_column(words, name, words.columns.difference(list(_NO_CONDITIONS), False)) for name in names
            )
        )
        for name in set(columns) & set(_NO_CONDITIONS):
            raise InputError(f"--by {name}: that is no condition. Name a column of the word, the list or the person.")
        table = pd.DataFrame({name: as_values(words[name]) for name in columns})
        whole = table.dropna()
        if whole.empty:
            raise InputError(f"--by: no studied word has a value of {' and '.join(columns)}.")
        if (size := whole.nunique().astype(float).prod()) > MAX_CELLS:
            raise InputError(
                f"--by {','.join(columns)} makes {size:,.0f} conditions, and at most {MAX_CELLS} can be compared. Name "
                "fewer columns, or use a number as it is in --formula."
            )
        in_list = whole.groupby(scored.words["list_id"]).nunique().max()
        lacking = " or ".join(table.columns[table.isna().any()])
        note = lacking and f"The conditions leave out {counted(len(table) - len(whole), 'word')} with no {lacking}."
        whole = pd.DataFrame({"subject": words["subject"][whole.index]} | dict(whole.items()))
        return cls(whole, list(in_list.index[in_list == 1]), note)


def as_values(column: pd.Series) -> pd.Series:
    """Return text as numbers if it holds nothing else, or else with one spelling whatever the case and spaces."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    texts = sorted(set(column.dropna().unique()) - {""})
    numbers = pd.Series({text: parse_number(text)[0] for text in texts}, dtype=float)
    if numbers.notna().all() and numbers.is_unique:
        return column.map(numbers).astype("Int64" if (numbers % 1 == 0).all() else float)
    names: dict[str, str] = {}
    commonest_first = column.value_counts().reindex(texts).sort_values(ascending=False, kind="stable").index
    return as_text(column.map({text: names.setdefault(fold_word(text), text) for text in commonest_first}))


def condition_tables(
    scored: Scored, conditions: Conditions, settings: RecallSettings, meanings: Meanings | None, run: Run
) -> dict[str, pd.DataFrame]:
    """Return `conditions`, with a row for each subject and condition, and each curve as `NAME_by_condition`."""
    cued, whole_lists = "cue" in scored.words, conditions.of_lists == conditions.columns
    cells, parts = _split(scored, conditions.words, whole_lists)
    scores = subject_counts(parts).set_index("subject").drop(columns="n_sessions")
    if not (whole_lists or cued):  # an intrusion belongs to no word
        scores = scores.drop(columns=scores.filter(like="intrusions").columns)
    found = {"serial_position": curves.serial_position_curve(parts)}
    if cued and "response_time" in parts.recalls:
        correct = parts.recalls[parts.recalls["outcome"] == "correct"]
        scores["first_response_time"] = correct.groupby("subject")["response_time"].mean()
    if not cued:
        measures = word_measures(parts, settings, meanings, is_timed(scored))
        clustering = _clustering(scored, cells, parts.words["subject"].to_numpy(), settings, run)
        scores = scores.join(clustering).join(measures.scores)
        found |= {"first_recall": curves.first_recall(parts), "lag_crp": curves.lag_crp(parts, settings)}
        found |= {"categories": curves.recall_by_category(parts)} | measures.curves
    scores = scores[[*_FIRST, *scores.columns.drop(_FIRST)]]
    for name in set(conditions.columns) & set(scores.columns):
        raise InputError(f'--by {name}: a result is called "{name}" too. Give your column another header.')

    tables = {name: _named(curve, cells) for name, curve in found.items()}
    if conditions.of_lists and not cued:
        list_cells, list_parts = _split(scored, conditions.words[["subject", *conditions.of_lists]], True)
        tables |= {name: _named(curve, list_cells) for name, curve in list_curves(list_parts, scored).items()}
    by_condition = {f"{name}_by_condition": table for name, table in tables.items()}
    return {"conditions": _named(scores.reset_index(), cells)} | by_condition


def _split(scored: Scored, chosen: pd.DataFrame, whole_lists: bool) -> tuple[pd.DataFrame, Scored]:
    """Return a row for each subject and condition, and the events with the number of their row as `subject`."""
    words, recalls = scored.words, scored.recalls
    ranks = [pd.Index(levels_of(column)).get_indexer(column) for _, column in chosen.iloc[:, 1:].items()]
    number = chosen.groupby([pd.factorize(chosen["subject"])[0], *ranks]).ngroup()
    cells = chosen.loc[number.drop_duplicates().sort_values().index].reset_index(drop=True)
    of_word = number.reindex(words.index, fill_value=_NOBODY)
    if "cue" in words:
        probes = pd.MultiIndex.from_frame(recalls[["list_id", "pair_position"]])
        of_recall = of_word.groupby([words["list_id"], words["position"]]).max().reindex(probes, fill_value=_NOBODY)
    else:
        of_list = of_word.groupby(words["list_id"]).max().reindex(recalls["list_id"], fill_value=_NOBODY)
        of_recall = of_word.reindex(recalls["word_row"], fill_value=_NOBODY)
        of_recall = of_recall.mask((recalls["word_row"] < 0).to_numpy() & whole_lists, of_list.to_numpy())
    parts = replace(scored, words=words.assign(subject=of_word), recalls=recalls.assign(subject=of_recall.to_numpy()))
    return cells, parts


def _clustering(
    scored: Scored, cells: pd.DataFrame, of_word: np.ndarray, settings: RecallSettings, run: Run
) -> pd.DataFrame:
    own, rows = sequences(scored, settings), scored.words.groupby("subject").indices
    parts = {
        f"{subject}, condition {cell}": (subject, own[subject].starting_at(of_word[rows[subject]] == cell))
        for cell, subject in enumerate(cells["subject"])
    }
    return clustering_scores(parts, settings, run).reindex(parts).reset_index(drop=True)


def _named(table: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Put the subject and condition in place of their number. A condition with a curve's own name gets `by_`."""
    table = table[table["subject"] != _NOBODY].sort_values("subject", kind="stable", ignore_index=True)
    names = cells.take(table.pop("subject").astype(int)).reset_index(drop=True)
    return pd.concat([names.rename(columns={name: f"by_{name}" for name in table.columns}), table], axis="columns")
