"""One patient, from recordings and scored events to connectivity and AUC."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.trials import Words, standardise
from episodica.errors import InputError
from episodica.ieeg.connectivity import matched_connectivity
from episodica.ieeg.montage import shortage
from episodica.ieeg.power import Power, recording_power
from episodica.recall.exclusions import Exclusion
from episodica.studies.decode_session import Log, Patient, Sitting, derivations, open_sessions, shared_pairs
from episodica.studies.decode_settings import DecodeSettings
from episodica.studies.recall import seed_by_name

_MOSTLY_FLAT = 0.1  # a pair that is flat in a greater share of epochs goes, rather than those epochs


def analyse_patient(patient: Patient, settings: DecodeSettings, cache: Path | None) -> dict[str, pd.DataFrame]:
    """Return the patient's tables. One who cannot be analysed has only `pairs` and `exclusions`, with the reason."""
    log = Log(patient.subject)
    sittings: list[Sitting] = []
    tables: dict[str, pd.DataFrame] = {}
    try:
        sittings = open_sessions(patient, settings, log)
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


def _analyse(
    sittings: list[Sitting], patient: Patient, settings: DecodeSettings, cache: Path | None, log: Log
) -> dict[str, pd.DataFrame]:
    pairs = shared_pairs(sittings, settings, log)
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
    sittings: list[Sitting], names: pd.Series, settings: DecodeSettings, cache: Path | None, log: Log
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
                    sitting.recording, sitting.signal, derivations(own), samples[0], samples[1], settings.power, cache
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
    sitting: Sitting, power: Power, live: NDArray[np.bool_], patient: Patient, settings: DecodeSettings, log: Log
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
