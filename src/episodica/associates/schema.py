"""The trial table's columns, and how a wrong row of it is refused."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from episodica.errors import InputError

PERSON = ["experiment", "participant"]
ITEM = [*PERSON, "cue"]
TIMES = ("rt", "rating_rt", "feedback_rt")
RESPONSES = ("condition", "choice", "correct", "rating", "confidence", "feedback", "response_time", *TIMES)
OWN = "own:"
"""Marks the user's own columns until the table is checked, so that none is taken for one of ours."""
_OF_ITEMS = ("score", "all_correct", "cell", "confidence_level", "analysed", "included")
_OURS = re.compile(
    "|".join([*ITEM, "phase|stage|trial|target", *RESPONSES, *_OF_ITEMS])
    + r"|option\d+|(pretest|practice)_(correct|confidence)"
)


def option_columns(table: pd.DataFrame) -> list[str]:
    """Return the names option1, option2 and so on, in order."""
    return sorted((name for name in table if re.fullmatch(r"option\d+", name)), key=lambda name: int(name[6:]))


def own_columns(table: pd.DataFrame) -> list[str]:
    """Return the names of the user's own columns in a table of trials or items."""
    return [name for name in table if not _OURS.fullmatch(name)]


def own_names(table: pd.DataFrame) -> dict[str, str]:
    """Return the name in the results of each column that is marked as `OWN`."""
    names: dict[str, str] = {}
    for marked in (name for name in table if name.startswith(OWN)):
        name = marked.removeprefix(OWN)
        while _OURS.fullmatch(name) or name in names.values():
            name = f"own_{name}"
        names[marked] = name
    return names


def is_test(trials: pd.DataFrame) -> pd.Series:
    """Return which trials ask for an answer, where the others show it."""
    restudy = (trials["stage"] == "practice") & (trials["condition"] == "study")
    return (trials["stage"] != "study") & ~restudy


def typed(trials: pd.DataFrame) -> pd.Series:
    """Return which trials are tests without options: their answers were typed, spoken or already scored."""
    return is_test(trials) & trials[option_columns(trials)].isna().all(axis=1)


def refuse(table: pd.DataFrame, wrong: pd.Series, problem: str | Callable[[Any], str], remedy: str) -> None:
    """Raise an error about the first of the `wrong` rows, if there are any."""
    if not wrong.any():
        return
    row = table[wrong].iloc[0]
    where = f"{row['file']}, row {row['row']}" if "file" in table else f"row {row.name}"
    who = f" (participant {row['participant']})" if pd.notna(row["participant"]) else ""
    others = int(wrong.sum()) - 1
    more = f"{others:,} more {'row has' if others == 1 else 'rows have'} this problem. " if others else ""
    raise InputError(f"{where}{who}: {problem(row) if callable(problem) else problem}\n{more}{remedy}")
