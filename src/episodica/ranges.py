"""The range of a setting, from which a sweep draws and within which a calibration searches."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from episodica.errors import InputError
from episodica.settings import Settings, SettingsError, flatten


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
