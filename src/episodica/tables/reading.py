"""Finding a table's header, and the declared columns in it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from episodica.arrays import Columns
from episodica.errors import InputError, unknown_name
from episodica.files import read_bytes
from episodica.tables.body import read_body, read_cells
from episodica.tables.cells import Column, plain_name
from episodica.tables.sheets import TOP_ROWS, Sheet, Source, open_sheets, text_sheets, trimmed

_SMALL_BYTES, _JOINED_BYTES = 1_000_000, 2_000_000
_BARE_NA, _DECIMAL_COMMA = re.compile(rb"NA(?<=[\t\n]NA)[\t\n]"), re.compile(rb",(?! )")
_NO_ROWS = "has a header but no rows below it."


class MissingColumnError(InputError):
    """A table lacks a column that is needed, so it may be a table of another kind."""


def read_table(
    path: Source | list[Sheet],
    columns: Sequence[Column],
    *,
    rename: Mapping[str, str] | None = None,
    keep_others: bool = False,
    keep_labels: bool = False,
    skip: Collection[str] = (),
    allow_empty: bool = False,
    remedy: str = "",
) -> pd.DataFrame:
    """Return the declared `columns` of a file or a DataFrame, checked, and indexed by their row in the file.

    Parameters
    ----------
    rename
        The user's own headers, by column name: ``{"participant": "Subject ID"}``.
    keep_others
        Also return the columns that were not declared, as text under their own headers.
    keep_labels
        The same for columns that are only passed on: they are never refused, and the empty ones are left out.
    skip
        Headers that are not worth keeping.
    allow_empty
        Return a table without rows for a file that has none, instead of refusing it.
    remedy
        More advice for when a column is missing.
    """
    rename, names = rename or {}, [column.name for column in columns]
    for name in sorted(rename.keys() - names):
        raise unknown_name("column", name, names)
    columns = [replace(column, required=True) if column.name in rename else column for column in columns]
    sheets = path if isinstance(path, list) else open_sheets(path)
    if allow_empty and not any(cell.strip() for sheet in sheets for row in sheet.top for cell in row):
        return _without_rows(columns)
    kind: Literal["word", "label", ""] = "word" if keep_others else "label" if keep_labels else ""
    sheet, start, header, wanted = _layout(sheets, columns, rename, kind, skip, remedy)
    table = read_body(sheet, start, header, wanted)
    if table is None and not allow_empty:
        raise InputError(f"{sheet.source} {_NO_ROWS}")
    return _without_rows(list(wanted.values())) if table is None else table


def read_columns(path: Path, columns: Sequence[Column]) -> Columns:
    """Return what `read_table` does with `keep_others`, as arrays. A DataFrame costs more than a small file does."""
    sheet, start, header, wanted = _layout(open_sheets(path), columns, {}, "word")
    rows, found = read_cells(sheet, start, header, wanted)
    if not len(rows):
        raise InputError(f"{sheet.source} {_NO_ROWS}")
    return found


def _layout(
    sheets: Sequence[Sheet],
    columns: Sequence[Column],
    rename: Mapping[str, str],
    others_as: Literal["word", "label", ""],
    skip: Collection[str] = (),
    remedy: str = "",
) -> tuple[Sheet, int, list[str], dict[int, Column]]:
    """Return the sheet with the table, its first row of data, its header, and the columns to read by their place."""
    sheet, at = _find_header(sheets, columns, rename)
    header = _aligned_header(sheet, at)
    wanted = _match(sheet.source, header, columns, rename, remedy)
    if others_as:
        unwanted, required = {"", *(column.name for column in columns), *skip}, others_as == "word"
        others = {name: place for place, name in enumerate(header) if place not in wanted and name not in unwanted}
        wanted |= {at: Column(name, others_as, required=required, allow_missing=True) for name, at in others.items()}
    return sheet, at + 1, header, wanted


def read_alike(paths: Iterable[Path], columns: Sequence[Column], **options: Any) -> dict[Path, Columns]:
    """Read small TSV files that have the same header as one table, which is far quicker, and return each one's arrays.

    Files with a fault, or with habits of their own (quotes, NA, decimal commas), are left out, for `read_table`.
    """
    alike: dict[tuple[bytes, int], dict[Path, bytes]] = {}
    size = 0
    for path in paths:
        with suppress(InputError, UnicodeDecodeError):
            raw = read_bytes(path, _SMALL_BYTES)
            raw = raw.replace(b"\r\n", b"\n") if b"\r" in raw else raw
            header, _, body = raw.partition(b"\n")
            habits = b'"' in raw or b"\r" in raw or _BARE_NA.search(raw) or _DECIMAL_COMMA.search(body)
            if body.endswith(b"\n") and not habits and raw.decode():
                size += len(body)
                alike.setdefault((header, size // _JOINED_BYTES), {})[path] = body
    found, needed = {}, [*(column.name for column in columns if column.required), *options.get("rename", ())]
    for (header, _), bodies in alike.items():
        with suppress(InputError):
            table = read_table(text_sheets(".tsv", b"".join([header, b"\n", *bodies.values()])), columns, **options)
            bounds = np.cumsum([0, *(body.count(b"\n") for body in bodies.values())])
            if len(table) == bounds[-1]:  # or the first line was a title, or some rows are no data
                columns_of = as_arrays(table).items()
                held = np.logical_or.reduceat(table.notna().to_numpy(), bounds[:-1]) | table.columns.isin(needed)
                for path, (first, stop), kept in zip(bodies, pairwise(bounds), held, strict=True):
                    found[path] = {name: cells[first:stop] for name, cells in compress(columns_of, kept)}
    return found


def as_arrays(table: pd.DataFrame) -> Columns:
    """Return each column as floats or as objects, with NaN for a gap."""
    numeric = pd.api.types.is_numeric_dtype
    return {
        str(n): own.to_numpy(float, na_value=np.nan) if numeric(own) else np.asarray(own) for n, own in table.items()
    }


def read_header(path: Source, columns: Sequence[Column]) -> set[str]:
    """Return the names of those `columns` that the file has, to tell what kind of table it is."""
    spellings, found = _spellings(columns, {}), set[str]()
    for sheet in open_sheets(path):
        # One row that names several columns is the header, so the rows below it and other delimiters need no look.
        for row in sheet.top:
            found = max(found, _names_in(row, spellings), key=len)
            if len(found) >= min(4, len(columns)):
                return found
    return found


def likely_header(path: Source, columns: Sequence[Column], rename: Mapping[str, str]) -> list[str]:
    """Return the cells of the header: the first row that is about as wide as the table, and has most of `columns`."""
    spellings, best = _spellings(columns, rename), []
    for sheet in open_sheets(path):
        rows = [cells for cells in map(trimmed, sheet.top) if any(cells)]
        filled = [sum(map(bool, cells)) for cells in rows]
        widths = Counter(len(row) for row in sheet.top if any(row))
        width = max(widths, key=lambda length: (widths[length], length), default=0)
        usual = sorted(filled)[len(filled) // 2] if filled else 0
        # Rows of data hold words such as "study" too, so only those up to the first full one are candidates.
        least = max(usual, min(2, width))  # the cell above the row names may be empty
        full = next((at for at, cells in enumerate(rows) if filled[at] + (not cells[0]) >= least), 0)
        for at, cells in enumerate(rows[: full + 4]):
            known = len(_names_in(cells, spellings)) * (len(cells) <= width) * (filled[at] >= usual - 1)
            score = (known if at <= full or known > 2 else 0, sheet.delimiter != " ", at == full, filled[at])
            best.append((score, cells))
    return max(best, key=lambda found: found[0])[1] if best else []


def find_column(table: pd.DataFrame, name: str, offered: Iterable[str] | None = None) -> str:
    """Return the column that `name` stands for, whatever its case and punctuation. An error lists `offered`."""
    alike = [name] if name in table else [own for own in table if plain_name(str(own)) == plain_name(name)]
    if not alike:
        raise unknown_name("column", name, map(str, table if offered is None else offered))
    return str(alike[0])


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
    if sheets[0].source.endswith(".tsv"):
        sheets = sorted(sheets, key=lambda sheet: sheet.delimiter != "\t")
    for sheet in sheets:
        # A row ranks by whether it has all required columns, then by how many it names, then by coming early.
        best: tuple[bool, int, int] | None = None
        for at, row in enumerate(sheet.top):
            names = _names_in(row, spellings)
            if any(map(str.strip, row)):
                best = max(best or (False, -1, 0), (bool(names) and required <= names, len(names), -at))
            if best and best[0] and at > 2 - best[2]:  # a title may name the columns, so a few more rows had a look
                break
        if best:
            found.append((best, sheet))
            if best[0] and best[1] > 1 and sheet.delimiter:
                break
    if not found:
        raise InputError(f"{sheets[0].source} is empty.")
    complete = [sheet.source for best, sheet in found if best[0] and not sheet.delimiter]
    if len(complete) > 1:
        raise InputError(f"{complete[0]} and {complete[1]} both hold such a table. Save each as a file of its own.")
    best, sheet = max(found, key=lambda candidate: candidate[0][:2])
    return sheet, -best[2]


def _aligned_header(sheet: Sheet, at: int) -> list[str]:
    """Return the header, moved right if it is one of R's, which has no cell above the row names."""
    header = trimmed(sheet.top[at])
    below = [row for row in sheet.top[at + 1 : TOP_ROWS - 1] if any(row)]
    names = {row[0] for row in below if len(row) == len(sheet.top[at]) + 1 and row[0].isdigit()}
    if not (sheet.delimiter and below and len(names) == len(below)):
        return header
    # Else the extra cell may be only a delimiter at the end of each row.
    from_r = any(row[-1] for row in below) or f'\n"{below[0][0]}"{sheet.delimiter}' in sheet.text
    return ["", *header] if from_r else header


def _match(
    source: str, header: Sequence[str], columns: Sequence[Column], rename: Mapping[str, str], remedy: str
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
        raise MissingColumnError(
            f"{source} has no column {', '.join(map(repr, absent))}. Its header seems to be: {found}.\n"
            f"Rename or add the columns, or check that this is the right file. {remedy}".rstrip()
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


def _without_rows(columns: Sequence[Column]) -> pd.DataFrame:
    types = {"integer": "int64", "number": "float64", "boolean": "bool"}
    empty = {column.name: pd.Series(dtype=types.get(column.kind, "str")) for column in columns}
    return pd.DataFrame(empty).rename_axis("row")
