"""Gathering the rows below a header into columns."""

import gc
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice
from operator import iconcat
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.tables.cells import Cells, Column, Converter, row_error
from episodica.tables.sheets import Sheet, check_size, trimmed

_BLOCK_CELLS = 200_000
_LONG, _LONGEST_CELL, _BYTES_AT_ONCE = 2000, 200, 50_000_000
_FIRST_BYTES = np.array([256 ** min(max(n, 0), 8) - 1 for n in range(-_LONGEST_CELL, _LONGEST_CELL + 1)], np.uint64)


def read_body(sheet: Sheet, start: int, header: Sequence[str], wanted: Mapping[int, Column]) -> pd.DataFrame | None:
    """Return the `wanted` columns, by their place, of the rows from `start` on, or None if there are no rows."""
    rows, columns = read_cells(sheet, start, header, wanted, for_pandas=True)
    return pd.DataFrame(columns, index=pd.Index(rows, name="row"), copy=False) if len(rows) else None


def read_cells(
    sheet: Sheet, start: int, header: Sequence[str], wanted: Mapping[int, Column], *, for_pandas: bool = False
) -> tuple[NDArray[Any], dict[str, Any]]:
    """Return the same as the rows' numbers and an array for each column. Unless `for_pandas`, a gap in text is ""."""
    check_size(sheet.source, sheet.length, len(header))
    cells = {place: Cells(column) for place, column in wanted.items()}
    numbers = _gather_plain(sheet, start, header, cells)
    collecting = gc.isenabled()
    gc.disable()  # each row is a list, and the collector would walk them all again and again
    try:
        for rows, block in () if numbers else _blocks(sheet, start, list(header)):
            numbers.append(rows)
            for place, column in cells.items():
                column.add(block[place])
    finally:
        if collecting:
            gc.enable()
    if not numbers:
        return np.empty(0), {}
    index = np.concatenate(numbers)
    converter = Converter(sheet, list(cells.values()), index, for_pandas)
    values = {column.column.name: converter.convert(column) for column in cells.values()}
    return index, {name: column for name, column in values.items() if column is not None}


def _gather_plain(sheet: Sheet, start: int, header: Sequence[str], cells: Mapping[int, Cells]) -> list[NDArray[Any]]:
    """Fill `cells` from the bytes of a long text in which no row needs a closer look, and return the rows' numbers.

    This makes one string for each distinct cell, where the csv module would make one for every cell.
    """
    text, width = sheet.text, len(header)
    if sheet.length < _LONG or len(text) > _BYTES_AT_ONCE or sheet.delimiter in " " or '"' in text:
        return []
    body = text.split("\n", start)[-1].removesuffix("\n").encode(errors="replace") + b"\n" + bytes(_LONGEST_CELL)
    raw = np.frombuffer(body, np.uint8)
    marks = np.flatnonzero((raw == ord(sheet.delimiter)) | (raw == ord("\n")))
    breaks = np.flatnonzero(raw[marks] == ord("\n"))
    if (np.diff(breaks, prepend=-1) != width).any():
        return []
    ends = marks.reshape(-1, width).T.astype(np.int32, order="C")
    starts = np.vstack([np.append(-1, ends[-1, :-1]).astype(np.int32), ends[:-1]]) + 1
    if (ends - starts).max() > _LONGEST_CELL:
        return []
    words = np.ndarray(len(body) - 7, "<u8", body, strides=(1,))  # the eight bytes from each place

    def joined(first: NDArray[Any], size: NDArray[Any]) -> str:
        stops = np.cumsum(size + 1)
        letters = raw[np.repeat(first + size + 1 - stops, size + 1) + np.arange(size.sum() + len(size))]
        letters[stops - 1] = 0
        return letters[:-1].tobytes().decode()

    leads = raw[starts[0]]
    doubted = (leads < ord("0")) | (leads > ord("9")) | header[0][:1].isdigit()
    if doubted.any() and _odd(set(joined(starts[0, doubted], (ends[0] - starts[0])[doubted]).split("\0")), header):
        return []
    for place, own in cells.items():
        first = starts[place].astype(np.intp)
        size, codes = ends[place] - first, np.zeros(len(first), np.intp)
        for skipped in range(0, size.max(), 8):
            word = words[first + skipped] & _FIRST_BYTES[_LONGEST_CELL - skipped :][size]
            if (word != word[0]).any():
                part, seen = pd.factorize(word, size_hint=1000)
                codes = pd.factorize(codes * len(seen) + part, size_hint=1000)[0] if codes.any() else part
        new = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        own.codes, own.blocks = [codes.astype(np.int32)], [joined(first[new], size[new])]
    return [np.arange(len(breaks)) + start + 1]


def _odd(leads: Iterable[str], header: Sequence[str]) -> set[str]:
    """Return those first cells that may begin an empty row, a comment or the header again."""
    return {lead for lead in leads if (own := lead.strip())[:1] in "#`\ufeff" or own == header[0]}


def _blocks(sheet: Sheet, start: int, header: list[str]) -> Iterator[tuple[NDArray[Any], list[list[str]]]]:
    """Yield blocks of rows, as their numbers and their columns, without empty rows, comments and repeated headers."""
    width, rows, first = len(header), islice(sheet.rows(), start, None), start + 1
    sample = [row for row in sheet.top[start:] if any(row)]
    usual = max(width, Counter(map(len, sample)).most_common(1)[0][0] if sample else 0)
    # A spreadsheet pads the header as far as its widest row, so a cell within that padding is a note in the margin.
    margin = max(width, len(sheet.top[start - 1]) if start and header[-1] else 0)
    # Where rows may end in an empty cell, a delimiter too many or too few would shift cells unseen.
    exact = any(len(row) == usual and not row[width - 1].strip() for row in sample)
    short, last = [], 0
    while batch := list(islice(rows, max(1, _BLOCK_CELLS // width))):
        numbers, first = np.arange(first, first + len(batch)), first + len(batch)
        # Only a row of another length, or with a suspicious first cell, needs a closer look.
        leads = [row[0] if len(row) == width else "" for row in batch]
        odd = _odd(set(leads), header)
        dropped = []
        for at in [at for at, lead in enumerate(leads) if lead in odd] if odd else ():
            row, number = batch[at], int(numbers[at])
            filled = trimmed(row)
            is_comment = len(filled) == 1 < width and filled[0].startswith(("#", "```"))
            if is_comment or not any(filled[:width]) or [c.strip('\ufeff"') for c in filled] in (header, header[1:]):
                dropped.append(at)
                batch[at] = []
                continue
            too_long = len(filled) > margin or (len(row) > usual and (exact or len(filled) > width))
            if sheet.delimiter and (too_long or (exact and len(row) < width)):
                problem = f"it has {len(row)} cells, where the table has {width} columns."
                remedy = f"Put quotes around any cell that holds {sheet.delimiter!r}." * too_long
                raise row_error(sheet.source, [number], problem, remedy)
            if len(row) < width:
                short.append(number)
            batch[at] = row[:width] + [""] * (width - len(row))
        if cells := reduce(iconcat, batch, list[str]()):
            numbers = np.delete(numbers, dropped) if dropped else numbers
            last = numbers[-1]
            yield numbers, [cells[place::width] for place in range(width)]
    if short == [last] and last > start + 1 and sheet.delimiter and not sheet.text.endswith("\n"):
        raise row_error(sheet.source, short, "the file ends in the middle of this row.", "Copy or save it again.")
