"""What the rows of a file are, by their type: under the usual names, or the user's own."""

from collections.abc import Mapping

import pandas as pd

from episodica.tables.cells import plain_name

PLAIN_TYPES = dict.fromkeys(
    ["study", "encoding", "encode", "presentation", "word", "studyword"], "study"
) | dict.fromkeys(["recall", "retrieval", "response", "recword", "freerecall"], "recall")


def type_names(usual: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Return the kind of row that each plain name stands for. The user's names for a kind replace the usual ones."""
    own = {plain_name(name): kind for kind, names in given.items() for name in names.split("+")}
    return {name: kind for name, kind in usual.items() if kind not in given} | own


def kinds_of(types: pd.Series, names: Mapping[str, str]) -> pd.Series:
    """Return each row's kind, or a gap for a row of no interest."""
    return types.map({own: names.get(plain_name(str(own))) for own in types.dropna().unique()})
