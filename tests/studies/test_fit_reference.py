"""The data of Chen et al. (2025), against the authors' stored fits, an independent search, and lme4 2.0.6."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from episodica import run_fit
from episodica.associates import MODELS, Learner, encode, read_trials
from episodica.associates.trials import by_person, with_whole_numbers
from episodica.studies.fit.effects import fit_analysis, plan
from episodica.studies.fit.settings import FitSettings

LABELS = {"experiment": "str", "model": "str"}


@pytest.fixture(scope="module")
def folder(shared):
    return shared("data/testing-effect")


@pytest.fixture(scope="module")
def reference(folder):
    return lambda name: pd.read_csv(folder / f"{name}.csv", dtype=LABELS)


@pytest.fixture(scope="module")
def results(folder):
    return run_fit(sorted(folder.glob("exp?_trials.csv")), preset="chen2025", scheduler="inline")


@pytest.fixture(scope="module")
def people(results):
    return {name: encode(rows) for (experiment, name), rows in by_person(results["trials"]) if experiment != "3"}


def test_the_samples_and_reasons_are_the_papers(results, reference):
    ours = results["participants"]
    assert ours.groupby("experiment")["included"].sum().tolist() == [66, 61, 42]
    theirs = reference("participants").set_index("participant").loc[ours["participant"]]
    assert ours["exclusion_reason"].fillna("").tolist() == theirs["exclusion_reason"].fillna("").tolist()


def test_an_overrides_file_gives_the_same_sample(folder, tmp_path):
    (tmp_path / "o.csv").write_text("participant,reason\ne2s045,late\ne2s032,\ne2s075,\ne2s049,\ne2s069,\n")
    assert read_trials(folder / "exp2_trials.csv", overrides=tmp_path / "o.csv").participants["included"].sum() == 61


def test_raw_files_give_the_trials_of_the_tables(folder, results, reference):
    raw = read_trials(folder / "raw", preset="chen2025")
    trials = with_whole_numbers(raw.trials).replace({"participant": {"pilot": "e1pilot"}})
    keys = ["participant", "phase", "trial"]
    expected = trials[keys].merge(results["trials"], on=keys)[results["trials"].columns]
    tidy_times = ["response_time", "rating_rt", "feedback_rt"]  # jsPsych's own name for the first is rt
    assert_frame_equal(trials[expected.columns.drop(tidy_times)], expected.drop(columns=tidy_times))
    first = trials["participant"] == "e1s001"
    assert_allclose(trials.loc[first, "rt"].astype(float), expected.loc[first, "response_time"].astype(float), atol=1)
    theirs = reference("participants").query("raw_included == 1").set_index("participant")
    assert len(trials) == theirs["n_trials"].sum()
    ours = raw.participants.replace({"participant": {"pilot": "e1pilot"}}).set_index("participant")
    assert ours["exclusion_reason"].fillna("").to_dict() == theirs["exclusion_reason"].fillna("").to_dict()

    times = ["rt", "rating_rt", "feedback_rt"]
    first = trials[trials["participant"] == "e1s001"]
    assert_allclose(
        first[times].astype(float), reference("exp1_trials").query("participant == 'e1s001'")[times], atol=1
    )


def test_screening_answers_exclude_without_the_preset(folder):
    reasons = read_trials(folder / "raw" / "exp2").participants.set_index("participant")["exclusion_reason"]
    assert reasons[["e2s011", "e2s032"]].eq("knew_swahili").all()
    assert reasons[["e2s019", "e2s049"]].eq("previous_participant").all()


def test_the_authors_log_likelihoods(people, reference):
    fits = reference("reference/authors_fits")
    ours = [Learner(MODELS[row["model"]], people[row["participant"]]).loglik(row) for row in fits.to_dict("records")]
    assert len(ours) == 1520
    assert_allclose(ours, fits["loglik"], rtol=0, atol=1e-8)


def test_every_optimum_is_reached(people, reference):
    best = reference("reference/best_fits")
    ours = [Learner(MODELS[row.model], people[row.participant]).fit().loglik for row in best.itertuples()]
    assert len(ours) == 1976
    assert_allclose(ours, best["loglik"], rtol=0, atol=0.01)


def test_the_published_mixed_models_match_lme4(results, reference):
    models = reference("reference/lme4_models").query("role == 'paper'")
    theirs = reference("reference/lme4_fixed_effects").merge(models, on="model_id")
    ours = theirs[["model_id", "term"]].merge(results["mixed_models"], how="left")
    assert ours["model_id"].nunique() == 17
    assert ours["formula"].tolist() == theirs["formula"].tolist()
    for column in ("estimate", "std_estimate", "r2_marginal", "n_obs", "n_participants"):
        assert_allclose(ours[column].astype(float), theirs[column], rtol=0, atol=1e-4)
    slopes = theirs["term"] != "(Intercept)"
    assert_allclose(ours["chisq"][slopes], theirs["chisq"][slopes], rtol=0, atol=0.05)
    # An intercept's chi-square is in the hundreds, where lme4's own stopping rule shows.
    assert_allclose(ours["chisq"][~slopes], theirs["chisq"][~slopes], rtol=2e-4)
    assert (ours["criterion"] < theirs["criterion_tight"] + 1e-4).all()
    omnibus = results["mixed_models"].set_index("model_id").loc["all_feedback_x_test_lrt", "chisq"]
    assert omnibus == pytest.approx(71.674, abs=0.005)


def test_default_and_full_mixed_models_match_lme4(results, reference):
    planned = {
        one.model_id: (one, rows)
        for one, rows in plan(
            results["items"].astype({"all_correct": float, "feedback": float}).assign(included=True),
            FitSettings(full=True),
        )
    }
    assert "e3_main_items" not in planned  # only Experiment 3 was counterbalanced
    theirs = reference("reference/lme4_fixed_effects").set_index(["model_id", "term"])
    criteria = reference("reference/lme4_models").set_index("model_id")["criterion"]
    for name in ("e1_test_only_items", "e2_main_items", "e1_main_binary", "e2_main_binary", "e3_main_binary"):
        ours = fit_analysis(*planned[name]).set_index("term")
        # lme4 warned on its logistic fits, and stopped a little short of the optimum that we reach.
        assert_allclose(ours["estimate"], theirs.loc[name, "estimate"][ours.index], atol=2e-3)
        assert_allclose(ours["chisq"], theirs.loc[name, "chisq"][ours.index], rtol=0.015 if "binary" in name else 1e-3)
        assert -0.01 < ours["criterion"].iloc[0] - criteria[name] < 1e-4


def test_group_summaries(results, reference):
    def paired(ours, theirs, keys, count):
        joined = theirs.merge(ours, on=keys, suffixes=("", "_ours"))
        assert len(joined) == count
        return joined

    theirs = reference("reference/model_comparison").query("fits == 'best'")
    both = paired(results["comparison"], theirs, ["experiment", "model_set", "model"], 34)
    assert_allclose(both[["mean_waic", "summed_aic"]], both[["mean_waic_ours", "summed_aic_ours"]], atol=1e-3)

    theirs = reference("reference/model_testing_effect").query("fits == 'best'")
    both = paired(results["predictive_checks"], theirs, ["experiment", "model"], 20)
    assert_allclose(both["predicted"], both["mean"], atol=1e-3)

    means, cell = results["cell_means"].rename(columns={"source": "model"}), ["experiment", "cell", "confidence"]
    theirs = reference("reference/human_cell_means").query("filter == 'phase2_incorrect'")
    both = paired(means.query("model == 'observed'"), theirs, cell, 33)
    assert_allclose(both[["mean", "se", "n_items"]], both[["mean_ours", "se_ours", "n_items_ours"]], atol=1e-6)
    theirs = reference("reference/model_cell_means").query("model == '7' and fits == 'authors'")
    both = theirs.merge(means, on=[*cell, "model", "quantity"])
    assert len(both) >= 22
    assert_allclose(both["mean_x"], both["mean_y"], atol=0.005)

    assert_allclose(results["anova"].query("model_set == '1-7'")["F"], [47.696, 90.384], atol=0.002)
    rates = results["learning_rates"].query("items == 'same' and model in ['4', '5']")
    assert_allclose(rates["chisq"], [0.332, 17.911, 0.985, 8.380], atol=0.002)
    assert "Model 7 predicts a reversed testing effect" in results.summary
