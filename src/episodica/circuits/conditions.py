"""The ways through a task's forks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from episodica.circuits.stages import Block, Fork, Pair, Practice, Repeat, Restudy, Sleep, Study
from episodica.errors import InputError

MAX_CONDITIONS, MAX_STAGES = 1000, 2000


class Condition(NamedTuple):
    """One way through all forks."""

    levels: dict[str, str]
    blocks: tuple[Block, ...]
    forks_before: tuple[int, ...]
    """For each block, how many of the levels had been chosen when it ran."""

    def steps(self) -> Iterator[tuple[Block, dict[str, str]]]:
        """Yield each block with the levels that had been chosen when it ran."""
        levels = list(self.levels.items())
        for block, forks in zip(self.blocks, self.forks_before, strict=True):
            yield block, dict(levels[:forks])

    def then(self, other: "Condition") -> "Condition":
        later = (len(self.levels) + count for count in other.forks_before)
        return Condition(self.levels | other.levels, self.blocks + other.blocks, (*self.forks_before, *later))


def conditions(stages: Sequence[Block | Repeat | Fork]) -> list[Condition]:
    """Return every way through the stages."""
    found = [Condition({}, (), ())]
    for stage in stages:
        if isinstance(stage, Fork):
            inner = [(name, way) for name, branch in stage.branches.items() for way in conditions(branch)]
            if any(stage.factor in way.levels for _, way in inner):
                raise InputError(f'a fork and one inside it both have the factor "{stage.factor}". Rename one.')
            steps = [Condition({stage.factor: name}, (), ()).then(way) for name, way in inner]
        elif isinstance(stage, Repeat):
            once, *others = conditions(stage.stages)
            if others or once.levels or len(once.blocks) * stage.times > MAX_STAGES:
                raise InputError(f"a repeat may hold no fork, and come to at most {MAX_STAGES:,} stages.")
            steps = [Condition({}, once.blocks * stage.times, once.forks_before * stage.times)]
        else:
            steps = [Condition({}, (stage,), (0,)) if stage.epochs else Condition({}, (), ())]
        if len(found) * len(steps) > MAX_CONDITIONS:
            raise InputError(f"the forks give more than the limit of {MAX_CONDITIONS:,} conditions.")
        if twice := {name for way in found for name in way.levels} & {name for way in steps for name in way.levels}:
            raise InputError(f'two forks in a row have the factor "{min(twice)}". Give each its own `factor`.')
        found = [way.then(step) for way in found for step in steps]
    return found


def replaying_the_studied(ways: Sequence[Condition], pairs: Sequence[Pair]) -> list[Condition]:
    """Return the conditions with each sleep confined to the pairs that were shown before it, or dropped if none was."""
    if not any(isinstance(block, Sleep) for way in ways for block in way.blocks):
        return list(ways)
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
