"""Learning rules and what else a projection's weights depend on. The equations are in `kernel/rules.py`."""

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from episodica.errors import unknown_name
from episodica.formulas.translation import Program, names_in, translate
from episodica.leabra.parameters import NonNegative, Positive, Share, TimeConstant
from episodica.settings import Settings, SettingsError


class InitialWeights(Settings):
    """How effective weights are drawn. They are clipped to [0, 1]."""

    distribution: Literal["uniform", "gaussian"] = "uniform"
    """The shape of the distribution."""
    mean: Share = 0.5
    """Its mean."""
    spread: Share = 0.25
    """Its half-range if uniform, or standard deviation if Gaussian."""
    symmetric: bool = True
    """Whether the weights start equal to those of a projection in the opposite direction."""


class Contrast(Settings):
    """The sigmoid from the linear weight, which learns, to the effective weight, which is sent through."""

    gain: Annotated[float, Field(ge=0.1, le=100)] = 6
    """Steepness; 1 is linear."""
    offset: Annotated[float, Field(ge=0.1, le=10)] = 1
    """Above 1, weights must be stronger to count."""


class Normalisation(Settings):
    """Divides changes by the largest recent change of the same sending unit."""

    on: bool = True
    """Whether it acts."""
    decay_tau: TimeConstant = 1000
    """Time constant, in trials, with which the largest change is forgotten."""
    min: Positive = 0.001
    """Floor of the divisor."""
    lr_comp: NonNegative = 0.15
    """Multiplies the learning rate, to make up for the division."""


class Momentum(Settings):
    """Accumulates changes over trials."""

    on: bool = True
    """Whether it acts."""
    tau: TimeConstant = 10
    """Time constant, in trials."""
    lr_comp: NonNegative = 0.1
    """Multiplies the learning rate, to make up for the accumulation."""


class Balance(Settings):
    """Slows increases at a unit whose weights are strong on average, and decreases at one whose weights are weak."""

    on: bool = False
    """Whether it acts."""
    avg_thr: Share = 0.25
    """Only weights of at least this size enter the average."""
    hi_thr: Share = 0.4
    """Average above which increases are slowed."""
    hi_gain: NonNegative = 4
    """How strongly."""
    lo_thr: Share = 0.4
    """Average below which decreases are slowed."""
    lo_gain: NonNegative = 6
    """How strongly."""
    targets: bool = False
    """Whether it also acts on projections into a target layer (version 1.2.1 only)."""


class LearningRule(Settings):
    """What all rules share."""

    learning_rate: NonNegative = 0.04
    """Multiplies every change."""
    soft_bound: bool = True
    """Whether changes shrink as a weight nears 0 or 1."""
    norm: Normalisation = Normalisation(on=False)
    momentum: Momentum = Momentum(on=False)
    balance: Balance = Balance()


class _ErrorAndBCM(LearningRule):
    m_lrn: NonNegative = 1
    """Strength of the error-driven term. 0 leaves Hebbian learning alone."""
    l_lrn: NonNegative | None = None
    """A fixed strength for the Hebbian (BCM) term. By default each receiving unit sets its own."""
    d_rev: Annotated[float, Field(gt=0, le=1)] = 0.1
    """Share of the threshold at which the XCAL function turns back towards 0."""
    d_thr: Share = 0.0001
    """Coactivity below which the XCAL function is 0."""


class XCAL(_ErrorAndBCM):
    """Leabra's standard rule: short-term coactivity against the medium-term (error) and long-term (BCM) averages."""

    kind: Literal["xcal"] = "xcal"
    lrn_thr: Share = 0.01
    """Senders whose short and medium averages are both below this do not learn."""
    norm: Normalisation = Normalisation()
    momentum: Momentum = Momentum()


class EcCa1(_ErrorAndBCM):
    """Coactivity at the end of the trial against that at the end of the first quarter, plus the BCM term."""

    kind: Literal["ec-ca1"] = "ec-ca1"


