"""The settings of `episodica abac`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from episodica.circuits.builtin.hippocampus import Size, Variant
from episodica.circuits.catalogue import Choice
from episodica.settings import Runs, Seed, Settings, SettingsError

Pairs = Annotated[int, Field(ge=1, le=1000)]


class AbacSettings(Settings):
    """The settings of `episodica abac`. Several sizes, list lengths or variants are crossed."""

    circuit: Choice = "theremin"
    """The network that learns the lists. In Python it may be a `CircuitSpec` of your own."""
    size: Annotated[tuple[Literal[Size, "paper"], ...], Field(min_length=1)] = ("small",)
    """Theremin is small, medium or large: 3,818, 7,621 or 12,803 units. TEACH is small or paper: 6,718 or 15,668."""
    pairs: Annotated[tuple[Pairs, ...], Field(min_length=1)] = (20,)
    """How many word pairs each list has (a number, not a table)."""
    variant: Annotated[tuple[Variant, ...], Field(min_length=1)] = ("theremin",)
    """Theremin itself, or the part that it lacks."""
    runs: Runs = 30
    """Simulated subjects in each cell."""
    seed: Seed = 0
    """The seed of everything random."""
    max_epochs: Annotated[int, Field(ge=2, le=1000)] = 30
    """The most epochs in all. At most half of them go to the first list."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.circuit != "theremin" and self.variant != ("theremin",):
            raise SettingsError("names variants of Theremin, and so does not go with another circuit.", ["variant"])
        return self
