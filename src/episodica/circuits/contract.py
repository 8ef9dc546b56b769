"""What a circuit consists of. It is data, so it can be checked, saved, swept and sent to workers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from episodica.circuits.block import plain_label
from episodica.errors import InputError, unknown_name
from episodica.leabra import TEST, TRAIN, NetworkSpec, TrialKind
from episodica.leabra.connections import pools, round_half_up
from episodica.leabra.parameters import Share
from episodica.settings import Settings

ActiveUnits = Annotated[int, Field(ge=1)]


class Part(Settings):
    """Where one part of an item, such as its cue, goes into the network."""

    layer: str = "Input"
    """The layer that is given it."""
    pools: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] = (0,)
    """The pools that it fills, counted from 0. A layer without pools is one pool."""
    alternatives: bool = False
    """Whether an item fills just one of those pools, which the table's column `pool` chooses."""


class Pretraining(Settings):
    """What a new network goes through before any stage, on whole items."""

    kind: str = "pretraining"
    """The kind of trial."""
    epochs: Annotated[int, Field(ge=1, le=100_000)] = 5
    """Passes through the items."""
    shuffled: bool = True
    """Whether each pass has a new random order."""
    random_items: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Further items with random patterns, so that the network can also represent what it has not met."""
    keep: tuple[str, ...] = ()
    """If given, only these projections' weights, and the layers' expected activities, outlast it."""
    rounded: bool = False
    """Whether the kept weights are rounded to four digits, as on their way through one of Emergent's files."""


class CircuitSpec(Settings):
    """A network, its kinds of trial, where each part of an item goes in, and where the answer is read."""

    name: str = "custom"
    """What messages and reports call it."""
    network: NetworkSpec
    """Its layers and projections."""
    kinds: dict[str, TrialKind] = {"study": TRAIN, "test": TEST}
    """The kinds of trial, under the names of the stages that run them. By default `study` and `test` are plain Leabra
    trials. In a file, `test` learns nothing without being told so, and if left out it has the schedule of `study`."""
    parts: dict[Annotated[str, Field(pattern=r"^[a-z0-9_]+$")], Part] = {}
    """The parts of an item, under the names of the table's columns. By default each layer that is not hidden."""
    asked: str = "word"
    """The part that tests ask for, which is called the word below. By default `word`, or else the last part."""
    answer: Annotated[tuple[str, ...], Field(min_length=1)] = ()
    """The layers in which the word can be read, the usual one first. Each has the shape of the word's own layer, which
    is the default."""
    targets: dict[str, tuple[str, ...]] = {}
    """By kind of trial, further layers of that shape which are given the item with its word."""
    cue_layer: str | None = None
    """The layer of that shape whose first quarter shows what a cue has given away. By default the cue itself does."""
    pretraining: Pretraining | None = None
    """What a new network goes through before any stage."""

    @field_validator("kinds", mode="before")
    @classmethod
    def _with_test(cls, kinds: Any) -> Any:
        if isinstance(kinds, dict) and isinstance(test := kinds.get("test", kinds.get("study")), dict):
            return kinds | {"test": test | TEST.model_dump(exclude_defaults=True) | kinds.get("test", {})}
        return kinds

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._fill_in()
        taken: dict[tuple[str, int], str] = {}
        for name, part in self.parts.items():
            count, _ = self.layout(part.layer)
            for pool in part.pools:
                if pool >= count:
                    raise InputError(f"{part.layer} has pools 0 to {count - 1}, but the {name} is put in pool {pool}.")
                if (other := taken.setdefault((part.layer, pool), name)) != name:
                    raise InputError(f"the {other} and the {name} are both put in pool {pool} of {part.layer}.")
        for kind in {*self.targets, *([self.pretraining.kind] if self.pretraining else ())} - self.kinds.keys():
            raise unknown_name("kind of trial", kind, self.kinds)
        home, targets = self.home, [layer for layers in self.targets.values() for layer in layers]
        for layer in filter(None, (*self.answer, *targets, self.cue_layer)):
            if self.layout(layer) != self.layout(home):
                raise InputError(f"{layer} holds the words, so it needs the same shape as {home}.")
        return self

    def _fill_in(self) -> None:
        """Work out what was left out, while the value is still being made."""
        visible = sorted(
            (one for one in self.network.layers if one.role != "hidden"), key=lambda one: one.role != "input"
        )
        found = vars(self)
        found["parts"] = self.parts or {
            plain_label(one.name): Part(layer=one.name, pools=tuple(range(pools(one.shape)[0]))) for one in visible
        }
        if not self.parts:
            raise InputError('no layer is given anything. Give one the role "input" and one the role "target".')
        if self.asked not in self.parts:
            if "asked" in self.model_fields_set:
                raise unknown_name("part", self.asked, self.parts)
            found["asked"] = list(self.parts)[-1]
        found["answer"] = self.answer or (self.home,)

    @property
    def home(self) -> str:
        """The layer that is given the part that tests ask for."""
        return self.parts[self.asked].layer

    def layout(self, layer: str) -> tuple[int, int]:
        """Return the number of a layer's pools, and their size."""
        return pools(self.network.layer(layer).shape)

    def shape_of(self, part: str) -> tuple[int, int]:
        """Return the number of pools that an item fills with a part, and their size."""
        place = self.parts[part]
        return 1 if place.alternatives else len(place.pools), self.layout(place.layer)[1]

    def require(self, *, kinds: Sequence[str] = (), parts: Sequence[str] = ()) -> None:
        """Name all that the circuit lacks of these."""
        lacking = [f'the kind of trial "{name}"' for name in kinds if name not in self.kinds]
        lacking += [f'the part "{name}"' for name in parts if name not in self.parts]
        if lacking:
            raise InputError(
                f"the {self.name} circuit lacks {' and '.join(lacking)}. Its kinds of trial are "
                f"{', '.join(self.kinds)}, and its parts are {', '.join(self.parts)}."
            )


