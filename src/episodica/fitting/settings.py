"""The settings of fitting that hold for any model."""

from pydantic import Field

from episodica.settings import Seed, Settings


class FittingSettings(Settings):
    """How to fit the chosen models."""

    fixed: dict[str, float] = {}
    """Parameters to hold at given values, in every model that has them, as in k = 4."""
    free: tuple[str, ...] = ()
    """Parameters to fit although a model holds them by default."""
    effort: int = Field(1, ge=1, le=20)
    """Multiplies the search for each optimum. Raise it to check a model whose likelihood is rugged."""
    seed: Seed = 0
    """Seeds the search, the folds and any simulation."""
