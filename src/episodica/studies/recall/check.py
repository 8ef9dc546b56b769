"""What `episodica check` says about free and cued recall."""

from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from episodica.errors import InputError
from episodica.recall.advice import GUESS
from episodica.recall.events import is_bids, read_any_bids, read_bids, read_recall
from episodica.recall.exclusions import counted
from episodica.recall.folders import data_files
from episodica.recall.headers import find_header
from episodica.recall.layouts import DESCRIPTIONS
from episodica.recall.long_table import TABLE_COLUMNS
from episodica.recall.matrices import recall_columns
from episodica.recall.own_columns import own_columns
from episodica.recall.settings import ReadingSettings, RecallSettings
from episodica.settings import Config, resolve
from episodica.studies.check import read_once
from episodica.tables import read_header, read_number_rows
from episodica.tables.formats import holds_arrays

_FILES_TO_TRY = 8


def recognises(path: Path) -> bool:
    """Tell whether `path` looks like a BIDS folder or a long table, or can be read in another layout."""
    if path.is_dir():
        if (path / "recall.csv").is_file() or any(found.is_dir() for found in path.glob("sub-*")):
            return True
    elif holds_arrays(path) or len(read_header(path, TABLE_COLUMNS) & {"list", "trial_type", "position", "item"}) >= 4:
        return True
    return reads(path)


def reads(path: Path) -> bool:
    """Tell whether `path` is no BIDS folder and can be read as it is."""
    with suppress(InputError):
        if path.is_dir() and (is_bids(path) or not any(map(_is_promising, data_files(path)[:_FILES_TO_TRY]))):
            return False
        return bool(read_once(read_recall, path, ReadingSettings()))
    return False


def _is_promising(path: Path) -> bool:
    with suppress(InputError):
        if holds_arrays(path) or read_number_rows(path):
            return True
        header = find_header(path, {})
        return bool(header.known.keys() & {"item", "response", "output_position"} or recall_columns(header))
    return False


def suggest(path: Path, *, only_guess: bool = False) -> str:
    """Return why `recall` cannot read `path`, with what it sees there and any settings to paste."""
    try:
        if not is_bids(path):
            read_recall(path)
    except InputError as error:
        return f"As recall: {error}" if GUESS in str(error) or not only_guess else ""
    return ""


def describe(path: Path, config: Config = None, **settings: Any) -> str:
    """Return what was sought and found, and what would be left out."""
    from episodica.recall.curves import subject_counts
    from episodica.recall.doubts import doubts
    from episodica.recall.scoring import score

    chosen = resolve(RecallSettings, config, **settings)
    if is_bids(path):
        data = read_any_bids(path, chosen.reading, partial(read_once, read_bids))
    else:
        data = read_once(read_recall, path, chosen.reading)
    scored = score(data.events, chosen)
    total = subject_counts(scored).sum(numeric_only=True).astype(int)
    lengths = scored.words.groupby("list_id").size()
    span = f"{lengths.min()}" + (f" to {lengths.max()}" if lengths.max() > lengths.min() else "")
    cued = data.layout == "cued"
    unit, last = ("pairs", "passes") if cued else ("words", "repeats")
    if data.sessions:
        kinds = "STUDY_PAIR, TEST_PROBE and REC_EVENT" if cued else "WORD, REC_START, REC_WORD and REC_WORD_VV"
        sought = f"Sought: {', '.join(chosen.event_types.values()) or kinds} rows in *_events.tsv or *_beh.tsv"
    else:
        sought = f"Layout: {data.layout} ({DESCRIPTIONS[data.layout]}), in {counted(len(data.inputs), 'file')}"
    own = ", ".join(own_columns(data.events))
    left_out: Counter[tuple[str, str]] = Counter()
    for exclusion in data.exclusions:
        left_out[exclusion.what, exclusion.reason] += exclusion.count
    return "\n".join(
        [
            f"{'Cued' if cued else 'Free'} recall, for `episodica recall`",
            f"  {sought}.",
            f"  Found: {scored.words['subject'].nunique()} subjects, {total['n_sessions']} sessions, "
            f"{total['n_lists']:,} lists of {span} {unit}, {len(set(scored.words['category']) - {''})} categories.",
            f"  Recalls: {total['n_correct']:,} correct, {total[f'n_{last}']:,} {last}, "
            f"{total['n_intrusions']:,} intrusions.",
            *[f"  Your own columns: {own}."] * bool(own),
            *(f"  Left out: {count:,} {what} ({reason})" for (what, reason), count in left_out.items()),
            *(f"  {note}" for note in [*data.notes, *doubts(scored)]),
        ]
    )
