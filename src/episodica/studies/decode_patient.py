"""One patient, from recordings and scored events to connectivity and AUC."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.bids import Session
from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.trials import Words, standardise
from episodica.errors import InputError
from episodica.ieeg.connectivity import matched_connectivity
from episodica.ieeg.montage import common_pairs, read_montage, shortage
from episodica.ieeg.power import Derivation, Power, recording_power
from episodica.ieeg.recording import Recording, Signal, best_recording
from episodica.recall.exclusions import Exclusion
from episodica.recall.scoring import score, unusable_recalls
from episodica.studies.decode_settings import DecodeSettings
from episodica.studies.recall import seed_by_name

_MOSTLY_FLAT = 0.1  # a pair that is flat in a greater share of epochs goes, rather than those epochs


@dataclass(frozen=True)
class Patient:
    """What one task needs to know."""

    subject: str
    sessions: Sequence[Session]
    events: pd.DataFrame
    vectors: Mapping[str, NDArray[np.float64]] | None
    epileptic: Collection[str]


@dataclass
class _Sitting:
    """A session that has passed every check so far."""

    label: str
    recording: Recording
    pairs: pd.DataFrame
    signal: Signal
    words: pd.DataFrame
    recalls: pd.DataFrame


@dataclass
class _Log:
    subject: str
    exclusions: list[Exclusion] = field(default_factory=list)
    montages: list[pd.DataFrame] = field(default_factory=list)

    def exclude(self, session: str, what: str, count: int, reason: object) -> None:
        if count:
            self.exclusions.append(Exclusion(self.subject, session, what, int(count), " ".join(str(reason).split())))

    def exclude_each(self, session: str, what: str, reasons: pd.Series) -> None:
        for reason, count in reasons[reasons != ""].value_counts().items():
            self.exclude(session, what, count, reason)


def analyse_patient(patient: Patient, settings: DecodeSettings, cache: Path | None) -> dict[str, pd.DataFrame]:
    """Return the patient's tables. One who cannot be analysed has only `pairs` and `exclusions`, with the reason."""
    log = _Log(patient.subject)
    sittings, faults = [], []
    for session in patient.sessions:
        try:
            sittings.append(_open_session(session, patient, settings, log))
        except InputError as error:
            log.exclude(session.label, "session", 1, error)
            faults.append(str(error))
    tables: dict[str, pd.DataFrame] = {}
    try:
        if not sittings:
            raise InputError("; ".join(dict.fromkeys(faults)))
        tables = _analyse(sittings, patient, settings, cache, log)
    except InputError as error:
        log.exclude("", "patient", 1, error)
    if log.montages:
        used = tables.pop("used")["pair"] if tables else ()
        pairs = pd.concat(log.montages, ignore_index=True)
        unknown = set(patient.epileptic) - set(pairs[["pair", "anode", "cathode"]].to_numpy().ravel())
        log.exclude(
            "", "epileptic sites", len(unknown), f"in none of the patient's pairs: {', '.join(sorted(unknown))}"
        )
        tables["pairs"] = pairs.assign(
            analysed=pairs["pair"].isin(used) & pairs["session"].isin([s.label for s in sittings])
        )
    return tables | {"exclusions": pd.DataFrame(log.exclusions, columns=Exclusion._fields).drop(columns="subject")}


def _open_session(session: Session, patient: Patient, settings: DecodeSettings, log: _Log) -> _Sitting:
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
    signal = Signal(recording, sorted({name for pair in _derivations(pairs[usable]) for name in pair}))
    _check_clock(scored.recalls, signal.rate, settings)
    absent = usable & np.array([not set(pair) <= set(signal.names) for pair in _derivations(pairs)], bool)
    pairs.loc[absent, "excluded"] = "not in the signal file"
    log.exclude_each(session.label, "pairs", pairs.loc[absent, "excluded"])
    return _Sitting(session.label, recording, pairs, signal, scored.words, scored.recalls[reasons == ""])


def _check_clock(recalls: pd.DataFrame, rate: float | None, settings: DecodeSettings) -> None:
    timed = recalls[(recalls["sample"] >= 0) & (recalls["cue_sample"] >= 0)]
    error = ((timed["sample"] - timed["cue_sample"]) / (rate or np.nan) - timed["response_time"]).abs()
    if (error * 1000 > settings.recalls.max_clock_error_ms).any():
        raise InputError(f"recalls are on another clock than their cues (by up to {error.max():.1f} s)")


def _derivations(pairs: pd.DataFrame) -> list[Derivation]:
    return [(row.anode, row.cathode) if row.built else (row.pair,) for row in pairs.itertuples()]


