"""The mixed models of the testing effect: which to fit to which rows, and the tests made from them.

Predictors are coded as by Chen et al. (2025): `test`, `correct` and `feedback` as ±0.5, and `confidence` from -0.5
to 0.5. Study items count as correct and fully confident, so in a model that also holds those two, `test` compares
study with correct, fully confident tests. Only the model with `test` alone gives test minus study.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from episodica.associates.items import analysable, is_counterbalanced
from episodica.associates.settings import ItemFilter
from episodica.stats.mixed import MixedFit, ModelNotFitted, fit_mixed, tost
from episodica.stats.small_sample import t_columns
from episodica.studies.fit.settings import FitSettings

ALL_SLOPES = ("test", "correct", "confidence")
COLUMNS = (
    *("model_id", "term", "estimate", "se", "chisq", "p", "std_estimate", "std_se", "r2_marginal", "n_obs"),
    *("n_participants", "singular", "criterion", "method", "formula", "experiment", "analysis", "role", "problem"),
    *("ci_low", "ci_high", "t", "df", "se_t", "p_chisq", "p_robust", "odds_ratio"),
)
_ROWS = {
    "all": ("study", "test_correct", "test_incorrect", "test"),
    "correct_and_study": ("study", "test_correct"),
    "incorrect_and_study": ("study", "test_incorrect"),
    "tests": ("test_correct", "test_incorrect"),
    "correct": ("test_correct",),
    "incorrect": ("test_incorrect",),
}


def model_id(experiment: str, name: str) -> str:
    return f"{'e' if experiment.isdigit() else ''}{experiment}_{name}"


@dataclass(frozen=True)
class Analysis:
    """One mixed model. A `name` always stands for the same formula."""

    experiment: str
    """An experiment's label, or that of several taken together."""
    name: str
    role: str
    """`primary`, `published` (as in Chen et al. 2025), or `variant`."""
    fixed: tuple[str, ...]
    slopes: tuple[str, ...]
    rows: str = "all"
    by_item: bool = False
    method: str = "REML"
    wald: bool = False
    """Test by the paper's Wald chi-square, which rejects too often with few people."""

    @property
    def model_id(self) -> str:
        return model_id(self.experiment, self.name)

    @property
    def formula(self) -> str:
        outcome = "all_correct" if self.method == "Laplace" else "score"
        by_item = " + (1 | cue)" if self.by_item else ""
        return f"{outcome} ~ {' + '.join(self.fixed)} + ({' + '.join(self.slopes) or 1} | participant){by_item}"


def plan(items: pd.DataFrame, settings: FitSettings) -> list[tuple[Analysis, pd.DataFrame]]:
    """Return every model that applies to the included people's `items`, with its coded rows."""
    planned = []
    included = items[items["included"]]
    for experiment, own in included.groupby("experiment"):
        if (own["condition"] == "none").any() and not {"test", "study"} <= set(own["condition"]):
            continue  # one kind of practice against a baseline
        by_item = settings.item_effects == "always" or (settings.adds_item_effects and not is_counterbalanced(own))
        plain = Analysis(str(experiment), "test_only", "primary", ("test",), ("test",))
        main = Analysis(str(experiment), "main", "published", ALL_SLOPES, ("test", "correct"))
        analyses = [plain, main, *_subsets(str(experiment), bool(own["feedback"].max() == 1), settings)]
        if by_item:
            wanted = [one for one in analyses if one.role == "primary" or one is main]
            analyses += [replace(one, name=f"{one.name}_items", role="primary", by_item=True) for one in wanted]
        planned += _with_rows(analyses, own, settings.item_filter)
        if settings.full:
            planned += _variants([plain, main], items[items["experiment"] == experiment], settings.item_filter)
    planned += _pooled(included, settings.item_filter)
    if settings.full:
        checked = [(one, rows) for one, rows in planned if one.name in ("test_only", "main", "feedback_x_test")]
        planned += [
            (replace(one, name=f"{one.name}_intercepts", role="variant", slopes=()), rows) for one, rows in checked
        ]
    return [(replace(one, wald=bool(settings.preset)), rows) for one, rows in planned]


