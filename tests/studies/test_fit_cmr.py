"""`fit` and `simulate cmr` on free recall."""

import numpy as np
import pandas as pd
import pytest

import episodica
from episodica import InputError, load_results, run_fit, run_simulate_cmr
from episodica.recall.cmr.model import CMR
from episodica.recall.cmr.parameters import B_ENC, B_REC, X2
from episodica.recall.cmr.slopes import shuffle_p, shuffled
from episodica.recall.lists import make_lists
from episodica.studies.free_recall import claims

RATES = {"B_enc": 0.7, "B_rec": 0.5, "B_start": 0.3, "B_retention": 0.99, "Lfc": 0.3, "Lcf": 0.5}
TRUTH = RATES | {"P1": 0.3, "P2": 0.5, "X1": 0.02, "X2": 0.4}
INLINE = {"scheduler": "inline"}


@pytest.fixture(scope="module")
def table():
    """Three people's synthetic recall, with a signal on each row and a condition for each list."""
    rng = np.random.default_rng(0)
    lists = pd.concat(make_lists(12, rng).assign(subject=name, trial_type="study") for name in "abc")
    rows = run_simulate_cmr(lists.reset_index(drop=True), fixed=TRUTH, **INLINE)["recall"].drop(columns="session")
    return rows.assign(z=rng.normal(5, 3, len(rows)), stim=np.where(rows["list"] % 2, "on", "off"))


def logliks(data, **settings):
    fixed = TRUTH | settings.pop("fixed", {})
    return run_fit(data, models="cmr-temporal", fixed=fixed, **settings, **INLINE)["fits"]["loglik"].to_numpy()


def test_the_command_fits_free_recall_and_says_so(cli, table):
    table[table["subject"] == "a"].rename(columns={"item": "Noun"}).to_csv("lab.csv", index=False)
    done = cli("fit", "lab.csv", "--columns", "item=Noun", "--out", "out", "--scheduler", "inline")
    assert done.status == 0 and done.out.startswith("Read as free recall: 1 subject, 12 lists")
    results = load_results("out")
    fits = results["fits"].set_index("model")
    assert fits["n_params"].to_dict() == {"cmr-baseline": 4, "cmr-temporal": 10, "cmr-category": 13}
    assert (fits["loglik"].diff().dropna() > -1e-3).all()
    assert set(results["lag_crp"]["source"]) == {"observed", *fits.index}
    assert "not identified" in (results.out / "report.html").read_text("utf-8")

    again = cli("simulate", "cmr", "lab.csv", "--columns", "item=Noun", "--fits", "out", "--passes", 50, "--out", "sim")
    assert fits["aic"].idxmin() in again.out and "synthetic or simulated" in again.out
    scored = episodica.run_recall("sim", permutations=2, **INLINE)["subjects"].iloc[0]
    assert (scored["n_lists"], scored["n_intrusions"]) == (600, 0)
    assert scored["recall_rate"] == pytest.approx(
        results["clustering"].set_index("source")["recall_rate"]["observed"], abs=0.03
    )


def test_the_kind_of_data_is_told_from_the_input(tmp_path, table):
    table.to_csv(tmp_path / "lists.csv", index=False)
    episodica.run_synth_associates(subjects=2, out=tmp_path / "pairs", **INLINE)
    pairs = pd.read_csv(tmp_path / "pairs/trials.csv")
    assert claims([tmp_path / "lists.csv"], {}) and claims(table, {}) and claims(None, {"models": "cmr-temporal"})
    assert not any(claims(data, {}) for data in (tmp_path / "pairs", pairs, tmp_path / "absent.csv", None))


@pytest.mark.parametrize("vector", ["typical", "floors", "distracted"])
def test_fixed_parameters_give_cymrs_likelihoods(shared, vector):
    folder, chosen = shared("reference/cmr"), "subject in ['R1004D', 'R1382T']"
    values = pd.read_csv(folder / "parameters.csv", index_col="vector").loc[vector]
    wanted = pd.read_csv(folder / "likelihoods.csv").query(f"vector == @vector and {chosen}")
    data = pd.read_csv(folder / "recall.csv.gz", dtype=str).query(chosen)
    embeddings = shared("data/embeddings/word2vec_googlenews_catfr_en.csv")
    plain = run_fit(data, fixed=values.filter(regex="^(?!v_)").to_dict(), embeddings=embeddings, **INLINE)["fits"]
    follows = {"B_enc": "study_signal", "Lcf": "study_signal", "B_rec": "recall_signal", "X2": "even"}
    fixed = values.drop(["w", "B_enc_f", "B_rec_f", "Dff"]).to_dict()
    moving = run_fit(data, models="cmr-temporal", fixed=fixed, follows=follows, standardise=False, **INLINE)["fits"]
    found = pd.concat([plain.assign(variant=plain["model"].str[4:]), moving.assign(variant="modulated")])
    both = wanted.merge(found, left_on=["subject", "variant"], right_on=["participant", "variant"])
    assert len(both) == 10
    np.testing.assert_allclose(both["loglik"], both["logl"], rtol=0, atol=1e-8)
    assert (both["n_floored_x"] == both["n_floored_y"]).all() and (both["n_events_x"] == both["n_events_y"]).all()


