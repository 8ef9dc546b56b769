"""The columns that CMR's parameters follow."""

from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.errors import InputError
from episodica.recall.cmr.parameters import OF_RECALLS, OF_WORDS
from episodica.recall.exclusions import counted
from episodica.recall.scoring import Scored, fold_label
from episodica.tables import Column, as_text, read_table, row_error

Owner = Literal["list", "word", "recall"]
_KEYS = (
    Column("subject", aliases=("participant", "participant_id")),
    Column("session", required=False),
    Column("list", "integer"),
    Column("trial_type", "text", required=False, choices=("study", "recall")),
    Column("position", "integer", required=False),
    Column("item", aliases=("word",), required=False),
)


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


def with_signals(scored: Scored, path: Path, notes: list[str]) -> Scored:
    """Add the other columns of a table to the words and recalls that its keys name."""
    table = read_table(path, _KEYS, keep_labels=True)
    keys = [column.name for column in _KEYS if column.name in table]
    if "position" in keys and "trial_type" not in keys:
        raise InputError(f"{path} has positions, so it needs a column trial_type that says study or recall.")
    if "session" not in keys and scored.words.drop_duplicates("list_id").duplicated(["subject", "list"]).any():
        raise InputError(f"{path} needs a column session, since the lists' numbers start again in each session.")
    added = [name for name in table.columns.drop(keys) if name not in scored.words]

    def labels(rows: pd.DataFrame) -> pd.MultiIndex:
        rows = as_text(rows[keys].assign(subject=rows["subject"].str.removeprefix("sub-")))
        return pd.MultiIndex.from_arrays(
            [rows[key].map({x: fold_label(x) for x in rows[key].unique()}) for key in keys]
        )

    if (twice := (index := labels(table)).duplicated()).any():
        problem = f"an earlier row has the same {', '.join(keys)}."
        raise row_error(str(path), table.index[twice], problem, "Add the columns trial_type and position.")
    words, recalls = labels(scored.words), labels(scored.recalls)
    if (unmatched := ~index.isin(words.append(recalls))).all():
        raise InputError(f"no row of {path} has the {', '.join(keys)} of any word or recall. Check those columns.")
    if unmatched.any():
        notes.append(f"Left out: {counted(unmatched.sum(), 'row')} of {path.name} without a matching word or recall.")
    values = table[added].set_axis(index)
    return Scored(
        scored.words.join(values.reindex(words).set_axis(scored.words.index)),
        scored.recalls.join(values.reindex(recalls).set_axis(scored.recalls.index)),
    )


def as_signal(rows: pd.DataFrame, column: str, *, standardise: bool, notes: list[str]) -> pd.Series:
    """Return a column of words and recalls as numbers. Two labels become 0 and 1."""
    levels = rows[column].dropna().unique()
    try:
        cells = pd.DataFrame({"number": np.arange(len(levels)), "z": levels})
        numbers = read_table(cells, [Column("number", "integer"), Column("z", "number", allow_missing=True)])["z"]
        values = rows[column].map(dict(zip(levels, numbers, strict=True))).astype(float)
    except InputError:
        if len(levels) != 2:
            odd = next((level for level in levels if pd.isna(pd.to_numeric(level, errors="coerce"))), "")
            raise InputError(
                f"a parameter can follow numbers, or two labels, but {column} has {len(levels):,} values, such as "
                f'"{odd}". For more conditions, use the setting vary.'
            ) from None
        low, high = sorted(levels)
        notes.append(f"{column} is taken as 0 for {low} and 1 for {high}.")
        return rows[column].map({low: 0.0, high: 1.0}).astype(float)
    if not standardise or values.dropna().isin([0, 1]).all():
        return values
    of_lists = values.groupby(rows["list_id"]).nunique().max() <= 1
    groups = [rows["subject"]] if of_lists else [rows["subject"], rows["trial_type"]]
    each_once = values.mask(of_lists & rows["list_id"].where(values.notna()).duplicated()).groupby(groups)
    spread = each_once.transform("std")
    return (values - each_once.transform("mean")) / spread.where(spread > 0, np.inf)
