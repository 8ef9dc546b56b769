"""The figure of how recall unfolds: its errors, its end, its pace and its steps in meaning."""

from collections.abc import Mapping

from episodica.report.page import PALETTE, Page, Tables
from episodica.report.recall import draw_curve

_FARTHEST = {"list_lag": 5, "output_lag": 10}
_PANELS = {
    "recall_by_output": ("output_position", "Recall by output position", "Output position", "Probability correct"),
    "stopping": ("output_position", "Stopping", "Responses so far", "Probability of stopping"),
    "intrusion_recency": ("list_lag", "Prior-list intrusions", "Lists since the word was studied", "Probability"),
    "repetitions": ("output_lag", "Repeats", "Responses since it was last said", "Share of repeats"),
    "irt_by_output": ("output_position", "Time by output position", "Output position", "Time between recalls (s)"),
    "irt_by_lag": ("lag", "Time by lag", "Lag (positions)", "Time between recalls (s)"),
    "semantic_crp": ("distance", "Semantic CRP", "Cosine distance", "Conditional probability"),
}


def draw_course(page: Page, name: str, groups: Mapping[str, Tables]) -> None:
    """Add a figure with a panel for each curve that the `groups` have, and a line for each group."""
    shown = [curve for curve in _PANELS if any(len(tables.get(curve, ())) for tables in groups.values())]
    if not shown:
        return
    rows, columns = -(-len(shown) // 3), min(3, len(shown))
    caption = "Means, where at least a quarter of the subjects have a value."
    several = any(tables[curve]["subject"].nunique() > 1 for tables in groups.values() for curve in shown)
    caption = f"{caption} Bands are 95% intervals." if several else "One subject's values."
    shape = {"nrows": rows, "ncols": columns, "squeeze": False}
    with page.figure(name, caption, size=(3 * columns, 2.6 * rows + 0.3), **shape) as (figure, axes):
        figure.get_layout_engine().set(hspace=0.08)
        for ax, curve in zip(axes.flat, shown, strict=False):
            by, title, x_label, y_label = _PANELS[curve]
            for colour, (group, tables) in zip(PALETTE, groups.items(), strict=False):
                table = tables[curve]
                if curve == "repetitions":  # a lag beyond a subject's longest has no row, but a share of 0
                    shares = table.pivot(index="subject", columns=by, values="probability").fillna(0)
                    table = shares.melt(value_name="probability", ignore_index=False).reset_index().astype({by: int})
                enough = table.groupby(by)["subject"].transform("size") >= table["subject"].nunique() / 4
                near = table[by] <= _FARTHEST.get(by, float("inf"))
                draw_curve(ax, table[enough & near], by, colour, group)
            ax.set(title=title, xlabel=x_label, ylabel=y_label)
        for ax in axes.flat[len(shown) :]:
            ax.remove()
        if len(groups) > 1:
            figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
