"""Fitting learning models, against a vectorised NumPy likelihood under L-BFGS-B.

Run `python benchmarks/fitting.py [FOLDER]`. With a folder that holds the tidy tables of Experiments 1 and 2 of Chen et
al. (2025), their 152 people are fitted; otherwise 152 synthetic ones. `--whole-baseline` runs the baseline on everyone.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize
from threadpoolctl import threadpool_limits
from timing import Row, cpu_seconds

from episodica import run_fit
from episodica.associates import MODELS, Learner, Model, encode, learning_model, prepare_trials, read_trials
from episodica.associates.forward import REWARD, TARGET, TEST, TRIAL_ROWS
from episodica.associates.learner import RuleModel
from episodica.associates.person import Person
from episodica.associates.trials import by_person
from episodica.fitting.search import search
from episodica.studies.synth_associates.work import SynthAssociatesSettings, synthesize
from episodica.tables import write_table

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "testing-effect"
TEN = [MODELS[str(n)] for n in range(1, 11)]
BASELINE_EVERY, BASELINE_STARTS, MISS = 8, 10, 0.01
UPDATES = {
    "1": lambda y, r, t, p, beta, beta2: 0,
    "2": lambda y, r, t, p, beta, beta2: r * y,
    "3": lambda y, r, t, p, beta, beta2: y - p,
    "4": lambda y, r, t, p, beta, beta2: beta * r * y,
    "5": lambda y, r, t, p, beta, beta2: beta * (y - p),
    "6": lambda y, r, t, p, beta, beta2: r * y + y - p,
    "7": lambda y, r, t, p, beta, beta2: beta * (r * y + y - p),
    "8": lambda y, r, t, p, beta, beta2: beta * y,
    "9": lambda y, r, t, p, beta, beta2: beta * r * t * y,
    "10": lambda y, r, t, p, beta, beta2: beta * y + beta2 * r * (t * y - p),
}


def numpy_cost(model: Model, person: Person) -> Callable[[np.ndarray], float]:
    """Return minus the log-likelihood of the free parameters, written the usual way: arrays of items by options."""
    rows = np.ascontiguousarray(person.rows[:, :, person.history].transpose(0, 2, 1))
    y, r, t, evidence = rows[[TARGET, REWARD, TEST, TRIAL_ROWS]]
    item, chosen = person.finals[:, 0], person.finals[:, 2]
    names, update, predicts = model.free, UPDATES[model.name], model.name in ("3", "5", "6", "7", "10")

    def cost(values: np.ndarray) -> float:
        given = dict(zip(names, values, strict=True))
        alpha = given.get("alpha", model.initial)

        def read_out(weights: np.ndarray) -> np.ndarray:
            active = 1 / (1 + np.exp(-given["k"] * (weights - given["b"])))
            return active / active.sum(axis=1, keepdims=True)

        weights = alpha * evidence
        p = np.where(t, read_out(weights), y) if predicts else 0
        return -np.log(read_out(weights + update(y, r, t, p, 1 - alpha, given.get("beta2")))[item, chosen]).sum()

    return cost


def baseline_fit(model: Model, person: Person, rng: np.random.Generator) -> float:
    """The usual search: uniform starts, and numerical gradients."""
    cost, bounds = numpy_cost(model, person), np.array([model.parameters[name] for name in model.free])
    starts = rng.uniform(*bounds.T, size=(BASELINE_STARTS, len(bounds)))
    return -min(optimize.minimize(cost, start, method="L-BFGS-B", bounds=bounds).fun for start in starts)


def fit_all(people: list[pd.DataFrame], models: list[Model]) -> np.ndarray:
    return np.array([[Learner(model, person).fit().loglik for model in models] for person in map(encode, people)])


def synthetic(subjects: int) -> pd.DataFrame:
    return synthesize(SynthAssociatesSettings(subjects=subjects, model="7", seed=77))[0]


def surprise(target: float, prediction: float, beta: float) -> float:
    error = target - prediction
    return beta * error * (abs(error) if error > 0 else 1)


def _against_baseline(people: list[pd.DataFrame], source: str, every: int) -> Row:
    ours = fit_all(people, TEN)
    seconds = cpu_seconds(lambda: fit_all(people, TEN))
    sample, rng, start = people[::every], np.random.default_rng(0), time.process_time()
    theirs = np.array([[baseline_fit(model, person, rng) for model in TEN] for person in map(encode, sample)])
    peer = (time.process_time() - start) * len(people) / len(sample)
    scaled = f"The baseline ran on {len(sample)} of the people, and its time is scaled to all. " * (every > 1)
    gap = ours[::every] - theirs
    method = (
        f"{source}; CPU time from trial tables to fits. {scaled}Of {gap.size:,} fits, the baseline "
        f"fell more than {MISS} short of ours in {(gap > MISS).sum()}, and "
        f"ours short of it in {(gap < -MISS).sum()}."
    )
    name = f"NumPy and L-BFGS-B, {BASELINE_STARTS} starts"
    return Row(f"Fit {len(people)} people × 10 learning models", seconds, name, peer, method=method)


def _uncompiled(people: list[pd.DataFrame]) -> Row:
    """Time our search on the baseline's likelihood, as it would run on a user's plain NumPy model."""
    model, sample, rng = MODELS["7"], [encode(rows) for rows in people], np.random.default_rng(0)
    bounds = list(RuleModel(model).bounds.values())

    def ours() -> list[float]:
        costs = (numpy_cost(model, person) for person in sample)
        return [search(lambda values, cost=cost: -cost(values), bounds).values.max() for cost in costs]

    misses = (fit_all(people, [model])[:, 0] - ours() > MISS).sum()
    method = f"CPU time for Model 7, uncompiled. {misses} fits fell more than {MISS} short of the compiled ones."
    peer = cpu_seconds(lambda: [baseline_fit(model, person, rng) for person in sample], repeats=1)
    name = f"L-BFGS-B, {BASELINE_STARTS} starts"
    return Row(f"Fit a NumPy likelihood to {len(people)} people", cpu_seconds(ours), name, peer, method=method)


def measure(folder: Path = DATA, every: int = BASELINE_EVERY) -> list[Row]:
    files = [folder / f"exp{n}_trials.csv" for n in (1, 2)]
    real = all(file.exists() for file in files)
    many = [rows for _, rows in by_person(prepare_trials(synthetic(1500)))]
    people = many[:152]
    if real:
        data = read_trials(files, preset="chen2025", min_accuracy=0)
        people = [rows for _, rows in by_person(data.trials_of(data.participants["included"] == 1))]

    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        rows = [_against_baseline(people, "Experiments 1 and 2 of Chen et al." if real else "Synthetic people", every)]
        for n in (150, 1500):
            seconds = cpu_seconds(lambda n=n: fit_all(many[:n], TEN), repeats=1)
            rows.append(Row(f"Fit {n:,} synthetic people × 10 models", seconds, method="CPU time."))
        own, built_in = (cpu_seconds(lambda m=m: fit_all(people, [m])) for m in (learning_model(surprise), MODELS["5"]))
        method = f"CPU time for a Python rule with a branch. The built-in Model 5 takes {built_in:.2f} s."
        rows.append(Row(f"Fit a user's own rule to {len(people)} people", own, method=method))
        rows.append(_uncompiled(people[::every]))

        table = files[0] if real else Path(scratch, "trials.csv")
        if not real:
            write_table(synthetic(77), table)
        whole = cpu_seconds(lambda: run_fit(table, out=Path(scratch, "out"), scheduler="inline"), repeats=1)
        what = "Experiment 1" if real else "77 synthetic people"
        rows.append(Row(f"`run_fit` on {what}", whole, method="CPU time in one process, from file to report."))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DATA)
    parser.add_argument("--whole-baseline", action="store_true")
    given = parser.parse_args()
    for row in measure(given.folder, 1 if given.whole_baseline else BASELINE_EVERY):
        print(row, f"({row.method})")
