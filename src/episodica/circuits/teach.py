"""TEACH (Liu, Ranganath & O'Reilly 2024): a hippocampus and a neocortex, and the kinds of trial that they run."""

from collections.abc import Iterable
from typing import Any, Literal

from episodica.circuits.builtin.hippocampus import EC_CA1_LOOP, THETA, TRISYNAPTIC, Shapes, hippocampus, mossy, relay
from episodica.circuits.changes import changed
from episodica.circuits.contract import CircuitSpec, Part, Pretraining
from episodica.leabra import ExpectedActivity, Fixed, Full, Layer, NetworkSpec, Projection, TrialKind
from episodica.leabra.parameters import NonNegative
from episodica.leabra.trials import Scale
from episodica.settings import Settings

CUE, LETTER, WORDS, CONTEXT = 0, 1, (2, 3), (4, 5)  # pools of Input, ECin, ECout and Output
_PARTS = {
    "cue": Part(pools=(CUE,)),
    "letter": Part(pools=(LETTER,)),
    "word": Part(pools=WORDS, alternatives=True),
    "context": Part(pools=CONTEXT),
}
SIZES = {"paper": Shapes((30, 35), (70, 70), (50, 50)), "small": Shapes((15, 15), (50, 50), (30, 30))}

# The authors built TEACH on an earlier parameter set of the hippocampus than the one that was published as Theremin.
_HIPPOCAMPUS_2020 = {
    "ECinToDG.rule": {"learning_rate": 0.4, "hebb": 0.5},
    "ECinToDG.pattern.draw": "perforant",
    "ECinToCA3.pattern.draw": "perforant",
    "CA3ToCA3.relative_scale": 0.1,
    "ECin.inhibition": {"on": True, "gi": 0.8},
    "ECin.expected_activity.init": 0.16,
    "ECout.expected_activity.init": 0.16,
}


