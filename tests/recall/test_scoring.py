import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from episodica.recall import curves
from episodica.recall.clustering import adjusted_factors, factors, sequences
from episodica.recall.lists import LAYOUTS, make_lists
from episodica.recall.scoring import score, subject_counts, unusable_recalls
from episodica.recall.settings import ScoringSettings, TrialSettings
from episodica.recall.synthetic import Rememberer, simulate_session

DEFAULT = ScoringSettings()


def table(*lists, categories=None):
    """Make events from (studied, recalled) pairs of word sequences."""
    rows = [
        ("s", number, kind, position, item, categories[position - 1] if categories and kind == "study" else "")
        for number, both in enumerate(lists, start=1)
        for kind, items in zip(["study", "recall"], both, strict=True)
        for position, item in enumerate(items, start=1)
    ]
    return pd.DataFrame(rows, columns=["subject", "list", "trial_type", "position", "item", "category"])


def factor(events, **settings):
    settings = ScoringSettings(**settings)
    return factors(sequences(score(events, settings), settings)["s"], settings)


def test_outcomes_ignore_case_and_spaces():
    events = table((["cat", "ice cream"], ["ICECREAM", " Cat", "cat", "dog"]), (["dog", "cat"], ["Ice Cream", "cat"]))
    assert list(score(events).recalls["outcome"]) == [
        *["correct", "correct", "repeat", "extra_list_intrusion"],
        *["prior_list_intrusion", "correct"],
    ]


@pytest.mark.parametrize(("policy", "positions"), [("first", {1: 1, 2: 0}), ("last", {2: 0, 3: 1})])
def test_a_word_studied_twice_counts_once(policy, positions):
    scored = score(table(("aba", "aa")), ScoringSettings(studied_twice=policy))
    assert curves.serial_position_curve(scored).set_index("position")["probability"].to_dict() == positions
    assert subject_counts(scored).loc[0, ["n_correct", "n_repeats", "recall_rate"]].tolist() == [1, 1, 0.5]


def test_factors_worked_by_hand():
    # c to d ties with b and beats a and e: 2.5 / 3. Then d to a is the farthest of a, b and e: 0.
    assert factor(table(("abcde", "cda")))["temporal_factor"] == pytest.approx(2.5 / 6)
    assert factor(table(("abcde", "cd?a")))["temporal_factor"] == pytest.approx(2.5 / 3)
    assert factor(table(("abcde", "cd?a")), bridge_errors=True)["temporal_factor"] == pytest.approx(2.5 / 6)
    assert factor(table(("abcde", "cda"), ("fgh", "fg")), average="lists")["temporal_factor"] == pytest.approx(
        (2.5 / 6 + 1) / 2
    )
    assert factor(table(("abcd", "ac"), categories="XYXY"))["category_factor"] == 1
    assert np.isnan(list(factor(table(("ab", "ab"))).values())).all()  # one word left, and no categories


def test_serial_recall_of_four_words_has_the_published_category_factor():
    """Kragel et al. (2021) give 0.64: the mean over layouts and starting points."""
    words = "abcdefghijkl"
    runs = [(words, words[start : start + 4]) for start in range(9)]
    scores = [factor(table(*runs, categories=[b for b in layout for _ in range(2)])) for layout in LAYOUTS]
    assert np.mean([own["category_factor"] for own in scores]) == pytest.approx(0.6398, abs=1e-4)


def test_each_null_holds_the_other_kind_of_clustering():
    rng = np.random.default_rng(0)
    for planted, absent, person in [
        ("temporal", "category", Rememberer(5, 0, 3, 0, 0.1)),
        ("category", "temporal", Rememberer(5, 0, 0, 3, 0.1)),
    ]:
        events = simulate_session(person, 60, rng).assign(subject="s")
        result = adjusted_factors(sequences(score(events), DEFAULT)["s"], DEFAULT, rng)
        assert result[f"{planted}_z"] > 6
        assert abs(result[f"{absent}_z"]) < 3


