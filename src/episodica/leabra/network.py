"""A network as a frozen, validated value. It holds no weights and no random state."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from episodica.errors import InputError, unknown_name
from episodica.leabra import parameters as p
from episodica.leabra import selectors
from episodica.leabra.connections import Full, Pattern
from episodica.leabra.rules import XCAL, Contrast, Fixed, InitialWeights, Rule
from episodica.settings import Settings, SettingsError, merge

MAX_UNITS = 2_000_000
MAX_UNIT_PAIRS = 1_000_000_000  # senders times receivers, summed over projections; TEACH has 41 million

Role = Literal["input", "hidden", "target", "compare"]
Name = Annotated[str, Field(pattern=r"^[^./]+$", max_length=200)]


class Layer(Settings):
    """A sheet of units, or a grid of pools of units."""

    name: Name
    """Any text without a dot or a slash."""
    shape: tuple[Annotated[int, Field(ge=1, le=MAX_UNITS)], ...]
    """(rows, columns), or (pool rows, pool columns, rows, columns). Units are numbered pool by pool."""
    role: Role = "hidden"
    """A pattern clamps an input or hidden layer throughout and a target in the last quarter. A compare layer is only
    scored against it."""
    classes: tuple[Name, ...] = ()
    """Labels by which changes select it, as in `.Hippo.inhibition.gi`. Its role is one too, as in `.Hidden`."""
    off: bool = False
    """Whether the layer is out of action, with all of its projections. Its state stays, and is no layer's target."""
    lesion: p.Lesion = p.Lesion()
    inhibition: p.FFFB = p.FFFB()
    pool_inhibition: p.FFFB = p.FFFB(on=False)
    self_inhibition: p.SelfInhibition = p.SelfInhibition()
    expected_activity: p.ExpectedActivity = p.ExpectedActivity()
    xx1: p.XX1 = p.XX1()
    membrane: p.Membrane = p.Membrane()
    sending: p.Sending = p.Sending()
    rest: p.Rest = p.Rest()
    clamp: p.Clamp = p.Clamp()
    noise: p.Noise = p.Noise()
    averages: p.Averages = p.Averages()
    avg_l: p.LongAverage = p.LongAverage()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.shape) not in (2, 4):
            raise SettingsError(f"needs 2 numbers, or 4 for a layer with pools, but is {list(self.shape)}.", ["shape"])
        if self.membrane.erev_e <= self.xx1.thr:
            raise SettingsError(f"must be above the firing threshold, {self.xx1.thr}.", ["membrane", "erev_e"])
        if (last := max(self.lesion.units, default=0)) >= self.size:
            raise SettingsError(
                f"names unit {last}, but the layer has units 0 to {self.size - 1}.", ["lesion", "units"]
            )
        return self

    @property
    def all_classes(self) -> tuple[str, ...]:
        return (*self.classes, self.role.capitalize())

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Projection(Settings):
    """The connections from one layer to another."""

    sender: str
    """The sending layer."""
    receiver: str
    """The receiving layer."""
    label: Name | None = None
    """A name other than the usual `<sender>To<receiver>`. Two projections between the same layers need one."""
    classes: tuple[Name, ...] = ()
    """Labels by which changes select it, as in `.Hippo.rule.learning_rate`. An inhibitory one is also `.Inhib`."""
    pattern: Pattern = Full()
    may_be_empty: bool = False
    """Whether the pattern may give no synapse at all. The projection then only dilutes the receiver's other inputs."""
    rule: Rule = XCAL()
    absolute_scale: p.NonNegative = 1
    """Multiplies the input. At 0 the projection sends nothing, but still learns and dilutes the others."""
    relative_scale: p.NonNegative = 1
    """Strength against the receiver's other projections. Feedback usually gets 0.2."""
    inhibitory: bool = False
    """Whether it inhibits instead of exciting."""
    off: bool = False
    """Whether it is out of action: it neither sends nor learns, and the other projections make up for it."""
    frozen: bool = False
    """Whether its learning is paused. It still sends."""
    weights: InitialWeights = InitialWeights()
    contrast: Contrast = Contrast()

    @field_validator("rule", mode="before")
    @classmethod
    def _usual_rule(cls, given: Any) -> Any:
        return {"kind": "xcal", **given} if isinstance(given, Mapping) else given

    @property
    def name(self) -> str:
        return self.label or f"{self.sender}To{self.receiver}"

    @property
    def all_classes(self) -> tuple[str, ...]:
        return (*self.classes, "Inhib") if self.inhibitory else self.classes

    @property
    def learns(self) -> bool:
        return not (self.frozen or isinstance(self.rule, Fixed))


