"""The report of `episodica fit` on free recall."""

from collections.abc import Sequence

import pandas as pd

from episodica.fitting.comparison import side_by_side
from episodica.fitting.contract import FittedModel
from episodica.recall.cmr.parameters import VARIANTS
from episodica.recall.exclusions import counted
from episodica.report.citations import POLYN, SELECTION
from episodica.report.fitted import pooled_section
from episodica.report.intervals import mean_and_interval, means_caption, points_beside_interval
from episodica.report.page import BLACK, BLUE, GREEN, GREY, ORANGE, VERMILION, Page, Tables, format_p, with_interval
from episodica.report.recall import add_exclusions, curve_means, draw_curves, sample
from episodica.report.terms import CMR
from episodica.studies.fit.cmr_settings import FitRecallSettings

SIMULATED_LISTS = 300
"""The least number of lists behind a model's curves, for each person."""
_COLOURS = {"observed": BLACK} | dict(zip(VARIANTS, (ORANGE, BLUE, VERMILION, GREEN), strict=True))
_CURVES = {"serial_position": "position", "first_recall": "position", "lag_crp": "lag"}
_SCORES = {"recall_rate": "Share recalled", "temporal_factor": "Temporal factor", "category_factor": "Category factor"}


def finding(tables: Tables, models: Sequence[FittedModel]) -> str:
    """Return which model fits best, which of its parameters to distrust, and each slope's test."""
    comparison, fits = tables["comparison"].sort_values("summed_aic", kind="stable"), tables["fits"]
    best = comparison.iloc[0]
    model = next(one for one in models if one.name == best["model"])
    own = fits[fits["model"] == model.name]
    sentences = [
        f"{model.name} ({model.description}) has a log-likelihood of {own['loglik'].sum():,.2f} "
        f"in {counted(len(own), 'subject')}.".replace(" -", " −")
    ]
    if len(comparison) > 1:
        second = comparison.iloc[1]
        aic = side_by_side(fits, "aic", [model.name, second["model"]])
        lead = mean_and_interval(aic[second["model"]] - aic[model.name], ".1f", " a subject")
        sentences = [
            f"{model.name} ({model.description}) fits best: its AIC is below that of {second['model']} by {lead}, and "
            f"it is the best model for {best['n_best']:.3g} of {counted(best['n'], 'subject')}."
        ]
        if "cv_loglik" in comparison:
            sentences.append(
                f"{comparison.loc[comparison['cv_loglik'].idxmax(), 'model']} predicts held-out lists best."
            )
    flags = _parameters(fits, [model])
    for column, fault in [("at_bound", "At a bound"), ("not_identified", "Not identified")]:
        if names := list(flags.loc[flags[column] >= len(own) / 3, "parameter"]):
            sentences.append(f"{fault} in a third or more of its fits: {', '.join(names)}.")
    if floored := int(fits["n_floored"].sum()):
        sentences.append(f"Over all fits, {counted(floored, 'event')} fell below the least probability, 1e-5.")
    if stopped := int((fits["converged"] == 0).sum()):
        sentences.append(
            f"{counted(stopped, 'search')} did not come to rest; raise the setting effort.".replace("chs", "ches")
        )
    for row in tables["slope_tests"].itertuples() if "slope_tests" in tables else ():
        size = with_interval(row.slope, row.ci_low, row.ci_high, ".3f") if row.n else "not identified"
        sentences.append(
            f"In {row.model}, the slope of {row.parameter} on {row.column} is {size}, "
            f"{format_p(row.p)} against shuffles."
        )
    return " ".join(sentences)


def _parameters(fits: pd.DataFrame, models: Sequence[FittedModel]) -> pd.DataFrame:
    rows = []
    for model in models:
        own = fits[fits["model"] == model.name]
        for name in model.free:
            flagged = [sum(name in names.split() for names in own[flag].dropna()) for flag in ("at_bound", "flat")]
            rows.append((model.name, name, *own[name].quantile([0.5, 0.25, 0.75]), *flagged))
    columns = ["model", "parameter", "median", "lower_quartile", "upper_quartile", "at_bound", "not_identified"]
    return pd.DataFrame(rows, columns=columns)


def cmr_page(tables: Tables, models: Sequence[FittedModel], settings: FitRecallSettings, summary: str) -> Page:
    """Return the report."""
    page = Page("Models of free recall", summary, _methods(tables, settings), [POLYN, *SELECTION], CMR)
    names = [model.name for model in models]
    if len(names) > 1:
        _comparison(page, tables, names)
    _predictions(page, tables, names)
    if "slope_tests" in tables:
        page.section("Do the parameters follow the signals?")
        caption = "Mean slopes with 95% intervals over subjects. p is from the shuffles; slopes.csv has each subject's."
        page.table(tables["slope_tests"], caption)
    if len(parameters := _parameters(tables["fits"], models)):
        page.section(
            "Parameters",
            "CMR's parameters trade against each other, so compare likelihoods before values. The last two columns "
            "count subjects. A parameter is not identified if it can move by a tenth of its range at almost no cost.",
        )
        for name, own in parameters.groupby("model", sort=False):
            page.table(own.drop(columns="model").round(3), f"{name}. fits.csv has each subject's values and flags.")
    pooled_section(page, tables, settings.effort)
    add_exclusions(page, tables["exclusions"])
    return page


