"""Finding a table's header, and gathering the rows below it into columns."""

import gc
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.errors import InputError, unknown_name
from episodica.tables.cells import Cells, Column, Converter, parse_number, plain_name, row_error
from episodica.tables.sheets import TOP_ROWS, Sheet, check_size, open_sheets

Source: TypeAlias = Path | str | pd.DataFrame
_BLOCK_CELLS = 200_000


def read_table(
    path: Source,
    columns: Sequence[Column],
    *,
    rename: Mapping[str, str] | None = None,
    keep_others: bool = False,
    allow_empty: bool = False,
) -> pd.DataFrame:
    """Return the declared `columns` of a file or a DataFrame, checked, and indexed by their row in the file.

    Parameters
    ----------
    rename
        The user's own headers, by column name: ``{"participant": "Subject ID"}``.
    keep_others
        Also return the columns that were not declared, as text under their own headers.
    allow_empty
        Return a table without rows for a file that has none, instead of refusing it.
    """
    columns = _renamed(columns, rename or {})
    sheets = open_sheets(path)
    if allow_empty and not any(cell.strip() for sheet in sheets for row in sheet.top for cell in row):
        return _without_rows(columns)
    sheet, at = _find_header(sheets, columns, rename or {})
    header = _aligned_header(sheet, at)
    wanted = _match(sheet.source, header, columns, rename or {})
    if keep_others:
        taken = {column.name for column in columns}
        others = {
            name: place for place, name in enumerate(header) if name and place not in wanted and name not in taken
        }
        wanted |= {place: Column(name, allow_missing=True) for name, place in others.items()}
    table = _read_body(sheet, at, header, wanted)
    if table is None and not allow_empty:
        raise InputError(f"{sheet.source} has a header but no rows below it.")
    return _without_rows(list(wanted.values())) if table is None else table


def read_header(path: Source, columns: Sequence[Column]) -> set[str]:
    """Return the names of those `columns` that the file has, to tell what kind of table it is."""
    return max(
        (_names_in(row, _spellings(columns, {})) for s in open_sheets(path) for row in s.top), key=len, default=set()
    )


def read_matrix(path: Source) -> pd.DataFrame:
    """Return a table of one word and then numbers per row, indexed by the words. It need not have a header."""
    sheets = open_sheets(path)
    found = [(sheet, *_matrix_start(sheet)) for sheet in sheets]
    # Decimal commas split into numbers too, so of the delimiters that fit, the comma and the space come last.
    fitting = [f for f in found if f[3]]
    if not fitting:
        raise InputError(f"{sheets[0].source} has no rows of a word followed by numbers.")
    sheet, at, label, width = max(fitting, key=lambda f: (f[0].delimiter not in (",", " "), f[3] - f[2]))
    wanted = {label: Column("word")} | {n: Column(f"dimension {n - label}", "number") for n in range(label + 1, width)}
    table = _read_body(sheet, at - 1, ["?"] * width, wanted, strict_quotes=False)
    assert table is not None
    return pd.DataFrame(table.iloc[:, 1:].to_numpy(), index=pd.Index(table["word"], name="word"))


def _matrix_start(sheet: Sheet) -> tuple[int, int, int]:
    """Return the first row of data, the column of words and the width, which is 0 if no row fits."""
    shapes = {}
    for at, row in enumerate(sheet.top):
        cells = _trimmed(row)
        numbers = [parse_number(cell)[0] for cell in cells]
        label = max((n for n, number in enumerate(numbers[:3]) if math.isnan(number)), default=0)
        if label < len(cells) - 1 and not any(map(math.isnan, numbers[label + 1 :])):
            counting = any(cells[label + 1 :] == [str(n + k) for n in range(len(cells) - label - 1)] for k in (0, 1))
            named = plain_name(cells[label]) in ("", "word", "words", "item", "token", "label", "name", "index")
            if shapes or not (counting and (named or len(cells) > 4)):  # else a header of 0, 1, 2, ...
                shapes[at] = (label, len(cells))
    if not shapes:
        return 0, 0, 0
    label, width = max(set(shapes.values()), key=lambda shape: (list(shapes.values()).count(shape), shape))
    first = min(at for at, shape in shapes.items() if shape[1] == width)
    # A damaged first row must be reported, not taken for a title: it has numbers that no header would have.
    damaged = (
        at
        for at, row in enumerate(sheet.top[:first])
        if sum(bool(parse_number(cell.strip())[1]) for cell in row) * 2 > width - label - 1
    )
    return next(damaged, first), label, width


