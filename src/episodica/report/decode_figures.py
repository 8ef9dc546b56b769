"""Figures of decoding. A network may be electrodes or a simulated layer; only `add_electrodes` needs a brain."""

from collections.abc import Iterable, Mapping
from itertools import cycle, groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.report.intervals import points_beside_interval
from episodica.report.page import BLACK, GREY, PALETTE, Page, format_p

DECODED = {"content": "Category", "context": "Study position"}
FOLDS = {"list": "folds over lists (controlled)", "word": "folds over words (published)"}
Colours = Mapping[str, str]


def network_colours(names: Iterable[str]) -> dict[str, str]:
    """Return a colour for each network."""
    return dict(zip(names, cycle(PALETTE)))


def significant_spans(
    group: pd.DataFrame, test: str, network: str, model: str, folds: str, alpha: float, sign: int
) -> list[tuple[float, float]]:
    """Return the first and last time of each run of significant times whose t has the given sign."""
    rows = group[(group[["test", "network", "model", "folds"]] == [test, network, model, folds]).all(axis=1)]
    runs = groupby(rows.itertuples(), key=lambda row: row.p < alpha and row.t * sign > 0)
    return [(times[0], times[-1]) for found, run in runs if found and (times := [row.time_ms for row in run])]


def add_encoding(page: Page, encoding: pd.DataFrame, colours: Colours) -> None:
    """Add each subject's AUC at study, by model, folds and network."""
    models = [model for model in DECODED if model in set(encoding["model"])]
    caption = (
        "One dot per subject, and the mean with its 95% interval. Dotted: the mean permutation baseline. Dashed: 0.5."
    )
    with page.figure("encoding", caption, size=(9, 3.3), ncols=len(models), squeeze=False) as (_, axes):
        for ax, model in zip(axes[0], models, strict=True):
            ticks = {}
            for block, folds in enumerate(FOLDS):
                for index, (network, colour) in enumerate(colours.items()):
                    rows = _select(encoding, model=model, folds=folds, network=network)
                    place = block * (len(colours) + 0.6) + index
                    points_beside_interval(ax, place, rows["auc"], colour)
                    ax.plot([place - 0.38, place + 0.38], [rows["baseline"].mean()] * 2, ":", color=colour)
                    ticks[place] = network
            ax.axhline(0.5, color=GREY, linewidth=1, linestyle="--", zorder=0)
            ax.set_xticks(list(ticks), list(ticks.values()))
            below = ax.secondary_xaxis(-0.09)
            below.set_xticks(np.reshape(list(ticks), (2, -1)).mean(axis=1), list(FOLDS.values()))
            below.tick_params(length=0)
            below.spines["bottom"].set_visible(False)
            ax.set(title=f"{DECODED[model]} ({model} model)", ylabel="AUC")


def add_reinstatement(page: Page, series: pd.DataFrame, group: pd.DataFrame, colours: Colours, alpha: float) -> None:
    """Add the mean time courses, with a bar under each span that is significant."""
    models = [model for model in DECODED if model in set(series["model"])]
    differences = group.loc[group["test"] == "reinstatement_difference", "network"].unique()
    bars = [("reinstatement_vs_chance", *entry) for entry in colours.items()]
    bars += [("reinstatement_difference", name, BLACK) for name in differences]
    half_step = np.diff(np.unique(series["time_ms"])).min() / 2 if series["time_ms"].nunique() > 1 else 0.5
    caption = (
        "Mean AUC ± SEM; dotted lines are the permutation baselines. Coloured bars mark where a network is above 0.5 "
        f"(thick) or below it (thin), and black bars where two differ, at a family-wise p < {alpha:g} by TFCE."
    )
    size = (9, 2.8 * len(models) + 0.3)
    with page.figure("reinstatement", caption, size=size, nrows=len(models), ncols=2, sharey="row", squeeze=False) as (
        _,
        axes,
    ):
        for row, model in zip(axes, models, strict=True):
            for ax, folds in zip(row, FOLDS, strict=True):
                for network, colour in colours.items():
                    by_time = _select(series, model=model, folds=folds, network=network).groupby("time_ms")
                    _line_with_sem(ax, by_time["auc"], color=colour, label=network)
                    ax.plot(by_time["baseline"].mean(), ":", color=colour, linewidth=1)
                for level, (test, network, colour) in enumerate(bars):
                    for sign in (1, -1):
                        for start, end in significant_spans(group, test, network, model, folds, alpha, sign):
                            span, height = [start - half_step, end + half_step], [0.025 + 0.035 * level] * 2
                            ax.plot(
                                span,
                                height,
                                color=colour,
                                linewidth=3.5 if sign > 0 or colour == BLACK else 1,
                                solid_capstyle="butt",
                                transform=ax.get_xaxis_transform(),
                            )
                ax.axhline(0.5, color=GREY, linewidth=1, linestyle="--", zorder=0)
                ax.locator_params(axis="x", nbins=5)
                ax.set(title=f"{DECODED[model]}, {FOLDS[folds]}", xlabel="Time from the start of recall (ms)")
            low, high = row[0].get_ylim()
            row[0].set(ylabel="AUC", ylim=(low - 0.05 * len(bars) * (high - low), high))
        axes[0, 1].legend(loc="upper left", bbox_to_anchor=(1, 1))


