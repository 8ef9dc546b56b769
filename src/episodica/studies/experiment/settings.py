"""The settings of `episodica experiment`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field, field_validator

from episodica.circuits.pairs import Coding
from episodica.circuits.protocol import Protocol
from episodica.circuits.stages import Stage
from episodica.circuits.teach import Circuit
from episodica.settings import Runs, Seed


class ExperimentSettings(Circuit, Coding):
    """The settings of `episodica experiment`."""

    title: str = "A simulated experiment"
    """The report's title."""
    pairs: Path | tuple[dict[str, Any], ...]
    """The table of pairs: a file, relative to the settings file, or its rows."""
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=1000)]
    """What happens, in order."""
    by: tuple[str, ...] | None = None
    """The table's columns by which scores are compared. By default those of your own with two to six values."""
    runs: Runs = 20
    """Simulated subjects. Each has its own patterns, connections and weights, the same in all of its branches."""
    seed: Seed = 0
    """The seed of everything random."""
    size: Literal["paper", "small"] = "small"
    """6,718 units, or the paper's 15,668."""

    @field_validator("pairs", mode="before")
    @classmethod
    def _rows_of_a_table(cls, given: Any) -> Any:
        return given.to_dict("records") if isinstance(given, pd.DataFrame) else given

    def source(self) -> Path | pd.DataFrame:
        return self.pairs if isinstance(self.pairs, Path) else pd.DataFrame(list(self.pairs))

    def protocol(self, pairs: list[dict[str, str]]) -> Protocol:
        return Protocol(self.stages, pairs, self.size, circuit=self, coding=self)
