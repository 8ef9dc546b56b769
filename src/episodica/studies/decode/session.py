"""Opening a patient's sessions: all that can be known of them without reading the signal."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import Columns
from episodica.bids import Session
from episodica.decoding.trials import require_lists
from episodica.errors import InputError
from episodica.ieeg.clock import AGREEMENT_SECONDS, cuts_at_onset, stored_samples
from episodica.ieeg.montage import Montage, common_pairs, montage_key, read_montage, shortage
from episodica.ieeg.recording import NOT_IN_FILE, Recording, Signal, best_recording
from episodica.recall.events import RecallData
from episodica.recall.exclusions import Exclusion, counted
from episodica.recall.scoring import score, unusable_recalls
from episodica.studies.decode.settings import DecodeSettings
from episodica.tables import Column, read_table

NOT_DOWNLOADED = "the signal is not downloaded"
_Given = TypeVar("_Given", Session, "Sitting")
_Made = TypeVar("_Made")
_Faults = dict[str, NDArray[np.bool_]]
_RECALL_CLOCKS = ("cue_onset", "cue_sample", "response_time")
_SITE_COLUMNS = (
    Column("subject", aliases=("participant", "participant_id", "patient")),
    Column("contact", aliases=("site", "name", "electrode", "channel", "pair")),
)


@dataclass(frozen=True)
class Patient:
    """What one task needs to know."""

    subject: str
    sessions: Sequence[Session]
    events: pd.DataFrame
    epileptic: Collection[str]
    vectors: Mapping[str, NDArray[np.float64]] | None = None
    checksums: Mapping[Path, str] = field(default_factory=dict)
    """Of the recordings and their tables, so that a stored result lapses when one of them changes."""

    @property
    def has_lists(self) -> bool:
        """Whether the events are those of recall, and not just labelled trials."""
        return "cue_sample" in self.events


@dataclass
class Sitting:
    """A session that has passed every check so far."""

    label: str
    recording: Recording
    pairs: pd.DataFrame
    signal: Signal
    words: pd.DataFrame
    recalls: pd.DataFrame
    """Their `word_row` is a label in the index of `words`."""


@dataclass
class Log:
    """What was left out of a patient, and why."""

    subject: str
    exclusions: list[Exclusion] = field(default_factory=list)
    montages: list[Montage] = field(default_factory=list)
    awaiting_signal: list[Columns] = field(default_factory=list)
    """The montages of sessions that lack only their download."""
    quality: list[pd.DataFrame] = field(default_factory=list)
    """The artefacts of each channel, for each session and phase."""
    clocks_apart: list[float] = field(default_factory=list)
    """For each session whose onsets and samples disagree, the most seconds by which they do."""

    def exclude(self, session: str, what: str, count: int, reason: object) -> None:
        if count:
            self.exclusions.append(Exclusion(self.subject, session, what, int(count), " ".join(str(reason).split())))

    def exclude_each(self, session: str, what: str, reasons: pd.Series | NDArray[np.str_]) -> None:
        for reason, count in Counter(reasons.tolist()).most_common():
            self.exclude(session, what, count * bool(reason), reason)

    def each_session(self, sessions: Sequence[_Given], attempt: Callable[[_Given], _Made]) -> dict[str, _Made]:
        """Return what `attempt` makes of each session, by its label. Exclude those that fail, and stop if all do."""
        made, faults = {}, []
        for session in sessions:
            try:
                made[session.label] = attempt(session)
            except InputError as error:
                self.exclude(session.label, "session", 1, error)
                faults.append(str(error))
        if not made:
            raise InputError("; ".join(dict.fromkeys(faults)))
        return made


def find_patients(data: RecallData, settings: DecodeSettings) -> list[Patient]:
    """Return the patients who have lists, as yet without word vectors."""
    root = data.sessions[0].root
    if len(tasks := sorted({session.task for session in data.sessions})) > 1:
        raise InputError(f"{root} holds several tasks: {', '.join(tasks)}. Choose one with --task.")
    sites = _epileptic_sites(settings.epileptic, root) if settings.epileptic else {}
    return [
        Patient(name, [s for s in data.sessions if s.subject == name], own.reset_index(drop=True), sites.get(name, ()))
        for name, own in data.events.groupby("subject", sort=False)
    ]


def clock_notes(apart: Sequence[float], settings: DecodeSettings) -> list[str]:
    """Return a sentence on the sessions whose onsets and samples disagree, given by how much each does."""
    if not apart:
        return []
    return [
        f"The events' onset and sample differ in {counted(len(apart), 'session')}, by up to {max(apart):,.2f} s; "
        f"epochs are cut at {settings.clock.column} (see clock.column)."
    ]


def _epileptic_sites(path: Path, root: Path) -> dict[str, tuple[str, ...]]:
    table = read_table(path.expanduser(), _SITE_COLUMNS)
    sites = {
        name: tuple(sorted(own)) for name, own in table.groupby(table["subject"].str.removeprefix("sub-"))["contact"]
    }
    if not sites.keys() & {folder.name.removeprefix("sub-") for folder in root.glob("sub-*")}:
        raise InputError(f"{path} names none of the patients in {root}. Its first is {next(iter(sites))}.")
    return sites


def open_sessions(patient: Patient, settings: DecodeSettings, log: Log) -> list[Sitting]:
    """Return the sessions that can be analysed, or raise why none can."""
    montages: dict[object, Montage] = {}
    events = patient.events
    if not patient.has_lists:
        events = events.assign(trial_type="study", **dict.fromkeys(_RECALL_CLOCKS, np.nan))
    clocks = {name: np.asarray(events[name]) for name in ("session", "trial_type")}
    clocks |= {name: events[name].to_numpy(float) for name in ("onset", "sample", *_RECALL_CLOCKS)}

    def open_one(session: Session) -> Sitting:
        recording = best_recording(session)
        if recording is None:
            raise InputError("no recording goes with the events")
        recording.require_format()
        key = montage_key(recording)  # most patients have the same tables in every session
        if key not in montages:
            montages[key] = read_montage(recording, settings.networks, patient.epileptic, settings)
        columns, count = montages[key].columns, len(montages[key].columns["pair"])
        columns = {"session": np.full(count, session.label), **columns, "analysed": np.zeros(count, bool)}
        montage = replace(montages[key], columns=columns)
        return _open_session(session, recording, montage, patient, clocks, settings, log)

    return list(log.each_session(patient.sessions, open_one).values())


def shared_pairs(sittings: Sequence[Sitting], settings: DecodeSettings, log: Log) -> pd.DataFrame:
    """Return the pairs that every session can use, or raise why they or the lists are too few."""
    if settings.target is None:
        require_lists(sum(sitting.words["list"].nunique() for sitting in sittings))
    pairs = common_pairs([sitting.pairs for sitting in sittings])
    ever = {name for sitting in sittings for name in sitting.pairs.query("excluded == ''")["pair"]}
    log.exclude("", "pairs", len(ever) - len(pairs), "not usable in every session, or not in the same network")
    if too_few := shortage(pairs, settings.networks, by_atlas=settings.by_atlas):
        raise InputError(too_few)
    return pairs


def _open_session(
    session: Session,
    recording: Recording,
    montage: Montage,
    patient: Patient,
    clocks: Columns,
    settings: DecodeSettings,
    log: Log,
) -> Sitting:
    log.montages.append(montage)
    if montage.fault:
        raise InputError(montage.fault)
    log.exclude_each(session.label, "pairs", montage.columns["excluded"])
    if too_few := shortage(montage.columns, settings.networks, by_atlas=settings.by_atlas):
        raise InputError(too_few)

    rows = np.flatnonzero(clocks["session"] == session.label)
    clocks = {name: column[rows] for name, column in clocks.items()}
    if not recording.downloaded:
        if not cuts_at_onset(clocks, settings.clock):
            _check_clock(clocks, recording.rate or np.nan, settings)
        log.awaiting_signal.append(montage.columns)
        raise InputError(NOT_DOWNLOADED)
    signal = _open_signal(recording, montage, session.label, settings, log)
    given = patient.events.take(rows)
    events = _placed(given if patient.has_lists else pd.DataFrame(clocks, given.index), session, signal, settings, log)
    if not patient.has_lists:
        trials = given.assign(sample=events["sample"]).sort_values("sample", kind="stable")
        sitting = Sitting(session.label, recording, montage.pairs, signal, trials, trials[:0].assign(word_row=0))
        return _with_recorded_trials(sitting, patient, settings, log)
    scored = score(events, settings.scoring)
    # Cued responses are each timed from a probe of their own, and are the first to it.
    rules = settings.recalls.replace(quiet_ms=0) if "cue" in events else settings.recalls
    reasons = unusable_recalls(scored, events[events["trial_type"] == "vocalisation"], rules)
    log.exclude_each(session.label, "recalls", reasons)
    sitting = Sitting(session.label, recording, montage.pairs, signal, scored.words, scored.recalls[reasons == ""])
    return _with_recorded_trials(sitting, patient, settings, log)


def _with_recorded_trials(sitting: Sitting, patient: Patient, settings: DecodeSettings, log: Log) -> Sitting:
    from episodica.ieeg.power import is_recorded, mains_frequency

    mains_frequency(sitting.recording, settings.power)

    def clock_faults(rows: pd.DataFrame, *, spoken: bool) -> _Faults:
        samples = rows["sample"].to_numpy()
        recorded = is_recorded(sitting.signal, samples, settings.power, before_speech=spoken)
        return {"no valid sample": samples < 0, "its epoch is outside the recording": ~recorded}

    word_faults = clock_faults(sitting.words, spoken=False)
    if settings.target is None:
        category = sitting.words["category"]
        named = (category != "").to_numpy() | (patient.events["category"] == "").all()
        has_vector = named if patient.vectors is None else category.isin(patient.vectors).to_numpy()
        word_faults |= {"no category": ~named, "its category has no word vector": ~has_vector}
    sitting = screen_trials(sitting, word_faults, clock_faults(sitting.recalls, spoken=True), log)
    if sitting.words.empty:
        raise InputError("no studied word has usable signal")
    return sitting


def screen_trials(sitting: Sitting, word_faults: _Faults, recall_faults: _Faults, log: Log) -> Sitting:
    """Return the session with only the words and recalls that have no fault. The others are counted in `log`."""

    def usable(what: str, faults: _Faults) -> NDArray[np.bool_]:
        reasons = np.select(list(faults.values()), list(faults), "")
        log.exclude_each(sitting.label, what, reasons)
        return reasons == ""

    words = sitting.words[usable("words" if "list_id" in sitting.words else "trials", word_faults)]
    recall_faults |= {"its studied word was left out": ~sitting.recalls["word_row"].isin(words.index).to_numpy()}
    return replace(sitting, words=words, recalls=sitting.recalls[usable("recalls", recall_faults)])


def _open_signal(recording: Recording, montage: Montage, label: str, settings: DecodeSettings, log: Log) -> Signal:
    """Open the file, and exclude the pairs whose channels it lacks."""
    pairs = montage.pairs
    stored = pairs[~pairs["built"]]
    signal = Signal(recording, montage.channels, dict(zip(stored["channel"], stored["pair"], strict=True)))
    usable = pairs[pairs["excluded"] == ""]
    lacking = usable["channel"].where(usable["channel"].isin(signal.missing), usable["minus"])
    lacking = lacking[lacking.isin(signal.missing)]
    if len(lacking):
        both = f" (the table has {lacking.iloc[0]}; the file has {', '.join(signal.unclaimed[:3])})"
        reasons = lacking.map(signal.missing).replace(NOT_IN_FILE, NOT_IN_FILE + both * bool(signal.unclaimed))
        pairs.loc[lacking.index, "excluded"] = reasons
        log.exclude_each(label, "pairs", reasons)
        if too_few := shortage(usable.drop(lacking.index), settings.networks, by_atlas=settings.by_atlas):
            raise InputError(f"{too_few}, as channels are left out: {reasons.iloc[0]}")
    return signal


def _placed(events: pd.DataFrame, session: Session, signal: Signal, settings: DecodeSettings, log: Log) -> pd.DataFrame:
    """Return the events with `sample` as their place in the file, or -1 if they have none."""
    by_onset = cuts_at_onset(events, settings.clock)
    if by_onset and settings.clock.column != "onset" and session.events and session.events.parent.name == "beh":
        raise InputError(
            "the events are in beh and have no sample; if their onsets are on the recording's clock, "
            "set clock.column to onset"
        )
    cues = events[["cue_onset", "cue_sample"]].set_axis(["onset", "sample"], axis=1).assign(trial_type="cue")
    samples, apart = stored_samples(pd.concat([events[cues.columns], cues]), signal, settings.clock)
    apart = apart[: len(events)]
    if count := (apart > AGREEMENT_SECONDS).sum():
        log.clocks_apart.append(np.nanmax(apart))
        used, other = ("onset", "sample") if by_onset else ("sample", "onset")
        reason = f"{other} differs from {used} by up to {np.nanmax(apart):.2f} s; clock.column chose {used}"
        log.exclude(session.label, f"{other}s", count, reason)
    sample, cue_sample = np.split(signal.with_pauses(samples), 2)
    _check_clock(events.assign(sample=sample, cue_sample=cue_sample), signal.rate, settings)
    return events.assign(sample=np.nan_to_num(samples[: len(events)], nan=-1).clip(-1, 2**53).round().astype("int64"))


def _check_clock(events: Columns | pd.DataFrame, rate: float, settings: DecodeSettings) -> None:
    """Stop unless the samples keep time with the response times or, if there are none, with the onsets."""
    sample, cue, onset, response = (
        np.asarray(events[name], float) for name in ("sample", "cue_sample", "onset", "response_time")
    )
    valid = (sample >= 0) & np.isfinite(sample)
    timed = valid & (cue >= 0) & np.isfinite(cue + response) & (np.asarray(events["trial_type"]) == "recall")
    error = np.abs((sample[timed] - cue[timed]) / rate - response[timed])
    if (error * 1000 > settings.recalls.max_clock_error_ms).any():
        raise InputError(f"recalls are on another clock than their cues (by up to {error.max():.1f} s)")
    both = valid & np.isfinite(onset)
    if not timed.any() and both.any() and np.ptp(onset[both]):
        pace = np.ptp(sample[both]) / np.ptp(onset[both])
        if abs(pace / rate - 1) > 0.01:
            raise InputError(f"the events count {pace:.0f} samples a second, but the recording has {rate:g}")
