"""A layer's parameter groups, one for each mechanism. The defaults are those of Emergent's Leabra."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from episodica.errors import InputError
from episodica.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, le=1e6)]
NonNegative = Annotated[float, Field(ge=0, le=1e6)]
TimeConstant = Annotated[float, Field(ge=1, le=1e9)]


class XX1(Settings):
    """The activation function: x/(x + 1), smoothed near its threshold as if by noise."""

    thr: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """Firing threshold."""
    gain: Positive = 100
    """Steepness. Lower values, 20 to 40, give more graded activity."""
    n_var: Positive = 0.005
    """Width of the smoothing."""
    vm_act_thr: Share = 0.01
    """Below this activity, onset is governed by the membrane potential."""
    sig_mult: Positive = 0.33
    """Height of the branch below threshold."""
    sig_mult_pow: Annotated[float, Field(gt=0, le=4)] = 0.8
    """Power of gain times `n_var` in that height."""
    sig_gain: Positive = 3
    """Steepness of the branch below threshold."""
    interp_range: Positive = 0.01
    """Width of the linear branch just above threshold."""
    gain_cor_range: Positive = 10
    """Range, in units of `n_var`, over which the gain is corrected."""
    gain_cor: Share = 0.1
    """Size of that correction."""


class Membrane(Settings):
    """Conductances, reversal potentials and time constants."""

    gbar_e: NonNegative = 1
    """Maximal excitatory conductance."""
    gbar_l: NonNegative = 0.1
    """Leak conductance."""
    gbar_i: NonNegative = 1
    """Maximal inhibitory conductance."""
    erev_e: NonNegative = 1
    """Excitatory reversal potential."""
    erev_l: NonNegative = 0.3
    """Leak reversal potential."""
    erev_i: NonNegative = 0.25
    """Inhibitory reversal potential."""
    vm_min: NonNegative = 0
    """Lower limit of the membrane potential."""
    vm_max: Positive = 2
    """Upper limit of the membrane potential."""
    integ: Positive = 1
    """Multiplies the rates at which potential, activity and conductances change."""
    vm_tau: TimeConstant = 3.3
    """Time constant of potential and activity, in cycles."""
    g_tau: TimeConstant = 1.4
    """Time constant of conductances, in cycles."""


class Sending(Settings):
    """Receivers see the activity that a unit last sent, not its present one."""

    threshold: Share = 0.1
    """At or below this activity a unit sends nothing."""
    delta: Share = 0.005
    """A unit sends again once its activity has changed by more than this."""


class Rest(Settings):
    """Where a layer returns between trials."""

    decay: Share = 1
    """Share of the state that is cleared when a trial starts."""
    vm: NonNegative = 0.4
    """Resting membrane potential."""
    act: Share = 0
    """Resting activity."""
    ge: NonNegative = 0
    """Resting excitation."""


class Clamp(Settings):
    """How a pattern drives a layer."""

    hard: bool = True
    """Whether the pattern sets activity outright. If not, it adds to excitation."""
    min: Share = 0
    """Lowest clamped activity."""
    max: Share = 0.95
    """Highest clamped activity."""
    gain: NonNegative = 0.2
    """Strength of a soft clamp."""
    avg: bool = False
    """Whether a soft clamp is averaged with the other input instead of added to it."""
    avg_gain: Share = 0.2
    """The clamp's share in that average."""


class Noise(Settings):
    """One random value a unit, added to one of its variables."""

    on: Literal["nothing", "ge", "vm", "act"] = "nothing"
    """The variable that gets the noise."""
    fixed: bool = True
    """Whether the value is drawn once a trial. If not, it is drawn every cycle."""
    distribution: Literal["uniform", "gaussian"] = "gaussian"
    """The shape of the noise."""
    mean: Annotated[float, Field(ge=-1e3, le=1e3)] = 0
    """Its mean."""
    spread: NonNegative = 0
    """Its half-range if uniform, or standard deviation if Gaussian."""


class FFFB(Settings):
    """Feedforward and feedback inhibition, shared by the units of a layer or pool."""

    on: bool = True
    """Whether this inhibition acts."""
    gi: NonNegative = 1.8
    """Overall gain: the main handle on how sparse activity is."""
    ff: NonNegative = 1
    """Gain on mean excitation."""
    fb: NonNegative = 1
    """Gain on mean activity."""
    fb_tau: TimeConstant = 1.4
    """Time constant of the feedback part, in cycles."""
    ff0: NonNegative = 0.1
    """Excitation below which there is no feedforward part."""
    max_vs_avg: Share = 0
    """How far the feedforward part follows the largest excitation instead of the mean."""


class SelfInhibition(Settings):
    """A unit's inhibition of itself."""

    on: bool = False
    """Whether it acts."""
    gi: NonNegative = 0.4
    """Gain on the unit's activity."""
    tau: TimeConstant = 1.4
    """Time constant, in cycles."""


class ExpectedActivity(Settings):
    """The layer's running mean activity, by which the projections that it sends are scaled."""

    init: Share = 0.15
    """The starting estimate."""
    fixed: bool = False
    """Whether scaling keeps to the starting estimate."""
    use_first: bool = True
    """Whether the first trial moves the estimate halfway."""
    tau: TimeConstant = 100
    """Time constant, in trials."""
    adjust: Positive = 1
    """Multiplies the estimate before it is used."""


class Averages(Settings):
    """The cascade of running averages of activity that XCAL learns from."""

    ss_tau: TimeConstant = 2
    """Time constant of the super-short average, in cycles."""
    s_tau: TimeConstant = 2
    """Time constant of the short average, which stands for the outcome."""
    m_tau: TimeConstant = 10
    """Time constant of the medium average, which stands for the expectation."""
    lrn_m: Share = 0.1
    """Share of the medium average that is mixed into the short one for learning."""
    init: Share = 0.15
    """Starting value of all three."""
    act_avg_tau: TimeConstant = 200
    """Time constant, in trials, of the diagnostic `act_avg`."""


class Lesion(Settings):
    """Units that stay silent, even if clamped. Inhibition and `sse` leave them out, as in Emergent."""

    share: Share = 0
    """The share of the layer's units, chosen at random for each subject. A greater share adds to a smaller one."""
    units: tuple[Annotated[int, Field(ge=0)], ...] = ()
    """Particular units, counted from 0."""


class LongAverage(Settings):
    """The long-term average that sets the threshold and strength of Hebbian (BCM) learning."""

    init: NonNegative = 0.4
    """Starting value."""
    gain: Positive = 2.5
    """Multiplies activity before it is averaged."""
    min: NonNegative = 0.2
    """Floor of the average."""
    tau: TimeConstant = 10
    """Time constant, in trials."""
    lrn_max: NonNegative = 0.5
    """Hebbian strength of a unit that is always active."""
    lrn_min: NonNegative = 0.0001
    """Hebbian strength of a unit that is never active."""
    err_mod: bool = True
    """Whether that strength follows the layer's recent error."""
    mod_min: Share = 0.01
    """Floor of that modulation."""
    cos_diff_tau: TimeConstant = 100
    """Time constant, in trials, of the layer's recent error."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.gain <= self.min:
            raise InputError(f"gain ({self.gain}) must be greater than min ({self.min}).")
        return self
