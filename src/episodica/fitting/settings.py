"""The settings of fitting that hold for any model."""

from pydantic import Field

from episodica.settings import Seed, Settings


class FittingSettings(Settings):
    """How to fit the chosen models."""

    fixed: dict[str, float] = {}
    """Parameters to hold at given values, in every model that has them, as in k = 4."""
    free: tuple[str, ...] = ()
    """Parameters to fit although a model holds them by default."""
    vary: dict[str, str] = {}
    """Parameters that differ by condition, each with the column that gives the condition, as in k = "delay"."""
    pool: bool = False
    """Also estimate each group's distribution of parameters together with its people's values."""
    pool_by: tuple[str, ...] | None = None
    """The columns that put people into groups for `pool`. By default the study's factors between people, if any."""
    effort: int = Field(1, ge=1, le=20)
    """Multiplies the search for each optimum, and the draws of `pool`. Raise it to check a rugged likelihood."""
    seed: Seed = 0
    """Seeds the search, the folds and any simulation."""
