"""A small hippocampus and cortex for word pairs, and the kinds of trial that they run.

This is our own extension of Theremin and TEACH. `docs/simulate-associates.md` states each assumption.
"""

from functools import cache
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from episodica.circuits.builtin import hippocampus
from episodica.circuits.builtin.hippocampus import TRISYNAPTIC, Shapes, relay
from episodica.circuits.changes import changed, differences
from episodica.circuits.contract import CircuitSpec, Part, Pretraining
from episodica.errors import InputError
from episodica.leabra import (
    CHL,
    FFFB,
    ExpectedActivity,
    Fixed,
    Full,
    InitialWeights,
    Layer,
    NetworkSpec,
    Projection,
    TrialKind,
)
from episodica.settings import Settings, SettingsError

CUE_POOLS, WORD_POOL = (0, 1), 2
SHAPES = Shapes(ca1_pool=(8, 8), dg=(20, 32), ca3=(16, 20), ec=(1, 3, 7, 7))
CORTICAL = "CortexToOutput"
PLASTIC = (*TRISYNAPTIC, CORTICAL)

Learning = Literal["error-driven", "hebbian"]

_KINDS = {
    "pretraining": hippocampus.pretraining().replace(off=("DG", "CA3", "Cortex", "Output")),
    # The word is on show from the start, so Output has nothing to predict.
    "study": hippocampus.training().replace(roles={"Output": "input"}, learning=PLASTIC),
    "test": hippocampus.testing().as_test(),
    # Three quarters of recall, then the right word.
    "practice-with-feedback": hippocampus.testing().replace(roles={}, learning=PLASTIC, update_averages=True),
    # As in TEACH's practice, the cortex alone predicts, and learns, the answer that the whole network gave.
    "own-answer": TrialKind(name="own-answer", off=("ECin", "ECout", "CA1", "DG", "CA3"), learning=(CORTICAL,)),
}
_NOT_HEBBIAN = ("kind", "hebb", "minus_q1", "m_lrn", "l_lrn", "d_rev", "d_thr", "lrn_thr")  # parameters of a rule


class AssociatesNetwork(Settings):
    """The network that takes the task, and how its activity becomes an answer."""

    learning: Learning = "error-driven"
    """`hebbian` takes the error term out of every projection that learns during the task."""
    hippocampal_rate: float = Field(0.8, ge=0, le=5)
    """Multiplies Theremin's learning rates into DG and CA3, and from CA3 to CA1."""
    cortical_rate: float = Field(0.09, ge=0, le=1)
    """The learning rate from Cortex to Output."""
    feedback_attention: float = Field(0.54, ge=0, le=1)
    """The chance that the right answer, when it is shown after a test, is learned from."""
    exposure_strength: float = Field(1.0, ge=0, le=5)
    """Multiplies both rates while the pairs are first shown, before the pre-test."""
    hebbian_scale: float = Field(0.047, ge=0, le=1)
    """Multiplies both rates under Hebbian learning, whose changes never shrink as errors do."""
    choice_noise: float = Field(0.05, ge=0, le=10)
    """The standard deviation of the noise on each option's evidence, which itself lies between 0 and 1."""
    rating_criteria: tuple[float, float, float, float] = (0.04, 0.12, 0.15, 0.23)
    """The leads of the chosen option over the next that earn the ratings 2, 3, 4 and 5."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`. Rates are multiplied afterwards."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if list(self.rating_criteria) != sorted(self.rating_criteria):
            raise SettingsError("must rise from first to last.", ["rating_criteria"])
        if self.changes:
            try:
                if self.learning == "hebbian" and (dropped := self._changes()[1]):
                    raise InputError(f"Hebbian learning replaces the rule, so {dropped[0]} would do nothing.")
                spec = self.circuit_spec().network
            except InputError as error:
                raise SettingsError(str(error), ["changes"]) from None
            for name in ("Input", "ECin", "ECout", "Output"):
                if spec.layer(name).shape != SHAPES.ec:
                    raise SettingsError(f"{name} holds the words, so its shape cannot change.", ["changes"])
        return self

    def _changes(self) -> tuple[dict[str, Any], list[str]]:
        """Return the changes that hold under Hebbian learning too, and the names of the others."""
        own = _network()
        changes = differences(own, own.changed(self.changes))
        paths = (f"{name}.rule.{field}" for name in PLASTIC for field in _NOT_HEBBIAN)
        dropped = [path for path in paths if changes.get(path, "fixed") != "fixed"]
        return {path: value for path, value in changes.items() if path not in dropped}, dropped

    def with_learning(self, learning: Learning) -> Self:
        """Return the same network with this kind of learning, less any changes to the rules that it replaces."""
        kept, dropped = self._changes()
        return self.replace(learning=learning, changes=kept if dropped and learning == "hebbian" else self.changes)

    def circuit_spec(self) -> CircuitSpec:
        """Return the circuit, with `changes` and then the task's learning rates in force."""
        own, hebbian = _network(), self.learning == "hebbian"
        for name in PLASTIC if hebbian else ():
            kept = own.projection(name).rule.model_dump(include={"learning_rate", "balance"})
            own = own.changed({f"{name}.rule": CHL(hebb=1, s_avg_cor=1, **kept)})
        circuit = CircuitSpec(
            name="word-pair",
            network=own,
            kinds=_KINDS,
            parts={"cue": Part(pools=CUE_POOLS), "word": Part(pools=(WORD_POOL,))},
            answer=("Output",),
            targets={"study": ("Output",), "own-answer": ("Output",), "practice-with-feedback": ("ECout", "Output")},
            pretraining=Pretraining(epochs=1, shuffled=False),
        )
        circuit, rates = changed(circuit, self.changes), {}
        for name in PLASTIC:
            if not isinstance(rule := circuit.network.projection(name).rule, Fixed):
                rate = rule.learning_rate * (self.cortical_rate if name == CORTICAL else self.hippocampal_rate)
                rates[f"{name}.rule.learning_rate"] = rate * (self.hebbian_scale if hebbian else 1)
        return circuit.replace(network=circuit.network.changed(rates))


@cache
def _network() -> NetworkSpec:
    core = hippocampus.hippocampus(SHAPES)
    cortex = Layer(
        name="Cortex", shape=(16, 20), inhibition=FFFB(gi=2.6), expected_activity=ExpectedActivity(init=0.05)
    )
    added = (
        relay("ECout", "Output").replace(weights=InitialWeights(mean=0.8, spread=0)),
        Projection(
            sender="Input",
            receiver="Cortex",
            pattern=Full(sender_pools=CUE_POOLS),
            rule=Fixed(),
            weights=InitialWeights(spread=0.5),
        ),
        Projection(
            sender="Cortex",
            receiver="Output",
            pattern=Full(receiver_pools=(WORD_POOL,)),
            rule=CHL(learning_rate=1, hebb=0.01, s_avg_cor=1),
            weights=InitialWeights(spread=0.05),
        ),
    )
    output = core.layer("ECout").replace(name="Output")
    return NetworkSpec(
        layers=(*core.layers, cortex, output), projections=(*core.projections, *added), cycles_per_quarter=15
    )
