"""Testing a parameter's slope on a signal against shuffles of that signal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.fitting.conditions import Divided
from episodica.fitting.constraints import constrain
from episodica.fitting.contract import FittedModel
from episodica.fitting.estimates import fit
from episodica.fitting.search import climb_from
from episodica.recall.cmr.context import LIST_SLOPE
from episodica.recall.cmr.lists import Lists
from episodica.recall.cmr.parameters import OF_RECALLS, PARAMETERS, slope_name
from episodica.stats.paired import one_sample_t

FIRST_SLOPE = 0.05


def signed_gains(
    model: FittedModel, data: Any, parameter: str, shuffles: int, seed: int = 0, effort: int = 1
) -> FloatArray:
    """Return what freeing the parameter's slope gains, first with the real signal and then with each shuffle.

    A gain is sqrt(2 x the rise in log-likelihood), with the slope's sign. Real and shuffled signals get the same
    climbs, from the best fit without the slope, which depends on neither. So the test holds even if they stop short.
    """
    slope, rng = slope_name(parameter), np.random.default_rng(seed)
    without = fit(constrain([model], {slope: 0})[0], data, seed=seed, effort=effort)
    # A parameter at its bound puts a crease at a slope of 0, which would stop a climb there. So start on each side.
    starts = [np.array(model.vector(without.parameters | {slope: first})) for first in (-FIRST_SLOPE, FIRST_SLOPE)]
    bounds = list(model.bounds.values())
    person = data.data if isinstance(data, Divided) else data
    gains = np.empty(shuffles + 1)
    for draw in range(shuffles + 1):
        own = person._replace(lists=shuffled(person.lists, parameter, rng)) if draw else person
        own = data._replace(data=own) if isinstance(data, Divided) else own
        likelihood = model.likelihood(own, np.ones(len(person.labels), bool))
        end, value = max((climb_from(likelihood, bounds, start) for start in starts), key=lambda peak: peak[1])
        gains[draw] = np.sign(end[list(model.parameters).index(slope)]) * np.sqrt(2 * max(value - without.loglik, 0))
    return gains


def shuffled(lists: Lists, parameter: str, rng: np.random.Generator) -> Lists:
    """Return the lists with a parameter's signal moved between them, within each serial or output position."""
    index, signals = list(PARAMETERS).index(parameter), lists.signals.copy()
    of_lists = [LIST_SLOPE, index] in lists.places.tolist()
    of_recalls = parameter in OF_RECALLS and not of_lists
    if of_lists:
        signals[:, :, index] = rng.permutation(signals[:, :1, index])
    else:
        position, number = np.nonzero(
            np.arange(signals.shape[1])[:, None] < (lists.n_recalled if of_recalls else lists.length)
        )
        signals[number, position, index] = signals[
            number[np.argsort(position + rng.random(len(position)))], position, index
        ]
    if of_recalls:
        return lists._replace(signals=signals)
    by_list = {name: getattr(lists, name)[lists.kind] for name in ("cosines", "credited", "chain")}
    return lists._replace(signals=signals, kind=np.arange(len(signals)), course=np.arange(len(signals)), **by_list)


def shuffle_p(gains: FloatArray) -> float:
    """Return the two-sided p of the first of some `signed_gains`, or of their sums over people."""
    distance = np.abs(gains - gains.mean())
    return float(np.mean(distance >= distance[0] - 1e-6))


def slope_tables(
    gains: Mapping[tuple[str, str, str], FloatArray], fits: pd.DataFrame, follows: Mapping[str, str]
) -> dict[str, pd.DataFrame]:
    """Return each person's test and the group's, from the `signed_gains` of each participant, model and parameter."""
    fitted = fits.set_index(["participant", "model"])
    people = pd.DataFrame(
        [
            (person, model, name, follows[name], fitted.loc[(person, model), slope_name(name)], own[0], shuffle_p(own))
            for (person, model, name), own in gains.items()
        ],
        columns=["participant", "model", "parameter", "column", "slope", "z", "p"],
    )
    flat = [slope_name(name) in str(fitted.loc[(person, model), "flat"]).split() for person, model, name in gains]
    people["slope"] = people["slope"].mask(np.array(flat))  # any value would do, so it must not enter the mean
    rows = []
    for (model, name), own in people.groupby(["model", "parameter"], sort=False):
        summed = np.sum([gains[person, str(model), str(name)] for person in own["participant"]], axis=0)
        rows.append(
            (model, name, follows[str(name)], own["slope"].count(), *one_sample_t(own["slope"])[:3], shuffle_p(summed))
        )
    columns = ["model", "parameter", "column", "n", "slope", "ci_low", "ci_high", "p"]
    return {"slopes": people, "slope_tests": pd.DataFrame(rows, columns=columns)}