def test_a_joined_signal_is_as_good_as_a_column_whatever_its_units(tmp_path, table):
    moving = {"follows": {"B_rec": "z", "B_enc": "z"}, "fixed": {"v_B_rec": 0.1, "v_B_enc": -0.1}}
    signals = (
        table[["subject", "list", "trial_type", "position"]]
        .assign(Z=1000 * table["z"] + 7)
        .sample(frac=1, random_state=0)
    )
    signals.to_csv(tmp_path / "signals.csv", sep=";", decimal=",", index=False)
    own = logliks(table, **moving)
    np.testing.assert_allclose(
        logliks(table.drop(columns="z"), signals=tmp_path / "signals.csv", **moving), own, atol=1e-8
    )
    assert (abs(own - logliks(table)) > 0.01).all()


def test_a_slope_on_two_labels_is_a_value_for_each(table):
    sloped = logliks(table, follows={"X2": "stim"}, fixed={"v_X2": 0.2})
    fixed = {name: value for name, value in TRUTH.items() if name != "X2"} | {"X2_off": 0.4, "X2_on": 0.6}
    divided = run_fit(table, models="cmr-temporal", vary={"X2": "stim"}, fixed=fixed, **INLINE)["fits"]
    np.testing.assert_allclose(divided["loglik"], sloped, atol=1e-8)


def test_shuffles_keep_each_value_at_its_position(table):
    model = CMR("cmr-temporal", follows={"B_rec": "z", "B_enc": "z", "X2": "odd"})
    lists = model.prepare(table.query("subject == 'a'").assign(odd=lambda rows: rows["list"] % 2)).lists
    for name, index in {"B_rec": B_REC, "B_enc": B_ENC, "X2": X2}.items():
        before, after = lists.signals, shuffled(lists, name, np.random.default_rng(0)).signals
        assert np.flatnonzero((before != after).any(axis=(0, 1))).tolist() == [index]
        np.testing.assert_array_equal(np.sort(before, axis=0), np.sort(after, axis=0))
    assert ((shuffled(lists, "B_rec", np.random.default_rng(1)).signals == 0) == (lists.signals == 0)).all()
    assert shuffle_p(np.r_[-3, np.linspace(-1, 1, 19)]) == 0.05 and shuffle_p(np.zeros(20)) == 1


def test_cross_validation_and_pooling_come_with_the_contract(table):
    results = run_fit(table, models="cmr-baseline", full=True, folds=3, pool=True, **INLINE)
    assert (results["fits"]["cv_loglik"] < results["fits"]["loglik"]).all()
    growth = results["group_means"].set_index("parameter").loc["X2"]
    assert growth["ci_low"] < TRUTH["X2"] < growth["ci_high"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": "cmr-semantic"}, "--embeddings"),
        ({"models": "cmr-temporl"}, 'Did you mean "cmr-temporal"'),
        ({"models": "5"}, "model of free recall"),
        ({"follows": {"B_rek": "z"}}, 'Did you mean "B_rec"'),
        ({"follows": {"B_rec": "theta"}}, 'no column "theta"'),
        ({"follows": {"X2": "z"}}, "changes from word to word"),
        ({"follows": {"B_rec": "z"}, "models": "cmr-baseline"}, "none of the models"),
        ({"fixed": {"Lfc": 1}}, "from 0 to 0.99"),
    ],
)
def test_a_wrong_request_is_named(table, settings, message):
    with pytest.raises(InputError, match=message):
        run_fit(table, **settings, **INLINE)


def test_what_the_data_lack_is_named(table):
    with pytest.raises(InputError, match="needs a column category"):
        run_fit(table.drop(columns="category"), models="cmr-category", **INLINE)
    with pytest.raises(InputError, match="column of the recalls, but none has z"):
        run_fit(table.assign(z=table["z"].where(table["trial_type"] == "study")), follows={"B_rec": "z"}, **INLINE)
    with pytest.raises(InputError, match="cmr-temporal needs P1, P2, X1, X2"):
        run_simulate_cmr(table, fixed=RATES, **INLINE)


def test_recover_takes_the_models_of_free_recall(cli):
    held = [
        part
        for name in ("B_enc", "B_start", "B_retention", "Lfc", "Lcf", "P1", "P2")
        for part in ("--set", f"fixed.{name}={TRUTH[name]}")
    ]
    models = ("--models", "cmr-baseline,cmr-temporal", "--set", "parameters.B_rec=[0.3, 0.9]")
    assert cli("recover", *models, *held, "--lists", 40, "--runs", 6, "--out", "plan", "--workers", 1).status == 0
    plan = load_results("plan")
    assert plan["parameter_recovery"].set_index(["model", "parameter"]).loc[("cmr-temporal", "B_rec"), "r"] > 0.8
    assert (plan["model_recovery"].query("generated_by == best_fit")["share"] > 0.8).all()
