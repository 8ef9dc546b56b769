"""`decode` for a BIDS folder: one task for each patient, and then the group's results."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from episodica.arrays import FloatArray
from episodica.bids import natural_key, read_json
from episodica.decoding.embeddings import ONE_HOT, Embedding, load_embedding
from episodica.errors import InputError, require_extra
from episodica.ieeg.artefacts import QUALITY_COLUMNS
from episodica.ieeg.atlas import network_vertices
from episodica.ieeg.recording import best_recording
from episodica.recall.clustering import factors, sequences
from episodica.recall.events import RecallData
from episodica.recall.exclusions import Exclusion, exclusion_table
from episodica.recall.scoring import score
from episodica.runs import Results, Run
from episodica.runs.provenance import STATE_FOLDER
from episodica.studies.decode.cohort import read_cohort
from episodica.studies.decode.epoch_files import holds_epochs
from episodica.studies.decode.epochs import decode_epochs
from episodica.studies.decode.illustrations import category_map, example_recalls
from episodica.studies.decode.page import signal_methods
from episodica.studies.decode.patient import analyse_patient
from episodica.studies.decode.results import finish, gathered
from episodica.studies.decode.session import Patient, clock_notes, find_patients
from episodica.studies.decode.settings import DecodeSettings
from episodica.tables.cells import plain_name

_MEMORY_PER_PATIENT = 1.2e9
_ENGLISH_POOL = "stimuli/semantic_categories/categories_EN.json"
_COLUMNS = {
    "pairs": ["session", "pair", "x", "y", "z", "network", "excluded", "analysed"],
    "quality": ["session", "phase", *QUALITY_COLUMNS],
    "subjects": ["n_sessions", "n_words", "n_recalls", "n_pairs"],
    "clocks": ["seconds_apart"],
    "exclusions": list(Exclusion._fields[1:]),
}


def work(run: Run, settings: DecodeSettings, path: Path | str) -> Results:
    if holds_epochs(path):
        return decode_epochs(run, settings, path)
    require_extra("ieeg", "mne")
    if settings.cache and settings.cache.is_file():
        raise InputError(f"{settings.cache} is a file, but the cache is a folder.")
    for areas in settings.networks.areas.values():
        network_vertices(areas, settings.networks.surface)  # a misspelt area is no patient's fault
    data, settings, notes = read_cohort(Path(path).expanduser().resolve(), settings)
    exclusions = [own._replace(what="patient") if own.what == "subject" else own for own in data.exclusions]
    patients = find_patients(data, settings)
    if settings.target is None and str(settings.embeddings).lower() != ONE_HOT:
        embedding = _embedding(data, str(settings.embeddings))
        patients = [replace(own, vectors=_category_vectors(own, embedding, settings, exclusions)) for own in patients]

    done = _analysed(run, settings, data, patients)
    tables = gathered(done, _COLUMNS)
    tables["exclusions"] = exclusion_table([*exclusions, *tables["exclusions"].itertuples(index=False)])
    notes += [*data.notes, *clock_notes(tables.pop("clocks")["seconds_apart"].tolist(), settings)]
    tables["subjects"] = _subjects(patients, tables, settings)
    if settings.by_atlas and not tables["subjects"]["included"].any():
        unplaced = tables["subjects"]["exclusion_reason"].str.contains("pairs in|coordinates").any()
        notes += ["For regions other than the networks, give --regions."] * bool(unplaced)
    if settings.target is None:
        tables |= {"category_map": category_map(patients), "examples": example_recalls(patients, settings.scoring)}
    return finish(run, settings, done, tables, signal_methods(settings), notes)


def _analysed(
    run: Run, settings: DecodeSettings, data: RecallData, patients: Sequence[Patient]
) -> dict[str, dict[str, pd.DataFrame]]:
    """Return each patient's tables. A task holds all that it depends on, so patients can be added to a folder."""
    files = {patient.subject: _recording_files(patient) for patient in patients}
    given = [Path(file).expanduser() for file in (settings.embeddings, settings.epileptic) if file]
    inputs = [*data.inputs, *dict.fromkeys(chain(*files.values())), *(file for file in given if file.is_file())]
    rosters = [data.sessions[0].root / "participants.tsv", *given[1:]]
    run.reads(inputs, open_to_more=rosters)
    store = settings.cache.resolve() if settings.cache else run.out and run.out.resolve() / STATE_FOLDER / "power"
    for_anyone = settings.replace(subjects=(), cache=None)
    sums = {subject: {file: run.checksum(file) for file in own} for subject, own in files.items()}
    tasks = {own.subject: (replace(own, checksums=sums[own.subject]), for_anyone, store) for own in patients}
    return run.map(analyse_patient, tasks, memory=_MEMORY_PER_PATIENT, label="patients")


