import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

from episodica import run_recall, run_simulate_recall, run_synth_recall
from episodica.recall.lists import LAYOUTS
from episodica.runs import load_results

QUICK = {"scheduler": "inline", "runs": 1, "lists": 4, "scoring.permutations": 50}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    people = run_synth_recall(subjects=3, sessions=1, scheduler="inline")["recall"]
    out = tmp_path_factory.mktemp("simulated")
    cheap = {"models.permutations": 2, "models.draws": 10, "group.tfce_permutations": 50}
    return run_simulate_recall(people, runs=4, damage=1, layers="ECout", seed=5, out=out, scheduler="inline", **cheap)


def means(results, column):
    return results["subjects"].groupby("condition")[column].mean()


def test_lists_are_laid_out_as_in_the_task(results):
    study = results["recall"].query("trial_type == 'study'")
    assert not study.duplicated(["subject", "item"]).any()
    for _, words in study.groupby(["subject", "list"]):
        blocks = "".join("ABC"[code] for code in pd.factorize(words["category"])[0])
        assert blocks[::2] == blocks[1::2]
        assert blocks[::2] in LAYOUTS


def test_the_intact_network_recalls_and_clusters_like_people(results):
    intact = results["subjects"].query("condition == 'intact'")
    assert intact["recall_rate"].between(0.2, 0.5).all()
    assert (intact[["temporal_z", "category_z"]].mean() > 2).all()


@pytest.mark.parametrize(("folder", "condition"), [(".", "intact"), ("lesions/semantic-100", "semantic-100")])
def test_recall_reads_the_file_and_scores_it_alike(results, folder, condition):
    scored = run_recall(results.out / folder / "recall.csv", scheduler="inline")
    own = results["subjects"][results["subjects"]["condition"] == condition].reset_index(drop=True)
    assert scored["exclusions"].empty
    shared = scored["subjects"].drop(columns=["category_crp", "first_response_time", "mean_irt"])  # `recall`'s own
    assert_frame_equal(shared, own[shared.columns])


def test_each_lesion_removes_its_own_clustering(results):
    temporal, category = means(results, "temporal_z"), means(results, "category_z")
    assert abs(temporal["context-100"]) < 1.5 < 3 < temporal["semantic-100"]
    assert abs(category["semantic-100"]) < 1.5 < 3 < category["context-100"]


def test_each_lesion_removes_its_own_decoding(results):
    decoding = results["decoding"].query("folds == 'list' and phase != 'switch'")
    gain = (decoding["auc"] - decoding["baseline"]).groupby([decoding[key] for key in ("model", "condition", "phase")])
    gain = gain.mean()
    assert (gain["content", "intact"] > 0.2).all()
    assert gain["context", "intact", "study"] > 0.04
    assert gain["context", "intact", "recall"] > 0.02  # 0.040 in 20 subjects, with a standard error of 0.009 in these 4
    assert (gain["content", "semantic-100"].abs() < 0.04).all()
    assert (gain["context", "context-100"].abs() < 0.04).all()
    assert (gain["context", "context-100"] < gain["context", "intact"]).all()


def test_folds_over_words_mistake_drift_for_category(results):
    auc = results["encoding"].query("condition == 'semantic-100' and model == 'content'").groupby("folds")["auc"].mean()
    assert auc["word"] > 0.6 > 0.54 > auc["list"]


def test_lesion_effects_are_paired_t_tests(results):
    rates = (
        results["subjects"].pivot(index="subject", columns="condition", values="recall_rate").filter(like="sim", axis=0)
    )
    effects = results["lesions"].query("measure == 'recall_rate'")
    assert len(effects) == 3
    for row in effects.itertuples():
        expected = stats.ttest_rel(rates[row.condition], rates[row.versus])
        assert (row.t, row.p, row.n) == pytest.approx((expected.statistic, expected.pvalue, 4))
        assert row.effect == pytest.approx(row.value - row.reference)


