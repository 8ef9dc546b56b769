"""Content and context reinstatement in intracranial EEG (Kragel et al. 2021), from a BIDS folder to group results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from episodica.arrays import FloatArray
from episodica.bids import Session, find_sessions, read_json
from episodica.decoding import analysis
from episodica.decoding.embeddings import ONE_HOT, Embedding, load_embedding
from episodica.decoding.group import brain_and_behaviour, decoding_group_tests
from episodica.errors import InputError, require_extra
from episodica.ieeg import connectivity
from episodica.ieeg.atlas import cortex, network_vertices
from episodica.ieeg.recording import best_recording
from episodica.recall.clustering import factors, sequences
from episodica.recall.events import read_bids_events
from episodica.recall.exclusions import Exclusion, exclusion_table
from episodica.recall.scoring import score
from episodica.runs import Results, Run
from episodica.runs.provenance import STATE_FOLDER
from episodica.studies.decode.page import decode_finding, decode_page
from episodica.studies.decode.patient import analyse_patient
from episodica.studies.decode.session import Patient, find_patients
from episodica.studies.decode.settings import DecodeSettings
from episodica.tables.cells import plain_name

_MEMORY_PER_PATIENT = 1.2e9
_ENGLISH_POOL = "stimuli/semantic_categories/categories_EN.json"
_COLUMNS = analysis.COLUMNS | {
    "connectivity": connectivity.COLUMNS,
    "pairs": ["session", "pair", "x", "y", "z", "network", "excluded", "analysed"],
    "subjects": ["n_sessions", "n_words", "n_recalls", "n_pairs"],
    "exclusions": list(Exclusion._fields[1:]),
}


def work(run: Run, settings: DecodeSettings, path: Path | str) -> Results:
    require_extra("ieeg", "mne")
    if settings.cache and settings.cache.is_file():
        raise InputError(f"{settings.cache} is a file, but the cache is a folder.")
    outlines = {
        name: network_vertices(areas, settings.networks.surface) for name, areas in settings.networks.areas.items()
    }
    sessions = find_sessions(Path(path).expanduser().resolve(), settings.subjects, settings.task)
    data = read_bids_events(sessions)
    exclusions = list(data.exclusions)
    patients = list(_patients(sessions, data.events, settings, exclusions))
    given = [Path(file).expanduser() for file in (settings.embeddings, settings.epileptic) if file]
    inputs = [*data.inputs, *_recording_files(patients), *(file for file in given if file.is_file())]

    run.reads(inputs)
    store = settings.cache.resolve() if settings.cache else run.out and run.out.resolve() / STATE_FOLDER / "power"
    tasks = {patient.subject: (patient, settings, store) for patient in patients}
    done = run.map(analyse_patient, tasks, memory=_MEMORY_PER_PATIENT, label="patients")
    tables = {name: _gathered(done, name) for name in _COLUMNS}
    tables["exclusions"] = exclusion_table([*exclusions, *tables["exclusions"].itertuples(index=False)])
    tables["subjects"] = _subjects(sessions, data.events, tables, settings)
    tables["group"] = decoding_group_tests(tables, settings.group, settings.seed)
    tables["brain_behaviour"] = brain_and_behaviour(tables, tables["group"], settings.group.alpha)
    described = settings.model_dump(mode="json")
    page = partial(decode_page, tables, described, cortex(settings.networks.surface).vertices, outlines)
    results = run.finish(tables, summary=decode_finding(tables, described), page=page)
    if tables["encoding"].empty:
        results.refusal = "no patient could be decoded. exclusions.csv has the reasons."
    return results


def _patients(
    sessions: Sequence[Session], events: pd.DataFrame, settings: DecodeSettings, exclusions: list[Exclusion]
) -> Iterator[Patient]:
    """Yield the patients who have lists, and note the others in `exclusions`."""
    embedding = None
    pool: dict[str, Sequence[str]] = {}
    if str(settings.embeddings).lower() != ONE_HOT:
        listing = sessions[0].root / _ENGLISH_POOL
        listed = read_json(listing) if listing.is_file() else {}
        pool = {plain_name(name): list(map(str, words)) for name, words in listed.items() if isinstance(words, list)}
        studied = set(events.loc[events["trial_type"] == "study", "item"])
        embedding = load_embedding(str(settings.embeddings), studied.union(*pool.values()))
        pool = {**embedding.members, **pool}
        if not any(map(embedding.has, studied.union(*pool.values()))):
            raise InputError(f"{settings.embeddings} has no vector for any studied word, such as {min(studied)}.")
    for patient in find_patients(sessions, events, settings, exclusions):
        vectors = _category_vectors(patient.events, embedding, pool, settings, exclusions) if embedding else None
        yield replace(patient, vectors=vectors)


def _category_vectors(
    events: pd.DataFrame,
    embedding: Embedding,
    pool: Mapping[str, Sequence[str]],
    settings: DecodeSettings,
    exclusions: list[Exclusion],
) -> dict[str, FloatArray]:
    """Return the mean vector of each category's studied words, or of the English pool's where none has a vector."""
    words = events[events["trial_type"] == "study"]
    english = words["language"].isin(["", "EN"])
    known = english & words["item"].map(embedding.has)
    vectors, stand_ins = {}, 0
    for category in words["category"].unique():
        own = words.loc[known & (words["category"] == category), "item"].tolist()
        centroid = embedding.centroid(
            own or pool.get(plain_name(category), ()), normalise=settings.models.normalise_vectors
        )
        if centroid is not None:
            vectors[category] = centroid
            stand_ins += not own
    counts = [
        (
            "word vectors",
            words.loc[english & ~known, "item"].nunique(),
            "the word has none; its category's other words stand in",
        ),
        (
            "word vectors",
            words.loc[~english, "item"].nunique(),
            "the word is not English; its category's English words stand in",
        ),
        ("category vectors", stand_ins, "no studied word has a vector; the English pool's mean stands in"),
    ]
    exclusions += [Exclusion(events["subject"].iloc[0], "", *entry) for entry in counts if entry[1]]
    return vectors


def _recording_files(patients: Sequence[Patient]) -> list[Path]:
    files: list[Path | None] = []
    for session in (session for patient in patients for session in patient.sessions):
        with suppress(InputError):  # the patient's task reports it
            if recording := best_recording(session):
                files += [*recording.signal_files, recording.channels, *recording.electrodes, *recording.sidecars]
    return [file for file in dict.fromkeys(files) if file and file.is_file()]


def _gathered(done: Mapping[str, Mapping[str, pd.DataFrame]], name: str) -> pd.DataFrame:
    parts = {subject: tables[name] for subject, tables in done.items() if len(tables.get(name, ()))}
    if not parts:
        return pd.DataFrame(columns=["subject", *_COLUMNS[name]], dtype="str")
    return pd.concat(parts, names=["subject"]).reset_index("subject").reset_index(drop=True)


def _subjects(
    sessions: Sequence[Session], events: pd.DataFrame, tables: Mapping[str, pd.DataFrame], settings: DecodeSettings
) -> pd.DataFrame:
    """Return every patient found, with what was analysed or why nothing was, and the clustering in all their lists."""
    table = pd.DataFrame(index=pd.Index(dict.fromkeys(session.subject for session in sessions), name="subject"))
    table["included"] = table.index.isin(tables["subjects"]["subject"])
    table["exclusion_reason"] = tables["exclusions"].query("what == 'patient'").set_index("subject")["reason"]
    lists = sequences(score(events, settings.scoring), settings.scoring)
    clustering = pd.DataFrame.from_dict(
        {name: factors(own, settings.scoring) for name, own in lists.items()}, orient="index"
    )
    return table.join([tables["subjects"].set_index("subject").astype("Int64"), clustering]).reset_index(
        names="subject"
    )
