"""The hippocampus of Zheng et al. (2022), "Theremin", and its variants: network and theta schedule."""

from functools import cache
from typing import Literal, NamedTuple

from episodica.circuits.contract import CircuitSpec, Part, Pretraining
from episodica.leabra import (
    CHL,
    FFFB,
    Balance,
    EcCa1,
    ExpectedActivity,
    Fixed,
    InitialWeights,
    Layer,
    NetworkSpec,
    OneToOne,
    PoolOneToOne,
    Projection,
    Random,
    TrialKind,
)
from episodica.leabra.trials import Scale

Variant = Literal["theremin", "theta-phase", "no-edl", "no-dyn-mf", "no-dg-learn", "no-pretrain"]
Size = Literal["small", "medium", "large"]


class Shapes(NamedTuple):
    """The shapes of one CA1 pool, of DG and of CA3, and of the entorhinal layers."""

    ca1_pool: tuple[int, int]
    dg: tuple[int, int]
    ca3: tuple[int, int]
    ec: tuple[int, int, int, int] = (3, 2, 7, 7)


SIZES: dict[str, Shapes] = {
    "small": Shapes((10, 10), (44, 44), (20, 20)),
    "medium": Shapes((15, 15), (67, 67), (30, 30)),
    "large": Shapes((20, 20), (89, 89), (40, 40)),
}
EC_CA1_LOOP = ("ECinToCA1", "CA1ToECout", "ECoutToCA1")
TRISYNAPTIC = ("ECinToDG", "ECinToCA3", "CA3ToCA3", "CA3ToCA1")
# CA1 hears the entorhinal input in the first and last quarters, and CA3's recall in between.
THETA: dict[str, Scale] = {"ECinToCA1": (1, 0, 0, 1), "CA3ToCA1": (0, 1, 1, 0)}
_BALANCED = Balance(on=True)


def mossy(first_quarter: float, later: float) -> dict[str, Scale]:
    """Return the relative scale of the mossy fibres. Holding them back at first gives CA3 an error to learn from."""
    return {"DGToCA3": (first_quarter, later, later, later)}


def _chl(learning_rate: float, hebb: float, s_avg_cor: float = 0.4, minus_q1: bool = False) -> CHL:
    return CHL(learning_rate=learning_rate, hebb=hebb, s_avg_cor=s_avg_cor, minus_q1=minus_q1, balance=_BALANCED)


def _layer(name: str, shape: tuple[int, ...], gi: float, activity: float) -> Layer:
    pooled = len(shape) == 4
    return Layer(
        name=name,
        shape=shape,
        inhibition=FFFB(on=False) if pooled else FFFB(gi=gi),
        pool_inhibition=FFFB(gi=gi) if pooled else FFFB(on=False),
        expected_activity=ExpectedActivity(init=activity),
    )


@cache
def hippocampus(size: Size | Shapes = "small", variant: Variant = "theremin") -> NetworkSpec:
    """Return the network. Variants that differ only in their schedule share Theremin's."""
    shapes = SIZES[size] if isinstance(size, str) else size
    loop, strong = EcCa1(balance=_BALANCED), InitialWeights(mean=0.9, spread=0.01)
    perforant = Random(share=0.25)
    spec = NetworkSpec(
        layers=(
            Layer(name="Input", shape=shapes.ec, role="input"),
            _layer("ECin", shapes.ec, gi=2.0, activity=0.2),
            _layer("ECout", shapes.ec, gi=2.0, activity=0.2).replace(role="target"),
            _layer("CA1", (*shapes.ec[:2], *shapes.ca1_pool), gi=2.4, activity=0.1),
            _layer("DG", shapes.dg, gi=3.8, activity=0.01),
            _layer("CA3", shapes.ca3, gi=2.8, activity=0.02),
        ),
        projections=(
            relay("Input", "ECin").replace(weights=InitialWeights(mean=0.8, spread=0)),
            relay("ECout", "ECin").replace(weights=strong, relative_scale=0.5),
            Projection(sender="ECin", receiver="CA1", pattern=PoolOneToOne(), rule=loop),
            Projection(sender="CA1", receiver="ECout", pattern=PoolOneToOne(), rule=loop, absolute_scale=4),
            Projection(sender="ECout", receiver="CA1", pattern=PoolOneToOne(), rule=loop),
            Projection(sender="ECin", receiver="DG", pattern=perforant, rule=_chl(0.05, 0.2, 0.1, minus_q1=True)),
            Projection(sender="ECin", receiver="CA3", pattern=perforant, rule=loop.replace(learning_rate=0.15)),
            Projection(sender="CA3", receiver="CA3", rule=loop.replace(learning_rate=0.1), relative_scale=2),
            Projection(sender="CA3", receiver="CA1", rule=_chl(0.1, 0.01)),
            Projection(sender="DG", receiver="CA3", pattern=Random(share=0.02), rule=Fixed(), weights=strong),
        ),
    ).changed({"DGToCA3.relative_scale": 4})
    if variant == "no-dg-learn":
        return spec.changed({"ECinToDG.frozen": True})
    if variant == "theta-phase":
        rules = {"ECinToDG": _chl(0.2, 0.05), "ECinToCA3": _chl(0.2, 0.05), "CA3ToCA3": _chl(0.2, 0.01, 1)}
        changes = {"CA3ToCA1.rule.hebb": 0.005, "DG.inhibition.gi": 3.6, "CA1.pool_inhibition.gi": 2.2}
        return spec.changed({f"{name}.rule": rule for name, rule in rules.items()} | changes)
    return spec


