"""What the reports on paired associates share."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from episodica.arrays import Columns
from episodica.report.citations import CHEN, LEABRA, LIU, ZHENG
from episodica.report.page import BLUE, VERMILION, Tables, spelt_out

if TYPE_CHECKING:
    from episodica.circuits.builtin.associates import AssociatesNetwork

FILTERS = {
    "pretest_wrong": "items answered wrongly in the pre-test",
    "low_confidence": "items with a pre-test confidence of 0.5 or less",
    "none": "all items",
}


def of_experiment(tables: Tables, name: str, experiment: str) -> pd.DataFrame:
    """Return one experiment's rows of a table, and none if the table is absent."""
    table = tables.get(name, pd.DataFrame(columns=["experiment"]))
    return table[table["experiment"] == experiment]


def ranking(tables: Tables, experiment: str) -> pd.DataFrame:
    """Return the comparison among all the fitted models, with their predictive checks, in the order fitted."""
    table = of_experiment(tables, "comparison", experiment)
    if table.empty:
        return table
    checks = of_experiment(tables, "predictive_checks", experiment).drop(columns=["experiment", "n"])
    return table[table["model_set"] == table["model_set"].iloc[0]].merge(checks, on="model", how="left")


def set_in_words(model_set: str) -> str:
    """Return "1 to 10, 10p" for "1-10+10p"."""
    return ", ".join(re.sub(r"^(\d+)-(\d+)$", r"\1 to \2", part) for part in model_set.split("+"))


def evidence(best: Any, models: int) -> str:
    """Say how far the best row of a `ranking` leads."""
    error = f" (SE {best['se_waic']:.2f})" * bool(pd.notna(best["se_waic"]))
    return (
        f"of the {models} models, it has {best['mean_waic']:.2f}{error} of the evidence (mean Akaike weight), and the "
        f"probability that it is the most common is {best['protected_exceedance']:.2f}"
    )


def points(proportion: float) -> str:
    """Return a difference in accuracy as signed percentage points."""
    return f"{100 * proportion:+.1f}".replace("-", "−")


CELL_LOOK = {
    "test_incorrect": ("Incorrect test", VERMILION, "v"),
    "test_correct": ("Correct test", BLUE, "o"),
    "study": ("Study", "#555555", "s"),
}
_SHIFT = {"test_incorrect": -0.02, "test_correct": 0.02, "study": 0.13}
CONFIDENCE_LABEL = "Confidence in the practice answer (0 to 1)"


def by_cell(means: pd.DataFrame) -> list[tuple[str, Columns, np.ndarray]]:
    columns = {
        name: means[name].to_numpy(float) for name in means if means[name].dtype.kind in "fiu" or name == "confidence"
    }
    rated, cell_of = ~np.isnan(columns["confidence"]), np.asarray(means["cell"])
    cells = {cell: {name: own[rated & (cell_of == cell)] for name, own in columns.items()} for cell in CELL_LOOK}
    return [(cell, rows, rows["confidence"] + _SHIFT[cell]) for cell, rows in cells.items()]


def cells(axes: Any, means: pd.DataFrame, *, column: str = "mean", line: str = "-", legend: str = "{}") -> None:
    """Draw a value in per cent against practice confidence, for study items and both outcomes of a test."""
    for cell, rows, x in by_cell(means):
        label, colour, marker = CELL_LOOK[cell]
        y = 100 * rows[column]
        if "se" in rows:
            axes.vlines(x, y - 100 * rows["se"], y + 100 * rows["se"], color=colour, linewidth=1, label="_± SE")
        face = colour if line else "white"
        axes.plot(x, y, marker=marker, ls=line, color=colour, mfc=face, ms=4.5, lw=1.4, label=legend.format(label))
    axes.set(xticks=[0, 0.5, 1], xlim=(-0.08, 1.21))


MEASURES = {
    "pretest": "Pre-test",
    "practice": "Practice\ntest",
    "study": "After\nstudy",
    "test_correct": "After a\ncorrect test",
    "test_incorrect": "After an\nincorrect test",
    "final": "Final,\nall items",
}
NETWORK_PAPERS = (CHEN, ZHENG, LIU, LEABRA)


def network_methods(network: "AssociatesNetwork") -> str:
    """Describe the network and its read-out in a few sentences."""
    units = sum(layer.size for layer in network.circuit_spec().network.layers)
    changes = f" These parameters were changed: {spelt_out(network.changes)}." if network.changes else ""
    return (
        f"Each simulated person was a new Leabra network of {units:,} units: a reduced Theremin hippocampus (Zheng et "
        "al., 2022) and a cortex after TEACH (Liu et al., 2024). Its use in the task of Chen et al. (2025) is an "
        f"extension made in Episodica. Hippocampal rates were {network.hippocampal_rate:.3g} times Theremin's, "
        f"and the cortical rate was {network.cortical_rate:.3g}. Each pair was first shown once, at "
        f"{network.exposure_strength:.3g} times those rates. The cortex learned the network's own answers in the "
        f"pre-test and in practice, and feedback was learned from with probability {network.feedback_attention:.3g}. "
        "The network chose the option that best matched its output, after Gaussian noise (SD "
        f"{network.choice_noise:.3g}), and rated its confidence by its lead. Under Hebbian learning the error "
        f"term was removed from all task learning, and rates were multiplied by {network.hebbian_scale:.3g}.{changes}"
    )
