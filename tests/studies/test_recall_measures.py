"""Typed answers and the standard measures, against the references in shared/ and counts made by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from episodica import InputError, run_recall
from episodica.decoding.embeddings import Embedding
from episodica.recall import semantic
from episodica.recall.clustering import factors, sequences
from episodica.recall.scoring import score
from episodica.recall.settings import ScoringSettings
from episodica.recall.synthetic import Rememberer, simulate_session

QUICK = {"permutations": 2, "scheduler": "inline"}


def table(*lists):
    rows = [
        ("s", number, kind, position, item)
        for number, both in enumerate(lists, start=1)
        for kind, items in zip(["study", "recall"], both, strict=True)
        for position, item in enumerate(items.split(), start=1)
    ]
    return pd.DataFrame(rows, columns=["subject", "list", "trial_type", "position", "item"])


def counts(curve, *by):
    return curve[[*by, "actual", "possible"]].to_numpy().tolist()


def test_semantic_factor_category_crp_and_response_times_match_psifr_and_pybeh(shared):
    reference = shared("reference/behaviour")
    theirs = pd.read_csv(reference / "catfr_semantic.csv", index_col="subject")
    vectors = shared("data/embeddings/word2vec_googlenews_catfr_en.csv")
    results = run_recall(shared("data/catfr"), subjects=list(theirs.index), embeddings=vectors, **QUICK)
    ours = results["subjects"].set_index("subject").loc[theirs.index]
    assert_allclose(ours[["semantic_factor", "category_crp"]], theirs[["semantic_rank", "category_crp"]], 0, 1e-8)
    for name in ("irt_by_lag", "irt_by_output"):
        expected = pd.read_csv(reference / f"catfr_{name}.csv")
        pd.testing.assert_frame_equal(results[name], expected, check_dtype=False, rtol=0, atol=1e-8)


def test_typed_free_recall_agrees_with_its_author(shared):
    theirs = pd.read_csv(shared("data/typed/reference/free_recall_scores.csv"), dtype={"subject": str})
    exact, typed = (
        theirs.merge(
            run_recall(shared("data/typed/free_recall.csv"), typed=credit, **QUICK)["recalls"],
            on=["subject", "list", "position"],
            how="left",
        )["outcome"]
        == "correct"
        for credit in (False, True)
    )
    author = theirs["author_correct"] == 1
    assert (typed == author).mean() >= 0.989
    assert typed[author & ~exact].mean() >= 0.9


def test_misspellings_are_listed_then_credited_then_overruled(cli, tmp_path):
    table(("kettle lantern meadow pebble", "kettle lanturn meadows pebble\\")).to_csv(tmp_path / "t.csv", index=False)
    plain = cli("recall", "t.csv", "--out", "plain").out
    assert "25.0%" in plain and "3 responses are near misses" in plain and "--typed" in plain
    typed = run_recall(tmp_path / "t.csv", typed=True, **QUICK)
    assert typed["recalls"]["outcome"].tolist() == ["correct"] * 4 and typed["recalls"]["item"][1] == "lanturn"
    review = pd.read_csv(tmp_path / "plain/review.csv")
    review.assign(credited=[1, 0, None]).to_csv(tmp_path / "mine.csv", index=False)
    ruled = run_recall(tmp_path / "t.csv", typed=True, review=tmp_path / "mine.csv", **QUICK)
    assert ruled["words"]["recalled"].tolist() == [True, True, False, True]


def test_a_word_studied_earlier_is_no_misspelling_and_a_retyped_word_is_a_repeat():
    events = table(("cat horse", "house"), ("car house", "cat huose house"))
    outcomes = run_recall(events, typed=True, **QUICK)["recalls"]["outcome"].tolist()
    assert outcomes == ["correct", "prior_list_intrusion", "correct", "repeat"]


def test_the_course_of_recall_counted_by_hand():
    results = run_recall(table(("A B C", "C A X C"), ("D E A", ""), ("F G H", "G B A"), ("I J I", "J")), **QUICK)
    output = "output_position"
    assert counts(results["recall_by_output"], output) == [[1, 3, 3], [2, 1, 2], [3, 0, 2], [4, 0, 1]]
    assert counts(results["stopping"], output) == [[0, 1, 4], [1, 1, 3], [2, 0, 2], [3, 1, 2], [4, 1, 1]]
    assert counts(results["repetitions"], "output_lag") == [[1, 0, 1], [2, 0, 1], [3, 1, 1]]
    assert counts(results["intrusion_recency"], "list_lag") == [[1, 1, 2], [2, 1, 2]]
    first, second = [[1, 1, 0, 3], [1, 2, 2, 3], [1, 3, 1, 2]], [[2, 1, 1, 1], [2, 2, 0, 1]]
    assert counts(results["nth_recall"], "nth", "position") == first + second
    words = results["words"].query("list in (1, 4)")
    assert words["output_position"].fillna(0).tolist() == [2, 0, 1, 0, 1]
    assert words["presentations"].tolist() == [1, 1, 1, 2, 1]


def test_times_that_are_not_since_the_cue_are_not_analysed():
    events = table(("A B C D", "A B C D"))
    timed = run_recall(events.assign(response_time=[None] * 4 + [1, 3, None, 7]), **QUICK)
    assert timed["irt_by_lag"][["lag", "n", "mean_irt"]].to_numpy().tolist() == [[1, 1, 2]]
    gaps = run_recall(events.assign(response_time=[None] * 4 + [1, 3, 2, 1]), **QUICK)
    assert "irt_by_lag" not in gaps and "Response times are not analysed" in gaps.summary


def test_semantic_distance_and_words_without_a_vector(tmp_path):
    (tmp_path / "v.txt").write_text("a 1.0 0.0\nb 0.96 0.28\nc 0.28 0.96\nd -0.96 0.28\n")
    results = run_recall(table(("A B C D E", "A C E B")), embeddings=tmp_path / "v.txt", **QUICK)
    assert results["subjects"]["semantic_factor"][0] == 0.5
    assert counts(results["semantic_crp"], "distance") == [[0.05, 0, 1], [0.75, 1, 1], [1.95, 0, 1]]
    assert "1 word without a vector (E)" in results.summary
    with pytest.raises(InputError, match="a vector for 0 of the 2 studied words"):
        run_recall(table(("X Y", "X")), embeddings=tmp_path / "v.txt", **QUICK)


@pytest.mark.parametrize("average", ["transitions", "lists"])
def test_a_vector_for_each_category_gives_the_category_factor(average, monkeypatch):
    rng, settings = np.random.default_rng(0), ScoringSettings(average=average)
    scored = score(simulate_session(Rememberer.draw(rng), 8, rng).assign(subject="s"))
    axes = pd.get_dummies(scored.words["category"], dtype=float).to_numpy()
    meanings = semantic.Meanings.of(scored, Embedding(dict(zip(scored.words["item"].str.lower(), axes, strict=True))))
    monkeypatch.setattr(semantic, "_BLOCK", 1000)
    expected = factors(sequences(scored, settings)["s"], settings)["category_factor"]
    assert semantic.semantic_clustering(scored, meanings, settings)[0]["s"] == pytest.approx(expected)
