"""Trial kinds and probes, as data."""

from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from episodica.errors import unknown_name
from episodica.leabra.network import Role
from episodica.leabra.parameters import NonNegative
from episodica.settings import Settings, SettingsError

Scale = NonNegative | tuple[NonNegative, NonNegative, NonNegative, NonNegative]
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
_VARIABLES = (*UNIT_VARIABLES, *LAYER_VARIABLES, "g_scale")


class TrialKind(Settings):
    """What happens in a trial of four quarters. It overrides the network's description for its own trials only."""

    name: str = "trial"
    """A label for results."""
    roles: dict[str, Role] = {}
    """Layers that take another role."""
    off: tuple[str, ...] = ()
    """Layers and projections that are switched off."""
    learning: tuple[str, ...] | None = None
    """The projections that learn. By default all that the network does not freeze; none if the list is empty."""
    absolute_scale: dict[str, Scale] = {}
    """By projection, one value or one for each quarter."""
    relative_scale: dict[str, Scale] = {}
    """By projection, one value or one for each quarter."""
    targets_from: dict[str, str] = {}
    """For a target layer, the layer whose activity at the end of the third quarter it is clamped to, unless off."""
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
        return self

    def as_test(self) -> Self:
        """Return the same schedule as a test, which changes nothing."""
        return self.replace(name="test", learning=(), update_averages=False, leaves_trace=False)


TRAIN = TrialKind(name="train")
TEST = TRAIN.as_test()


class Probe(Settings):
    """One variable of one layer, to be recorded."""

    layer: str
    """The layer's name, or for `g_scale` a projection's."""
    variable: str = "act_m"
    """A variable of its units, such as `act`, `ge` or `act_m`, or of the whole layer, such as `sse`."""
    every: Literal["trial", "quarter", "cycle"] = "trial"
    """How often it is recorded."""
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
