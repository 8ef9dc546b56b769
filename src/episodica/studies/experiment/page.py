"""The report of a user's own experiment."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from episodica.circuits.plan import Plan
from episodica.report.citations import LEABRA, LIU, ZHENG
from episodica.report.intervals import points_and_interval
from episodica.report.page import PALETTE, Page, Tables
from episodica.report.synthetic import simulated_subjects

_MOST_BARS = 48
_PAPERS = {"teach": [LIU, ZHENG], "theremin": [ZHENG]}


def _varying(tables: Tables, groups: Sequence[str]) -> list[str]:
    return [name for name in groups if tables["means"][name].nunique() > 1] or ["test"]


def _finding(tables: Tables, groups: Sequence[str]) -> str:
    means, contrasts = tables["means"], tables["contrasts"].dropna(subset="ci_low")
    low, high, count = means["dprime"].min(), means["dprime"].max(), tables["scores"]["run"].nunique()
    text = f"In {simulated_subjects(count)}, mean d′ " + (
        f"is {low:.2f}." if low == high else f"runs from {low:.2f} to {high:.2f}."
    )
    if contrasts.empty:
        return text
    row = contrasts.loc[contrasts["effect"].abs().idxmax()]
    cell = ", ".join(f"{name}: {row[name]}" for name in _varying(tables, groups) if row[name])
    interval = f"95% interval {row['ci_low']:+.2f} to {row['ci_high']:+.2f}, uncorrected"
    return f"{text} The largest difference ({cell}) is {row['effect']:+.2f} ({interval})."


def experiment_summary(tables: Tables, groups: Sequence[str]) -> str:
    shown = tables["means"].dropna(axis=1, how="all").to_string(index=False, float_format="{:.2f}".format, max_rows=40)
    return f"{shown}\n{_finding(tables, groups)}"


def _describe(stages: Sequence[Mapping[str, Any]]) -> str:
    parts = []
    for stage in stages:
        if stage["do"] == "fork":
            branches = ", or ".join(f"{name} [{_describe(branch)}]" for name, branch in stage["branches"].items())
            parts.append(f"a fork into {branches}")
            continue
        details = [f"{stage['epochs']} epoch{'s' * (stage['epochs'] != 1)}"] * (stage["do"] != "test")
        details += [f"{name} {' or '.join(values)}" for name, values in stage["where"].items()]
        details += [f"{', '.join(stage[state])} {state}" for state in ("off", "frozen") if stage[state]]
        details += ["with feedback"] * stage.get("feedback", False) + [str(stage["changes"])] * bool(stage["changes"])
        details += ["unstudied pairs too"] * stage.get("unstudied", False)
        parts.append(stage["do"] + (f" ({', '.join(details)})" if details else ""))
    return "; ".join(parts) or "nothing"


def experiment_page(tables: Tables, groups: Sequence[str], settings: Mapping[str, Any], plan: Plan) -> Page:
    units, papers = sum(layer.size for layer in plan.circuit.network.layers), _PAPERS.get(str(settings["circuit"]), [])
    methods = (
        f"We simulated the {plan.circuit.name} network ({units:,} units) with Episodica. Each of "
        f"{simulated_subjects(tables['scores']['run'].nunique())} had its own random patterns for the "
        f"{len(plan.pairs)} pairs, connections and weights. The stages were: {_describe(settings['stages'])}. Recall "
        "was scored as d′ in the word's pool, with the log-linear correction. Tests changed nothing in the network."
    )
    page = Page(settings["title"], _finding(tables, groups), methods, [*papers, LEABRA])
    page.section("Recall", "All data on this page are simulated.")
    *across, coloured = _varying(tables, groups)
    each = tables["subject_means"]
    if len(tables["means"]) <= _MOST_BARS:
        clusters = list(each.groupby(across, sort=False)) if across else [((), each)]
        levels = list(each[coloured].unique())
        caption = "Bars are means, lines 95% intervals and points single subjects."
        with page.figure("recall", caption, size=(min(8.5, 3.5 + 0.6 * len(tables["means"])), 3.6)) as (_, axes):
            labelled, width = set[str](), 0.8 / len(levels)
            for place, (_, cluster) in enumerate(clusters):
                for level, cell in cluster.groupby(coloured, sort=False):
                    number, label = levels.index(level), "" if level in labelled else str(level or "(none)")
                    x = place + (number - (len(levels) - 1) / 2) * width
                    points_and_interval(axes, x, cell["dprime"], PALETTE[number % len(PALETTE)], label, 0.9 * width)
                    labelled.add(str(level))
            labels = ["\n".join(textwrap.fill(str(part), 90 // len(clusters)) for part in key) for key, _ in clusters]
            axes.set_xticks(range(len(clusters)), labels)
            axes.set(xlabel=", ".join(across), ylabel="Recall (d′)")
            axes.legend(title=coloured, loc="upper left", bbox_to_anchor=(1, 1))
    page.table(tables["means"], "Mean d′, with 95% intervals over subjects.", digits=2)
    if len(tables["contrasts"]):
        page.section("Differences", "Each level is set against the first of its factor. The p values are uncorrected.")
        page.table(tables["contrasts"], "Paired t tests on d′.", digits=2)
    return page