class CHL(LearningRule):
    """Contrastive Hebbian learning with a share of plain Hebbian learning. The rule bounds the weights itself."""

    kind: Literal["chl"] = "chl"
    hebb: Share = 0.001
    """The Hebbian share."""
    minus_q1: bool = False
    """Whether the minus phase is the end of the first quarter instead of the third."""
    s_avg_cor: Share = 0.4
    """How far the Hebbian term makes up for sparse activity in the sending layer."""
    s_avg_thr: Annotated[float, Field(gt=0, le=1)] = 0.001
    """Nothing is learned on a trial in which the sending layer's mean activity is below this."""
    soft_bound: bool = False


def non_monotonic(
    s: Any,
    r: Any,
    low: float = 0.1,
    dip: float = 0.3,
    high: float = 0.6,
    weakening: float = 1,
    strengthening: float = 1,
) -> Any:
    """No change up to a coactivity of `low`, then lines to `-weakening` at `dip`, 0 at `high` and `strengthening` at 1.

    The shape is that of the non-monotonic plasticity hypothesis. The default values are our own.
    """
    coactivity = s.act_p * r.act_p
    if coactivity <= low:
        return 0
    if coactivity <= dip:
        return -weakening * (coactivity - low) / (dip - low)
    if coactivity <= high:
        return -weakening * (high - coactivity) / (high - dip)
    return strengthening * (coactivity - high) / (1 - high)


MAX_STEPS = 256
_OF_UNITS = "act ge gi vm act_q0 act_q1 act_q2 act_m act_p act_dif act_avg avg_ss avg_s avg_m avg_s_lrn avg_l avg_l_lrn"
_OF_LAYERS = "act_m_mean act_p_mean act_p_avg_eff cos_diff cos_diff_avg sse"
_READABLE = ("w", *(f"{end}.{name}" for end in "sr" for name in f"{_OF_UNITS} {_OF_LAYERS}".split()))


class Custom(LearningRule):
    """A rule of your own. It is kept as a formula, which is read and never executed."""

    kind: Literal["custom"] = "custom"
    change: str
    """The change of one synapse, before the learning rate: a formula of the sender `s`, the receiver `r`, the linear
    weight `w` and the parameters, as in `r.act_p * (s.act_p - decay * w)`; a function of those; or "non-monotonic"."""
    parameters: dict[str, float] = {}
    """The values of its parameters. A function's defaults count, unless they are given here."""
    soft_bound: bool = False

    if TYPE_CHECKING:

        def __init__(self, *, change: str | Callable[..., Any], **values: Any) -> None: ...

    @model_validator(mode="before")
    @classmethod
    def _trace(cls, given: Any) -> Any:
        function = given.get("change") if isinstance(given, Mapping) else None
        function = non_monotonic if function == "non-monotonic" else function
        if not (callable(function) and isinstance(values := given.get("parameters", {}), Mapping)):
            return given
        from episodica.formulas.tracing import trace

        arguments = inspect.signature(function).parameters.items()
        defaults = {name: argument.default for name, argument in arguments if argument.default is not argument.empty}
        return {
            **given,
            "change": trace(function, ("s", "r"), keep_defaults=False),
            "parameters": defaults | {**values},
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        program, read = self.program(), [name for name in names_in(self.change) if name not in ("s", "r", "w")]
        for name in self.parameters.keys() - read:
            raise SettingsError(str(unknown_name("parameter in the formula", name, read)), ["parameters", name])
        if program.n_rows > MAX_STEPS:
            raise SettingsError(f"has more than {MAX_STEPS - len(_READABLE)} distinct parts. Simplify it.", ["change"])
        return self

    @property
    def inputs(self) -> list[str]:
        return [*_READABLE, *sorted(self.parameters.keys() - {*_READABLE})]

    def program(self) -> Program:
        for name in names_in(self.change):
            if name not in ("s", "r", "w", *self.parameters):
                raise SettingsError(
                    f'needs a value for "{name}". The variables are w, s.act_p and so on.', ["parameters"]
                )
        return translate(self.change, self.inputs, {})

    def __hash__(self) -> int:
        return hash((self.change, *sorted(self.parameters.items())))


class Fixed(Settings):
    """Weights that never change. Sparse ones take less memory and time than under a rule that is merely frozen."""

    kind: Literal["fixed"] = "fixed"


# The kernel numbers the rules in this order, and takes `Fixed` to be the last.
Rule = Annotated[XCAL | EcCa1 | CHL | Custom | Fixed, Field(discriminator="kind")]
RULES = get_args(get_args(Rule)[0])
