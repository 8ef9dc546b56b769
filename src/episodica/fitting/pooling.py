"""Pooling: a group's distribution of parameters, estimated together with each person's values."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from episodica.errors import InputError
from episodica.fitting.conditions import ByCondition, labels
from episodica.fitting.contract import FittedModel
from episodica.fitting.sampling import sample
from episodica.runs import Run
from episodica.settings import SettingsError
from episodica.stats.levels import levels_of

CHAINS, DRAWS = 2, 1000
SETTLED = 1.1
"""Chains agree well enough if their split R-hat is below this."""
FEWEST_PEOPLE = 3
_SUMMARY = ["estimate", "ci_low", "ci_high"]
_COLUMNS = {
    "pooled_fits": ["participant", "model", "group", "parameter", *_SUMMARY],
    "group_means": ["model", "group", "parameter", "n", *_SUMMARY, "sd", "r_hat"],
    "group_differences": ["model", "group", "parameter", *_SUMMARY, "p"],
}


class Pooled(NamedTuple):
    """A group's pooled fit, with the model's free parameters along each last axis."""

    means: np.ndarray
    """(draw, parameter): draws of the population's mean."""
    sd: np.ndarray
    """The population's standard deviation."""
    people: np.ndarray
    """(3, person, parameter): each person's estimate, and the ends of its 95% interval."""
    r_hat: np.ndarray


@np.errstate(all="ignore")
def pool(
    model: FittedModel,
    data: Sequence[Any],
    starts: Sequence[Mapping[str, float]],
    units: Sequence[np.ndarray | None] | None = None,
    *,
    seed: int | Sequence[int] = 0,
    effort: int = 1,
) -> Pooled:
    """Return the pooled fit to each person's prepared `data`, or to masks of their `units`.

    `starts` are the parameters of their independent fits. `effort` multiplies the draws.
    """
    masks = [
        np.ones(len(model.units(own)), bool) if mask is None else mask
        for own, mask in zip(data, units or [None] * len(data), strict=True)
    ]
    bounds, free = model.bounds, model.free
    low, high = np.array([bounds[name][:2] for name in free], float).T
    shares = (np.array([[start[name] for name in free] for start in starts]) - low) / (high - low)
    likelihoods = [model.likelihood(own, mask) for own, mask in zip(data, masks, strict=True)]
    start, rng = special.ndtri(shares.clip(0.01, 0.99)), np.random.default_rng(seed)
    draws = sample(likelihoods, list(bounds.values()), start, rng, chains=CHAINS, draws=DRAWS * effort)
    if not np.isfinite(draws.loglik).all():
        raise InputError(f"model {model.name} cannot be pooled: someone's likelihood is zero inside its bounds.")

    def natural(z: np.ndarray) -> np.ndarray:
        return low + (high - low) * special.ndtr(z)

    means = natural(draws.centre / np.sqrt(1 + draws.spread**2))
    quantiles = special.ndtri((np.arange(100) + 0.5) / 100)[:, None, None, None]
    sd = natural(draws.centre[:, ::10] + quantiles * draws.spread[:, ::10]).std(axis=0).mean(axis=(0, 1))
    return Pooled(np.concatenate(means), sd, summarise(np.concatenate(natural(draws.people))), _r_hat(means))


def summarise(draws: np.ndarray) -> np.ndarray:
    """Return the mean and the central 95% interval of draws along the first axis."""
    return np.array([draws.mean(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)])


def _r_hat(chains: np.ndarray) -> np.ndarray:
    """Gelman and Rubin's ratio, over the halves of the chains."""
    halves = chains.reshape(2 * len(chains), -1, chains.shape[-1])
    return np.sqrt(1 + halves.mean(axis=1).var(axis=0, ddof=1) / halves.var(axis=1).mean(axis=0))


