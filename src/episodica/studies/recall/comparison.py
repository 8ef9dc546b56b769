"""The user's own comparison, in words and on the page."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.recall.curves import with_probability
from episodica.report.intervals import means_caption, points_and_interval
from episodica.report.page import PALETTE, Page, Tables, format_p, with_interval
from episodica.report.recall import draw_curves
from episodica.stats.levels import label, levels_of
from episodica.studies.recall.course import draw_course

_MAX_LEVELS, _MAX_EFFECTS, _MAX_POSITIONS = 6, 7, 40
_BY_POSITION = ("serial_position_by_condition", "first_recall_by_condition")
_MEASURES = {"mean_irt": "time between recalls"}
_DESIGNS = {"within": "within people", "between": "between people", "mixed": "within and between people"}


def comparison_finding(tables: Tables, note: str) -> str:
    """Return a sentence on each main effect and interaction in the rate of recall, or "" if there are none."""
    sentences = []
    if "effects" in tables:
        effects, means = (tables[name].query("measure == 'recall_rate'") for name in ("effects", "means"))
        sentences = [_sentence(effect, means[means["term"] == effect.term]) for effect in effects.itertuples()]
    if len(sentences) > _MAX_EFFECTS:
        sentences[_MAX_EFFECTS:] = ["effects.csv has the other interactions."]
    if "word_model" in tables:
        sentences += [
            f"The model of single words has no fit: {why}" for why in tables["word_model"]["problem"].dropna()
        ]
    return " ".join([*sentences, note]).strip()


def _sentence(effect: Any, means: pd.DataFrame) -> str:
    interaction = " × " in effect.term
    rates = "; ".join(f"{row.level}: {row.mean:.1%}" for row in means.itertuples())
    rates = f" ({rates})" if 0 < len(means) <= _MAX_LEVELS else ""
    if np.isnan(effect.p):
        return f"Recall by {effect.term}{rates} cannot be tested: {effect.note}."
    if interaction:
        verdict = f"There was {'an' if effect.p < 0.05 else 'no reliable'} interaction of {effect.term}"
    else:
        verdict = f"Recall {'differed' if effect.p < 0.05 else 'did not differ reliably'} by {effect.term}"
    if np.isnan(effect.t):
        size = f"partial η² = {with_interval(effect.partial_eta_squared, effect.eta_low, effect.eta_high)}"
        test = f"{size}, F({round(effect.df, 1):g}, {round(effect.df_error, 1):g}) = {effect.F:.2f}"
    else:
        size = with_interval(100 * effect.estimate, 100 * effect.ci_low, 100 * effect.ci_high, "+.1f", " points")
        size = size if interaction or len(means) != 2 else f"{' minus '.join(means['level'][::-1])} is {size}"
        test = f"{size}, d = {effect.d:.2f}, t({round(effect.df_error, 1):g}) = {effect.t:.2f}".replace("= -", "= −")
    return f"{verdict}{rates}, {_DESIGNS[effect.design]}: {test}, {format_p(effect.p)}."


def add_comparison(page: Page, tables: Tables) -> None:
    """Add the conditions and the model of single words, if there are any."""
    if "conditions" in tables:
        by = list(tables["conditions"].columns[1 : tables["conditions"].columns.get_loc("n_words")])
        page.section(f"Recall by {' and '.join(by)}")
        _rates(page, tables["conditions"], by)
        _tests(page, tables)
        _curves(page, tables, by)
    if "word_model" in tables:
        model = tables["word_model"]
        page.section("Single words", f"The mixed model is {model['formula'][0]}.")
        for why in model["problem"].dropna():
            page.note(f"It has no fit: {why}")
        if model["problem"].isna().all():
            shown = model[["term", "estimate", "se", "ci_low", "ci_high", "odds_ratio", "t", "df", "p"]]
            caption = "Each term is a change from the first level of each factor. word_model.csv has all columns."
            page.table(shown.dropna(axis="columns", how="all"), caption)


def _rates(page: Page, table: pd.DataFrame, by: Sequence[str]) -> None:
    levels, groups = levels_of(table[by[0]]), list(_groups(table, by[1:]))
    width = 0.7 / len(groups)
    size = (float(np.clip(2.5 + 0.7 * len(levels) * len(groups), 4.5, 9)), 3.3)
    with page.figure("conditions", means_caption(table["subject"].nunique(), dots=True), size=size) as (figure, ax):
        for at, (name, rows) in enumerate(groups):
            for place, level in enumerate(levels):
                if len(rates := rows.loc[rows[by[0]] == level, "recall_rate"]):
                    x = place + (at - (len(groups) - 1) / 2) * width
                    points_and_interval(ax, x, rates, PALETTE[at % len(PALETTE)], name, 0.9 * width)
                    name = ""
        slanted: dict[str, Any] = {"rotation": 45, "ha": "right"} if len(levels) > _MAX_LEVELS else {}
        ax.set_xticks(range(len(levels)), [label(level)[:20] for level in levels], **slanted)
        ax.set(xlabel=by[0], ylabel="Probability of recall", ylim=(0, min(1.02, ax.get_ylim()[1])))
        if 1 < len(groups) <= len(PALETTE):
            figure.legend(title=", ".join(by[1:]), loc="outside right upper")


def _tests(page: Page, tables: Tables) -> None:
    means, effects, contrasts = (
        tables[name].assign(measure=tables[name]["measure"].replace(_MEASURES).str.replace("_", " "))
        for name in ("means", "effects", "contrasts")
    )
    cells = means[means["term"] == means["term"].iloc[-1]]
    wide = cells.pivot_table("mean", "level", "measure", sort=False).rename_axis(cells["term"].iloc[0], columns=None)
    page.table(
        wide.reset_index(), "Means over people. means.csv has their intervals, and conditions.csv each person's."
    )
    shown = ["measure", "term", "design", "F", "df", "df_error", "p", "partial_eta_squared", "eta_low", "eta_high"]
    if len(tested := effects.loc[effects["p"].notna(), shown]):
        page.table(
            tested,
            "Main effects and interactions, with 95% intervals of their size. p is not corrected over measures.",
        )
    shown = ["factor", "contrast", "at", "estimate", "ci_low", "ci_high", "d", "t", "df", "p_holm"]
    if len(pairs := contrasts.loc[(contrasts["measure"] == "recall rate") & contrasts["p"].notna(), shown]):
        page.table(pairs, "Differences in the recall rate. contrasts.csv has every measure's.", max_rows=15)


def _curves(page: Page, tables: Tables, by: Sequence[str]) -> None:
    names = [name for name, _ in _groups(tables["conditions"], by)]
    if len(names) > len(PALETTE):
        page.text(f"The curves of the {len(names)} conditions are too many to draw. Each has a _by_condition.csv file.")
        return
    split: dict[str, dict[str, pd.DataFrame]] = {name: {} for name in names}
    longest = tables["serial_position"]["position"].max()
    width = int(-(-longest // 10)) if longest > _MAX_POSITIONS else 1
    for file, table in tables.items():
        keys = [f"by_{name}" if f"by_{name}" in table else name for name in by]
        if file.endswith("_by_condition") and set(keys) <= set(table.columns):
            groups = dict(_groups(_pooled(table, keys, width) if file in _BY_POSITION and width > 1 else table, keys))
            for name, own in split.items():
                own[file.removesuffix("_by_condition")] = groups.get(name, table[:0])
    caption, free = means_caption(len(tables["subjects"])), "lag_crp" in split[names[0]]
    caption += " A transition belongs to the condition of the word that it starts from." * free
    caption += f" Positions are pooled {width} at a time." * (width > 1)
    shape: dict[str, Any] = {"size": (9 if free else 7, 3.5), "ncols": 3 if free else 1, "squeeze": False}
    with page.figure("curves_by_condition", caption, **shape) as (figure, axes):
        for colour, (name, own) in zip(PALETTE, split.items(), strict=False):
            draw_curves(axes[0], own, colour, name)
        figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3, title=", ".join(by))
    draw_course(page, "course_by_condition", split)


def _pooled(curve: pd.DataFrame, keys: Sequence[str], width: int) -> pd.DataFrame:
    """Return a curve with `width` positions in each point, since a condition has few words at any one of many."""
    middle = (curve["position"] - 1).clip(lower=0) // width * width + (width + 1) / 2
    places = ["subject", *keys, "position"]
    return with_probability(curve.assign(position=middle).groupby(places)[["actual", "possible"]].sum())


def _groups(table: pd.DataFrame, columns: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each combination of levels, named, with its rows."""
    if not columns:
        yield "", table
        return
    ordered = [table[name].astype(pd.CategoricalDtype(levels_of(table[name]))) for name in columns]
    for levels, rows in table.groupby(ordered, observed=True):
        yield ", ".join(map(label, levels)), rows
