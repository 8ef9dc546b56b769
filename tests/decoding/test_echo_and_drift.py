"""What was said before a recall, and when, must not pass for reinstatement."""

import numpy as np
import pandas as pd
import pytest

from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.settings import ModelSettings
from episodica.decoding.trials import Words, standardise
from episodica.recall.scoring import score
from episodica.recall.synthetic import Rememberer, simulate_session

QUICK = ModelSettings(permutations=0, site_counts=(), penalties=7, inner_folds=3)


@pytest.fixture(scope="module")
def session():
    """Strong primacy and clustering, so that each confound is large."""
    events = simulate_session(Rememberer(5, 4, 3, 1.5, 0), 100, np.random.default_rng(0))
    return score(events.assign(subject="a", session="1"))


def decode(session, before_recall, **options):
    """Return mean AUC before recall, where `before_recall(own patterns, pattern of late positions)` is planted."""
    rng, words, recalls = np.random.default_rng(1), Words.from_table(session.words), session.recalls
    recalled, networks = recalls["word_row"].to_numpy(), {}
    for name in "abcdef":
        late = rng.normal(size=40)
        patterns = rng.normal(size=(25, 40))[words.category] + np.outer(words.position / 5.5 - 1, late)
        study = patterns + rng.normal(size=patterns.shape)
        recall = np.asarray(before_recall(pd.DataFrame(patterns[recalled]), late)) + rng.normal(size=(len(recalls), 40))
        networks[name] = Activity(standardise(study.reshape(-1, 5, 8)), standardise(recall.reshape(-1, 1, 5, 8)))
    tables = decode_subject(networks, words, recalled, [-100], QUICK, **options)
    return tables["reinstatement"].groupby(["folds", "model"])["auc"].mean()


@pytest.mark.parametrize("weights", [[1], [1, 0.5, 0.25, 0.1]], ids=["last word", "last four"])
def test_an_echo_fools_only_the_published_analysis(session, weights):
    def echo(spoken, _):
        by_list = spoken.groupby(session.recalls["list"])
        return sum(weight * by_list.shift(back, fill_value=0) for back, weight in enumerate(weights, start=1))

    auc = decode(session, echo)
    assert (auc["word"] > 0.54).all()
    assert auc["list"].tolist() == pytest.approx([0.5, 0.5], abs=0.025)


def test_drift_during_recall_fools_only_the_published_analysis(session):
    auc = decode(session, lambda _, late: np.outer(np.sqrt(session.recalls["position"]), late))
    assert auc["word", "context"] > 0.56
    assert auc["list", "context"] == pytest.approx(0.5, abs=0.02)


def test_reinstatement_is_found_beside_an_echo(session):
    auc = decode(session, lambda spoken, _: 0.3 * spoken + spoken.groupby(session.recalls["list"]).shift(fill_value=0))
    assert (auc["list"] > 0.57).all()


def test_repeats_and_intrusions_have_an_echo_too():
    from episodica.decoding.speech import Speech

    studied = pd.DataFrame(
        [
            (1, 1, "OWL", "bird"),
            (1, 2, "OAK", "tree"),
            (2, 1, "WREN", "bird"),
            (2, 2, "SAW", "tool"),
            (2, 3, "AXE", "tool"),
            (2, 4, "ELM", "tree"),
        ],
        columns=["list", "position", "item", "category"],
    ).assign(session=1)
    spoken = pd.DataFrame(
        {"list": [1] * 2 + [2] * 6, "item": ["OAK", "OWL", "owl", "WREN", "SAW", "AXE", "ASH", "ELM"]}
    )
    spoken = spoken.assign(session=1, response_time=np.arange(8.0))
    speech = Speech.from_tables(studied, spoken, [0, 1, 3, 4, 5, 7])
    fresh, rivals = speech.fresh_categories()
    assert spoken["item"][speech.decoded[fresh]].tolist() == ["OAK", "OWL", "SAW"]
    # A tree came before OWL, and birds before SAW.
    assert (rivals & ~np.eye(3, dtype=bool)).astype(int).tolist() == [[0, 0, 1], [1, 0, 0], [1, 1, 0]]
    np.testing.assert_array_equal(speech.position, [2, 1, 1, 1, 2, 3, np.nan, 4])