class Circuit(Settings):
    """Which TEACH network to build. The switches choose between the authors' program and their article."""

    hippocampus: Literal["2020", "theremin"] = "2020"
    """The program's hippocampus, or the parameters, pretraining and test schedule of Zheng et al. (2022)."""
    cortex_inputs: Literal["context", "words"] = "context"
    """What Cortex receives beside the cue."""
    cortex_learns_in_study: bool = False
    """Whether the cortex is on during study, and learns what the hippocampus recalls."""
    semantic_to_output: bool = False
    """Whether Semantic also projects to the words of Output."""
    letter_to_hippocampus: bool = False
    """Whether Letter also projects to the words of ECin."""
    pretrain_letters: bool = False
    """Whether pretraining also teaches which word goes with each letter."""
    context_inhibits_semantics: bool = False
    """Whether context inhibits Semantic. If not, Semantic's strength is set for each kind of trial."""
    sleep_mossy: NonNegative = 4
    """Relative scale of the mossy fibres in sleep: 4 as in study, or the 1 that the program's tests leave behind."""
    postpone_practice_updates: bool = False
    """Whether, as in the program, each practice trial's change waits for the next learning trial."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`."""

    def network(self, size: Literal["paper", "small"] | Shapes = "paper") -> NetworkSpec:
        return self._own_network(size).changed(self.changes)

    def trial_kinds(self) -> dict[str, TrialKind]:
        """Return the kinds of trial by name. Scales that a kind does not set are the network's."""
        return changed(self.circuit_spec("small"), self.changes).kinds

    def circuit_spec(self, size: Literal["paper", "small"] | Shapes) -> CircuitSpec:
        """Return the circuit as data, before `changes`."""
        network = self._own_network(size)
        targets = {
            "pretrain": ("ECin", "Output") if self.semantic_to_output else ("ECin",),
            "practice-with-feedback": ("ECout", "Output"),
        }
        return CircuitSpec(
            name="TEACH",
            network=network,
            kinds=self._own_kinds(network),
            parts=_PARTS,
            answer=("Output", "ECout"),
            targets=targets | ({"pretrain-letters": ("ECin", "Output")} if self.pretrain_letters else {}),
            cue_layer="ECin",
            pretraining=Pretraining(kind="pretrain-loop") if self.hippocampus == "theremin" else None,
        )

    def _own_network(self, size: Literal["paper", "small"] | Shapes) -> NetworkSpec:
        core = hippocampus(SIZES[size] if isinstance(size, str) else size)
        core = core.changed(_HIPPOCAMPUS_2020) if self.hippocampus == "2020" else core
        source, *hippocampal = core.layers
        output = core.layer("ECout").replace(name="Output", expected_activity=ExpectedActivity(init=0.16))
        cortical = [
            Layer(name=name, shape=(side, side), expected_activity=ExpectedActivity(init=activity))
            for name, side, activity in (("Cortex", 20, 0.088), ("Semantic", 14, 0.15), ("Letter", 14, 0.095))
        ]
        projections = [
            *core.projections,
            relay("ECout", "Output").replace(relative_scale=0.5),
            relay("Output", "ECin"),
            _from_pools("Input", (CUE, *(CONTEXT if self.cortex_inputs == "context" else WORDS)), "Cortex"),
            _from_pools("Input", (LETTER,), "Letter"),
            _from_pools("Input", WORDS, "Semantic"),
        ]
        for hidden, words in (("Cortex", "Output"), ("Letter", "Output"), ("Semantic", "ECin")):
            projections += [_to_words(hidden, words), _from_pools(words, WORDS, hidden)]
        if self.semantic_to_output:
            projections.append(_to_words("Semantic", "Output"))
        if self.letter_to_hippocampus:
            projections.append(_to_words("Letter", "ECin"))
        if self.context_inhibits_semantics:
            inhibition = {"label": "ContextToSemantic", "inhibitory": True, "rule": Fixed(), "absolute_scale": 2}
            projections.append(_from_pools("Input", CONTEXT, "Semantic").replace(**inhibition))
        spec = NetworkSpec(layers=(source, *cortical, *hippocampal, output), projections=projections, version="1.1.8")
        return spec.changed({"Output.inhibition": {"on": True, "gi": 1.5}})

    def _semantic(self, strength: float) -> dict[str, Scale]:
        names = ["SemanticToECin", *["SemanticToOutput"] * self.semantic_to_output]
        return {} if self.context_inhibits_semantics else dict.fromkeys(names, strength)

    def _own_kinds(self, network: NetworkSpec) -> dict[str, TrialKind]:
        def touching(*layers: str) -> tuple[str, ...]:
            """Return the learning projections into and out of some layers."""
            return tuple(p.name for p in network.projections if p.learns and {p.sender, p.receiver} & {*layers})

        hippocampal, cortical = (*EC_CA1_LOOP, *TRISYNAPTIC), touching("Cortex", "Letter")
        no_hippocampus, no_cortex = ("ECout", "CA1", "DG", "CA3", "InputToECin"), ("Cortex", "Letter")
        awake = self._semantic(0.06)
        pretrain = TrialKind(
            name="pretrain",
            roles={"ECin": "target"},
            off=(*no_cortex, *no_hippocampus),
            learning=touching("Semantic"),
        )
        study = TrialKind(
            name="study",
            off=no_cortex,
            learning=hippocampal,
            absolute_scale={**THETA, "OutputToECin": 0},
            relative_scale=awake | mossy(0, 4),
            targets_from={"ECout": "ECin"},
        )
        sleep = TrialKind(
            name="sleep",
            off=("ECoutToOutput",),
            learning=(*hippocampal, *cortical),
            absolute_scale=THETA,
            relative_scale={"InputToECin": 2, "ECoutToECin": 0.1} | self._semantic(2) | mossy(0, self.sleep_mossy),
            targets_from={"Output": "ECout", "ECout": "ECin"},
        )
        theta = self.hippocampus == "theremin"
        recall = TrialKind(
            roles={"ECout": "compare"},
            absolute_scale=THETA if theta else {"ECinToCA1": 0},
            relative_scale=awake | mossy(0 if theta else 1, 1),
        )
        practice = recall.replace(
            name="practice",
            roles={"ECin": "compare", "ECout": "compare"},
            off=sleep.off,
            learning=cortical,
            targets_from={"Output": "ECout"},
            update_weights="at-next-start" if self.postpone_practice_updates else "at-end",
        )
        feedback = TrialKind(
            name="practice-with-feedback",
            off=sleep.off,
            learning=(*TRISYNAPTIC, *cortical),
            absolute_scale=THETA,
            relative_scale=awake | mossy(0, 1),
        )
        loop = study.replace(name="pretrain-loop", off=(*no_cortex, "DG", "CA3"))
        spelling = pretrain.replace(
            name="pretrain-letters", off=("Cortex", "Semantic", *no_hippocampus), learning=touching("Letter")
        )
        if self.cortex_learns_in_study:
            study = study.replace(off=sleep.off, learning=sleep.learning, targets_from=sleep.targets_from)
        return {
            kind.name: kind for kind in (pretrain, spelling, loop, study, practice, feedback, sleep, recall.as_test())
        }


def _from_pools(sender: str, pools: Iterable[int], receiver: str) -> Projection:
    return Projection(sender=sender, receiver=receiver, pattern=Full(sender_pools=tuple(pools)))


def _to_words(sender: str, receiver: str) -> Projection:
    return Projection(sender=sender, receiver=receiver, pattern=Full(receiver_pools=WORDS))
