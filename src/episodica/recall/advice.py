"""What a table seems to hold when it does not settle its layout, and settings to paste. These are guesses."""

import re
import shlex
from collections.abc import Sequence

import pandas as pd

from episodica.errors import InputError
from episodica.recall.cell_words import cell_text, recalled_words
from episodica.recall.headers import Header, find_header
from episodica.tables import Column, read_table
from episodica.tables.sheets import Source
from episodica.typed import fold_word

_MOST_COLUMNS, _MOST_ROWS, _MOST_VALUES = 40, 5000, 6
GUESS = "If this guess is right, add it to the command:"
_Guess = dict[str, str | dict[str, str]]


def advice(source: Source, *, bids: bool = False) -> str:
    """Return each column with some of its values, and the likeliest settings as options."""
    try:
        header = find_header(source, {})
        table = read_table(
            source, [Column(name, required=False, allow_missing=True) for name in _anchors(header)], keep_labels=True
        )
    except InputError:
        return ""
    table = table[[name for name in header.cells if name in table]].iloc[:_MOST_ROWS, :_MOST_COLUMNS]
    table = table.loc[:, ~table.columns.duplicated()]
    lines = ["Its columns hold:"]
    for name, column in table.items():
        values = [" ".join(own.split())[:24] for own in column.dropna().unique()]
        more = f", … ({len(values):,} values)" if len(values) > _MOST_VALUES else ""
        lines.append(f"  {name}: {', '.join(values[:_MOST_VALUES])}{more}")
    if guess := _guess(table, header, bids):
        lines += [GUESS, f"  {_options(guess)}"]
    elif bids:
        lines += ["Name your types and columns, as in:", "  --event-types study=A,recall=B --columns item=C,list=D"]
    elif "response" in header.known:
        lines += ["If the study lists are in another file, add:", "  --key FILE"]
    else:
        lines += ["Name the layout and your columns, as in:", "  --layout cells --columns subject=A,item=B,response=C"]
    return "\n".join([*lines, 'The page "Recall data in any layout" of the manual shows each layout.'])


def _anchors(header: Header) -> list[str]:
    return [cell for cell in dict.fromkeys(header.cells) if cell and header.cells.count(cell) == 1][:_MOST_COLUMNS]


def _options(guess: _Guess) -> str:
    values = {
        name: own if isinstance(own, str) else ",".join(map("=".join, own.items())) for name, own in guess.items()
    }
    return " ".join(f"--{name} {shlex.quote(value)}" for name, value in values.items() if value)


def _words(column: pd.Series) -> pd.Series:
    """Return the words in a column, folded, by their row."""
    words = column.dropna().map(lambda cell: [fold_word(word) for word in recalled_words(cell, ())]).explode().dropna()
    return words[words.map(lambda word: bool(re.search(r"[^\W\d_]{2}", word))).astype(bool)]


def _guess(table: pd.DataFrame, header: Header, bids: bool) -> _Guess:
    others = [name for name in table if name not in (header.known.get("subject"), header.known.get("list"))]
    words = {name: own for name in others if (own := _words(table[name])).nunique() > 1}
    numbers = [name for name in table if pd.to_numeric(table[name].dropna(), errors="coerce").notna().all()]
    tags = [name for name in others if name not in numbers and 2 <= table[name].nunique() <= 30]
    # Recall gives itself away: some rows or some column say again what others have shown.
    found: list[tuple[tuple[float, ...], dict[str, str], dict[str, str]]] = []
    for item, shown in words.items():
        for response, said in words.items():
            if item != response and (n := _echoes(shown, said)):
                found.append(((n, 0, len(shown) - len(said)), {"item": item, "response": response}, {}))
            for tag in (name for name in tags if name not in (item, response)):
                studied, spoken = (own.groupby(table[tag][own.index].to_numpy()) for own in (shown, said))
                found += [
                    (
                        (n, 1, -first.index[0]),
                        {"trial_type": tag, "item": item} | ({"response": response} if item != response else {}),
                        {"study": study, "recall": recall},
                    )
                    for study, first in studied
                    for recall, second in spoken
                    if study != recall and first.index[0] < second.index[0] and (n := _echoes(first, second))
                ]
    if not found:
        return {}
    _, columns, types = max(found, key=lambda own: own[0])
    free = table.drop(columns=list(columns.values()))
    if types:
        free = free[table[columns["trial_type"]].isin(types.values())]
    if not bids and not header.program and (who := header.known.get("subject") or _blocks(free, ())):
        columns["subject"] = who
    taken = [columns["subject"]] if columns.get("subject") in free else []
    if not header.program and (lists := header.known.get("list") or _blocks(free, taken, numbers)):
        columns["list"] = lists
    if bids:
        return {"event-types": types, "columns": columns} if types else {}
    single = all(
        len(cell_text(cell)[0].split()) == 1 and "," not in cell
        for cell in table[columns["item"]].dropna()
        if cell_text(cell)
    )
    cues = [name for name, own in words.items() if name not in columns.values() and own.nunique() > 3]
    if (
        not types
        and single
        and cues
        and table[[columns["item"], columns["response"]]].notna().all(axis="columns").any()
    ):
        columns["target"], columns["cue"] = columns.pop("item"), cues[0]
        return {"layout": "cued", "columns": columns}
    if types and "response" not in columns and "subject" in columns and "list" in columns:
        key = [columns[name] for name in ("subject", "list", "trial_type")]
        rows = table.loc[free.index]
        places = [name for name in numbers if name not in key and not rows.duplicated([*key, name]).any()]
        if places := [
            name for name in places if rows.groupby(key)[name].agg(lambda own: own.isin(["0", "1"]).any()).all()
        ]:
            return {"layout": "long", "columns": columns | {"position": places[0]}, "event-types": types}
    return {"layout": "cells", "columns": columns, "event-types": types}


def _echoes(shown: pd.Series, said: pd.Series) -> int:
    """Return how many different words that were shown are said, if they are a fair share of all that is said."""
    again = said.isin(shown)
    return said[again].nunique() if again.mean() >= 0.3 and not said.equals(shown) else 0


def _blocks(table: pd.DataFrame, within: Sequence[str], among: list[str] | None = None) -> str:
    """Return the first column whose values each fill one stretch of rows, as people and their lists do."""
    counts = {}
    for name in table.columns.intersection(among if among is not None else table.columns).difference(
        list(within), sort=False
    ):
        key = table[[*within, name]]
        runs = int(key.ne(key.shift()).any(axis="columns").sum())
        if key.notna().all(axis=None) and runs == len(key.drop_duplicates()) and 2 * runs <= len(table):
            counts[name] = runs
    least = len(table[list(within)].drop_duplicates()) if within else 1
    several = {name: runs for name, runs in counts.items() if runs > least}
    return next(iter(counts if not within and among is None else several or counts), "")
