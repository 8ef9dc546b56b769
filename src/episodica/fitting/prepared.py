"""One person's data, in the form that each of several models takes them."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from episodica.fitting.contract import FittedModel


class Prepared:
    """A table that is made only if it is needed, and is prepared once in each way that is asked for."""

    def __init__(self, table: Callable[[], pd.DataFrame]) -> None:
        self.table = cache(table)
        self._forms: dict[object, Any] = {}

    def by(self, prepare: Callable[[pd.DataFrame], Any]) -> Any:
        """Return what `prepare` makes of the table."""
        if prepare not in self._forms:
            self._forms[prepare] = prepare(self.table())
        return self._forms[prepare]

    def simulated(self, model: FittedModel, parameters: Mapping[str, float], rng: np.random.Generator) -> "Prepared":
        """Return the same trials with the model's answers. Models that prepare alike take them without a table."""
        data = model.simulate(self.by(model.prepare), parameters, rng)
        answered = Prepared(lambda: model.tabulate(data, self.table()))
        answered._forms[model.prepare] = data
        return answered
