"""What a reader should know before trusting the scores: signs that the files are wrong, and lists that tell nothing."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.recall.exclusions import counted
from episodica.recall.scoring import Scored, factorize_runs, fold_label

_SESSION = ["subject", "session"]
_MAX_NAMED = 5


def doubts(scored: Scored) -> list[str]:
    """Return a sentence for each kind of doubt that applies."""
    words, recalls = scored.words, scored.recalls
    own = recalls["word_row"] >= 0
    if "cue" in words:  # a pass is no sign of a wrong file, and the list's other words are its own
        own |= recalls["outcome"].isin(["pass", "within_list_intrusion"])
    counts = (
        recalls[_SESSION].assign(said=1, own=own, other=~own & _studied_by_them(recalls, words)).groupby(_SESSION).sum()
    )
    counts = counts.reindex(pd.MultiIndex.from_frame(words[_SESSION].drop_duplicates()), fill_value=0)

    sentences = []
    unmatched = counts[(counts["said"] >= 4) & (counts["own"] <= 0.1 * counts["said"])]
    misfiled = unmatched["other"] > unmatched["said"] / 2
    if misfiled.any():
        total = unmatched[misfiled].sum()
        sentences.append(
            f"{'Nearly all' if total['other'] >= 0.75 * total['said'] else 'Most'} recalls of "
            f"{_named(unmatched[misfiled])} belong to other lists ({total['other']:,} of {total['said']:,}). "
            "They are scored as filed: check the list numbers."
        )
    if len(foreign := unmatched[~misfiled & (unmatched["said"] >= 10)]):
        sentences.append(f"Hardly any recall of {_named(foreign)} is a word of its list: check the items.")
    if len(silent := counts[counts["said"] == 0]):
        sentences.append(f"There is no recall at all for {_named(silent)}, and those lists count as zero.")

    if "cue" not in words and (named := words["category"] != "").any():
        lists = words["category"].groupby(words["list_id"]).agg(["nunique", "size"])
        reasons = {"a word has no category": ~named.groupby(words["list_id"]).all()}
        reasons["all words share a category, or none do"] = ~reasons["a word has no category"] & (
            (lists["nunique"] == 1) | (lists["nunique"] == lists["size"])
        )
        sentences += [
            f"The category scores leave out {counted(left.sum(), 'list')} in which {reason}."
            for reason, left in reasons.items()
            if left.any()
        ]
    return sentences


def _studied_by_them(recalls: pd.DataFrame, words: pd.DataFrame) -> NDArray[np.bool_]:
    subject, _ = factorize_runs(pd.concat([recalls["subject"], words["subject"]]))
    spelling, spellings = pd.factorize(pd.concat([recalls["item"], words["item"]]), use_na_sentinel=False)
    key = subject * len(spellings) + pd.factorize(spellings.map(fold_label))[0][spelling]
    return np.isin(key[: len(recalls)], key[len(recalls) :])


def _named(sessions: pd.DataFrame) -> str:
    names = [subject + (f" (session {session})" if session else "") for subject, session in sessions.index]
    return ", ".join(names[:_MAX_NAMED]) + (f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else "")
