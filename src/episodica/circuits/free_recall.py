"""Running a `FreeRecall` stage. The same seed gives the same contexts, distractors and noise under every lesion."""

from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd

from episodica.arrays import Float32Array as Floats
from episodica.circuits.contract import CircuitSpec
from episodica.circuits.electrodes import Electrodes
from episodica.circuits.procedures import FreeRecall, Lesion, Phase
from episodica.circuits.scoring import nearest
from episodica.circuits.stimuli import flipped, strongest
from episodica.circuits.subject import Scores, Subject
from episodica.errors import InputError
from episodica.leabra import Probe
from episodica.leabra.weights import stream


def spared(lesion: Lesion, phase: Phase, circuit: CircuitSpec, seed: np.random.SeedSequence) -> Floats:
    """Return 1 for each fibre (pool, unit) that works. Greater damage cuts the same fibres, and more."""
    circuit.require(parts=[lesion.part])
    place = circuit.parts[lesion.part]
    fibres, pools = np.ones(circuit.layout(place.layer), np.float32), list(place.pools)
    if lesion.during in ("both", phase):
        rank = stream(seed, "lesion").random(fibres.shape).argsort(axis=1)
        fibres[pools] = rank[pools] + 0.5 > lesion.damage * fibres.shape[1]
    return fibres


def recall_lists(subject: Subject, block: FreeRecall) -> Scores:
    """Return whether each studied word was recalled, and keep all events as a table that `episodica recall` reads."""
    said, scores, events = recall_freely(subject, block), Scores(), []
    for name, rows in groupby(subject.plan.chosen(block), itemgetter("list")):
        pairs, recalled = list(rows), [word["word"] for word, _ in said if word["list"] == name]
        for step, words in (("study", [pair["word"] for pair in pairs]), ("recall", recalled)):
            events += [(name, step, position, word) for position, word in enumerate(words, start=1)]
        for position, pair in enumerate(pairs, start=1):
            scores.append(
                (pair, {"test": block.name, "serial_position": position, "correct": pair["word"] in recalled})
            )
    subject.keep("recall", pd.DataFrame(events, columns=["list", "trial_type", "position", "item"]))
    subject.studied |= {pair["item"] for pair, _ in scores}
    return scores


def recall_freely(subject: Subject, block: FreeRecall) -> Scores:
    """Return each `word` that was said in a `list`, with its `attempt` (from 1) and `match`. Keep the signals."""
    plan, circuit, network, search = subject.plan, subject.plan.circuit, subject.network, block.search
    layer = circuit.parts["word"].layer
    if any(part.layer != layer or part.alternatives for part in circuit.parts.values()):
        raise InputError("free recall feeds its output back, so all parts need pools of their own in one layer.")
    shape, form, timed = circuit.layout(layer), list(circuit.parts["word"].pools), list(circuit.parts["context"].pools)
    known = list(plan.patterns.get("word") or dict.fromkeys(pair["word"] for pair in plan.pairs))
    forms = subject.lexicon.codes("word", known).reshape(len(known), -1)
    study, attempt = plan.kind(block), plan.kind(block, "test")
    learning = [p.name for p in network.spec.projections if p.learns] if study.learning is None else study.learning
    first_weights = {name: network.weight_matrix(name, linear=True) for name in learning}
    at_study, at_recall = (spared(block.lesion, phase, circuit, subject.seed) for phase in ("study", "recall"))
    electrodes = Electrodes(network.spec, block.record, block.electrodes, subject.seed, attempt)
    answer, engram = Probe(layer=circuit.answer[0]), Probe(layer=block.tiring)
    rng, probes = stream(subject.seed, "session"), (answer, engram, *electrodes.recall_probes)
    context = onset = strongest(rng.random(shape))[timed]

    def drifted(state: Floats, steps: int = 1) -> Floats:
        for _ in range(steps if search.drift else 0):
            state = flipped(state, search.drift, rng)
        return state

    def restarted(state: Floats) -> Floats:
        return np.concatenate([onset[: search.onset_pools], state[search.onset_pools :]])

    said: Scores = []
    studied, retrieved = [], []
    soft = {f"{block.tiring}.clamp": {"hard": False, "gain": 1}} if network.spec.layer(block.tiring).clamp.hard else {}
    with network.configured(soft | block.changes):
        for name, rows in groupby(plan.chosen(block), itemgetter("list")):
            words = subject.lexicon.patterns(list(rows), plan.shown(block))[layer].reshape(-1, *shape)
            context = restarted(drifted(context, search.list_gap))
            items = strongest(rng.random((len(words) + block.distractors, *shape)))
            items[: len(words)] = words
            for item in items:
                item[timed], context = context, drifted(context)
            recording = network.run(study, {layer: (items * at_study).reshape(len(items), -1)}, electrodes.study_probes)
            studied.append(electrodes.at_study(recording, len(words)))

            # The only cue from outside is the present context. Everything else comes back from the answer layer.
            context, cue = restarted(context), np.zeros(shape, np.float32)
            cue[timed], tired = context, np.zeros(network.spec.layer(block.tiring).size, np.float32)
            for turn in range(1, block.attempts + 1):
                current = search.noise * rng.standard_normal(tired.size) - search.fatigue * tired
                given = {layer: (cue * at_recall).reshape(1, -1), block.tiring: current[None]}
                recording = network.run(attempt, given, probes, draws=[f"{name}/{turn}"])
                tired = np.maximum(search.fatigue_left * tired, recording.array(engram.name)[0])
                output = recording.array(answer.name).reshape(shape)
                word, match = nearest(forms, output[form].ravel())
                cue[:], cue[timed] = 0, drifted(context)
                if match >= search.threshold:
                    said.append(({"list": name, "word": known[word]}, {"attempt": turn, "match": match}))
                    retrieved.append(electrodes.before_recall(recording))
                    cue = strongest(output)
                    cue[form] = 0

            for projection, first in first_weights.items():
                learned = network.weight_matrix(projection, linear=True) - first
                network.set_weights(projection, first + search.retention * learned, linear=True)
    subject.signals = dict(zip(("study", "recall"), electrodes.gathered(studied, retrieved), strict=True))
    return said
