"""The stages that an experiment is written in."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from episodica.errors import InputError, unknown_name
from episodica.leabra.parameters import Share
from episodica.settings import Settings

Label = Annotated[str, Field(min_length=1)]
Pair = dict[str, str]
"""A row of a task's table."""


def plain_label(text: str) -> str:
    """Return a label without its case and spacing, which do not tell two labels apart. Signs do: Rp+ is not Rp-."""
    return "_".join(text.casefold().split())


class Block(Settings):
    """What all stages that run trials have in common."""

    # What a stage needs of the circuit and the table, beside its own kind of trial and the parts that it shows.
    other_kinds: ClassVar[tuple[str, ...]] = ()
    other_parts: ClassVar[tuple[str, ...]] = ()
    columns: ClassVar[tuple[str, ...]] = ()

    do: str
    """What happens."""
    kind: str | None = None
    """Which of the circuit's kinds of trial is run. By default the one that has the stage's name."""
    where: dict[str, tuple[str, ...]] = {}
    """Which pairs are used: by column of the table, a value or a list of values. By default all are."""
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 1
    """Passes through those pairs."""
    order: Literal["table", "shuffled"] = "table"
    """The table's order, or a new random one each epoch."""
    show: tuple[str, ...] = ("cue", "letter", "word", "context")
    """The parts of each pair that are given to the network. Of the default ones, those that the circuit has."""
    context: str | None = None
    """One context for the whole stage, instead of each pair's own. It is shown even if `show` leaves context out."""
    off: tuple[str, ...] = ()
    """Layers and projections that are lesioned during this stage."""
    frozen: tuple[str, ...] = ()
    """Projections that do not learn during this stage. A layer stands for all that it receives."""
    changes: dict[str, Any] = {}
    """Parameters that differ during this stage, as in `{"CA3.inhibition.gi" = 3.0}`."""

    @field_validator("where", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: [str(one) for one in (v if isinstance(v, list | tuple) else [v])] for k, v in given.items()}

    @field_validator("show")
    @classmethod
    def _plain(cls, parts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(plain_label, parts))

    def choose(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Return the pairs that this stage uses, with the context that it gives them."""
        chosen, columns = list(pairs), {plain_label(column): column for column in pairs[0]}
        for name, values in self.where.items():
            if plain_label(name) not in columns:
                raise unknown_name("column", name, pairs[0])
            column = columns[plain_label(name)]
            known = {label: plain_label(label) for label in dict.fromkeys(pair[column] for pair in pairs)}
            wanted, present = set(map(plain_label, values)), set(known.values())
            if missing := [value for value in values if plain_label(value) not in present]:
                raise unknown_name(f"pair whose {column} is", missing[0], known)
            chosen = [pair for pair in chosen if known[pair[column]] in wanted]
        if not chosen:
            raise InputError("no pair meets all the conditions of `where`.")
        return [pair | {"context": self.context} for pair in chosen] if self.context else chosen

    @property
    def trial(self) -> str:
        """The name of its kind of trial."""
        return self.kind or self.do.replace("restudy", "study")


class Pretrain(Block):
    """Semantic learning before the experiment: each word calls up itself and a word of its family."""

    do: Literal["pretrain"] = "pretrain"
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 30
    show: tuple[str, ...] = ("word",)
    relatedness: Share = 1
    """The share of the relative's units that a word calls up. 0 makes the words unrelated."""
    filler: bool = False
    """Whether an unused word takes the place of the rest, as in the article."""


class Study(Block):
    """The whole pair is shown, and the hippocampus learns it."""

    do: Literal["study"] = "study"


class Restudy(Block):
    """Another study stage, under its usual name."""

    do: Literal["restudy"] = "restudy"


class Practice(Block):
    """Cued recall, in which the cortex learns what the hippocampus recalls."""

    do: Literal["practice"] = "practice"
    show: tuple[str, ...] = ("cue", "letter", "context")
    feedback: bool = False
    """Whether the right answer follows. The cortex and the path through CA3 then learn that instead."""

    @property
    def trial(self) -> str:
        return self.kind or ("practice-with-feedback" if self.feedback else "practice")


class Sleep(Block):
    """Replay of studied pairs without context, in which semantics is strong and hippocampus and cortex both learn."""

    do: Literal["sleep"] = "sleep"
    show: tuple[str, ...] = ("cue", "word")
    unstudied: bool = False
    """Whether pairs that this branch has not studied are replayed too, which teaches them."""


class Recall(Block):
    """A cued-recall test, which is scored and changes nothing."""

    do: Literal["test"] = "test"
    epochs: Annotated[int, Field(ge=1, le=1)] = 1
    show: tuple[str, ...] = ("cue", "letter")
    name: Label = "test"
    """Its label in the results."""
    layer: str | None = None
    """The layer that is scored, if not the usual one. In TEACH, ECout shows what the hippocampus alone recalls."""


class Fork(Settings):
    """Copies of the network go separate ways. The stages after the fork then run in each of them."""

    do: Literal["fork"] = "fork"
    factor: Label = "branch"
    """The column of the results that names the branch."""
    branches: Annotated[dict[Label, tuple["Stage", ...]], Field(min_length=1)]
    """Each branch's stages, which may be none."""


Stage = Annotated[Pretrain | Study | Restudy | Practice | Sleep | Recall | Fork, Field(discriminator="do")]
