"""A mixed model as a table of coefficients, from a user's formula or from the factors of a design."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from episodica.stats.engines import ModelNotFitted
from episodica.stats.formula import quoted
from episodica.stats.levels import levels_of, varying_within
from episodica.stats.mixed import fit_mixed

COLUMNS = (
    *(
        "term",
        "estimate",
        "se",
        "ci_low",
        "ci_high",
        "t",
        "df",
        "p",
        "se_t",
        "chisq",
        "p_chisq",
        "p_robust",
        "odds_ratio",
    ),
    *("r2_marginal", "n_obs", "n_participants", "singular", "criterion", "method", "formula", "problem"),
)
_MAX_SLOPES, _MAX_ROWS_FOR_SLOPES = 3, 10_000


def coefficients(formula: str, data: pd.DataFrame, person: str, *, logistic: bool | None = None) -> pd.DataFrame:
    """Return a row per fixed effect; or, if the model cannot be fitted, one row with the `problem` and no numbers.

    An outcome of 0s and 1s makes the model logistic, unless `logistic` says otherwise. `estimate`, `se` and `p_chisq`
    are lme4's. The interval and `p` are those of t = `estimate` / `se_t`: Satterthwaite's test in a linear model,
    and in a logistic one a test that is robust by `person`, since Wald's rejects too often with few people.
    """
    try:
        fit = fit_mixed(formula, data, logistic=logistic, satterthwaite=True, robust=True, person=person, as_lme4=True)
    except ModelNotFitted as reason:
        return pd.DataFrame([{"formula": formula, "problem": str(reason)}]).reindex(columns=COLUMNS)
    table = fit.terms.rename(columns={"p": "p_chisq", "p_t": "p"}).reset_index()
    return table.assign(
        odds_ratio=np.exp(table["estimate"]) if fit.method == "Laplace" else np.nan,
        r2_marginal=fit.r2_marginal,
        n_obs=fit.n_obs,
        n_participants=fit.n_groups.get(person, data[person].nunique()),
        singular=int(fit.singular),
        criterion=fit.criterion,
        method=fit.method,
        formula=formula,
    ).reindex(columns=COLUMNS)


def factorial_model(
    data: pd.DataFrame, outcome: str, factors: Sequence[str], person: str, item: str | None = None
) -> pd.DataFrame:
    """Return the `coefficients` of `outcome` by the crossed `factors`, with an intercept per person and per `item`.

    People also get a slope for each factor that varies within them, if that makes at most three slopes, the fit
    converges and the data are small enough for it to be quick. The robust test holds without them. Items get no
    intercept if none is seen twice.
    """
    data = data.assign(**{name: pd.Categorical(data[name].astype(object), levels_of(data[name])) for name in factors})
    factors = [name for name in factors if data[name].nunique() > 1]
    within = varying_within(data, person, factors)
    fixed = f"{quoted(outcome)} ~ {' * '.join(map(quoted, factors)) or 1}"
    by_item = f" + (1 | {quoted(item)})" if item and 1 < data[item].nunique() < data[item].count() else ""
    if 0 < sum(data[name].nunique() - 1 for name in within) <= _MAX_SLOPES and len(data) <= _MAX_ROWS_FOR_SLOPES:
        slopes = " + ".join(map(quoted, within))
        table = coefficients(f"{fixed} + (1 + {slopes} | {quoted(person)}){by_item}", data, person)
        if table["problem"].isna().all():
            return table
    return coefficients(f"{fixed} + (1 | {quoted(person)}){by_item}", data, person)
