"""The one scorer of typed answers: which word a misspelling stands for, and the table for reviewing that."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from episodica.errors import InputError
from episodica.tables import Column, as_text, read_table, row_error

_LONG_WORD = 7  # from this many letters, two edits are still worth a look
_PAIR = ["answer", "meant"]


@dataclass(frozen=True)
class Judged:
    """Typed answers, scored."""

    word: pd.Series
    """The candidate that each answer is or is credited as, or a gap. It has the answers' index."""
    review: pd.DataFrame
    """A row for each near miss and candidate: the answers' columns, `candidate`, `edits`, `credited` and `reason`."""
    note: str
    """The near misses counted for the summary, or "" if there is nothing to say."""


def fold_word(word: object) -> str:
    """Return the form in which words are compared: without case or spaces."""
    return "".join(unicodedata.normalize("NFKC", str(word)).casefold().split())


def fold_label(label: object) -> str:
    """Return the form in which ids are compared: without case, spaces or the zeros that lead a number."""
    return re.sub(r"(?<![\d.])0+(?=\d)", "", fold_word(label))


def fold_words(words: ArrayLike) -> np.ndarray:
    """Return `fold_word` of each word, and "" for a gap."""
    codes, distinct = pd.factorize(np.asarray(words, object))
    return np.array([*map(fold_word, distinct), ""], object)[codes]


def judge_typed(
    answers: pd.DataFrame, candidates: pd.Series, studied: ArrayLike, *, credit: bool, review: Path | str | None = None
) -> Judged:
    """Match each answer with the candidate that it is, or that it misspells.

    A misspelling is one edit from exactly one candidate, and is not itself a studied word. An edit adds, drops or
    changes a letter, or swaps two neighbours. A candidate with a digit is a code, which has no misspellings.

    Parameters
    ----------
    answers
        `response`, and the columns that tell the user which answer it is. The index must be unique.
    candidates
        The words that would be right, indexed by their answer: one for a cued answer, and the list in free recall.
    studied
        Whether each answer is itself a word that the person had studied.
    credit
        Whether misspellings are credited, or only listed.
    review
        The user's edited copy of the review table. It overrules the rule, whatever `credit` is.
    """
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cpdist

    answer = answers.index.get_indexer(candidates.index)
    said, meant = fold_words(answers["response"])[answer], fold_words(candidates)
    pairs = pd.DataFrame({"answer": answer, "meant": pd.Series(meant, dtype=object), "candidate": candidates.array})
    pairs["edits"] = cpdist(said, meant, scorer=OSA.distance, dtype=np.int64) if len(pairs) else 0
    pairs = pairs[(said != "") & (meant != "")]
    exact = pairs[pairs["edits"] == 0].drop_duplicates("answer")
    pairs = pairs[~pairs["answer"].isin(exact["answer"])]

    near = _by_rule(pairs, np.asarray(studied, bool), credit)
    unused = 0
    if review is not None:
        rulings, unused = _rulings(Path(review).expanduser(), answers, pairs)
        near = _overruled(near, rulings)
    near = near.sort_values("answer", kind="stable")
    taken = pd.concat([exact, near[near["credited"]]])
    word = as_text(taken["candidate"].set_axis(answers.index[taken["answer"]]).rename(None)).reindex(answers.index)
    shown = {name: near[name].array for name in ("candidate", "edits", "credited", "reason")}
    table = answers.take(near["answer"]).reset_index(drop=True).assign(**shown)
    return Judged(word, table, _note(near, unused))


def _by_rule(pairs: pd.DataFrame, studied: np.ndarray, credit: bool) -> pd.DataFrame:
    near = pairs[pairs["edits"] <= 2].drop_duplicates(_PAIR)
    spelt = np.array([not any(map(str.isdigit, word)) for word in near["meant"]], bool)
    near = near[spelt & ((near["edits"] == 1) | (near["meant"].map(len) >= _LONG_WORD))]
    near = near[near["edits"] == near.groupby("answer")["edits"].transform("min")]
    doubts = {
        "itself a studied word": studied[near["answer"]],
        "two edits": near["edits"] > 1,
        "as near to another word": near["answer"].duplicated(keep=False),
    }
    reason = np.select(list(doubts.values()), list(doubts), "one edit")
    return near.assign(credited=(reason == "one edit") & credit, reason=reason)


def _rulings(path: Path, answers: pd.DataFrame, pairs: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Return the pairs that the user ruled on, and how many rulings fit none. An empty place means everywhere."""
    places = [name for name in answers.columns if name != "response"]
    columns = [Column("response", allow_missing=True), Column("candidate")]
    columns += [Column("credited", "boolean", allow_missing=True)]
    columns += [Column(name, required=False, allow_missing=True) for name in places]
    table = read_table(path, columns, allow_empty=True, remedy="Give an edited copy of review.csv.")
    table = table.dropna(subset="credited")
    places = [name for name in places if name in table]
    table = table.assign(said=fold_words(table["response"]), meant=fold_words(table["candidate"]))
    said = fold_words(answers["response"])[pairs["answer"]]
    found = pairs.assign(said=said).merge(table.drop(columns="candidate").reset_index(names="row"))
    for name in places:
        theirs = answers[name].take(found["answer"]).map(fold_label).to_numpy(object)
        found = found[found[name].isna() | (found[name].map(fold_label).to_numpy(object) == theirs)]
    if len(table) and found.empty:
        raise InputError(f"no row of {path} is about these answers. Give an edited copy of their own review.csv.")

    detail = found[places].notna().sum(axis="columns")
    used = found["row"].nunique()
    found = found[detail == detail.groupby([found[name] for name in _PAIR]).transform("max")]
    found = found.astype({"credited": bool}).drop_duplicates([*_PAIR, "credited"])
    clash = found.duplicated(_PAIR) | (found.duplicated(["answer", "credited"]) & found["credited"])
    if clash.any():
        response = found.loc[clash, "response"].iloc[0]
        problem = f'another row already rules otherwise on "{response}".'
        raise row_error(path, found.loc[clash, "row"].to_numpy(), problem, "Credit an answer as one word at most.")
    return found[[*pairs.columns, "credited"]], len(table) - used


def _overruled(near: pd.DataFrame, rulings: pd.DataFrame) -> pd.DataFrame:
    settled = near["answer"].isin(rulings.loc[rulings["credited"], "answer"])
    near = near.assign(credited=near["credited"] & ~settled)
    return pd.concat([rulings.assign(reason="your ruling"), near]).drop_duplicates(_PAIR)


def _note(near: pd.DataFrame, unused: int) -> str:
    sentences = []
    if count := near["answer"].nunique():
        ruled = near.loc[near["reason"] == "your ruling", "answer"].nunique()
        sentences.append(
            f"{count:,} {'response is a near miss' if count == 1 else 'responses are near misses'} of the right "
            f"spelling (see review.csv): {near['credited'].sum():,} credited"
            + (f", and {ruled:,} settled by your review." if ruled else ".")
        )
    if unused:
        sentences.append(f"{unused:,} of the rows in your review fit no response here.")
    return " ".join(sentences)
