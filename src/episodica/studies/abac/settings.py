"""The settings of `episodica abac`."""

from typing import Annotated, Any

from pydantic import Field

from episodica.circuits.hippocampus import Size, Variant
from episodica.settings import Runs, Seed, Settings

Pairs = Annotated[int, Field(ge=1, le=1000)]


class AbacSettings(Settings):
    """The settings of `episodica abac`. Several sizes, list lengths or variants are crossed."""

    size: Annotated[tuple[Size, ...], Field(min_length=1)] = ("small",)
    """3,818, 7,621 or 12,803 units."""
    pairs: Annotated[tuple[Pairs, ...], Field(min_length=1)] = (20,)
    """Pairs in each list."""
    variant: Annotated[tuple[Variant, ...], Field(min_length=1)] = ("theremin",)
    """The model, or the part that it lacks."""
    runs: Runs = 30
    """Simulated subjects in each cell."""
    seed: Seed = 0
    """The seed of everything random."""
    max_epochs: Annotated[int, Field(ge=2, le=1000)] = 30
    """The most epochs in all. At most half of them go to the first list."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`."""
