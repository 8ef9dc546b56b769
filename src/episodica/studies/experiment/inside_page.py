"""The report's sections on what happened inside the network."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.intervals import mean_and_interval, means_caption, points_and_interval
from episodica.report.page import GREY, PALETTE, Page, Tables, with_interval
from episodica.report.synthetic import simulated_subjects
from episodica.studies.experiment.inside import stage_columns
from episodica.studies.subjects import t_tests

_MOST_PANELS = 16
_MOST_ROWS = 100
_MOST_FINDINGS = 4


def add_inside(page: Page, tables: Tables) -> None:
    """Add a section for each analysis that the design asked for."""
    if "similarity" in tables:
        table = _at_the_end(tables["similarity"])
        by, where = list(table.columns[list(table).index("n_constant") + 1 :]), stage_columns(table)
        page.section("Pattern similarity", f"Pearson's r between two items' activity. {_left_out(table, 'constant')}")
        mean_bars(page, "similarity", table, "r", "Similarity (r)", [*where, "response"], "layer", ["comparison", *by])
        _matrices(page, tables["item_similarity"].fillna(dict.fromkeys(where, "")), where)
    if "separation" in tables:
        _separation(page, _at_the_end(tables["separation"]))
    if "sparseness" in tables:
        table = _at_the_end(tables["sparseness"])
        page.section("Sparseness", "A unit counts as active above 0.5. sparseness.csv has two further measures.")
        mean_bars(
            page, "sparseness", table, "active", "Share of units active", ["response"], "layer", stage_columns(table)
        )
    if "weight_change" in tables:
        table = _at_the_end(tables["weight_change"])
        page.section("Weight change", "How far a pathway's weights, which lie between 0 and 1, moved in each stage.")
        mean_bars(page, "weights", table, "absolute_change", "Mean size of change", [], "pathway", stage_columns(table))


def similarity_findings(tables: Tables) -> list[str]:
    """Say how far the similarity in the design's first comparison exceeds that in its second, layer by layer."""
    if "similarity" not in tables or tables["similarity"]["comparison"].nunique() < 2:
        return []
    table = _at_the_end(tables["similarity"])
    (first, second), where = table["comparison"].unique()[:2], [*stage_columns(table), "response"]
    labels = row_labels(table.assign(response=table["response"] + " response"), where).rename("label_")
    r = table.groupby(["comparison", labels, "layer", "run"], sort=False)["r"].mean()
    lead = (r.xs(first) - r.xs(second)).dropna()
    lines = []
    for label in lead.index.unique("label_"):
        layers = lead.xs(label).groupby("layer", sort=False)
        sizes = "; ".join(f"{layer} {mean_and_interval(own, '+.2f')}" for layer, own in layers)
        lines.append(f"{label[0].upper()}{label[1:]}: {sizes}.")
    who = simulated_subjects(table["run"].nunique())
    opening = f'In {who}, the similarity of activity (r) for "{first}" minus that for "{second}" was:'
    return [opening, *lines[-_MOST_FINDINGS:]] * bool(lines)


