"""Comparing models that were fitted to each person separately."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from scipy import special


def compare(fits: pd.DataFrame, models: Sequence[str] = ()) -> pd.DataFrame:
    """Return each model's mean wAIC, summed AIC, wins and group-level probabilities, among `models` or among all.

    `fits` has a row per `participant` and `model`, with `aic` and maybe `cv_loglik`.
    """
    aic = side_by_side(fits, "aic", models)
    weights = pd.DataFrame(akaike_weights(aic.to_numpy()), columns=aic.columns)
    table = pd.DataFrame({"model": aic.columns, "n": len(aic)}, index=aic.columns).assign(
        mean_waic=weights.mean(),
        se_waic=weights.sem(),
        summed_aic=aic.sum(),
        delta_aic=aic.sum() - aic.sum().min(),
        n_best=wins(aic.to_numpy()).sum(axis=0),
        **asdict(select_group_model(-aic.to_numpy() / 2)),
    )
    if "cv_loglik" in fits:
        held_out = side_by_side(fits, "cv_loglik", models)
        behind = held_out.sub(held_out[held_out.sum().idxmax()], axis=0)
        table = table.assign(cv_loglik=held_out.sum(), cv_delta=behind.sum(), cv_delta_se=behind.sem() * len(aic))
    return table.reset_index(drop=True)


def side_by_side(fits: pd.DataFrame, value: str, models: Sequence[str] = ()) -> pd.DataFrame:
    """Return a column of `fits` with a row per participant and a column per model."""
    return fits.pivot(index="participant", columns="model", values=value)[list(models or fits["model"].unique())]


def wins(aic: np.ndarray) -> np.ndarray:
    """Return 1 for each row's best model and 0 for the others. Models that tie share the 1."""
    best = aic - aic.min(axis=1, keepdims=True) < 1e-6
    return best / best.sum(axis=1, keepdims=True)


def akaike_weights(aic: np.ndarray) -> np.ndarray:
    """Return each model's share of exp(-AIC / 2) along the last axis. It depends on which models are compared."""
    return special.softmax(-np.asarray(aic, dtype=float) / 2, axis=-1)


@dataclass(frozen=True)
class GroupSelection:
    """Random-effects Bayesian model selection. Each array has one value per model."""

    frequency: np.ndarray
    """The expected share of the population that the model describes."""
    exceedance: np.ndarray
    """The probability that the model is more frequent than any other."""
    protected_exceedance: np.ndarray
    """The same, allowing that all models may be equally frequent."""
    omnibus_risk: float
    """The posterior probability that they are."""


def select_group_model(log_evidence: np.ndarray, prior: float = 1.0) -> GroupSelection:
    """Infer how frequent each model is from `log_evidence`, shape (person, model), under a Dirichlet(`prior`).

    This is the variational scheme of Stephan et al. (2009), protected as by Rigoux et al. (2014).
    """
    evidence = log_evidence - log_evidence.max(axis=1, keepdims=True)
    n_models = evidence.shape[1]
    counts = np.full(n_models, prior)
    for _ in range(100_000):
        assignment = special.softmax(evidence + special.digamma(counts), axis=1)
        previous, counts = counts, prior + assignment.sum(axis=0)
        if np.abs(counts - previous).max() < 1e-9:
            break

    # With the counts at their update, the terms in E[log frequency] cancel from the free energy.
    free_energy = (
        (assignment * evidence + special.entr(assignment)).sum()
        + _log_beta(counts)
        - _log_beta(np.full(n_models, prior))
    )
    equal_frequencies = (special.logsumexp(evidence, axis=1) - np.log(n_models)).sum()
    risk = float(special.expit(equal_frequencies - free_energy))
    exceedance = _exceedance(counts)
    return GroupSelection(counts / counts.sum(), exceedance, (1 - risk) * exceedance + risk / n_models, risk)


def _log_beta(counts: np.ndarray) -> float:
    return float(special.gammaln(counts).sum() - special.gammaln(counts.sum()))


def _exceedance(counts: np.ndarray) -> np.ndarray:
    """A Dirichlet is normalised gammas, so integrate the chance that all others lie below each one's quantiles."""
    nodes, weights = np.polynomial.legendre.leggauss(200)
    quantiles = special.gammaincinv(counts[:, None], (nodes + 1) / 2)
    below = special.gammainc(counts[:, None, None], quantiles)
    below[np.diag_indices(len(counts))] = 1
    exceedance = below.prod(axis=0) @ weights
    return exceedance / exceedance.sum()
