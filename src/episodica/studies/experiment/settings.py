"""The settings of `episodica experiment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from episodica.circuits.catalogue import Choice, find_circuit
from episodica.circuits.contract import Coding, Stimulus
from episodica.circuits.inside import Inside
from episodica.circuits.stages import Pair, Recall, Stage, written_out
from episodica.circuits.teach import Circuit
from episodica.settings import Runs, values_in
from episodica.studies.experiment.questions import Questions
from episodica.studies.variation import BetweenSubjects

if TYPE_CHECKING:
    from episodica.circuits.protocol import Protocol


class ExperimentSettings(Questions, BetweenSubjects, Circuit, Coding):
    """The settings of `episodica experiment`."""

    title: str = "A simulated experiment"
    """The report's title."""
    papers: tuple[str, ...] = ()
    """References that the report lists, besides those of the engine and of a built-in circuit."""
    pairs: Path | tuple[dict[str, Any], ...]
    """The table of items, such as word pairs (not their number): a file, relative to the settings file, or its rows."""
    stimuli: dict[str, Stimulus] = {}
    """By part of an item, how its labels become patterns."""
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=1000)]
    """What happens, in order."""
    by: tuple[str, ...] | None = None
    """The table's columns by which scores are compared. By default those of your own with two to six values."""
    inside: Inside = Inside()
    """What is recorded and analysed inside the network."""
    runs: Runs = 20
    """Simulated subjects. Each has its own patterns, connections and weights, the same in all of its branches."""
    circuit: Choice = "teach"
    """The network that takes the experiment. It may be a TOML file of your own, or in Python a `CircuitSpec`."""
    size: Literal["small", "medium", "large", "paper"] = "small"
    """TEACH is small or paper: 6,718 or 15,668 units. Theremin is small, medium or large: 3,818, 7,621 or 12,803."""

    @field_validator("pairs", mode="before")
    @classmethod
    def _rows_of_a_table(cls, given: Any) -> Any:
        return given.to_dict("records") if hasattr(given, "columns") else given

    @field_validator("stages", mode="before")
    @classmethod
    def _like_earlier_ones(cls, given: Any) -> Any:
        return written_out(given, {})

    @model_validator(mode="after")
    def _usual_measure(self) -> Self:
        if "measure" not in self.model_fields_set and not any(type(one) is Recall for one in values_in(self.stages)):
            vars(self)["measure"] = "correct"
        return self

    def table(self) -> list[Pair]:
        import pandas as pd  # only now, like the runner below, since the help needs neither

        from episodica.circuits.pairs import read_pairs

        source = self.pairs if isinstance(self.pairs, Path) else pd.DataFrame(list(self.pairs))
        return read_pairs(source, list(find_circuit(self.circuit, self.size, self).parts))

    def protocol(self, pairs: list[Pair]) -> "Protocol":
        from episodica.circuits.pairs import emergent_items
        from episodica.circuits.protocol import Protocol

        circuit, stimuli = find_circuit(self.circuit, self.size, self), self.stimuli
        if isinstance(self.pairs, Path) and emergent_items(self.pairs):
            stimuli = dict.fromkeys(circuit.parts, Stimulus(file=self.pairs)) | stimuli
        looking: dict[str, Any] = {"inside": self.inside, "runs": self.runs}
        return Protocol(circuit, self.stages, pairs, changes=self.changes, coding=self, stimuli=stimuli, **looking)
