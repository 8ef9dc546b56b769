"""Fixing, freeing and fitting a group, for a model that knows nothing of them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from episodica import InputError, fitting
from episodica.fitting.settings import FittingSettings
from episodica.runs import Run

from .test_estimates import SAMPLE, Normal

PEOPLE = {name: pd.DataFrame({"y": SAMPLE + shift}) for name, shift in [("a", 0), ("b", 1)]}
UNIT_SD = fitting.Parameter(0.1, 4, held=1)


def fitted(models, people=PEOPLE, folds=0, intervals=False, **given):
    settings = FittingSettings(**given)
    with Run("test", settings, scheduler="inline") as run:
        return fitting.fit_people(run, models, people, settings, folds=folds, intervals=intervals, seconds=0)


def test_with_everything_fixed_the_fit_is_the_likelihood():
    tables = fitted([Normal()], folds=5, intervals=True, fixed={"mean": 0.5, "sd": 2})
    expected = [stats.norm.logpdf(table["y"], 0.5, 2).sum() for table in PEOPLE.values()]
    assert np.allclose(tables["fits"][["loglik", "cv_loglik"]].T, expected, rtol=0, atol=1e-10)
    assert list(tables["fits"]["n_params"]) == [0, 0]
    assert tables["intervals"].empty


def test_a_held_parameter_can_be_moved_or_freed_but_a_defined_one_stays():
    models = [Normal("held", sd=UNIT_SD), Normal("defined", sd=(1, 1))]
    for given, expected in [({}, 1), ({"fixed": {"sd": 3}}, 3), ({"free": "sd"}, SAMPLE.std())]:
        assert list(fitted(models, **given)["fits"]["sd"]) == pytest.approx([expected, 1] * 2, abs=1e-4)
    assert models[0].free == ["mean"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fixed": {"meen": 1}}, 'Did you mean "mean"'),
        ({"fixed": {"mean": 6}}, "fixed.mean: should lie from -5 to 5"),
        ({"fixed": {"mean": 1}, "free": "mean"}, "Choose one"),
        ({"fixed": {"sd": 2}}, "define sd as 1"),
        ({"free": "sd"}, "define sd as 1"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        fitted([Normal(sd=(1, 1))], **given)