def test_a_blocked_design_cannot_tell_category_from_time():
    own = sequences(score(table(*[("abcdef", "abde")] * 3, categories="XXXYYY")), DEFAULT)["s"]
    assert np.isnan(adjusted_factors(own, DEFAULT, np.random.default_rng(0))["category_z"])
    assert adjusted_factors(own, ScoringSettings(category_null="shuffle"), np.random.default_rng(0))["category_z"] > 0


def test_curves_match_psifr():
    fr = pytest.importorskip("psifr.fr")
    rng = np.random.default_rng(1)
    events = pd.concat([simulate_session(Rememberer.draw(rng), 15, rng).assign(subject=name) for name in "ab"])
    events = events[events["trial_type"] != "vocalisation"].drop(columns=["category", "response_time"])
    events["position"] = events.groupby(["subject", "list", "trial_type"]).cumcount() + 1
    scored, merged = score(events), fr.merge_free_recall(events.reset_index(drop=True))
    crp = fr.lag_crp(merged).query("possible > 0")
    assert_allclose(curves.lag_crp(scored)[["lag", "actual", "possible"]], crp[["lag", "actual", "possible"]])
    assert_allclose(curves.first_recall(scored)["probability"], fr.pnr(merged).query("output == 1")["prob"])
    assert_allclose(curves.serial_position_curve(scored)["probability"], fr.spc(merged)["recall"])


@given(st.lists(st.tuples(st.text("abcdefg", min_size=1), st.text("abcdefgxy")), min_size=1, max_size=4), st.randoms())
def test_any_lists_in_any_row_order(lists, random):
    events = table(*lists)
    scored = score(events.sample(frac=1, random_state=random.randrange(2**32)))
    counts = subject_counts(scored).iloc[0]
    assert counts["n_correct"] == sum(len(set(studied) & set(said)) for studied, said in lists)
    assert counts[["n_correct", "n_repeats", "n_intrusions"]].sum() == sum(len(said) for _, said in lists)
    pd.testing.assert_frame_equal(scored.recalls, score(events).recalls)
    crp = curves.lag_crp(scored)
    assert (crp["actual"] <= crp["possible"]).all()
    result = adjusted_factors(
        sequences(scored, DEFAULT)["s"], ScoringSettings(permutations=5), np.random.default_rng(0)
    )
    assert not (result["temporal_factor"] < 0 or result["temporal_factor"] > 1 + 1e-12)


def test_which_recalls_are_clean():
    events = table(("abcde", "abcda?e"), categories="XXYYX").assign(session="")
    events.loc[5:, "response_time"] = [0, 1.5, 2.999, 6, 8, 10, 12]
    sound = events.iloc[:1].assign(response_time=5.0)
    reasons = unusable_recalls(score(events), sound, TrialSettings())
    assert [reason.split(" ")[0] for reason in reasons] == ["its", "", "speech", "speech", "repeat", "intrusion", ""]
    relaxed = TrialSettings(vocalisations_count=False, repeats=True, switches_only=True)
    reasons = unusable_recalls(score(events), sound, relaxed)
    assert [reason.split(" ")[0] for reason in reasons] == ["its", "same", "speech", "same", "", "intrusion", ""]


def test_lists_follow_the_task():
    lists = make_lists(25, np.random.default_rng(0))
    assert lists["item"].nunique() == 300
    for _, words in lists.groupby("list"):
        blocks = "".join("ABC"[code] for code in pd.factorize(words["category"])[0])
        assert blocks[::2] == blocks[1::2]
        assert blocks[::2] in LAYOUTS


@pytest.mark.parametrize("categories", ["XXXX", "WXYZ"])
def test_lists_that_cannot_show_category_clustering_do_not_dilute_it(categories):
    mixed, other = table(("abcd", "ac"), categories="XYXY"), table(("efgh", "efg"), categories=categories)
    assert factor(pd.concat([mixed, other.assign(list=2)]))["category_factor"] == 1
    assert np.isnan(factor(other)["category_factor"])
