"""A model applied to one person: its likelihood, predictions, simulated choices and best fit."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from episodica.associates import forward
from episodica.associates.models import VARIABLES, Model
from episodica.associates.person import Person
from episodica.associates.search import Box, maximise, scan_points
from episodica.errors import InputError

STRETCH = {"k": 2.0, "b": 10.0}
CLIMBS_PER_PARAMETER = 3
OFF_CHANCE = 0.005
FLAT_LOGLIK, FLAT_SHARE = 0.01, 0.1
"""A parameter is flat if it can move by this share of its range at less than this cost in log-likelihood."""
INTERVAL_LOGLIK = 1.9207
"""Half the 95% point of chi-square on 1 df."""


@dataclass(frozen=True)
class Fit:
    """The best parameters found, fixed and derived ones included."""

    parameters: dict[str, float]
    loglik: float
    n_choices: int
    converged: bool
    at_bound: tuple[str, ...]
    flat: tuple[str, ...]


class Learner:
    """`model` facing `person`'s trials. Not for sharing between threads, since it keeps scratch arrays."""

    def __init__(self, model: Model, person: Person) -> None:
        self.model, self.person = model, person
        bounds = model.parameters
        self._names = list(bounds)
        self._low, self._high = np.array(list(bounds.values()), dtype=float).T.copy()
        self._stretch = np.array([STRETCH.get(name, 0.0) for name in bounds])
        program = model.program()
        code = np.array(program.code, dtype=np.int64).reshape(-1, 4)
        _, n_options, n_histories = person.rows.shape
        rows = np.zeros((program.n_rows + len(person.rows), n_options * n_histories))
        rows[program.n_rows :] = person.rows.reshape(len(person.rows), -1)
        for row, value in program.constants.items():
            rows[row] = value
        self._machine = forward.Machine(
            rows=rows,
            probabilities=np.zeros((person.n_option_sets, rows.shape[1])),
            totals=np.zeros(n_histories),
            code=code,
            result=program.result,
            first_trial_row=program.n_rows,
            n_trials=person.n_trials,
            initial_parameter=0 if model.initial == "alpha" else -1,
            initial_value=0.0 if model.initial == "alpha" else float(model.initial),
            predicts=forward.PREDICTION in [program.result, *code[:, 2:].flat],
            saturation=float(model.readout == "sigmoid"),
        )

    def loglik(self, parameters: Mapping[str, float], picks: np.ndarray | None = None) -> float:
        """Return the log probability of the person's final choices, or of `picks` from `Person.picks`."""
        picks = self.person.picks() if picks is None else picks
        return forward.log_likelihood(self._machine, picks, self._vector(parameters))

    def probabilities(self, parameters: Mapping[str, float], *, learn: bool = True) -> np.ndarray:
        """Return each option's probability, shape (final-test trial, option), with the target first.

        Without `learn` they come from the initial weights alone: the paper's baseline.
        """
        forward.run(self._machine, self._vector(parameters), learn)
        item, option_set = self.person.finals.T[:2]
        by_set = self._machine.probabilities.reshape(-1, *self.person.rows.shape[1:])
        return by_set[option_set, :, self.person.history[item]]

    def accuracy(self, parameters: Mapping[str, float], *, learn: bool = True) -> np.ndarray:
        """Return each item's expected score over its final tests; NaN for an item that has none."""
        item, n_items = self.person.finals[:, 0], len(self.person.cues)
        tests = np.bincount(item, minlength=n_items)
        total = np.bincount(item, self.probabilities(parameters, learn=learn)[:, 0], n_items)
        return total / np.where(tests > 0, tests, np.nan)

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
        cumulative = self.probabilities(parameters).cumsum(axis=1)
        return (rng.random((len(cumulative), 1)) * cumulative[:, -1:] >= cumulative).sum(axis=1)

    def fit(self, picks: np.ndarray | None = None, *, seed: int = 0, effort: int = 1) -> Fit:
        """Return the maximum-likelihood fit. `effort` multiplies the scanned points and the climbs."""
        picks = self.person.picks() if picks is None else picks
        ends, values, best, converged = self._search(picks, self._low, self._high, seed, effort)
        vector, loglik = ends[best], values[best]
        if not np.isfinite(loglik):
            raise InputError(
                f"model {self.model.name} gives no finite likelihood within its bounds. "
                f'Look in "{self.model.update}" for a division by zero, or a log or root of a negative number.'
            )
        span = self._high - self._low
        equally_good = list(ends[values > loglik - FLAT_LOGLIK])
        for index in np.flatnonzero(span):
            for shift in (-1.001 * FLAT_SHARE, 1.001 * FLAT_SHARE):
                moved = vector.copy()
                moved[index] = min(max(vector[index] + shift * span[index], self._low[index]), self._high[index])
                if forward.log_likelihood(self._machine, picks, moved) > loglik - FLAT_LOGLIK:
                    equally_good.append(moved)
        # Anywhere on the plateau of large b is as good as the next place, so always give the same one.
        plateau = np.append(vector[:-1], self._high[-1])
        on_plateau = forward.log_likelihood(self._machine, picks, plateau)
        if on_plateau > loglik - 1e-7:
            vector, loglik = plateau, on_plateau
        flat = np.ptp(equally_good, axis=0) > FLAT_SHARE * span
        at_bound = np.minimum(vector - self._low, self._high - vector) < 1e-4 * span
        return Fit(
            parameters=self.complete(dict(zip(self._names, vector.tolist(), strict=True))),
            loglik=float(loglik),
            n_choices=len(picks),
            converged=converged,
            at_bound=tuple(name for name, flag in zip(self._names, at_bound, strict=True) if flag),
            flat=tuple(name for name, flag in zip(self._names, flat, strict=True) if flag),
        )

    def intervals(self, fit: Fit, picks: np.ndarray | None = None, *, seed: int = 0) -> dict[str, tuple[float, float]]:
        """Return each free parameter's 95% profile-likelihood interval, to 1/500 of its range."""
        picks = self.person.picks() if picks is None else picks

        def supported(index: int, value: float) -> bool:
            low, high = self._low.copy(), self._high.copy()
            low[index] = high[index] = value
            return bool(self._search(picks, low, high, seed, 1)[1].max() > fit.loglik - INTERVAL_LOGLIK)

        def limit(index: int, inside: float, outside: float) -> float:
            if supported(index, outside):
                return outside
            while abs(outside - inside) > (self._high[index] - self._low[index]) / 250:
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if supported(index, middle) else (inside, middle)
            return (inside + outside) / 2

        free = {name: self._names.index(name) for name in self.model.free}
        return {
            name: (limit(i, fit.parameters[name], self._low[i]), limit(i, fit.parameters[name], self._high[i]))
            for name, i in free.items()
        }

    def cross_validate(self, items: np.ndarray, folds: int, *, seed: int = 0) -> float:
        """Return the log-likelihood of the `items` (a mask), each under a fit to the folds that do not hold it."""
        fold = np.full(len(items), -1)
        fold[items] = np.random.default_rng(seed).permutation(items.sum()) % folds
        total = 0.0
        for held_out in range(folds):
            fit = self.fit(self.person.picks(items & (fold != held_out)), seed=seed)
            total += self.loglik(fit.parameters, self.person.picks(fold == held_out))
        return total

    def complete(self, parameters: Mapping[str, float]) -> dict[str, float]:
        """Return the model's own parameters together with those that follow from them, such as beta."""
        vector = self._vector(parameters)
        values = dict(zip(self._names, vector.tolist(), strict=True))
        for name in self.model.definitions:
            program = self.model.program(name)
            rows = np.zeros((program.n_rows, 1))
            rows[len(VARIABLES) : len(VARIABLES) + len(vector) - 2, 0] = vector[:-2]
            rows[list(program.constants), 0] = list(program.constants.values())
            for op, result, left, right in program.code:
                forward.apply(op, rows[result], rows[left], rows[right])
            values[name] = float(rows[program.result, 0])
        if self.model.readout == "softmax":
            del values["b"]
        return values

    def _vector(self, parameters: Mapping[str, float]) -> np.ndarray:
        vector = self._low.copy()
        for index in np.flatnonzero(self._low < self._high):
            if self._names[index] not in parameters:
                raise InputError(f"model {self.model.name} needs a value for {self._names[index]}.")
            vector[index] = parameters[self._names[index]]
        return vector

    def _search(
        self, picks: np.ndarray, low: np.ndarray, high: np.ndarray, seed: int, effort: int
    ) -> tuple[np.ndarray, np.ndarray, int, bool]:
        def within(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, bool]:
            free = np.flatnonzero(low < high)
            climbs = max(CLIMBS_PER_PARAMETER * len(free) * effort, 1)
            box = Box(low, high, self._stretch, free)
            return maximise(self._machine, picks, box, *scan_points(len(free), seed, effort), climbs)

        ends, values, best, converged = within(low, high)
        # At k = 0 every choice is a guess and no other parameter has a slope, so climbs that get there are stuck.
        # If they did, look again with k held just above it.
        just_above = low[-2] + OFF_CHANCE * (high[-2] - low[-2])
        if (ends[:, -2] < just_above).any():
            more = within(np.r_[low[:-2], just_above, low[-1]], high)
            if more[1].max() > values[best]:
                best, converged = len(values) + more[2], more[3]
            ends, values = np.r_[ends, more[0]], np.r_[values, more[1]]
        return ends, values, best, converged