def _analyse(
    sittings: list[_Sitting], patient: Patient, settings: DecodeSettings, cache: Path | None, log: _Log
) -> dict[str, pd.DataFrame]:
    pairs = common_pairs([sitting.pairs for sitting in sittings])
    ever = {name for sitting in sittings for name in sitting.pairs.query("excluded == ''")["pair"]}
    log.exclude("", "pairs", len(ever) - len(pairs), "not usable in every session, or not in the same network")
    if too_few := shortage(pairs, settings.networks):
        raise InputError(too_few)

    powers = _session_powers(sittings, pairs["pair"], settings, cache, log)
    flat = np.vstack([_flat(power) for power in powers])
    flat = flat[~flat.all(axis=1)]
    live = flat.sum(axis=0) <= _MOSTLY_FLAT * len(flat)
    log.exclude("", "pairs", (~live).sum(), "flat signal")
    pairs = pairs[live].reset_index(drop=True)
    if too_few := shortage(pairs, settings.networks):
        raise InputError(too_few)

    parts = [_trials(sitting, powers.pop(0), live, patient, settings, log) for sitting in sittings]
    tables, encodings, recalls, rows = zip(*parts, strict=True)
    words, encoding, recall = pd.concat(tables), np.concatenate(encodings), np.concatenate(recalls)
    offsets = np.cumsum([0, *map(len, tables)])
    recalled = np.concatenate([row + offset for row, offset in zip(rows, offsets, strict=False)])
    if words.empty:
        raise InputError("no studied word has usable signal")

    networks = {}
    for name in settings.networks.areas:
        member = (pairs["network"] == name).to_numpy()
        networks[name] = Activity(
            encoding.compress(member, axis=1),
            recall.compress(member, axis=2),
            pairs["epileptic"].to_numpy(bool)[member],
        )
    seed = seed_by_name(settings.seed, patient.subject)
    studied = Words.from_table(words, patient.vectors)
    results = decode_subject(networks, studied, recalled, settings.power.recall_times, settings.models, seed=seed)
    if results["reinstatement"].empty:
        log.exclude("", "reinstatement", 1, f"fewer than {settings.models.min_recalls} usable recalls")
    if "content" not in set(results["encoding"]["model"]):
        log.exclude("", "content model", 1, "the words have no categories to tell apart")
    results["connectivity"], unmatched = matched_connectivity(
        encoding, pairs, settings.power.frequencies, settings.connectivity, np.random.default_rng(seed)
    )
    for network, reason in unmatched.items():
        log.exclude("", f"{network} connectivity", 1, reason)
    counts = {"n_sessions": words["session"].nunique(), "n_words": len(words), "n_recalls": len(recalled)}
    return results | {"used": pairs, "subjects": pd.DataFrame([counts | {"n_pairs": len(pairs)}])}


def _session_powers(
    sittings: list[_Sitting], names: pd.Series, settings: DecodeSettings, cache: Path | None, log: _Log
) -> list[Power]:
    """Return each session's power. A session whose signal fails is taken out of `sittings`."""
    powers, fault = [], ""
    for sitting in list(sittings):
        own = sitting.pairs.set_index("pair").loc[names].reset_index(names="pair")
        samples = [
            rows["sample"].fillna(-1).clip(-1, 2**53).round().astype("int64").tolist()
            for rows in (sitting.words, sitting.recalls)
        ]
        try:
            powers.append(
                recording_power(
                    sitting.recording, sitting.signal, _derivations(own), samples[0], samples[1], settings.power, cache
                )
            )
        except InputError as error:
            log.exclude(sitting.label, "session", 1, fault := str(error))
            sittings[:] = [other for other in sittings if other is not sitting]
    if not powers:
        raise InputError(fault)
    return powers


def _flat(power: Power) -> NDArray[np.bool_]:
    """Return which pairs have no power in each epoch, words and then recalls, shape (epoch, pair)."""
    return ~np.vstack([np.isfinite(power.encoding).all(axis=2), np.isfinite(power.recall).all(axis=(1, 3))])


def _trials(
    sitting: _Sitting, power: Power, live: NDArray[np.bool_], patient: Patient, settings: DecodeSettings, log: _Log
) -> tuple[pd.DataFrame, NDArray[np.float32], NDArray[np.float32], NDArray[np.intp]]:
    """Return a session's usable words, their and the recalls' z-scored power, and each recall's row of the words."""
    words, recalls = sitting.words, sitting.recalls
    word_flat, recall_flat = np.split(_flat(power)[:, live].any(axis=1), [len(words)])

    def usable(
        what: str, rows: pd.DataFrame, recorded: NDArray[np.bool_], others: Mapping[str, NDArray[np.bool_]]
    ) -> NDArray[np.bool_]:
        faults = {"no valid sample": ~(rows["sample"] >= 0), "its epoch is outside the recording": ~recorded, **others}
        reasons = np.select(list(faults.values()), list(faults), "")
        log.exclude_each(sitting.label, what, pd.Series(reasons))
        return reasons == ""

    named = (words["category"] != "").to_numpy() | (patient.events["category"] == "").all()
    has_vector = words["category"].isin(patient.vectors).to_numpy() if patient.vectors is not None else named
    word_faults = {"flat signal": word_flat, "no category": ~named, "its category has no word vector": ~has_vector}
    keep_word = usable("words", words, power.word_recorded, word_faults)
    word_row = recalls["word_row"].to_numpy()
    recall_faults = {"flat signal": recall_flat, "its studied word was left out": ~keep_word[word_row]}
    keep_recall = usable("recalls", recalls, power.recall_recorded, recall_faults)

    encoding, recall = power.encoding[keep_word][:, live], power.recall[keep_recall][:, :, live]
    recall = standardise(recall, encoding if settings.recall_scaling == "encoding" else None)
    return words[keep_word], standardise(encoding), recall, (np.cumsum(keep_word) - 1)[word_row[keep_recall]]
