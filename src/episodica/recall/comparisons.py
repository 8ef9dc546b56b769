"""Tests between the user's conditions: of each measure over people, and of single words over people and items."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from episodica.recall.conditions import Conditions, as_values
from episodica.stats.factorial import Factorial
from episodica.stats.formula import parse_formula
from episodica.stats.levels import label
from episodica.stats.regression import coefficients, factorial_model
from episodica.tables import find_column
from episodica.typed import fold_words

NO_MODEL = "none"
_RATES = {"intrusions_per_word": "n_intrusions", "repeats_per_word": "n_repeats"}
# z grows with the number of recalls, so a difference in z may be only one in recall. It is not tested.
TESTED = (
    *("recall_rate", "temporal_factor", "category_factor", "semantic_factor", "category_crp"),
    *_RATES,
    *("first_response_time", "mean_irt"),
)


def condition_tests(table: pd.DataFrame, by: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return the `means`, `effects` and `contrasts` of each measure in the table of conditions."""
    table = table.assign(**{name: table[count] / table["n_words"] for name, count in _RATES.items() if count in table})
    measures = [name for name in TESTED if name in table and name not in by and table[name].notna().any()]
    designs = {name: Factorial(table, name, "subject", by) for name in measures}
    return {
        name: pd.concat({measure: make(design) for measure, design in designs.items()}, names=["measure", None])
        .reset_index("measure")
        .reset_index(drop=True)
        for name, make in [("means", _means), ("effects", Factorial.effects), ("contrasts", Factorial.contrasts)]
    }


def _means(design: Factorial) -> pd.DataFrame:
    """Return the mean at each level of each factor, and in each cell."""
    places = [{factor: level} for factor, levels in design.levels.items() for level in levels]
    if len(design.factors) > 1:
        places += [dict(zip(design.factors, cell, strict=True)) for cell in product(*design.levels.values())]
    rows = [
        (
            " × ".join(at),
            ", ".join(map(label, at.values())),
            found.estimate,
            found.ci_low,
            found.ci_high,
            found.n_people,
        )
        for at in places
        if (found := design.test(at=at)).n_people
    ]
    return pd.DataFrame(rows, columns=["term", "level", "mean", "ci_low", "ci_high", "n_people"])


def word_model(words: pd.DataFrame, conditions: Conditions | None, formula: str | None) -> dict[str, pd.DataFrame]:
    """Return `word_model`, the mixed model of single words, if there is a `formula` or something to compare."""
    if (formula or "").lower() == NO_MODEL or not (formula or conditions):
        return {}
    data = words[["subject"]].assign(recalled=words["recalled"].astype(int), item=fold_words(words["item"]))
    if formula:
        names = {find_column(words, name) for name in parse_formula(formula).columns} - set(data.columns)
        data = data.assign(**{name: as_values(words[name]) for name in names})
        return {"word_model": coefficients(formula, data, "subject")}
    assert conditions
    data = conditions.words.join(data.drop(columns=data.columns.intersection(conditions.words.columns)))
    item = None if "item" in conditions.columns else "item"
    return {"word_model": factorial_model(data, "recalled", conditions.columns, "subject", item)}
