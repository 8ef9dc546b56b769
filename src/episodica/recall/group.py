"""Tests of recall across subjects."""

import pandas as pd

from episodica.stats.paired import one_sample_t
from episodica.stats.small_sample import false_discovery_rates

COLUMNS = ["test", "level", "n", "mean", "ci_low", "ci_high", "statistic", "df", "p", "d", "p_fdr"]
_CHANCE = {"temporal_factor": 0.5, "category_factor": 0.5, "temporal_z": 0, "category_z": 0, "semantic_factor": 0.5}


def group_tests(
    subjects: pd.DataFrame, by_position: pd.DataFrame, by_category: pd.DataFrame, fdr: str = "bh"
) -> pd.DataFrame:
    """Return two-sided t tests of each clustering score against chance, and of each position and category against
    the subject's own recall rate. For those, `mean` is the difference, and `p_fdr` corrects within the family."""
    rows = [_row(name, "", subjects[name], chance) for name, chance in _CHANCE.items() if name in subjects]
    overall = subjects.set_index("subject")["recall_rate"]
    for family, curve in [("position", by_position), ("category", by_category)]:
        excess = curve["probability"] - curve["subject"].map(overall)
        rows += [_row(family, str(level), values, 0) for level, values in excess.groupby(curve[family])]
    table = pd.DataFrame(rows, columns=COLUMNS[:-1])
    tested = table[table["test"].isin(["position", "category"]) & table["p"].notna()]
    table["p_fdr"] = tested.groupby("test")["p"].transform(false_discovery_rates, fdr)
    return table[table["n"] > 0].reset_index(drop=True)


def _row(test: str, level: str, values: pd.Series, null: float) -> tuple[object, ...]:
    return (test, level, values.count(), *one_sample_t(values, null))