def groups_of(people: Mapping[str, pd.DataFrame], columns: Sequence[str]) -> dict[str, list[str]]:
    """Return the people in each combination of `columns`, which must each have one value for a person."""
    groups: dict[str, list[str]] = {}
    for person, table in people.items():
        found = [labels(table, column, "pool_by").dropna().unique() for column in columns]
        for column, values in zip(columns, found, strict=True):
            if len(values) != 1:
                raise SettingsError(
                    f"{person} has {len(values)} values of {column}, and a group needs one. For conditions within a "
                    "person, use vary.",
                    ["pool_by"],
                )
        groups.setdefault(", ".join(values[0] for values in found) or "all", []).append(person)
    for group, members in groups.items():
        if len(members) < FEWEST_PEOPLE:
            raise InputError(f'pooling needs {FEWEST_PEOPLE} people in each group, and "{group}" has {len(members)}.')
    return {group: groups[group] for group in levels_of(pd.Series(list(groups)))}


def pool_people(
    run: Run,
    models: Sequence[FittedModel],
    people: Mapping[str, pd.DataFrame],
    fits: pd.DataFrame,
    groups: Mapping[str, Sequence[str]],
    *,
    only: Mapping[str, Sequence[Any]] | None = None,
    seed: int = 0,
    effort: int = 1,
) -> dict[str, pd.DataFrame]:
    """Return `pooled_fits`, `group_means` and `group_differences`, from a task for each model and group.

    `fits` are the independent ones. `only` gives the labels of each person's units to use, if not all.
    """
    models = [model for model in models if model.free]
    starts = fits.set_index(["model", "participant"])
    tasks = {
        (model.name, group): (
            model,
            [people[person] for person in members],
            starts.loc[model.name].loc[list(members), model.free].to_dict("records"),
            only and [only[person] for person in members],
            [seed, *f"{model.name} {group}".encode()],
            effort,
        )
        for model in models
        for group, members in groups.items()
    }
    done = run.map(_pool_group, tasks, seconds=0.05 * effort * len(people) / len(groups), label="pooling")
    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _COLUMNS}
    for model in models:
        pooled = {group: Pooled(**done[model.name, group]) for group in groups if (model.name, group) in done}
        for group, one in pooled.items():
            for j, name in enumerate(model.free):
                mean = (*summarise(one.means[:, j]), one.sd[j], one.r_hat[j])
                rows["group_means"].append((model.name, group, name, len(groups[group]), *mean))
                rows["pooled_fits"] += [
                    (person, model.name, group, name, *one.people[:, i, j]) for i, person in enumerate(groups[group])
                ]
        rows["group_differences"] += [(model.name, *row) for row in _differences(model, pooled)]
    return {name: pd.DataFrame(rows[name], columns=columns) for name, columns in _COLUMNS.items()}


def _pool_group(
    model: FittedModel, tables: list[pd.DataFrame], starts: Any, only: Any, seed: list[int], effort: int
) -> dict[str, np.ndarray]:
    data = [model.prepare(table) for table in tables]
    units = only and [pd.Index(model.units(own)).isin(wanted) for own, wanted in zip(data, only, strict=True)]
    return pool(model, data, starts, units, seed=seed, effort=effort)._asdict()


def _differences(model: FittedModel, pooled: Mapping[str, Pooled]) -> list[tuple[Any, ...]]:
    """Return each parameter's difference between groups and, if it follows a condition, between conditions."""
    means = {group: dict(zip(model.free, one.means.T, strict=True)) for group, one in pooled.items()}
    differences = [
        (f"{second} - {first}", name, means[second][name] - means[first][name])
        for first, second in combinations(means, 2)
        for name in model.free
    ]
    differences += [
        (group, f"{second} - {first}", own[second] - own[first])
        for group, own in means.items()
        for second, first in (model.pairs if isinstance(model, ByCondition) else [])
        if first in own and second in own
    ]
    return [(group, name, *summarise(draws), two_tailed(draws)) for group, name, draws in differences]


def two_tailed(draws: np.ndarray) -> float:
    """Return twice the share of draws on the rarer side of zero, which is never quite 0."""
    return min(2 * (min((draws > 0).sum(), (draws < 0).sum()) + 1) / (len(draws) + 1), 1.0)
