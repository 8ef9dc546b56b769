"""Matching what was recalled with what was studied."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import IndexArray
from episodica.bids import natural_key
from episodica.recall.probes import by_probe, probe_counts
from episodica.recall.settings import ScoringSettings, TrialSettings
from episodica.typed import fold_label, fold_word

LIST_KEY = ["subject", "session", "list"]
MAX_POSITION = 1000
OUTCOMES = ["correct", "repeat", "prior_list_intrusion", "extra_list_intrusion"]


@dataclass(frozen=True)
class Scored:
    """The events of a free-recall table, in order and scored. Both tables keep the columns that they came with."""

    words: pd.DataFrame
    """One row per presentation, with `list_id`, `counted` (false for a word's other presentation in its list) and
    `recall_row` (the row of `recalls` that first recalled it, or -1)."""
    recalls: pd.DataFrame
    """One row per response, with `list_id`, `outcome` and `word_row` (its row of `words`, or -1 for an intrusion)."""


def in_lists_with(events: pd.DataFrame, trial_type: str, key: Sequence[str] = LIST_KEY) -> pd.Series:
    """Return which rows share a list, or another `key`, with a row of this type."""
    groups = group_numbers(events, key)
    return groups.isin(groups[(events["trial_type"] == trial_type).to_numpy()].dropna().unique())


def group_numbers(events: pd.DataFrame, key: Sequence[str]) -> pd.Series:
    """Number the rows' groups as they come, with NaN for a gap in the key. Only the first row of each run is hashed."""
    columns = [np.asarray(events[name]) for name in key]
    changes = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    starts = np.flatnonzero(np.append(True, changes)[: len(events)])
    firsts = pd.Series(starts).groupby([column[starts] for column in columns], sort=False).ngroup()
    return pd.Series(np.repeat(firsts.to_numpy(), np.diff(starts, append=len(events))), events.index)


def score(events: pd.DataFrame, settings: ScoringSettings | None = None) -> Scored:
    """Score each recall as correct, a repeat, or an intrusion from an earlier list of the session or from elsewhere.

    `events` has the columns subject, list, trial_type ("study" or "recall"), position and item, and perhaps session
    and category. Rows may come in any order. Rows of another trial type are ignored.
    """
    settings = settings or ScoringSettings()
    events = events.assign(**{name: "" for name in ("session", "category") if name not in events})
    subject, session = (_natural_codes(events[name]) for name in ("subject", "session"))
    kind, kinds = factorize_runs(events["trial_type"])
    sitting = subject * (session.max(initial=0) + 1) + session
    number, numbers = pd.factorize(events["list"].to_numpy(), sort=True)
    list_id = pd.factorize(sitting * len(numbers) + number, sort=True)[0]
    position = events["position"].to_numpy(np.int64)
    place = list_id * (position.max(initial=0) + 1) + position
    study, recall = (np.flatnonzero((kinds == name)[kind]) for name in ("study", "recall"))
    study, recall = (rows[np.argsort(place[rows], kind="stable")] for rows in (study, recall))

    spelling, spellings = pd.factorize(np.asarray(events["item"], object), size_hint=2000)
    folded = np.array([*map(fold_word, spellings), ""], object)  # a missing item has the code -1
    if "0" in "".join(folded):
        folded = _without_leading_zeros(folded, np.unique(spelling[study]))
    item = pd.factorize(folded)[0][spelling]
    in_list, in_session = list_id * len(folded) + item, sitting * len(folded) + item
    credited, word_row = _word_rows(in_list[study], in_list[recall], settings.studied_twice)
    counted = credited == np.arange(len(study))
    home_list = np.append(list_id[study], -1)[_word_rows(in_session[study], in_session[recall], "first")[1]]
    correct = (word_row >= 0) & ~pd.Index(word_row).duplicated()
    outcome = np.select([correct, word_row >= 0, (home_list >= 0) & (home_list < list_id[recall])], [0, 1, 2], 3)
    recall_row = np.full(len(study), -1)
    recall_row[word_row[correct]] = np.flatnonzero(correct)

    words, recalls = (events.take(rows).reset_index(drop=True) for rows in (study, recall))
    words = words.assign(list_id=list_id[study], counted=counted, recall_row=recall_row)
    recalls = recalls.assign(
        list_id=list_id[recall], outcome=pd.Categorical.from_codes(outcome, OUTCOMES), word_row=word_row
    )
    return Scored(*by_probe(words, recalls)) if "pair_position" in events else Scored(words, recalls)


def subject_counts(scored: Scored) -> pd.DataFrame:
    """Return each subject's numbers of sessions, lists, words and responses of each kind, and the recall rate."""
    if "cue" in scored.words:
        return probe_counts(scored.words, scored.recalls)
    words = scored.words.groupby("subject", sort=False)
    table = words.agg(n_sessions=("session", "nunique"), n_lists=("list_id", "nunique"), n_words=("counted", "sum"))
    names = ["n_correct", "n_repeats", "n_prior_list_intrusions", "n_extra_list_intrusions"]
    for name, outcome in zip(names, OUTCOMES, strict=True):
        found = scored.recalls.loc[scored.recalls["outcome"] == outcome, "subject"]
        table[name] = found.value_counts().reindex(table.index, fill_value=0)
    table["n_intrusions"] = table["n_prior_list_intrusions"] + table["n_extra_list_intrusions"]
    table["recall_rate"] = table["n_correct"] / table["n_words"]
    return table.reset_index()


def _without_leading_zeros(words: NDArray[np.object_], studied: IndexArray) -> NDArray[np.object_]:
    """Let 7 stand for 007, as a spreadsheet saves it, unless the zeros tell two studied items apart."""
    bare = np.array([*map(fold_label, words)], object)
    forms = pd.Series(words[studied]).groupby(bare[studied]).nunique()
    return np.where(pd.Index(bare).isin(forms.index[forms > 1]), words, bare)


def factorize_runs(labels: pd.Series) -> tuple[IndexArray, NDArray[np.object_]]:
    """`pandas.factorize` for labels that come in runs. Hashing text is most of what scoring costs."""
    values = np.asarray(labels, object)
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
    codes, names = pd.factorize(values[starts], use_na_sentinel=False)
    return np.repeat(codes, np.diff(starts, append=len(values))), names


def _natural_codes(labels: pd.Series) -> IndexArray:
    """Number the labels in their natural order, in which 2 comes before 10."""
    codes, names = factorize_runs(labels)
    keys = [natural_key(name) for name in names]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__)).astype(np.intp)[codes]


