"""Simulate from each model and fit the result: can a design tell parameters and models apart, and with what power?"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from episodica.associates.learner import Learner
from episodica.associates.models import Model
from episodica.associates.person import Person
from episodica.associates.synthetic import TYPICAL, draw_parameters
from episodica.studies.recover.settings import RecoverSettings

RESAMPLED_GROUPS = 2000
SIGNIFICANCE = 0.05


def recover_one(
    settings: RecoverSettings, models: list[Model], number: int, person: Person, contrast: np.ndarray, real: bool
) -> dict[str, list[dict[str, Any]]]:
    """Give one person's early trials new final choices from each model, twice, and fit them.

    Parameter recovery draws over the whole bounds, as the paper does. Model recovery and power draw from a
    plausible population instead: a `real` person's own fit, or else typical ranges.
    """
    learners = [Learner(model, person) for model in models]
    search: dict[str, Any] = {"seed": settings.seed, "effort": settings.effort}
    item, answered = person.finals[:, 0], person.finals[:, 2] >= 0
    weights = np.where(answered, contrast[item] / np.maximum(np.bincount(item, answered), 1)[item], 0)
    has_effect = contrast.min() < 0 < contrast.max()
    parameters, simulations = [], []
    for learner in learners:
        model = learner.model
        # Seeded by name, so that a model's draws do not depend on which others are listed.
        rng = np.random.default_rng([settings.seed, number, 2, *model.name.encode()])
        true = draw_parameters(model, {}, rng)
        fit = learner.fit(person.picks(choices=np.where(answered, learner.simulate(true, rng), -1)), **search)
        parameters += [
            {
                "run": number,
                "model": model.name,
                "parameter": name,
                "true": value,
                "recovered": fit.parameters[name],
            }
            for name, value in true.items()
        ]

        usual = {name: (value, value) for name, value in learner.fit(**search).parameters.items()} if real else TYPICAL
        choices = learner.simulate(draw_parameters(model, usual | settings.parameters, rng), rng)
        picks = person.picks(choices=np.where(answered, choices, -1))
        effect = float(weights @ (choices == 0)) if has_effect else np.nan
        simulations += [
            {"run": number, "generated_by": model.name, "testing_effect": effect, "fitted": other.model.name}
            | {"aic": 2 * len(other.model.free) - 2 * other.fit(picks, **search).loglik}
            for other in learners
        ]
    return {"parameters": parameters, "simulations": simulations}


def parameter_recovery(parameters: pd.DataFrame) -> pd.DataFrame:
    """Return the correlation, bias and root-mean-square error of each recovered parameter."""
    rows = []
    for (model, name), own in parameters.groupby(["model", "parameter"], sort=False):
        error = own["recovered"] - own["true"]
        r = own["true"].corr(own["recovered"]) if own["recovered"].nunique() > 1 else np.nan
        rows.append((model, name, len(own), r, error.mean(), np.sqrt((error**2).mean())))
    return pd.DataFrame(rows, columns=["model", "parameter", "n", "r", "bias", "rmse"])


def _aic(simulations: pd.DataFrame) -> pd.DataFrame:
    return simulations.pivot(index="run", columns="fitted", values="aic")[simulations["fitted"].unique()]


def _wins(aic: np.ndarray) -> np.ndarray:
    """Return each model's share of the rows in which it is best; a tie is split."""
    best = aic - aic.min(axis=1, keepdims=True) < 1e-6
    return (best / best.sum(axis=1, keepdims=True)).mean(axis=0)


def model_recovery(simulations: pd.DataFrame) -> pd.DataFrame:
    """Return the share of each model's simulated people whom each model fits best by AIC."""
    tables = []
    for model, own in simulations.groupby("generated_by", sort=False):
        aic = _aic(own)
        tables.append(pd.DataFrame({"generated_by": model, "best_fit": aic.columns, "share": _wins(aic.to_numpy())}))
    return pd.concat(tables, ignore_index=True)


def t_test_power(d: float, n: int) -> float:
    """Return the power of a two-sided one-sample t test for the standardised effect `d`."""
    critical, shift = special.stdtrit(n - 1, 1 - SIGNIFICANCE / 2), abs(d) * np.sqrt(n)
    # SciPy gives NaN for a tail that underflows.
    below, far_side = np.nan_to_num(special.nctdtr(n - 1, shift, [critical, -critical]))
    return float(1 - below + far_side) if np.isfinite(d) else np.nan


def power(simulations: pd.DataFrame, settings: RecoverSettings) -> pd.DataFrame:
    """Return, by generating model and group size, the chances to detect its testing effect and to pick that model.

    The limits of `power` follow from the 95% interval of the effect size over the simulated people.
    """
    rows = []
    for model, own in simulations.groupby("generated_by", sort=False):
        effect, aic = own.groupby("run")["testing_effect"].first().dropna(), _aic(own)
        d, smallest = np.array([effect.mean(), settings.smallest_effect]) / (effect.std() or np.nan)
        margin = 1.96 * np.sqrt((1 + d**2 / 2) / max(len(effect), 1))
        for n in sorted(set(settings.sample_sizes)):
            rng = np.random.default_rng([settings.seed, n])
            groups = (rng.multinomial(n, np.full(len(aic), 1 / len(aic))) for _ in range(RESAMPLED_GROUPS))
            summed = np.array([members @ aic.to_numpy() for members in groups])
            chances = [t_test_power(size, n) for size in (d, max(abs(d) - margin, 0), abs(d) + margin, smallest)]
            rows.append((model, n, effect.mean(), d, *chances, _wins(summed)[aic.columns.get_loc(model)]))
    columns = ["generated_by", "n", "testing_effect", "d", "power", "power_low", "power_high"]
    return pd.DataFrame(rows, columns=[*columns, "power_smallest_effect", "model_identified"])
