"""Linear and logistic mixed models from formulas in lme4's notation, and the tests made from them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from episodica.errors import InputError
from episodica.stats.design import Block, Design, design_of
from episodica.stats.engines import ModelNotFitted, Solution, solve
from episodica.stats.formula import parse_formula
from episodica.stats.small_sample import cluster_robust, t_columns

_SEPARATED = 15.0


@dataclass(frozen=True)
class MixedFit:
    """A converged fit.

    `terms` is indexed by fixed-effect name. Its columns are `estimate`, `se`, the type III Wald test (`chisq` on
    1 df, `p`), and `std_estimate` and `std_se`, both scaled by SD(design column) / SD(outcome). The Wald
    test is too liberal with few groups. A small-sample t test adds `se_t`, `t`, `df`, `p_t`, `ci_low` and `ci_high`.
    """

    formula: str
    method: str
    terms: pd.DataFrame
    criterion: float
    """-2 log-likelihood, restricted under REML."""
    n_obs: int
    n_groups: dict[str, int]
    singular: bool
    r2_marginal: float
    random_sd: dict[str, float]
    """The SD of each random effect, under a name such as `test | participant`."""


def fit_mixed(
    formula: str,
    data: pd.DataFrame,
    *,
    logistic: bool | None = False,
    reml: bool = True,
    satterthwaite: bool = False,
    robust: bool = False,
    person: str | None = None,
    as_lme4: bool = False,
) -> MixedFit:
    """Fit a mixed model such as `"y ~ x + (x | subject) + (1 | item)"`. `logistic=None` goes by the outcome.

    There are two small-sample t tests. `satterthwaite`, for linear models, uses the model's own standard errors.
    `robust` is cluster-robust by the column `person`, or else by the first grouping factor. Given both, a linear
    model takes the first and a logistic one the second, and `p_robust` is the second's in both.

    Rows with a missing value in any of the formula's variables are left out. A singular fit is a valid optimum
    and is returned, flagged. `as_lme4` puts main effects first, leaves out a coefficient that the earlier ones
    determine, as with an empty cell, and takes a singular logistic fit's variances as known in `se`.

    Raises `ModelNotFitted`, with the reason, when there is nothing sound to return.
    """
    data = data.reset_index(drop=True)
    parsed = parse_formula(formula)
    design = design_of(replace(parsed, fixed=sorted(parsed.fixed, key=len)) if as_lme4 else parsed, data)
    if not design.outcome.size or not np.ptp(design.outcome):
        raise ModelNotFitted("the outcome does not vary")
    binary = bool(np.isin(design.outcome, (0, 1)).all())
    if logistic and not binary:
        raise InputError(f'a logistic model needs an outcome of 0s and 1s, and that of "{formula}" has other values.')
    logistic = binary if logistic is None else logistic
    design = _supported(design, drop_redundant=as_lme4)
    if logistic and _has_constant_cell(design):
        raise ModelNotFitted("a condition is always right or always wrong, so its log odds are infinite")
    found = solve(design, logistic=logistic, reml=reml, satterthwaite=satterthwaite, as_lme4=as_lme4)
    if logistic and np.abs(design.fixed.to_numpy() @ found.estimate).max() > _SEPARATED:
        raise ModelNotFitted("some outcomes are predicted perfectly, so their log odds are infinite")
    if not (found.converged and np.isfinite(found.criterion) and (found.se > 0).all()):
        raise ModelNotFitted("the optimiser did not converge")

    terms = wald_table(list(design.fixed), found.estimate, found.se)
    if not logistic:
        scale = np.std(design.fixed.to_numpy(), axis=0) / np.std(design.outcome)
        terms["std_estimate"], terms["std_se"] = found.estimate * scale, found.se * scale
    if robust:
        people = pd.factorize(data.loc[design.rows, person])[0] if person else design.random[0].member
        terms = terms.assign(**t_columns(found.estimate, *_robust_errors(design, found, people, logistic)))
        terms["p_robust"] = terms["p_t"]
    if found.df is not None:
        terms = terms.assign(**t_columns(found.estimate, found.se, found.df))
    blocks = list(zip(design.random, found.roots, strict=True))
    explained = np.var(design.fixed.to_numpy() @ found.estimate, ddof=1)
    random = sum(((block.columns.to_numpy() @ root) ** 2).sum(axis=1).mean() for block, root in blocks)
    return MixedFit(
        formula=formula,
        method="Laplace" if logistic else "REML" if reml else "ML",
        terms=terms,
        criterion=float(found.criterion),
        n_obs=len(design.outcome),
        n_groups={block.group: int(block.member.max()) + 1 for block in design.random},
        singular=bool(found.singular),
        r2_marginal=float(explained / (explained + random + (np.pi**2 / 3 if logistic else found.residual_variance))),
        random_sd={
            f"{name} | {block.group}": float(sd)
            for block, root in blocks
            for name, sd in zip(block.columns, np.linalg.norm(root, axis=1), strict=True)
        },
    )


def _supported(design: Design, drop_redundant: bool) -> Design:
    if single := [block.group for block in design.random if not block.member.any()]:
        raise ModelNotFitted(f"the data cannot support the model (there is only one {single[0]})")
    x = design.fixed.to_numpy()
    x = x / np.linalg.norm(x, axis=0).clip(1e-300)
    products = x.T @ x
    kept: list[int] = []
    for at in range(len(products)):
        if np.linalg.matrix_rank(products[[*kept, at]][:, [*kept, at]], tol=1e-11) > len(kept):
            kept.append(at)
    redundant = design.fixed.columns.delete(kept)
    if not kept or (len(redundant) and not drop_redundant):
        raise ModelNotFitted(f"the data cannot support the model ({redundant[0]} follows from the other terms)")
    if not drop_redundant:
        return design
    blocks = [block._replace(columns=block.columns.drop(columns=redundant, errors="ignore")) for block in design.random]
    return design._replace(fixed=design.fixed.iloc[:, kept], random=[one for one in blocks if one.columns.size])


def _has_constant_cell(design: Design) -> bool:
    """Tell whether the outcome never varies in a condition that has a mean of its own."""
    cells = pd.Series(design.outcome).groupby([column for _, column in design.fixed.items()]).mean()
    return len(cells) == design.fixed.shape[1] and bool(cells.isin([0, 1]).any())


def _robust_errors(
    design: Design, found: Solution, people: np.ndarray, logistic: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return standard errors and df that rest on how people differ, plus the model's variance for crossed factors."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    x, rows = design.fixed.to_numpy(), np.arange(len(people))
    weight = found.fitted * (1 - found.fitted) if logistic else np.full(len(x), 1 / found.residual_variance)

    def weighted(blocks: list[tuple[Block, np.ndarray]]) -> np.ndarray:
        """Return inv(V) X, for the V of these random effects."""
        if not blocks:
            return x * weight[:, None]
        loadings = sparse.hstack(
            [
                sparse.csr_array((column, (rows, block.member)))
                for block, root in blocks
                for column in (block.columns.to_numpy() @ root).T
            ]
        )
        scaled = (sparse.diags_array(weight) @ loadings).T
        precision = sparse.csc_array(scaled @ loadings + sparse.eye_array(scaled.shape[0]))
        return (x - loadings @ splu(precision, "MMD_AT_PLUS_A").solve(scaled @ x)) * weight[:, None]

    blocks = list(zip(design.random, found.roots, strict=True))
    nested = [pd.Series(people).groupby(block.member).nunique().max() == 1 for block in design.random]
    by_person = sparse.csr_array((np.ones(len(x)), (people, rows)))
    own = weighted([block for block, inside in zip(blocks, nested, strict=True) if inside])
    information = np.stack([by_person @ (own * column[:, None]) for column in x.T], axis=1)
    se, df = cluster_robust(
        information, by_person @ (x * ((design.outcome - found.fitted) / found.residual_variance)[:, None])
    )
    if all(nested):
        return se, df
    modelled = np.diag(np.linalg.inv(x.T @ weighted(blocks)))
    added = (modelled - np.diag(np.linalg.inv(information.sum(axis=0)))).clip(0)
    df_added = min(block.member.max() for block, inside in zip(design.random, nested, strict=True) if not inside)
    variance = se**2 + added
    # The items' fitted effects absorb some of people's noise, so the sum runs low. The model's is its floor.
    return np.sqrt(np.maximum(variance, modelled)), variance**2 / (se**4 / df + added**2 / df_added)


def wald_table(names: list[str], estimate: np.ndarray, se: np.ndarray) -> pd.DataFrame:
    """Return each term's estimate, standard error and Wald chi-square test on 1 df."""
    chisq = (estimate / se) ** 2
    columns = {"estimate": estimate, "se": se, "chisq": chisq, "p": special.chdtrc(1, chisq)}
    return pd.DataFrame(columns, index=pd.Index(names, name="term"))


def likelihood_ratio(full: MixedFit, null: MixedFit) -> tuple[float, int, float]:
    """Return chi-square, df and p for the fixed effects that `null` lacks. Both must be ML fits to the same rows."""
    if "REML" in (full.method, null.method) or full.n_obs != null.n_obs:
        raise ValueError("a likelihood ratio needs two ML fits to the same rows")
    chisq, df = max(null.criterion - full.criterion, 0.0), len(full.terms) - len(null.terms)
    return chisq, df, float(special.chdtrc(df, chisq))


def tost(estimate: float, se: float, df: float, bound: float) -> dict[str, float]:
    """Test that an effect lies within ±`bound` by two one-sided t tests. Equivalence needs both p to be small."""
    t_lower, t_upper = (estimate + bound) / se, (estimate - bound) / se
    p_lower, p_upper = float(special.stdtr(df, -t_lower)), float(special.stdtr(df, t_upper))
    return {"t_lower": t_lower, "p_lower": p_lower, "t_upper": t_upper, "p_upper": p_upper, "p": max(p_lower, p_upper)}