def _word_rows(studied: IndexArray, said: IndexArray, which: str) -> tuple[IndexArray, IndexArray]:
    """Return for each key, studied and said, the row of `studied` that has it "first" or "last", or -1."""
    code, keys = pd.factorize(np.concatenate([studied, said]))
    rows, found = np.arange(len(studied))[:: -1 if which == "first" else 1], np.full(len(keys), -1)
    found[code[rows]] = rows  # of several, the one assigned last stays
    return found[code[: len(studied)]], found[code[len(studied) :]]


def unusable_recalls(scored: Scored, vocalisations: pd.DataFrame, settings: TrialSettings) -> pd.Series:
    """Return why each recall cannot be decoded, or "" if it can. Both tables need `response_time`, in seconds."""
    recalls = scored.recalls
    sounds = [recalls, vocalisations] if settings.vocalisations_count else [recalls]
    speech = pd.concat([table[[*LIST_KEY, "response_time"]] for table in sounds], ignore_index=True)
    speech["ms"] = (speech["response_time"] * 1000).round()
    gap = speech.sort_values("ms", kind="stable").groupby(LIST_KEY)["ms"].diff().reindex(recalls.index)
    response_ms = speech["ms"].iloc[: len(recalls)]

    # An intrusion carries the category that its word has anywhere in the study.
    known = dict(zip(scored.words["item"].map(fold_word), scored.words["category"], strict=True))
    category = recalls["item"].map(fold_word).map(known)
    continues = category == category.groupby(recalls["list_id"]).shift()
    reasons = {
        "intrusion": recalls["word_row"] < 0,
        "repeat": (recalls["outcome"] == "repeat") & (not settings.repeats),
        f"speech began in the {settings.quiet_ms} ms before it": gap < settings.quiet_ms,
        "its response time is 0 or missing": ~(response_ms > 0),
        f"sooner than {settings.min_response_ms} ms after the cue": response_ms < settings.min_response_ms,
        "same category as the previous recall": continues & settings.switches_only,
    }
    return pd.Series(np.select(list(reasons.values()), list(reasons), ""), index=recalls.index, dtype=str)
