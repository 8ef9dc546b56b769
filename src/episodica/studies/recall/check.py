"""What `episodica check` says about free recall."""

from collections import Counter
from pathlib import Path
from typing import Any

from episodica.recall.events import is_bids, read_bids, read_recall
from episodica.recall.long_table import TABLE_COLUMNS
from episodica.recall.settings import RecallSettings
from episodica.settings import Config, resolve
from episodica.studies.check import read_once
from episodica.tables import read_header


def recognises(path: Path) -> bool:
    """Tell whether `path` looks like a BIDS folder or a table of free recall."""
    if path.is_dir():
        return (path / "recall.csv").is_file() or any(found.is_dir() for found in path.glob("sub-*"))
    return len(read_header(path, TABLE_COLUMNS) & {"list", "trial_type", "position", "item"}) >= 3


def describe(path: Path, config: Config = None, **settings: Any) -> str:
    """Return what was sought and found, and what would be left out."""
    from episodica.recall.curves import subject_counts
    from episodica.recall.doubts import doubts
    from episodica.recall.scoring import score

    chosen = resolve(RecallSettings, config, **settings)
    data = read_once(read_bids, path, chosen.reading) if is_bids(path) else read_recall(path, chosen)
    scored = score(data.events, chosen)
    total = subject_counts(scored).sum(numeric_only=True).astype(int)
    lengths = scored.words.groupby("list_id").size()
    span = f"{lengths.min()}" + (f" to {lengths.max()}" if lengths.max() > lengths.min() else "")
    sought = (
        "WORD, REC_START, REC_WORD and REC_WORD_VV rows in *_events.tsv or *_beh.tsv"
        if data.sessions
        else "the columns subject, list, trial_type, position and item, and perhaps session and category"
    )
    left_out: Counter[tuple[str, str]] = Counter()
    for exclusion in data.exclusions:
        left_out[exclusion.what, exclusion.reason] += exclusion.count
    return "\n".join(
        [
            "Free recall, for `episodica recall`",
            f"  Sought: {sought}.",
            f"  Found: {scored.words['subject'].nunique()} subjects, {total['n_sessions']} sessions, "
            f"{total['n_lists']:,} lists of {span} words, {len(set(scored.words['category']) - {''})} categories.",
            f"  Recalls: {total['n_correct']:,} correct, {total['n_repeats']:,} repeats, "
            f"{total['n_intrusions']:,} intrusions.",
            *(f"  Left out: {count:,} {what} ({reason})" for (what, reason), count in left_out.items()),
            *(f"  {note}" for note in [*data.notes, *doubts(scored)]),
        ]
    )
