"""From a file to rows of text. A workbook offers its sheets, and a text file one sheet per possible delimiter.

Rows are split by the csv module. The C parser of `pandas.read_csv` pads a short row, which hides shifted cells, and its
Python parser is the csv module at several times the cost. Neither tells R's "NA" from NA, and both would read 1,5 as 15
beside 1,234 (tests/test_library_limits.py).
"""

import codecs
import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from episodica.errors import InputError
from episodica.files import decode_text, read_bytes
from episodica.tables.formats import refuse_other_formats
from episodica.tables.records import cell_of, is_records, read_records

Source: TypeAlias = Path | str | pd.DataFrame
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
MAX_BYTES = 250_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 50_000_000
TOP_ROWS = 100

# csv drops quotes, but R's quoted "NA" is a word where its bare NA is a gap. A private-use mark carries that through.
QUOTED_NA = "NA\ue000"
_DELIMITERS = ",;\t| "
_LINE = re.compile(r".+\n?|\n")
_LONGEST_ROW = 1_000_000
_TOP_CHARACTERS = 2_000_000


@dataclass
class Sheet:
    """One way to see a file as rows of text."""

    source: str
    rows: Callable[[], Iterator[list[str]]]
    delimiter: str = ""
    text: str = ""
    length: int = 0

    @cached_property
    def top(self) -> list[list[str]]:
        """The first rows, among which the header is."""
        if not self.delimiter:
            return list(islice(self.rows(), TOP_ROWS))
        # A wrong delimiter may swallow the file in one quoted cell, so it sees only the start.
        lines = map(itemgetter(0), islice(_LINE.finditer(self.text, 0, _TOP_CHARACTERS), TOP_ROWS * 5))
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(islice(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True), TOP_ROWS))
        return rows


def source_name(source: object) -> str:
    """Return what messages call a file or a DataFrame."""
    return "the table" if isinstance(source, pd.DataFrame) else str(source)


def check_size(source: str, rows: int, width: int) -> None:
    """Refuse a table of `rows` by `width` if that is past a limit."""
    sizes = [(rows, MAX_ROWS, "rows"), (width, MAX_COLUMNS, "columns"), (rows * width, MAX_CELLS, "cells")]
    for found, limit, what in sizes:
        if found > limit:
            raise InputError(f"{source} has {found:,} {what}, and the limit is {limit:,}. Split it or drop some.")


