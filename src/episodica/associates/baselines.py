"""Models without learning, for our extensions to beat: a chance of a right answer for each kind of item."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from episodica.associates.forward import SLIP
from episodica.associates.learner import PairModel
from episodica.associates.models import BASELINES
from episodica.associates.person import CELL, Person, StudyConfidence
from episodica.associates.schema import ITEM
from episodica.fitting.contract import Likelihood
from episodica.tables import as_text


class Means(PairModel):
    """A person's chance of a right answer in each of the `cells`. Wrong options share the rest equally."""

    def __init__(self, name: str, cells: Sequence[str], study_confidence: StudyConfidence, recall: bool) -> None:
        super().__init__(study_confidence, recall)
        self.name, self.description = name, BASELINES[name]
        # Without the margin, one surprise among the held-out items would cost a baseline everything.
        self.parameters = dict.fromkeys(cells, (SLIP, 1 - SLIP))

    def likelihood(self, data: Person, units: np.ndarray) -> Likelihood:
        item, _, chosen, _ = data.finals.T
        hits, misses = units[item] & (chosen == 0), units[item] & (chosen > 0)
        right, wrong = (np.bincount(data.cells[self.name], kind, len(self.parameters)) for kind in (hits, misses))
        likelihood = partial(_log_likelihood, right, wrong, -np.log(data.offered()[misses].sum(axis=1) - 1).sum())
        counts, overall = right + wrong, (right.sum() + 0.5) / (right.sum() + wrong.sum() + 1)
        likelihood.peak = np.where(counts > 0, right / np.maximum(counts, 1), overall)  # type: ignore[attr-defined]
        return likelihood

    def probabilities(self, data: Person, parameters: Mapping[str, float]) -> np.ndarray:
        right, foils = np.array(self.vector(parameters))[data.cells[self.name], None], data.offered()[:, 1:]
        return np.hstack([right, (1 - right) * foils / foils.sum(axis=1, keepdims=True)])


def _log_likelihood(right: np.ndarray, wrong: np.ndarray, among_foils: float, chances: np.ndarray) -> float:
    return right @ np.log(chances) + wrong @ np.log1p(-chances) + among_foils


def with_baselines(
    trials: pd.DataFrame, factors: Sequence[str], study_confidence: StudyConfidence, recall: bool
) -> tuple[pd.DataFrame, list[Means]]:
    """Return the trials with each final test's cells, and the baselines. `factors` are crossed with the conditions."""
    item, final = trials.groupby(ITEM).ngroup(), trials["stage"] == "final"
    practice = trials["stage"] == "practice"
    test = practice & (trials["condition"] == "test")
    facts = pd.DataFrame({"right": test & (trials["correct"] == 1), "tested": test, "practised": practice})
    facts = facts.groupby(item).transform("any")[final]
    names = {"means": ["test", "test", "study"], "outcome-means": ["test_right", "test_wrong", "study"]}
    baselines = []
    for name, kinds in names.items():
        cells = "p_" + pd.Series(np.select(list(facts.to_numpy().T), kinds, "none"), facts.index)
        for factor in factors:
            cells += ("_" + as_text(trials.loc[final, factor])).fillna("")
        numbers, labels = pd.factorize(cells.str.replace(re.compile(r"\s+"), "_", regex=True), sort=True)
        trials = trials.assign(
            **{CELL.format(name): pd.Series(numbers, facts.index).reindex(trials.index, fill_value=0)}
        )
        baselines.append(Means(name, list(labels), study_confidence, recall))
    return trials, baselines
