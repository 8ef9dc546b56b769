"""The settings of `episodica sweep`, and the ranges that `calibrate` searches too."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from episodica.errors import InputError
from episodica.settings import Seed, Settings, SettingsError, flatten, merge
from episodica.studies import study_name

MAX_POINTS = 10_000


class Range(Settings):
    """The interval from which one setting is drawn."""

    low: float = Field(ge=-1e15)
    """The least value."""
    high: float = Field(le=1e15)
    """The greatest value."""
    log: bool = False
    """Draw the logarithm uniformly, in place of the value."""
    integer: bool = False
    """Draw whole numbers."""

    @model_validator(mode="after")
    def _is_an_interval(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise InputError("low must be less than high, and above 0 for a log scale.")
        if self.integer and not (self.low.is_integer() and self.high.is_integer()):
            raise InputError("low and high must be whole numbers, since integer is true.")
        return self

    def at(self, quantile: float) -> float:
        """Return the value below which that share of draws falls."""
        low, high = self.low, self.high + self.integer
        value = low * (high / low) ** quantile if self.log else low + (high - low) * quantile
        return int(min(math.floor(value), self.high)) if self.integer else value


def _dotted_ranges(given: Any) -> Any:
    if not isinstance(given, Mapping) or any(isinstance(value, Range) for value in given.values()):
        return given
    ranges: dict[str, Any] = {}
    for key, value in flatten(given).items():
        name, _, end = key.rpartition(".")
        if not name or isinstance(value, list):
            raise SettingsError("should be a range, such as { low = 0, high = 1 }. Lists go in [grid].", [key])
        ranges.setdefault(name, {})[end] = value
    return ranges


Ranges = Annotated[dict[str, Range], BeforeValidator(_dotted_ranges)]


class SweepSettings(Settings):
    """A sweep. With both a grid and a random sample, every cell of the grid gets the same sample."""

    study: str
    """The study to run, named as its command is."""
    inputs: tuple[Path, ...] = ()
    """The files or folders that the study reads, relative to the sweep file."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The study's settings that stay fixed."""
    grid: dict[str, list[Any]] = Field(default_factory=dict)
    """The values of each setting. Every combination is run."""
    random: Ranges = Field(default_factory=dict)
    """The range of each setting that is drawn at random."""
    samples: int = Field(20, ge=1, le=MAX_POINTS)
    """How many random draws to run."""
    seed: Seed | None = None
    """The seed of the draws, and of the study at every point."""
    table: str | None = None
    """Which of the study's tables to gather. The default is one that has the measure, with intervals if possible."""
    measure: str | None = None
    """The column to plot. The default is the study's main outcome."""
    where: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """Plot only the rows with these values."""
    by: tuple[str, ...] | None = None
    """The columns whose values get a figure each. The default is the text columns with few values."""

    @field_validator("study")
    @classmethod
    def _is_a_study(cls, given: str) -> str:
        if study_name(given) == "sweep":
            raise InputError("a sweep cannot sweep itself.")
        return study_name(given)

    @field_validator("grid", "settings", mode="before")
    @classmethod
    def _dotted(cls, given: Any, info: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return flatten(given) if info.field_name == "grid" else merge(given)

    @model_validator(mode="after")
    def _has_points(self) -> Self:
        if not (self.grid or self.random):
            raise InputError("nothing is varied. Add a [grid] or a [random] section.")
        count = math.prod(map(len, self.grid.values())) * (self.samples if self.random else 1)
        if count > MAX_POINTS:
            many = f"{count:,}" if count < 1e18 else "too many"
            raise InputError(f"this sweep has {many} points, and the limit is {MAX_POINTS:,}. Try a random sample.")
        for name, values in self.grid.items():
            if not values or len(set(map(repr, values))) < len(values):
                raise SettingsError("needs one value or more, each given once.", ["grid", name])
        for name in self.grid.keys() & self.random.keys() | self.varied_and_fixed():
            raise InputError(f"{name} is given twice among [settings], [grid] and [random].")
        return self

    def varied_and_fixed(self) -> set[str]:
        """Return the settings that are both."""
        return {*self.grid, *self.random} & flatten(self.settings).keys()

    def points(self) -> list[dict[str, Any]]:
        """Return the varied settings at each point. More samples leave the earlier ones as they were."""
        names = sorted(self.random)
        quantiles = np.random.default_rng(self.seed or 0).random((self.samples if names else 1, len(names)))
        draws = [
            {name: self.random[name].at(q) for name, q in zip(names, row, strict=True)} for row in quantiles.tolist()
        ]
        cells = [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())]
        return [cell | draw for draw in draws for cell in cells]
