"""The range of a setting, from which a sweep or a subject draws, and within which a calibration searches."""

import math
from collections.abc import Iterable, Mapping
from statistics import NormalDist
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


class Distribution(Range):
    """How a setting differs between subjects: uniformly over its range, or normally and cut off at its ends."""

    mean: float | None = None
    """The centre of a normal distribution. On a log scale it is the median."""
    sd: float | None = Field(None, ge=0)
    """Its standard deviation. On a log scale it is that of the natural logarithm."""

    @model_validator(mode="after")
    def _is_normal_or_uniform(self) -> Self:
        if (self.mean is None) != (self.sd is None) or not (self.mean is None or self.low <= self.mean <= self.high):
            raise InputError("a normal distribution needs both an sd and a mean, which lies from low to high.")
        return self

    def drawn(self, quantile: float) -> float:
        """Return the value below which that share of subjects falls."""
        if self.mean is None:
            return self.at(quantile)
        value = self.mean
        if self.sd:
            scale, back = (math.log, math.exp) if self.log else (float, float)
            normal = NormalDist(scale(self.mean), self.sd)
            low, high = normal.cdf(scale(self.low)), normal.cdf(scale(self.high))
            value = min(max(back(normal.inv_cdf(low + (high - low) * quantile)), self.low), self.high)
        return round(value) if self.integer else value

    def __str__(self) -> str:
        shape = "uniform" if self.mean is None else f"normal with mean {self.mean:g} and SD {self.sd:g}"
        return f"{shape}, from {self.low:g} to {self.high:g}{' on a log scale' * self.log}"


def values_at(ranges: Mapping[str, Range], point: Iterable[float]) -> dict[str, float]:
    """Return the settings at a point of the unit cube, to five digits."""
    exact = {name: bounds.at(float(at)) for (name, bounds), at in zip(ranges.items(), point, strict=True)}
    return {name: value if isinstance(value, int) else float(f"{value:.5g}") for name, value in exact.items()}


def _dotted_ranges(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    ranges: dict[str, Any] = {}
    for key, value in flatten(given).items():
        name, _, end = key.rpartition(".")
        if isinstance(value, Range):
            ranges[key] = dict(value)
        elif not name or isinstance(value, list):
            raise SettingsError(
                "should be a range, such as { low = 0, high = 1 }. A sweep's lists go in [grid].", [key]
            )
        else:
            ranges.setdefault(name, {})[end] = value
    return ranges


Ranges = Annotated[dict[str, Range], BeforeValidator(_dotted_ranges)]
Distributions = Annotated[dict[str, Distribution], BeforeValidator(_dotted_ranges)]