def trimmed(row: Sequence[str]) -> list[str]:
    """Return a row without the spaces around its cells, and without the empty cells at its end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def open_sheets(table: Source) -> list[Sheet]:
    """Return the ways to see `table` as rows of text, likeliest first."""
    if isinstance(table, pd.DataFrame):
        return [Sheet(source_name(table), partial(_frame_rows, table), length=len(table))]
    source, raw = str(table), read_bytes(table, MAX_BYTES)
    if raw.startswith(b"\x1f\x8b"):
        raw = _unpacked(source, raw)
    if raw.startswith(b"PK\x03\x04"):
        return _workbook_sheets(source, raw)
    refuse_other_formats(source, raw)
    if is_records(raw):
        return [_records_sheet(source, decode_text(raw))]
    if len(raw) >= min(_LONGEST_ROW, MAX_ROWS, MAX_CELLS):
        _check_text_size(source, raw)
    return text_sheets(source, raw)


def text_sheets(source: str, raw: bytes) -> list[Sheet]:
    """Return a sheet for each delimiter that the text may have."""
    plain = raw.removeprefix(codecs.BOM_UTF8)
    text = (plain.decode() if plain.isascii() else decode_text(raw)).removesuffix("\x1a")
    if "\0" in text:
        raise InputError(f"{source} is neither text nor an xlsx workbook, or is damaged. Save it as CSV or xlsx.")
    if "\r" in text:
        text = re.sub(r"\r+\n?", lambda ends: "\n" if ends[0][-1] == "\n" else "\n" * len(ends[0]), text)
    length = text.count("\n")
    text = text.replace('"NA"', f'"{QUOTED_NA}"') if '"' in text else text
    present = [delimiter for delimiter in _DELIMITERS if text.find(delimiter, 0, _TOP_CHARACTERS) >= 0]
    return [
        Sheet(source, partial(_text_rows, source, text, delimiter), delimiter, text, length)
        for delimiter in (present if present not in ([], [" "]) else [",", *present])
    ]


def _records_sheet(source: str, text: str) -> Sheet:
    records = read_records(source, text)
    header = list(dict.fromkeys(name for record in records for name in record))
    check_size(source, len(records), len(header))
    rows = [[_cell_text(cell_of(record.get(name))) for name in header] for record in records]
    return Sheet(source, partial(iter, [[_cell_text(cell_of(name)) for name in header], *rows]), length=len(rows))


def _check_text_size(source: str, raw: bytes) -> None:
    """Refuse text that is past a limit whatever its header and delimiter, before it is decoded."""
    counts = dict.fromkeys(b"\n\r,;\t| ", 0)
    for start in range(0, len(raw), _LONGEST_ROW):
        stretch = np.frombuffer(raw, np.uint8, min(_LONGEST_ROW, len(raw) - start), start)
        found = {byte: int(np.count_nonzero(stretch == byte)) for byte in counts}
        if len(stretch) == _LONGEST_ROW and not found[ord("\n")] + found[ord("\r")]:
            raise InputError(f"{source} has a line of over {_LONGEST_ROW:,} characters, so it is no table.")
        counts = {byte: counts[byte] + found[byte] for byte in counts}
    line_feeds, returns, *delimiters = counts.values()
    check_size(source, line_feeds or returns, 1)
    if max(delimiters) > MAX_CELLS:
        raise InputError(f"{source} has over {MAX_CELLS:,} cells, which is the limit. Split it or drop some.")


def _unpacked(source: str, raw: bytes) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{source} is a damaged gzip file ({error}). Copy or download it again.") from None
    if len(content) > MAX_BYTES:
        raise _too_large(source)
    return content


def _too_large(source: str) -> InputError:
    return InputError(f"{source} unpacks to more than the limit of {MAX_BYTES / 1e6:.0f} MB.")


def _text_rows(source: str, text: str, delimiter: str) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), encoding="utf-8", newline="\n")
    # An empty row is put at the end: a quote that is never closed swallows it, which a lenient reader would hide.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=delimiter, skipinitialspace=True)
    number, row = 0, [""]
    try:
        for row in reader:
            number += 1
            yield row
    except csv.Error:
        number, row = number + 1, [""]
    if row:
        raise InputError(f'{source}, row {number}: a quote (") is never closed, or a cell is far too long.')


def _frame_rows(frame: pd.DataFrame) -> Iterator[list[str]]:
    frame = frame.reset_index() if set(frame.index.names) - {None, *frame.columns} else frame
    yield [str(name) for name in frame.columns]
    for start in range(0, len(frame) if len(frame.columns) else 0, 10_000):
        block = frame.iloc[start : start + 10_000]
        yield from np.column_stack([_column_text(column) for _, column in block.items()]).tolist()


def _column_text(column: pd.Series) -> np.ndarray:
    """Return a column's cells as text. Each distinct value is converted once, unless types are mixed, as 1 and True."""
    codes, values = (
        (np.where(column.isna(), -1, np.arange(len(column))), column) if column.dtype == object else column.factorize()
    )
    return np.array([*map(_cell_text, values.astype(object)), ""], object)[codes]


def _workbook_sheets(source: str, raw: bytes) -> list[Sheet]:
    import openpyxl

    with _workbook_faults(source):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(raw)).infolist())
        if unpacked > MAX_BYTES:
            raise _too_large(source)
        refuse_other_formats(source, raw)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which we do not read
            book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if not shown:
        raise InputError(f"{source} has no visible sheet.")
    names = [f'{source}, sheet "{sheet.title}"' if len(shown) > 1 else source for sheet in shown]
    return [Sheet(name, partial(_sheet_rows, name, sheet)) for name, sheet in zip(names, shown, strict=True)]


def _sheet_rows(source: str, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # many programs store a wrong size
    cells = 0
    with _workbook_faults(source):
        for number, row in enumerate(sheet.iter_rows(), start=1):
            cells += len(row)
            if cells > MAX_CELLS or number > MAX_ROWS:
                check_size(source, number, -(-cells // number))
            yield [_as_shown(cell) for cell in row]


def _as_shown(cell: Any) -> str:
    value = cell.value
    if type(value) is int and cell.has_style and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))  # an id such as 007, kept as 7 in the format 000
    return _cell_text(value)


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).replace("\0", "")


@contextmanager
def _workbook_faults(source: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for damaged files
        cause = str(error)[:120]
        raise InputError(
            f"{source} is not an xlsx workbook, or is damaged ({cause}). Save it as CSV or xlsx."
        ) from None
