"""One patient, from recordings and scored events to connectivity and AUC."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.speech import Speech
from episodica.decoding.trials import Words
from episodica.errors import InputError
from episodica.ieeg.connectivity import connectivity_by_length, matched_connectivity
from episodica.ieeg.names import find_name
from episodica.recall.exclusions import exclusion_table
from episodica.recall.results import seed_by_name
from episodica.recall.scoring import score
from episodica.studies.decode.activity import Recorded, read_activity
from episodica.studies.decode.patient_target import decode_target
from episodica.studies.decode.session import Log, Patient
from episodica.studies.decode.settings import DecodeSettings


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
    if log.quality:
        tables["quality"] = pd.concat(log.quality, ignore_index=True)
    tables["clocks"] = pd.DataFrame({"seconds_apart": log.clocks_apart})
    return tables | {"exclusions": exclusion_table(log.exclusions).drop(columns="subject")}


def _analyse(patient: Patient, settings: DecodeSettings, cache: Path | None, log: Log) -> dict[str, pd.DataFrame]:
    recorded = read_activity(patient, settings, cache, log)
    results = (_preset if settings.target is None else decode_target)(patient, recorded, settings, log)
    for montage in log.montages:
        montage["analysed"] = montage["pair"].isin(recorded.pairs["pair"]) & montage["session"].isin(recorded.sessions)
    counts = {"n_sessions": len(recorded.sessions), "n_words": len(recorded.words), "n_recalls": len(recorded.recalls)}
    return results | {"subjects": pd.DataFrame([counts | {"n_pairs": len(recorded.pairs)}])}


def _preset(patient: Patient, recorded: Recorded, settings: DecodeSettings, log: Log) -> dict[str, pd.DataFrame]:
    """Run the analysis of Kragel et al."""
    pairs, seed = recorded.pairs, seed_by_name(settings.seed, patient.subject)
    epileptic = pairs["epileptic"].to_numpy(bool)
    by_draw: dict[int, dict[str, NDArray[np.bool_]]] = {}
    for name, member in recorded.regions.items():
        size = settings.models.sites_per_draw
        size = int(member.sum()) if settings.regions == "all" else min(size, int(member.sum()))
        by_draw.setdefault(size, {})[name] = member

    parts = []
    for size, members in by_draw.items():
        clean, published = (
            {
                name: Activity(study[:, 0].compress(member, axis=1), recall.compress(member, axis=2), epileptic[member])
                for name, member in members.items()
            }
            for study, recall in zip(recorded.at_study, recorded.before_recall, strict=True)
        )
        whole = all(member.sum() == size for member in members.values()) and not settings.by_atlas
        models = settings.models.replace(sites_per_draw=size, draws=1 if whole else settings.models.draws)
        words, speech = Words.from_table(recorded.words, patient.vectors), _speech(patient, recorded.recalls, settings)
        times = settings.power.recall_times
        parts.append(
            decode_subject(
                clean, words, recorded.recalled, times, models, speech=speech, published=published, seed=seed
            )
        )
    results = {name: pd.concat([p[name] for p in parts if len(p[name])] or [parts[0][name]]) for name in parts[0]}
    _log_undecoded(results, len(recorded.recalls), settings, log)
    if "content" not in set(results["encoding"]["model"]):
        log.exclude("", "content model", 1, "the words have no categories to tell apart")
    if len(recorded.regions) > 1 and pairs["x"].notna().all():
        given = (recorded.at_study[0][:, 0], pairs, settings.power.frequencies, settings.connectivity)
        results["connectivity"], unmatched = matched_connectivity(*given, np.random.default_rng(seed))
        results["connectivity_distance"] = connectivity_by_length(*given)
        for network, reason in unmatched.items():
            log.exclude("", f"{network} connectivity", 1, reason)
    return results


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
