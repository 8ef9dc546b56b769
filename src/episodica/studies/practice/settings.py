"""The settings of `episodica practice`."""

from typing import Annotated, Any

from pydantic import Field

from episodica.circuits.builtin.hippocampus import Size
from episodica.settings import Runs, Seed, Settings


class PracticeSettings(Settings):
    """The settings of `episodica practice`."""

    size: Size = "small"
    """3,818, 7,621 or 12,803 units."""
    pairs: Annotated[int, Field(ge=1, le=1000)] = 100
    """How many word pairs the list has (a number, not a table)."""
    runs: Runs = 30
    """Simulated subjects. Each is in all four cells."""
    seed: Seed = 0
    """The seed of everything random."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`."""
