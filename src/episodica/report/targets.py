"""The figures on a target of the user's own, for recordings and simulated layers alike."""

import math
from typing import Any

import numpy as np
import pandas as pd

from episodica.decoding.group import holm
from episodica.decoding.targets import ACROSS, ALL, RETRIEVAL, STUDY
from episodica.report.decoding import (
    Colours,
    dotted,
    draw_courses,
    in_words,
    line_with_sem,
    network_colours,
    room_for_bars,
    select,
)
from episodica.report.page import GREEN, GREY, Page, Tables

PHASES = {STUDY: "At study", ACROSS: "At retrieval, trained at study", RETRIEVAL: "At retrieval, trained there"}
_MOST_REGIONS, _MOST_MATRICES, _MOST_SITES, _MOST_NAMED = 7, 3, 24, 3
_DIVERGING = "RdBu_r"


def fewest_subjects(tables: Tables, alpha: float) -> int:
    """Return how many subjects a one-sided test of signs needs to survive the correction over regions."""
    return math.floor(math.log2(max(tables["encoding"]["network"].nunique(), 1) / alpha)) + 1


def claims(tables: Tables, alpha: float) -> pd.DataFrame:
    """Return the tests that the report stands on: one person's permutations, or else those across subjects.

    The columns are test, region, phase, time_ms, estimate (the mean), p_corrected and above. Untested rows have no p.
    """
    overall = tables["encoding"].rename(columns={"network": "region"}).assign(test="overall", phase=STUDY)
    alike = tables["similarity"].rename(columns={"difference": "auc"}).assign(test="similarity", phase=ACROSS)
    rows = pd.concat([own for own in (overall, tables["timecourse"].assign(test="timecourse"), alike) if len(own)])
    keys = ["test", "region", "phase", "time_ms"]
    rows = rows.reindex(columns=[*keys, "auc", "p_permutation", "p_corrected"]).astype({"time_ms": float})
    means = rows.groupby(keys, sort=False, dropna=False).agg(
        estimate=("auc", "mean"), p=("p_permutation", "first"), own=("p_corrected", "first")
    )
    means = means.reset_index().sort_values("time_ms", kind="stable", ignore_index=True)
    if len(tables["design"]) == 1:
        means["p_corrected"] = means["own"].fillna(holm(means, ["test", "phase"], ["region"]))
    elif len(tables["design"]) >= fewest_subjects(tables, alpha) and len(tables["group"]):
        means = means.merge(
            tables["group"].rename(columns={"p_holm": "p_corrected"})[[*keys, "p_corrected"]], how="left"
        )
    else:
        means["p_corrected"] = math.nan
    chance = 0.5 * (means["test"] != "similarity")
    return means.assign(above=(means["p_corrected"] < alpha) & (means["estimate"] > chance))


def peak_pattern(tables: Tables, region: str) -> pd.DataFrame:
    """Return each subject's pattern in a region: that of the whole window, or at the time of the highest mean AUC."""
    rows = select(tables["patterns"], region=region)
    if rows["time_ms"].isna().all():
        return rows
    peak = select(tables["timecourse"], region=region, phase=STUDY).groupby("time_ms")["auc"].mean().idxmax()
    return rows[rows["time_ms"] == peak]


def add_target(page: Page, tables: Tables, alpha: float) -> None:
    """Add the sections on the subjects' tables from `analyse_trials`, and on the tests across them."""
    overall = tables["encoding"].groupby("network", sort=False)["auc"].mean()
    best = overall.nlargest(_MOST_REGIONS).index
    colours = network_colours(region for region in overall.index if region in best)
    if len(overall) > len(best):
        page.note(f"The figures show the {len(best)} regions of {len(overall)} that decode best. The tables have all.")

    if len(tables["timecourse"]):
        page.section("Over time")
        _add_timecourse(page, tables["timecourse"], claims(tables, alpha), colours, alpha)
    page.section("Over the whole window")
    shown = tables["encoding"].rename(columns={"network": "region"})
    columns = ["subject", "region", "auc", "baseline", "p_permutation", "p_corrected", "n_trials", "n_sites"]
    caption = (
        "The baseline is the mean AUC of permuted labels. Each p is one-sided, and the second allows for all regions."
    )
    page.table(in_words(shown[columns]), caption)
    if len(tested := tables["group"][tables["group"]["test"] != "timecourse"]):
        caption = "Across subjects. The estimate is the median AUC less 0.5, or the median lead in similarity."
        page.table(in_words(tested[["test", "region", "n", "estimate", "p", "p_holm", "detail"]]), caption)
    if tables["generalisation"]["test_ms"].nunique() > 1:
        page.section("Trained at one time, tested at another")
        _add_generalisation(page, tables, list(best[:_MOST_MATRICES]), alpha)
    page.section(
        "Where the effect is",
        "An activation pattern shows how closely each feature follows the target. Unlike a decoder's weight, it is "
        "near 0 at a site that only helps to cancel noise. It means something only where the AUC is above chance.",
    )
    _add_patterns(page, tables, best[0])
    if len(tables["similarity"]):
        page.section("Similarity of retrieval to study")
        _add_similarity(page, tables, colours)