def _renamed(columns: Sequence[Column], rename: Mapping[str, str]) -> list[Column]:
    names = [column.name for column in columns]
    for name in rename:
        if name not in names:
            raise unknown_name("column", name, names)
    return [replace(column, required=True) if column.name in rename else column for column in columns]


def _spellings(columns: Sequence[Column], rename: Mapping[str, str]) -> dict[str, tuple[str, int]]:
    """Return the column that each header stands for, and its rank: a column's own name beats its aliases."""
    own = [column for column in columns if column.name not in rename]
    spellings = {plain_name(alias): (c.name, rank) for c in own for rank, alias in enumerate(c.aliases, start=1)}
    spellings |= {plain_name(column.name): (column.name, 0) for column in own}
    return spellings | {plain_name(header): (name, 0) for name, header in rename.items()}


def _names_in(row: Sequence[str], spellings: Mapping[str, tuple[str, int]]) -> set[str]:
    return {spellings[name][0] for name in map(plain_name, row[:20_000]) if name in spellings}


def _find_header(sheets: Sequence[Sheet], columns: Sequence[Column], rename: Mapping[str, str]) -> tuple[Sheet, int]:
    """Return the sheet and the row that name most of the columns."""
    spellings = _spellings(columns, rename)
    required = {column.name for column in columns if column.required}
    found = []
    for sheet in sheets:
        best: tuple[bool, int, int] | None = None
        for at, row in enumerate(sheet.top):
            names = _names_in(row, spellings)
            if any(map(str.strip, row)):
                best = max(best or (False, -1, 0), (bool(names) and required <= names, len(names), -at))
            if best and best[0] and at > 2 - best[2]:
                break
        if best:
            found.append((best, sheet))
            if best[0] and best[1] > 1 and sheet.delimiter:
                break
    if not found:
        raise InputError(f"{sheets[0].source if sheets else 'the workbook'} is empty.")
    complete = [sheet.source for best, sheet in found if best[0] and not sheet.delimiter]
    if len(complete) > 1:
        raise InputError(f"{complete[0]} and {complete[1]} both hold such a table. Save each as a file of its own.")
    best, sheet = max(found, key=lambda candidate: candidate[0][:2])
    return sheet, -best[2]


