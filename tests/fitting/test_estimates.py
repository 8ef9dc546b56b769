"""The search, intervals, cross-validation and recovery, on normal samples, whose answers are known in closed form."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from episodica import InputError, fitting
from episodica.fitting.search import search


def normal_loglik(sample, values):
    mean, sd = values
    return -(((sample - mean) / sd) ** 2).sum() / 2 - len(sample) * np.log(sd * np.sqrt(2 * np.pi))


class Normal(fitting.FittedModel):
    def __init__(self, name="normal", mean=(-5, 5), sd=(0, 4)):
        self.name, self.parameters = name, {"mean": mean, "sd": sd}

    def prepare(self, table):
        return table["y"].to_numpy()

    def units(self, data):
        return range(len(data))

    def likelihood(self, data, units):
        return partial(normal_loglik, data[units])

    def simulate(self, data, parameters, rng):
        return rng.normal(parameters["mean"], parameters["sd"], len(data))

    def tabulate(self, data, table):
        return table.assign(y=data)


SAMPLE = np.random.default_rng(0).normal(1, 2, 50)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(-3, 3), st.floats(0.2, 2))
def test_the_optimum_is_the_samples_mean_and_sd(seed, mean, sd):
    sample = np.random.default_rng(seed).normal(mean, sd, 40)
    found = fitting.fit(Normal(), sample, seed=seed)
    assert found.parameters == pytest.approx({"mean": sample.mean(), "sd": sample.std()}, abs=1e-4)
    assert found.loglik == pytest.approx(stats.norm.logpdf(sample, sample.mean(), sample.std()).sum(), abs=1e-7)
    assert found.aic == 4 - 2 * found.loglik
    assert (found.converged, found.at_bound, found.flat) == (True, (), ())


def test_bounds_fixed_parameters_and_subsets():
    bounded = fitting.fit(Normal(mean=(-5, 0)), SAMPLE)
    assert bounded.parameters == pytest.approx({"mean": 0, "sd": np.sqrt((SAMPLE**2).mean())}, abs=1e-4)
    assert bounded.at_bound == ("mean",)
    assert fitting.fit(Normal(mean=(1, 1), sd=(2, 2)), SAMPLE).aic == -2 * normal_loglik(SAMPLE, (1, 2))
    assert fitting.fit(Normal(), SAMPLE, SAMPLE > 0).parameters["mean"] == pytest.approx(
        SAMPLE[SAMPLE > 0].mean(), 1e-4
    )
    with pytest.raises(InputError, match="true or false for each of the 50"):
        fitting.fit(Normal(), SAMPLE, np.arange(50))


def test_the_profile_interval_of_the_mean():
    margin = SAMPLE.std() * np.sqrt(np.expm1(stats.chi2.ppf(0.95, 1) / len(SAMPLE)))
    found = fitting.intervals(Normal(), SAMPLE, fitting.fit(Normal(), SAMPLE))
    assert found["mean"] == pytest.approx((SAMPLE.mean() - margin, SAMPLE.mean() + margin), abs=10 / 500)


def test_leaving_one_out():
    sample = SAMPLE[:8]
    others = [np.delete(sample, n) for n in range(8)]
    expected = stats.norm.logpdf(sample, np.mean(others, axis=1), np.std(others, axis=1)).sum()
    assert fitting.cross_validate(Normal(), sample, folds=8) == pytest.approx(expected, abs=1e-3)


def test_recovery_and_comparison():
    models, table = [Normal(sd=(0.5, 2)), Normal("centred", (0, 0), (0.5, 2))], pd.DataFrame({"y": np.zeros(200)})
    runs = [fitting.simulate_and_fit(models, table, run, ranges={"mean": (1, 2)}) for run in range(8)]
    parameters, simulations = (pd.DataFrame([row for run in runs for row in run[name]]) for name in runs[0])
    assert (fitting.parameter_recovery(parameters)["rmse"] < 0.2).all()
    assert fitting.model_recovery(simulations).query("generated_by == best_fit == 'normal'")["share"].item() == 1
    fits = simulations.query("generated_by == 'normal'").rename(columns={"run": "participant", "fitted": "model"})
    assert fitting.compare(fits)["n_best"].tolist() == [8, 0]


def test_twelve_parameters_as_a_bounded_regression():
    from scipy.optimize import lsq_linear

    rng = np.random.default_rng(1)
    x = rng.normal(size=(40, 12)) + rng.normal(size=(40, 1))
    y = x @ rng.uniform(-0.5, 1.5, 12)
    found = search(lambda values: -((y - x @ values) ** 2).sum() / 2, [fitting.Parameter(0, 1)] * 12)
    assert found.ends[found.best] == pytest.approx(lsq_linear(x, y, (0, 1), method="bvls").x, abs=1e-5)


def test_a_fault_in_a_python_likelihood_is_raised_as_it_is():
    with pytest.raises(ZeroDivisionError):
        search(lambda _: 1 // 0, [fitting.Parameter(0, 1)])


COMPILED = """
from functools import partial
import numba
from episodica.fitting import Parameter
from episodica.fitting.climbing import maximiser
from episodica.fitting.search import search

@numba.njit(cache=True)
def loglik(offset, values):
    return -(values[0] - offset - {peak}) ** 2

found = search(partial(loglik, 0.1), [Parameter(0, 1)])
print(round(found.ends[found.best, 0], 4), len(maximiser(loglik).stats.cache_hits))
"""


def test_the_search_of_a_compiled_likelihood_is_cached_until_that_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))

    def printed():
        return subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout.split()

    script = tmp_path / "model.py"
    script.write_text(COMPILED.format(peak=0.2))
    assert [printed(), printed()] == [["0.3", "0"], ["0.3", "1"]]
    script.write_text(COMPILED.format(peak=0.55))
    assert printed() == ["0.65", "0"]
