"""One patient, from recordings and scored events to connectivity and AUC."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.data import Retrieval, Trials
from episodica.decoding.speech import Speech
from episodica.decoding.targets import analyse_trials
from episodica.decoding.trials import Words
from episodica.errors import InputError
from episodica.ieeg.connectivity import connectivity_by_length, matched_connectivity
from episodica.ieeg.names import cap_places, find_name
from episodica.ieeg.power import course_times
from episodica.recall.exclusions import exclusion_table
from episodica.recall.results import seed_by_name
from episodica.recall.scoring import score
from episodica.studies.decode.activity import Recorded, read_activity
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
        pairs = tables["pairs"] = pd.concat([own.pairs for own in log.montages], ignore_index=True)
        named = set(pairs[["pair", "anode", "cathode"]].to_numpy().ravel())
        unknown = sorted(site for site in set(patient.epileptic) if not find_name(site, named))
        log.exclude("", "epileptic sites", len(unknown), f"in none of the patient's pairs: {', '.join(unknown)}")
    if log.quality:
        tables["quality"] = pd.concat(log.quality, ignore_index=True)
    tables["clocks"] = pd.DataFrame({"seconds_apart": log.clocks_apart})
    return tables | {"exclusions": exclusion_table(log.exclusions).drop(columns="subject")}


def _analyse(patient: Patient, settings: DecodeSettings, cache: Path | None, log: Log) -> dict[str, pd.DataFrame]:
    recorded = read_activity(patient, settings, cache, log)
    results = (_published if settings.target is None else _of_target)(patient, recorded, settings, log)
    for pairs in (montage.pairs for montage in log.montages):
        pairs["analysed"] = pairs["pair"].isin(recorded.pairs["pair"]) & pairs["session"].isin(recorded.sessions)
    counts = {"n_sessions": len(recorded.sessions), "n_words": len(recorded.words), "n_recalls": len(recorded.recalls)}
    return results | {"subjects": pd.DataFrame([counts | {"n_pairs": len(recorded.pairs)}])}


def _published(patient: Patient, recorded: Recorded, settings: DecodeSettings, log: Log) -> dict[str, pd.DataFrame]:
    """Run the analysis of Kragel et al."""
    pairs, seed = recorded.pairs, seed_by_name(settings.seed, patient.subject)
    epileptic = pairs["epileptic"].to_numpy(bool)
    by_draw: dict[int, dict[str, NDArray[np.bool_]]] = {}
    for name, member in recorded.regions.items():
        size = settings.models.sites_per_draw
        size = int(member.sum()) if settings.regions == "all" else min(size, int(member.sum()))
        by_draw.setdefault(size, {})[name] = member

    scored = score(patient.events, settings.scoring)
    speech = Speech.from_tables(scored.words, scored.recalls, _turns(recorded.recalls, scored.recalls))
    given = (Words.from_table(recorded.words, patient.vectors), recorded.recalled, settings.power.recall_times)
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
        parts.append(decode_subject(clean, *given, models, speech=speech, published=published, seed=seed))
    results = {name: pd.concat([p[name] for p in parts if len(p[name])] or [parts[0][name]]) for name in parts[0]}
    _log_undecoded(results, len(recorded.recalls), settings, log)
    if "content" not in set(results["encoding"]["model"]):
        log.exclude("", "content model", 1, "the words have no categories to tell apart")
    if len(recorded.regions) > 1 and pairs["x"].notna().all():
        power = (recorded.at_study[0][:, 0], pairs, settings.power.frequencies, settings.connectivity)
        results["connectivity"], unmatched = matched_connectivity(*power, np.random.default_rng(seed))
        results["connectivity_distance"] = connectivity_by_length(*power)
        for network, reason in unmatched.items():
            log.exclude("", f"{network} connectivity", 1, reason)
    return results


def _of_target(patient: Patient, recorded: Recorded, settings: DecodeSettings, log: Log) -> dict[str, pd.DataFrame]:
    """Return the tables of `analyse_trials`."""
    voltage, pairs, words = settings.features == "voltage", recorded.pairs, recorded.words.reset_index(drop=True)
    features = None if voltage else [f"{frequency:.3g} Hz" for frequency in settings.power.frequencies]
    places = pairs[["x", "y", "z"]].to_numpy(float)
    if np.isnan(places).all() and recorded.scalp:
        places = np.array(cap_places(pairs["pair"].tolist()))

    def trials(activity: np.ndarray, table: pd.DataFrame, *, before_speech: bool) -> Trials:
        times = course_times(settings.power, before_speech=before_speech, voltage=voltage)
        return Trials(activity, table, times, pairs["pair"].tolist(), features, places)

    retrieval = None
    if patient.has_lists:
        words["recalled"] = (words["recall_row"] >= 0).astype("Int64").where(words["counted"])
    if len(recorded.recalls):
        spoken = score(patient.events, settings.scoring).recalls
        # A recall is known by the word studied, however it was spelt.
        recalls = recorded.recalls.assign(item=words["item"].to_numpy()[recorded.recalled])
        recalls = recalls.set_axis(_turns(recalls, spoken))
        retrieval = Retrieval(trials(recorded.before_recall[0], recalls, before_speech=True), spoken, "cue" in words)
    study, seed = trials(recorded.at_study[0], words, before_speech=False), seed_by_name(settings.seed, patient.subject)
    chosen: dict[str, Any] = {"groups": settings.groups, "regions": recorded.regions, "retrieval": retrieval}
    tables = analyse_trials(study, str(settings.target), settings.analyses, seed=seed, **chosen)
    for what, count, reason in tables.pop("left_out").itertuples(index=False):
        log.exclude("", what, count, reason)
    return tables


def _turns(recalls: pd.DataFrame, spoken: pd.DataFrame) -> np.ndarray:
    """Return each usable recall's row among all that was said. A word has an echo whether or not it is decoded."""
    key = ["session", "list", "position"]
    return recalls[key].merge(spoken[key].drop_duplicates().reset_index(names="row"), how="left")["row"].to_numpy()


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
