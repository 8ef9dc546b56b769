"""Tables of a word and its numbers, such as embeddings, whose columns have no set names and may have none."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from episodica.errors import InputError
from episodica.tables.body import read_body
from episodica.tables.cells import GAPS, Column, parse_number, plain_name
from episodica.tables.sheets import Sheet, Source, check_size, open_sheets, trimmed

_WORD_HEADERS = ("word", "words", "item", "itemname", "token", "term", "label", "name")
_ROW_NUMBER_HEADERS = ("", "x", "index", "unnamed0", "id", "row")


@dataclass(frozen=True)
class _Layout:
    sheet: Sheet
    start: int
    header: list[str]
    word: int
    dimensions: list[int]
    rows: int


def read_matrix(path: Source) -> pd.DataFrame:
    """Return the numbers of a table with a word in each row, indexed by the words. Other text is passed over."""
    sheets = open_sheets(path)
    layouts = [layout for layout in map(_find_layout, sheets) if layout]
    if not layouts:
        raise InputError(f"{sheets[0].source} has no rows of a word and its numbers.")
    # Decimal commas split into numbers too, so of the delimiters that fit, the comma and the space come last.
    best = max(layouts, key=lambda found: (found.rows, found.sheet.delimiter not in (",", " ")))
    wanted = {place: Column(f"column {place + 1}", "number") for place in best.dimensions}
    table = read_body(best.sheet, best.start, best.header, {best.word: Column("word")} | wanted)
    assert table is not None
    return pd.DataFrame(table.iloc[:, 1:].to_numpy(), index=pd.Index(table["word"], name="word"))


def read_number_rows(path: Source) -> dict[int, list[float]]:
    """Return, by their line, the rows of a file that has only numbers below any title. Else return none."""
    found = [rows for sheet in open_sheets(path) if (rows := _number_rows(sheet))]
    return max(found, key=lambda rows: sum(map(len, rows.values())), default={})


def _number_rows(sheet: Sheet) -> dict[int, list[float]]:
    def parsed(row: list[str]) -> list[float] | None:
        cells = trimmed(row)
        values = [parse_number(cell)[0] for cell in cells]
        gaps = all(cell.lower() in GAPS for cell, value in zip(cells, values, strict=True) if math.isnan(value))
        return values if gaps else None

    def is_comment(row: list[str]) -> bool:
        return bool(re.match(r"\s*(%|```|#(?![A-Z/0]+[!?]|N/A))", "".join(row)))  # but #DIV/0! is a cell

    top = [None if is_comment(row) else parsed(row) for row in sheet.top]
    start = next((at for at, values in enumerate(top) if values), None)
    if start is None or not (first := top[start]):
        return {}
    if (counted := [value for value in first if not math.isnan(value)])[1:] and counted == list(range(len(counted))):
        return {}  # pandas' header of 0, 1, 2
    above = {at: trimmed(row) for at, row in enumerate(sheet.top[:start]) if any(row) and not is_comment(row)}
    line, last = above.popitem() if above else (0, [])
    words = [cell for cell in last if math.isnan(parse_number(cell)[0])]
    if len(last) > 2 and len(words) == 1 and not re.fullmatch(r"[^\W\d]*", words[0]):  # a damaged first row is no title
        raise InputError(f'{sheet.source}, row {line + 1}: "{" ".join(last)[:60]}" is not a row of numbers.')
    numbered = sum(cell[-1:].isdigit() for cell in last) > 1 and len(last) >= len(first) - 1
    if numbered or (sheet.delimiter != " " and sum(map(bool, last)) >= max(2, len(first))):
        return {}  # a header
    if any(values is None and not is_comment(row) for values, row in zip(top[start:], sheet.top[start:], strict=True)):
        return {}
    rows = {}
    for line, row in enumerate(islice(sheet.rows(), start, None), start=start + 1):
        if (values := [] if is_comment(row) else parsed(row)) is None:
            raise InputError(f'{sheet.source}, row {line}: "{" ".join(row)[:60]}" is not a row of numbers.')
        if any(map(str.strip, row)) and values:
            rows[line] = values
    check_size(sheet.source, len(rows), max(map(len, rows.values())))
    return rows


def _find_layout(sheet: Sheet) -> _Layout | None:
    rows = {at: cells for at, cells in enumerate(map(trimmed, sheet.top[:40])) if len(cells) > 1}
    check_size(sheet.source, sheet.length * bool(rows), min(map(len, rows.values()), default=0))
    numbers = {at: [not math.isnan(parse_number(cell)[0]) for cell in cells] for at, cells in rows.items()}
    widths = Counter(len(row) for row in numbers.values() if any(row))
    if not widths:
        return None
    width = max(widths, key=lambda length: (widths[length], length))
    full = [row for row in numbers.values() if len(row) == width and any(row)]
    numeric = [place for place in range(width) if 2 * sum(row[place] for row in full) > len(full)]
    # A damaged first row must be reported, not taken for a title, so half of its numbers make it data.
    data = [at for at, row in numbers.items() if 2 * sum(row) >= len(numeric) and (len(row) == width or sum(row) > 2)]
    if data and _counts_columns(rows[data[0]], numeric, width):
        data = data[1:]
    if not data or not numeric:
        return None

    above = [cells for at, cells in rows.items() if at < data[0] and len(cells) in (width, width - 1)]
    header = ([""] + above[-1])[-width:] if above else [""] * width  # R has no header cell above its row names
    names = list(map(plain_name, header))
    texts = [place for place in range(width) if place not in numeric]
    named = [place for place, name in enumerate(names) if name in _WORD_HEADERS]
    numbered = all(rows[at][0].isdecimal() for at in data)
    word = next(iter(named or texts or [0] * numbered), None)
    dimensions = [place for place in numeric if place != word]
    if numbered and names[0] in _ROW_NUMBER_HEADERS and word:
        dimensions = [place for place in dimensions if place]
    series = [place for place in dimensions if re.search(r"\d$", names[place])]
    if len(series) >= 0.75 * len(dimensions):  # beside d1, d2, d3..., a column such as frequency is no dimension
        dimensions = series
        if len({names[place].rstrip("0123456789") for place in series}) == 1:
            dimensions = sorted(series, key=lambda place: (len(names[place]), names[place]))
    return _Layout(sheet, data[0], header, word, dimensions, len(data)) if word is not None and dimensions else None


def _counts_columns(cells: list[str], numeric: list[int], width: int) -> bool:
    """Tell whether a row is a header of 0, 1, 2, ..., as pandas writes."""
    digits = [cell for cell in cells if cell.isdecimal()]
    counting = any(digits == [str(first + n) for n in range(len(digits))] for first in (0, 1))
    named = len(cells) < width or any(plain_name(cell) in ("", *_WORD_HEADERS) for cell in cells)
    return counting and len(digits) >= max(1, len(numeric) - 1) and (named or len(digits) > 3)
