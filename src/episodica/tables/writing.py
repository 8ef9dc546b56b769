"""Writing result tables so that a spreadsheet shows users' text and never runs it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.files import write_atomically

# Text that already starts with the guard gets a second one, so that reading gives back exactly what was written.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+\.?\d*([eE][+-]?\d+)?")


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    text = text.replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) and guard(text[1:]) == text else text


def format_table(table: pd.DataFrame, *, delimiter: str = ",", missing: str = "") -> str:
    """Return `table` as CSV text without its index. A boolean is 1 or 0."""
    marks = re.compile(f'[{delimiter}"\n]')

    def quoted(text: str) -> str:
        needed = marks.search(text) or (not text and table.shape[1] == 1)  # an empty line would be no row
        return '"' + text.replace('"', '""') + '"' if needed else text

    columns = []
    for _, column in table.items():
        if column.dtype == np.float64:  # by its bits, since -0.0 equals 0.0
            codes, bits = pd.factorize(column.to_numpy().view(np.int64))
            texts = list(map(repr, bits.view(np.float64).tolist()))
        else:  # mixed types stay apart, as 1 and 1.0
            codes, values = (np.arange(len(column)), column) if column.dtype == object else column.factorize()
            plain = str if pd.api.types.is_any_real_numeric_dtype(column) else _cell
            texts = [quoted(plain(value)) for value in values.array]
        columns.append(np.array([*texts, quoted(missing)], object)[np.where(column.isna(), -1, codes)].tolist())
    header = [quoted(guard(str(name))) for name in table.columns]
    return "\n".join(map(delimiter.join, [header, *zip(*columns, strict=True)])) + "\n"


def write_table(table: pd.DataFrame, path: Path | str, *, missing: str = "") -> None:
    """Write `table` atomically, with tabs if `path` ends in .tsv and with commas otherwise."""
    write_atomically(path, format_table(table, delimiter="\t" if Path(path).suffix == ".tsv" else ",", missing=missing))


def _cell(value: object) -> str:
    return str(int(value)) if isinstance(value, bool | np.bool_) else guard(str(value))
