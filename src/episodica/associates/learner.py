"""The learning rules as fitted models, and one of them applied to one person."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from episodica.associates import forward
from episodica.associates.models import Model
from episodica.associates.person import ENCODERS, Person, StudyConfidence, draw_options
from episodica.fitting import FittedModel, Parameter, estimates
from episodica.fitting.contract import Likelihood
from episodica.formulas.translation import Program

_KNOWN: dict[str, dict[str, Any]] = {
    "alpha": {"typical": (0.4, 0.85)},
    "forgetting": {"typical": (0.1, 0.6)},
    "k": {"typical": (2, 7), "stretch": 2, "switches_off": True},  # at 0 every choice is a guess
    "b": {"typical": (0.5, 10), "stretch": 10, "levels_off": True},
}
"""But for forgetting's, the typical ranges are near the fits of Chen et al. (2025)."""
_RECALL = {"k": Parameter(0, 20, (4, 10), stretch=2, switches_off=True), "b": Parameter(-0.5, 2, (0.2, 0.7))}
"""In recall, b is the weight at which half of the answers are right, so it lies among the weights."""


class PairModel(FittedModel):
    """A model whose data are a `Person`, and its units their cues. With `recall`, answers are only right or wrong."""

    def __init__(self, study_confidence: StudyConfidence, recall: bool) -> None:
        self.study_confidence, self.recall = study_confidence, recall

    @abstractmethod
    def probabilities(self, data: Person, parameters: Mapping[str, float]) -> np.ndarray:
        """Return each option's probability, shape (final-test trial, option), with the target first."""

    @property
    def prepare(self) -> Callable[[pd.DataFrame], Person]:  # type: ignore[override]
        return ENCODERS[self.study_confidence, self.recall]

    def units(self, data: Person) -> list[str]:
        return data.cues

    def simulate(self, data: Person, parameters: Mapping[str, float], rng: np.random.Generator) -> Person:
        return data.answering(self.probabilities(data, parameters), rng)

    def tabulate(self, data: Person, table: pd.DataFrame) -> pd.DataFrame:
        return data.tabulate(table)

    def accuracy(self, data: Person, parameters: Mapping[str, float]) -> np.ndarray:
        """Return each item's expected score over its final tests; NaN for an item that has none."""
        return data.item_means(self.probabilities(data, parameters)[:, 0])


class RuleModel(PairModel):
    """A learning rule under the contract."""

    def __init__(self, rule: Model, study_confidence: StudyConfidence = "mean_test", *, recall: bool = False) -> None:
        super().__init__(study_confidence, recall)
        self.rule, self.name, self.description, self._program = rule, rule.name, rule.description, rule.program()
        own = {name: Parameter(*ends, **_KNOWN.get(name, {})) for name, ends in rule.parameters.items()}
        for name, usual in _RECALL.items() if recall else ():
            low, high = rule.bounds.get(name, (usual.low, usual.high))
            own[name] = usual._replace(low=low, high=high)
        self.parameters = own

    def likelihood(self, data: Person, units: np.ndarray) -> Likelihood:
        return partial(forward.log_likelihood, self.machine(data), data.picks(units))

    def probabilities(self, data: Person, parameters: Mapping[str, float], *, learn: bool = True) -> np.ndarray:
        machine = self.machine(data)
        forward.run(machine, np.array(self.vector(parameters)), learn)
        item, option_set = data.finals.T[:2]
        return machine.probabilities.reshape(-1, *data.rows.shape[1:])[option_set, :, data.history[item]]

    def complete(self, parameters: Mapping[str, float]) -> dict[str, float]:
        vector = self.vector(parameters)
        values = dict(zip(self.parameters, vector, strict=True))
        for name in self.rule.definitions:
            program = self.rule.program(name)
            rows = _rows(program, 0, 1)
            rows[forward.FIRST_PARAMETER : forward.FIRST_PARAMETER + len(vector) - 2, 0] = vector[:-2]
            for op, result, left, right in program.code:
                forward.apply(op, rows[result], rows[left], rows[right])
            values[name] = float(rows[program.result, 0])
        if self.rule.readout == "softmax" and not self.recall:
            del values["b"]
        return values

    def machine(self, person: Person) -> forward.Machine:
        """Return the forward model of a person, with scratch arrays of its own."""
        rule, program = self.rule, self._program
        own = person.learning_from_retrieval() if rule.retrieved else person.rows
        if rule.forgets:
            own = np.concatenate([own, np.repeat(person.delays[:, None], own.shape[1], axis=1)])
        n_rows, n_options, n_histories = own.shape
        rows = _rows(program, n_rows, n_options * n_histories)
        rows[program.n_rows :] = own.reshape(n_rows, -1)
        return forward.Machine(
            rows=rows,
            probabilities=np.zeros((person.n_option_sets, rows.shape[1])),
            totals=np.zeros(n_histories),
            code=np.array(program.code, np.int64).reshape(-1, 4),
            result=program.result,
            first_trial_row=program.n_rows,
            n_trials=person.n_trials,
            initial_parameter=0 if rule.initial == "alpha" else -1,
            initial_value=0.0 if rule.initial == "alpha" else float(rule.initial),
            predicts=forward.PREDICTION in [program.result, *(row for line in program.code for row in line[2:])],
            saturation=float(rule.readout == "sigmoid"),
            recall=self.recall,
            forgetting_parameter=rule.rates.index("forgetting") if rule.forgets else -1,
        )