def test_the_report_shows_people_and_every_figure(results):
    assert list(results["subjects"]["condition"].unique()) == ["intact", "context-100", "semantic-100", "people"]
    assert "people" in (results.out / "figures" / "curves.svg").read_text()
    assert len(list((results.out / "figures").glob("*.svg"))) == 6
    assert "come apart in clustering" in results.summary
    assert list(load_results(results.out)) == list(results)


def test_a_subject_depends_on_neither_lesions_nor_recording_nor_other_runs(results):
    alone = run_simulate_recall(runs=1, lesions="none", layers="none", seed=5, scheduler="inline")
    assert_frame_equal(alone["recall"], results["recall"].query("subject == 'sim01'"))
    assert not {"lesions", "decoding"} & set(alone)


def test_a_network_that_says_nothing_is_still_decoded_at_study():
    silent = run_simulate_recall(**QUICK, **{"circuit.threshold": 1, "models.permutations": 0}, damage=1, layers="CA1")
    assert (silent["subjects"]["recall_rate"] == 0).all()
    assert set(silent["decoding"]["phase"]) == {"study"}
    assert set(silent["exclusions"]["reason"]) == {"fewer than 10 correct recalls", "fewer than 10 switches"}
    assert "0.0%" in silent.report_files["report.html"]


def test_own_words():
    words = {
        name: [f"{name}{number}" for number in range(size)] for name, size in zip("abcd", (4, 6, 8, 9), strict=True)
    }
    own = run_simulate_recall(**QUICK, words=words, lesions="none", **{"models.permutations": 1})
    study = own["recall"].query("trial_type == 'study'")
    assert np.all(study["item"].str[0] == study["category"])
    assert own["subjects"]["recall_rate"].item() > 0.1
    assert own["encoding"].query("model == 'content'")["n_classes"].eq(4).all()


def test_the_command_resumes_with_more_runs(cli, tmp_path):
    arguments = ["simulate", "recall", "--lists", 2, "--layers", "none", "--lesions", "context", "--damage", 0.3]
    for runs in (1, 2):
        done = cli(*arguments, "--runs", runs, "--out", "o", "--scheduler", "inline")
        assert done.status == 0, done.err
    assert load_results(tmp_path / "o").reused >= 1
    assert (tmp_path / "o" / "lesions" / "context-30" / "recall.csv").is_file()
    assert cli("recall", "o", "--out", "scored", "--scheduler", "inline").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--layers", "CA4"], "CA3"),
        (["--layers", "CA3,CA3"], "twice"),
        (["--lesions", "semantik"], "semantic"),
        (["--damage", "50"], "damage"),
        (["--lists", "3"], "at least 4"),
        (["--runs", "100000"], "limit"),
        (["--set", "electrodes.sites=100"], "too few"),
        (["--set", "electrodes.sites=2"], "sites_per_draw"),
        (["--set", "electrodes.bin_ms=80"], "75 ms"),
        (["--set", "words.a=['x','y','z','X']"], "twice"),
        (["--set", "words.a=['w','x','y','z']"], "3 categories"),
        (["--set", "circuit.changes.CA9.off=true"], "CA9"),
        (["nowhere.csv"], "nowhere.csv"),
    ],
)
def test_mistakes_are_named(cli, tmp_path, arguments, message):
    done = cli("simulate", "recall", *arguments, "--out", "o")
    assert (done.status, message in done.err) == (2, True), done.err
    assert not (tmp_path / "o").exists()


def test_layers_go_through_the_analyses_of_a_target(unillustrated):
    results = run_simulate_recall(
        runs=2, lists=6, lesions=[], layers=["CA3"], target="recalled", scheduler="inline", models={"permutations": 0}
    )
    assert (
        results["target_encoding"][["network", "model", "folds"]].to_numpy().tolist()
        == [["CA3", "recalled", "list"]] * 2
    )
    assert len(results["target_evidence"]) == 2 * 6 * 12
    assert (results["target_similarity"]["difference"] > 0.3).all()
    assert {"figures/patterns.svg", "figures/similarity.svg"} <= set(results.report_files)
