"""The recall readout, learning from what was retrieved, forgetting and the baselines, against a plain loop."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from episodica import InputError, fitting
from episodica.associates import Design, Learner, encode, prepare_trials
from episodica.associates.delays import with_delays
from episodica.associates.lineup import line_up
from episodica.associates.models import find_model
from episodica.associates.person import DELAY
from episodica.associates.settings import LearningModelSettings
from episodica.associates.synthetic import early_trials


def typed_person(rng):
    """Twelve pairs with up to three practice trials, right, wrong or empty answers, and one or two final tests."""
    rows = []
    for item in range(12):
        pair = {"participant": "p", "cue": f"cue{item:02}", "target": "walrus"}
        kinds = ["test"] if item == 0 else rng.choice(["test", "test", "study"], rng.integers(4))
        for kind in kinds:
            answer = rng.choice(["walrus", "ox", ""])
            rows.append(pair | {"phase": "3", "condition": kind, "choice": answer, "feedback": rng.integers(2)})
        for _ in range(rng.integers(1, 3)):
            final = {"phase": "4", "choice": rng.choice(["walrus", ""]), "own:delay": rng.choice(["0", "2", "8"])}
            rows.append(pair | final | ({} if len(kinds) else {"condition": "none"}))
    return prepare_trials(pd.DataFrame(rows).assign(trial=range(len(rows))))


def plain_loglik(trials, alpha, forgetting, k, b):
    """Model 7-retrieved-forgetting, as the manual states it."""

    def recall(weight):
        return 0.01 + 0.98 * expit(k * (weight - b))

    first = trials.query("stage == 'practice'").drop_duplicates("cue").query("condition == 'test'")
    first, longest, total = first.set_index("cue")["correct"], trials["delay"].astype(float).max(), 0
    for cue, rows in trials.groupby("cue"):
        weight = alpha * first.get(cue, first.mean())
        for row in rows.itertuples():
            if row.stage == "final":
                p = recall(weight * (1 - forgetting) ** (float(row.delay) / longest))
                total += np.log(p if row.correct else 1 - p)
            elif row.condition == "study":
                weight += 1 - alpha
            elif row.feedback or row.correct:
                weight += (1 - alpha) * (row.correct + 1 - recall(weight))
            elif pd.notna(row.choice):  # another word was retrieved, and is learned in the target's place
                weight -= (1 - alpha) * recall(weight)
    return total


@settings(max_examples=12, deadline=None)
@given(st.integers(0, 10_000), st.floats(0, 1), st.floats(0, 0.99), st.floats(0, 20), st.floats(-0.5, 2))
def test_the_three_extensions_follow_their_equations(seed, alpha, forgetting, k, b):
    trials = typed_person(np.random.default_rng(seed))
    learner = Learner(find_model("7-retrieved-forgetting"), encode(with_delays(trials, "delay"), recall=True))
    parameters = {"alpha": alpha, "forgetting": forgetting, "k": k, "b": b}
    assert learner.loglik(parameters) == pytest.approx(plain_loglik(trials, **parameters), abs=1e-9)


def test_among_options_the_choice_stands_in_for_the_answer_only_without_feedback():
    parameters = {"alpha": 0.5, "k": 4, "b": 1}
    trials = early_trials(Design(items=12), 1, 0)
    shown = [Learner(find_model(name), encode(trials)).loglik(parameters) for name in ("5", "5-retrieved")]
    assert shown[0] == shown[1]

    practice = trials[trials["stage"] == "practice"].set_index("cue")
    as_if = trials.assign(target=trials["cue"].map(practice["choice"]))
    unaided = Learner(find_model("5-retrieved"), encode(trials.assign(feedback=0)))
    assert (practice["correct"] == 0).any()
    assert unaided.loglik(parameters) == pytest.approx(Learner(find_model("5"), encode(as_if)).loglik(parameters))


def test_a_baseline_gives_each_conditions_share_and_splits_the_rest_among_the_foils():
    trials = early_trials(Design(items=20, feedback=False, final_tests=1, unpractised_share=0.3), 1, 0)
    final = trials["stage"] == "final"
    wrong = final & (trials.groupby(["stage", "condition"]).cumcount() < 3)
    trials["choice"] = trials["choice"].mask(wrong, trials["target"].str[:-1] + "b")
    lineup, trials, _ = line_up(LearningModelSettings(models="8-retrieved"), trials)
    means = lineup.models[1]
    best = fitting.fit(means, means.prepare(trials))
    assert best.parameters == pytest.approx({"p_none": 3 / 6, "p_study": 1 / 4, "p_test": 7 / 10})
    assert best.loglik == pytest.approx(sum((n - 3) * np.log(1 - 3 / n) + 3 * np.log(1 / n) for n in (6, 4, 10)))


def delays(labels, lengths=None):
    trials = pd.DataFrame({"stage": "final", "correct": 1.0, "Wait": labels})
    return list(with_delays(trials, "wait", lengths)[DELAY])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["0", "2,5", "10"], [0, 0.25, 1]),
        (["Immediate", "12h", "2 days", "1week"], [0, 1 / 14, 2 / 7, 1]),
        (["delay", "immediate"], [1, 0]),
        (["soon", "late"], [0, 1]),
    ],
)
def test_delays_are_read_from_their_labels(labels, expected):
    assert delays(labels) == pytest.approx(expected)


@pytest.mark.parametrize("labels", [["a", "b"], ["immediate", "late", "later"], ["5", "2 days"], ["-1", "3"]])
def test_labels_that_do_not_settle_the_delays_need_numbers(labels):
    with pytest.raises(InputError, match="do not say how long"):
        delays(labels)
    assert delays(labels, {label.upper(): 2 for label in labels}) == [1] * len(labels)


@settings(max_examples=60, deadline=None)
@given(st.lists(st.text("0159., -dhwmins", max_size=6), min_size=1, max_size=3))
def test_any_labels_give_shares_or_a_message(labels):
    try:
        found = delays(labels)
    except InputError:
        return
    assert 0 <= min(found) <= max(found) == 1
