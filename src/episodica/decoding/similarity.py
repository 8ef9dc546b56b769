"""Encoding-retrieval similarity: is a retrieval more like its own item's study than like the others of its list?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.decoding.data import Retrieval
from episodica.decoding.design import smooth_terms
from episodica.decoding.retrieval import all_spoken, item_keys, studied_rows
from episodica.decoding.speech import TYPICAL_GAP_SECONDS
from episodica.decoding.trials import centred, standardise
from episodica.stats.permutation import family_p

_MIN_FEATURES = 3  # the correlation of two values is always 1 or -1
_ECHO_LAGS = (-2, -1, 1, 2)


@dataclass(frozen=True)
class Pairs:
    """Each retrieval beside each item of its list that has not been said yet."""

    table: pd.DataFrame
    """The columns retrieval and study (rows of their tables), list, and lag (study position less that retrieved)."""
    confounds: FloatArray
    """Shape (pair, confound), centred within each retrieval."""


def pair_trials(study: pd.DataFrame, retrieval: Retrieval) -> Pairs:
    """Return the pairs, with what else could make them alike: time between them, position, and earlier words' echo."""
    table, keys = retrieval.trials.table, item_keys(study).reset_index(drop=True)
    lists = keys.groupby(["session", "list"], sort=False)
    position = pd.to_numeric(study["position"]).to_numpy(float) if "position" in study else lists.cumcount().to_numpy()
    items = pd.DataFrame({"study": keys.index, "list": lists.ngroup(), "position": position})
    spoken, decoded = all_spoken(retrieval)
    spoken["study"] = studied_rows(study, spoken)
    spoken["position"] = items["position"].reindex(spoken["study"]).to_numpy()
    periods = spoken.groupby(["session", "list"], sort=False)
    said = spoken[["position", "response_time"]].assign(
        turn=periods.cumcount(),
        list=items["list"].reindex(spoken["study"]).to_numpy(),
        last=periods["position"].shift(),
        before_last=periods["position"].shift(2),
        gap=periods["response_time"].diff(),
    )
    said = said.iloc[decoded].assign(retrieval=np.arange(len(table))).rename(columns={"position": "own"})
    items["said_at"] = periods.cumcount().groupby(spoken["study"]).min().reindex(items["study"]).to_numpy()
    pairs = said.dropna(subset="list").merge(items, on="list")
    pairs = pairs[~(pairs["said_at"] < pairs["turn"])].assign(lag=lambda own: own["position"] - own["own"])
    pairs = pairs[pairs["lag"].eq(0).groupby(pairs["retrieval"]).transform("any")].reset_index(drop=True)
    if pairs.empty:
        return Pairs(pairs, np.empty((0, 0)))

    place, recent = pairs["position"] - position.mean(), np.exp(-pairs["gap"] / TYPICAL_GAP_SECONDS)
    terms = [*smooth_terms(pairs["position"]).T, pairs["said_at"].notna()]
    terms += [place * pairs["turn"], place * (pairs["turn"] == 0), place * pairs["response_time"]]
    if "time_s" in study and "time_s" in table:
        between = table["time_s"].to_numpy(float)[pairs["retrieval"]] - study["time_s"].to_numpy(float)[pairs["study"]]
        between = np.abs(between) + 1
        terms += [between, np.sqrt(between), np.log(between), 1 / between]
    for earlier in ("last", "before_last"):
        distance = pairs["position"] - pairs[earlier]
        echo = [distance.abs(), place * (pairs[earlier] - position.mean()), *(distance == lag for lag in _ECHO_LAGS)]
        if "category" in study:
            category = pd.Series(pd.factorize(study["category"])[0], [items["list"], items["position"]])
            category = category[~category.index.duplicated()]
            own, theirs = (category.reindex(pairs.set_index(["list", name]).index) for name in ("position", earlier))
            echo.append(pd.Series(own.to_numpy() == theirs.to_numpy()))
        terms += echo + [term * recent for term in echo if earlier == "last"]
    confounds = np.nan_to_num(np.column_stack([np.asarray(term, float) for term in terms]))
    return Pairs(pairs[["retrieval", "study", "list", "lag"]], centred(confounds, pairs["retrieval"].to_numpy()))


def similarity(
    at_study: np.ndarray, at_test: np.ndarray, pairs: Pairs, permutations: int, max_lag: int, rng: np.random.Generator
) -> tuple[dict[str, float], pd.DataFrame] | None:
    """Return the same item's lead over the others, in Fisher's z, and similarity by lag. None if it cannot be told.

    The activity has the shape (trial, feature). The p value is one-sided, from flipping the signs of whole lists.
    """
    table, confounds = pairs.table, pairs.confounds
    if table.empty or at_study.shape[1] < _MIN_FEATURES:
        return None
    retrievals = table["retrieval"].to_numpy()
    r = np.einsum("pf,pf->p", _unit(at_study)[table["study"]], _unit(at_test)[retrievals])
    z, is_same = np.arctanh(r.clip(-0.999, 0.999)), (table["lag"] == 0).to_numpy()
    both = centred(np.column_stack([z, is_same]), retrievals)
    explained = confounds @ np.linalg.lstsq(confounds, both, rcond=1e-9)[0]
    residual, same = (both - explained).T
    if same @ same < 1e-6:
        return None
    by_list = pd.Series(residual * same / (same @ same)).groupby(table["list"]).sum().to_numpy()
    signs = np.vstack([np.ones(len(by_list)), rng.choice([-1, 1], size=(permutations, len(by_list)))])
    lead = by_list.sum()
    adjusted = z - (explained[:, 0] - lead * explained[:, 1])
    summary = {
        "same": z[is_same].mean(),
        "other": z[~is_same].mean(),
        "difference": lead,
        "p_permutation": family_p((signs @ by_list)[:, None])[0] if permutations else np.nan,
        "n_trials": int(is_same.sum()),
    }
    near = table.assign(similarity=centred(adjusted, retrievals))[table["lag"].abs() <= max_lag]
    lags = near.groupby(near["lag"].astype(int))["similarity"].agg(similarity="mean", n_pairs="size")
    return summary, lags.reset_index()


def _unit(activity: np.ndarray) -> FloatArray:
    """Return rows whose dot products are correlations over z-scored features."""
    scores = standardise(activity[..., None])[..., 0].astype(float)
    scores -= scores.mean(axis=1, keepdims=True)
    return scores / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-12)
