"""What all stages that run trials have in common."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from episodica.errors import InputError, unknown_name
from episodica.settings import Settings

Label = Annotated[str, Field(min_length=1)]
Pair = dict[str, str]
"""A row of a task's table."""


def plain_label(text: str) -> str:
    """Return a label without its case and spacing, which do not tell two labels apart. Signs do: Rp+ is not Rp-."""
    return "_".join(text.casefold().split())


def column_named(name: str, pairs: Sequence[Pair]) -> str:
    """Return the table's own spelling of a column."""
    columns = {plain_label(column): column for column in pairs[0]}
    if plain_label(name) not in columns:
        raise unknown_name("column", name, pairs[0])
    return columns[plain_label(name)]


class Block(Settings):
    """A stage that runs trials."""

    # What a stage measures, and what it needs beside its own kind of trial and the parts that it shows.
    usual_kind: ClassVar[str | None] = None
    measures: ClassVar[tuple[str, ...]] = ()
    other_kinds: ClassVar[tuple[str, ...]] = ()
    other_parts: ClassVar[tuple[str, ...]] = ()
    columns: ClassVar[tuple[str, ...]] = ()

    do: str
    """What happens."""
    name: Label | None = None
    """What results and sweeps call this stage."""
    kind: str | None = None
    """Which of the circuit's kinds of trial is run. By default the one that has the stage's name."""
    where: dict[str, tuple[str, ...]] = {}
    """Which pairs are used: by column of the table, a value or a list of values. By default all are."""
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 1
    """Passes through those pairs."""
    order: Literal["table", "shuffled"] = "table"
    """The table's order, or a new random one each epoch."""
    show: tuple[str, ...] = ("cue", "letter", "word", "context")
    """The parts of each pair that are given to the network. Among the default ones, `word` stands for the part that is
    asked for, and `cue` for any part with a name of your own."""
    ask: str | None = None
    """The part that is asked for, if not the circuit's usual one, or the column of the table that names it for each
    row. A part that fills an input layer is then withheld until the last quarter."""
    context: str | None = None
    """One context for the whole stage, instead of each pair's own. It is shown even if `show` leaves context out."""
    delay: Annotated[int, Field(ge=0, le=100_000)] = 0
    """Steps by which parts that drift move on before this stage. A test's delay holds for that test alone."""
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
        chosen = list(pairs)
        for name, values in self.where.items():
            column = column_named(name, pairs)
            known = {label: plain_label(label) for label in dict.fromkeys(pair[column] for pair in pairs)}
            wanted, present = set(map(plain_label, values)), set(known.values())
            if missing := [value for value in values if plain_label(value) not in present]:
                raise unknown_name(f"pair whose {column} is", missing[0], known)
            chosen = [pair for pair in chosen if known[pair[column]] in wanted]
        if not chosen:
            raise InputError("no pair meets all the conditions of `where`.")
        return [pair | {"context": self.context} for pair in chosen] if self.context else chosen

    @property
    def measured(self) -> tuple[str, ...]:
        """The columns that it gives to the scores."""
        return self.measures

    @property
    def trial(self) -> str:
        """The name of its kind of trial."""
        return self.kind or self.usual_kind or self.do
