"""Reading free recall, from a table or from BIDS events, into one checked table of events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from episodica.bids import Session, find_sessions
from episodica.errors import InputError
from episodica.recall.bids_events import read_sessions, sidecars
from episodica.recall.exclusions import Exclusion, exclusion_table, losses
from episodica.recall.long_table import read_long_table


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
    if not isinstance(source, pd.DataFrame) and (source := Path(source).expanduser()).is_dir():
        if not (source / "recall.csv").is_file():
            return _read_folder(source, subjects, task, columns, first_list)
        source /= "recall.csv"
    exclusions: list[Exclusion] = []
    return RecallData(
        read_long_table(source, subjects, columns, exclusions).reset_index(drop=True), exclusions, [source]
    )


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
    return RecallData(events.reset_index(drop=True), exclusions, inputs, sessions, notes)


def _read_folder(
    root: Path, subjects: Sequence[str], task: str | None, columns: Mapping[str, str] | None, first_list: int | None
) -> RecallData:
    return read_bids_events(find_sessions(root, subjects, task), columns, first_list)
