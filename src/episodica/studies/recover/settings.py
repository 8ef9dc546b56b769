"""The settings of `episodica recover`."""

from typing import Self

from pydantic import Field, model_validator

from episodica.associates.design import Design
from episodica.associates.settings import DataSettings, ItemFilter, LearningModelSettings
from episodica.settings import SettingsError


class RecoverSettings(DataSettings, LearningModelSettings):
    """The settings of `episodica recover`. Those for reading files apply when real data are given."""

    runs: int = Field(200, ge=5, le=99_999)
    """Simulated people per model."""
    design: Design = Design()
    """The planned experiment. Real data, if given, take its place."""
    parameters: dict[str, tuple[float, float]] = {}
    """The population's parameter ranges for model recovery and power, in place of typical or fitted values."""
    sample_sizes: tuple[int, ...] = (10, 20, 30, 40, 60, 80, 100, 150, 200)
    """Group sizes at which to give power."""
    smallest_effect: float = Field(0.05, gt=0, le=1)
    """The smallest testing effect of interest, as a proportion. Power is also given for this."""
    studies: int = Field(20, ge=2, le=10_000)
    """With `pool`, how many whole studies to simulate for each model."""
    group_size: int = Field(30, ge=3, le=1000)
    """With `pool`, the people in each of those studies."""
    item_filter: ItemFilter = "pretest_wrong"
    """The items in the testing effect."""

    @model_validator(mode="after")
    def _check_plan(self) -> Self:
        self.design.check_size(self.runs, "runs")
        if not self.sample_sizes or not all(2 <= size <= 100_000 for size in self.sample_sizes):
            raise SettingsError("should be numbers from 2 to 100,000.", ["sample_sizes"])
        return self

    def wanted_columns(self) -> tuple[str, ...]:
        return (*super().wanted_columns(), *self.model_columns())

    def default_models(self) -> tuple[str, ...]:
        return ("4", "5", "7", "8")
