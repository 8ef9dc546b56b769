"""Trial kinds, free-running blocks and probes, as data."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from episodica.errors import unknown_name
from episodica.leabra.network import NetworkSpec, Projection, Role
from episodica.leabra.parameters import NonNegative, Positive, Share
from episodica.settings import Settings, SettingsError

Scale = NonNegative | tuple[NonNegative, ...]
# The kernel and saved networks hold the variables in this order.
UNIT_VARIABLES = (
    *("act", "ge", "gi", "vm", "inet", "act_q0", "act_q1", "act_q2", "act_m", "act_p", "act_dif", "act_avg"),
    *("act_lrn", "avg_ss", "avg_s", "avg_m", "avg_s_lrn", "avg_l", "avg_l_lrn"),
    *("act_sent", "ge_raw", "gi_raw", "ge_inc", "gi_inc", "gi_syn", "gi_self", "noise", "ext", "targ"),
)
LAYER_VARIABLES = (
    *("fbi", "act_mean", "act_m_mean", "act_p_mean", "act_m_avg", "act_p_avg", "act_p_avg_eff"),
    *("cos_diff", "cos_diff_avg", "mod_avg_l_lrn", "sse", "clamped", "has_target"),
)
_VARIABLES = (*UNIT_VARIABLES, *LAYER_VARIABLES, "g_scale", "cycles")


class Oscillation(Settings):
    """A factor of ``1 + amplitude sin(2 pi (cycle - onset) / period)``. Cycles count from 0."""

    amplitude: Annotated[float, Field(ge=-1, le=1)]
    """How far the factor swings from 1. If it is negative, the factor falls first."""
    period: Positive = 50
    """In cycles."""
    onset: Annotated[float, Field(ge=-1e6, le=1e6)] = 0
    """Until this cycle the factor is 1. A negative one shifts the phase."""


Schedule = Oscillation | Annotated[tuple[NonNegative, ...], Field(min_length=1)]


class Depression(Settings):
    """Short-term synaptic depression. Coactivity raises a synapse's calcium, which scales it by (1 - calcium)²."""

    inc: Share = 0.00035
    """The rate at which coactivity raises calcium. At 0 there is no depression."""
    dec: Share = 0.00025
    """The share of calcium that decays in each cycle."""
    projections: tuple[str, ...] | None = None
    """The projections that tire. By default all do."""


