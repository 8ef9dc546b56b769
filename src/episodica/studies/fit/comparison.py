"""From individual fits to statements about the group: which model fits best, and what each one predicts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from episodica.associates.learner import as_fitted
from episodica.associates.models import BASELINES, AnyModel
from episodica.associates.trials import PERSON
from episodica.fitting.comparison import akaike_weights, compare, side_by_side
from episodica.stats.anova import anova
from episodica.stats.paired import one_sample_t
from episodica.stats.small_sample import sphericity, t_columns
from episodica.studies.fit.individual import learning_rates

_PAPER_SETS = ([str(n) for n in range(1, 11)], [str(n) for n in range(1, 8)])


def set_name(names: Sequence[str]) -> str:
    """Return a short name for a set of models, such as "1-10+10p"."""
    runs: list[list[str]] = []
    for name in names:
        if runs and name.isdecimal() and runs[-1][-1].isdecimal() and int(name) == int(runs[-1][-1]) + 1:
            runs[-1].append(name)
        else:
            runs.append([name])
    return "+".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else "+".join(run) for run in runs)


def with_weights(fits: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Add `waic` among all the models, and the name of that set. Each person's rows must be in the order of `names`."""
    weights = akaike_weights(fits["aic"].to_numpy().reshape(-1, len(names)))
    return fits.assign(waic=weights.ravel(), model_set=set_name(names))


def _model_sets(fits: pd.DataFrame) -> Iterator[tuple[dict[str, str], pd.DataFrame, list[str]]]:
    """Yield each experiment's labels, fits and models: all of them, then the paper's sets among them."""
    names = list(fits["model"].unique())
    for experiment, own in fits.groupby("experiment"):
        for members in [names, *(one for one in _PAPER_SETS if set(one) < set(names))]:
            yield {"experiment": str(experiment), "model_set": set_name(members)}, own, members


def compare_models(fits: pd.DataFrame) -> pd.DataFrame:
    """Return the comparison within each experiment and model set."""
    tables = [pd.DataFrame(labels | dict(compare(own, members).items())) for labels, own, members in _model_sets(fits)]
    return pd.concat(tables, ignore_index=True)


def against_baselines(fits: pd.DataFrame) -> pd.DataFrame:
    """Return how much better than each baseline each model predicts held-out items, with a paired t test."""
    rows = []
    for experiment, own in fits.groupby("experiment"):
        held_out = side_by_side(own, "cv_loglik")
        for baseline in BASELINES:
            for name in held_out.columns.drop(baseline):
                gains = held_out[name] - held_out[baseline]
                test, n = one_sample_t(gains), len(gains)
                total = (gains.sum(), n * test.ci_low, n * test.ci_high, test.p, int((gains > 0).sum()), n)
                rows.append((experiment, name, baseline, *total))
    columns = ["experiment", "model", "baseline", "cv_gain", "ci_low", "ci_high", "p", "n_better", "n"]
    return pd.DataFrame(rows, columns=columns)


def weight_anova(fits: pd.DataFrame, *, corrected: bool = True) -> pd.DataFrame:
    """Return the paper's one-way ANOVA on wAIC, and beside it a paired t test of the best model against the next.

    Weights are far from spherical, so if `corrected`, `p` is taken with both df multiplied by `epsilon`.
    """
    rows = []
    for labels, own, members in _model_sets(fits):
        aic = side_by_side(own, "aic", members)
        if min(aic.shape) < 2:
            continue
        weights = pd.DataFrame(akaike_weights(aic.to_numpy()), aic.index, aic.columns)
        overall = anova(
            weights.stack(future_stack=True).rename("waic").reset_index(), "waic", "participant", ["model"]
        ).iloc[0]
        epsilon = sphericity(weights.to_numpy()) if corrected else 1.0
        p = special.fdtrc(epsilon * overall["df"], epsilon * overall["df_error"], overall["F"])
        first, second = weights.mean().nlargest(2).index
        lead = one_sample_t(weights[first] - weights[second])
        rows.append(
            labels
            | overall.drop("term").to_dict()
            | {"best": first, "next": second, "lead_t": lead.t, "lead_p": lead.p, "p": p, "epsilon": epsilon}
        )
    columns = ["experiment", "model_set", "F", "df", "df_error", "p", "partial_eta_squared"]
    return pd.DataFrame(rows, columns=[*columns, "best", "next", "lead_t", "lead_p", "epsilon"])


def predictive_checks(effects: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Set each model's testing effect against the observed one. `effects` has one row per person and `source`.

    A model is `reversed` if its effect differs reliably both from zero and from the observed one, and has the
    other sign.
    """
    rows = []
    for experiment, own in effects.groupby("experiment"):
        by_source = own.pivot(index="participant", columns="source", values="effect")
        for name in (name for name in names if name in by_source):
            pair = by_source[["observed", name]].dropna()
            predicted, miss = one_sample_t(pair[name]), one_sample_t(pair[name] - pair["observed"])
            observed = pair["observed"].mean()
            is_reversed = predicted.mean * observed < 0 and predicted.p < 0.05 and miss.p < 0.05
            estimate = (len(pair), predicted.mean, pair[name].sem(), predicted.ci_low, predicted.ci_high)
            rows.append((experiment, name, *estimate, observed, miss.mean, miss.p, int(is_reversed)))
    columns = ["experiment", "model", "n", "predicted", "se", "ci_low", "ci_high", "observed", "difference", "p"]
    return pd.DataFrame(rows, columns=[*columns, "reversed"])


def rate_regressions(
    samples: dict[str, tuple[pd.DataFrame, pd.Series]], models: Sequence[AnyModel], *, wald: bool = False
) -> pd.DataFrame:
    """Regress people's testing effects on their z-scored learning rates.

    The test is t on n - 2 df or, with `wald`, the paper's chi-square = t².
    `samples` gives, under a name, the parameters per person and model and the effect per person.
    """
    rows = []
    for items, (parameters, effect) in samples.items():
        joined = parameters.merge(effect.rename("testing effect").dropna().reset_index(), on=PERSON)
        for model in models:
            for experiment, own in joined[joined["model"] == model.name].groupby("experiment"):
                for rate in learning_rates(as_fitted(model)):
                    x, y = own[rate].to_numpy(), own["testing effect"].to_numpy()
                    if len(x) >= 4 and x.std() >= 1e-6 and y.std() > 0:
                        labels = {"experiment": experiment, "model": model.name, "parameter": rate, "items": items}
                        rows.append(labels | _regression(x, y, wald))
    columns = ["experiment", "model", "parameter", "items", "n", "slope", "se", "chisq", "p", "r2"]
    columns += ["ci_low", "ci_high", "t", "df"]
    return pd.DataFrame(rows, columns=columns).sort_values("experiment", kind="stable", ignore_index=True)


def _regression(x: np.ndarray, y: np.ndarray, wald: bool) -> dict[str, Any]:
    r, df = np.corrcoef(x, y)[0, 1], len(x) - 2
    slope, se = r * y.std(ddof=1), y.std(ddof=1) * np.sqrt((1 - r**2) / df)
    test = t_columns(slope, se, np.array(np.inf if wald else df))
    found = {"n": len(x), "slope": slope, "se": se, "chisq": test["t"] ** 2, "p": test["p_t"], "r2": r**2}
    return test | found | {"df": np.nan if wald else df}
