import numpy as np
import pytest
from scipy import optimize

from episodica import InputError
from episodica.associates import MODELS, Learner, Model, encode, prepare_trials
from episodica.associates.trials import by_person
from episodica.studies.synth_associates.work import SynthAssociatesSettings, synthesize


def people(**settings):
    trials, _ = synthesize(SynthAssociatesSettings(**settings))
    return [encode(rows) for _, rows in by_person(prepare_trials(trials))]


@pytest.fixture(scope="module")
def person():
    return people(subjects=1, parameters={"b": (5, 10)}, seed=11)[0]


def global_optimum(learner, **fixed):
    names = [name for name in learner.model.free if name not in fixed]
    picks = learner.person.picks()
    found = optimize.differential_evolution(
        lambda x: -learner.loglik(dict(zip(names, x, strict=True)) | fixed, picks),
        [learner.model.parameters[name] for name in names],
        rng=0,
        tol=1e-6,
    )
    return -found.fun


@pytest.mark.parametrize("name", ["1", "5", "7", "10", "7s"])
def test_no_other_optimiser_does_better(name):
    for one in people(subjects=2, model="7", parameters={"b": (0, 1.5)}, seed=12):
        learner = Learner(MODELS[name], one)
        fit = learner.fit()
        assert fit.converged
        assert fit.loglik == pytest.approx(learner.loglik(fit.parameters), abs=1e-9)
        assert fit.loglik > global_optimum(learner) - 1e-4


def test_people_who_guess_do_not_trap_the_search_at_k_zero():
    for one in people(subjects=12, parameters={"k": (0, 0)}, seed=13):
        learner = Learner(MODELS["10p"], one)
        assert learner.fit().loglik > learner.fit(seed=1, effort=4).loglik - 0.005


def test_flags(person):
    fit = Learner(MODELS["5"].replace(bounds={"b": (5, 10)}), person).fit()
    assert fit.flat == fit.at_bound == ("b",)
    assert fit.parameters["beta"] == 1 - fit.parameters["alpha"]
    # In Model 2, k and b together set one probability.
    assert Learner(MODELS["2"], person).fit().flat == ("k", "b")
    assert "k" in Learner(MODELS["5"].replace(bounds={"k": (0, 0.5)}), person).fit().at_bound


def test_interval_ends_lie_where_the_profile_has_dropped(person):
    learner = Learner(MODELS["5"], person)
    fit = learner.fit()
    intervals = learner.intervals(fit)
    assert intervals["b"][1] == 10
    for end in intervals["alpha"]:
        assert fit.loglik - global_optimum(learner, alpha=end) == pytest.approx(1.92, abs=0.2)


def test_cross_validation_scores_each_item_once_and_out_of_sample(person):
    everything = np.ones(len(person.cues), bool)
    guessing = Model(name="guess", update="0", initial=0)
    assert Learner(guessing, person).cross_validate(everything, 5) == pytest.approx(180 * np.log(1 / 4))
    learner = Learner(MODELS["5"], person)
    assert 0 < learner.fit().loglik - learner.cross_validate(everything, 5) < 15


def test_contrasts_are_weighted_sums_of_accuracy(person):
    learner, weights = Learner(MODELS["7"], person), np.random.default_rng(0).normal(size=90)
    expected = weights @ learner.accuracy({"alpha": 0.3, "k": 2, "b": 1})
    assert learner.contrasts(weights, np.array([[0.3, 2, 1]]))[0] == pytest.approx(expected)


def test_a_rule_without_a_likelihood_is_refused(person):
    with pytest.raises(InputError, match="no finite likelihood"):
        Learner(Model(name="mine", update="log(-1 - target)"), person).fit()
