"""One simulated subject, intact and under each lesion: its recall, and what can be decoded from its layers."""

import numpy as np
import pandas as pd

from episodica.circuits.electrodes import Electrodes
from episodica.circuits.free_recall import Response, Session, take_session
from episodica.circuits.recall_network import SEMANTIC, Lexicon, literate_network
from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.speech import Speech
from episodica.decoding.trials import Words, standardise
from episodica.leabra.weights import stream
from episodica.recall.lists import make_lists
from episodica.recall.scoring import score, unusable_recalls
from episodica.recall.settings import TrialSettings
from episodica.recall.synthetic import RECALL_SECONDS
from episodica.studies.simulate_recall.settings import SimulateRecallSettings
from episodica.studies.subjects import subject_seed

Tables = dict[str, pd.DataFrame]
_EVENT_COLUMNS = ["subject", "session", "list", "trial_type", "position", "item", "category", "response_time", "match"]


def simulated_name(run: int) -> str:
    """Return a subject's name. Reports know simulated data by it."""
    return f"sim{run + 1:02}"


def simulate_subject(settings: SimulateRecallSettings, run: int) -> dict[str, Tables]:
    """Return the tables of each condition. All start from one network, and see the same lists, contexts and noise."""
    seed, name = subject_seed(settings.seed, run), simulated_name(run)
    items = pd.Index([word for words in settings.pool.values() for word in words])
    category = np.repeat(np.arange(len(settings.pool)), [len(words) for words in settings.pool.values()])
    lexicon = Lexicon.draw(category, settings.circuit.category_flips, stream(seed, "lexicon"))
    network = literate_network(settings.circuit, lexicon, seed)
    electrodes = Electrodes(network.spec, settings.layers, settings.electrodes, seed)

    studied = make_lists(settings.lists, stream(seed, "lists"), settings.pool).assign(subject=name, session=1)
    shown = items.get_indexer(studied["item"])
    # As for patients, a category's vector is the mean over its presented words; here the vectors are their features.
    features = pd.DataFrame(lexicon.patterns[shown, SEMANTIC].reshape(len(shown), -1))[~studied["item"].duplicated()]
    words = Words.from_table(studied, dict(features.groupby(studied["category"]).mean().iterrows()))
    decoding_seed = int(stream(seed, "decoding").integers(2**63))

    conditions = {}
    for condition, lesion in settings.conditions.items():
        session = take_session(
            network, settings.circuit, lexicon, shown.reshape(settings.lists, -1), settings, electrodes, seed, lesion
        )
        tables = {"recall": _events(studied, session.responses, items, settings.attempts)}
        if settings.layers:
            decoded = _decode(session, tables["recall"], words, electrodes.times_ms, settings, decoding_seed)
            tables |= {key: table.assign(subject=name)[["subject", *table]] for key, table in decoded.items()}
        conditions[condition] = tables
    return conditions


def _events(studied: pd.DataFrame, responses: list[Response], items: pd.Index, attempts: int) -> pd.DataFrame:
    said = pd.DataFrame(responses, columns=Response._fields).astype(
        dict.fromkeys(Response._fields, int) | {"match": float}
    )
    said = said.assign(
        subject=studied["subject"].iloc[0],
        session=1,
        trial_type="recall",
        position=said.groupby("list").cumcount() + 1,
        item=items[said["word"]],
        response_time=(said["attempt"] * RECALL_SECONDS / attempts).round(3),
        match=said["match"].round(3),
    )
    events = pd.concat([studied.assign(trial_type="study"), said]).sort_values("list", kind="stable")
    return events[_EVENT_COLUMNS].reset_index(drop=True)


def _decode(
    session: Session,
    events: pd.DataFrame,
    words: Words,
    times_ms: np.ndarray,
    settings: SimulateRecallSettings,
    seed: int,
) -> Tables:
    """Decode every correct recall, and then only those whose category their cue cannot have given away."""
    scored = score(events, settings.scoring)
    correct, switch = (
        (unusable_recalls(scored, events[:0], TrialSettings(quiet_ms=0, switches_only=only)) == "").to_numpy()
        for only in (False, True)
    )
    study = {layer: standardise(signal) for layer, signal in session.study.items()}
    recall = {layer: standardise(signal[correct]) for layer, signal in session.recall.items()}
    recalled = scored.recalls["word_row"].to_numpy()[correct]

    def decode(chosen: np.ndarray, permutations: int) -> Tables:
        layers = {layer: Activity(study[layer], recall[layer][chosen]) for layer in study}
        models = settings.models.replace(permutations=permutations)
        speech = Speech.from_tables(scored.words, scored.recalls, np.flatnonzero(correct)[chosen])
        return decode_subject(layers, words, recalled[chosen], times_ms, models, speech=speech, seed=seed)

    tables = decode(correct[correct], settings.models.permutations)
    return tables | {"switches": decode(switch[correct], 0)["reinstatement"]}
