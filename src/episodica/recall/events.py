"""Reading free recall, from a table or from BIDS events, into one checked table of events."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from episodica.bids import Session, find_sessions
from episodica.errors import InputError
from episodica.recall.bids_events import LIST_ZERO, read_sessions, sidecars
from episodica.recall.exclusions import Exclusion, exclusion_table, losses
from episodica.recall.labels import count_from_one
from episodica.recall.long_table import read_long_table
from episodica.recall.own_columns import settled, with_participants
from episodica.recall.settings import ReadingSettings
from episodica.tables import source_name


@dataclass(frozen=True)
class RecallData:
    """Events that are ready to be scored, what was left out of them, and where they came from."""

    events: pd.DataFrame
    """subject, session, list, trial_type (study, recall or vocalisation), position, item and category. From BIDS also
    language, sample and cue_sample, and in seconds onset, cue_onset and response_time, which is the time since the cue.
    A table may have response_time too. The user's own columns follow, as text.
    """
    exclusions: list[Exclusion]
    inputs: list[Path | pd.DataFrame]
    sessions: Sequence[Session] = ()
    """The BIDS sessions that have events here."""
    notes: Sequence[str] = ()
    """Sentences on how the files were read, for the summary."""


def is_bids(path: Path) -> bool:
    """Tell whether `read_recall` takes `path` for a BIDS folder."""
    return path.is_dir() and not (path / "recall.csv").is_file()


def read_recall(source: Path | str | pd.DataFrame, settings: ReadingSettings | None = None) -> RecallData:
    """Read a BIDS folder, a table in psifr's long format, or a folder that holds such a table as recall.csv."""
    settings = settings or ReadingSettings()
    if not isinstance(source, pd.DataFrame):
        source = Path(source).expanduser()
        if is_bids(source):
            return read_bids(source, settings)
        source = source / "recall.csv" if source.is_dir() else source
    if settings.task is not None:
        raise InputError(f"--task chooses among the tasks of a BIDS folder, but {source_name(source)} is a table.")
    exclusions: list[Exclusion] = []
    events = read_long_table(source, settings, exclusions)
    return RecallData(settled(count_from_one(events)), exclusions, [source])


def read_bids(root: Path, settings: ReadingSettings) -> RecallData:
    """Read the WORD, REC_START, REC_WORD and REC_WORD_VV rows of each session. One that cannot be read is excluded."""
    found = find_sessions(root, settings.subjects, settings.task)
    exclusions: list[Exclusion] = []
    events, notes = read_sessions(found, settings, exclusions)
    if events.empty:
        lost = losses(exclusion_table(exclusions)).removesuffix(" See exclusions.csv.")
        raise InputError(f"{root} has no list that was studied and tested, outside practice. {lost}")
    left = events.groupby(["subject", "session"]).size().index
    sessions = [session for session in found if (session.subject, session.label) in left]

    reasons = {session.subject: "no usable session" for session in found}
    if not settings.subjects and settings.task is None:
        reasons = {folder.name.removeprefix("sub-"): "no events file" for folder in root.glob("sub-*/")} | reasons
    for subject in sorted(reasons.keys() - {session.subject for session in sessions}):
        exclusions.append(Exclusion(subject, "", "subject", 1, reasons[subject]))
    if len(tasks := sorted({session.task for session in sessions})) > 1:
        notes.append(f"The tasks {', '.join(tasks)} are pooled; --task chooses one.")
    if settings.first_list is None and any(exclusion.reason == LIST_ZERO for exclusion in exclusions):
        notes.append("If list 0 was a real list, give --first-list 0.")
    inputs: list[Path | pd.DataFrame] = [own.events for own in found if own.events and own.events.is_file()]
    inputs += dict.fromkeys(path for session in found for path in sidecars(session))
    if (people := root / "participants.tsv").is_file():
        events = with_participants(events, people, notes)
        inputs.append(people)
    return RecallData(settled(count_from_one(events)), exclusions, inputs, sessions, notes)
