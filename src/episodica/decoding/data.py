"""What the analyses take: activity around each trial, with a table of the trials. It may come from any source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from episodica.arrays import Float32Array, IndexArray
from episodica.errors import InputError

VOLTAGE = "voltage"


@dataclass(frozen=True, init=False)
class Trials:
    """Activity around each trial, in the order in which the trials happened.

    Parameters
    ----------
    activity : array of shape (n_trials, n_times, n_sites, n_features)
        The last axis may be left out if there is one feature.
    table
        One row for each trial, with any columns.
    times_ms : array of shape (n_times,)
    sites, features
        Their names. By default they are numbered, but a single feature is taken for voltage.
    places : array of shape (n_sites, 3)
        Where the sites are (right, front, up), for the figures. NaN where that is not known.
    """

    activity: Float32Array
    table: pd.DataFrame
    times_ms: np.ndarray
    sites: tuple[str, ...]
    features: tuple[str, ...]
    places: np.ndarray

    def __init__(
        self,
        activity: ArrayLike,
        table: pd.DataFrame,
        times_ms: ArrayLike,
        sites: Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        places: ArrayLike | None = None,
    ) -> None:
        values, times = np.asarray(activity, np.float32), np.asarray(times_ms, float).reshape(-1)
        values = values[..., None] if values.ndim == 3 else values
        if values.ndim != 4 or values.shape[:2] != (len(table), len(times)) or not all(values.shape[1:]):
            raise InputError(
                f"the activity has the shape {np.shape(activity)}, but the table and the times call for "
                f"({len(table)} trials, {len(times)} times, sites, features)."
            )
        if not np.isfinite(values).all():
            raise InputError("the activity has values that are not finite numbers. Leave those trials or sites out.")
        if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
            raise InputError("the times must rise from each to the next.")
        n_sites, n_features = values.shape[2:]
        sites = numbered(n_sites) if sites is None else tuple(map(str, sites))
        if features is None:
            features = (VOLTAGE,) if n_features == 1 else numbered(n_features)
        where = np.full((n_sites, 3), np.nan) if places is None else np.asarray(places, float)
        if (len(sites), len(features), where.shape) != (n_sites, n_features, (n_sites, 3)):
            raise InputError(f"the names and places do not fit activity with {n_sites} sites of {n_features} features.")
        vars(self).update(
            activity=values, table=table, times_ms=times, sites=sites, features=tuple(features), places=where
        )

    def only(self, rows: ArrayLike) -> Self:
        """Return the trials with these indices, or those that a mask marks."""
        chosen = np.arange(len(self.table))[np.asarray(rows)]
        if np.array_equal(chosen, np.arange(len(self.table))):
            return self
        return replace(self, activity=self.activity[chosen], table=self.table.iloc[chosen])

    def series(self, sites: IndexArray) -> Float32Array:
        """Return all the features of these sites, shape (time, trial, site × feature)."""
        by_time = self.activity.swapaxes(0, 1).take(sites, axis=2)
        return by_time.reshape(*by_time.shape[:2], len(sites) * len(self.features))


@dataclass(frozen=True)
class Voltage:
    """Epochs as they were recorded. `run_decode` screens them for artefacts, and can take their power."""

    values: ArrayLike
    """Shape (epoch, channel, time), as in MNE."""
    table: pd.DataFrame
    """One row for each epoch, with any columns."""
    times_ms: ArrayLike
    """Evenly spaced."""
    channels: Sequence[str] | None = None
    places: ArrayLike | None = None
    """Shape (channel, 3): right, front and up."""


@dataclass(frozen=True)
class Retrieval:
    """The trials of a memory test. Their session, list and item say which study trial each belongs to."""

    trials: Trials
    spoken: pd.DataFrame | None = None
    """Every word said in free recall, in order, with session, list, item and response_time. Its index includes that of
    the trials' table. By default the trials are all that was said."""
    cued: bool = False
    """Whether the experimenter chose the order, so that an answer does not depend on the one before."""


def numbered(count: int) -> tuple[str, ...]:
    """Return names for things that have none."""
    return tuple(str(number + 1) for number in range(count))
