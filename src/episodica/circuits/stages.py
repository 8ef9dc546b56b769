"""The stages that an experiment on the TEACH network is written in."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, field_validator

from episodica.circuits.pairs import plain_label
from episodica.errors import InputError, unknown_name
from episodica.leabra.parameters import Share
from episodica.settings import Settings

MAX_CONDITIONS = 1000
Label = Annotated[str, Field(min_length=1)]
Part = Literal["cue", "letter", "word", "context"]


class Block(Settings):
    """What all stages that run trials have in common."""

    where: dict[str, tuple[str, ...]] = {}
    """Which pairs are used: by column of the table, a value or a list of values. By default all are."""
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 1
    """Passes through those pairs."""
    order: Literal["table", "shuffled"] = "table"
    """The table's order, or a new random one each epoch."""
    show: tuple[Part, ...] = ("cue", "letter", "word", "context")
    """The parts of each pair that are given to the network."""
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

    def choose(self, pairs: Sequence[dict[str, str]]) -> list[dict[str, str]]:
        """Return the pairs that this stage uses, with the context that it gives them."""
        chosen, columns = list(pairs), {plain_label(column): column for column in pairs[0]}
        for name, values in self.where.items():
            if plain_label(name) not in columns:
                raise unknown_name("column", name, pairs[0])
            column = columns[plain_label(name)]
            known = {plain_label(pair[column]): pair[column] for pair in pairs}
            if missing := [value for value in values if plain_label(value) not in known]:
                raise unknown_name(f"pair whose {column} is", missing[0], known.values())
            wanted = set(map(plain_label, values))
            chosen = [pair for pair in chosen if plain_label(pair[column]) in wanted]
        if not chosen:
            raise InputError("no pair meets all the conditions of `where`.")
        return [pair | {"context": self.context} for pair in chosen] if self.context else chosen

    @property
    def shown(self) -> tuple[str, ...]:
        return (*self.show, "context") if self.context else self.show


class Pretrain(Block):
    """Semantic learning before the experiment: each word calls up itself and a word of its family."""

    do: Literal["pretrain"] = "pretrain"
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 30
    show: tuple[Part, ...] = ("word",)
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
    show: tuple[Part, ...] = ("cue", "letter", "context")
    feedback: bool = False
    """Whether the right answer follows. The cortex and the path through CA3 then learn that instead."""


class Sleep(Block):
    """Replay of studied pairs without context, in which semantics is strong and hippocampus and cortex both learn."""

    do: Literal["sleep"] = "sleep"
    show: tuple[Part, ...] = ("cue", "word")
    unstudied: bool = False
    """Whether pairs that this branch has not studied are replayed too, which teaches them."""


class Recall(Block):
    """A cued-recall test, which is scored and changes nothing."""

    do: Literal["test"] = "test"
    epochs: Annotated[int, Field(ge=1, le=1)] = 1
    show: tuple[Part, ...] = ("cue", "letter")
    name: Label = "test"
    """Its label in the results."""
    layer: Literal["Output", "ECout"] = "Output"
    """The layer that is scored. ECout shows what the hippocampus alone recalls."""


class Fork(Settings):
    """Copies of the network go separate ways. The stages after the fork then run in each of them."""

    do: Literal["fork"] = "fork"
    factor: Label = "branch"
    """The column of the results that names the branch."""
    branches: Annotated[dict[Label, tuple["Stage", ...]], Field(min_length=1)]
    """Each branch's stages, which may be none."""


Stage = Annotated[Pretrain | Study | Restudy | Practice | Sleep | Recall | Fork, Field(discriminator="do")]


class Condition(NamedTuple):
    """One way through all forks."""

    levels: dict[str, str]
    blocks: tuple[Block, ...]
    forks_before: tuple[int, ...]
    """For each block, how many of the levels had been chosen when it ran."""

    def then(self, other: "Condition") -> "Condition":
        later = (len(self.levels) + count for count in other.forks_before)
        return Condition(self.levels | other.levels, self.blocks + other.blocks, (*self.forks_before, *later))


def conditions(stages: Sequence[Stage]) -> list[Condition]:
    """Return every way through the stages."""
    found = [Condition({}, (), ())]
    for stage in stages:
        if isinstance(stage, Fork):
            inner = [(name, way) for name, branch in stage.branches.items() for way in conditions(branch)]
            if any(stage.factor in way.levels for _, way in inner):
                raise InputError(f'a fork and one inside it both have the factor "{stage.factor}". Rename one.')
            steps = [Condition({stage.factor: name}, (), ()).then(way) for name, way in inner]
        else:
            steps = [Condition({}, (stage,), (0,)) if stage.epochs else Condition({}, (), ())]
        if len(found) * len(steps) > MAX_CONDITIONS:
            raise InputError(f"the forks give more than the limit of {MAX_CONDITIONS:,} conditions.")
        if twice := {name for way in found for name in way.levels} & {name for way in steps for name in way.levels}:
            raise InputError(f'two forks in a row have the factor "{min(twice)}". Give each its own `factor`.')
        found = [way.then(step) for way in found for step in steps]
    return found


def replaying_the_studied(ways: Sequence[Condition], pairs: Sequence[dict[str, str]]) -> list[Condition]:
    """Return the conditions with each sleep confined to the pairs that were shown before it, or dropped if none was."""
    items: dict[str, set[str]] = {}

    def items_of(block: Block) -> set[str]:
        if (key := repr(block.where)) not in items:
            items[key] = {pair["item"] for pair in block.choose(pairs)}
        return items[key]

    confined, idle, replayed = [], set[str](), set[str]()
    for way in ways:
        lessons, kept = list[tuple[set[str], set[str]]](), []
        for block, forks in zip(way.blocks, way.forks_before, strict=True):
            if isinstance(block, Study | Restudy):
                lessons.append(({*block.show}, items_of(block)))
            elif isinstance(block, Practice) and (block.feedback or "word" in block.show):
                lessons.append(({*block.show, "word"}, items_of(block)))
            elif isinstance(block, Sleep) and not block.unstudied:
                needed = {"cue", "word"} & {*block.show}
                studied = items_of(block) & set().union(*(seen for parts, seen in lessons if needed <= parts))
                if block.where and lessons:
                    (replayed if studied else idle).add(repr(block.where))
                if not studied:
                    continue
                if studied != items_of(block):
                    block = block.replace(where={"item": sorted(studied)})
            kept.append((block, forks))
        confined.append(Condition(way.levels, tuple(block for block, _ in kept), tuple(forks for _, forks in kept)))
    if never := idle - replayed:
        raise InputError(
            f"a sleep stage's `where`, {min(never)}, chooses only pairs that have not been studied by then. Study them "
            "first, or set unstudied = true to teach them in sleep."
        )
    return confined
