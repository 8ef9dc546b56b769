"""One patient, from recordings and scored events to connectivity and AUC."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import Float32Array
from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.speech import Speech
from episodica.decoding.trials import Words, standardise
from episodica.errors import InputError
from episodica.ieeg.connectivity import matched_connectivity
from episodica.ieeg.montage import shortage
from episodica.ieeg.names import find_name
from episodica.ieeg.power import Power, recording_power
from episodica.recall.exclusions import exclusion_table
from episodica.recall.results import seed_by_name
from episodica.recall.scoring import score
from episodica.studies.decode.session import Log, Patient, Sitting, open_sessions, screen_trials, shared_pairs
from episodica.studies.decode.settings import DecodeSettings

_MOSTLY_FLAT = 0.1  # a pair that is flat in a greater share of epochs goes, rather than those epochs


def analyse_patient(patient: Patient, settings: DecodeSettings, cache: Path | None) -> dict[str, pd.DataFrame]:
    """Return the patient's tables. One who cannot be analysed has only `pairs` and `exclusions`, with the reason."""
    log = Log(patient.subject)
    try:
        tables = _analyse(patient, settings, cache, log)
    except InputError as error:
        log.exclude("", "patient", 1, error)
        tables = {}
    if log.montages:
        pairs = tables["pairs"] = pd.concat(log.montages, ignore_index=True)
        named = set(pairs[["pair", "anode", "cathode"]].to_numpy().ravel())
        unknown = sorted(site for site in set(patient.epileptic) if not find_name(site, named))
        log.exclude("", "epileptic sites", len(unknown), f"in none of the patient's pairs: {', '.join(unknown)}")
    tables["clocks"] = pd.DataFrame({"seconds_apart": log.clocks_apart})
    return tables | {"exclusions": exclusion_table(log.exclusions).drop(columns="subject")}


def _analyse(patient: Patient, settings: DecodeSettings, cache: Path | None, log: Log) -> dict[str, pd.DataFrame]:
    sittings = open_sessions(patient, settings, log)
    pairs = shared_pairs(sittings, settings, log)
    powers = log.each_session(sittings, lambda sitting: _power(sitting, pairs["pair"], settings, cache))
    sittings = [sitting for sitting in sittings if sitting.label in powers]
    flat = np.vstack([_flat(power) for power in powers.values()])
    flat = flat[~flat.all(axis=1)]
    live = flat.sum(axis=0) <= _MOSTLY_FLAT * len(flat)
    log.exclude("", "pairs", (~live).sum(), "flat signal")
    pairs = pairs[live].reset_index(drop=True)
    if too_few := shortage(pairs, settings.networks):
        raise InputError(too_few)

    parts = [_trials(sitting, powers.pop(sitting.label), live, settings, log) for sitting in sittings]
    kept, encodings, recall_powers = zip(*parts, strict=True)
    words, recalls = pd.concat({own.label: own.words for own in kept}), pd.concat(own.recalls for own in kept)
    recalled = words.index.get_indexer(pd.MultiIndex.from_frame(recalls[["session", "word_row"]]))
    encoding, recall = np.concatenate(encodings, axis=1), np.concatenate(recall_powers, axis=1)
    if words.empty:
        raise InputError("no studied word has usable signal")

    members = {name: (pairs["network"] == name).to_numpy() for name in settings.networks.areas}
    epileptic = pairs["epileptic"].to_numpy(bool)
    clean, published = (
        {
            name: Activity(at_study.compress(member, axis=1), before_recall.compress(member, axis=2), epileptic[member])
            for name, member in members.items()
        }
        for at_study, before_recall in zip(encoding, recall, strict=True)
    )
    seed = seed_by_name(settings.seed, patient.subject)
    results = decode_subject(
        clean,
        Words.from_table(words, patient.vectors),
        recalled,
        settings.power.recall_times,
        settings.models,
        speech=_speech(patient, recalls, settings),
        published=published,
        seed=seed,
    )
    _log_undecoded(results, len(recalled), settings, log)
    if "content" not in set(results["encoding"]["model"]):
        log.exclude("", "content model", 1, "the words have no categories to tell apart")
    results["connectivity"], unmatched = matched_connectivity(
        encoding[0], pairs, settings.power.frequencies, settings.connectivity, np.random.default_rng(seed)
    )
    for network, reason in unmatched.items():
        log.exclude("", f"{network} connectivity", 1, reason)
    counts = {"n_sessions": words["session"].nunique(), "n_words": len(words), "n_recalls": len(recalled)}
    for sitting in sittings:
        sitting.pairs["analysed"] = sitting.pairs["pair"].isin(pairs["pair"])
    return results | {"subjects": pd.DataFrame([counts | {"n_pairs": len(pairs)}])}


def _power(sitting: Sitting, names: pd.Series, settings: DecodeSettings, cache: Path | None) -> Power:
    own = sitting.pairs.set_index("pair").loc[names]
    channels = [(row.channel, row.minus) if row.built else (row.channel,) for row in own.itertuples()]
    words, recalls = (rows["sample"].tolist() for rows in (sitting.words, sitting.recalls))
    return recording_power(sitting.recording, sitting.signal, channels, words, recalls, settings.power, cache)


def _flat(power: Power) -> NDArray[np.bool_]:
    """Return which pairs have no power in each epoch, words and then recalls, shape (epoch, pair)."""
    return ~np.vstack([np.isfinite(power.encoding).all(axis=2), np.isfinite(power.recall).all(axis=(1, 3))])


def _trials(
    sitting: Sitting, power: Power, live: NDArray[np.bool_], settings: DecodeSettings, log: Log
) -> tuple[Sitting, Float32Array, Float32Array]:
    """Return a session without flat epochs, and z-scored power at study and recall: clean, then as published."""
    word_flat, recall_flat = np.split(_flat(power)[:, live].any(axis=1), [len(sitting.words)])
    kept = screen_trials(sitting, {"flat signal": word_flat}, {"flat signal": recall_flat}, log)
    keep_recall = sitting.recalls.index.isin(kept.recalls.index)

    encodings, befores = [], []
    for encoding, recall in [(power.clean_encoding, power.clean_recall), (power.encoding, power.recall)]:
        at_study, before = encoding[~word_flat][:, live], recall[keep_recall][:, :, live]
        encodings.append(standardise(at_study))
        befores.append(standardise(before, at_study if settings.recall_scaling == "encoding" else None))
    return kept, np.stack(encodings), np.stack(befores)


def _speech(patient: Patient, recalls: pd.DataFrame, settings: DecodeSettings) -> Speech:
    """Return all that the patient said. A word has an echo whether or not it is decoded."""
    scored, key = score(patient.events, settings.scoring), ["session", "list", "position"]
    decoded = recalls[key].merge(scored.recalls[key].drop_duplicates().reset_index(names="row"), how="left")["row"]
    return Speech.from_tables(scored.words, scored.recalls, decoded)


def _log_undecoded(results: Mapping[str, pd.DataFrame], n_recalls: int, settings: DecodeSettings, log: Log) -> None:
    if results["reinstatement"].empty:
        log.exclude("", "reinstatement", 1, f"fewer than {settings.models.min_recalls} usable recalls")
        return
    n_decoded = results["reinstatement"].query("folds == 'list'").groupby("model")["n_trials"].first()
    for model in results["encoding"]["model"].unique():
        if model not in n_decoded:
            log.exclude("", f"{model} reinstatement", 1, "too few recalls to control for what was said before")
    reason = "an earlier word of that recall period had the same category, or an unknown one"
    log.exclude("", "recalls for the content model", n_recalls - n_decoded.get("content", n_recalls), reason)
