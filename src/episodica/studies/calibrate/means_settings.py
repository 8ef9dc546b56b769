"""The settings of `episodica calibrate` for any study and a table of means."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from episodica.errors import InputError
from episodica.ranges import Ranges, values_at
from episodica.settings import Seed, SettingsError
from episodica.studies.points import Points


def claims(_: Any, given: Mapping[str, Any]) -> bool:
    """Tell whether the settings name a study or a design to calibrate."""
    return bool({"study", "design"} & {key.lower() for key in given})


class CalibrateMeansSettings(Points):
    """The settings of `episodica calibrate` with a study or a design."""

    ranges: Ranges = Field(min_length=1, max_length=20)
    """The settings to fit, by path, each with the range to search."""
    table: str | None = None
    """The study's table that the means are of. The default is the smallest that has their columns."""
    measure: str | None = None
    """The column of that table that they are of. The default is the study's main outcome."""
    points: int = Field(0, ge=0, le=10_000)
    """Settings tried in each round. The default is 10 for each parameter, and 10 more."""
    rounds: int = Field(4, ge=1, le=50)
    """Rounds that close in on the result, after the first survey of the ranges."""
    runs: int = Field(2, ge=1, le=1000)
    """Simulated subjects at each point."""
    check_runs: int = Field(50, ge=2, le=5000)
    """Simulated subjects, with a fresh seed, for the comparison before and after."""
    seed: Seed = 0
    """The seed of the search and of every simulated subject."""

    @model_validator(mode="after")
    def _can_be_searched(self) -> Self:
        if 0 < self.points < (least := 3 * (len(self.ranges) + 1)):
            raise SettingsError(f"should be at least {least} for {len(self.ranges)} parameters.", ["points"])
        for name in {"runs", "seed"} & {*self.ranges, *self.settings}:
            raise InputError(f"{name} belongs to the calibration. Give it above [settings] and [ranges].")
        self.at({})
        for end in (0, 1):
            try:
                self.at(values_at(self.ranges, [end] * len(self.ranges)))
            except InputError as error:
                raise SettingsError(f"at the end of a range, {error}", ["ranges"]) from None
        return self

    @property
    def per_round(self) -> int:
        return self.points or 10 * (len(self.ranges) + 1)