def _embedding(data: RecallData, source: str) -> Embedding:
    """Return the vectors of the studied words and of the English pool, with each category's words in that pool."""
    listing = data.sessions[0].root / _ENGLISH_POOL
    listed = read_json(listing) if listing.is_file() else {}
    pool = {plain_name(name): list(map(str, words)) for name, words in listed.items() if isinstance(words, list)}
    studied = set(data.events.loc[data.events["trial_type"] == "study", "item"])
    embedding = load_embedding(source, studied.union(*pool.values()))
    members = {**embedding.members, **pool}
    if not any(map(embedding.has, studied.union(*members.values()))):
        raise InputError(f"{source} has no vector for any studied word, such as {min(studied)}.")
    return replace(embedding, members=members)


def _category_vectors(
    patient: Patient, embedding: Embedding, settings: DecodeSettings, exclusions: list[Exclusion]
) -> dict[str, FloatArray]:
    """Return the mean vector of each category's studied words, or of the English pool's where none has a vector."""
    words = patient.events[patient.events["trial_type"] == "study"]
    english = words["language"].isin(["", "EN"])
    known = english & words["item"].map(embedding.has)
    vectors, stand_ins = {}, 0
    for category in words["category"].unique():
        own = words.loc[known & (words["category"] == category), "item"].tolist()
        members = own or embedding.members.get(plain_name(category), ())
        centroid = embedding.centroid(members, normalise=settings.models.normalise_vectors)
        if centroid is not None:
            vectors[category] = centroid
            stand_ins += not own
    n_unknown, n_foreign = (words.loc[rows, "item"].nunique() for rows in (english & ~known, ~english))
    counts = [
        ("word vectors", n_unknown, "the word has none; its category's other words stand in"),
        ("word vectors", n_foreign, "the word is not English; its category's English words stand in"),
        ("category vectors", stand_ins, "no studied word has a vector; the English pool's mean stands in"),
    ]
    exclusions += [Exclusion(patient.subject, "", *entry) for entry in counts if entry[1]]
    return vectors


def _recording_files(patient: Patient) -> list[Path]:
    files: list[Path | None] = []
    for session in patient.sessions:
        with suppress(InputError):  # the patient's task reports it
            if recording := best_recording(session):
                files += [*recording.signal_files, recording.channels, *recording.electrodes, *recording.sidecars]
    return [file for file in dict.fromkeys(files) if file and file.is_file()]


def _subjects(
    patients: Sequence[Patient], tables: Mapping[str, pd.DataFrame], settings: DecodeSettings
) -> pd.DataFrame:
    """Return every patient found, with what was analysed or why nothing was, and the clustering in all their lists."""
    events = pd.concat([patient.events for patient in patients], ignore_index=True)
    free = patients[0].has_lists and "cue" not in events
    lists = sequences(score(events, settings.scoring), settings.scoring) if free else {}
    clustering = pd.DataFrame([factors(own, settings.scoring) for own in lists.values()], index=list(lists))
    reasons = tables["exclusions"].query("what == 'patient'").set_index("subject")["reason"]
    table = pd.DataFrame(index=sorted({*events["subject"], *reasons.index}, key=natural_key))
    table = table.assign(included=table.index.isin(tables["subjects"]["subject"]), exclusion_reason=reasons)
    counts = tables["subjects"].set_index("subject").astype("Int64")
    return table.join([counts, clustering]).reset_index(names="subject")
