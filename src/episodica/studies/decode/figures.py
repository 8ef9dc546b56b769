"""Figures of decoding. A network may be electrodes or a simulated layer; only `add_electrodes` needs a brain."""

from collections.abc import Mapping
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray
from episodica.report.decoding import DECODED, Colours, in_words, line_with_sem, network_colours, select
from episodica.report.page import BLACK, GREY, PALETTE, Page, format_p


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
        page.table(in_words(shown[columns]), "Pearson correlations, not corrected for their number.")


def add_connectivity(page: Page, table: pd.DataFrame, group: pd.DataFrame, colours: Colours, alpha: float) -> None:
    """Add each network's correlation within itself and with the others, by frequency."""
    marks = {"connectivity": "A star: a family-wise p", "connectivity_fdr": "A plus sign: a false discovery rate"}
    found = set(group.loc[group["p"] < alpha, "test"])
    caption = "Mean ± standard error over connections of matched length."
    caption += "".join(f" {mark} under {alpha:g}, two-sided." for test, mark in marks.items() if test in found)
    with page.figure("connectivity", caption, size=(9, 3), ncols=len(colours), sharey=True, squeeze=False) as (_, axes):
        for ax, (network, colour) in zip(axes[0], colours.items(), strict=True):
            rows = select(table, network=network)
            line_with_sem(ax, rows.groupby("frequency")["within"], color=colour, label="within", marker="o")
            line_with_sem(ax, rows.groupby("frequency")["between"], color=GREY, label="between", marker="s")
            for test, marker, height in [("connectivity", "*", 0.97), ("connectivity_fdr", "+", 0.92)]:
                marked = select(group, test=test, network=network).query("p < @alpha")["frequency"]
                ax.plot(marked, [height] * len(marked), marker, color=BLACK, ms=7, transform=ax.get_xaxis_transform())
            ax.set(title=f"{network} (n = {rows['subject'].nunique()})", xlabel="Frequency (Hz)", xscale="log")
            ticks = np.unique(table["frequency"])
            ticks = ticks[:: -(-len(ticks) // 8)]
            ax.set_xticks(ticks, [f"{tick:.0f}" for tick in ticks])
            ax.minorticks_off()
            ax.margins(y=0.2)
            ax.legend(loc="upper right", bbox_to_anchor=(1, 0.88))
        axes[0, 0].set(ylabel="Correlation of power (r)")


def add_electrodes(
    page: Page, pairs: pd.DataFrame, cortex: FloatArray, networks: Mapping[str, FloatArray], colours: Colours
) -> None:
    """Add the pairs on a see-through cortex, from the side and from above."""
    any_analysed = pairs["analysed"].any() if len(pairs) else False
    shown = pairs[pairs["analysed"] if any_analysed else pairs["excluded"] == ""].drop_duplicates(["subject", "pair"])
    shown = shown.dropna(subset="x")
    which = "were analysed" if any_analysed else "passed screening"
    points = shown[["x", "y", "z"]].to_numpy(float)
    caption = f"The midpoints of the pairs that {which}, over each network's cortex (shaded), in MNI space."
    views = [("Left hemisphere", -1, 1, 2), ("From above", 0, 0, 1), ("Right hemisphere", 1, 1, 2)]
    shades = [
        (cortex, GREY, 0.16),
        *((networks[name], colour, 0.17) for name, colour in colours.items() if name in networks),
    ]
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


def add_connectivity_by_length(page: Page, table: pd.DataFrame, colours: Colours) -> None:
    """Add the correlation of power against the distance between two pairs, at up to eight frequencies."""
    frequencies = np.unique(table["frequency"])
    frequencies = frequencies[:: -(-len(frequencies) // 8)]
    caption = "Mean ± standard error over patients. Near pairs correlate more, so connections are matched for length."
    n_rows = -(-len(frequencies) // 4)
    layout: dict[str, Any] = {"nrows": n_rows, "ncols": min(len(frequencies), 4), "sharex": True, "sharey": True}
    with page.figure("distance", caption, size=(9, 1.9 * n_rows + 0.7), squeeze=False, **layout) as (figure, axes):
        for ax, frequency in zip(axes.flat, frequencies, strict=False):
            for network, colour in {**colours, "between": GREY}.items():
                rows = table[(table["network"] == network) & (table["frequency"] == frequency)]
                line_with_sem(ax, rows.groupby("distance_mm")["r"], colour, label=network, marker=".", linewidth=1.2)
            ax.set(title=f"{frequency:.0f} Hz")
        figure.supxlabel("Distance between pairs (mm)", fontsize=9.5)
        figure.supylabel("Correlation of power (r)", fontsize=9.5)
        figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(colours) + 1)


def add_control_courses(page: Page, courses: pd.DataFrame, colours: Colours) -> None:
    """Add AUC before recall by the number of pairs drawn, and with and without epileptic sites."""
    captions = {
        "sites": "Coverage: mean AUC ± standard error by the pairs in a draw. Fewer patients reach the greater counts.",
        "without_suspect": "Mean AUC ± standard error with and without epileptic sites, in the patients who have some.",
    }
    for control, rows in select(courses[courses["network"].isin(colours)], folds="list").groupby("control"):
        models, levels = [model for model in DECODED if model in set(rows["model"])], np.unique(rows["level"])
        networks = [network for network in colours if network in set(rows["network"])]
        names = [f"{level} pairs" for level in levels] if control == "sites" else ["all sites", "without epileptic"]
        layout: dict[str, Any] = {"nrows": len(models), "ncols": len(networks), "sharey": "row", "sharex": True}
        name, size = "coverage" if control == "sites" else "epileptic", (9, 2.2 * len(models) + 0.7)
        with page.figure(name, captions[str(control)], size=size, squeeze=False, **layout) as (figure, axes):
            for ax, (model, network) in zip(axes.flat, product(models, networks), strict=True):
                own = select(rows, model=model, network=network)
                for level, label, colour in zip(levels, names, cycle(PALETTE[2:]), strict=False):
                    line_with_sem(ax, own[own["level"] == level].groupby("time_ms")["auc"], colour, label=label)
                ax.axhline(0.5, color=GREY, linewidth=1, linestyle="--", zorder=0)
                ax.set(title=f"{DECODED[model]}, {network}")
            figure.supxlabel("Time from the start of recall (ms)", fontsize=9.5)
            figure.supylabel("AUC", fontsize=9.5)
            figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(levels))


def add_category_map(page: Page, places: pd.DataFrame) -> None:
    """Add the categories, placed by their word vectors."""
    caption = (
        f"The first two principal components of the categories' vectors, which hold {places['variance'].iloc[0]:.0%} "
        "of their variance. Categories that lie close together have similar words."
    )
    with page.figure("categories", caption, size=(8, 5)) as (_, ax):
        ax.plot(places["x"], places["y"], "o", color=PALETTE[0])
        for row in places.itertuples():
            ax.annotate(row.category, (row.x, row.y), xytext=(4, 3), textcoords="offset points", fontsize=8)
        ax.set(xlabel="First component", ylabel="Second component")
        ax.margins(0.1)


def add_examples(page: Page, examples: pd.DataFrame) -> None:
    """Add some lists' correct recalls in the order spoken, against where each word was studied."""
    lists = list(examples.groupby(["subject", "session", "list"], sort=False))
    caption = (
        "The list with most correct recalls of each of the first patients. Short steps up or down are temporal "
        "clustering, and runs of one colour are clustering by category."
    )
    with page.figure("examples", caption, size=(9, 3.2), ncols=len(lists), squeeze=False) as (_, axes):
        for ax, ((subject, _, number), rows) in zip(axes[0], lists, strict=True):
            turns, colours = np.arange(len(rows)), network_colours(rows["category"].unique())
            ax.plot(turns, rows["position"], color=GREY, linewidth=1, zorder=0)
            ax.scatter(turns, rows["position"], s=45, c=rows["category"].map(colours).tolist())
            ax.set_xticks(turns, rows["item"].str.lower(), rotation=90, fontsize=8)
            ax.locator_params(axis="y", integer=True)
            ax.set(title=f"{subject}, list {number}", ylabel="Study position")
