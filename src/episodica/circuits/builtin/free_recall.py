"""A hippocampus that learns a word in one showing. Our own extension of Theremin."""

from typing import Any

from episodica.circuits.builtin.hippocampus import (
    EC_CA1_LOOP,
    TRISYNAPTIC,
    Shapes,
    hippocampus,
    mossy,
    pretraining,
    training,
)
from episodica.circuits.changes import changed
from episodica.circuits.contract import CircuitSpec, Part, Pretraining
from episodica.circuits.procedures import Flips, MemorySearch
from episodica.leabra import CHL, TrialKind
from episodica.leabra.parameters import NonNegative

_PARTS = {"word": Part(pools=(0, 1)), "semantic": Part(pools=(2, 3)), "context": Part(pools=(4, 5, 6))}
_SHAPES = Shapes(ca1_pool=(10, 10), dg=(32, 32), ca3=(20, 20), ec=(1, 7, 7, 7))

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


class RecallCircuit(MemorySearch):
    """The network that recalls freely, and the assumptions that it needs."""

    category_flips: Flips = 2
    """Of the 10 active units in each semantic pool, how many a word does not share with its category's prototype."""
    recall_mossy: NonNegative = 0.4
    """Relative scale of the mossy fibres in recall, from the second quarter on."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`."""

    def circuit_spec(self) -> CircuitSpec:
        """Return the circuit under `changes`. In an attempt at recall, CA1 hears CA3 and not the cue."""
        own = hippocampus(_SHAPES).changed(_ONE_SHOWING)
        strength = own.projection("DGToCA3").relative_scale
        study = training().replace(learning=TRISYNAPTIC, relative_scale=mossy(0, strength))
        attempt = TrialKind(
            roles={"ECout": "compare"}, absolute_scale={"ECinToCA1": 0}, relative_scale=mossy(0, self.recall_mossy)
        )
        circuit = CircuitSpec(
            name="free-recall",
            network=own,
            kinds={"pretraining": pretraining(), "study": study, "test": attempt.as_test()},
            parts=_PARTS,
            answer=("ECout",),
            pretraining=Pretraining(keep=EC_CA1_LOOP, random_items=300),
        )
        return changed(circuit, self.changes)
