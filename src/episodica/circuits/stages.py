"""The stages that an experiment is written in."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from episodica.circuits.block import Block as Block
from episodica.circuits.block import Label
from episodica.circuits.block import Pair as Pair
from episodica.circuits.block import plain_label as plain_label
from episodica.circuits.procedures import FreeRecall
from episodica.errors import unknown_name
from episodica.leabra import FreeRun
from episodica.leabra.parameters import NonNegative, Positive, Share
from episodica.settings import Settings, SettingsError

MAX_TRIALS = 100_000


class Recall(Block):
    """A cued-recall test, which is scored and changes nothing."""

    usual_kind: ClassVar = "test"
    measures: ClassVar[tuple[str, ...]] = (
        "hit_rate",
        "false_alarm_rate",
        "dprime",
        "response",
        "correct",
        "sse",
        "activity",
    )

    do: Literal["test"] = "test"
    epochs: Annotated[int, Field(ge=1, le=1)] = 1
    show: tuple[str, ...] = ("cue", "letter")
    name: Label = "test"
    """Its label in the results."""
    labels: dict[Label, Label] = {}
    """Further factors in the results, as in `labels.network = "intact"`. Tests that differ in them may share a name."""
    layer: str | None = None
    """The layer that is scored, if not the usual one. In TEACH, ECout shows what the hippocampus alone recalls."""
    scoring: Literal["nearest", "exact", "completion"] = "nearest"
    """When an answer is right: if it is the `response`; if every unit is within 0.5 of its target; or if under 34% of
    the item's units are missed and under 34% of the others are on, as in Zheng et al. (2022)."""
    threshold: float = 0.5
    """The nearest of the table's labels is the `response` if the activity matches its pattern at least so well."""


class Recognition(Recall):
    """An old/new test. The whole item is shown, and is called old if it comes back strongly enough."""

    measures: ClassVar = ("strength", "studied", "said_old", "correct")

    do: Literal["recognition"] = "recognition"  # type: ignore[assignment]
    show: tuple[str, ...] = ("cue", "letter", "word")
    name: Label = "recognition"
    threshold: float = 0.5
    """The least strength that is called old."""
    noise: NonNegative = 0
    """The standard deviation of the noise that is added to the strength."""


class Choice(Recall):
    """A forced choice between the right answer and foils. The table may list them as `option_1`, `option_2` and so on.

    If `show` has the part that is asked for, each option is shown in turn, and the one that is recognised best wins.
    """

    measures: ClassVar = ("response", "correct")

    do: Literal["choice"] = "choice"  # type: ignore[assignment]
    name: Label = "choice"
    options: Annotated[int, Field(ge=2, le=100)] = 2
    """The number of options, if the table lists none. Foils are drawn from the other rows of this test."""
    noise: NonNegative = 0
    """The standard deviation of the noise on each option's evidence."""


class Learning(Block):
    """A stage in which the network learns."""

    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None = None
    """Trials in an epoch, which are drawn at random with replacement. By default each row comes once."""
    probability: str | None = None
    """The column that says how likely each row is to be drawn. Its numbers need not sum to 1."""
    transitions: Path | dict[str, dict[str, NonNegative]] | None = None
    """How likely each item is to follow each other: a table with the columns `from`, `to` and `probability`, or as in
    `transitions.A = {B = 1}`. With order = "shuffled", the trials of the whole sequence are then mixed up."""
    previous: Share = 0
    """The strength with which the item before stays in each trial's pattern."""
    test: Recall | None = None
    """A test that follows every epoch."""
    keep_scores: bool = True
    """Whether that test's rows go into the scores. If not, they only serve the criterion."""
    criterion: Share | None = None
    """Stop before `epochs` are used up once this share of the stage's rows is right in that test."""
    criterion_by: str | None = None
    """A column. The criterion must then be met for each of its values."""
    criterion_epochs: Annotated[int, Field(ge=1)] = 1
    """In how many epochs running it must be met."""
    criterion_in_training: bool = False
    """Whether the same share of the epoch's own trials must be free of error too."""
    required: bool = False
    """Whether a subject who does not meet the criterion goes no further."""
    count_on: bool = False
    """Whether epochs are counted on from the last stage with a test, so that `epochs` limits their sum."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.probability and self.transitions:
            raise SettingsError("draws each trial by itself, so it cannot go with transitions.", ["probability"])
        if self.criterion is not None and self.test is None:
            raise SettingsError('needs a test after each epoch. Add test = {name = "learning"}.', ["criterion"])
        for name in ("criterion_by", "criterion_epochs", "criterion_in_training", "required", "keep_scores"):
            if self.criterion is None and getattr(self, name) != type(self).model_fields[name].default:
                raise SettingsError("does nothing without a criterion.", [name])
        return self

    @property
    def measured(self) -> tuple[str, ...]:
        return (*self.test.measures, "epoch") if self.test and self.keep_scores else ()


class Pretrain(Learning):
    """Semantic learning before the experiment: each word calls up itself and a word of its family."""

    do: Literal["pretrain"] = "pretrain"
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 30
    show: tuple[str, ...] = ("word",)
    relatedness: Share = 1
    """The share of the relative's units that a word calls up. 0 makes the words unrelated."""
    filler: bool = False
    """Whether an unused word takes the place of the rest, as in the article."""


