"""The report of a user's own experiment."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from episodica.circuits.protocol import Protocol
from episodica.report.citations import LEABRA, LIU, ZHENG
from episodica.report.intervals import means_caption, points_and_interval
from episodica.report.page import PALETTE, Page, Tables, format_p, spelt_out, with_interval
from episodica.report.synthetic import simulated_subjects
from episodica.studies.experiment.inside_page import add_inside, similarity_findings
from episodica.studies.experiment.replays import add_replays, replay_findings
from episodica.studies.variation import variation_methods

_MOST_BARS, _MOST_CURVES, _MOST_FINDINGS = 48, 16, 7
_MEASURES = {"dprime": "d′", "correct": "the share correct", "sse": "the summed squared error"}
_MEASURES |= {"said_old": "the share called old"}
_NO_EPOCHS = ("test", "recognition", "replay")
_PAPERS = {"teach": [LIU, ZHENG], "theremin": [ZHENG]}


def _varying(table: pd.DataFrame, groups: Sequence[str]) -> list[str]:
    return [name for name in groups if table[name].nunique() > 1] or ["test"]


def _label(measure: str) -> str:
    return _MEASURES.get(measure, measure.replace("_", " "))


def _size(value: float, low: float, high: float, sign: str = "+") -> str:
    digits = 2 if max(abs(value), abs(low), abs(high)) >= 0.1 else 3
    return with_interval(value, low, high, f"{sign}.{digits}f")


def _tested(name: str, size: str, row: Any) -> str:
    test = f", {format_p(row.p_holm)}" if pd.notna(row.p_holm) else ""
    return f"{name}: {size}{test}{row.note and f'; {row.note}'}."


def _effect(row: Any) -> str:
    *others, last = row.term.split(" × ")
    name = f"Interaction of {', '.join(others)} and {last}" if others else f"Effect of {last}"
    if pd.isna(row.effect):
        return _tested(name, f"partial η² {_size(row.partial_eta_squared, row.eta_low, row.eta_high, '')}", row)
    what = "a difference of differences" if others else row.difference
    return _tested(f"{name} ({what})", _size(row.effect, row.ci_low, row.ci_high), row)


def _finding(tables: Tables, measure: str) -> str:
    """Give the planned contrasts or else the ANOVA's reliable effects, in their own order and never by their size."""
    who, means = f"In {simulated_subjects(tables['scores']['run'].nunique())}, {_label(measure)}", tables["means"]
    if means.empty:
        ends = tables["learning"].query("n == n.max()").groupby("epoch")[measure].mean()  # before any has stopped
        course = " to ".join(f"{ends[epoch]:.2f} after epoch {epoch}" for epoch in ends.index[[0, -1]])
        return f"{who} went from {course}."
    values = means[measure]
    if len(means) == 1:
        only = means.iloc[0]
        paragraphs = [f"{who} was {_size(only[measure], only['ci_low'], only['ci_high'], '')}."]
    else:
        paragraphs = [f"{who} ranged from {values.min():.2f} to {values.max():.2f} over {len(means)} conditions."]
    terms = tables["anova"].dropna(subset="p")
    if "planned" in tables:
        tests = tables["planned"]
        lines = [_tested(row.contrast, _size(row.effect, row.ci_low, row.ci_high), row) for row in tests.itertuples()]
    else:
        tests, reliable = terms, terms[terms["p_holm"] < 0.05]
        lines = [_effect(row) for row in (terms if len(terms) <= 3 else reliable).itertuples()]
        if len(reliable) < len(terms) > 3:
            paragraphs[0] += (
                f" Of {len(terms)} main effects and interactions, {len(reliable) or 'none'} passed p < .05."
            )
    paragraphs += lines[:_MOST_FINDINGS] + ["The tables have the rest."] * (len(lines) > _MOST_FINDINGS)
    if (count := tests["p"].count()) > 1:
        paragraphs.append(f"The p values are corrected for {count} tests; the intervals are not.")
    return "\n\n".join(paragraphs)


