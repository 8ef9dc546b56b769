"""One simulated person's session: first exposure, then choices, ratings and practice, trial by trial."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from episodica.circuits.associates_network import CUE_POOLS, WORD_POOL, AssociatesNetwork
from episodica.circuits.lists import ACTIVE, POOL_SIZE, vocabulary, whole
from episodica.leabra import Probe, Simulator
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.weights import stream

Integers = NDArray[np.int64]
RESTUDY, TEST, TEST_WITH_FEEDBACK, FINAL_TEST = range(4)
"""The kinds of step. A pre-test trial is a test."""
MAX_WORDS = 2000  # beyond this, 49 units hold hardly any more patterns that are distinct enough
TOP_RATING = 5
_PRETRAINING_TRIALS = 300
_OUTPUT = Probe(layer="Output", variable="act_m")


def evidence(recalled: Floats, words: Floats, options: Integers) -> Floats:
    """Return each option's evidence, (trials, options): the mean recalled activity of the units of its word.

    An option of -1 is not on offer, and gets minus infinity.
    """
    return np.where(options >= 0, np.einsum("tu,tou->to", recalled, words[options]) / ACTIVE, -np.inf)


def decide(noisy_evidence: NDArray[np.floating], criteria: tuple[float, ...]) -> tuple[Integers, Integers]:
    """Return the place of the option with most evidence, and a rating from 1 up for its lead over the next."""
    second, first = np.sort(noisy_evidence, axis=1)[:, -2:].T
    return noisy_evidence.argmax(axis=1), 1 + np.digitize(first - second, criteria)


def take_task(
    network: AssociatesNetwork,
    seed: np.random.SeedSequence,
    steps: Integers,
    cues: Integers,
    targets: Integers,
    options: Integers,
) -> tuple[Integers, Integers]:
    """Build a person, show them each pair once, run the trials in order, and return each one's word and rating.

    Parameters
    ----------
    steps, cues, targets
        Each trial's kind of step, and its cue and right word, both numbered from 0.
    options
        (trials, options): the words on offer, padded with -1.
    """
    rng = stream(seed, "patterns")
    words = vocabulary(max(options.max(), targets.max()) + 1, rng)
    cue_patterns = np.stack([vocabulary(cues.max() + 1, rng) for _ in CUE_POOLS], axis=1)

    def with_word(trials: Integers, word: Integers) -> Floats:
        return np.concatenate([cued[trials, :-POOL_SIZE], words[word]], axis=1)

    cued = np.pad(whole(cue_patterns[cues]), ((0, 0), (0, POOL_SIZE)))
    pairs = with_word(np.arange(len(steps)), targets)
    # Drawn before any trial, so that both kinds of learning meet the same luck.
    noise = network.choice_noise * stream(seed, "choices").standard_normal(options.shape)
    attended = stream(seed, "attention").random(len(steps)) < network.feedback_attention
    chosen, ratings = targets.copy(), np.full(len(steps), TOP_RATING)

    def answer(trials: Integers) -> None:
        # Recall leaves no trace, so without noise a cue that comes again brings the same activity.
        _, first, again = np.unique(trials if spec.noisy else cues[trials], return_index=True, return_inverse=True)
        output = brain.run(kinds["recall"], {"Input": cued[trials[first]]}, [_OUTPUT]).array(_OUTPUT.name)[again]
        noisy = evidence(output[:, -POOL_SIZE:], words, options[trials]) + noise[trials]
        places, ratings[trials] = decide(noisy, network.rating_criteria)
        chosen[trials] = options[trials, places]

    def study(trials: Integers) -> None:
        brain.run(kinds["study"], dict.fromkeys(("Input", "Output"), pairs[trials]))

    brain, (spec, kinds) = _pretrained(network, seed), network.blueprint()
    study(stream(seed, "exposure").permutation(np.unique(cues, return_index=True)[1]))
    brain.configure(spec)
    for step, alike in groupby(range(len(steps)), steps.__getitem__):
        block = np.array(list(alike))
        if step == RESTUDY:
            study(block)
        elif step == FINAL_TEST:
            answer(block)
        else:
            for trial in block[:, None]:
                answer(trial)
                brain.run(kinds["own-answer"], {"Input": cued[trial], "Output": with_word(trial, chosen[trial])})
                if step == TEST_WITH_FEEDBACK and attended[trial].item():
                    brain.run(kinds["feedback"], {"Input": cued[trial], "ECout": pairs[trial], "Output": pairs[trial]})
    return chosen, ratings


def _pretrained(network: AssociatesNetwork, seed: np.random.SeedSequence) -> Simulator:
    """Return a network whose loop through CA1 can pass on any word, and that has met none of the task's."""
    spec, kinds = network.blueprint(network.exposure_strength)
    brain = Simulator(spec, seed)
    ranks = stream(seed, "pretraining").random((_PRETRAINING_TRIALS, WORD_POOL + 1, POOL_SIZE)).argsort()
    brain.run(kinds["pretraining"], {"Input": whole((ranks < ACTIVE).astype(np.float32))})
    return brain
