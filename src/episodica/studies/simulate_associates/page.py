"""The report on the network as a participant: how it did, and which abstract model describes it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.associates.models import Model
from episodica.circuits.builtin.associates import AssociatesNetwork
from episodica.report.associates import (
    CONFIDENCE_LABEL,
    FILTERS,
    MEASURES,
    NETWORK_PAPERS,
    cells,
    evidence,
    network_methods,
    of_experiment,
    ranking,
)
from episodica.report.intervals import mean_and_interval, means_caption, points_and_interval
from episodica.report.page import GREEN, PINK, Page, Tables, format_p
from episodica.stats.paired import one_sample_t

_LOOK = {"error-driven": ("Error-driven", GREEN), "hebbian": ("Hebbian", PINK)}
_NAMES = {"error-driven": "error-driven", "hebbian": "only Hebbian"}
_CLEAR_WINNER = 0.95


def _accuracy(tables: Tables, kind: str) -> str:
    means, people = of_experiment(tables, "means", kind), of_experiment(tables, "participants", kind)
    text = f"With {_NAMES[kind]} learning, {len(means)} simulated {'person' if len(means) == 1 else 'people'}"
    final = mean_and_interval(means["final"], ".0%", " of the final tests right")
    text += f" got {final}" if means["final"].notna().any() else " took part"
    text += f", and {people['included'].sum()} passed the exclusions." if len(people) else "."
    if means["effect"].count() > 1:
        effect, p = mean_and_interval(100 * means["effect"], "+.1f", " points"), one_sample_t(means["effect"]).p
        text += f" Test minus study was {effect}{f', {format_p(p)}' * bool(pd.notna(p))}."
    return text


def _winner(tables: Tables, kind: str) -> Any:
    table = ranking(tables, kind)
    return None if len(table) < 2 else table.loc[table["mean_waic"].idxmax()]


def _predictive(models: Sequence[Model]) -> list[str]:
    return [model.name for model in models if isinstance(model, Model) and "predict" in model.update]


def _change(tables: Tables, models: Sequence[Model], kinds: Sequence[str]) -> str:
    """Say whether the models' verdict depends on the network's kind of learning."""
    winners = [winner for kind in kinds if (winner := _winner(tables, kind)) is not None]
    if len(winners) < 2:
        return ""
    same = winners[0]["model"] == winners[1]["model"]
    text = f"The best model {'stays the same' if same else 'changes'}"
    text += " when error-driven learning is removed."
    fits, family = tables["fits"], _predictive(models)
    weights = fits[fits["model"].isin(family)].pivot_table("waic", "participant", "experiment", aggfunc="sum").dropna()
    if len(weights) > 1 and len(family) < len(models):
        test = one_sample_t(weights["error-driven"] - weights["hebbian"])
        text += (
            f" The models that learn from a prediction ({', '.join(family)}) hold {weights['error-driven'].mean():.0%} "
            f"of the weight with it and {weights['hebbian'].mean():.0%} without (paired t({test.df}) = {test.t:.2f}, "
            f"{format_p(test.p)})."
        )
    return text


def simulation_summary(tables: Tables, *, models: Sequence[Model], kinds: Sequence[str]) -> str:
    descriptions, paragraphs = {model.name: model.description for model in models}, []
    for kind in kinds:
        text = _accuracy(tables, kind)
        if (best := _winner(tables, kind)) is not None:
            described = f" ({descriptions[best['model']]})" if descriptions[best["model"]] else ""
            doubt = "" if best["protected_exceedance"] >= _CLEAR_WINNER else ", but is no clear winner"
            text += f" Model {best['model']}{described} fits best{doubt}: {evidence(best, len(models))}."
        paragraphs.append(text)
    return "\n\n".join(filter(None, [*paragraphs, _change(tables, models, kinds), *tables["notes"]["note"]]))


def simulation_page(
    tables: Tables,
    settings: Mapping[str, Any],
    network: AssociatesNetwork,
    *,
    models: Sequence[Model],
    kinds: Sequence[str],
) -> Page:
    finding = simulation_summary(tables, models=models, kinds=kinds)
    page = Page("The network learns word pairs", finding, _methods(tables, settings, network), NETWORK_PAPERS)
    page.note("These data are simulated. The network's part in this task is our own extension, and no paper's model.")
    if compared := [kind for kind in kinds if len(ranking(tables, kind)) > 1]:
        _model_section(page, tables, models, compared)
    _behaviour_section(page, tables, kinds, FILTERS[settings["item_filter"]])
    return page


def _model_section(page: Page, tables: Tables, models: Sequence[Model], kinds: Sequence[str]) -> None:
    page.section(
        "Which model describes the network?",
        "The models were fitted to each simulated person as they are to people. Here the true learning rule is known, "
        "so this shows how far a winning model reveals it.",
    )
    labels = {model.name: f"{model.name}: {model.description}".removesuffix(": ")[:48] for model in models}
    y, height = np.arange(len(models))[::-1], 0.8 / len(kinds)
    caption = (
        "Left: mean Akaike weight (± SE); higher is better. Right: summed AIC above the best model's; lower is better."
    )
    with page.figure("models", caption, ncols=2, sharey=True, size=(8.5, 1.3 + 0.32 * len(models))) as (figure, axes):
        for place, kind in enumerate(kinds):
            table, (label, colour) = ranking(tables, kind).set_index("model").loc[list(labels)], _LOOK[kind]
            at, errors = y + height * ((len(kinds) - 1) / 2 - place), table["se_waic"].fillna(0)
            axes[0].barh(at, table["mean_waic"], height, xerr=errors, color=colour, label=label, error_kw={"lw": 1})
            bars = axes[1].barh(at, table["delta_aic"], height, color=colour)
            axes[1].bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=7.5)
        axes[0].set(yticks=y, yticklabels=list(labels.values()), xlabel="Mean wAIC")
        axes[1].set(xlabel="Summed AIC − lowest", xmargin=0.18)
        figure.legend(loc="outside upper right", ncols=2)
    columns = [
        "experiment",
        "model",
        "mean_waic",
        "delta_aic",
        "n_best",
        "protected_exceedance",
        "predicted",
        "observed",
    ]
    best = pd.concat(ranking(tables, kind).nlargest(3, "mean_waic") for kind in kinds).reindex(columns=columns)
    names = {"experiment": "learning", "predicted": "model's effect", "observed": "network's effect"}
    page.table(best.rename(columns=names), "The three best models. An effect is test minus study.", digits=2)


def _behaviour_section(page: Page, tables: Tables, kinds: Sequence[str], items: str) -> None:
    page.section("How the network did", f"The pre-test and the last column cover all items; the rest, {items}.")
    with page.figure("accuracy", means_caption(len(of_experiment(tables, "means", kinds[0])), dots=True)) as (
        figure,
        axes,
    ):
        for place, kind in enumerate(kinds):
            (label, colour), means = _LOOK[kind], of_experiment(tables, "means", kind)
            for x, measure in enumerate(MEASURES):
                if len(values := 100 * means[measure].dropna()):
                    points_and_interval(axes, x + 0.34 * (place - (len(kinds) - 1) / 2), values, colour, label)
                    label = ""
        axes.set(xticks=range(len(MEASURES)), xticklabels=MEASURES.values(), ylim=(0, 102), ylabel="Correct (%)")
        figure.legend(loc="outside upper right", ncols=2)
    if tables["cell_means"].empty:
        return
    caption = "Final accuracy by the outcome of practice and the confidence in it (mean ± SE over people)."
    with page.figure("confidence", caption, ncols=len(kinds), sharey=True, squeeze=False) as (figure, grid):
        for axes, kind in zip(grid[0], kinds, strict=True):
            cells(axes, of_experiment(tables, "cell_means", kind))
            axes.set(title=_LOOK[kind][0], xlabel=CONFIDENCE_LABEL, ylim=(0, 102))
        grid[0, 0].set_ylabel("Correct in the final tests (%)")
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3)


def _methods(tables: Tables, settings: Mapping[str, Any], network: AssociatesNetwork) -> str:
    trials = tables["trials"]
    first = trials[trials["participant"] == trials["participant"].iloc[0]]
    tests = first[first["condition"] == "test"]
    source = "a given table's trial orders" if "order_of" in trials else "random trial orders"
    text = (
        f"{network_methods(network)}\n\nWe simulated {trials['participant'].nunique()} people "
        f"(seed {settings['seed']}) with {source}. The first person met "
        f"{first['cue'].nunique()} pairs, with {(first['condition'] == 'study').sum()} study trials and {len(tests)} "
        f"practice tests, {tests['feedback'].sum()} of them with feedback."
    )
    if "control_trials" in tables:
        text += " Both kinds of learning had the same first weights, words, trial orders and noise."
    if "fits" in tables:
        text += " The models of Chen et al. (2025) were fitted to each included person by maximum likelihood."
    return text