def _first_screen(tables: Tables, measure: str) -> str:
    similar = similarity_findings(tables)
    found = similar if similar and measure == "activity" else [_finding(tables, measure), *similar]
    return "\n\n".join([*found, *_left_out(tables), *replay_findings(tables)])


def _left_out(tables: Tables) -> list[str]:
    if "criteria" not in tables:
        return []
    lines = []
    for (stage, left_out), own in tables["criteria"].query("not met").groupby(["stage", "left_out"], sort=False):
        fate = "went no further, so later stages lack them" if left_out else "went on all the same"
        count = f"{own['run'].nunique()} of {tables['criteria']['run'].nunique()} subjects"
        lines.append(f'{count} did not meet the criterion of the stage "{stage}", and {fate} (criteria.csv).')
    return lines


def experiment_summary(tables: Tables, measure: str) -> str:
    means = tables["means"].dropna(axis=1, how="all")
    shown = means.to_string(index=False, float_format="{:.2f}".format, max_rows=40) + "\n" if len(means) else ""
    return shown + _first_screen(tables, measure).replace("\n\n", "\n")


def _describe(stages: Sequence[Mapping[str, Any]]) -> str:
    parts = []
    for stage in stages:
        if stage["do"] == "fork":
            branches = ", or ".join(f"{name} [{_describe(branch)}]" for name, branch in stage["branches"].items())
            parts.append(f"a fork by {stage['factor']} into {branches}")
            continue
        if stage["do"] == "repeat":
            parts.append(f"{stage['times']} times [{_describe(stage['stages'])}]")
            continue
        details = [f"{stage['epochs']} epoch{'s' * (stage['epochs'] != 1)}"] * (stage["do"] not in _NO_EPOCHS)
        details += ["or fewer if the criterion was met"] * (stage.get("criterion") is not None)
        details += [f"{stage['blocks']} × {stage['cycles']:,} cycles"] if stage["do"] == "replay" else []
        details += [f"{name} {' or '.join(values)}" for name, values in stage["where"].items()]
        details += [f"{', '.join(stage[state])} {state}" for state in ("off", "frozen") if stage[state]]
        details += ["with feedback"] * stage.get("feedback", False) + [spelt_out(stage["changes"])] * bool(
            stage["changes"]
        )
        details += ["unstudied pairs too"] * stage.get("unstudied", False)
        parts.append(stage["do"] + (f" ({', '.join(details)})" if details else ""))
    return "; ".join(parts) or "nothing"


def experiment_page(tables: Tables, groups: Sequence[str], settings: Mapping[str, Any], protocol: Protocol) -> Page:
    plan = protocol.plan
    units = sum(layer.size for layer in plan.circuit.network.layers)
    papers = [*settings["papers"], *_PAPERS.get(plan.circuit.name.lower(), [])]
    own = f"random patterns for the {len(plan.pairs)} items, " * (plan.patterns.keys() < plan.circuit.parts.keys())
    methods = (
        f"We simulated the {plan.circuit.name} network ({units:,} units) with Episodica. Each of "
        f"{simulated_subjects(tables['scores']['run'].nunique())} had its own {own}connections and weights. "
        f"The stages were: {_describe(settings['stages'])}. "
        f"Tests {'left a trace' if protocol.tests_leave_trace else 'changed nothing'} in the network."
    )
    measure, methods = settings["measure"], methods + variation_methods(settings["between_subjects"])
    methods += " Recall was scored as d′ in the word's pool, with the log-linear correction." * (measure == "dprime")
    if len(tables["anova"]):
        methods += (
            f" We analysed {_label(measure)} in each subject and condition by repeated-measures ANOVA, with Greenhouse "
            "and Geisser's correction, and corrected the p values for the number of effects by Holm's method."
        )
    methods += " Planned contrasts were two-sided t tests, with Holm's correction among them." * ("planned" in tables)
    methods += " Similarity was Pearson's r between two items' activity in a layer." * ("similarity" in tables)
    page = Page(settings["title"], _first_screen(tables, measure), methods, [*papers, LEABRA])
    if inside_first := measure == "activity":  # no answer is scored, so the layers are the result
        add_inside(page, tables)
    if len(tables["means"]):
        page.section("Means")
        if len(tables["means"]) <= _MOST_BARS:
            _bars(page, tables["subject_means"], len(tables["means"]), _varying(tables["means"], groups), measure)
        page.table(tables["means"], f"Means of {_label(measure)}, with 95% intervals over subjects.", digits=2)
    if "planned" in tables:
        page.section("Planned contrasts")
        page.table(tables["planned"], "Two-sided t tests. The effect is the weighted sum of the means.", digits=2)
    if tables["anova"]["p"].notna().any():
        page.section("Main effects and interactions", "contrasts.csv has uncorrected tests of single pairs of means.")
        caption = "Repeated-measures ANOVA. The corrected p allows for all rows. The effect is the difference named."
        page.table(tables["anova"].drop(columns=["eta_low", "eta_high", "n"]), caption, digits=2)
    if "learning" in tables:
        _learning(page, tables["learning"], _varying(tables["learning"], groups), measure)
    add_replays(page, tables)
    if not inside_first:
        add_inside(page, tables)
    return page


