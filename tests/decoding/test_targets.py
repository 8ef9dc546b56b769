"""Any target, decoded from synthetic arrays: against scikit-learn, with planted effects, and under nulls."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from episodica.decoding.auc import count_wins, mean_auc
from episodica.decoding.data import Retrieval, Trials
from episodica.decoding.design import Design
from episodica.decoding.heldout import decode_times
from episodica.decoding.settings import AnalysisSettings
from episodica.decoding.targets import analyse_trials
from episodica.errors import InputError

QUICK = AnalysisSettings(permutations=0)


@pytest.fixture(scope="module")
def planted():
    """The generator whose error rates the manual reports."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/decoding_error_rates.py")))


def blocks(rng, n_sites=6, n_classes=2, n_times=3, n_blocks=4):
    labels = np.concatenate([rng.permutation(24) % n_classes for _ in range(n_blocks)])
    table = pd.DataFrame({"label": np.array(list("abc"))[labels], "block": np.arange(len(labels)) // 24})
    activity = rng.normal(size=(len(labels), n_times, n_sites)) + 0.4 * rng.normal(size=(n_classes, 1, n_sites))[labels]
    return activity * rng.uniform(1, 50, n_sites) + 20, table


@pytest.mark.parametrize(("n_sites", "n_classes"), [(6, 2), (6, 3), (90, 2)], ids=["two", "three", "wide"])
def test_generalisation_is_that_of_scikit_learn(n_sites, n_classes):
    pytest.importorskip("sklearn")
    from sklearn.linear_model import RidgeClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    activity, table = blocks(np.random.default_rng(0), n_sites, n_classes, n_times=2)
    labels, expected = table["label"].to_numpy(str), np.zeros((2, 2))
    for block, trained, tested in np.ndindex(4, 2, 2):
        out = (table["block"] == block).to_numpy()
        model = make_pipeline(StandardScaler(), RidgeClassifier(alpha=3)).fit(activity[~out, trained], labels[~out])
        scores = model.decision_function(activity[out, tested]).reshape(24, -1)
        by_class = zip(model.classes_[-scores.shape[1] :], scores.T, strict=True)
        expected[trained, tested] += np.mean([roc_auc_score(labels[out] == name, own) for name, own in by_class]) / 4
    tables = analyse_trials(Trials(activity, table, [0, 10]), "label", AnalysisSettings(penalty=3, permutations=90))
    assert tables["generalisation"]["auc"].tolist() == pytest.approx(expected.ravel(), abs=2e-3)
    assert tables["timecourse"]["auc"].tolist() == pytest.approx(expected.diagonal(), abs=2e-3)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.booleans()), min_size=2, max_size=12))
def test_the_auc_of_a_number_is_the_share_of_rivals_in_order(trials):
    evidence, values, group = np.array(trials, float).T
    rivals = group[:, None] == group
    outcomes = (np.sign(evidence[:, None] - evidence)[rivals & (values[:, None] > values)] + 1) / 2
    auc = mean_auc(*count_wins(evidence.reshape(-1, 1, 1, 1), values[None], rivals))[0, 0]
    assert auc == pytest.approx(outcomes.mean()) if len(outcomes) else np.isnan(auc)


def test_nothing_is_learned_from_held_out_trials():
    activity, table = blocks(np.random.default_rng(1))
    table["position"], settings = np.arange(96) % 8, QUICK.replace(controls=("position",))
    changed, relabelled = activity.copy(), table.copy()
    changed[0] *= 1000
    relabelled.loc[:23, "label"] = table["label"][:24].to_numpy()[::-1]
    before, after = (
        analyse_trials(Trials(*given, [0, 1, 2]), "label", settings)["evidence"]["evidence_all"]
        for given in [(activity, table), (changed, relabelled)]
    )
    assert after[1:24].tolist() == pytest.approx(before[1:24].tolist(), abs=1e-5)
    assert not np.allclose(after[24:], before[24:], atol=0.01)


