"""Reading free recall, from a table or from BIDS events, into one checked table of events."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from episodica.bids import Session, choose_subjects, entities, find_sessions
from episodica.errors import InputError
from episodica.recall.bids_events import LIST_ZERO, read_sessions, sidecars
from episodica.recall.exclusions import Exclusion, exclusion_table, losses
from episodica.recall.labels import count_from_one
from episodica.recall.long_table import read_long_table
from episodica.tables import source_name


@dataclass(frozen=True)
class RecallData:
    """Events that are ready to be scored, what was left out of them, and where they came from."""

    events: pd.DataFrame
    """subject, session, list, trial_type (study, recall or vocalisation), position, item and category. From BIDS also
    language, sample and cue_sample, and in seconds onset, cue_onset and response_time, which is the time since the cue.
    """
    exclusions: list[Exclusion]
    inputs: list[Path | pd.DataFrame]
    sessions: Sequence[Session] = ()
    notes: Sequence[str] = ()
    """Sentences on how the files were read, for the summary."""


def read_recall(
    source: Path | str | pd.DataFrame,
    *,
    subjects: Sequence[str] = (),
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
    first_list: int | None = None,
) -> RecallData:
    """Read a BIDS folder, a table in psifr's long format, or a folder that holds such a table as recall.csv."""
    source = source if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    if isinstance(source, Path) and source.is_dir():
        if not (source / "recall.csv").is_file():
            return _read_folder(source, subjects, task, columns, first_list)
        source /= "recall.csv"
    if task is not None:
        raise InputError(f"--task chooses among the tasks of a BIDS folder, but {source_name(source)} is a table.")
    exclusions: list[Exclusion] = []
    events = read_long_table(source, subjects, columns, first_list, exclusions)
    return RecallData(count_from_one(events).reset_index(drop=True), exclusions, [source])


def read_bids_events(
    sessions: Sequence[Session], columns: Mapping[str, str] | None = None, first_list: int | None = None
) -> RecallData:
    """Read the WORD, REC_START, REC_WORD and REC_WORD_VV rows of each session. One that cannot be read is excluded."""
    exclusions: list[Exclusion] = []
    notes: list[str] = []
    events = read_sessions(sessions, columns or {}, first_list, exclusions, notes)
    if events.empty:
        lost = losses(exclusion_table(exclusions)).removesuffix(" See exclusions.csv.")
        raise InputError(f"{sessions[0].root} has no list that was studied and tested, outside practice. {lost}")
    inputs: list[Path | pd.DataFrame] = [s.events for s in sessions if s.events and s.events.is_file()]
    inputs += dict.fromkeys(path for session in sessions for path in sidecars(session))
    return RecallData(count_from_one(events).reset_index(drop=True), exclusions, inputs, sessions, notes)


def _read_folder(
    root: Path, subjects: Sequence[str], task: str | None, columns: Mapping[str, str] | None, first_list: int | None
) -> RecallData:
    """Read every task, or the one named, and count the subjects of whom nothing is left."""
    by_task = _sessions_by_task(root, task)
    wanted = choose_subjects(subjects, [session.subject for own in by_task.values() for session in own])
    uses = Counter((session.subject, session.label) for own in by_task.values() for session in own)
    tasks = {
        replace(session, label=f"{session.label}_task-{name}".lstrip("_"))
        if uses[session.subject, session.label] > 1
        else session: name
        for name, own in by_task.items()
        for session in own
        if session.subject in wanted
    }
    data = read_bids_events(list(tasks), columns, first_list)
    kept = set(data.events[["subject", "session"]].drop_duplicates().itertuples(index=False, name=None))
    if not subjects and task is None:
        wanted |= {folder.name.removeprefix("sub-") for folder in root.glob("sub-*/")}
    for subject in sorted(wanted - {subject for subject, _ in kept}):
        reason = "no usable session" if any(subject == own for own, _ in uses) else "no events file"
        data.exclusions.append(Exclusion(subject, "", "subject", 1, reason))
    pooled = sorted({name for session, name in tasks.items() if (session.subject, session.label) in kept})
    notes = list(data.notes)
    if len(pooled) > 1:
        notes.append(f"The tasks {', '.join(pooled)} are pooled; --task chooses one.")
    if first_list is None and any(exclusion.reason == LIST_ZERO for exclusion in data.exclusions):
        notes.append("If list 0 was a real list, give --first-list 0.")
    return replace(data, notes=notes)


def _sessions_by_task(root: Path, task: str | None) -> dict[str, list[Session]]:
    """Return the sessions of each task that has events, also where they are only beside scalp EEG, MEG or MRI."""
    files = [
        path
        for folder in ("sub-*/*", "sub-*/ses-*/*")
        for ending in ("events", "beh")
        for path in sorted(root.glob(f"{folder}/sub-*_{ending}.tsv"))
    ]
    tasks = sorted({entities(path).get("task", "") for path in files})
    if task not in tasks and (task is not None or not tasks):
        return {task or "": find_sessions(root, task=task)}  # which says what is amiss
    by_task = {}
    for name in tasks if task is None else [task]:
        own = [path for path in files if entities(path).get("task", "") == name]
        usual = [path for path in own if path.parent.name in ("ieeg", "beh")]
        sessions = find_sessions(root, task=name) if usual else []
        visits = {path.parent.parent for path in usual}
        for path in (path for path in own if path.parent.parent not in visits):
            parts = entities(path)
            rest = [f"{key}-{value}" for key, value in parts.items() if key not in ("sub", "ses", "task")]
            sessions.append(Session(root, parts["sub"], "_".join([parts.get("ses", ""), *rest]).strip("_"), path, ()))
        by_task[name] = sessions
    return by_task
