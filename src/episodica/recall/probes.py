"""Scoring cued recall, in which a response is right only for its own probe."""

import numpy as np
import pandas as pd

from episodica.typed import fold_words

CUED_OUTCOMES = ["correct", "pass", "within_list_intrusion", "prior_list_intrusion", "extra_list_intrusion"]


def by_probe(words: pd.DataFrame, recalls: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rescore the tables of `scoring.Scored`. Either word of another pair counts as an intrusion from its list."""
    pair = pd.MultiIndex.from_frame(words[["list_id", "position"]]).get_indexer(
        pd.MultiIndex.from_arrays([recalls["list_id"], recalls["pair_position"].astype(np.int64)])
    )
    said, meant = fold_words(recalls["item"]), fold_words(words["item"])
    matched = recalls["word_row"].to_numpy()
    correct = (matched >= 0) & (meant[matched] == meant[pair])

    shown = pd.concat([words.assign(word=meant), words.assign(word=fold_words(words["cue"]))])
    here = pd.MultiIndex.from_arrays([recalls["list_id"], said]).isin(
        pd.MultiIndex.from_frame(shown[["list_id", "word"]])
    )
    first = shown.groupby(["subject", "session", "word"])["list_id"].min()
    first = first.reindex(pd.MultiIndex.from_arrays([recalls["subject"], recalls["session"], said]))
    earlier = first.to_numpy() < recalls["list_id"].to_numpy()
    outcome = np.select([correct, said == "pass", here, earlier], [0, 1, 2, 3], 4)
    recall_row = np.full(len(words), -1)
    recall_row[pair[correct]] = np.flatnonzero(correct)
    return (
        words.assign(counted=True, recall_row=recall_row),
        recalls.assign(outcome=pd.Categorical.from_codes(outcome, CUED_OUTCOMES), word_row=np.where(correct, pair, -1)),
    )


def probe_counts(words: pd.DataFrame, recalls: pd.DataFrame) -> pd.DataFrame:
    """Return each subject's probes, as `n_words`, divided by their first response."""
    table = words.groupby("subject", sort=False).agg(
        n_sessions=("session", "nunique"), n_lists=("list_id", "nunique"), n_words=("item", "size")
    )
    names = ["n_correct", "n_passes", *(f"n_{outcome}s" for outcome in CUED_OUTCOMES[2:])]
    for name, outcome in zip(names, CUED_OUTCOMES, strict=True):
        found = recalls.loc[recalls["outcome"] == outcome, "subject"]
        table[name] = found.value_counts().reindex(table.index, fill_value=0)
    return table.assign(
        n_intrusions=table[names[2:]].sum(axis="columns"),
        n_silent=table["n_words"] - table[names].sum(axis="columns"),
        recall_rate=table["n_correct"] / table["n_words"],
    ).reset_index()
