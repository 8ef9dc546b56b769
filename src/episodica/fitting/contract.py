"""What a model gives in order to be fitted, compared and recovered."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from episodica.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Likelihood = Callable[["np.ndarray"], float]


class Parameter(NamedTuple):
    """A parameter's bounds, and what else is known of it. Equal bounds fix it."""

    low: float
    high: float
    typical: tuple[float, float] | None = None
    """The range that people usually have, from which simulated ones are drawn. By default the bounds."""
    stretch: float = 0
    """Above 0, the search looks more closely at low values. Between -1 and 0, at high ones."""
    switches_off: bool = False
    """Whether nothing else matters at its lower bound. A search that is stuck there looks again just above it."""
    levels_off: bool = False
    """Whether all high values may fit alike. The estimate is then always the upper bound."""
    held: float | None = None
    """Its value unless the user fixes it at another or frees it. Equal bounds, in contrast, belong to the model."""
    angle: bool = False
    """Whether to search it as the sine of an angle, because the likelihood may be infinitely steep at its top."""


class FittedModel(ABC):
    """A model of one person's answers. Subclass it, give it a `name` and `parameters`, and write its five methods."""

    name: str
    """The label in tables and figures."""
    description: str = ""
    """A few words for figures."""
    parameters: Mapping[str, Parameter | tuple[float, float]]
    """Each parameter's bounds, in the order in which the likelihood takes them."""

    @abstractmethod
    def prepare(self, table: pd.DataFrame) -> Any:
        """Return one person's rows as `data`, in whatever form the other methods want.

        It is called once for each table. Models that have the same static method here share the result.
        """

    @abstractmethod
    def units(self, data: Any) -> Sequence[Hashable]:
        """Return the labels of the parts of the data that can be held out, such as items or lists."""

    @abstractmethod
    def likelihood(self, data: Any, units: np.ndarray) -> Likelihood:
        """Return the function from an array of all the parameters to the log-likelihood of the `units` (a mask).

        Any Python function will do. If it is ``functools.partial(numba_function, ...)``, the search is compiled too.
        If it is a sum of one hill for each parameter, an attribute `peak` with their tops takes the search's place.
        It may have an attribute `with_gradient`, a function of ``(gradient, parameters)`` that also fills in the first
        array with the derivatives. That speeds up the search for many parameters.
        """

    @abstractmethod
    def simulate(self, data: Any, parameters: Mapping[str, float], rng: np.random.Generator) -> Any:
        """Return new `data`: the same trials, with answers drawn from the model."""

    @abstractmethod
    def tabulate(self, data: Any, table: pd.DataFrame) -> pd.DataFrame:
        """Return a copy of the `table` that was prepared, with the answers of the simulated `data`."""

    def complete(self, parameters: Mapping[str, float]) -> dict[str, float]:
        """Return the values to report. Override this to add those that follow from the parameters."""
        return dict(parameters)

    def unit_of(self, table: pd.DataFrame) -> pd.Series:
        """Return the label of each row's unit. Only a parameter that differs by condition needs this."""
        return table["cue"]

    @property
    def bounds(self) -> dict[str, Parameter]:
        """The parameters, checked. One that is held has equal bounds here."""
        bounds = {name: Parameter(*given) for name, given in self.parameters.items()}
        for name, one in bounds.items():
            if not (-math.inf < one.low <= one.high < math.inf and one.stretch > -1):
                raise InputError(f"model {self.name}: {name} needs finite bounds, lowest first, and a stretch over -1.")
            if one.held is not None:
                bounds[name] = one._replace(low=one.held, high=one.held)
        return bounds

    @property
    def free(self) -> list[str]:
        """The parameters that are fitted."""
        return [name for name, one in self.bounds.items() if one.low < one.high]

    def vector(self, parameters: Mapping[str, float]) -> list[float]:
        """Return named values in the likelihood's order. Those of fixed parameters are not needed."""
        try:
            return [float(parameters[name] if one.low < one.high else one.low) for name, one in self.bounds.items()]
        except KeyError as error:
            raise InputError(f"model {self.name} needs a value for {error.args[0]}.") from None