def _comparison(page: Page, tables: Tables, names: list[str]) -> None:
    page.section("Which model fits best?")
    aic, comparison = side_by_side(tables["fits"], "aic", names), tables["comparison"]
    caption = f"The gain in AIC over {names[0]}. Higher is better. {means_caption(len(aic), dots=True)}"
    with page.figure("comparison", caption, size=(2.5 + 1.3 * len(names), 3)) as (_, ax):
        for place, name in enumerate(names[1:]):
            points_beside_interval(ax, place, aic[names[0]] - aic[name], _COLOURS[name])
        ax.axhline(0, color=GREY, linewidth=1, linestyle="--")
        ax.set_xticks(range(len(names) - 1), names[1:])
        ax.set(ylabel="Gain in AIC", xlim=(-0.6, len(names) - 1.4))
    shown = ["model", "summed_aic", "delta_aic", "n_best", "protected_exceedance", "cv_delta", "cv_delta_se"]
    page.table(
        comparison.filter(shown).round(2),
        "Protected exceedance is the chance that a model is the most common.",
        digits=2,
    )


def _predictions(page: Page, tables: Tables, names: list[str]) -> None:
    page.section("Do the models recall as the people do?")

    def of(source: str, name: str) -> pd.DataFrame:
        return tables[name][tables[name]["source"] == source]

    caption = "People, and each model's simulated recall of the same lists at each subject's fit."
    caption += " The band is the people's 95% interval." * (tables["fits"]["participant"].nunique() > 1)
    with page.figure("curves", caption, size=(9, 3.3), ncols=3) as (figure, axes):
        draw_curves(axes, {name: of("observed", name) for name in _CURVES}, BLACK, "People")
        for ax, (name, by) in zip(axes, _CURVES.items(), strict=True):
            shown = ax.lines[0].get_xdata()
            for model in names:
                means = curve_means(of(model, name), by)["mean"].reindex(shown)
                ax.plot(means, color=_COLOURS[model], linewidth=1.4, label=model)
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    scores = {name: label for name, label in _SCORES.items() if tables["clustering"][name].notna().any()}
    caption = "One dot per subject, for the people and each model. A factor is 0.5 without clustering."
    with page.figure("clustering", caption, size=(3 * len(scores), 3), ncols=len(scores), squeeze=False) as (_, axes):
        for ax, (name, label) in zip(axes[0], scores.items(), strict=True):
            for place, source in enumerate(["observed", *names]):
                points_beside_interval(ax, place, of(source, "clustering")[name], _COLOURS[source])
            labels = ["People", *(model.removeprefix("cmr-") for model in names)]
            ax.set_xticks(range(len(labels)), labels, rotation=30, ha="right", rotation_mode="anchor")
            ax.set(title=label)


def _methods(tables: Tables, settings: FitRecallSettings) -> str:
    text = (
        f"{sample(tables['fits']['participant'].nunique(), None, tables['exclusions'])} "
        "Variants of the Context Maintenance and Retrieval model (CMR; Polyn et al., 2009) were fitted to each "
        "subject's sequences of correct recalls and stops by maximum likelihood, with repeats and intrusions deleted "
        "and each event's probability floored at 1e-5. The search made quasi-Newton climbs from random starts, then "
        f"from perturbations of the best (seed {settings.seed}). Models were compared by AIC and by random-effects "
        "Bayesian model selection with −AIC/2 as the log evidence (Stephan et al., 2009; Rigoux et al., 2014). Each "
        f"model then recalled each subject's own lists, repeated to at least {SIMULATED_LISTS}. People's curves and "
        "factors were also taken after deleting repeats and intrusions."
    )
    if settings.fixed:
        text += f" Fixed: {', '.join(f'{name} = {value:g}' for name, value in settings.fixed.items())}."
    if settings.vary:
        text += f" Fitted by condition: {', '.join(f'{name} by {column}' for name, column in settings.vary.items())}."
    if settings.full:
        text += f" Cross-validation held out lists in {settings.folds} folds."
    if settings.follows:
        followed = ", ".join(f"{name} in {column}" for name, column in settings.follows.items())
        scaled = " Columns other than indicators were standardised within subject." * settings.standardise
        text += f" Within their bounds, these parameters were linear in a column: {followed}.{scaled}"
    if "slopes" in tables:
        text += (
            " A slope was tested by the signed root of its likelihood ratio, summed over subjects, against "
            f"{settings.shuffles:,} shuffles of its column between a subject's lists, within serial or output position."
        )
    return text
