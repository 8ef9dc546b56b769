"""The report on a calibration: the fitted settings, and observed against simulated means."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from episodica.associates.losses import sample_line, trial_losses
from episodica.circuits.builtin.associates import AssociatesNetwork
from episodica.report.associates import FILTERS, MEASURES, NETWORK_PAPERS, network_methods, points
from episodica.report.citations import BADS
from episodica.report.page import BLACK, VERMILION, Page, Tables
from episodica.studies.calibrate.parameters import add_parameters, best_settings, parameter_doubts

_GROUPS = {"fitted": "fitted people", "held_out": "held-out people", "predicted": "predicted"}


def _title(group: Any, experiment: Any, rows: pd.DataFrame) -> str:
    return f"Experiment {experiment}, {_GROUPS[group]} (n = {rows['n_observed'].max()})"


def _label(measure: str) -> str:
    return MEASURES[measure].replace("\n", " ").lower()


def calibration_summary(tables: Tables) -> str:
    parameters, comparison = tables["parameters"], tables["comparison"]
    paragraphs = [best_settings(parameters)]
    paragraphs.append(f"{sample_line(tables['participants'])}. {trial_losses(tables['participants'])}")
    targets = comparison[comparison["measure"].isin(comparison.loc[comparison["target"] == 1, "measure"])]
    for (group, experiment), rows in targets.groupby(["group", "experiment"]):
        margins = 1.96 * np.hypot(rows["observed_se"], rows["simulated_se"])
        misses = ", ".join(
            f"{_label(measure)} {points(miss) if pd.notna(miss) else 'never arose'}"
            + f" ± {100 * margin:.1f}" * bool(pd.notna(margin))
            for measure, miss, margin in zip(rows["measure"], rows["difference"], margins, strict=True)
        )
        paragraphs.append(f"{_title(group, experiment, rows)}. Network minus people, in points (95%): {misses}.")
    fitted = comparison[(comparison["group"] == "fitted") & (comparison["target"] == 1)]
    matched = fitted["difference"].abs() <= 2.5 * np.hypot(fitted["observed_se"], fitted["simulated_se"])
    if not matched.all():
        missed = ", ".join(map(_label, fitted.loc[~matched, "measure"].unique()))
        paragraphs.append(f"The fit misses by more than noise explains: {missed}. Try other parameters or ranges.")
    return "\n\n".join([*paragraphs, *parameter_doubts(parameters)])


def calibration_page(tables: Tables, settings: Mapping[str, Any], network: AssociatesNetwork) -> Page:
    methods = f"{_methods(tables, settings)}\n\n{network_methods(network)}"
    page = Page("The network, calibrated to people", calibration_summary(tables), methods, [*BADS, *NETWORK_PAPERS])
    page.section(
        "Observed against simulated",
        f"The simulated means come from {settings['check_runs']} new people for each experiment, whose seeds played no "
        f"part in the fit. The first and last rows cover all items; the rest, {FILTERS[settings['item_filter']]}.",
    )
    _means_figure(page, tables["comparison"])
    shown = ["group", "experiment", "measure", "observed", "observed_se", "simulated", "simulated_se", "difference"]
    table = tables["comparison"][shown].replace({"group": {"held_out": "held out"}})
    table["measure"] = table["measure"].map(_label)
    table[shown[3:]] *= 100
    page.table(table, "Per cent correct, as means over people.", digits=1)
    add_parameters(page, tables, "standard errors")
    return page


def _means_figure(page: Page, comparison: pd.DataFrame) -> None:
    groups = list(comparison.groupby(["group", "experiment"]))
    columns = min(len(groups), 3)
    layout: dict[str, Any] = {"nrows": -(-len(groups) // columns), "ncols": columns, "sharey": True, "squeeze": False}
    caption = "Means over people, ± 1.96 standard errors. Filled symbols mark the means that were fitted."
    with page.figure("observed-and-simulated", caption, size=(8.5, 0.4 + 3 * layout["nrows"]), **layout) as (
        figure,
        grid,
    ):
        for axes, ((group, experiment), rows) in zip(grid.flat, groups, strict=False):
            y = rows["measure"].map(list(MEASURES).index).to_numpy(float)
            fitted = (rows["target"] == 1) & (group == "fitted")
            for column, colour, marker, shift in (("observed", BLACK, "o", -0.13), ("simulated", VERMILION, "D", 0.13)):
                x, margin = 100 * rows[column], 196 * rows[f"{column}_se"]
                axes.hlines(y + shift, x - margin, x + margin, color=colour, linewidth=1.2)
                faces, label = np.where(fitted, colour, "white"), "People" if column == "observed" else "Network"
                axes.scatter(x, y + shift, 22, faces, marker=marker, edgecolors=colour, zorder=3, label=label)
            axes.set(xlim=(0, 100), xlabel="Correct (%)", ylim=(len(MEASURES) - 0.5, -0.5))
            axes.set_title(_title(group, experiment, rows).replace(", ", "\n", 1))
            axes.set_yticks(range(len(MEASURES)), [_label(name).capitalize() for name in MEASURES])
        for axes in grid.flat[len(groups) :]:
            axes.set_axis_off()
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)


def _methods(tables: Tables, settings: Mapping[str, Any]) -> str:
    groups, comparison = tables["participants"]["group"], tables["comparison"]
    targets = ", ".join(map(_label, comparison.loc[comparison["target"] == 1, "measure"].unique()))
    text = (
        f"The parameters {', '.join(settings['parameters'])} were fitted to the mean accuracy ({targets}) of "
        f"{(groups == 'fitted').sum()} people. Of all {len(groups)} read, {groups.isna().sum()} were excluded. "
    )
    if settings["holdout"]:
        text += f"Another {(groups == 'held_out').sum()} were held out at random (seed {settings['split_seed']}). "
    text += (
        "PyBADS (Acerbi & Ma, 2017; Singh & Acerbi, 2024) minimised the root mean square difference, in the "
        f"observed means' standard errors, over {len(tables['evaluations'])} evaluations. In each, "
        f"{settings['runs']} new networks per experiment took the fitted people's trials (seed {settings['seed']})."
    )
    if settings["refine_runs"]:
        text += (
            f" The result was refined twice, by simulating {settings['refine_runs']} people around it, regressing each "
            "mean on the parameters, and solving for the observed means. Intervals are by the delta method."
        )
    return text
