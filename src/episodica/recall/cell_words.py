"""The words in a cell that holds a whole list, or all the responses to one."""

import ast
import html
import json
import re
import warnings
from collections.abc import Collection

from episodica.typed import fold_word

_SEPARATORS = re.compile(r"[,;|\n\t]|\\n")
_LONGEST_PHRASE = 4


def cell_text(cell: str) -> list[str]:
    """Return the texts in a cell: itself, or the parts of a list or of a form's answers, without markup."""
    if cell.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):  # jsPsych writes JSON, and PsychoPy writes Python's lists
            try:
                with warnings.catch_warnings(action="ignore"):
                    value = parse(cell)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
            parts = value.values() if isinstance(value, dict) else value
            return [str(part) for part in parts if part is not None]
    if re.search(r"</\w+>|<br\s*/?>", cell):
        cell = html.unescape(re.sub(r"<[^<>]*>", "\n", cell))
    return [cell]


def studied_words(cell: str) -> list[str]:
    """Return a cell's items. Spaces part them only if nothing else does, so that "ice cream, pie" is two."""
    parts = [part.strip() for text in cell_text(cell) for part in _SEPARATORS.split(text) if part.strip()]
    return parts[0].split() if len(parts) == 1 and len(parts[0].split()) > 2 else parts


def recalled_words(cell: str, phrases: Collection[str]) -> list[str]:
    """Return a cell's responses, parted at spaces too, except within the studied `phrases`, which are folded."""
    words = []
    for part in (part for text in cell_text(cell) for part in _SEPARATORS.split(text)):
        tokens, at = part.split(), 0
        while at < len(tokens):
            spans = range(_LONGEST_PHRASE, 1, -1) if phrases else ()
            span = next((n for n in spans if fold_word("".join(tokens[at : at + n])) in phrases), 1)
            words.append(" ".join(tokens[at : at + span]))
            at += span
    return words


def phrases_among(items: Collection[str]) -> set[str]:
    """Return the items of several words, folded."""
    return {fold_word(item) for item in items if " " in item}