def _rows(program: Program, further: int, width: int) -> np.ndarray:
    rows = np.zeros((program.n_rows + further, width))
    for row, value in program.constants.items():
        rows[row] = value
    return rows


def as_fitted(
    model: Model | FittedModel, study_confidence: StudyConfidence = "mean_test", *, recall: bool = False
) -> FittedModel:
    """Return a model of a study's settings under the contract."""
    return RuleModel(model, study_confidence, recall=recall) if isinstance(model, Model) else model


@dataclass(frozen=True)
class Fit(estimates.Fit):
    """A fit, with the number of choices in its likelihood."""

    n_choices: int


class Learner:
    """`model` facing `person`'s trials. Not for sharing between threads, since it keeps scratch arrays."""

    def __init__(self, model: Model, person: Person) -> None:
        self.model, self.person, self._fitted = model, person, RuleModel(model, recall=person.recall)

    @cached_property
    def _machine(self) -> forward.Machine:
        return self._fitted.machine(self.person)

    def loglik(self, parameters: Mapping[str, float], picks: np.ndarray | None = None) -> float:
        """Return the log probability of the person's final choices, or of `picks` from `Person.picks`."""
        picks = self.person.picks() if picks is None else picks
        return forward.log_likelihood(self._machine, picks, np.array(self._fitted.vector(parameters)))

    def probabilities(self, parameters: Mapping[str, float], *, learn: bool = True) -> np.ndarray:
        """Return each option's probability, shape (final-test trial, option), with the target first.

        Without `learn` they come from the initial weights alone: the paper's baseline.
        """
        return self._fitted.probabilities(self.person, parameters, learn=learn)

    def accuracy(self, parameters: Mapping[str, float], *, learn: bool = True) -> np.ndarray:
        """Return each item's expected score over its final tests; NaN for an item that has none."""
        return self.person.item_means(self.probabilities(parameters, learn=learn)[:, 0])

    def contrasts(self, item_weights: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the items' expected scores at each row of `points` (rates, k, b)."""
        item = self.person.finals[:, 0]
        on_target = self.person.picks(choices=np.zeros(len(item), int))
        weights = np.bincount(on_target, item_weights[item] / np.bincount(item)[item], self._machine.probabilities.size)
        sums = np.empty(len(points))
        forward.weighted_sums(self._machine, weights, points, sums)
        return sums

    def simulate(self, parameters: Mapping[str, float], rng: np.random.Generator) -> np.ndarray:
        """Return an option number for each final-test trial, drawn from the model."""
        return draw_options(self.probabilities(parameters), rng)

    def fit(self, picks: np.ndarray | None = None, *, seed: int = 0, effort: int = 1) -> Fit:
        """Return the maximum-likelihood fit. `effort` multiplies the scanned points and the climbs."""
        person = self.person.with_picks(picks)
        return Fit(**vars(estimates.fit(self._fitted, person, seed=seed, effort=effort)), n_choices=len(person.picks()))

    def intervals(self, fit: Fit, picks: np.ndarray | None = None, *, seed: int = 0) -> dict[str, tuple[float, float]]:
        """Return each free parameter's 95% profile-likelihood interval, to 1/500 of its range."""
        return estimates.intervals(self._fitted, self.person.with_picks(picks), fit, seed=seed)

    def cross_validate(self, items: np.ndarray, folds: int, *, seed: int = 0) -> float:
        """Return the log-likelihood of the `items` (a mask), each under a fit to the folds that do not hold it."""
        return estimates.cross_validate(self._fitted, self.person, items, folds=folds, seed=seed)

    def complete(self, parameters: Mapping[str, float]) -> dict[str, float]:
        """Return the model's own parameters together with those that follow from them, such as beta."""
        return self._fitted.complete(parameters)