def relay(sender: str, receiver: str) -> Projection:
    """Return a fixed projection from each unit to its counterpart."""
    return Projection(sender=sender, receiver=receiver, pattern=OneToOne(), rule=Fixed())


def training(variant: Variant = "theremin") -> TrialKind:
    """Return the study trial, in which ECout learns to reproduce ECin."""
    scale = {"theta-phase": mossy(8, 8), "no-edl": mossy(4, 4)}.get(variant, mossy(0, 4))
    return TrialKind(name="study", absolute_scale=THETA, relative_scale=scale, targets_from={"ECout": "ECin"})


def pretraining() -> TrialKind:
    """Return the trial that trains the loop through CA1 alone, so that CA1 has a code that ECout can read."""
    return training().replace(name="pretraining", off=("DG", "CA3"))


def testing(variant: Variant = "theremin") -> TrialKind:
    """Return the cued-recall trial. As in the authors' benchmark, it leaves `avg_m` and the phase means changed."""
    scale = {"theta-phase": mossy(8, 8), "no-edl": mossy(4, 1), "no-dyn-mf": mossy(0, 4)}.get(variant, mossy(0, 1))
    return TrialKind(
        name="test",
        roles={"ECout": "compare"},
        learning=(),
        absolute_scale=THETA,
        relative_scale=scale,
        update_averages=False,
    )


def theremin(size: Size | Shapes = "small", variant: Variant = "theremin") -> CircuitSpec:
    """Return the circuit for experiments. Its layout of parts, its `pretrain` and its `sleep` are our own.

    Tests there show no context, so a cue must be a larger share of an item than the authors' one pool in six.
    """
    study, test = training(variant), testing(variant)
    kinds = {
        "pretraining": pretraining(),
        # Words alone would teach the layers to expect a fraction of the activity that whole items bring.
        "pretrain": pretraining().replace(update_averages=False),
        "study": study,
        "sleep": study,
        "practice-with-feedback": study.replace(
            targets_from={}, relative_scale=test.relative_scale, learning=TRISYNAPTIC
        ),
        "test": test.as_test(),
    }
    pools = {"cue": (0, 1), "letter": (2,), "word": (3,), "context": (4, 5)}
    return CircuitSpec(
        name="Theremin",
        network=hippocampus(size, variant),
        kinds={name: kind.replace(name=name) for name, kind in kinds.items()},
        parts={name: Part(pools=own) for name, own in pools.items()},
        answer=("ECout",),
        targets={"practice-with-feedback": ("ECout",)},
        cue_layer="ECin",
        pretraining=Pretraining(keep=EC_CA1_LOOP),
    )


def benchmark(size: Size | Shapes = "small", variant: Variant = "theremin") -> CircuitSpec:
    """Return the circuit as the authors' program has it, which passes the pretrained weights on in a file."""
    return theremin(size, variant).replace(
        kinds={"pretraining": pretraining(), "study": training(variant), "test": testing(variant)},
        parts={"cue": Part(pools=(0,)), "word": Part(pools=(1,)), "context": Part(pools=(2, 3, 4, 5))},
        targets={},
        pretraining=None if variant == "no-pretrain" else Pretraining(keep=EC_CA1_LOOP, rounded=True),
    )
