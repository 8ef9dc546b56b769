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
    columns = {}
    for place, (_, column) in enumerate(table.items()):
        if pd.api.types.is_bool_dtype(column) and not isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype("Int8")
        elif isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype):
            codes, distinct = pd.factorize(column)
            column = pd.Series(np.array([*map(_cell, distinct), None], dtype=object)[codes], dtype=object)
        elif not pd.api.types.is_numeric_dtype(column):
            column = column.astype(object).map(_cell, na_action="ignore")
        columns[place] = column.array
    header = [guard(str(name)) for name in table.columns]
    return pd.DataFrame(columns).to_csv(index=False, header=header, sep=delimiter, na_rep=missing, lineterminator="\n")


def write_table(table: pd.DataFrame, path: Path | str, *, missing: str = "") -> None:
    """Write `table` atomically, with tabs if `path` ends in .tsv and with commas otherwise."""
    write_atomically(path, format_table(table, delimiter="\t" if Path(path).suffix == ".tsv" else ",", missing=missing))


def _cell(value: object) -> str:
    return str(int(value)) if isinstance(value, bool | np.bool_) else guard(str(value))