class TrialKind(Settings):
    """What happens in a trial. It overrides the network's description for its own trials only."""

    name: str = "trial"
    """A label for results."""
    phases: Annotated[tuple[Annotated[int, Field(ge=1, le=10_000)], ...], Field(max_length=100)] = ()
    """The cycles of each phase. Targets are clamped in the last. By default, the network's four quarters."""
    until_stable: Positive | None = None
    """If given, a phase ends early once no unit's activity changes by more than this in a cycle, as in 0.01."""
    roles: dict[str, Role] = {}
    """Layers that take another role."""
    off: tuple[str, ...] = ()
    """Layers and projections that are switched off."""
    learning: tuple[str, ...] | None = None
    """The projections that learn. By default all that the network does not freeze; none if the list is empty."""
    absolute_scale: dict[str, Scale] = {}
    """By projection, one value or one for each phase."""
    relative_scale: dict[str, Scale] = {}
    """By projection, one value or one for each phase."""
    inhibition: dict[str, Schedule] = {}
    """By layer, a factor on its layer and pool inhibition: an oscillation, or one value a cycle, which then repeat."""
    depression: Depression | None = None
    """Short-term synaptic depression, from which synapses recover between trials."""
    targets_from: dict[str, str] = {}
    """For a target layer, the layer whose activity at the end of the minus phase it is clamped to, unless off."""
    update_weights: Literal["at-end", "at-next-start"] = "at-end"
    """When a trial's weight changes are applied. Postponed ones wait for the projection's next learning trial."""
    update_averages: bool = True
    """Whether the trial's start moves the long-term and the expected activity."""
    leaves_trace: bool = True
    """If false, the network is put back after each trial exactly as it was before."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.leaves_trace and self.learning != ():
            raise SettingsError("must be empty in a trial that leaves no trace.", ["learning"])
        count = len(self.phases) or 4
        for field in ("absolute_scale", "relative_scale"):
            for name, scale in getattr(self, field).items():
                if isinstance(scale, tuple) and len(scale) != count:
                    raise SettingsError(f"needs one value, or {count} for the phases, not {len(scale)}.", [field, name])
        return self

    def lengths(self, spec: NetworkSpec) -> tuple[int, ...]:
        """Return the cycles of each phase."""
        return self.phases or (spec.cycles_per_quarter,) * 4

    def as_test(self) -> Self:
        """Return the same schedule as a test, which changes nothing."""
        return self.replace(name="test", learning=(), update_averages=False, leaves_trace=False)


TRAIN = TrialKind(name="train")
TEST = TRAIN.as_test()


class FreeRun(Settings):
    """A block of cycles with no trials and no clamping, as in sleep. The network learns from the states it falls into.

    A stable state is a plus phase, and the less stable stretch that follows is its minus phase.
    """

    name: str = "free run"
    """A label for results."""
    cycles: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000
    """The block's length."""
    off: tuple[str, ...] = ()
    """Layers and projections that are switched off."""
    learning: tuple[str, ...] | None = None
    """The projections that learn. By default all that the network does not freeze; none if the list is empty."""
    learning_rate: NonNegative | dict[str, NonNegative] = {}
    """One rate, or rates by projection. By default each has that of its rule."""
    absolute_scale: dict[str, NonNegative] = {}
    """By projection."""
    relative_scale: dict[str, NonNegative] = {}
    """By projection."""
    depression: Depression = Depression()
    inhibition: dict[str, Schedule] = {}
    """By layer, a factor on its layer and pool inhibition: an oscillation, or one value a cycle, which then repeat."""
    plus_threshold: Annotated[float, Field(gt=0, le=1)] = 0.9999
    """The stability at which a plus phase starts, and below which it turns into a minus phase."""
    minus_threshold: Annotated[float, Field(ge=-1, le=1)] | None = None
    """The stability below which a minus phase ends, and the network learns. By default 0.0025 below the other."""
    stable_cycles: Annotated[int, Field(ge=1, le=1_000_000)] = 5
    """How many stable cycles in a row start a plus phase."""
    min_layer_activity: NonNegative = 0
    """A layer whose activities sum to less than this counts as having a stability of 0."""
    stability_layers: tuple[str, ...] | None = None
    """The layers over which stability is averaged. By default all that are on."""
    cue_gain: NonNegative = 0.05
    """The excitation that a cue of 1 adds to a unit."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lower_threshold >= self.plus_threshold:
            raise SettingsError(f"must be below the plus threshold, {self.plus_threshold}.", ["minus_threshold"])
        return self

    @property
    def lower_threshold(self) -> float:
        return self.plus_threshold - 0.0025 if self.minus_threshold is None else float(self.minus_threshold)

    def rate_of(self, projection: Projection) -> float:
        rates, own = self.learning_rate, getattr(projection.rule, "learning_rate", 0.0)
        return rates.get(projection.name, own) if isinstance(rates, dict) else rates

    def as_trial(self, spec: NetworkSpec) -> TrialKind:
        """Return the trial kind with the same settings, as far as it has them, and no layer to clamp."""
        shared = {name: value for name, value in self if name in TrialKind.model_fields}
        return TrialKind(roles={layer.name: "hidden" for layer in spec.layers}, **shared)


class Probe(Settings):
    """One variable of one layer, to be recorded."""

    layer: str
    """The layer's name, or for `g_scale` a projection's."""
    variable: str = "act_m"
    """A variable of its units, such as `act`, `ge` or `act_m`, or of the whole layer, such as `sse`; or `cycles`,
    the number that the trial has run."""
    every: Literal["trial", "quarter", "cycle"] = "trial"
    """How often it is recorded. A quarter is one of the trial's phases, however many it has."""
    cycles: tuple[PositiveInt, ...] = ()
    """With `every = "cycle"`, the only cycles to record, in rising order and counted from 1. By default all."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.variable not in _VARIABLES:
            raise unknown_name("variable", self.variable, _VARIABLES)
        if self.cycles and (self.every != "cycle" or list(self.cycles) != sorted(set(self.cycles))):
            raise SettingsError('must rise, and needs every = "cycle".', ["cycles"])
        return self

    @property
    def name(self) -> str:
        return f"{self.layer}/{self.variable}"
