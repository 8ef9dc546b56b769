"""Lists and named values that a program packed into one cell, as JSON or as Python prints them. Nothing is run."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from episodica.tables import as_text
from episodica.tables.cells import parse_number, plain_name

MAX_CHARACTERS = 20_000
ANSWER_NAMES = ("response", "answer", "choice", "recall", "typed", "word")
_ENDS = {"[": "]", "{": "}", "(": ")"}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_ARRAY = re.compile(rf"\[\s*(?:{_QUOTED})(?:\s+(?:{_QUOTED}))+\s*\]")
_NUMPY_SCALAR = re.compile(rf"np\.(?:str_|int\d+|float\d+)\(({_QUOTED}|[-+.\w]+)\)")


def unpack(cell: str) -> list[Any] | dict[Any, Any] | None:
    """Return the list or the named values in a cell, or None if it holds plain text."""
    if len(cell) > MAX_CHARACTERS or not cell or _ENDS.get(cell[0]) != cell[-1]:
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if _NUMPY_ARRAY.fullmatch(cell):  # it has no commas, and Python would join its words into one
        cell = f"[{','.join(re.findall(_QUOTED, cell))}]"
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError):
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", cell))
        return list(value) if isinstance(value, tuple) else value if isinstance(value, list | dict) else None
    return None


def as_cell(value: Any) -> str | None:
    """Return a packed value as the text of a cell of its own, or None for an empty one."""
    if isinstance(value, str) and value.isascii():
        return value.strip() or None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    with suppress(ValueError):  # a number with thousands of digits
        return None if value is None else str(value).encode(errors="replace").decode().strip() or None
    return None


def values_in(cell: str) -> list[str | None] | None:
    """Return the values packed into a cell, in order, or None if it holds plain text."""
    packed = unpack(cell)
    return None if packed is None else list(map(as_cell, packed.values() if isinstance(packed, dict) else packed))


def singles(cells: pd.Series, names: Sequence[str] = ()) -> pd.Series:
    """Return the cells with a lone packed value taken out, or the one that has the first of `names`."""

    def single(cell: str) -> str | None:
        values = values_in(cell)
        if values is None:
            return cell
        if len(values) < 2:
            return values[0] if values else None
        found = _by_name(cell)
        return next((found[name] for name in map(plain_name, names) if name in found), cell)

    changed = {cell: single(cell) for cell in cells.dropna().unique() if cell[0] in _ENDS}
    return as_text(cells.mask(cells.isin(changed), cells.map(changed))) if changed else cells


def named(cells: pd.Series, names: Sequence[str]) -> pd.Series:
    """Return the packed value that has the first of `names`, and a gap where a cell has none."""
    found = {cell: _by_name(cell) for cell in cells.dropna().unique() if cell[0] == "{"}
    plain = list(map(plain_name, names))
    values = {cell: next((own[name] for name in plain if name in own), None) for cell, own in found.items()}
    return as_text(cells.map(values))


def numbers_in(cells: pd.Series) -> pd.Series:
    """Return each cell's number, and a gap for any other text."""
    numbers = cells.map({text: parse_number(text)[0] for text in cells.dropna().unique()}).astype(float)
    return numbers.where(numbers.abs() < float("inf"))


def _by_name(cell: str) -> dict[str, str | None]:
    packed = unpack(cell)
    pairs = packed.items() if isinstance(packed, dict) else ()
    return {plain_name(as_cell(key) or ""): as_cell(value) for key, value in pairs}
