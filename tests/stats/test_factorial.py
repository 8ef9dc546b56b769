from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from episodica.errors import InputError
from episodica.stats.anova import anova
from episodica.stats.factorial import Factorial
from episodica.stats.levels import levels_of
from episodica.stats.small_sample import holm, sphericity


def table(values):
    """The axes are the person, a and b."""
    cells = pd.DataFrame(product(*map(range, values.shape)), columns=["who", *"ab"[: values.ndim - 1]])
    return cells.assign(y=values.ravel()).sample(frac=1, random_state=0)


def normal(seed, *shape):
    rng = np.random.default_rng(seed)
    return rng.normal(size=shape) + rng.normal(size=(shape[0], *[1] * (len(shape) - 1)))


@given(st.integers(0, 1000), st.integers(2, 9), st.integers(2, 9))
def test_contrasts_are_the_paired_t_test_and_have_welchs_error(seed, n, m):
    y = normal(seed, n + m, 3)
    design = Factorial(table(y).assign(g=lambda rows: rows["who"] >= n), "y", "who", ["a", "g"])
    assert (design.within, design.between) == (["a"], ["g"])
    ours, paired = design.test(pairs={"a": (2, 0)}, at={"g": False}), stats.ttest_rel(y[:n, 2], y[:n, 0])
    assert_allclose(
        [ours.t, ours.df_error, ours.p, *ours[1:3]], [paired[0], n - 1, paired[1], *paired.confidence_interval()]
    )
    gain = y[:, 2] - y[:, 0]
    assert design.test(["g"], {"a": (2, 0)}).t == pytest.approx(stats.ttest_ind(gain[n:], gain[:n], equal_var=False)[0])


def test_effects_within_people_are_the_anova_with_greenhouse_and_geissers_correction():
    y = normal(0, 9, 4, 2)
    ours = Factorial(table(y), "y", "who", ["a", "b"]).effects()
    classical = anova(table(y), "y", "who", ["a", "b"])
    assert_allclose(ours[["F", "partial_eta_squared"]], classical[["F", "partial_eta_squared"]])
    assert_allclose(ours.loc[0, ["df", "df_error"]].astype(float), np.array([3, 24]) * sphericity(y.mean(axis=2)))


def test_the_interval_of_eta_squared_inverts_the_noncentral_f():
    y = normal(1, 20, 2) + np.array([0, 2])
    row = Factorial(table(y), "y", "who", ["a"]).effects().iloc[0]
    shifts = row[["eta_low", "eta_high"]].astype(float).map(lambda eta: eta / (1 - eta) * 21)
    assert_allclose(stats.ncf.cdf(row["F"], 1, 19, shifts), [0.975, 0.025], atol=1e-4)  # as exact as SciPy inverts it


def test_the_level_holds_with_few_unequal_people_and_missing_cells():
    rng, p = np.random.default_rng(0), []
    for seed in range(300):
        rows = table(normal(seed, 14, 3)).assign(g=lambda rows: rows["who"] < 4)
        rows = rows.assign(y=rows["y"] * (1 + rows["g"]))[rng.random(len(rows)) > 0.15]
        design = Factorial(rows, "y", "who", ["a", "g"])
        p += [design.test(term).p for term in (["a"], ["g"], ["a", "g"])]
    assert 0.02 < np.mean(np.array(p) < 0.05) < 0.075


def test_an_empty_cell_leaves_the_comparisons_that_do_not_need_it():
    y = normal(2, 8, 2, 2)
    design = Factorial(table(y).query("a + b < 2"), "y", "who", ["a", "b"])
    main, both = design.test(["a"]), design.test(["a", "b"])
    assert main.p == pytest.approx(stats.ttest_rel(y[:, 1, 0], y[:, 0, 0]).pvalue)
    assert (main.note, both.note) == ("over the conditions with enough people", "a condition has no data")


def test_one_person_or_no_spread_gives_an_estimate_and_no_test():
    for y in ([[0.1, 0.4]], [[0.1, 0.4], [0.3, 0.6], [0.5, 0.8]]):
        found = Factorial(table(np.array(y)), "y", "who", ["a"]).test(["a"])
        assert (found.estimate, np.isnan(found.p), bool(found.note)) == (pytest.approx(0.3), True, True)


@given(st.integers(0, 1000), st.floats(0, 1))
def test_any_pattern_of_gaps_gives_tables(seed, missing):
    rows = table(normal(seed, 4, 3, 2))
    rows.loc[np.random.default_rng(seed).random(len(rows)) < missing, "y"] = np.nan
    design = Factorial(rows, "y", "who", ["a", "b"])
    for found in (design.effects(), design.contrasts()):
        assert (found["p"].between(0, 1) | (found["note"] != "")).all()


def test_too_many_conditions_are_refused():
    with pytest.raises(InputError, match="200 of a"):
        Factorial(table(normal(0, 2, 200)), "y", "who", ["a"])


def test_levels_run_from_the_baseline_by_number_and_alphabet():
    assert levels_of(pd.Series(["day10", "day2", "Control", None, "day2"])) == ["Control", "day2", "day10"]
    assert levels_of(pd.Series(["10", "-1", "2.5"])) == ["-1", "2.5", "10"]


def test_holm_skips_missing_values():
    assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])
