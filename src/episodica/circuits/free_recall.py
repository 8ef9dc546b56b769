"""A session of free recall: the network studies a list, is distracted, and then cues itself with what it retrieves."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from episodica.circuits import lists
from episodica.circuits.electrodes import Electrodes
from episodica.circuits.hippocampus import TRISYNAPTIC
from episodica.circuits.lists import POOL_SIZE
from episodica.circuits.recall_network import (
    CONTEXT,
    FORM,
    PATHWAYS,
    POOLS,
    Lexicon,
    Pathway,
    RecallCircuit,
    random_pools,
    strongest,
)
from episodica.leabra import Probe, Simulator
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.weights import stream
from episodica.settings import Settings

Phase = Literal["both", "study", "recall"]
_OUTPUT, _ENGRAM = Probe(layer="ECout"), Probe(layer="CA3")


class RecallTask(Settings):
    """What a subject is asked to do."""

    lists: Annotated[int, Field(ge=1, le=1000)] = 25
    """Lists of 12 words."""
    distractors: Annotated[int, Field(ge=0, le=100)] = 3
    """Meaningless items after each list, which stand for the arithmetic. They are learned, and context drifts on."""
    attempts: Annotated[int, Field(ge=1, le=100)] = 10
    """Attempts at recall after each list, which stand for the 30 s."""


class Lesion(NamedTuple):
    """A share of the fibres from Input to ECin that carry one kind of information is cut."""

    pathway: Pathway = "context"
    damage: float = 0
    during: Phase = "both"

    @property
    def name(self) -> str:
        return f"{self.pathway}-{100 * self.damage:g}" if self.damage else "intact"

    def spared(self, phase: Phase, seed: np.random.SeedSequence) -> Floats:
        """Return 1 for each fibre (pool, unit) that works. Greater damage cuts the same fibres, and more."""
        fibres, pools = np.ones((POOLS, POOL_SIZE), np.float32), PATHWAYS[self.pathway]
        if self.during in ("both", phase):
            rank = stream(seed, "lesion").random(fibres.shape).argsort(axis=1)
            fibres[pools] = rank[pools] + 0.5 > self.damage * POOL_SIZE
        return fibres


INTACT = Lesion()


class Response(NamedTuple):
    """A word that the network said. Lists and attempts count from 1."""

    list: int
    attempt: int
    word: int
    match: float


@dataclass(frozen=True)
class Session:
    """What the network said, and by layer what the electrodes picked up."""

    responses: list[Response]
    study: dict[str, Floats]
    """Shape (word, site, channel)."""
    recall: dict[str, Floats]
    """Shape (response, time, site, channel)."""


def take_session(
    rested: Simulator,
    circuit: RecallCircuit,
    lexicon: Lexicon,
    shown: NDArray[np.intp],
    task: RecallTask,
    electrodes: Electrodes,
    seed: np.random.SeedSequence,
    lesion: Lesion = INTACT,
) -> Session:
    """Let a copy of the network study and recall the words `shown` (list, position), which index the lexicon.

    The same seed gives the same contexts, distractors and noise under every lesion.
    """
    network, kinds = rested.fork(), circuit.blueprint().kinds
    first_weights = {name: rested.weight_matrix(name, linear=True) for name in TRISYNAPTIC}
    at_study, at_recall = lesion.spared("study", seed), lesion.spared("recall", seed)
    rng, probes = stream(seed, "session"), (_OUTPUT, _ENGRAM, *electrodes.recall_probes)
    onset = random_pools(rng, POOLS)[CONTEXT]
    context = onset

    def drifted(state: Floats, steps: int = 1) -> Floats:
        for _ in range(steps if circuit.drift else 0):
            state = lists.flipped(state, circuit.drift, rng)
        return state

    def restarted(state: Floats) -> Floats:
        return np.concatenate([onset[: circuit.onset_pools], state[circuit.onset_pools :]])

    responses, studied, retrieved = [], [], []
    for number, words in enumerate(shown, start=1):
        context = restarted(drifted(context, circuit.list_gap))
        items = random_pools(rng, len(words) + task.distractors, POOLS)
        items[: len(words), : CONTEXT.start] = lexicon.patterns[words]
        for item in items:
            item[CONTEXT], context = context, drifted(context)
        recording = network.run(kinds["study"], {"Input": lists.whole(items * at_study)}, electrodes.study_probes)
        studied.append(electrodes.at_study(recording, len(words)))

        # The only cue from outside is the present context. Everything else comes back from ECout.
        context, cue = restarted(context), np.zeros((POOLS, POOL_SIZE), np.float32)
        cue[CONTEXT], tired = context, np.zeros(network.spec.layer("CA3").size, np.float32)
        for turn in range(1, task.attempts + 1):
            current = circuit.noise * rng.standard_normal(tired.size) - circuit.fatigue * tired
            given = {"Input": (cue * at_recall).reshape(1, -1), "CA3": current[None]}
            recording = network.run(kinds["attempt"], given, probes, draws=[f"{number}/{turn}"])
            tired = np.maximum(circuit.fatigue_left * tired, recording.array(_ENGRAM.name)[0])
            output = recording.array(_OUTPUT.name).reshape(POOLS, POOL_SIZE)
            word, match = lexicon.nearest(output)
            cue[:], cue[CONTEXT] = 0, drifted(context)
            if match >= circuit.threshold:
                responses.append(Response(number, turn, word, match))
                retrieved.append(electrodes.before_recall(recording))
                cue[FORM.stop :] = strongest(output[FORM.stop :])

        for name, first in first_weights.items():
            learned = network.weight_matrix(name, linear=True) - first
            network.set_weights(name, first + circuit.retention * learned, linear=True)
    return Session(responses, *electrodes.gathered(studied, retrieved))
