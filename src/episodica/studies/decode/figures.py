"""Figures of decoding. A network may be electrodes or a simulated layer; only `add_electrodes` needs a brain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.report.decoding import DECODED, Colours, line_with_sem, select
from episodica.report.page import BLACK, GREY, Page, format_p


def add_behaviour(page: Page, table: pd.DataFrame, group: pd.DataFrame, colours: Colours) -> None:
    """Add AUC before recall against the matching kind of clustering, and all the correlations."""
    tests = group[group["test"].str.startswith("correlation_") & (group["folds"] == "list")]
    caption = (
        "One dot per subject and network, under folds over lists. The table says over which times AUC was averaged."
    )
    with page.figure("behaviour", caption, size=(9, 3.4), ncols=2) as (_, axes):
        for ax, model, factor in zip(axes, DECODED, ["category_factor", "temporal_factor"], strict=True):
            for network, colour in colours.items():
                rows = select(table, model=model, folds="list", network=network).dropna(subset=factor)
                test = select(tests, model=model, network=network, test=f"correlation_{factor}")
                label = network + "".join(f": r = {row.statistic:.2f}, {format_p(row.p)}" for row in test.itertuples())
                ax.plot(rows[factor], rows["auc"], "o", color=colour, alpha=0.7, markeredgewidth=0, label=label)
                if len(test):
                    ends = np.array([rows[factor].min(), rows[factor].max()])
                    line = np.polyfit(rows[factor], rows["auc"], 1)
                    ax.plot(ends, np.polyval(line, ends), color=colour, linewidth=1.2)
            ax.set(xlabel=factor.replace("_", " ").capitalize(), ylabel=f"{DECODED[model]} AUC before recall")
            ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize=8.5, handletextpad=0, columnspacing=1)
    if len(tests):
        shown = tests.assign(factor=tests["test"].str.split("_").str[1], r=tests["statistic"], times=tests["detail"])
        columns = ["network", "model", "factor", "times", "n", "r", "p"]
        page.table(shown[columns], "Pearson correlations, not corrected for their number.")


def add_connectivity(page: Page, table: pd.DataFrame, group: pd.DataFrame, colours: Colours, alpha: float) -> None:
    """Add each network's correlation within itself and with the others, by frequency."""
    caption = (
        f"Mean ± SEM over connections of matched length. A star marks a difference at a family-wise p < {alpha:g}."
    )
    with page.figure("connectivity", caption, size=(9, 3), ncols=len(colours), sharey=True, squeeze=False) as (_, axes):
        for ax, (network, colour) in zip(axes[0], colours.items(), strict=True):
            rows = select(table, network=network)
            line_with_sem(ax, rows.groupby("frequency")["within"], color=colour, label="within", marker="o")
            line_with_sem(ax, rows.groupby("frequency")["between"], color=GREY, label="between", marker="s")
            marked = select(group, test="connectivity", network=network).query("p < @alpha")["frequency"]
            ax.plot(marked, [0.97] * len(marked), "*", color=BLACK, markersize=7, transform=ax.get_xaxis_transform())
            ax.set(title=f"{network} (n = {rows['subject'].nunique()})", xlabel="Frequency (Hz)", xscale="log")
            ticks = np.unique(table["frequency"])
            ticks = ticks[:: -(-len(ticks) // 8)]
            ax.set_xticks(ticks, [f"{tick:.0f}" for tick in ticks])
            ax.minorticks_off()
            ax.margins(y=0.15)
            ax.legend(loc="upper right", bbox_to_anchor=(1, 0.92))
        axes[0, 0].set(ylabel="Correlation of power (r)")


def add_electrodes(
    page: Page, pairs: pd.DataFrame, cortex: FloatArray, networks: Mapping[str, FloatArray], colours: Colours
) -> None:
    """Add the pairs on a see-through cortex, from the side and from above."""
    any_analysed = pairs["analysed"].any() if len(pairs) else False
    shown = pairs[pairs["analysed"] if any_analysed else pairs["excluded"] == ""].drop_duplicates(["subject", "pair"])
    which = "were analysed" if any_analysed else "passed screening"
    points = shown[["x", "y", "z"]].to_numpy(float)
    caption = f"The midpoints of the pairs that {which}, over each network's cortex (shaded), in MNI space."
    views = [("Left hemisphere", -1, 1, 2), ("From above", 0, 0, 1), ("Right hemisphere", 1, 1, 2)]
    shades = [(cortex, GREY, 0.16), *((networks[name], colour, 0.17) for name, colour in colours.items())]
    many = len(points) > 1000
    dots = {"markersize": 1.5 if many else 3.5, "markeredgewidth": 0, "rasterized": many}
    with page.figure("electrodes", caption, size=(9, 3.2), ncols=3, width_ratios=[1, 0.62, 1]) as (figure, axes):
        for ax, (title, side, across, up) in zip(axes, views, strict=True):
            for vertices, colour, opacity in shades:
                _silhouette(ax, vertices[vertices[:, 0] * side >= 0][:, [across, up]], colour, opacity)
            for network, colour in colours.items():
                own = points[(shown["network"] == network).to_numpy(bool)]
                seen = own[own[:, 0] * side >= 0]
                ax.plot(
                    seen[:, across], seen[:, up], "o", color=colour, label=f"{network} ({len(own):,} pairs)", **dots
                )
            ax.set(title=title, xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)", aspect="equal")
            ax.xaxis.set_inverted(side < 0)
        handles, labels = axes[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=len(colours), markerscale=2)


def _silhouette(ax: Any, points: FloatArray, colour: str, opacity: float) -> None:
    from scipy.ndimage import gaussian_filter

    if len(points):
        edges = [np.arange(axis.min() - 8, axis.max() + 8, 1.5) for axis in points.T]
        covered = gaussian_filter((np.histogramdd(points, edges)[0] > 0).astype(float), 1.2)
        ax.contourf(*(edge[1:] - 0.75 for edge in edges), covered.T, [0.3, 2], colors=[colour], alpha=opacity)
