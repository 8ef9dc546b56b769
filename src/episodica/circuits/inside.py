"""What a design asks to see inside the network."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator

from episodica.circuits.contract import CircuitSpec
from episodica.circuits.stages import Block, Label, Recall, plain_label
from episodica.leabra import TEST, TrialKind
from episodica.settings import Settings, SettingsError


def stage_name(block: Block) -> str:
    """Return what a design and its results call a stage."""
    return block.name or block.do


def is_among(block: Block, names: tuple[str, ...]) -> bool:
    return plain_label(stage_name(block)) in map(plain_label, names)


class SavedTest(Settings):
    """How a design's first test runs. It is saved with the networks, for the viewer."""

    name: str
    kind: TrialKind
    changes: dict[str, Any]


class Comparison(Settings):
    """Which two items are compared, by the table's columns. With nothing set, any two different ones."""

    same: tuple[str, ...] = ()
    """Columns in which the two have the same value. An empty cell matches nothing."""
    different: tuple[str, ...] = ()
    """Columns in which they do not."""
    named: str | None = None
    """A column in which the first has the second's `item`, as a lure names its target."""


class Inside(Settings):
    """What is recorded and analysed beside the scores."""

    layers: tuple[str, ...] = ()
    """The layers whose activity is recorded."""
    cycles: dict[Label, PositiveInt] = {}
    """The cycles after which it is, by name. By default `settled`, at the end of a test's minus phase."""
    stages: tuple[str, ...] = ()
    """The stages in which it is, by `name` or else by `do`. By default all tests, also those during training."""
    compared: tuple[str, ...] | None = None
    """The recorded stages in which items are compared, for similarity and separation. By default all."""
    comparisons: dict[Label, Comparison] = {}
    """The comparisons in similarity.csv, by name. By default `all`, of any two items."""
    by: tuple[str, ...] = ()
    """Columns of the table. Similarity is given for each of their values, which are those of the first item."""
    input: str | None = None
    """The layer whose overlap is set against that of the others, in separation.csv. It is recorded too."""
    weights: bool | tuple[str, ...] = False
    """Whether weight_change.csv gives how far each learning pathway moved in each stage, or in which stages."""
    networks: tuple[str, ...] = ()
    """The stages after which the network is saved."""
    network_runs: Annotated[int, Field(ge=1)] = 1
    """For how many subjects it is."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.cycles.values())) < len(self.cycles):
            raise SettingsError("gives one cycle two names.", ["cycles"])
        if not self.layers and (self.cycles or self.compared or self.comparisons or self.by or self.input):
            raise SettingsError("must name the layers to record.", ["layers"])
        return self

    @property
    def recorded_layers(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.input, *self.layers))))

    def responses(self, circuit: CircuitSpec) -> dict[str, int]:
        """Return the recorded cycles by name, in their order in a trial."""
        phases = circuit.kinds.get("test", TEST).lengths(circuit.network)
        cycles = self.cycles or {"settled": sum(phases[:-1] or phases)}
        return {name: cycles[name] for name in sorted(cycles, key=cycles.__getitem__)}

    def records(self, block: Block) -> bool:
        return bool(self.layers) and (is_among(block, self.stages) if self.stages else isinstance(block, Recall))

    def weighs(self, block: Block) -> bool:
        return self.weights if isinstance(self.weights, bool) else is_among(block, self.weights)

    def compares(self, stage: str) -> bool:
        return self.compared is None or plain_label(stage) in map(plain_label, self.compared)
