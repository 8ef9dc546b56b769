"""From a column of text to values: gaps, decimal marks, booleans and choices."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.errors import InputError, unknown_name
from episodica.tables.sheets import QUOTED_NA, Sheet, source_name
from episodica.tables.writing import unguard

_NEVER_WORDS = frozenset({"", "n/a", "#n/a", "<na>"})
GAPS = _NEVER_WORDS | {"na", "nan", "null", "none", "#null!", ".", "-", "–", "—"}
_USUAL_GAPS = dict.fromkeys(["", "n/a", "NA"], "nan")
_BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai", "verdadero", "waar"], 1.0) | dict.fromkeys(
    ["false", "f", "no", "n", "falsch", "faux", "falso", "onwaar"], 0.0
)
_TEXT = pd.Series(dtype="str").dtype  # object in pandas 2
_PUNCTUATION = re.compile(r"[\W_]+")
_WHOLE = re.compile(r"\d+(\.0+)?")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ’\xa0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)  # 1,234 is a thousand or so, or just over one


@dataclass(frozen=True)
class Column:
    """A column that a reader wants.

    Attributes
    ----------
    kind
        A `word` (or an id) is kept as written, even `null`, `nan` or `007`. In `text`, `NA` and its like are gaps. A
        `label` is a word that is never refused, and has no say in how other columns are read; `NA` and `NaN` are gaps.
    aliases
        Other headers for it. Case, spaces and punctuation never matter.
    required
        Whether the file must have the column. An optional one that is absent or wholly empty is left out.
    allow_missing
        Whether cells may be gaps. Integers and booleans then have pandas' nullable types.
    choices
        The values that text may take, in any case, or a mapping from each spelling to its value.
    """

    name: str
    kind: Literal["word", "text", "label", "integer", "number", "boolean"] = "word"
    aliases: Sequence[str] = ()
    required: bool = True
    allow_missing: bool = False
    choices: Sequence[str] | Mapping[str, str] = ()
    minimum: float | None = None
    maximum: float | None = None


@dataclass
class Cells:
    """A column's text. Each block of rows keeps its distinct cells once, joined, which is compact and quick to scan."""

    column: Column
    codes: list[NDArray[np.int32]] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)
    count: int = 0

    def add(self, block: list[str]) -> None:
        if block[0] == block[len(block) // 2] == block[-1] and block.count(block[0]) == len(block):
            distinct, codes = {block[0]: 0}, np.full(len(block), self.count, np.int32)
        else:
            distinct = defaultdict(count(self.count).__next__)
            codes = np.fromiter(map(distinct.__getitem__, block), np.int32, len(block))
        self.codes.append(codes)
        self.blocks.append("\0".join(distinct))
        self.count += len(distinct)

    def distinct(self) -> list[str]:
        text = "\0".join(self.blocks)
        return text.split("\0") if text.split(None, 1) == [text] else list(map(str.strip, text.split("\0")))


def row_error(
    source: object, rows: Sequence[int] | NDArray[Any] | pd.Index, problem: str, remedy: str = ""
) -> InputError:
    """Return the error for `problem`, which describes the first of `rows`, with a count of the others."""
    more = len(rows) - 1
    others = f"{more:,} more {'row has' if more == 1 else 'rows have'} this problem." if more else ""
    advice = " ".join(filter(None, [others, remedy]))
    return InputError(f"{source_name(source)}, row {rows[0]}: {problem}" + (f"\n{advice}" if advice else ""))


@lru_cache(4096)
def plain_name(text: str) -> str:
    """Return a header or a choice without its case, spaces and punctuation."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", text).casefold())


def parse_number(text: str) -> tuple[float, str]:
    """Return the number in `text` (NaN if none) and the decimal mark that it proves, if any. 1,234 gives 1.234."""
    text = text.replace("−", "-").removeprefix("'")
    if _NUMBER.fullmatch(text):
        mark = "" if _EITHER.fullmatch(text) else "," if "," in text else "." if "." in text else ""
        return float(text.replace(",", ".")), mark
    if grouped := _GROUPED.fullmatch(text):
        mark = grouped[2] or {".": ",", ",": "."}.get(grouped[1], "")
        return float(text.replace(grouped[1], "").replace(",", ".")), mark
    if text.endswith("%") and not text[:-1].rstrip().endswith("%"):
        value, mark = parse_number(text[:-1].rstrip())
        return value / 100, mark
    return np.nan, ""


def as_text(values: Any, *columns: str) -> Any:
    """Return a series, a table or some of its `columns` as text. Gaps stay gaps, where pandas 2 would write "nan"."""
    if columns:
        return values.assign(**{name: as_text(values[name]) for name in columns})
    return values.astype("str").where(values.notna())


class Converter:
    """Converts one table's columns, which share their habits: the decimal mark, and whether NA marks a gap."""

    def __init__(self, sheet: Sheet, table: Sequence[Cells], rows: NDArray[Any], for_pandas: bool) -> None:
        self.sheet, self.rows, self.for_pandas = sheet, rows, for_pandas
        self.table = [cells for cells in table if cells.column.kind != "label"]
        self._numeric = [cells for cells in self.table if cells.column.kind not in ("word", "text")]
        self._usual_mark, other = (",", ".") if sheet.delimiter == ";" else (".", ",")
        self._one_mark = not any(other in block for cells in self._numeric for block in cells.blocks)

    @cached_property
    def quoted(self) -> bool:
        """Whether the file puts quotes around words that need none, as R does."""
        firsts = (cells.blocks[0].split("\0", 5)[:5] for cells in self.table if cells.column.kind in ("word", "text"))
        words = [text for texts in firsts for text in texts if text[:1].isalpha() and text.isalnum() and text != "NA"]
        start = self.sheet.text[:1_000_000]
        return bool(words) and all(f'"{word}"' in start for word in words[:1] + words[-1:])

    @cached_property
    def _proven_marks(self) -> set[str]:
        return {parse_number(text)[1] for cells in self._numeric for text in cells.distinct()} - {""}

    def convert(self, cells: Cells) -> Any:
        """Return the column's values, or None if it is optional and empty."""
        column, texts, codes = cells.column, cells.distinct(), np.concatenate(cells.codes)
        if column.kind == "label":
            labels = _without_decimals(_words(texts, _NEVER_WORDS, {"NA", "NaN", "nan"}))
            return self._spread(labels, codes) if any(labels) or column.required else None

        def refuse(wrong: Any, problem: Callable[[str], str], remedy: str = "") -> None:
            if np.count_nonzero(wrong):
                at = np.flatnonzero(np.asarray(wrong)[codes])
                shown = texts[codes[at[0]]].replace(QUOTED_NA, "NA")[:60]
                raise row_error(self.sheet.source, self.rows[at], f"{column.name} {problem(shown)}", remedy)

        is_text = column.kind in ("word", "text")
        values = self._texts(column, texts, refuse) if is_text else self._numbers(cells, texts, refuse)
        gaps = pd.isna(values)
        if not column.required and gaps.all():
            return None
        if not column.allow_missing:
            refuse(
                gaps, lambda text: f"is {text or 'empty'}, but every row needs one.", "Fill it in or remove the row."
            )
        if is_text:
            return self._spread(values, codes)
        if column.kind == "number":
            return values[codes]
        plain = np.where(gaps, 0, values).astype(np.int64 if column.kind == "integer" else bool)[codes]
        nullable = pd.arrays.IntegerArray if column.kind == "integer" else pd.arrays.BooleanArray
        return nullable(plain, gaps[codes]) if column.allow_missing else plain

    def _spread(self, texts: Any, codes: NDArray[Any]) -> Any:
        gap = np.nan if self.for_pandas else ""
        values = np.array([gap if text is None else text for text in texts], object)
        return (pd.array(values, _TEXT) if self.for_pandas else values)[codes]

    def _texts(self, column: Column, texts: list[str], refuse: Callable[..., None]) -> NDArray[np.object_]:
        choices = column.choices if isinstance(column.choices, Mapping) else {c: c for c in column.choices}
        by_name = {plain_name(spelling): value for spelling, value in choices.items()}
        gaps = _NEVER_WORDS if column.kind == "word" and not choices else GAPS - set(by_name)
        na_gaps = self._na_gaps(column, texts, refuse) if column.kind == "word" else set()
        values = _without_decimals(_words(texts, gaps, na_gaps))
        if choices:
            unknown = [value is not None and plain_name(value) not in by_name for value in values]
            refuse(unknown, lambda text: f"is wrong: {unknown_name('choice', text, choices)}")
            values = [value and by_name[plain_name(value)] for value in values]
        return np.array(values, dtype=object)

    def _na_gaps(self, column: Column, texts: list[str], refuse: Callable[..., None]) -> set[str]:
        """Return the spellings of NA that are gaps in this column of words: those that the file uses for its gaps."""
        found = {"NA", QUOTED_NA}.intersection(texts)
        if not found or (self.quoted and found == {"NA"}):
            return found  # R quotes every word, so its bare NA is a gap
        if not column.allow_missing and column.required:
            return {"NA"} if self.quoted else set()
        seen = [(cells.column, set(cells.distinct())) for cells in self.table]
        elsewhere = set().union(*(found & held for other, held in seen if other.kind != "word"))
        if not self.quoted and any("" in held for _, held in seen):
            elsewhere = set()  # this file leaves its gaps empty
        as_words = [
            other.name for other, held in seen if other.kind == "word" and not other.allow_missing and held & elsewhere
        ]
        if as_words and column.allow_missing:
            refuse(
                [text in elsewhere for text in texts],
                lambda _: f"is NA, which in this file is both a word (in {as_words[0]}) and the mark of a gap.",
                "Leave the gaps empty.",
            )
        return elsewhere | ({"NA"} if self.quoted else set())

    def _numbers(self, cells: Cells, texts: list[str], refuse: Callable[..., None]) -> NDArray[np.float64]:
        column = cells.column
        values = _plain_numbers(cells, texts, self._usual_mark) if self._one_mark else None
        if values is None:
            values = self._spelled_numbers(column, texts, refuse)
        known = ~np.isnan(values)
        refuse(np.isinf(values), lambda text: f'is "{text}", but must be a finite number.')
        if column.kind == "integer":
            whole = (values == np.round(values)) & (np.abs(values) < 2**53)
            refuse(known & ~whole, lambda text: f"is {text}, but must be a whole number of at most 15 digits.")
        if column.kind == "boolean":
            refuse(known & (values != 0) & (values != 1), lambda text: f"is {text}, but must be 1 or 0.")
        if column.minimum is not None:
            refuse(values < column.minimum, lambda text: f"is {text}, but must be at least {column.minimum:g}.")
        if column.maximum is not None:
            refuse(values > column.maximum, lambda text: f"is {text}, but must be at most {column.maximum:g}.")
        return values

    def _spelled_numbers(self, column: Column, texts: list[str], refuse: Callable[..., None]) -> NDArray[np.float64]:
        parsed = [parse_number(text) for text in texts]
        values = np.array([value for value, _ in parsed])
        wrong = np.zeros(len(texts), dtype=bool)
        for at in np.flatnonzero(np.isnan(values)):
            word = texts[at].replace(QUOTED_NA, "NA").lower()
            if column.kind == "boolean" and word in _BOOLEANS:
                values[at] = _BOOLEANS[word]
            else:
                wrong[at] = word not in GAPS
        expected = "1 or 0, true or false, or yes or no" if column.kind == "boolean" else "a number"
        refuse(wrong, lambda text: f'is "{text}", but must be {expected}.')

        either = np.array([match[1] if (match := _EITHER.fullmatch(text)) else "" for text in texts])
        for mark in set(either) - {""}:
            proven = {proof for _, proof in parsed} - {""} or self._proven_marks
            if (not proven and mark == self._usual_mark) or (mark == "." and not self.sheet.delimiter):
                continue
            if not proven and column.kind == "integer" and np.any(values[either == mark] % 1):
                proven = {self._usual_mark}
            refuse(
                (either == mark) & (len(proven) != 1),
                lambda text, mark=mark: f'is {text}, where "{mark}" may mark decimals or thousands.',
                "Save the numbers without a thousands separator, with commas between cells and decimal points.",
            )
            if mark not in proven:
                values[either == mark] = np.round(values[either == mark] * 1000)
        return values


def _words(texts: list[str], gaps: Set[str], exact_gaps: Set[str]) -> list[str | None]:
    """Return cells as they were typed, or None for `gaps`, in any case, and for `exact_gaps`."""
    clean = texts if (joined := "".join(texts)).isascii() and "'" not in joined else map(_as_typed, texts)
    return [None if own.lower() in gaps or text in exact_gaps else own for text, own in zip(texts, clean, strict=True)]


def _without_decimals(values: list[str | None]) -> list[str | None]:
    """Return ids that passed through floats as they were before."""
    whole = all(value is None or _WHOLE.fullmatch(value) for value in values)
    return [value and value.partition(".")[0] for value in values] if whole else values


def _as_typed(cell: str) -> str:
    """Return text without what sets apart cells that look alike: no-break spaces and decomposed accents."""
    if cell.isascii() and not cell.startswith("'"):
        return cell
    text = unguard(cell.replace(QUOTED_NA, "NA"))
    return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\xa0", " ").replace("\u202f", " "))


def _plain_numbers(cells: Cells, texts: list[str], mark: str) -> NDArray[np.float64] | None:
    """Return the column if it holds only what Python itself reads as numbers, and the commonest gaps."""
    if any("_" in block for block in cells.blocks):  # Python would read 1_2 as 12
        return None
    if mark == ",":
        texts = "\0".join(texts).replace(",", ".").split("\0")
    try:
        return np.fromiter(map(float, map(_USUAL_GAPS.get, texts, texts)), np.float64, len(texts))
    except ValueError:
        return None