def _axis(measure: str) -> str:
    return "Recall (d′)" if measure == "dprime" else _label(measure).removeprefix("the ").capitalize()


def _named(factor: str, level: object) -> str:
    """Return a level, with its factor if it says nothing by itself."""
    return f"{factor}: {level}" if str(level).lower() in ("yes", "no", "on", "off") else str(level)


def _bars(page: Page, each: pd.DataFrame, count: int, factors: list[str], measure: str) -> None:
    *across, coloured = factors
    clusters = list(each.groupby(across, sort=False)) if across else [((), each)]
    levels = list(each[coloured].unique())
    caption = means_caption(each["run"].nunique(), dots=True)
    with page.figure("recall", caption, size=(min(8.5, 3.5 + 0.6 * count), 3.6)) as (_, axes):
        labelled, width = set[str](), 0.8 / len(levels)
        for place, (_, cluster) in enumerate(clusters):
            for level, cell in cluster.groupby(coloured, sort=False):
                number, label = levels.index(level), "" if level in labelled else str(level or "(none)")
                x = place + (number - (len(levels) - 1) / 2) * width
                points_and_interval(axes, x, cell[measure], PALETTE[number % len(PALETTE)], label, 0.9 * width)
                labelled.add(str(level))
        keys = [map(_named, across, key) for key, _ in clusters]
        labels = ["\n".join(textwrap.fill(part, 90 // len(clusters)) for part in key) for key in keys]
        axes.set_xticks(range(len(clusters)), labels)
        axes.set(xlabel=", ".join(across), ylabel=_axis(measure))
        axes.legend(title=coloured, loc="upper left", bbox_to_anchor=(1, 1))


def _learning(page: Page, learning: pd.DataFrame, factors: list[str], measure: str) -> None:
    curves = list(learning.sort_values("epoch", kind="stable").groupby(factors, sort=False))
    page.section("Learning", f"learning.csv has all {len(curves)} curves." * (len(curves) > _MOST_CURVES))
    caption = "Means with 95% intervals."
    caption += " A subject who has met the criterion is not in later epochs." * (learning["n"].nunique() > 1)
    with page.figure("learning", caption, size=(7, 3.4)) as (_, axes):
        for number, (key, curve) in enumerate(curves[:_MOST_CURVES]):
            colour, style = PALETTE[number % len(PALETTE)], ".-" if number < len(PALETTE) else ".--"
            label = ", ".join(filter(None, map(_named, factors, key)))
            axes.plot(curve["epoch"], curve[measure], style, color=colour, label=label)
            axes.fill_between(curve["epoch"], curve["ci_low"], curve["ci_high"], color=colour, alpha=0.15, linewidth=0)
        axes.set(xlabel="Epoch", ylabel=_axis(measure))
        axes.locator_params(axis="x", integer=True)
        axes.legend(title=", ".join(factors), loc="upper left", bbox_to_anchor=(1, 1))