def _subsets(experiment: str, feedback: bool, settings: FitSettings) -> list[Analysis]:
    analyses = []
    for outcome in ("correct", "incorrect"):
        name, rows = f"{outcome}_vs_study", f"{outcome}_and_study"
        # The authors kept slopes that are constant in these rows, in all but this one model.
        slopes = ("test",) if outcome == "correct" and not feedback else ALL_SLOPES
        analyses.append(Analysis(experiment, name, "published", ("test",), slopes, rows))
        if not settings.preset:
            analyses.append(Analysis(experiment, f"{name}_test_slope", "primary", ("test",), ("test",), rows))
    errors = Analysis(experiment, "confidence_in_errors", "published", ("confidence",), ("confidence",), "incorrect")
    return [*analyses, errors]


def _variants(analyses: list[Analysis], items: pd.DataFrame, usual: ItemFilter) -> list[tuple[Analysis, pd.DataFrame]]:
    """The supplement's other choices, one at a time. `items` also holds the people with low accuracy."""

    def named(suffix: str, method: str = "REML") -> list[Analysis]:
        return [replace(one, name=f"{one.name}_{suffix}", role="variant", method=method) for one in analyses]

    included = items[items["included"]]
    planned = _with_rows(named("binary", "Laplace"), included, usual)
    planned += _with_rows(named("no_accuracy_exclusion"), items, usual)
    for other in other_filters(usual, items):
        planned += _with_rows(named(f"filter_{other}"), included, other)
    return planned


def other_filters(usual: ItemFilter, items: pd.DataFrame) -> list[ItemFilter]:
    """Return the filters besides `usual` that the pre-test allows."""
    filters: tuple[ItemFilter, ...] = ("pretest_wrong", "low_confidence", "none")
    rated, taken = (items[f"pretest_{name}"].notna().any() for name in ("confidence", "correct"))
    return [name for name in filters if name != usual and (rated if name == "low_confidence" else taken)]


def _pooled(items: pd.DataFrame, item_filter: ItemFilter) -> list[tuple[Analysis, pd.DataFrame]]:
    planned = []
    if items["feedback"].nunique() > 1:
        full = Analysis("all", "feedback_x_test", "published", ("feedback * test", *ALL_SLOPES[1:]), ALL_SLOPES)
        analyses = [
            full,
            replace(full, name="feedback_x_test_ml", method="ML"),
            replace(full, name="feedback_null_ml", method="ML", fixed=("feedback", *ALL_SLOPES)),
            Analysis("all", "feedback_x_test_only", "primary", ("feedback * test",), ("test",)),
            Analysis("all", "correct_x_feedback", "published", ("correct * feedback",), ("correct",), "tests"),
            Analysis("all", "feedback_in_correct", "published", ("feedback",), (), "correct"),
            Analysis("all", "feedback_in_incorrect", "published", ("feedback",), (), "incorrect"),
        ]
        planned += _with_rows(analyses, items, item_filter)
    with_feedback = items[items["feedback"] == 1]
    labels = sorted(with_feedback["experiment"].unique())
    if len(labels) > 1:
        label = "".join(labels) if all(len(label) == 1 for label in labels) else "with_feedback"
        product = Analysis(label, "correct_by_test", "published", ("correct:test",), ("correct", "test"))
        planned += _with_rows([product], with_feedback, item_filter)
    return planned


def _with_rows(
    analyses: list[Analysis], items: pd.DataFrame, item_filter: ItemFilter
) -> list[tuple[Analysis, pd.DataFrame]]:
    items = items[analysable(items, item_filter)]
    study = items["cell"] == "study"
    coded = pd.DataFrame(
        {
            # Numbers, since two experiments may use the same id for different people.
            "participant": items.groupby(["experiment", "participant"]).ngroup(),
            "cue": items.groupby("cue").ngroup(),
            "score": items["score"],
            "all_correct": items["all_correct"],
            "test": 0.5 - study,
            "correct": (0.5 - (items["cell"] == "test_incorrect")).where(items["cell"] != "test"),
            "confidence": items["practice_confidence"].where(~study, 1.0) - 0.5,
            "feedback": items["feedback"] - 0.5,
        }
    )
    applicable = [one for one in analyses if _applies(one, items[items["condition"] == "test"])]
    return [(one, coded[items["cell"].isin(_ROWS[one.rows])].reset_index(drop=True)) for one in applicable]


