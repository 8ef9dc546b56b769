"""The contrasts between conditions, in words."""

from typing import Any

import pandas as pd

from episodica.report.associates import of_experiment, points
from episodica.report.page import Tables, format_p

NAMES = {
    "test-study": "test minus study",
    "test-none": "test minus no practice",
    "study-none": "study minus no practice",
}
_SUBJECTS = {
    "test-study": "The testing effect",
    "test-none": "The gain from testing",
    "study-none": "The gain from restudy",
}
_MOST_LEVELS = 6
_MOST_TERMS = 12


def _number(value: float, digits: int = 2) -> str:
    return f"{value:.{digits}f}".replace("-", "−")


def t_test(row: Any) -> str:
    return f"t({round(row['df'], 1):g}) = {_number(row['t'])}, {format_p(row['p'])}"


def _scope(row: Any) -> str:
    return f", {row['note']}" if row.get("note") else ""


def stated(row: Any) -> str:
    """Return a difference in points with its interval and test, or why it has none."""
    if pd.isna(row["estimate"]):
        return "not known"
    if pd.isna(row["p"]):
        return f"{points(row['estimate'])} points (its interval could not be estimated, as {row['note']})"
    interval = f"95% interval {points(row['ci_low'])} to {points(row['ci_high'])}"
    return f"{points(row['estimate'])} points ({interval}, {t_test(row)}){_scope(row)}"


def _interaction(rows: pd.DataFrame, *, with_levels: bool) -> str:
    """Describe one contrast and factor, whose last row is the interaction."""
    levels, whole = rows.iloc[:-1], rows.iloc[-1]
    subject, factor = f"{_SUBJECTS[whole['contrast']]} ({NAMES[whole['contrast']]})", whole["factor"]
    verdict = f"{subject} {'depended' if whole['p'] < 0.05 else 'did not depend reliably'} on {factor}"
    if pd.isna(whole["p"]):
        verdict = f"{subject}, by {factor}"
    if pd.notna(whole["estimate"]):
        text = f"{verdict}: the interaction, {whole['compares']}, is {stated(whole)}."
    elif pd.notna(whole["p"]):
        test = f"F({round(whole['df_effect'], 1):g}, {round(whole['df'], 1):g}) = {whole['F']:.2f}"
        text = f"{verdict}: the interaction has {test}, {format_p(whole['p'])}{_scope(whole)}."
    else:
        text = f"{verdict}: the interaction has no test, as {whole['note']}."
    if with_levels and len(levels) <= _MOST_LEVELS:
        text += "".join(f" For {factor} = {row['level']}, it is {stated(row)}." for _, row in levels.iterrows())
    return text.replace(", it is", f", {NAMES[whole['contrast']]} is", 1)


def interactions(tables: Tables, experiment: str) -> list[str]:
    """Return a paragraph for each contrast and factor of `by`. The first contrast is also given at each level."""
    table = of_experiment(tables, "contrasts", experiment)
    return [
        _interaction(rows, with_levels=contrast == table["contrast"].iloc[0] and " × " not in factor)
        for (contrast, factor), rows in table[table["factor"] != ""].groupby(["contrast", "factor"], sort=False)
    ]


def overall(tables: Tables, experiment: str) -> dict[str, str]:
    """Return a sentence for each contrast that is not split by a factor."""
    rows = of_experiment(tables, "contrasts", experiment).query("factor == ''")
    return {row["contrast"]: f"{NAMES[row['contrast']].capitalize()} is {stated(row)}." for _, row in rows.iterrows()}


def own_model(tables: Tables, experiment: str) -> list[str]:
    """Return a line on the user's formula, and one for each of its coefficients."""
    rows = of_experiment(tables, "mixed_models", experiment).query("role == 'formula'")
    if rows.empty or pd.notna((first := rows.iloc[0])["problem"]):
        return [f"Your formula could not be fitted: {problem}." for problem in rows["problem"]]
    kind = "logistic, in log odds" if first["method"] == "Laplace" else "linear"
    lines = [f"Your model ({kind}; {first['n_obs']:,} rows): {first['formula']}"]
    for _, row in rows.head(_MOST_TERMS).iterrows():
        test = "no test"
        if pd.notna(row["p"]):
            test = f"95% interval {_number(row['ci_low'], 3)} to {_number(row['ci_high'], 3)}, {t_test(row)}"
        if row["p"] < 0.05 <= row["p_robust"]:
            test += f"; but {format_p(row['p_robust'])} by the test that is robust by person"
        lines.append(f"  {row['term']}: {_number(row['estimate'], 3)} ({test})")
    return lines + ["  mixed_models.csv has the other terms."] * (len(rows) > _MOST_TERMS)
