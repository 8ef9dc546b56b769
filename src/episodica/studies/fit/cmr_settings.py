"""The settings of `episodica fit` for free recall."""

from pydantic import Field

from episodica.recall.cmr.settings import CMRSettings


class FitRecallSettings(CMRSettings):
    """The settings of `episodica fit` for free recall."""

    shuffles: int = Field(200, ge=0, le=100_000)
    """Shuffles of a followed column, against which its slope is tested. 0 tests nothing."""
    full: bool = False
    """Add cross-validation by list."""
    folds: int = Field(5, ge=2, le=100)
    """Folds of lists for cross-validation."""
