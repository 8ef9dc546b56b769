"""Emergent's pattern tables: one row a trial, and one cell for each element of a tensor column."""

import csv
import io
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episodica.errors import InputError
from episodica.files import write_atomically
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.network import NetworkSpec
from episodica.leabra.patterns import fit_patterns
from episodica.tables import row_error
from episodica.tables.cells import parse_number
from episodica.tables.sheets import QUOTED_NA, Sheet, check_size, open_sheets, trimmed

_TYPES: dict[str, Any] = {"$": str, "&": str, "%": np.float32, "#": np.float64, "|": np.int64, "@": np.uint8, "^": bool}
_TYPE_MARKS = {"U": "$", "O": "$", "f": "#", "i": "|", "u": "|", "b": "^"}
_TENSOR = re.compile(r"(.*)\[\d+:[\d,]+\](?:<\d+:(\d{1,9}(?:,\d{1,9}){0,7})>)?")
_MISSING = ("", "nan", "-nan", "inf", "+inf", "-inf")
Table = dict[str, NDArray[Any]]


def _cells(sheet: Sheet, row: list[str]) -> list[str]:
    """Return a header's cells. The commas within a tensor's indices are often not quoted."""
    cells = trimmed(row)
    return re.split(r",(?![\d,]*[\]>])", ",".join(cells)) if sheet.delimiter == "," and cells else cells


def _header(sheet: Sheet) -> tuple[int, int]:
    """Return how good a sheet's best header is, and its row. Rows count by their typed cells, then by all."""

    def quality(cells: list[str]) -> int:
        whole = sum(cell[:1] in _TYPES and not re.search(r"[\t;\]>][$&%#|@^]", cell) for cell in cells)
        return whole * 1_000_000 + len(cells)

    best, at = max(((quality(_cells(sheet, row)), -at) for at, row in enumerate(sheet.top)), default=(0, 0))
    return best, -at


def _convert(path: Path | str, name: str, mark: str, cells: NDArray[Any], rows: list[int]) -> NDArray[Any]:
    if _TYPES.get(mark) is str:
        return np.char.replace(cells.astype(str), QUOTED_NA, "NA")
    texts, places = np.unique(np.char.lower(cells.astype(str)), return_inverse=True)
    numbers = np.array([{"true": 1.0, "false": 0.0}.get(text, parse_number(text)[0]) for text in texts.tolist()])
    missing = np.isin(texts, _MISSING)
    wrong = (~np.isfinite(numbers) & ~missing)[places.reshape(cells.shape)]
    if wrong.any() and not mark:
        return cells.astype(str)
    if wrong.any():
        bad_rows = [rows[at] for at in np.flatnonzero(wrong.any(axis=1))]
        raise row_error(path, bad_rows, f'{name} is "{cells[wrong][0]}", but must be a number.')
    values = np.where(missing, np.nan, numbers)[places.reshape(cells.shape)]
    with np.errstate(all="ignore"):
        typed = values.astype(_TYPES.get(mark, np.float64))
    return typed if mark == "%" or np.array_equal(typed, values) else values


def read_patterns(path: Path | str) -> Table:
    """Return each column by name, with trials first. A tensor has its own shape, and a missing number is NaN."""
    sheet = max(open_sheets(path), key=lambda sheet: _header(sheet)[0])
    at = _header(sheet)[1]
    numbered = [(number, row) for number, row in enumerate(sheet.rows(), start=1) if number > at and any(trimmed(row))]
    if len(numbered) < 2:
        raise InputError(f"{path} needs a header and at least one row of patterns.")
    header, body = _cells(sheet, numbered[0][1]), numbered[1:]
    check_size(str(path), len(body), len(header))
    marked = header[0].upper() == "_H:"
    short = [number for number, row in body if len(row) < len(header) or len(trimmed(row)) > len(header)]
    if short:
        raise row_error(path, short, f"the header has {len(header)} cells, and this row has another number.")
    cells = np.array([[cell.strip() for cell in row[: len(header)]] for _, row in body], object)
    table, place = dict[str, NDArray[Any]](), int(marked)
    while place < len(header):
        mark = header[place][:1] if header[place][:1] in _TYPES else ""
        name, shape = header[place].removeprefix(mark), tuple[int, ...]()
        if tensor := _TENSOR.fullmatch(name):
            name, shape = tensor[1], tuple(map(int, (tensor[2] or "0").split(",")))
        size = math.prod(shape)
        own = [cell for cell in header[place : place + size] if cell.startswith(mark + name)]
        if not size or len(own) < size or name in table:
            raise InputError(
                f'{path}, column {place + 1}: "{header[place]}" does not start a whole column of its own. A tensor\'s '
                "first cell gives its shape, as in %Input[2:0,0]<2:5,5>, and one cell follows for each other element."
            )
        values = _convert(path, name, mark, cells[:, place : place + size], [number for number, _ in body])
        table[name], place = values.reshape(len(body), *shape), place + size
    return table


def write_patterns(table: Mapping[str, ArrayLike], path: Path | str) -> None:
    """Write columns, with trials first, as a tab-separated table that Emergent reads."""
    write_atomically(path, format_patterns(table))


def format_patterns(table: Mapping[str, ArrayLike]) -> str:
    header, columns = [], []
    for name, given in table.items():
        values = np.asarray(given)
        mark, shape = "%" if values.dtype == np.float32 else _TYPE_MARKS[values.dtype.kind], values.shape[1:]
        cells = [f"{mark}{name}[{len(shape)}:{','.join(map(str, index))}]" for index in np.ndindex(shape)]
        header += [f"{cells[0]}<{len(shape)}:{','.join(map(str, shape))}>", *cells[1:]] if shape else [mark + name]
        texts = values.reshape(len(values), -1).astype(np.int8 if mark == "^" else values.dtype).astype(str)
        columns.append(texts if mark == "$" else np.where(texts == "nan", "NaN", texts))
    if len({len(column) for column in columns}) != 1:
        raise InputError("every column needs the same number of trials.")
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([header, *np.hstack(columns).tolist()])
    return text.getvalue()


def patterns_for(spec: NetworkSpec, table: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
    """Return the numeric columns that are named after layers, fitted to those layers, for `Simulator.run`."""
    by_name = {name.casefold(): values for name, values in table.items() if values.dtype.kind != "U"}
    found = {
        layer.name: fit_patterns(by_name[layer.name.casefold()], layer.shape)
        for layer in spec.layers
        if layer.name.casefold() in by_name
    }
    if not found:
        layers = ", ".join(layer.name for layer in spec.layers)
        raise InputError(f"no column of the table ({', '.join(table)}) is named after a layer ({layers}).")
    return found
