"""The settings of `episodica sweep`."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from episodica.errors import InputError
from episodica.ranges import Ranges
from episodica.settings import Runs, Seed, Settings, SettingsError, flatten, merge
from episodica.studies.points import Points

MAX_POINTS = 10_000


class SweepSettings(Points):
    """A sweep. With both a grid and a random sample, every cell of the grid gets the same sample."""

    grid: dict[str, list[Any]] = Field(default_factory=dict)
    """The values of each setting. Every combination is run."""
    random: Ranges = Field(default_factory=dict)
    """The range of each setting that is drawn at random."""
    samples: int = Field(20, ge=1, le=MAX_POINTS)
    """How many random draws to run."""
    runs: Runs | None = None
    """Simulated subjects at each point, in place of the number in [settings]."""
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

    _planned: list[Settings]

    @field_validator("grid", mode="before")
    @classmethod
    def _dotted(cls, given: Any) -> Any:
        return flatten(given) if isinstance(given, Mapping) else given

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
        for name in self.grid.keys() & self.random.keys() | {*self.grid, *self.random} & flatten(self.fixed).keys():
            raise InputError(f"{name} is given twice among [settings], [grid] and [random].")
        runs = {} if self.runs is None else {"runs": self.runs}
        self._planned = [self.at(runs | point, seed=self.seed) for point in self.points()]
        return self

    @property
    def fixed(self) -> dict[str, Any]:
        """The study's settings that are the same at every point."""
        return merge(self.settings, {} if self.runs is None else {"runs": self.runs})

    @property
    def planned(self) -> list[Settings]:
        """The study's settings at each point, all checked."""
        return self._planned

    def points(self) -> list[dict[str, Any]]:
        """Return the varied settings at each point. More samples leave the earlier ones as they were."""
        import numpy as np

        names = sorted(self.random)
        quantiles = np.random.default_rng(self.seed or 0).random((self.samples if names else 1, len(names)))
        draws = [
            {name: self.random[name].at(q) for name, q in zip(names, row, strict=True)} for row in quantiles.tolist()
        ]
        cells = [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())]
        return [cell | draw for draw in draws for cell in cells]