@pytest.mark.parametrize("grouped", [True, False], ids=["by block", "by default"])
def test_drift_does_not_decode_a_label_that_comes_in_runs(grouped):
    rng, found = np.random.default_rng(2), []
    for _ in range(12):
        table = pd.DataFrame({"label": np.repeat(rng.permutation(20) % 2, 10), "block": np.arange(200) // 10})
        trials = Trials(rng.normal(size=(200, 1, 30)).cumsum(axis=0), table if grouped else table[["label"]], [0])
        found.append(analyse_trials(trials, "label", AnalysisSettings(permutations=39))["encoding"].iloc[0])
    assert np.mean([row["auc"] for row in found]) < 0.56
    assert sum(row["p_permutation"] <= 0.05 for row in found) <= 2


def test_a_label_of_whole_blocks_is_found():
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"label": np.repeat(np.arange(20) % 2, 10), "block": np.arange(200) // 10})
    activity = rng.normal(size=(200, 1, 8)) + table[["label"]].to_numpy()[:, None]
    tables = analyse_trials(Trials(activity, table, [0]), "label")
    assert tables["encoding"].loc[0, "auc"] > 0.9
    assert tables["encoding"].loc[0, "p_permutation"] < 0.02
    assert tables["design"].loc[0, "compared_within"] == "fold"


def test_one_region_among_many_survives_the_correction():
    rng = np.random.default_rng(13)
    activity, table = rng.normal(size=(200, 1, 20)), pd.DataFrame({"label": rng.integers(2, size=200)})
    activity[:, 0, 3] += table["label"]
    regions = {f"site {site}": [site] for site in range(20)}
    found = analyse_trials(Trials(activity, table, [0]), "label", regions=regions)["encoding"]
    assert found.loc[found["p_corrected"] < 0.05, "network"].tolist() == ["site 3"]
    assert (found["p_corrected"] >= found["p_permutation"]).all()


def test_a_control_that_differs_between_drifting_groups_leaves_no_bias():
    rng, found = np.random.default_rng(14), []
    for _ in range(10):
        table = pd.DataFrame({"block": np.arange(90) // 3, "speed": rng.integers(8, size=90)})
        table["rating"] = table["speed"] + rng.normal(size=90)
        trials = Trials(rng.normal(size=(90, 1, 40)) + rng.normal(size=(30, 1, 40))[table["block"]], table, [0])
        found.append(analyse_trials(trials, "rating", QUICK.replace(controls=("speed",)))["encoding"]["auc"][0])
    assert np.mean(found) == pytest.approx(0.5, abs=0.05)


def test_a_position_signal_is_not_subsequent_memory(planted):
    rng = np.random.default_rng(4)
    study, _ = planted.person(rng, planted.behaviour(rng, 60), position=2)
    controlled, plain = (
        analyse_trials(study, "recalled", QUICK.replace(controls=controls))["encoding"].iloc[0]
        for controls in (None, ())
    )
    assert plain["auc"] > 0.65
    assert controlled["auc"] == pytest.approx(0.5, abs=0.06)
    assert (controlled["model"], controlled["folds"]) == ("recalled", "list")


def test_permuted_labels_keep_their_relation_to_the_controls():
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"list": np.arange(120) // 6, "position": np.arange(120) % 6})
    table["recalled"] = rng.random(120) < np.linspace(0.9, 0.1, 6)[table["position"]]
    values = Design.of(table, "recalled", None, AnalysisSettings(permutations=20), rng).values
    assert (values.reshape(21, 20, 6).sum(axis=1) == table.groupby("position")["recalled"].sum().to_numpy()).all()
    assert (values[1:] != values[0]).any(axis=1).all()


@pytest.mark.parametrize("target", ["recalled", "position"])
def test_about_one_null_in_twenty_is_rejected(planted, target):
    rng, p = np.random.default_rng(6), []
    words = planted.behaviour(rng, 12)[0]
    for _ in range(150):
        signal = rng.normal(size=(1, len(words), 6)) + 0.1 * rng.normal(size=(len(words), 6)).cumsum(axis=0)
        signal += (target == "recalled") * np.outer(np.log(words["position"]), rng.normal(size=6))
        design = Design.of(words, target, None, AnalysisSettings(permutations=19, folds=3), rng)
        auc = decode_times(signal.astype(np.float32), design).auc[:, 0]
        p.append(np.mean(auc >= auc[0]))
    assert 2 <= np.sum(np.array(p) <= 0.05) <= 15  # 99% of such counts


def test_every_planted_effect_is_found_when_it_happens(planted):
    p, tables = planted.p_values(1000, planted.noise, True)
    assert {name: value for name, value in p.items() if value > 0.05 and "preset" not in name} == {}
    for name in ("category at study", "category at recall"):
        for _, matrix in tables[name]["generalisation"].query("phase != 'retrieval'").groupby("phase"):
            during = matrix["train_ms"].isin([200, 300]) & matrix["test_ms"].isin([200, 300])
            assert matrix["auc"][during].min() > 0.55
            assert matrix["auc"][~during].mean() == pytest.approx(0.5, abs=0.05)
    lags = tables["category at recall"]["similarity_lags"].set_index("lag")["similarity"]
    assert lags.idxmax() == 0


def test_many_recalls_can_train_a_decoder_of_their_own(planted):
    rng = np.random.default_rng(12)
    study, retrieval = planted.person(rng, planted.behaviour(rng, 100), category=0.5, reinstated=1)
    course = analyse_trials(study, "category", QUICK, retrieval=retrieval)["timecourse"].query("phase == 'retrieval'")
    assert course.loc[course["auc"] > 0.6, "time_ms"].tolist() == [200, 300]


def test_an_echo_and_drift_are_not_reinstatement(planted):
    rng = np.random.default_rng(7)
    study, retrieval = planted.person(rng, planted.behaviour(rng, 100), position=1, category=1, item=0.5)

    def mean_auc_by_phase(target, retrieval):
        tables = analyse_trials(study, target, QUICK, retrieval=retrieval)
        return tables["timecourse"].query("time_ms in [200, 300]").groupby("phase")["auc"].mean(), tables["similarity"]

    for target in ("category", "position"):
        auc, alike = mean_auc_by_phase(target, retrieval)
        assert auc["study"] > 0.6
        assert auc["study_to_retrieval"] == pytest.approx(0.5, abs=0.05)
        assert auc["retrieval"] == pytest.approx(0.5, abs=0.08)
    assert abs(alike.loc[0, "difference"]) < 0.03 < alike.loc[0, "same"] - alike.loc[0, "other"]
    assert mean_auc_by_phase("category", Retrieval(retrieval.trials, cued=True))[0]["study_to_retrieval"] > 0.58


def test_nearness_in_time_is_not_similarity():
    """The last items are recalled first, and activity drifts, so each is most like its own recall."""
    rng = np.random.default_rng(8)
    words = pd.DataFrame({"list": np.arange(480) // 8, "position": np.arange(480) % 8, "item": np.arange(480)})
    words["time_s"] = 60 * words["list"] + 2 * words["position"]
    recalls = words[rng.random(480) < (words["position"] / 8) ** 2][::-1].sort_values("list", kind="stable")
    recalls = recalls.assign(time_s=60 * recalls["list"] + 16 + 2 * recalls.groupby("list").cumcount())
    walk = lfilter([1], [1, -0.9], rng.normal(size=(3700, 1, 40)), axis=0)
    study, test = (Trials(walk[own["time_s"]], own, [0]) for own in (words, recalls))
    found = analyse_trials(study, "position", QUICK, retrieval=Retrieval(test))["similarity"].iloc[0]
    assert found["same"] - found["other"] > 0.15
    assert abs(found["difference"]) < 0.04


def test_a_pattern_marks_the_signal_and_not_the_site_that_cancels_its_noise():
    rng = np.random.default_rng(9)
    label, noise = rng.integers(2, size=600), rng.normal(size=(600, 2))
    activity = np.column_stack([label + noise[:, 0], noise[:, 0] + 0.1 * noise[:, 1], np.ones(600)])[:, None]
    tables = analyse_trials(Trials(activity, pd.DataFrame({"label": label}), [0]), "label", QUICK)
    assert tables["encoding"].loc[0, "auc"] > 0.99
    assert tables["patterns"]["pattern"].tolist() == pytest.approx([0.5 / 1.25**0.5, 0, 0], abs=0.1)


def test_labels_as_people_type_them_give_the_same_result_and_gaps_are_counted():
    activity, table = blocks(np.random.default_rng(10))
    typed = table.rename(columns=str.title).assign(
        Label=table["label"].where(table.index % 3 > 0, table["label"].str.upper() + " ")
    )
    typed.loc[[5, 50], "Label"] = [None, "n/a"]
    messy = analyse_trials(Trials(activity, typed, [0, 1, 2]), "label", QUICK)
    clean = analyse_trials(Trials(activity, table, [0, 1, 2]).only(~table.index.isin([5, 50])), "label", QUICK)
    assert messy["timecourse"]["auc"].equals(clean["timecourse"]["auc"])
    assert messy["left_out"].to_numpy().tolist() == [["trials", 2, 'no value of "Label"']]
    assert {6, 51}.isdisjoint(messy["evidence"]["trial"])


@pytest.mark.parametrize(
    ("target", "groups", "message"),
    [
        ("lable", None, 'Did you mean "label"'),
        ("same", None, "nothing to decode"),
        ("label", "same", "none can be held out"),
        ("label", "label", "needs at least two groups"),
        ("name", None, "96 classes in 96 trials"),
    ],
)
def test_a_target_that_cannot_be_decoded_is_refused(target, groups, message):
    activity, table = blocks(np.random.default_rng(11))
    table = table.assign(same=1, name=[f"w{number}" for number in range(96)])
    with pytest.raises(InputError, match=message):
        analyse_trials(Trials(activity, table, [0, 1, 2]), target, groups=groups)
