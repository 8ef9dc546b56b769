"""A hippocampus that learns a word in one showing, and the words that it knows. Our own extension of Theremin."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from episodica.circuits import lists
from episodica.circuits.changes import Blueprint
from episodica.circuits.hippocampus import TRISYNAPTIC, Shapes, hippocampus, mossy, pretraining, training
from episodica.circuits.lists import ACTIVE, POOL_SIZE
from episodica.leabra import CHL, NetworkSpec, Simulator, TrialKind
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.parameters import NonNegative, Share
from episodica.leabra.weights import stream
from episodica.settings import Settings

Pathway = Literal["context", "semantic"]
Flips = Annotated[int, Field(ge=0, le=ACTIVE)]

POOLS = 7
FORM, SEMANTIC, CONTEXT = slice(0, 2), slice(2, 4), slice(4, POOLS)  # pools of Input, ECin and ECout
PATHWAYS: dict[Pathway, slice] = {"context": CONTEXT, "semantic": SEMANTIC}
_SHAPES = Shapes(ca1_pool=(10, 10), dg=(32, 32), ca3=(20, 20), ec=(1, POOLS, 7, 7))

# Theremin's error-driven CA3 needs several passes and pushes similar memories apart, whereas clustering needs a word's
# neighbours to be found after one. Hence the large Hebbian share, and first weights that differ little.
_ONE_SHOWING = {
    "ECinToDG.rule.balance.on": False,
    "ECinToCA3.rule": CHL(learning_rate=0.3, hebb=0.5, minus_q1=True),
    "CA3ToCA3.rule": CHL(learning_rate=0.15, hebb=0.5, minus_q1=True),
    "CA3ToCA1.rule": CHL(learning_rate=0.4, hebb=0.04),
    **{f"{name}.weights.spread": 0.05 for name in ("ECinToCA3", "CA3ToCA3", "CA3ToCA1")},
    "CA3ToCA3.relative_scale": 1.4,
    "DGToCA3.relative_scale": 10,
    "ECoutToECin.absolute_scale": 0.6,
    "DG.inhibition.gi": 3.4,
    "CA3.inhibition.gi": 3.8,
    "DG.expected_activity.fixed": True,
    "CA3.expected_activity.fixed": True,
    "CA3.clamp": {"hard": False, "gain": 1},  # a pattern on CA3 is then a current: its fatigue and noise
}


class RecallCircuit(Settings):
    """The network that recalls freely, and the assumptions that it needs."""

    category_flips: Flips = 2
    """Of the 10 active units in each semantic pool, how many a word does not share with its category's prototype."""
    drift: Flips = 2
    """Of the 10 active units in each context pool, how many change with each word."""
    onset_pools: Annotated[int, Field(ge=0, le=3)] = 2
    """Of the 3 context pools, how many return to one fixed state when a list or its recall begins."""
    list_gap: Annotated[int, Field(ge=0, le=1000)] = 6
    """Steps of drift between lists."""
    retention: Share = 0.25
    """The share of all that the hippocampus has learned from lists that is left when the next begins."""
    recall_mossy: NonNegative = 0.4
    """Relative scale of the mossy fibres in recall, from the second quarter on."""
    fatigue: NonNegative = 0.25
    """The excitation that a CA3 unit loses after it has been fully active in an attempt at recall."""
    fatigue_left: Share = 0.95
    """The share of that loss that is left one attempt later."""
    noise: NonNegative = 0.04
    """Standard deviation of the noise in each CA3 unit's excitation, drawn anew for each attempt."""
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.7
    """A word is said if the cosine between its form and that in ECout is at least this."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`."""

    def network(self) -> NetworkSpec:
        return self.blueprint().network

    def blueprint(self) -> Blueprint:
        """Return the network and its trials. In an attempt at recall, CA1 hears CA3 and not the cue."""
        own = hippocampus(_SHAPES).changed(_ONE_SHOWING)
        strength = own.projection("DGToCA3").relative_scale
        study = training().replace(learning=TRISYNAPTIC, relative_scale=mossy(0, strength))
        attempt = TrialKind(
            roles={"ECout": "compare"}, absolute_scale={"ECinToCA1": 0}, relative_scale=mossy(0, self.recall_mossy)
        )
        kinds = {"pretraining": pretraining(), "study": study, "attempt": attempt.as_test()}
        return Blueprint(own, kinds).changed(self.changes)


@dataclass(frozen=True)
class Lexicon:
    """The words that a subject knows. It holds no trace of any list."""

    patterns: Floats
    """Shape (word, 4, 49): two pools of a form that is the word's own, and two of features."""

    @classmethod
    def draw(cls, category: NDArray[np.intp], flips: int, rng: np.random.Generator) -> Self:
        """Return a word for each entry of `category`, whose features are a noisy copy of that category's."""
        forms = [lists.vocabulary(len(category), rng) for _ in range(POOLS)[FORM]]
        prototypes = [lists.vocabulary(category.max() + 1, rng)[category] for _ in range(POOLS)[SEMANTIC]]
        return cls(np.stack([*forms, *(lists.flipped(pool, flips, rng) for pool in prototypes)], axis=1))

    def nearest(self, output: Floats) -> tuple[int, float]:
        """Return the word whose form is most like that in `output` (pool, unit), and the cosine between the two."""
        form = output[FORM].ravel()
        overlap = self.patterns[:, FORM].reshape(len(self.patterns), -1) @ form
        word, lengths = int(overlap.argmax()), float(np.sqrt(form @ form * len(output[FORM]) * ACTIVE))
        return word, float(overlap[word]) / lengths if lengths > 0 else 0.0


def strongest(values: NDArray[np.floating]) -> Floats:
    """Return binary patterns in which the 10 greatest values of each pool are on."""
    patterns = np.zeros(values.shape, np.float32)
    np.put_along_axis(patterns, np.argsort(values, axis=-1, kind="stable")[..., -ACTIVE:], 1, axis=-1)
    return patterns


def random_pools(rng: np.random.Generator, *shape: int) -> Floats:
    return strongest(rng.random((*shape, POOL_SIZE)))


def literate_network(circuit: RecallCircuit, lexicon: Lexicon, seed: np.random.SeedSequence) -> Simulator:
    """Return a network whose loop through CA1 can reproduce any word. DG and CA3 have learned nothing yet."""
    rng = stream(seed, "pretraining")
    rows = random_pools(rng, max(len(lexicon.patterns), 300), POOLS)  # a small lexicon needs as much practice
    rows[: len(lexicon.patterns), : CONTEXT.start] = lexicon.patterns
    return lists.pretrained(circuit.blueprint(), seed, [rows], rng)
