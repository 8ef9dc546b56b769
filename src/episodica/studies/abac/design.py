"""The lists and stages of the AB-AC benchmark."""

from typing import Any

import numpy as np

from episodica.circuits.builtin.hippocampus import benchmark
from episodica.circuits.catalogue import find_circuit
from episodica.circuits.contract import CircuitSpec
from episodica.circuits.protocol import Protocol
from episodica.circuits.stages import Recall, Study
from episodica.circuits.stimuli import list_contexts, pools_filled, vocabulary
from episodica.studies.abac.settings import AbacSettings

LISTS = {"ab": ("a", "b"), "ac": ("a", "c"), "lure": ("lure cue", "lure word")}


def circuit_of(settings: AbacSettings, variant: Any, size: Any) -> CircuitSpec:
    circuit = find_circuit(settings.circuit, size)
    if settings.circuit == "teach":  # its cortex is off in study, and would only add noise to Output
        return circuit.replace(answer=("ECout",))
    return benchmark(size, variant) if settings.circuit == "theremin" else circuit


def protocol_for(settings: AbacSettings, circuit: CircuitSpec, pairs: int, rng: np.random.Generator) -> Protocol:
    """Return one subject's task: AB until it is perfect and then AC, with a test of all lists after each epoch."""
    cue_pools, word_pools, context_pools = pools_filled(circuit, "cue", "word", "context")
    sets = {"a": cue_pools, "b": word_pools, "c": word_pools, "lure cue": cue_pools, "lure word": word_pools}
    drawn = {name: vocabulary(pairs, rng, pools) for name, pools in sets.items()}
    for name, context in zip(LISTS, vocabulary(len(LISTS), rng), strict=True):
        drawn[name] = list_contexts(context, pairs, context_pools, rng)
    known = {f"{name} {i}": pattern for name, patterns in drawn.items() for i, pattern in enumerate(patterns)}
    table = [
        {"list": name, "item": f"{name} {i}", "cue": f"{cue} {i}", "word": f"{word} {i}", "context": f"{name} {i}"}
        for name, (cue, word) in LISTS.items()
        for i in range(pairs)
    ]
    test = Recall(show=("cue", "context"), scoring="completion")
    learn = Study(show=("cue", "word", "context"), order="shuffled", test=test, criterion=1, count_on=True)
    stages = [
        learn.replace(where={"list": name}, epochs=epochs, test=test.replace(name=name))
        for name, epochs in (("ab", settings.max_epochs // 2), ("ac", settings.max_epochs))
    ]
    patterns = dict.fromkeys(("cue", "word", "context"), known)
    return Protocol(circuit, stages, table, changes=settings.changes, patterns=patterns, measures=("epoch", "correct"))
