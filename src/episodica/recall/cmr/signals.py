"""The columns that CMR's parameters follow."""

from typing import Literal

import pandas as pd

from episodica.arrays import FloatArray
from episodica.errors import InputError
from episodica.recall.cmr.parameters import OF_RECALLS, OF_WORDS

Owner = Literal["list", "word", "recall"]


def signal(words: pd.DataFrame, recalls: pd.DataFrame, parameter: str, column: str) -> tuple[Owner, FloatArray]:
    """Return what a numeric column belongs to, and its value at each recall if to those, and else at each word."""
    studied, recalled = words[column].astype(float), recalls[column].astype(float)
    rows = pd.concat([studied, recalled], ignore_index=True) if parameter in OF_RECALLS else studied
    by_list = rows.groupby(pd.concat([words["list_id"], recalls["list_id"]]).to_numpy()[: len(rows)])
    of_list = by_list.nunique().max() <= 1 and (studied.notna().any() or parameter not in OF_RECALLS)
    if parameter in OF_RECALLS and not of_list:
        return "recall", recalled.fillna(0).to_numpy()
    if of_list:
        return "list", words["list_id"].map(by_list.first()).fillna(0).to_numpy()
    if parameter in OF_WORDS:
        return "word", studied.fillna(0).to_numpy()
    raise InputError(
        f"{parameter} cannot follow {column}, which changes from word to word within a list. "
        f"Only {', '.join(OF_WORDS)} can follow the studied words."
    )