def _applies(analysis: Analysis, tests: pd.DataFrame) -> bool:
    """Tell whether the design recorded what the model needs of the practice tests."""
    needs_ratings = "confidence" in analysis.formula or analysis.name.endswith("_vs_study")
    if needs_ratings and tests["practice_confidence"].isna().all():
        return False
    needs_outcome = analysis.rows != "all" or "correct" in " ".join(analysis.fixed)
    return not needs_outcome or bool(tests["cell"].isin(_ROWS["tests"]).any())


def fit_analysis(analysis: Analysis, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row per fixed effect; or, if the model cannot be fitted, one row with the `problem` and no numbers."""
    labels = {key: value for key, value in asdict(analysis).items() if key in ("experiment", "role", "method")}
    labels |= {"model_id": analysis.model_id, "analysis": analysis.name, "formula": analysis.formula}
    try:
        fit = _fit(analysis, rows)
    except ModelNotFitted as reason:
        return pd.DataFrame([labels | {"problem": str(reason)}]).reindex(columns=COLUMNS)
    terms = fit.terms.assign(p_chisq=fit.terms["p"])
    if analysis.wald:
        normal = t_columns(terms["estimate"].to_numpy(), terms["se"].to_numpy(), np.array(np.inf))
        terms = terms.assign(ci_low=normal["ci_low"], ci_high=normal["ci_high"], t=np.nan, df=np.nan, se_t=np.nan)
    else:
        terms["p"] = terms["p_t"]
    table = terms.reset_index().assign(
        **labels,
        r2_marginal=fit.r2_marginal,
        n_obs=fit.n_obs,
        n_participants=fit.n_groups["participant"],
        singular=int(fit.singular),
        criterion=fit.criterion,
    )
    if analysis.method == "Laplace":
        table["odds_ratio"] = np.exp(table["estimate"])
    return table.reindex(columns=COLUMNS)


def _fit(analysis: Analysis, rows: pd.DataFrame) -> MixedFit:
    if analysis.method != "Laplace":
        test: dict[str, Any] = {} if analysis.wald else {"satterthwaite" if analysis.by_item else "robust": True}
        return fit_mixed(analysis.formula, rows, reml=analysis.method == "REML", **test)
    return fit_mixed(analysis.formula, rows, logistic=True, robust=True)


def with_omnibus_test(models: pd.DataFrame, *, wald: bool) -> pd.DataFrame:
    """Add the likelihood-ratio test of feedback × test, as the model `all_feedback_x_test_lrt`.

    Its chi-square needs many people, so without `wald` its `p` is that of the term's t test.
    """
    from scipy.special import chdtrc

    criterion = models.groupby("model_id")["criterion"].first()
    chisq = criterion.get("all_feedback_null_ml", np.nan) - criterion.get("all_feedback_x_test_ml", np.nan)
    if np.isnan(chisq):
        return models
    row = models[(models["model_id"] == "all_feedback_x_test_ml") & (models["term"] == "feedback:test")]
    row = row[["term", "n_obs", "n_participants", "formula", "experiment", "role", "t", "df", "p"]]
    p_chisq = chdtrc(1, max(chisq, 0))
    test = {
        "chisq": max(chisq, 0),
        "p": p_chisq if wald else row["p"],
        "p_chisq": p_chisq,
        "method": "likelihood ratio",
    }
    row = row.assign(model_id="all_feedback_x_test_lrt", analysis="feedback_x_test_lrt", **test)
    return pd.concat([models, row], ignore_index=True)


def equivalence_tests(models: pd.DataFrame, bound: float) -> pd.DataFrame:
    """Return the two one-sided tests of each standardised `test` effect against ±`bound`.

    They use the error and df of the model's t test or, beside a Wald test, the model's own error on people - 1 df.
    """
    tested = models[(models["term"] == "test") & models["p"].notna() & (models["experiment"] != "all")]
    tested = tested[tested["role"] != "formula"]
    table = tested[["model_id", "experiment", "role", "std_estimate", "std_se"]].reset_index(drop=True)
    table["std_se"] *= (tested["se_t"] / tested["se"]).fillna(1).to_numpy(float)
    table = table.assign(bound=bound, df=tested["df"].fillna(tested["n_participants"] - 1).to_numpy(float))
    tests = [tost(row.std_estimate, row.std_se, row.df, bound) for row in table.itertuples()]
    table = table.join(pd.DataFrame(tests, columns=["t_lower", "p_lower", "t_upper", "p_upper", "p"], dtype=float))
    return table.assign(equivalent=(table["p"] < 0.05).astype(int))
