import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from episodica.errors import InputError
from episodica.stats.design import design_of
from episodica.stats.formula import parse_formula, quoted
from episodica.stats.regression import coefficients, factorial_model


def study(seed=0, people=10):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"g": np.repeat(range(people), 24), "item": np.tile(range(24), people)})
    rows = rows.assign(a=rng.choice(["p", "q"], len(rows)), b=rng.choice(list("uvw"), len(rows)))
    rows["x"] = rng.uniform(1, 2, len(rows))
    return rows.assign(y=rng.binomial(1, rng.uniform(0.2, 0.8, people)[rows["g"]]))


@pytest.mark.parametrize(
    ("fixed", "names"),
    [
        ("a * x", "(Intercept) a[q] x a[q]:x"),
        ("0 + a + b", "a[p] a[q] b[v] b[w]"),
        ("a / x - 1", "a[p] a[q] a[p]:x a[q]:x"),
        ("(a + b + x)^2 - b:x - a:b", "(Intercept) a[q] b[v] b[w] x a[q]:x"),
        ("relevel(b, ref = 'w') + log(X)", "(Intercept) b[u] b[v] log(X)"),
    ],
)
def test_terms_expand_as_in_r(fixed, names):
    assert " ".join(design_of(parse_formula(f"y ~ {fixed} + (1 | g)"), study()).fixed) == names


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a", "no random effect"),
        ("y ~ exec('1') + (1 | g)", r"calls exec\(\)"),
        ("y ~ a + (1 | g", 'ends before "\\)"'),
        ("y ~ y + (1 | g)", "both sides"),
        ("y ~ itme + (1 | g)", 'Did you mean "item"'),
        ("a ~ x + (1 | g)", "must hold numbers"),
        ("x ~ log(y) + (1 | g)", "not a finite number"),
        ("y ~ factor(x) + (1 | g)", "more than 100 coefficients"),
        ("y ~ relevel(a, z) + (1 | g)", "no level of a"),
        ("y ~ " + "(" * 400, "too many brackets"),
    ],
)
def test_a_wrong_formula_is_refused_with_its_cause(formula, message):
    with pytest.raises(InputError, match=message):
        coefficients(formula, study(), "g")


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"abxg01+-*:/^2()|~`'", "||", "log(", "factor(", "(1|g)", "+a", "*b"]), max_size=9))
def test_any_text_is_read_or_refused(tokens):
    with contextlib.suppress(InputError):
        design = design_of(parse_formula(f"y ~ (1 | g) + {' '.join(tokens)}"), study(people=2))
        assert np.isfinite(design.fixed.to_numpy()).all()


@given(st.text(min_size=1))
def test_any_name_can_be_quoted(name):
    assert parse_formula(f"`the outcome` ~ {quoted(name)} + (1 | `the person`)").columns[1] == name


def test_names_and_labels_change_no_number():
    rows, names = study(), {"y": "Hit?", "a": "a + (b | `c`)", "g": "1", "item": "mot clé"}
    odd = rows.replace({"a": {"p": "a:b ~", "q": "z]"}}).rename(columns=names)
    plain = factorial_model(rows, "y", ["a"], "g", "item")
    assert plain["formula"][0] == "y ~ a + (1 + a | g) + (1 | item)"
    assert_allclose(factorial_model(odd, "Hit?", [names["a"]], "1", "mot clé")["p"], plain["p"])


def test_an_empty_cell_loses_only_its_own_coefficient():
    found = factorial_model(study().query("a != 'q' or b != 'w'"), "y", ["a", "b"], "g")
    assert found["term"].tolist() == ["(Intercept)", "a[q]", "b[v]", "b[w]", "a[q]:b[v]"]
    assert (found["ci_low"] < found["ci_high"]).all()


def test_uncorrelated_logistic_effects_fit_between_the_models_around_them():
    fits = [coefficients(f"y ~ x + ({random} g)", study(3), "g") for random in ("x |", "x ||", "1 |")]
    assert (np.diff([fit["criterion"][0] for fit in fits]) > -1e-4).all()


def test_a_factor_of_items_is_tested_against_the_items_too():
    rows = study(people=30)
    ease = np.random.default_rng(1).uniform(0.05, 0.95, 24)[rows["item"]]
    rows = rows.assign(y=np.random.default_rng(2).binomial(1, ease), kind=rows["item"] % 2)
    found = factorial_model(rows, "y", ["kind"], "g", "item").iloc[1]
    assert found["se_t"] == pytest.approx(found["se"], rel=0.1)
    assert found["df"] < 30
