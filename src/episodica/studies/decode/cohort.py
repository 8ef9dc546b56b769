"""Reading a BIDS folder's events, and settling what the settings leave to the data."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.bids import Session, find_sessions
from episodica.decoding.design import find_column
from episodica.errors import InputError, unknown_name
from episodica.ieeg.contacts import NoCoordinatesError, read_contacts
from episodica.ieeg.recording import Recording, best_recording
from episodica.ieeg.settings import PowerSettings
from episodica.recall.events import RecallData, read_bids
from episodica.recall.exclusions import Exclusion
from episodica.recall.settings import ReadingSettings
from episodica.studies.decode.settings import DecodeSettings
from episodica.tables import Column, read_table
from episodica.tables.cells import plain_name

_EVENT_COLUMNS = (
    *(Column(name, "number", required=False, allow_missing=True) for name in ("onset", "sample")),
    Column("trial_type", required=False, allow_missing=True),
)


def read_cohort(
    root: Path, settings: DecodeSettings, read_recall: Callable[[Path, ReadingSettings], RecallData] = read_bids
) -> tuple[RecallData, DecodeSettings, list[str]]:
    """Return the events, the settings with nothing left open, and sentences on what was chosen."""
    sessions = find_sessions(root, settings.subjects, settings.task)
    try:
        data = read_recall(root, settings.reading)
    except InputError as error:
        if settings.target is None:
            raise InputError(
                f"{error}\nFor a task that is not recall, name the column to decode with --target."
            ) from None
        try:
            data = _labelled_trials(sessions, settings.target, settings.trial_types)
        except InputError as other:
            raise InputError(f"{other}\nNor are these the events of a recall task: {error}") from None

    notes = []
    if settings.target is not None and "cue_sample" in data.events:
        known = data.events.assign(recalled=0)  # a misspelt column is no patient's fault
        for name in filter(None, [settings.target, settings.groups]):
            find_column(known, name)
    if settings.target is None and "cue" in data.events:
        settings = settings.replace(target="recalled")
        notes.append("These are paired associates, so the target is whether a pair was recalled.")
    if settings.target is None and (settings.groups or settings.features == "voltage"):
        raise InputError("--groups and --features voltage need a --target, such as category, position or recalled.")
    if settings.regions == "auto" and not settings.region_channels and not _has_coordinates(root, settings):
        settings = settings.replace(regions="all")
        notes.append("No contacts are in MNI space, so all channels form one region; --regions chooses others.")
    if not settings.by_atlas or settings.features == "voltage":
        highest = min((own.rate or np.inf for own in _recordings(data.sessions)), default=np.inf) / 2
        usual = PowerSettings().frequencies
        usable = [frequency for frequency in usual if frequency < highest]
        if settings.power.frequencies == usual and 0 < len(usable) < len(usual):
            settings = settings.replace(power=settings.power.replace(frequencies=usable))
            if settings.features != "voltage":
                notes.append(
                    f"Frequencies stop at {usable[-1]:.0f} Hz, as a recording has a rate of {2 * highest:g} Hz."
                )
    return data, settings, notes


def _recordings(sessions: Sequence[Session]) -> Iterator[Recording]:
    for session in sessions:
        with suppress(InputError):  # the patient's task reports it
            yield from filter(None, [best_recording(session)])


def _has_coordinates(root: Path, settings: DecodeSettings) -> bool:
    """Ask the whole folder, so that a patient is analysed alike whoever else is chosen."""
    recordings = list(_recordings(find_sessions(root, task=settings.task)))
    for recording in recordings:
        try:
            if not recording.scalp and read_contacts(recording, settings.networks):
                return True
        except NoCoordinatesError:
            continue
        except InputError:  # there are some, and the patient's task says what is wrong with them
            return True
    return not recordings


def _labelled_trials(sessions: Sequence[Session], target: str, trial_types: Sequence[str]) -> RecallData:
    """Return the rows that have a value of `target`, as they are, for a task of any kind."""
    tables, exclusions = {}, []
    for session in sessions:
        try:
            tables[session] = _labelled_rows(session, target, trial_types, exclusions)
        except InputError as error:
            exclusions.append(Exclusion(session.subject, session.label, "session", 1, " ".join(str(error).split())))
    if not tables:
        raise InputError(exclusions[-1].reason)
    for subject in sorted({own.subject for own in sessions} - {own.subject for own in tables}):
        exclusions.append(Exclusion(subject, "", "subject", 1, "no usable session"))
    events = pd.concat([table.assign(subject=own.subject, session=own.label) for own, table in tables.items()])
    events = events.assign(**{clock: events.get(clock, np.nan) for clock in ("onset", "sample")})
    return RecallData(events, exclusions, [own.events for own in tables if own.events], list(tables))


def _labelled_rows(
    session: Session, target: str, trial_types: Sequence[str], exclusions: list[Exclusion]
) -> pd.DataFrame:
    if session.events is None:
        raise InputError("there is no events file")
    table = read_table(session.events, _EVENT_COLUMNS, keep_others=True)
    table = table.rename(columns={name: f"own_{name}" for name in ("subject", "session", "cue_sample")})
    column = next((name for name in table if plain_name(name) == plain_name(target)), None)
    if column is None:
        raise unknown_name("column of the events", target, list(table))
    if trial_types:
        kinds = table["trial_type"].dropna() if "trial_type" in table else pd.Series(dtype="str")
        table = table.loc[kinds.index[kinds.map(plain_name).isin([*map(plain_name, trial_types)])]]
        if table.empty:
            raise unknown_name("trial_type", trial_types[0], sorted(set(kinds)))
    labelled = table[column].notna()
    if not labelled.any():
        raise InputError(f"no event has a value of {column}")
    if n_unlabelled := int((~labelled).sum()):
        exclusions.append(Exclusion(session.subject, session.label, "events", n_unlabelled, f"no value of {column}"))
    return table[labelled]
