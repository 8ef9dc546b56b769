"""Scoring recall in which a response may be misspelt."""

from dataclasses import replace

import numpy as np
import pandas as pd

from episodica.recall.scoring import LIST_KEY, Scored, score
from episodica.recall.settings import RecallSettings
from episodica.typed import Judged, fold_words, judge_typed


def score_spelling(events: pd.DataFrame, settings: RecallSettings) -> tuple[Scored, Judged]:
    """Score the events with the misspellings that are credited. The responses keep their own spelling."""
    scored = score(events, settings)
    words, recalls = scored.words, scored.recalls
    missed = recalls[(recalls["word_row"] < 0) & (recalls["outcome"] != "pass")]
    answers = missed[[*LIST_KEY, "position", "item"]].rename(columns={"item": "response"})
    own, theirs = (["list_id", "pair_position"], ["list_id", "position"]) if "cue" in words else (["list_id"],) * 2
    candidates = missed[own].join(words.set_index(theirs)["item"], on=own)["item"]
    judged = judge_typed(answers, candidates, _studied(missed, words), credit=settings.typed, review=settings.review)
    if judged.word.isna().all():
        return scored, judged
    respelt = recalls.assign(item=judged.word.reindex(recalls.index).fillna(recalls["item"]))
    again = score(pd.concat([words, respelt], ignore_index=True)[events.columns], settings)
    return replace(again, recalls=again.recalls.assign(item=recalls["item"])), judged


def _studied(responses: pd.DataFrame, words: pd.DataFrame) -> np.ndarray:
    """Tell which responses the person had studied by then. In cued recall, any word of any of their pairs counts."""
    shown = words[["subject", "item", "list_id"]]
    if "cue" in words:
        shown = pd.concat([shown, shown.assign(item=words["cue"])]).assign(list_id=-1)
    first = shown["list_id"].groupby([shown["subject"].to_numpy(), fold_words(shown["item"])], sort=False).min()
    found = first.reindex(pd.MultiIndex.from_arrays([responses["subject"].to_numpy(), fold_words(responses["item"])]))
    return found.to_numpy() <= responses["list_id"].to_numpy()