class NetworkSpec(Settings):
    """Layers, in the order in which a trial's start visits them, and the projections between them."""

    layers: Annotated[tuple[Layer, ...], Field(min_length=1, max_length=200)]
    projections: Annotated[tuple[Projection, ...], Field(max_length=2000)] = ()
    version: Literal["1.1.8", "1.2.1"] = "1.2.1"
    """The Go version to follow. In 1.1.8 only hidden layers learn by the BCM term, and weight balance also passes over
    units that have a target or a single connection."""
    cycles_per_quarter: Annotated[int, Field(ge=1, le=10_000)] = 25
    """A trial has four quarters."""
    balance_interval: Annotated[int, Field(ge=1, le=1_000_000)] = 10
    """Weight updates between two updates of the weight balance."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = self.names
        if repeated := next((name for number, name in enumerate(names) if name in names[:number]), None):
            raise InputError(f'two parts are named "{repeated}". Rename the layer, or give the projection a label.')
        pairs = 0
        for number, projection in enumerate(self.projections):
            field = "sender"
            try:
                sender = self.layer(projection.sender)
                field = "receiver"
                receiver = self.layer(projection.receiver)
                field = "pattern"
                projection.pattern.check(sender.shape, receiver.shape)
            except InputError as error:
                raise SettingsError(str(error), ["projections", number, field]) from None
            pairs += padded_size(sender) * padded_size(receiver)
        units = sum(map(padded_size, self.layers))
        if units > MAX_UNITS or pairs > MAX_UNIT_PAIRS:
            raise InputError(
                f"the network needs room for {units:,} units and {pairs:,} pairs of sending and receiving units, but "
                f"the limits are {MAX_UNITS:,} and {MAX_UNIT_PAIRS:,}. Make its largest layers smaller."
            )
        return self

    @property
    def names(self) -> list[str]:
        """The names of all layers, then of all projections."""
        return [layer.name for layer in self.layers] + [projection.name for projection in self.projections]

    @property
    def noisy(self) -> bool:
        return any(layer.noise.on != "nothing" for layer in self.layers)

    def layer_number(self, name: str) -> int:
        return _number("layer", name, [layer.name for layer in self.layers])

    def projection_number(self, name: str) -> int:
        return _number("projection", name, [projection.name for projection in self.projections])

    def layer(self, name: str) -> Layer:
        return self.layers[self.layer_number(name)]

    def projection(self, name: str) -> Projection:
        return self.projections[self.projection_number(name)]

    @property
    def parts(self) -> dict[str, Layer | Projection]:
        """All layers, then all projections, by name."""
        return dict(zip(self.names, (*self.layers, *self.projections), strict=True))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with parameters changed, as in ``{"CA3.inhibition.gi": 3.0, "DGToCA3.off": True}``.

        In place of a name, a change may have a class (``.Hippo``), a wildcard (``*ToCA3``), ``Layer`` or ``Prjn``.
        """
        parts = self.parts
        by_part: dict[str, list[dict[str, Any]]] = {}
        for edit in selectors.edits(parts, changes):
            for name in edit.parts:
                by_part.setdefault(name, []).append({edit.field: edit.value})
        for name, edits in by_part.items():
            try:
                parts[name] = type(parts[name]).model_validate(merge(dict(parts[name]), *edits))
            except SettingsError as error:
                raise SettingsError(error.problem, [name, *error.path]) from None
        values = list(parts.values())
        return self.replace(layers=values[: len(self.layers)], projections=values[len(self.layers) :])


# The units that the engine updates at once; each group of units is padded to a multiple of this. The masks of
# `memory.py` and the sums of `kernel/simd.py` are written for 16.
LANES = 16


def inhibition_groups(layer: Layer) -> tuple[int, int]:
    """Return the number and size of the runs of units that share their inhibition."""
    count = math.prod(layer.shape[:-2]) if layer.pool_inhibition.on else 1
    return count, layer.size // count


def whole_vectors(size: int) -> int:
    return -(-size // LANES) * LANES


def padded_size(layer: Layer) -> int:
    count, size = inhibition_groups(layer)
    return count * whole_vectors(size)


def _number(what: str, name: str, names: list[str]) -> int:
    if name not in names:
        raise unknown_name(what, name, names)
    return names.index(name)
