"""What `episodica check` says about free and cued recall."""

from collections import Counter
from pathlib import Path
from typing import Any

from episodica.recall.doubts import doubts
from episodica.recall.events import read_recall
from episodica.recall.exclusions import counted, how_many
from episodica.recall.layouts import DESCRIPTIONS
from episodica.recall.long_table import TABLE_COLUMNS
from episodica.recall.own_columns import own_columns
from episodica.recall.scoring import score, subject_counts
from episodica.recall.settings import RecallSettings
from episodica.settings import Config, resolve
from episodica.tables import read_header
from episodica.tables.formats import holds_arrays
from episodica.tables.sheets import Source


def recognises(source: Source) -> bool:
    """Tell by names and headers alone whether `source` is a BIDS folder, a file of arrays or a long table."""
    if isinstance(source, Path) and source.is_dir():
        return (source / "recall.csv").is_file() or any(found.is_dir() for found in source.glob("sub-*"))
    return holds_arrays(source) or read_header(source, TABLE_COLUMNS) >= {"list", "trial_type", "position", "item"}


def describe(path: Path, config: Config = None, **settings: Any) -> str:
    """Return what was sought and found, and what would be left out."""
    chosen = resolve(RecallSettings, config, **settings)
    data = read_recall(path, chosen.reading)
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
            *(f"  Left out: {how_many(count, what)} ({reason})" for (what, reason), count in left_out.items()),
            *(f"  {note}" for note in [*data.notes, *doubts(scored)]),
        ]
    )
