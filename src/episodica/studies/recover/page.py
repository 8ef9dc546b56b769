"""The report of `episodica recover`."""

from itertools import cycle

import numpy as np
import pandas as pd

from episodica.fitting import FittedModel
from episodica.fitting.recovery import RESAMPLED_GROUPS
from episodica.report.associates import FILTERS, points
from episodica.report.citations import CHEN
from episodica.report.page import BLUE, GREY, PALETTE, Page, Tables, with_interval
from episodica.report.terms import RULES
from episodica.studies.recover.settings import RecoverSettings

GOOD_RECOVERY, GOOD_POWER, TRADE_OFF = 0.75, 0.8, 0.5
ACROSS = 4
OPENING = "Each model gave {:,} simulated people. r is the correlation of their recovered with their true parameters."


def _reach(curve: pd.DataFrame, column: str) -> str:
    enough = curve.loc[curve[column] >= GOOD_POWER, "n"]
    return f"{enough.min()}" if len(enough) else f"more than {curve['n'].max()}"


def recovered(rows: pd.DataFrame, people: int) -> str:
    """Return each parameter's correlation of recovered with true values, with Fisher's interval."""
    margin, parts = 1.96 / np.sqrt(people - 3) if people > 3 else np.nan, []
    for name, r in rows[["parameter", "r"]].to_numpy():
        low, high = np.tanh(np.arctanh(np.clip(r, -0.9999, 0.9999)) + np.array([-margin, margin]))
        parts.append(f"{name}{'' if r > GOOD_RECOVERY else ' (poor)'} r = {with_interval(r, low, high)}")
    return ", ".join(parts)


def finding(tables: Tables, settings: RecoverSettings) -> str:
    """Return a line per model on its parameters, its recognition and its testing effect."""
    lines = [OPENING.format(settings.runs)]
    confusion = tables["model_recovery"].set_index(["generated_by", "best_fit"])["share"]
    for model, curve in tables["power"].groupby("generated_by", sort=False):
        own = tables["parameter_recovery"].query("model == @model")
        line = f"Model {model}: {recovered(own, settings.runs)}."
        pairs = tables["trade_offs"].query("model == @model and abs(r) > @TRADE_OFF")
        if len(pairs):
            listed = ", ".join(f"{row.parameter} and {row.other} (r = {row.r:.2f})" for row in pairs.itertuples())
            line += f" Errors go together in {listed}."
        if len(confusion) > 1:
            line += f" It fits {confusion[model, model]:.0%} of its own simulated people best."
        if curve["power"].notna().any():
            line += (
                f" 80% power is reached with {_reach(curve, 'power')} people for its own testing effect of "
                f"{points(curve['testing_effect'].iloc[0])} points, and with {_reach(curve, 'power_smallest_effect')} "
                f"for one of {100 * settings.smallest_effect:g} points."
            )
        lines.append(line)
        if "pooling" in tables and len(pooled := tables["pooling"].query("model == @model")):
            parts = (
                f"{row.parameter} from {row.rmse_independent:.2g} to {row.rmse_pooled:.2g} ({row.coverage:.0%})"
                for row in pooled.itertuples()
            )
            lines[-1] += f" Pooling takes the error (and its intervals cover the group mean) in {', '.join(parts)}."
    return "\n".join(lines)


def recover_page(
    tables: Tables, settings: RecoverSettings, models: list[FittedModel], summary: str, n_real: int
) -> Page:
    """Return the report. `n_real` counts the real people whose early trials were used."""
    page = Page("Recovery and power", summary.replace("\n", "\n\n"), _methods(settings, models, n_real), [CHEN], RULES)
    page.note(
        "The final choices here are simulated, and a model's own testing effect can be far larger than people's. "
        "Plan with the smallest effect that you care about (the setting smallest_effect)."
    )
    add_recovery(page, tables, settings.studies, settings.group_size)
    _power(page, tables["power"], settings.smallest_effect, several=tables["power"]["generated_by"].nunique() > 1)
    return page


def add_recovery(page: Page, tables: Tables, studies: int, group_size: int) -> None:
    """Add the sections on parameters, pooling and models, which hold for any model."""
    _parameters(page, tables["parameters"], tables["parameter_recovery"])
    if len(tables["trade_offs"]):
        caption = "Rank correlation of errors. Near ±1, one parameter mimics the other. Near 0, both may be poor."
        page.table(tables["trade_offs"], caption, max_rows=80)
    if "pooling" in tables:
        page.section(
            "Does pooling help?",
            f"Each model answered {studies} studies of {group_size} people, whose parameters were "
            "drawn uniformly from the ranges given or else the typical ones.",
        )
        page.table(
            tables["pooling"],
            "The root-mean-square error of people's values, how often the 95% interval held the planted group mean, "
            "and its mean width.",
        )
    names = list(tables["model_recovery"]["generated_by"].unique())
    if len(names) > 1:
        _confusion(page, tables["model_recovery"], names)