class Stimulus(Settings):
    """How the labels of one part become patterns. By default each gets a random one."""

    active: ActiveUnits | None = None
    """Active units in each pool, in the place of `item_units`."""
    code: Literal["random", "local"] = "random"
    """With "local", the first label has the first `active` units (by default one), the second the next, and so on."""
    units: dict[str, tuple[NonNegativeInt, ...]] = {}
    """Each label's active units, counted from 0."""
    file: Path | None = None
    """A table with a label and its pattern in each row, or one of Emergent's pattern tables."""
    vectors: Path | None = None
    """Word vectors, as a table or a word2vec file. The more alike two are, the more units their patterns share."""
    like: str | None = None
    """A column that may name another label, of which this row's label is then a changed copy."""
    overlap: str = "overlap"
    """The column with the share of its active units that such a copy keeps."""
    drift: Share = 0
    """The share of the units that move with each trial of learning."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        sources = [name for name in ("units", "file", "vectors") if getattr(self, name)] + ["code"] * (
            self.code != "random"
        )
        if len(sources) > 1:
            raise InputError(f"{sources[0]} and {sources[1]} both say what the patterns are. Keep one.")
        if self.active and (self.units or self.file):
            raise InputError(f"the patterns are given by {sources[0]}, so `active` would do nothing.")
        return self


class Coding(Settings):
    """How labels become random binary patterns. The built-in circuits have pools of 49 units."""

    item_units: ActiveUnits = 8
    """Active units of a cue, letter or word. TEACH's authors' patterns have 8 to 10, and their article says 10."""
    context_units: Annotated[tuple[ActiveUnits, ...], Field(min_length=2, max_length=2)] = (7, 6)
    """Active units of a context in its first and second pool, and so on by turns. The article has 10 and 10."""
    context_overlap: Share = 0
    """The share of their active units that any two contexts have in common, to the nearest unit."""
    random_contexts: bool = False
    """Whether contexts are drawn independently, as in the article, and so overlap by chance."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.random_contexts and self.context_overlap:
            raise InputError("random contexts overlap by chance. Set context_overlap or random_contexts, not both.")
        return self

    def shared_units(self, contexts: int, pool_size: int) -> tuple[int, int]:
        """Return how many units all contexts share in each pool, refusing more contexts than there is room for."""
        first = round_half_up(self.context_overlap * self.context_units[0])
        shared = first, round_half_up(self.context_overlap * sum(self.context_units)) - first
        needed = max(s + contexts * (active - s) for active, s in zip(self.context_units, shared, strict=True))
        if needed > pool_size and not self.random_contexts:
            raise InputError(
                f"{contexts} contexts with this overlap need {needed} units, but a pool has {pool_size}. "
                "Use fewer context_units, more context_overlap, or random_contexts = true."
            )
        return shared
