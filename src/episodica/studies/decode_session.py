"""Opening a patient's sessions: all that can be known of them without reading the signal."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.bids import Session
from episodica.errors import InputError
from episodica.ieeg.montage import common_pairs, read_montage, shortage
from episodica.ieeg.power import Derivation
from episodica.ieeg.recording import Recording, Signal, best_recording
from episodica.recall.exclusions import Exclusion
from episodica.recall.scoring import score, unusable_recalls
from episodica.studies.decode_settings import DecodeSettings


@dataclass(frozen=True)
class Patient:
    """What one task needs to know."""

    subject: str
    sessions: Sequence[Session]
    events: pd.DataFrame
    vectors: Mapping[str, NDArray[np.float64]] | None
    epileptic: Collection[str]


@dataclass
class Sitting:
    """A session that has passed every check so far."""

    label: str
    recording: Recording
    pairs: pd.DataFrame
    signal: Signal
    words: pd.DataFrame
    recalls: pd.DataFrame


@dataclass
class Log:
    subject: str
    exclusions: list[Exclusion] = field(default_factory=list)
    montages: list[pd.DataFrame] = field(default_factory=list)

    def exclude(self, session: str, what: str, count: int, reason: object) -> None:
        if count:
            self.exclusions.append(Exclusion(self.subject, session, what, int(count), " ".join(str(reason).split())))

    def exclude_each(self, session: str, what: str, reasons: pd.Series) -> None:
        for reason, count in reasons[reasons != ""].value_counts().items():
            self.exclude(session, what, count, reason)


def open_sessions(patient: Patient, settings: DecodeSettings, log: Log) -> list[Sitting]:
    """Return the sessions that can be analysed, or raise why none can."""
    sittings, faults = [], []
    for session in patient.sessions:
        try:
            sittings.append(_open_session(session, patient, settings, log))
        except InputError as error:
            log.exclude(session.label, "session", 1, error)
            faults.append(str(error))
    if not sittings:
        raise InputError("; ".join(dict.fromkeys(faults)))
    return sittings


def shared_pairs(sittings: Sequence[Sitting], settings: DecodeSettings, log: Log) -> pd.DataFrame:
    """Return the pairs that every session can use, or raise why they are too few."""
    pairs = common_pairs([sitting.pairs for sitting in sittings])
    ever = {name for sitting in sittings for name in sitting.pairs.query("excluded == ''")["pair"]}
    log.exclude("", "pairs", len(ever) - len(pairs), "not usable in every session, or not in the same network")
    if too_few := shortage(pairs, settings.networks):
        raise InputError(too_few)
    return pairs


def _open_session(session: Session, patient: Patient, settings: DecodeSettings, log: Log) -> Sitting:
    recording = best_recording(session)
    if recording is None:
        raise InputError("no recording")
    montage = read_montage(recording, settings.networks, patient.epileptic)
    pairs = montage.pairs
    log.montages.append(pairs)
    pairs.insert(0, "session", session.label)
    pairs["off_cortex"] = montage.off_cortex
    if montage.fault:
        pairs["excluded"] = montage.fault
        raise InputError(montage.fault)
    log.exclude_each(session.label, "pairs", pairs["excluded"])
    if too_few := shortage(pairs[pairs["excluded"] == ""], settings.networks):
        raise InputError(too_few)

    events = patient.events[patient.events["session"] == session.label]
    scored = score(events, settings.scoring)
    if scored.words["sample"].isna().all():
        raise InputError("the events have no sample column, and onset is no safe stand-in for it")
    _check_clock(scored.recalls, recording.rate, settings)
    reasons = unusable_recalls(scored, events[events["trial_type"] == "vocalisation"], settings.recalls)
    log.exclude_each(session.label, "recalls", reasons)

    if not recording.downloaded:
        raise InputError("the signal is not downloaded")
    usable = pairs["excluded"] == ""
    signal = Signal(recording, sorted({name for pair in derivations(pairs[usable]) for name in pair}))
    _check_clock(scored.recalls, signal.rate, settings)
    absent = usable & np.array([not set(pair) <= set(signal.names) for pair in derivations(pairs)], bool)
    pairs.loc[absent, "excluded"] = "not in the signal file"
    log.exclude_each(session.label, "pairs", pairs.loc[absent, "excluded"])
    return Sitting(session.label, recording, pairs, signal, scored.words, scored.recalls[reasons == ""])


def _check_clock(recalls: pd.DataFrame, rate: float | None, settings: DecodeSettings) -> None:
    timed = recalls[(recalls["sample"] >= 0) & (recalls["cue_sample"] >= 0)]
    error = ((timed["sample"] - timed["cue_sample"]) / (rate or np.nan) - timed["response_time"]).abs()
    if (error * 1000 > settings.recalls.max_clock_error_ms).any():
        raise InputError(f"recalls are on another clock than their cues (by up to {error.max():.1f} s)")


def derivations(pairs: pd.DataFrame) -> list[Derivation]:
    return [(row.anode, row.cathode) if row.built else (row.pair,) for row in pairs.itertuples()]