def _add_timecourse(page: Page, table: pd.DataFrame, tests: pd.DataFrame, colours: Colours, alpha: float) -> None:
    phases = [phase for phase in PHASES if phase in set(table["phase"])]
    tests = select(tests, test="timecourse").assign(p=lambda own: own["p_corrected"].where(own["above"]), t=1)
    caption = "Held-out AUC" + ", as the mean ± standard error over subjects" * (table["subject"].nunique() > 1) + "."
    caption += f" Bars mark times above chance at a corrected p < {alpha:g}." * bool(tests["above"].any()) + dotted(
        table
    )
    layout: dict[str, Any] = {"ncols": len(phases), "sharey": True, "squeeze": False}
    with page.figure("timecourse", caption, size=(9, 3.3), **layout) as (_, axes):
        for ax, phase in zip(axes[0], phases, strict=True):
            marks = [(select(tests, phase=phase, region=region), colour) for region, colour in colours.items()]
            draw_courses(ax, select(table, phase=phase), "region", colours, marks, alpha)
            ax.set(title=PHASES[phase] * (len(phases) > 1), xlabel="Time (ms)")
        room_for_bars(axes[0, 0], len(colours))
        if len(colours) > 1:
            axes[0, -1].legend(loc="upper left", bbox_to_anchor=(1, 1))


def _add_generalisation(page: Page, tables: Tables, regions: list[str], alpha: float) -> None:
    table, tested = tables["generalisation"], tables["generalisation_group"]
    phases = [phase for phase in PHASES if phase in set(table["phase"])]
    means = table[table["region"].isin(regions)].groupby(["region", "phase", "train_ms", "test_ms"])["auc"].mean()
    reach = max((means - 0.5).abs().max(), 0.01)
    caption = "Mean held-out AUC. A code that lasts fills a square, and one that changes keeps to the diagonal."
    caption += f" Outlines mark a one-sided, family-wise p < {alpha:g} across subjects." * bool(
        (tested["p"] < alpha).any()
    )
    size = (min(3.6 * len(phases) + 1, 9), (3.6 if len(phases) < 3 else 2.7) * len(regions))
    layout: dict[str, Any] = {"nrows": len(regions), "ncols": len(phases), "squeeze": False}
    with page.figure("generalisation", caption, size=size, **layout) as (figure, axes):
        for row, region in zip(axes, regions, strict=True):
            for ax, phase in zip(row, phases, strict=True):
                if (region, phase) not in means.index:
                    ax.set_axis_off()
                    continue
                auc = means.loc[region, phase].unstack()
                shades = {"cmap": _DIVERGING, "vmin": 0.5 - reach, "vmax": 0.5 + reach, "rasterized": True}
                image = ax.pcolormesh(auc.columns, auc.index, auc, **shades)
                p = select(tested, region=region, phase=phase).pivot(index="train_ms", columns="test_ms", values="p")
                if min(p.shape) > 1 and (p < alpha).any(axis=None):
                    ax.contour(p.columns, p.index, p < alpha, [0.5], colors=GREEN, linewidths=1.2)
                title = f"{region}\n" * (len(regions) > 1) + PHASES[phase] * (len(phases) > 1)
                ax.set(title=title, xlabel="Tested at (ms)", ylabel="Trained at (ms)")
        figure.colorbar(image, ax=axes, label="AUC", shrink=0.9 / len(regions))


