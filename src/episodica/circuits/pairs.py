"""Reading a task's table of items, such as cue-word pairs."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import FloatArray
from episodica.circuits.block import Pair, plain_label
from episodica.errors import InputError
from episodica.tables import Column, read_table, row_error, source_name
from episodica.tables.cells import parse_number
from episodica.tables.sheets import open_sheets

MAX_PAIRS = 10_000
COLUMNS = (
    Column("cue", aliases=["scene"]),
    Column("word", aliases=["target", "response"]),
    Column("item", required=False),
    Column("context", required=False),
    Column("letter", required=False, aliases=["stem"]),
    Column("family", required=False),
    Column("pool", "integer", required=False, minimum=1, maximum=2),
)
_FILLED_IN = ("context", "letter", "semantic")
_TENSOR = re.compile(r"[%#|].+\[\d+:\d")


def is_option(column: str) -> bool:
    return bool(re.fullmatch(r"option_?\d+", plain_label(column)))


def emergent_items(path: Path | str) -> tuple[list[str], dict[str, NDArray[Any]]] | None:
    """Return the names of the rows and all columns, if the file is one of Emergent's pattern tables."""
    if not any(_TENSOR.match(cell) for sheet in open_sheets(path) for row in sheet.top for cell in row[:100]):
        return None
    from episodica.leabra.emergent_patterns import read_patterns

    columns = read_patterns(path)
    count = len(next(iter(columns.values())))
    names = [str(name) for key, own in columns.items() if key.lower() == "name" for name in own] or [""] * count
    if len(set(map(plain_label, names)) - {""}) < count:
        names = [f"{name} {row}".strip() for row, name in enumerate(names, start=1)]
    return names, columns


def read_pairs(source: Path | str | pd.DataFrame, parts: Sequence[str] = ("cue", "word")) -> list[Pair]:
    """Return the rows of a table with a column for each of a circuit's `parts`, as text, with the others filled in."""
    needed = [part for part in parts if part not in _FILLED_IN or "word" not in parts]
    if not isinstance(source, pd.DataFrame) and (emergent := emergent_items(source)):
        names, columns = emergent
        own = {name: values for name, values in columns.items() if values.ndim == 1 and name.lower() != "name"}
        source = pd.DataFrame(own | dict.fromkeys(["item", *parts], names))
    paired = {"cue", "word"} == {*needed}
    declared = {c.name: c for c in COLUMNS if paired or c.name == "item"} | {
        part: Column(part, required=part in needed, allow_missing=True)
        for part in parts
        if not (paired and part in (*needed, *_FILLED_IN[:2]))
    }
    remedy = "" if paired else "Each is one of the circuit's `parts`, which by default are named after its layers."
    table = read_table(source, list(declared.values()), keep_others=True, remedy=remedy)
    if len(table) > MAX_PAIRS:
        raise InputError(f"the table has {len(table):,} pairs, but the limit is {MAX_PAIRS:,}.")
    table = table.astype(object).fillna("").astype(str)
    for names in ([name for name in table if name == "word" or is_option(name)], *([name] for name in table)):
        labels = pd.Series(table[names].to_numpy().ravel("F"), dtype=object)
        table[names] = labels.groupby(labels.map(plain_label)).transform("first").to_numpy().reshape(-1, len(table)).T
    for part in (part for part in needed if (table[part] == "").all()):
        raise InputError(f"{source_name(source)} has no label in its column {part}.")
    naming = ["cue", "word"] if paired else needed[:1] if table[needed[0]].is_unique else needed
    defaults: dict[str, Any] = {"item": table[naming].agg("-".join, axis="columns")}
    if "word" in parts:
        defaults |= {part: "first" if part == "context" else table["word"] for part in _FILLED_IN if part in parts}
    if paired:
        defaults |= {"context": "first", "letter": table["word"], "family": table["cue"]}
        defaults["pool"] = table.groupby("cue", sort=False).cumcount() % 2 + 1
    table = table.assign(**{name: values for name, values in defaults.items() if name not in table})
    repeated = table["item"].duplicated()
    if repeated.any():
        problem = f'the pair "{table["item"][repeated].iloc[0]}" is listed twice.'
        remedy = "List it once, and repeat it with a stage's epochs, or name each row in a column `item`."
        raise row_error(source, table.index[repeated], problem, remedy)
    return [{str(k): str(v) for k, v in row.items()} for row in table.to_dict("records")]


def numbers_in(pairs: Sequence[Pair], column: str, most: float = math.inf) -> FloatArray:
    """Return a column of the table as numbers from 0 up."""
    numbers = np.array([parse_number(pair[column])[0] for pair in pairs], float)
    for row in np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0) & (numbers <= most))).tolist():
        limits = f"from 0 to {most:g}" if math.isfinite(most) else "from 0 up"
        raise InputError(
            f'the {column} of "{pairs[row]["item"]}" is "{pairs[row][column]}", but must be a number {limits}.'
        )
    return numbers