class Study(Learning):
    """The whole item is shown, and the network learns it. In TEACH, the hippocampus does."""

    do: Literal["study"] = "study"


class Restudy(Learning):
    """Another study stage, under its usual name."""

    usual_kind: ClassVar = "study"

    do: Literal["restudy"] = "restudy"


class Practice(Learning):
    """Cued recall, in which the cortex learns what the hippocampus recalls."""

    do: Literal["practice"] = "practice"
    show: tuple[str, ...] = ("cue", "letter", "context")
    feedback: bool = False
    """Whether the right answer follows. The cortex and the path through CA3 then learn that instead."""

    @property
    def trial(self) -> str:
        return self.kind or ("practice-with-feedback" if self.feedback else "practice")


class Sleep(Learning):
    """Replay of studied pairs without context, in which semantics is strong and hippocampus and cortex both learn."""

    do: Literal["sleep"] = "sleep"
    show: tuple[str, ...] = ("cue", "word")
    unstudied: bool = False
    """Whether pairs that this branch has not studied are replayed too, which teaches them."""


class Replay(Block, FreeRun):
    """Sleep in which nothing is shown. The network falls into one state after another, and learns from them."""

    usual_kind: ClassVar = "test"

    do: Literal["replay"] = "replay"
    name: Label = "replay"
    blocks: Annotated[int, Field(ge=1, le=1000)] = 1
    """How many blocks there are. Each starts from random activity, with rested synapses."""
    oscillation: Share | dict[str, Share] = 0.05
    """How far inhibition swings, as a share of its waking value: in all layers, or by layer."""
    period: Positive = 50
    """The cycles of one swing."""
    plus_threshold: Annotated[float, Field(gt=0, le=1)] | None = None  # type: ignore[assignment]
    """The stability at which a plus phase starts. By default both thresholds are found anew for each block."""
    layers: tuple[str, ...] = ()
    """The layers in which replay is read and cued. By default those that hold the items, or else the answer."""
    threshold: float = 0.8
    """A replay counts as `recognised` if its cosine with the nearest item is at least this."""
    cue: dict[str, tuple[str, ...]] = {}
    """Items that are cued weakly, in equal turns. They are chosen as by `where`, and `show` says which parts."""
    cue_gain: NonNegative = 0.1
    """The excitation that the cue adds to its units."""
    test: Recall | None = None
    """A test that follows every block."""

    @field_validator("cue", mode="before")
    @classmethod
    def _cue_as_text(cls, given: Any) -> Any:
        return cls._as_text(given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("epochs", "kind", "order", "ask", "delay", *(() if self.cue else ("show", "cue_gain"))):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise SettingsError(
                    "does nothing in this replay stage, which has `blocks` and may have a `cue`.", [name]
                )
        if self.minus_threshold is not None and self.minus_threshold >= (self.plus_threshold or -1):
            raise SettingsError("needs a plus_threshold above it.", ["minus_threshold"])
        return self

    @property
    def measured(self) -> tuple[str, ...]:
        return (*self.test.measures, "epoch") if self.test else ()


class Repeat(Settings):
    """Some stages, several times over."""

    do: Literal["repeat"] = "repeat"
    times: Annotated[int, Field(ge=0, le=1000)]
    """How often they run."""
    stages: tuple["Stage", ...]
    """The stages."""


class Fork(Settings):
    """Copies of the network go separate ways. The stages after the fork then run in each of them."""

    do: Literal["fork"] = "fork"
    factor: Label = "branch"
    """The column of the results that names the branch."""
    branches: Annotated[dict[Label, tuple["Stage", ...]], Field(min_length=1)]
    """Each branch's stages, which may be none."""


Stage = Annotated[
    Pretrain | Study | Restudy | Practice | Sleep | Replay | Recall | Recognition | Choice | FreeRecall | Repeat | Fork,
    Field(discriminator="do"),
]


def written_out(stages: Any, named: dict[str, dict[str, Any]]) -> Any:
    """Return a file's stages, in which one with `like` has the settings of the first of that name, under its own."""
    if not isinstance(stages, list | tuple):
        return stages
    written = []
    for stage in stages:
        own = dict(stage) if isinstance(stage, dict) else {}
        if "like" in own:
            if (like := plain_label(str(own.pop("like")))) not in named:
                raise unknown_name("earlier stage", stage["like"], named)
            own = named[like] | own
        if isinstance(branches := own.get("branches"), dict):
            own["branches"] = {name: written_out(branch, named) for name, branch in branches.items()}
        elif "stages" in own:
            own["stages"] = written_out(own["stages"], named)
        elif "do" in own:
            named.setdefault(plain_label(str(own.get("name") or own["do"])), own)
        written.append(own or stage)
    return written
