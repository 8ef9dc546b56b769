"""Labels as people write them: ids and categories in several spellings, and the marks for sounds."""

import re

import pandas as pd

from episodica.recall.scoring import LIST_KEY, fold_label, fold_word
from episodica.tables import as_text

_NOISE = "vv+|vocali[sz]ation"
_BRACKETED = rf"{_NOISE}|noise|sound|(cough|laugh|sigh|breath|sneez|sniff|yawn|throat|clear)\w*|u[hm]+|h?m+|er+m?"
_SOUND = re.compile(rf"[^\w?]+|\W*({_NOISE})\W*|[<\[({{*]({_BRACKETED})[>\])}}*]")


def mark_sounds(events: pd.DataFrame) -> pd.Series:
    """Return the trial types, with "vocalisation" for a recall whose item marks a sound and was never studied."""
    kind, item = events["trial_type"], events["item"]
    sounds = is_sound(item[kind == "recall"], item[kind == "study"])
    return kind.mask(sounds.reindex(kind.index, fill_value=False), "vocalisation")


def is_sound(responses: pd.Series, studied: pd.Series) -> pd.Series:
    """Tell which responses mark a sound, and were never studied."""
    marks = [text for text in responses.dropna().unique() if _SOUND.fullmatch(fold_word(text))]
    words = set(map(fold_word, studied.unique())) if marks else set()
    return responses.isin([mark for mark in marks if fold_word(mark) not in words])


def fold_categories(events: pd.DataFrame) -> pd.Series | str:
    """Give one name, in upper case, to spellings that differ only in case, spaces and leading zeros."""
    if "category" not in events:
        return ""
    category = as_text(events["category"]).where(events["trial_type"] == "study").fillna("")
    names: dict[str, str] = {}
    return category.map({own: names.setdefault(fold_label(own), own.upper()) for own in sorted(category.unique())})


def one_spelling(events: pd.DataFrame, column: str) -> pd.Series:
    """Return the subjects or sessions, with one spelling for labels that differ only in case, spaces or leading zeros.

    Spellings stay apart if each has its own word at the same place of the same list, since they are then two.
    """
    labels = events[column]
    spellings = pd.Series({own: fold_label(own) for own in labels.unique()})
    alike = spellings[spellings.duplicated(keep=False)]
    if alike.empty:
        return labels
    rows = events[labels.isin(alike.index)].sort_values("trial_type", ascending=False, kind="stable")  # study first
    rows = rows.assign(folded=rows[column].map(alike), session_key=rows["session"].map(fold_label))
    same = ["folded", *LIST_KEY[: LIST_KEY.index(column)]]
    words = rows[rows["trial_type"] == "study"].drop_duplicates([*LIST_KEY, "position"])
    clash = words.duplicated([*same, "session_key", "list", "position"]).reindex(rows.index, fill_value=False)
    apart = clash.groupby([rows[key] for key in same]).transform("any")
    return rows.groupby(same)[column].transform("first")[~apart].reindex(events.index).fillna(labels)


def count_from_one(events: pd.DataFrame) -> pd.DataFrame:
    """Where only some sessions count study positions from 0, move theirs up, so that the curves line up."""
    events = events.reset_index(drop=True)
    studied = events["trial_type"] == "study"
    if not (zero := studied & (events["position"] == 0)).any():
        return events
    from_zero = zero.groupby([events["subject"], events["session"]]).transform("any")
    if from_zero.all():
        return events
    if "pair_position" in events:
        events["pair_position"] += from_zero
    return events.assign(position=events["position"] + (studied & from_zero))
