"""One simulated subject, intact and under each lesion: its recall, and what can be decoded from its layers."""

import numpy as np
import pandas as pd

from episodica.circuits.builtin.free_recall import RecallCircuit
from episodica.circuits.electrodes import Electrodes
from episodica.circuits.free_recall import recall_freely
from episodica.circuits.procedures import FreeRecall
from episodica.circuits.protocol import Protocol
from episodica.circuits.stimuli import POOL_SIZE, flipped, strongest, vocabulary
from episodica.circuits.subject import Given, Scores, Subject
from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.speech import Speech
from episodica.decoding.trials import Words, standardise
from episodica.leabra.weights import stream
from episodica.recall.lists import make_lists
from episodica.recall.scoring import score, unusable_recalls
from episodica.recall.settings import TrialSettings
from episodica.recall.synthetic import RECALL_SECONDS
from episodica.studies.simulate_recall.layers import analyse_layers
from episodica.studies.simulate_recall.settings import SimulateRecallSettings
from episodica.studies.subjects import subject_seed

Tables = dict[str, pd.DataFrame]
_FEWEST_FAMILIAR = 300  # a small lexicon needs as much pretraining, on random items
_EVENT_COLUMNS = ["subject", "session", "list", "trial_type", "position", "item", "category", "response_time", "match"]


def simulated_name(run: int) -> str:
    """Return a subject's name. Reports know simulated data by it."""
    return f"sim{run + 1:02}"


def literate_subject(
    circuit: RecallCircuit,
    stage: FreeRecall,
    category: "pd.Series[int]",
    shown: pd.DataFrame,
    seed: np.random.SeedSequence,
) -> Subject:
    """Return a subject whose loop through CA1 can reproduce any word of `category`, which numbers each word's own.

    A word has a form of its own, and features that are a noisy copy of its category's. `shown` has `list` and `item`.
    """
    rng, numbers = stream(seed, "lexicon"), category.to_numpy()
    forms, prototypes = vocabulary(len(numbers), rng, 2), vocabulary(numbers.max() + 1, rng, 2)[numbers]
    features = flipped(prototypes.swapaxes(0, 1), circuit.category_flips, rng).swapaxes(0, 1)
    drawn = {"word": forms, "semantic": features}
    patterns = {part: dict(zip(category.index, drawn[part], strict=True)) for part in drawn}
    table = [{"list": str(n), "word": word, "semantic": word} for n, word in shown[["list", "item"]].to_numpy()]
    spec, rng = circuit.circuit_spec(), stream(seed, "pretraining")
    rows = strongest(rng.random((max(len(forms), _FEWEST_FAMILIAR), spec.layout("Input")[0], POOL_SIZE)))
    familiar = {name: rows[:, part.pools] for name, part in spec.parts.items()}
    familiar["word"][: len(forms)], familiar["semantic"][: len(forms)] = forms, features
    return Protocol(spec, [stage], table, patterns=patterns).subject(seed, familiar, orders=rng)


def simulate_subject(settings: SimulateRecallSettings, run: int) -> dict[str, Tables]:
    """Return the tables of each condition. All start from one network, and see the same lists, contexts and noise."""
    settings = settings.of_subject(run)
    seed, name = subject_seed(settings.seed, run), simulated_name(run)
    category = pd.Series({word: number for number, words in enumerate(settings.pool.values()) for word in words})
    studied = make_lists(settings.lists, stream(seed, "lists"), settings.pool).assign(subject=name, session=1)
    stage = FreeRecall(search=settings.circuit, record=settings.layers, electrodes=settings.electrodes)
    stage = stage.replace(distractors=settings.distractors, attempts=settings.attempts)
    rested = literate_subject(settings.circuit, stage, category, studied, seed)
    times_ms = Electrodes(rested.network.spec, (), settings.electrodes, seed).times_ms

    # As for patients, a category's vector is the mean over its presented words; here the vectors are their features.
    features = pd.DataFrame(rested.lexicon.codes("semantic", list(studied["item"])).reshape(len(studied), -1))
    features = features[~studied["item"].duplicated()]
    words = Words.from_table(studied, dict(features.groupby(studied["category"]).mean().iterrows()))
    decoding_seed = int(stream(seed, "decoding").integers(2**63))

    conditions = {}
    for condition, lesion in settings.conditions.items():
        subject = rested.fork()
        tables = {"recall": _events(studied, recall_freely(subject, stage.replace(lesion=lesion)), settings.attempts)}
        if settings.layers:
            decoded = _decode(subject.signals, tables["recall"], words, times_ms, settings, decoding_seed)
            if settings.target:
                decoded |= analyse_layers(subject.signals, tables["recall"], times_ms, settings, decoding_seed)
            tables |= {key: table.assign(subject=name)[["subject", *table]] for key, table in decoded.items()}
        conditions[condition] = tables
    return conditions


def _events(studied: pd.DataFrame, responses: Scores, attempts: int) -> pd.DataFrame:
    columns = {"list": int, "word": studied["item"].dtype, "attempt": int, "match": float}
    said = pd.DataFrame([row | measured for row, measured in responses], columns=list(columns)).astype(columns)
    said = said.assign(
        subject=studied["subject"].iloc[0],
        session=1,
        trial_type="recall",
        position=said.groupby("list").cumcount() + 1,
        item=said["word"],
        response_time=(said["attempt"] * RECALL_SECONDS / attempts).round(3),
        match=said["match"].round(3),
    )
    events = pd.concat([studied.assign(trial_type="study"), said]).sort_values("list", kind="stable")
    return events[_EVENT_COLUMNS].reset_index(drop=True)


def _decode(
    signals: dict[str, Given],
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
    study = {layer: standardise(signal) for layer, signal in signals["study"].items()}
    recall = {layer: standardise(signal[correct]) for layer, signal in signals["recall"].items()}
    recalled = scored.recalls["word_row"].to_numpy()[correct]

    def decode(chosen: np.ndarray, permutations: int) -> Tables:
        layers = {layer: Activity(study[layer], recall[layer][chosen]) for layer in study}
        models = settings.models.replace(permutations=permutations)
        speech = Speech.from_tables(scored.words, scored.recalls, np.flatnonzero(correct)[chosen])
        return decode_subject(layers, words, recalled[chosen], times_ms, models, speech=speech, seed=seed)

    tables = decode(correct[correct], settings.models.permutations)
    return tables | {"switches": decode(switch[correct], 0)["reinstatement"]}
