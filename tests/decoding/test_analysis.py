"""The statistical traps of decoding, on simulated features."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.group import decoding_group_tests
from episodica.decoding.models import Folds
from episodica.decoding.settings import GroupSettings, ModelSettings
from episodica.decoding.trials import Words, standardise
from episodica.errors import InputError
from episodica.recall.lists import make_lists

QUICK = {"permutations": 0, "site_counts": (), "penalties": 7, "inner_folds": 3}


def studied(rng, sessions=2, lists=12):
    return Words.from_table(pd.concat([make_lists(lists, rng).assign(session=s) for s in range(sessions)]))


def decode(words, signal, rng, networks=1, **settings):
    """Decode `signal(shape)` plus unit noise, which every third word's recall carries too."""
    recalled, activities = np.arange(0, len(words), 3), {}
    for network in range(networks):
        planted = signal((5, 8)) + np.zeros((len(words), 5, 8))
        encoding = planted + rng.normal(size=planted.shape)
        recall = planted[recalled, None] + rng.normal(size=(len(recalled), 2, 5, 8))
        for session in set(words.session):
            encoding[words.session == session] = standardise(encoding[words.session == session])
        activities[f"n{network}"] = Activity(encoding, standardise(recall))
    return decode_subject(activities, words, recalled, [-200, -100], ModelSettings(**QUICK | settings))


def means(table, column="auc"):
    return table.groupby(["model", "folds"])[column].mean()


def test_drift_fools_only_word_folds_and_their_baseline_shows_it():
    rng = np.random.default_rng(0)
    words = studied(rng)
    tables = decode(words, lambda shape: 0.4 * rng.normal(size=(24, *shape))[words.list_id], rng, 12, permutations=3)
    for table in (tables["encoding"], tables["reinstatement"]):
        assert means(table)["content", "word"] > 0.57
        assert means(table)["content", "list"] < 0.53
        assert means(table, "baseline")["content", "word"] == pytest.approx(means(table)["content", "word"], abs=0.03)


def test_category_signal_survives_list_folds_and_is_not_position():
    rng = np.random.default_rng(1)
    words = studied(rng)
    tables = decode(words, lambda shape: 0.3 * rng.normal(size=(25, *shape))[words.category], rng, 12, permutations=3)
    for table in (tables["encoding"], tables["reinstatement"]):
        assert means(table)["content", "list"] > 0.65
        assert means(table, "baseline")["content", "list"] == pytest.approx(0.5, abs=0.03)
        assert means(table)["context", "list"] == pytest.approx(0.5, abs=0.03)


def test_a_words_own_pattern_does_not_leak_into_its_recall():
    rng = np.random.default_rng(2)
    words = studied(rng)
    tables = decode(words, lambda shape: rng.normal(size=(len(words), *shape)), rng, 12)
    assert (abs(means(tables["reinstatement"]) - 0.5) < 0.03).all()


def test_linear_position_has_a_ceiling_that_indicators_lack():
    rng = np.random.default_rng(3)
    words = studied(rng)
    ramp = decode(words, lambda shape: 9 * (words.position[:, None, None] - 5.5) * rng.normal(size=shape), rng)
    assert means(ramp["encoding"])["context", "list"] == pytest.approx(8.5 / 11, abs=0.05)
    twelve = decode(
        words, lambda shape: 9 * rng.normal(size=(12, *shape))[words.position], rng, position_coding="indicators"
    )
    assert means(twelve["encoding"])["context", "list"] > 0.999


def test_group_tests_hold_their_error_rate_on_null_features():
    rng = np.random.default_rng(4)
    subjects = [decode(studied(rng), lambda _: 0, rng, 50) for _ in range(8)]
    tables = {
        name: pd.concat([own[name].assign(subject=i) for i, own in enumerate(subjects)])
        for name in ("encoding", "reinstatement")
    }
    assert (abs(means(tables["encoding"]) - 0.5) < 0.004).all()  # three standard errors
    settings, p = GroupSettings(tfce_permutations=200), []
    for network in tables["encoding"]["network"].unique():
        own = {
            name: table[(table["network"] == network) & (table["folds"] == "list")] for name, table in tables.items()
        }
        p += list(decoding_group_tests(own, settings).groupby(["test", "model"])["p"].min())
    assert len(p) == 200
    assert 0.01 <= np.mean(np.array(p) < 0.05) <= 0.09


def test_session_intercepts_make_patterns_blind_to_a_sessions_offset():
    """That is what stops z-scoring within session from tying held-out trials to the training ones."""
    from episodica.decoding.models import class_patterns

    rng = np.random.default_rng(5)
    words, settings = studied(rng), ModelSettings(**QUICK)
    folds, targets = Folds.draw(words, "list", settings, rng), rng.normal(size=(288, 4))
    plain, shifted = (
        next(class_patterns([words], "content", y, folds, settings))
        for y in (targets, targets + words.session[:, None])
    )
    np.testing.assert_allclose(plain, shifted, atol=1e-9)


@given(st.integers(0, 10**6))
def test_permutation_moves_whole_blocks_and_folds_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    words = studied(rng, lists=4)
    moved = words.permuted(rng)
    assert len(set(zip(words.list_id, words.category, moved.category, strict=True))) == 24
    assert sorted(zip(words.session, moved.category, strict=True)) == sorted(
        zip(words.session, words.category, strict=True)
    )
    assert (np.diff(moved.position.reshape(-1, 12)) % 12 == 1).all()
    by_list = Folds.draw(words, "list", ModelSettings(), rng)
    assert len(set(zip(words.list_id, by_list.outer, strict=True))) == 8
    assert len(set(zip(words.list_id[by_list.outer != 0], by_list.inner[0], strict=True))) == 6
    by_item = Folds.draw(words, "word", ModelSettings(word_folds="item"), rng)
    assert len(set(zip(words.item, by_item.outer, strict=True))) == len(set(words.item))


def test_too_few_lists_are_refused_and_too_few_recalls_leave_encoding():
    rng = np.random.default_rng(6)
    with pytest.raises(InputError, match="at least 4 lists"):
        decode(studied(rng, 1, 3), lambda _: 0, rng)
    tables = decode(studied(rng, 1, 4), lambda _: 0, rng, min_recalls=17)
    assert tables["reinstatement"].empty
    assert tables["encoding"]["auc"].notna().sum() == 4
