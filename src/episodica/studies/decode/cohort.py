"""Reading a BIDS folder's events, and settling what the settings leave to the data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from episodica.bids import Session, find_sessions
from episodica.errors import InputError
from episodica.files import read_once
from episodica.ieeg.contacts import NoCoordinatesError, read_contacts
from episodica.ieeg.recording import Recording, best_recording
from episodica.ieeg.settings import PowerSettings
from episodica.recall.events import RecallData, read_any_bids
from episodica.studies.decode.labelled import labelled_trials
from episodica.studies.decode.settings import DecodeSettings
from episodica.tables import find_column


@read_once
def read_cohort(root: Path, settings: DecodeSettings) -> tuple[RecallData, DecodeSettings, list[str]]:
    """Return the events, the settings with nothing left open, and sentences on what was chosen."""
    data, notes = _events(root, settings), []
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


def _events(root: Path, settings: DecodeSettings) -> RecallData:
    """Read the events as a recall task or, failing that, as labelled trials."""
    sessions, not_recall = find_sessions(root, settings.subjects, settings.task), ""
    if not settings.trial_types:
        try:
            data = read_any_bids(root, settings.reading)
            if data.layout == "cued":  # no one cue opens a list's test
                data = replace(data, events=data.events.assign(cue_onset=np.nan, cue_sample=np.nan))
            return data
        except InputError as error:
            not_recall = str(error)
    if settings.target is None:
        raise InputError(
            f"{not_recall}\nFor a task that is not recall, name the column to decode with --target.".strip()
        )
    try:
        return labelled_trials(sessions, settings.target, settings.trial_types, settings.columns)
    except InputError as error:
        raise InputError(f"{error}" + f"\nNor is this a recall task: {not_recall}" * bool(not_recall)) from None


def _recordings(sessions: Sequence[Session]) -> Iterator[Recording]:
    for session in sessions:
        with suppress(InputError):  # the patient's task reports it
            yield from filter(None, [best_recording(session)])


def _has_coordinates(root: Path, settings: DecodeSettings) -> bool:
    """Ask the whole folder, so that a patient is analysed alike whoever else is chosen."""
    recording = None
    for recording in _recordings(find_sessions(root, (), settings.task)):
        try:
            if not recording.scalp and read_contacts(recording, settings.networks):
                return True
        except NoCoordinatesError:
            continue
        except InputError:  # there are some, and the patient's task says what is wrong with them
            return True
    return recording is None