def _at_the_end(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of each stage's last epoch."""
    where = stage_columns(table)
    table = table.fillna(dict.fromkeys(where, ""))
    if "epoch" not in table:
        return table
    epochs = table["epoch"].fillna(-1)
    return table[epochs == epochs.groupby([table[name] for name in ("run", *where)]).transform("max")]


def _left_out(table: pd.DataFrame, why: str) -> str:
    lost = table[f"n_{why}"].groupby(table["layer"], sort=False).sum()
    layers = ", ".join(f"{count:,} in {layer}" for layer, count in lost.items() if count)
    counted = f"Of {lost.sum() + table['n_pairs'].sum():,} pairs of patterns, these had a {why} one and are left out"
    losses = f"{counted}: {layers}." if layers else f"No pattern was {why}."
    return f"A stage with epochs is shown at its last. {losses}"


def row_labels(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Name each row by the columns that vary, or else by the last. The design's own columns are named too."""
    names = [name for name in columns if table[name].nunique() > 1] or list(columns[-1:])
    starts = ["" if name in ("stage", "response", "layer", "comparison") else f"{name}: " for name in names]
    cells = [zip(starts, cell, strict=True) for cell in table[names].to_numpy()]
    return pd.Series([", ".join(f"{start}{text}" for start, text in cell if text) for cell in cells], table.index)


@contextmanager
def panel_grid(
    page: Page, name: str, caption: str, labels: pd.Series, across: int, height: float, **shared: Any
) -> Iterator[tuple[Any, list[tuple[Any, pd.Series]]]]:
    """Yield a figure and, for each of the last labels, titled axes and the mask of that label's rows."""
    titles = list(labels.unique())
    across = min(across, len(titles))
    shown = titles[-(_MOST_PANELS // across * across) :]
    caption += f" These are the last {len(shown)} of {len(titles)} panels." * (shown != titles)
    down = -(-len(shown) // across)
    with page.figure(name, caption, size=(8.5, height * down), nrows=down, ncols=across, squeeze=False, **shared) as on:
        for axes in on[1].flat[len(shown) :]:
            axes.remove()
        for axes, title in zip(on[1].flat, shown, strict=False):
            axes.set_title(textwrap.fill(title, 80 // across), fontsize=9)
        yield on[0], [(axes, labels == title) for axes, title in zip(on[1].flat, shown, strict=False)]


def shared_legend(figure: Any) -> None:
    found = {label: mark for axes in figure.axes for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(found.values(), found, loc="outside right upper")


def mean_bars(
    page: Page, name: str, table: pd.DataFrame, value: str, axis: str, panels: list[str], x: str, colours: list[str]
) -> None:
    groups, caption = [*panels, x, *colours], means_caption(table["run"].nunique(), dots=True)
    each = table.groupby(["run", *groups], sort=False)[value].mean().dropna()
    if each.empty:
        return
    table, means = each.reset_index(), t_tests(each, groups, mean=value)[[*groups, value, "ci_low", "ci_high"]]
    series = row_labels(table, colours)
    places, levels = list(table[x].unique()), list(series.unique())
    width, across = 0.8 / len(levels), 2 if len(places) * len(levels) <= 16 else 1
    with panel_grid(page, name, caption, row_labels(table, panels), across, 3.2, sharey=True) as (figure, drawn):
        for axes, rows in drawn:
            for (place, level), cell in table[rows].groupby([x, series], sort=False):
                at = places.index(place) + (levels.index(level) - (len(levels) - 1) / 2) * width
                colour = PALETTE[levels.index(level) % len(PALETTE)]
                points_and_interval(axes, at, cell[value], colour, str(level), 0.9 * width)
            slant = {"rotation": 35, "ha": "right"} if across * len("".join(places)) > 60 else {}
            axes.set_xticks(range(len(places)), places, **slant)
            axes.set_ylabel(axis)
        shared_legend(figure)
    sizes, form = means[[value, "ci_low", "ci_high"]].to_numpy(), ".3f" if means[value].max() < 2 else ".1f"
    cells = [with_interval(mean, low, high, form).replace("95% interval ", "") for mean, low, high in sizes]
    _wide_table(page, means, [*panels, x], row_labels(means, colours), cells, f"{axis}, with 95% intervals.")


def _wide_table(page: Page, table: pd.DataFrame, rows: list[str], columns: pd.Series, cells: Any, caption: str) -> None:
    long = pd.Series(list(cells), pd.MultiIndex.from_frame(table[rows].assign(column_=columns)))
    wide = long.unstack().reindex(table.set_index(rows).index.unique(), columns=columns.unique())
    page.table(wide.reset_index(allow_duplicates=True), caption, max_rows=_MOST_ROWS, digits=2)


def _matrices(page: Page, table: pd.DataFrame, where: list[str]) -> None:
    caption = "Similarity of each two items, as a mean over subjects. Columns are in the order of the rows."
    labels, across = row_labels(table, [*where, "response", "layer"]), min(max(table["layer"].nunique(), 2), 4)
    with panel_grid(page, "item_similarity", caption, labels, across, 0.3 + 7 / across) as (figure, drawn):
        beside = pd.Index([])
        for axes, rows in drawn:
            own = table[rows]
            items = pd.Index(pd.unique(own[["item", "other_item"]].to_numpy().ravel()))
            first, second = items.get_indexer(own["item"]), items.get_indexer(own["other_item"])
            matrix, step = np.full((len(items),) * 2, np.nan), 1 + len(items) // 17
            matrix[first, second] = matrix[second, first] = own["r"]
            image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
            repeated = items.equals(beside) and not axes.get_subplotspec().is_first_col()
            names, beside = [] if repeated else [item[:14] for item in items[::step]], items
            axes.set_yticks(step * np.arange(len(names)), names, fontsize=6.5)
            axes.set_xticks([])
            axes.set_facecolor(GREY)
        figure.colorbar(image, ax=figure.axes, label="r", shrink=0.6)
    page.table(table, "The first rows of item_similarity.csv, which has all that the matrices show.", max_rows=6)


def _separation(page: Page, table: pd.DataFrame) -> None:
    text = "Overlap is the cosine between two items' activity. A layer below the diagonal separates what it is given."
    page.section("Pattern separation", f"{text} {_left_out(table, 'silent')}")
    panels, values = [*stage_columns(table), "response"], ["input_overlap", "output_overlap"]
    cells = table.dropna(subset=values).groupby([*panels, "layer", "input_bin"], sort=False)
    means = cells[values].mean().reset_index()
    if means.empty:
        return
    caption, layers = "Means over subjects, for each tenth of overlap in the input.", list(means["layer"].unique())
    with panel_grid(page, "separation", caption, row_labels(means, panels), 2, 3.2) as (figure, drawn):
        for axes, rows in drawn:
            axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
            for layer, own in means[rows].sort_values("input_bin").groupby("layer"):
                colour = PALETTE[layers.index(layer) % len(PALETTE)]
                axes.plot(*own[values].to_numpy().T, "o-", color=colour, label=layer)
            axes.set(xlabel="Overlap in the input", ylabel="Overlap in the layer")
        shared_legend(figure)
    means, caption = means.sort_values("input_bin", kind="stable"), "Overlap in the layer, by overlap in the input."
    _wide_table(page, means, [*panels, "layer"], means["input_bin"], means["output_overlap"], caption)
