"""A small hippocampus and cortex for word pairs, and the kinds of trial that they run.

This is our own extension of Theremin and TEACH. `docs/simulate-associates.md` states each assumption.
"""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from episodica.circuits import hippocampus
from episodica.circuits.hippocampus import TRISYNAPTIC, Shapes, relay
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

PRETRAIN = hippocampus.pretraining().replace(off=("DG", "CA3", "Cortex", "Output"))
# The word is on show from the start, so Output has nothing to predict.
STUDY = hippocampus.training().replace(roles={"Output": "input"}, learning=PLASTIC)
RECALL = hippocampus.testing().as_test()
# Three quarters of recall, then the right word.
FEEDBACK = hippocampus.testing().replace(name="feedback", roles={}, learning=PLASTIC, update_averages=True)
# As in TEACH's practice, the cortex alone predicts, and learns, the answer that the whole network gave.
OWN_ANSWER = TrialKind(name="own-answer", off=("ECin", "ECout", "CA1", "DG", "CA3"), learning=(CORTICAL,))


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
                spec = self.spec()
            except InputError as error:
                raise SettingsError(str(error), ["changes"]) from None
            for name in ("Input", "ECin", "ECout", "Output"):
                if spec.layer(name).shape != SHAPES.ec:
                    raise SettingsError(f"{name} holds the words, so its shape cannot change.", ["changes"])
        return self

    def spec(self, strength: float = 1) -> NetworkSpec:
        """Return the network's description, with the learning rates of the task multiplied by `strength`."""
        spec = _circuit().changed(self.changes)
        hebbian = self.learning == "hebbian"
        rules = {}
        for name in PLASTIC:
            rule = spec.projection(name).rule
            if isinstance(rule, Fixed):
                continue
            rate = rule.learning_rate * strength * (self.cortical_rate if name == CORTICAL else self.hippocampal_rate)
            if hebbian:
                rule, rate = CHL(hebb=1, s_avg_cor=1, balance=rule.balance), rate * self.hebbian_scale
            rules[f"{name}.rule"] = rule.replace(learning_rate=rate)
        return spec.changed(rules)


def _circuit() -> NetworkSpec:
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
