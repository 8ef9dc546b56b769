"""Reading recall, in whatever layout it comes, into one checked table of events."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from episodica.bids import Session, find_sessions, is_events_file
from episodica.errors import InputError
from episodica.files import read_once
from episodica.recall.advice import advice
from episodica.recall.bids_events import LIST_ZERO, NoEventsError, read_sessions, sidecars
from episodica.recall.bids_pairs import has_cues, read_pair_sessions
from episodica.recall.exclusions import Exclusion, exclusion_table, losses
from episodica.recall.folders import data_files, read_folder
from episodica.recall.headers import Reading
from episodica.recall.labels import count_from_one
from episodica.recall.layouts import read_file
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
    layout: str = "long"
    """With "cued", the events also have `cue` and `pair_position`: see `cued.probe_events`."""


def is_bids(path: Path) -> bool:
    """Tell whether `read_recall` takes `path` for a BIDS folder."""
    if not path.is_dir() or (path / "recall.csv").is_file():
        return False
    if (path / "dataset_description.json").exists() and any(path.glob("sub-*/")):
        return True
    files = data_files(path)
    return not files or any(map(is_events_file, files))


def read_recall(
    source: Path | str | pd.DataFrame, settings: ReadingSettings | None = None, *, cued: bool = True
) -> RecallData:
    """Read a file, a DataFrame or a folder in any layout. Cued recall is refused unless `cued` allows it."""
    settings = settings or ReadingSettings()
    source = source if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    data = (
        read_any_bids(source, settings)
        if isinstance(source, Path) and is_bids(source)
        else _read_tables(source, settings)
    )
    if data.layout == "cued" and not cued:
        raise InputError(f"{source_name(source)} holds cued recall, but free recall is needed here.")
    return data


@read_once
def _read_tables(source: Path | pd.DataFrame, settings: ReadingSettings) -> RecallData:
    if settings.task is not None:
        raise InputError(f"--task chooses among the tasks of a BIDS folder, but {source_name(source)} is a table.")
    if isinstance(source, Path) and (source / "recall.csv").is_file():
        source = source / "recall.csv"
    reading = Reading(source, settings)
    inputs: list[Path | pd.DataFrame] = [source, *filter(None, [settings.key])]
    if isinstance(source, Path) and source.is_dir():
        events, layout, inputs[:] = read_folder(source, reading)
    else:
        events, layout = read_file(reading)
    notes = list(dict.fromkeys(reading.notes))
    return RecallData(settled(count_from_one(events)), reading.exclusions, inputs, notes=notes, layout=layout)


def read_any_bids(root: Path, settings: ReadingSettings) -> RecallData:
    """Read a BIDS folder as free recall or, if the settings say so or it has none, as cued recall."""
    if settings.layout == "cued" or "cue" in settings.columns or "probe" in settings.event_types:
        return read_bids(root, settings, cued=True)
    try:
        return read_bids(root, settings)
    except NoEventsError as error:
        files = [own.events for own in find_sessions(root, settings.subjects, settings.task) if own.events]
        if any(map(has_cues, files)):
            return read_bids(root, settings, cued=True)
        raise InputError(f"{error}\n{advice(files[0], bids=True) if files else ''}".strip()) from None


@read_once
def read_bids(root: Path, settings: ReadingSettings, cued: bool = False) -> RecallData:
    """Read the words and recalls of each session, or its pairs and probes. One that cannot be read is excluded."""
    if settings.key or settings.list_length or settings.layout not in (None, "cued" if cued else None):
        raise InputError(f"{root} is a BIDS folder, to which --key, --list-length and that --layout do not apply.")
    found = find_sessions(root, settings.subjects, settings.task)
    exclusions: list[Exclusion] = []
    notes: list[str] = []
    if cued:
        events = read_pair_sessions(found, settings, exclusions)
    else:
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
    return RecallData(settled(count_from_one(events)), exclusions, inputs, sessions, notes, "cued" if cued else "long")