def add_behaviour(page: Page, table: pd.DataFrame, group: pd.DataFrame, colours: Colours) -> None:
    """Add AUC before recall against the matching kind of clustering, and all the correlations."""
    tests = group[group["test"].str.startswith("correlation_") & (group["folds"] == "list")]
    caption = (
        "One dot per subject and network, under folds over lists. The table says over which times AUC was averaged."
    )
    with page.figure("behaviour", caption, size=(9, 3.4), ncols=2) as (_, axes):
        for ax, model, factor in zip(axes, DECODED, ["category_factor", "temporal_factor"], strict=True):
            for network, colour in colours.items():
                rows = _select(table, model=model, folds="list", network=network).dropna(subset=factor)
                test = _select(tests, model=model, network=network, test=f"correlation_{factor}")
                label = network + "".join(f": r = {row.statistic:.2f}, {format_p(row.p)}" for row in test.itertuples())
                ax.plot(rows[factor], rows["auc"], "o", color=colour, alpha=0.7, markeredgewidth=0, label=label)
                if len(test):
                    ends = np.array([rows[factor].min(), rows[factor].max()])
                    ax.plot(
                        ends, np.polyval(np.polyfit(rows[factor], rows["auc"], 1), ends), color=colour, linewidth=1.2
                    )
            ax.set(xlabel=factor.replace("_", " ").capitalize(), ylabel=f"{DECODED[model]} AUC before recall")
            ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize=8.5, handletextpad=0, columnspacing=1)
    if len(tests):
        shown = tests.assign(factor=tests["test"].str.split("_").str[1], r=tests["statistic"], times=tests["detail"])
        page.table(
            shown[["network", "model", "factor", "times", "n", "r", "p"]],
            "Pearson correlations, not corrected for their number.",
        )


def add_connectivity(page: Page, table: pd.DataFrame, group: pd.DataFrame, colours: Colours, alpha: float) -> None:
    """Add each network's correlation within itself and with the others, by frequency."""
    caption = (
        f"Mean ± SEM over connections of matched length. A star marks a difference at a family-wise p < {alpha:g}."
    )
    with page.figure("connectivity", caption, size=(9, 3), ncols=len(colours), sharey=True, squeeze=False) as (_, axes):
        for ax, (network, colour) in zip(axes[0], colours.items(), strict=True):
            rows = _select(table, network=network)
            _line_with_sem(ax, rows.groupby("frequency")["within"], color=colour, label="within", marker="o")
            _line_with_sem(ax, rows.groupby("frequency")["between"], color=GREY, label="between", marker="s")
            marked = _select(group, test="connectivity", network=network).query("p < @alpha")["frequency"]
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
    page: Page,
    pairs: pd.DataFrame,
    cortex: NDArray[np.float64],
    networks: Mapping[str, NDArray[np.float64]],
    colours: Colours,
) -> None:
    """Add the pairs on a see-through cortex, from the side and from above."""
    any_analysed = pairs["analysed"].any() if len(pairs) else False
    shown = pairs[pairs["analysed"] if any_analysed else pairs["excluded"] == ""].drop_duplicates(["subject", "pair"])
    which = "were analysed" if any_analysed else "passed screening"
    points = shown[["x", "y", "z"]].to_numpy(float)
    caption = f"The midpoints of the pairs that {which}, over each network's cortex (shaded), in MNI space."
    views = [("Left hemisphere", -1, 1, 2), ("From above", 0, 0, 1), ("Right hemisphere", 1, 1, 2)]
    with page.figure("electrodes", caption, size=(9, 3.2), ncols=3, width_ratios=[1, 0.62, 1]) as (figure, axes):
        for ax, (title, side, across, up) in zip(axes, views, strict=True):
            for vertices, colour, opacity in [
                (cortex, GREY, 0.16),
                *((networks[n], c, 0.17) for n, c in colours.items()),
            ]:
                _silhouette(ax, vertices[vertices[:, 0] * side >= 0][:, [across, up]], colour, opacity)
            for network, colour in colours.items():
                own = (shown["network"] == network).to_numpy(bool)
                seen = points[own & (points[:, 0] * side >= 0)]
                many = len(points) > 1000
                ax.plot(
                    seen[:, across],
                    seen[:, up],
                    "o",
                    color=colour,
                    markersize=1.5 if many else 3.5,
                    markeredgewidth=0,
                    rasterized=many,
                    label=f"{network} ({own.sum():,} pairs)",
                )
            ax.set(title=title, xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)", aspect="equal")
            ax.xaxis.set_inverted(side < 0)
        figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(colours), markerscale=2
        )


def _silhouette(ax: Any, points: NDArray[np.float64], colour: str, opacity: float) -> None:
    from scipy.ndimage import gaussian_filter

    if len(points):
        edges = [
            np.arange(low - 8, high + 8, 1.5) for low, high in zip(points.min(axis=0), points.max(axis=0), strict=True)
        ]
        covered = gaussian_filter((np.histogramdd(points, edges)[0] > 0).astype(float), 1.2)
        ax.contourf(*(edge[1:] - 0.75 for edge in edges), covered.T, [0.3, 2], colors=[colour], alpha=opacity)


def _line_with_sem(ax: Any, values: Any, color: str, **style: Any) -> None:
    mean, sem = values.mean(), values.sem()
    ax.fill_between(mean.index, mean - sem, mean + sem, color=color, alpha=0.2, linewidth=0)
    ax.plot(mean, color=color, markersize=4, **style)


def _select(table: pd.DataFrame, **values: str) -> pd.DataFrame:
    return table[(table[list(values)] == list(values.values())).all(axis=1)]
