"""What the sections of `fit`'s report share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from episodica.report.associates import CONFIDENCE_LABEL, FILTERS, of_experiment
from episodica.report.page import Page, Tables
from episodica.studies.fit.settings import FitSettings

ACCURACY = (CONFIDENCE_LABEL, "Final accuracy (%)")


@contextmanager
def panel_grid(
    page: Page, name: str, caption: str, titles: Sequence[str], x: str, y: str, *, columns: int = 3, height: float = 2.7
) -> Iterator[Any]:
    """Yield a titled panel for each title. They share the labels `x` and `y`, a vertical scale and any legend."""
    across = min(len(titles), columns)
    down = -(-len(titles) // across)
    size = (min(8.5, 2.6 + 2.8 * across), 0.7 + height * down)
    with page.figure(name, caption, size=size, nrows=down, ncols=across, squeeze=False, sharey=True) as (figure, grid):
        panels = grid.ravel()
        for panel, title in zip(panels, titles, strict=False):
            panel.set_title(title, fontsize=9)
        for panel in panels[len(titles) :]:
            panel.remove()
        yield panels[: len(titles)]
        figure.supxlabel(x, fontsize=9.5)
        figure.supylabel(y, fontsize=9.5)
        marks = {name: mark for one in figure.axes for mark, name in zip(*one.get_legend_handles_labels(), strict=True)}
        if marks:
            figure.legend(
                marks.values(), marks, loc="outside upper center", ncols=2 if across == 1 and len(marks) > 3 else 3
            )


def items_used(tables: Tables, settings: FitSettings) -> str:
    """Return which items the statistics use. Without a pre-test there is nothing to filter by."""
    return FILTERS[settings.item_filter if tables["items"]["pretest_correct"].notna().any() else "none"]


def short(text: str, width: int = 26) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def means_of(
    tables: Tables, experiment: str, settings: FitSettings, source: str, quantity: str = "final"
) -> pd.DataFrame:
    means = of_experiment(tables, "cell_means", experiment)
    return means[
        (means["source"] == source) & (means["quantity"] == quantity) & (means["filter"] == settings.item_filter)
    ]