def _parameters(page: Page, parameters: pd.DataFrame, recovery: pd.DataFrame) -> None:
    page.section("Can the parameters be recovered?")
    if recovery.empty:
        return
    groups = recovery.groupby("model", sort=False)
    models = [(model, own[at : at + ACROSS]) for model, own in groups for at in range(0, len(own), ACROSS)]
    across = max(len(own) for _, own in models)
    caption = "Recovered against true values. The grey line is equality."
    size = (min(8.5, 0.6 + 2.6 * across), 0.4 + 2.0 * len(models))
    with page.figure("parameters", caption, size=size, nrows=len(models), ncols=across, squeeze=False) as made:
        figure, grid = made
        for panels, (model, own) in zip(grid, models, strict=True):
            for panel, row in zip(panels, own.itertuples(), strict=False):
                values = parameters[(parameters["model"] == model) & (parameters["parameter"] == row.parameter)][:1000]
                ends = [values["true"].min(), values["true"].max()]
                panel.plot(ends, ends, color=GREY, linewidth=1)
                panel.plot(values["true"], values["recovered"], "o", color=BLUE, alpha=0.5, markersize=3, mew=0)
                label = f"Model {row.model}, " if len(row.model) < 4 else f"{row.model[:24]}\n"
                panel.set_title(f"{label}{row.parameter[:14]}: r = {row.r:.2f}", fontsize=9)
            for panel in panels[len(own) :]:
                panel.remove()
        figure.supxlabel("True value", fontsize=9.5)
        figure.supylabel("Recovered value", fontsize=9.5)
    page.table(recovery, "Bias and root-mean-square error are in each parameter's own units.")


def _confusion(page: Page, recovery: pd.DataFrame, names: list[str]) -> None:
    page.section("Can the models be told apart?")
    shares = 100 * recovery.pivot(index="generated_by", columns="best_fit", values="share").loc[names, names].to_numpy()
    side = 1.4 + 0.45 * len(names) + 0.05 * min(max(map(len, names)), 24)
    caption = "Per cent of each model's simulated people whom each model fits best, by AIC."
    with page.figure("models", caption, size=(side + 1.2, side)) as (_, axes):
        axes.pcolormesh(np.arange(len(names)), np.arange(len(names)), shares, cmap="Blues", vmin=0, vmax=100)
        for (row, column), share in np.ndenumerate(shares):
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", color="white" if share > 55 else "black")
        labels = [name[:24] for name in names]
        axes.set_xticks(range(len(names)), labels, rotation=90 if max(map(len, labels)) > 4 else 0)
        axes.set(yticks=range(len(names)), yticklabels=labels, xlabel="Best-fitting model", ylabel="Generating model")
        axes.invert_yaxis()


def _power(page: Page, power: pd.DataFrame, smallest: float, *, several: bool) -> None:
    page.section("How many people are needed?")
    panels = {
        "power_smallest_effect": f"Effect of {100 * smallest:g} points found",
        "power": "Model's own effect found",
    }
    caption = (
        "The chance that a paired t test finds the smallest effect of interest, given each model's spread between "
        "people; and the model's own effect, whichever its sign, with 95% limits."
    )
    if several:
        panels["model_identified"] = "Right model chosen"
        caption += " Last, the chance that summed AIC picks the generating model."
    curves = list(power.groupby("generated_by", sort=False))
    size = (8.5, 3.0 + 0.06 * len(curves))
    with page.figure("power", caption, size=size, ncols=len(panels), sharey=True) as (figure, axes):
        for (model, curve), colour, marker in zip(curves, cycle(PALETTE), cycle("osv^D")):
            label = f"Model {str(model)[:24]} ({points(curve['testing_effect'].iloc[0])} points)"
            low, high = 100 * curve["power_low"], 100 * curve["power_high"]
            axes[1].fill_between(curve["n"], low, high, color=colour, alpha=0.15, linewidth=0)
            for panel, column in zip(axes, panels, strict=True):
                panel.plot(curve["n"], 100 * curve[column], color=colour, marker=marker, markersize=4, label=label)
        for panel, title in zip(axes, panels.values(), strict=True):
            panel.axhline(100 * GOOD_POWER, color=GREY, linestyle="--", linewidth=1)
            panel.set(title=title, xlabel="People", ylim=(0, 103))
        axes[0].set_ylabel("Chance (%)")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    page.table(power.round(3), "The testing effect is a proportion, and d is its mean over its SD between people.")


def _methods(settings: RecoverSettings, models: list[FittedModel], n_real: int) -> str:
    design = settings.design
    bounds = [pair for model in models for pair in model.bounds.items()]
    typical = {name: one.typical for name, one in bounds if one.typical and one.low < one.high}
    ranges = settings.parameters if n_real else typical | settings.parameters
    listed = ", ".join(f"{name} from {low:g} to {high:g}" for name, (low, high) in ranges.items())
    if n_real:
        source = f"the pre-test and practice trials of {n_real} real people, taken in turn"
        population = "each person's own fitted parameters" + (f", but with {listed}" if listed else "")
    else:
        answers = "typed answers" if design.typed else f"{design.options} options"
        delays = ", ".join(f"{delay:g}" for delay in design.delays) or "none"
        source = (
            f"synthetic early trials ({design.items} items, {design.study_items} of them studied and "
            f"{design.unpractised_items} unpractised; {answers}; feedback: {'yes' if design.feedback else 'no'}; "
            f"practice rounds: {design.practice_rounds}; final tests: {design.final_tests}; delays: {delays})"
        )
        population = f"parameters drawn uniformly ({listed}; any other within its bounds)"
    ours = " The recall readout, learning from what was retrieved, and forgetting are extensions made in Episodica."
    return (
        f"In the task of Chen et al. (2025), the final choices of {settings.runs} people a model were simulated "
        f"from {source}, and refitted (seed {settings.seed}). Parameter recovery drew values uniformly "
        f"within their bounds. Model recovery and power used {population}. The testing effect used "
        f"{FILTERS[settings.item_filter]}, with nobody excluded. Power is that of a two-sided paired t test at .05 for "
        f"the simulated effect size. Model choice was assessed on {RESAMPLED_GROUPS:,} groups resampled from the "
        "simulated people."
    ) + ours * bool(design.typed or n_real or any("-" in model.name for model in models))
