"""The figures of the testing-effect report. Each function draws on axes that it is given."""

from typing import Any

import numpy as np
import pandas as pd

from episodica.report.associates import CELL_LOOK, by_cell, cells
from episodica.report.page import BLACK, BLUE, GREY, SEQUENTIAL, VERMILION

_FATES = ("Included", "Excluded")


def prediction(axes: Any, predicted: pd.DataFrame, observed: pd.DataFrame) -> None:
    """Draw a model's cell means as lines over the observed ones as open symbols."""
    cells(axes, observed, line="", legend="{}, observed")
    for cell, rows, x in by_cell(predicted):
        label, colour, _ = CELL_LOOK[cell]
        marker = "_" if cell == "study" else ""
        axes.plot(x, 100 * rows["mean"], color=colour, marker=marker, ms=14, mew=2, label=f"{label}, model")
    axes.set(ylim=(0, 106), yticks=[0, 50, 100])


def contrasts(axes: Any, rows: pd.DataFrame, labels: list[str]) -> None:
    """Draw estimates with 95% intervals, the paper's coefficient in grey."""
    y = np.arange(len(rows))[::-1]
    colours = np.where(rows["analysis"].str.startswith("main"), GREY, BLUE)
    axes.hlines(y, 100 * rows["ci_low"], 100 * rows["ci_high"], color=colours)
    axes.scatter(100 * rows["estimate"], y, color=colours, zorder=3)
    axes.axvline(0, color=BLACK, linewidth=0.8)
    axes.set(yticks=y, yticklabels=labels, ylim=(-0.6, len(rows) - 0.4))
    axes.set_xlabel("Advantage of testing (percentage points, 95% interval)")


def comparison(axes: Any, table: pd.DataFrame, labels: list[str], observed: tuple[float, float, float]) -> None:
    """Draw three panels with a row per model: wAIC, summed AIC, and the predicted testing effect."""
    weights, summed, effect = axes
    y = np.arange(len(table))[::-1]
    weights.barh(y, table["mean_waic"], xerr=table["se_waic"].fillna(0), color=BLUE, error_kw={"linewidth": 1})
    weights.set(yticks=y, yticklabels=labels, xlabel="Mean wAIC (± SE)", title="Fit per person")
    summed.bar_label(summed.barh(y, table["delta_aic"], color=GREY), fmt="{:,.0f}", padding=2, fontsize=8)
    summed.set(xlabel="Summed AIC − lowest", title="Fit in total", xlim=(0, 1.35 * table["delta_aic"].max() + 1))
    summed.locator_params(axis="x", nbins=3)
    mean, low, high = (100 * value for value in observed)
    if np.isfinite(low):
        effect.axvspan(low, high, color=BLUE, alpha=0.15, linewidth=0)
    effect.axvline(mean, color=BLUE, linewidth=1)
    effect.axvline(0, color=BLACK, linewidth=0.8)
    wrong = (table["reversed"] == 1).to_numpy()
    effect.hlines(y, 100 * table["ci_low"], 100 * table["ci_high"], color=np.where(wrong, VERMILION, BLACK), lw=1)
    effect.plot(100 * table["predicted"][~wrong], y[~wrong], "o", color=BLACK)
    effect.plot(100 * table["predicted"][wrong], y[wrong], "X", color=VERMILION, markersize=7)
    effect.set(xlabel="Test minus study (points)", title="Predicted effect")


def gains(axes: Any, table: pd.DataFrame) -> None:
    """Draw each model's gain over a baseline, with its interval."""
    y = np.arange(len(table))[::-1]
    axes.hlines(y, table["ci_low"], table["ci_high"], color=BLUE)
    axes.plot(table["cv_gain"], y, "o", color=BLUE)
    axes.axvline(0, color=BLACK, linewidth=0.8)
    axes.set(yticks=y, yticklabels=[name[:30] for name in table.index], ylim=(-0.6, len(table) - 0.4))
    axes.set_xlabel("Gain over this baseline")


def expected(axes: Any, means: pd.DataFrame, models: list[str]) -> None:
    """Draw each condition's observed mean as a bar, and the models' as marks."""
    conditions = [name for name in ("none", "study", "test") if name in set(means["condition"])]
    x, means = np.arange(len(conditions)), means.set_index(["source", "condition"])
    observed = 100 * means.loc["observed"].reindex(conditions)
    axes.bar(x, observed["mean"], yerr=observed["se"].fillna(0), color="#d9dde2", ecolor=GREY, label="Observed")
    for name, shift, marker in zip(models, (-0.25, 0.1, 0.25), "osv", strict=False):
        axes.plot(x + shift, 100 * means.loc[name].reindex(conditions)["mean"], marker, label=name[:30])
    axes.set(xticks=x, xticklabels=conditions, ylim=(0, 104))


def regression(axes: Any, x: pd.Series, y: pd.Series) -> None:
    """Draw points and their least-squares line."""
    axes.scatter(x, y, s=14, color=BLUE, alpha=0.7 if len(x) < 300 else 0.25, linewidths=0)
    if len(x) > 2 and x.std() > 1e-6:
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, np.polyval(np.polyfit(x, y, 1), ends), color=BLACK, linewidth=1.2)
    axes.axhline(0, color=GREY, linewidth=0.8)


def individual_weights(figure: Any, axes: Any, weights: pd.DataFrame) -> None:
    """Draw every person's wAIC (a row each in `weights`), with people grouped by their best model."""
    values = weights.to_numpy()
    order = np.lexsort((-values.max(axis=1), values.argmax(axis=1)))
    extent = (0.5, len(values) + 0.5, values.shape[1] - 0.5, -0.5)
    image = axes.imshow(
        values[order].T, cmap=SEQUENTIAL, vmin=0, vmax=1, aspect="auto", interpolation="none", extent=extent
    )
    axes.set(yticks=range(values.shape[1]), yticklabels=list(weights), ylabel="Model")
    axes.set_xlabel("People, grouped by their best model")
    axes.locator_params(axis="x", integer=True)
    figure.colorbar(image, label="wAIC", aspect=14, pad=0.02)


def accuracy(axes: Any, people: pd.DataFrame) -> None:
    """Draw the distribution of final accuracy, included people apart from excluded ones, with the cut."""
    people = people.dropna(subset="final_accuracy")
    groups = [100 * people.loc[people["included"] == value, "final_accuracy"] for value in (1, 0)]
    cuts = 100 * people["min_accuracy"].dropna()
    edges = np.arange(cuts.median() % 4 - 4 if len(cuts) else 0, 104.1, 4)
    counts = np.array([np.histogram(group, edges)[0] for group in groups])
    for own, below, colour, label in zip(counts, counts.cumsum(0) - counts, [BLUE, GREY], _FATES, strict=True):
        if (some := own > 0).any():
            axes.bar(edges[:-1][some] + 2, own[some], 4, below[some], color=colour, label=label)
    if len(cuts):
        axes.axvline(cuts.median(), color=BLACK, linestyle="--", linewidth=1, label="Cut")
    axes.set(xlabel="Final accuracy, all items (%)", xlim=(0, 104))
    axes.locator_params(axis="y", integer=True)