def _trimmed(row: Sequence[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _aligned_header(sheet: Sheet, at: int) -> list[str]:
    """Return the header, moved right if it is one of R's, which has no cell above the row names."""
    header = _trimmed(sheet.top[at])
    below = [row for row in sheet.top[at + 1 : TOP_ROWS - 1] if any(row)]
    names = {row[0] for row in below if len(row) == len(sheet.top[at]) + 1 and row[0].isdigit()}
    if not (sheet.delimiter and below and len(names) == len(below)):
        return header
    # Else the extra cell may be only a delimiter at the end of each row.
    from_r = any(row[-1] for row in below) or f'\n"{below[0][0]}"{sheet.delimiter}' in sheet.text
    return ["", *header] if from_r else header


def _match(
    source: str, header: Sequence[str], columns: Sequence[Column], rename: Mapping[str, str]
) -> dict[int, Column]:
    """Return the declared columns by their place in `header`."""
    spellings = _spellings(columns, rename)
    places: dict[str, list[tuple[int, bool, int]]] = {}
    for place, cell in enumerate(header):
        if known := spellings.get(plain_name(cell)):
            places.setdefault(known[0], []).append((known[1], cell != rename.get(known[0], known[0]), place))
    absent = [rename.get(c.name, c.name) for c in columns if c.required and c.name not in places]
    if absent:
        found = ", ".join(cell[:30] for cell in header[:25] if cell)
        raise InputError(
            f"{source} has no column {', '.join(map(repr, absent))}. Its header seems to be: {found}.\n"
            "Rename or add the columns, or check that this is the right file."
        )
    wanted = {}
    for column in columns:
        ranked = sorted(places.get(column.name, []))
        if len(ranked) > 1 and ranked[0][:2] == ranked[1][:2]:
            first, second = ranked[0][2] + 1, ranked[1][2] + 1
            raise InputError(f"{source}: columns {first} and {second} are both {column.name}. Rename or remove one.")
        if ranked:
            wanted[ranked[0][2]] = column
    return wanted


def _read_body(
    sheet: Sheet, at: int, header: Sequence[str], wanted: Mapping[int, Column], strict_quotes: bool = True
) -> pd.DataFrame | None:
    check_size(sheet.source, sheet.length, len(header))
    cells = {place: Cells(column) for place, column in wanted.items()}
    numbers = []
    collecting = gc.isenabled()
    gc.disable()  # each row is a list, and the collector would walk them all again and again
    try:
        for rows, block in _blocks(sheet, at, header):
            numbers.append(rows)
            for place, column in cells.items():
                column.add(block[:, place])
    finally:
        if collecting:
            gc.enable()
    if not numbers:
        return None
    index = np.concatenate(numbers)
    last_name = re.escape(header[-1])
    quoted = strict_quotes and bool(re.search(f'"{last_name}"', sheet.text[:200_000]))
    converter = Converter(sheet.source, list(cells.values()), index, sheet.delimiter, quoted)
    values = {column.column.name: converter.convert(column) for column in cells.values()}
    present = {name: column for name, column in values.items() if column is not None}
    return pd.DataFrame(present, index=pd.Index(index, name="row"), copy=False)


def _blocks(sheet: Sheet, at: int, header: Sequence[str]) -> Iterator[tuple[NDArray[Any], NDArray[np.object_]]]:
    """Yield blocks of equally long rows with their numbers, without empty rows, comments and repeated headers."""
    width, rows = len(header), enumerate(islice(sheet.rows(), at + 1, None), start=at + 2)
    # A spreadsheet pads the header as far as its widest row, so a cell within that padding is a note in the margin.
    margin = max(width, len(sheet.top[at]) if at >= 0 and header[-1] != "?" else 0) if sheet.delimiter else math.inf
    first_name, short, last = header[0], [], 0
    while batch := list(islice(rows, max(1, _BLOCK_CELLS // width))):
        numbers, kept = [], []
        for number, row in batch:
            lead = row[0].strip() if row else ""
            if not lead or lead[0] in "#\ufeff" or lead == first_name or len(row) != width:
                filled = _trimmed(row)
                if not any(filled[:width]) or (len(filled) == 1 < width and lead.startswith("#")):
                    continue
                if [cell.strip('\ufeff"') for cell in filled] in (header, header[1:]):
                    continue
                if len(filled) > (width if header[-1] == "?" else margin):
                    problem = f"it has {len(filled)} cells, where the table has {width} columns."
                    remedy = f"Put quotes around any cell that holds {sheet.delimiter!r}." if sheet.delimiter else ""
                    raise row_error(sheet.source, [number], problem, remedy)
                if len(row) < width:
                    short.append(number)
                row = row[:width] + [""] * (width - len(row))
            numbers.append(number)
            kept.append(row)
        if kept:
            last = numbers[-1]
            yield np.array(numbers), np.array(kept, dtype=object)
    if short == [last] and last > at + 2 and sheet.delimiter and not sheet.text.endswith("\n"):
        raise row_error(sheet.source, short, "the file ends in the middle of this row.", "Copy or save it again.")


def _without_rows(columns: Sequence[Column]) -> pd.DataFrame:
    types = {"integer": "int64", "number": "float64", "boolean": "bool"}
    empty = {column.name: pd.Series(dtype=types.get(column.kind, "str")) for column in columns}
    return pd.DataFrame(empty).rename_axis("row")
