"""The word lists of Zheng et al. (2022), and how the hippocampus learns and recalls them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from episodica.circuits.changes import Blueprint
from episodica.circuits.hippocampus import EC_CA1_LOOP
from episodica.leabra import Probe, Simulator, TrialKind
from episodica.leabra.emergent_weights import four_digits
from episodica.leabra.kernel.layout import Floats

POOL_SIZE, ACTIVE, MOST_SHARED, CONTEXT_POOLS = 49, 10, 5, 4
ERROR_LIMIT = 0.34
_PRETRAINING_EPOCHS = 5
_RECALL = Probe(layer="ECout", variable="act_m"), Probe(layer="ECin", variable="act_q1")


def vocabulary(count: int, rng: np.random.Generator) -> Floats:
    """Return (count, 49) binary patterns with 10 active units, of which no two share more than 5."""
    words, found = np.zeros((count, POOL_SIZE), np.float32), 0
    while found < count:
        words[found] = rng.permutation(POOL_SIZE) < ACTIVE
        found += bool(np.all(words[:found] @ words[found] <= MOST_SHARED))
    return words


def flipped(patterns: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return each pattern with `count` of its active units turned off, and as many others turned on."""
    inactive_first = np.argsort(patterns + rng.random(patterns.shape), axis=-1)
    result = patterns.copy()
    np.put_along_axis(result, inactive_first[..., :count], 1, axis=-1)
    np.put_along_axis(result, inactive_first[..., -count:], 0, axis=-1)
    return result


def word_list(cues: Floats, words: Floats, context: Floats, rng: np.random.Generator) -> Floats:
    """Return (pairs, 6 pools, 49): cue, word, and four copies of the list's context that differ for each pair."""
    contexts = flipped(np.broadcast_to(context, (len(cues), CONTEXT_POOLS, POOL_SIZE)), 3, rng)
    return np.concatenate([cues[:, None], words[:, None], contexts], axis=1)


def whole(pairs: Floats) -> Floats:
    return pairs.reshape(len(pairs), -1)


def without_words(pairs: Floats) -> Floats:
    cues = pairs.copy()
    cues[:, 1] = 0
    return whole(cues)


def pretrained(
    circuit: Blueprint, seed: np.random.SeedSequence, lists: Sequence[Floats], rng: np.random.Generator
) -> Simulator:
    """Return a new network, but for what the authors' weights file keeps from pretraining the loop through CA1."""
    trained = Simulator(circuit.network, seed)
    network = trained.fork()
    for _ in range(_PRETRAINING_EPOCHS):
        trained.run(circuit.kinds["pretraining"], {"Input": rng.permutation(whole(np.concatenate(lists)))})
    for name in EC_CA1_LOOP:
        network.set_weights(name, four_digits(trained.weight_matrix(name)))
    for layer in circuit.network.layers:
        for variable in ("act_m_avg", "act_p_avg", "act_p_avg_eff"):
            network.set_state(layer.name, variable, trained.state(layer.name, variable))
    return network


def recalled(network: Simulator, kind: TrialKind, pairs: Floats) -> NDArray[np.bool_]:
    """Cue each pair without its word, and tell whether ECout's miss and false-alarm rates are both below 0.34.

    Misses are counted among the pattern's units that the cue did not bring into ECin.
    """
    recording = network.run(kind, {"Input": without_words(pairs)}, _RECALL)
    (output, cued), on = (recording.array(probe.name) for probe in _RECALL), whole(pairs) > 0
    missing = on & (cued < 0.5)
    misses = (missing & (output < 0.5)).sum(axis=1) / np.maximum(missing.sum(axis=1), 1)
    false_alarms = (~on & (output > 0.5)).sum(axis=1) / (~on).sum(axis=1)
    return (misses < ERROR_LIMIT) & (false_alarms < ERROR_LIMIT)
