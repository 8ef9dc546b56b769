"""One row per person and item, and the means made from such rows."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from episodica.associates.schema import ITEM, PERSON, own_columns, typed
from episodica.associates.settings import ItemFilter

CELLS = ("study", "test_correct", "test_incorrect")
MOST_CONFIDENCE_LEVELS = 7


def item_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Return each item's history and final score, sorted by experiment, participant and cue.

    An item is a test item if any of its practice trials was a test, and the first such trial describes it. `score`
    is the mean of its final tests, and `all_correct` the paper's binary score. `confidence_level` places it in a
    bar: study items stand at 1, and a scale with many steps is rounded to five. The user's own columns and
    `response_time` are those of the final tests.
    """
    items = trials.groupby(ITEM, sort=True).size().index.to_frame(index=False)
    stage = trials["stage"]
    pretest = trials.loc[stage == "pretest", [*ITEM, "correct", "confidence"]]
    practice = trials.loc[stage == "practice", [*ITEM, "condition", "feedback", "correct", "confidence"]]
    practice = practice.sort_values("condition", ascending=False, kind="stable").drop_duplicates(ITEM)
    final = trials[stage == "final"].groupby(ITEM)["correct"].agg(score="mean", all_correct="min").reset_index()
    for part, prefix in ((pretest, "pretest"), (practice, "practice"), (final, "")):
        names = {name: f"{prefix}_{name}" for name in ("correct", "confidence")}
        items = items.merge(part.rename(columns=names), on=ITEM, how="left")

    practised = items["condition"].notna()
    by_item = trials.groupby(ITEM, sort=True)
    items["condition"] = items["condition"].fillna(by_item["condition"].first().reset_index(drop=True))
    study, test = items["condition"] == "study", items["condition"] == "test"
    # Feedback describes the group that a person was in, also on study trials, which show the answer anyway.
    usual = items["feedback"].where(test).groupby([items[name] for name in PERSON]).transform("mean").round()
    items["feedback"] = items["feedback"].where(test, usual)
    outcome = items["practice_correct"]
    unscored = ~practised | (outcome.where(test).groupby(items["experiment"]).transform("count") == 0)
    cells = [study, test & (outcome == 1), test & (outcome == 0), test & unscored, items["condition"] == "none"]
    items["cell"] = np.select(cells, [*CELLS, "test", "none"], "")
    items["cell"] = items["cell"].where(items["cell"] != "")
    level = items["practice_confidence"]
    steps = level.groupby(items["experiment"]).transform("nunique")
    level = level.where(steps <= MOST_CONFIDENCE_LEVELS, (level * 4).round() / 4)
    items["confidence_level"] = level.mask(study & (steps > 0), 1.0)
    return items.join(_of_final_tests(trials, by_item.ngroup()))


def _of_final_tests(trials: pd.DataFrame, item: pd.Series) -> pd.DataFrame:
    """Return, by item number, the mean response time and the one value of each own column, or a gap for several."""
    final, own = trials["stage"] == "final", trials[own_columns(trials)]
    in_final = own.notna() & final.to_numpy()[:, None]
    values = own.where(in_final | ~in_final.groupby(item).transform("any")).groupby(item)
    table = values.first().where(values.nunique() == 1)
    for name in ("rt", "response_time"):
        if name in trials and (name != "rt" or typed(trials).any()):
            table["response_time"] = trials[name].where(final).groupby(item).mean()
    return table


def passes(items: pd.DataFrame, item_filter: ItemFilter) -> pd.Series:
    """Return which items the filter keeps. An experiment without a pre-test keeps all."""
    if item_filter == "none":
        return pd.Series(True, index=items.index)
    kept = items["pretest_correct"] == 0 if item_filter == "pretest_wrong" else items["pretest_confidence"] <= 0.5
    return kept | (items.groupby("experiment")["pretest_correct"].transform("count") == 0)


def analysable(items: pd.DataFrame, item_filter: ItemFilter) -> pd.Series:
    """Return which items pass the filter and have both a practice outcome and a score."""
    return passes(items, item_filter) & items["cell"].notna() & items["score"].notna()


def cell_means(items: pd.DataFrame, values: Sequence[Hashable]) -> pd.DataFrame:
    """Average each of `values` within person and cell, then give the mean and SE over the people who have that cell.

    There is a row for each cell and confidence level, and one without a confidence for the cell as a whole.
    """
    tables = []
    for keys in (["experiment", "cell", "confidence_level"], ["experiment", "cell"]):
        grouped = items.groupby([*keys, "participant"])[list(values)]
        people, n_items = grouped.mean().groupby(keys), grouped.count().groupby(keys).sum()
        parts = {"mean": people.mean(), "se": people.sem(), "n_participants": people.count(), "n_items": n_items}
        table = pd.DataFrame(
            {name: part.rename_axis(columns="value").stack(future_stack=True) for name, part in parts.items()}
        )
        tables.append(table[table["n_participants"] > 0].reset_index())
    return pd.concat(tables, ignore_index=True).rename(columns={"confidence_level": "confidence"})


def testing_effects(items: pd.DataFrame, values: Sequence[Hashable]) -> pd.DataFrame:
    """Return each person's test minus study mean of each of `values`; NaN if they lack either kind of item."""
    test, study = (items[items["condition"] == name].groupby(PERSON)[list(values)].mean() for name in ("test", "study"))
    return test - study


def contrast_weights(items: pd.DataFrame, analysed: pd.Series) -> pd.Series:
    """Return each item's weight in its person's testing effect, which is the weighted sum of their scores."""
    analysed = analysed & (items["condition"] != "none")
    alike = analysed.groupby([items[name] for name in (*PERSON, "condition")]).transform("sum")
    return (np.where(items["condition"] == "test", 1.0, -1.0) / alike).where(analysed, 0.0)


def is_counterbalanced(items: pd.DataFrame) -> bool:
    """Tell whether the cue explains under a quarter of the variance in condition, beyond what chance would."""
    practised = items[items["condition"].isin(["test", "study"])]
    test = (practised["condition"] == "test").astype(float)
    left_over = len(test) - practised["cue"].nunique()
    if left_over <= 0 or test.nunique() < 2:
        return True
    within = ((test - test.groupby(practised["cue"]).transform("mean")) ** 2).sum() / left_over
    return bool(within / test.var() > 0.75)


def feedback_differences(items: pd.DataFrame) -> pd.DataFrame:
    """Return each cell's score with feedback minus without, for each pair of such groups, pooling over items."""
    cells = ["cell", "confidence_level"]
    means = items.groupby(["feedback", "experiment", *cells])["score"].agg(score="mean", n_items="size").reset_index()
    shown, hidden = (means[means["feedback"] == value].drop(columns="feedback") for value in (1, 0))
    table = shown.merge(hidden, on=cells, suffixes=("", "_without"))
    table = table.assign(difference=table["score"] - table["score_without"]).rename(columns={cells[1]: "confidence"})
    return table.sort_values(["experiment", "experiment_without"], kind="stable", ignore_index=True)
