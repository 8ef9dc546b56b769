"""The settings of `episodica view`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from episodica.settings import Seed, Settings, SettingsError


class ViewSettings(Settings):
    """The settings of `episodica view`."""

    source: Path | None = None
    """An experiment's TOML file, or a saved network. The default is the TEACH experiment."""
    patterns: Path | None = None
    """For a saved network, an Emergent pattern table."""
    items: Annotated[tuple[str, ...], Field(max_length=50)] = ()
    """Which pairs' trials are shown, by name (not a number of items), or which of the pattern table's rows.
    By default each stage's first."""
    branch: dict[str, str] = {}
    """Which branch to follow at each fork, by factor. By default the first."""
    size: Literal["small", "medium", "large", "paper"] | None = None
    """For an experiment, the network's size. TEACH is shown small by default."""
    seed: Seed | None = None
    """The experiment's seed. Its first subject is shown."""

    @property
    def saved(self) -> Path | None:
        """The source, if it is a saved network."""
        return self.source.expanduser() if self.source and self.source.suffix.lower() != ".toml" else None

    @model_validator(mode="after")
    def _all_apply(self) -> Self:
        for name in ("branch", "size", "seed") if self.saved else ("patterns",):
            if getattr(self, name) not in (None, {}):
                raise SettingsError(f"applies only to {'an experiment' if self.saved else 'a saved network'}.", [name])
        return self
