"""The settings of `episodica view`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from episodica.settings import Seed, Settings, SettingsError


class ViewSettings(Settings):
    """The settings of `episodica view`."""

    source: Path | None = None
    """A design's file, folder or built-in name, or a saved network. The default is the TEACH experiment."""
    patterns: Path | None = None
    """For a saved network, an Emergent pattern table. By default the one that an experiment saved with it."""
    items: Annotated[tuple[str, ...], Field(max_length=50)] = ()
    """Which pairs' trials are shown, by name (not a number of items), or which of the pattern table's rows.
    By default each stage's first."""
    branch: dict[str, str] = {}
    """Which branch to follow at each fork, by factor. By default the first."""
    size: Literal["small", "medium", "large", "paper"] | None = None
    """For an experiment, the network's size. TEACH is shown small by default."""
    seed: Seed | None = None
    """The experiment's seed."""
    run: NonNegativeInt | None = None
    """Which subject is shown, by its `run` in the experiment's results. By default the first, which is 0."""
    block: PositiveInt | None = None
    """Which block of sleep is shown, as numbered in replays.csv. By default the first of each replay stage."""
    stretch: tuple[NonNegativeInt, ...] | None = None
    """The first and the last cycle of sleep to show, as in 1000,1400. By default those around the first events."""

    @property
    def saved(self) -> Path | None:
        """The source, if it is a saved network."""
        if self.source is None or self.source.suffix.lower() == ".toml":
            return None
        return self.source if self.source.suffix.lower() == ".npz" or self.source.is_file() else None

    @model_validator(mode="after")
    def _all_apply(self) -> Self:
        for name in ("branch", "size", "seed", "run", "block", "stretch") if self.saved else ("patterns",):
            if getattr(self, name) not in (None, {}):
                raise SettingsError(f"applies only to {'an experiment' if self.saved else 'a saved network'}.", [name])
        if self.stretch is not None and (len(self.stretch) != 2 or self.stretch[0] >= self.stretch[1]):
            raise SettingsError("needs a first cycle and a later one, as in 1000,1400.", ["stretch"])
        return self