def _add_patterns(page: Page, tables: Tables, region: str) -> None:
    """People's sites differ, so the map has them all and the grid has one person's, unless they share their names."""
    peak, rows = peak_pattern(tables, region), select(tables["patterns"], region=region)
    sites = select(tables["sites"], region=region)
    whose = ""
    if sites["site"].nunique() > 1.5 * sites.groupby("subject").size().median():
        own = select(tables["encoding"], network=region)
        subject = own.loc[own["auc"].idxmax(), "subject"]
        rows, whose = select(rows, subject=subject), f", for {subject}, who decodes best"
    across = "feature" if rows["time_ms"].isna().all() else "time_ms"
    grid = rows.pivot_table("pattern", "site", across, sort=False)
    grid = grid[grid.index.isin(grid.abs().max(axis=1).nlargest(_MOST_SITES).index)]
    strongest = peak.loc[peak["pattern"].abs().groupby([peak["subject"], peak["site"]]).idxmax()]
    placed = strongest.merge(sites).dropna(subset=["x", "y"])
    if placed[["x", "y"]].drop_duplicates().shape[0] == placed["site"].nunique():  # one cap for everybody
        placed = placed.groupby("site", as_index=False)[["x", "y", "pattern"]].mean()

    classes = tables["design"]["classes"].iloc[0].split(", ")
    meaning = {1: "Red rises with the target.", 2: f"Red is higher for {classes[-1]}."}.get(len(classes))
    caption = f"The pattern at the {len(grid)} strongest sites{f' of {region}' * (region != ALL)}{whose}. "
    caption += meaning or "With several classes it is the root mean square over them."
    when = "at its strongest feature" if across == "feature" else f"at {peak['time_ms'].max():.0f} ms"
    caption += f" The map shows each site {when}, from above." * bool(len(placed))
    reach = max(grid.abs().max(axis=None), placed["pattern"].abs().max() if len(placed) else 0, 1e-6)
    shades = (
        {"cmap": _DIVERGING, "vmin": -reach, "vmax": reach} if meaning else {"cmap": "Reds", "vmin": 0, "vmax": reach}
    )
    size = (9, max(3.4 if len(placed) else 2.2, 1 + 0.17 * len(grid)))
    with page.figure("patterns", caption, size=size, ncols=1 + bool(len(placed)), squeeze=False) as (figure, axes):
        ax = axes[0, 0]
        columns = np.arange(grid.shape[1]) if across == "feature" else grid.columns.to_numpy(float)
        image = ax.pcolormesh(columns, np.arange(len(grid)), grid, rasterized=True, **shades)
        ax.set_yticks(range(len(grid)), grid.index, fontsize=8)
        ax.invert_yaxis()
        if across == "feature":
            every = -(-len(columns) // 8)
            ax.set_xticks(columns[::every], grid.columns[::every], fontsize=8, rotation=45)
        else:
            ax.set(xlabel="Time (ms)")
        if len(placed):
            _site_map(axes[0, 1], placed, shades)
        figure.colorbar(image, ax=axes, label="Pattern (r)")


def _site_map(ax: Any, placed: pd.DataFrame, shades: dict[str, Any]) -> None:
    placed = placed.sort_values("pattern", key=abs)
    area = 90 if len(placed) < 100 else 25
    ax.scatter(placed["x"], placed["y"], area, placed["pattern"], edgecolors=GREY, linewidths=0.5, **shades)
    for row in placed.tail(_MOST_NAMED).itertuples():
        ax.annotate(row.site, (row.x, row.y), (0, 6), textcoords="offset points", ha="center", fontsize=8)
    ax.margins(0.15)
    ax.set_aspect("equal", "datalim")
    ax.set(xlabel="Left to right (mm)", ylabel="Back to front (mm)")


def _add_similarity(page: Page, tables: Tables, colours: Colours) -> None:
    caption = (
        "Similarity of a retrieval to the items of its list, about that retrieval's mean and after the controls. "
        "Lag 0 is the item itself."
    ) + " Bands are the standard error over subjects." * (len(tables["design"]) > 1)
    with page.figure("similarity", caption, size=(6, 3)) as (_, ax):
        for region, colour in colours.items():
            by_lag = select(tables["similarity_lags"], region=region).groupby("lag")["similarity"]
            line_with_sem(ax, by_lag, color=colour, label=region, marker="o")
        ax.axhline(0, color=GREY, linewidth=1, linestyle="--", zorder=0)
        ax.set(xlabel="Study position less that of the item retrieved", ylabel="Similarity (Fisher's z)")
        ax.legend()
    page.table(
        in_words(tables["similarity"]), "Same and other are plain means, and the difference is after the controls."
    )
