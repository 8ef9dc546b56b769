"""Parameters by condition and pooling, on yes-or-no answers, whose posterior can be had by quadrature."""

from functools import partial

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from episodica import InputError, fitting
from episodica.fitting.settings import FittingSettings
from episodica.runs import Run


def coin_loglik(heads, tails, values):
    return heads * np.log(values[0]) + tails * np.log(1 - values[0])


class Coin(fitting.FittedModel):
    name, parameters = "coin", {"p": (0, 1), "unused": fitting.Parameter(0, 1, held=0.5)}

    def __init__(self, function=coin_loglik):
        self.function = function

    def prepare(self, table):
        return table["cue"].to_numpy(), table["y"].to_numpy(bool)

    def units(self, data):
        return data[0]

    def likelihood(self, data, units):
        return partial(self.function, data[1][units].sum(), (~data[1][units]).sum())

    def simulate(self, data, parameters, rng):
        return data[0], rng.random(len(data[0])) < parameters["p"]

    def tabulate(self, data, table):
        return table.assign(y=data[1])


def person(soon, late, n=20, group="a"):
    y = np.r_[np.arange(n) < soon, np.arange(n) < late]
    return pd.DataFrame({"cue": range(2 * n), "y": y, "Delay": np.repeat(["soon", "a week"], n), "group": group})


def fitted(people, **given):
    settings = FittingSettings(**given)
    with Run("test", settings, scheduler="inline") as run:
        return fitting.fit_people(run, [Coin()], people, settings, seconds=0)


def test_each_condition_gets_its_own_share():
    (row,) = fitted({"x": person(15, 4)}, vary={"p": "delay"})["fits"].itertuples()
    assert (row.p_soon, row.p_a_week, row.unused, row.n_params) == pytest.approx((0.75, 0.2, 0.5, 2), abs=1e-4)
    assert row.loglik == pytest.approx(coin_loglik(15, 5, [0.75]) + coin_loglik(4, 16, [0.2]))
    (row,) = fitted({"x": person(15, 4)}, vary={"p": "delay"}, fixed={"p_soon": 0.5, "unused": 1})["fits"].itertuples()
    assert (row.p_soon, row.p_a_week, row.unused, row.n_params) == pytest.approx((0.5, 0.2, 1, 1), abs=1e-4)


def test_each_condition_is_simulated_with_its_own_value():
    table = person(3, 3).sample(frac=1, random_state=0)
    (model,) = fitting.vary([Coin()], {"p": "Delay"}, [table])
    data = model.simulate(model.prepare(table), {"p_soon": 1, "p_a_week": 0}, np.random.default_rng(0))
    assert model.tabulate(data, table).equals(table.assign(y=table["Delay"] == "soon"))


@pytest.mark.parametrize(
    ("table", "given", "message"),
    [
        (person(5, 5), {"vary": {"q": "delay"}}, 'no parameter "q"'),
        (person(5, 5), {"vary": {"p": "dellay"}}, 'Did you mean "Delay"'),
        (person(5, 5), {"vary": {"p": "group"}}, "use pool and pool_by"),
        (person(5, 5), {"vary": {"p": "cue"}}, "40 conditions"),
        (person(5, 5).assign(cue=0), {"vary": {"p": "delay"}}, "only between whole items"),
        (person(5, 5).assign(Delay=[None, "a", "b", "b"] * 10), {"vary": {"p": "delay"}}, "have no value of delay"),
        (person(5, 5), {"pool": True, "pool_by": "delay"}, "use vary"),
        (person(5, 5), {"pool": True}, "needs 3 people"),
    ],
)
def test_conditions_and_groups_that_cannot_be_used_are_refused(table, given, message):
    with pytest.raises(InputError, match=message):
        fitted({"x": table}, **given)


def test_the_draws_agree_with_quadrature():
    heads = np.array([3, 9, 12, 14, 16, 20])
    centre, spread = np.meshgrid(np.linspace(-4, 4, 161), np.linspace(0.01, 4, 100))
    p = stats.norm.cdf(centre[..., None] + spread[..., None] * stats.norm.ppf((np.arange(200) + 0.5) / 200))
    each = [p**h * (1 - p) ** (20 - h) for h in heads]
    weight = stats.norm.pdf(spread) * stats.norm.pdf(centre, 0, np.hypot(1, spread)) * np.prod(np.mean(each, -1), 0)
    weight /= weight.sum()
    mean = (weight * p.mean(-1)).sum()
    sd = np.sqrt((weight * (p.mean(-1) - mean) ** 2).sum())
    people = [(weight * (one * p).mean(-1) / np.maximum(one.mean(-1), 1e-300)).sum() for one in each]

    data = [(np.arange(20), np.arange(20) < h) for h in heads]
    pooled = fitting.pool(Coin(numba.njit(coin_loglik)), data, [{"p": h / 20} for h in heads], effort=20)
    # About four Monte Carlo errors of 40,000 draws, of which 500 are kept for each person.
    assert (pooled.means.mean(), pooled.means.std()) == pytest.approx((mean, sd), abs=0.003)
    assert pooled.people[0, :, 0] == pytest.approx(people, abs=0.018)
    assert pooled.r_hat < 1.01


def test_groups_and_conditions_are_compared():
    people = {
        f"{group}{n}": person(15 + n, late + n, group=group) for group, late in [("a", 15), ("b", 3)] for n in range(3)
    }
    tables = fitted(people, vary={"p": "delay"}, pool=True, pool_by="group")
    p = tables["group_differences"].set_index(["group", "parameter"])["p"]
    assert max(p["b - a", "p_a_week"], p["b", "p_a_week - p_soon"]) < 0.06
    assert min(p["b - a", "p_soon"], p["a", "p_a_week - p_soon"]) > 0.7
    pooled = tables["pooled_fits"].query("group == 'a' and parameter == 'p_soon'")["estimate"]
    assert pooled.is_monotonic_increasing and np.ptp(pooled) < 0.1
