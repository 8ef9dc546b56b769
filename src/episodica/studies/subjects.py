"""What the studies that simulate subjects share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.leabra import NetworkSpec
from episodica.stats.paired import TTest, one_sample_t


def subject_seed(seed: int, run: int) -> np.random.SeedSequence:
    """Return a subject's seed, which depends on nothing else: not on the conditions, the workers or the other runs."""
    return np.random.SeedSequence(seed, spawn_key=(run,))


def memory_for(network: NetworkSpec, copies: int = 1) -> float:
    """Return the most bytes that a worker needs for some copies of a network."""
    pairs = sum(network.layer(p.sender).size * network.layer(p.receiver).size for p in network.projections)
    return 3e8 + pairs * (10 + 4 * copies)


def stack(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(list(tables), ignore_index=True)


def t_tests(values: pd.Series, by: Sequence[str], mean: str = "effect") -> pd.DataFrame:
    """Return, for each cell of the index levels `by`, the mean with its interval and its test against 0."""
    rows: list[Mapping[str, Any]] = [
        dict(zip([*by, mean, *TTest._fields[1:]], [*cell, *one_sample_t(group.to_numpy())], strict=True))
        for cell, group in values.groupby(list(by), sort=False, dropna=False)
    ]
    return pd.DataFrame(rows).astype({"df": "Int64"})
