"""The settings of `episodica recover` for free recall."""

from pydantic import Field

from episodica.recall.cmr.settings import CMRSettings


class RecoverRecallSettings(CMRSettings):
    """The settings of `episodica recover` for free recall. Those for reading files apply when real data are given."""

    runs: int = Field(20, ge=5, le=99_999)
    """Simulated people per model."""
    lists: int = Field(25, ge=1, le=1000)
    """For CMR without data: how many lists each person gets, of 12 words from 3 categories."""
    parameters: dict[str, tuple[float, float]] = {}
    """The population's parameter ranges, in place of typical or fitted values."""
    studies: int = Field(20, ge=2, le=10_000)
    """With `pool`, how many whole studies to simulate for each model."""
    group_size: int = Field(30, ge=3, le=1000)
    """With `pool`, the people in each of those studies."""
