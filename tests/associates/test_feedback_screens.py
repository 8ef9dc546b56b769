"""Feedback in jsPsych files, as different plugins and timelines show it."""

import numpy as np
import pandas as pd
import pytest

from episodica import InputError
from episodica.associates import read_trials


@pytest.fixture
def person(table):
    return table[table["participant"] == "synthetic00001"]


def read(person, after):
    """Read a session in which `after(trial)` gives the screens that follow each rating."""
    rows = []
    for trial in person.to_dict("records"):
        trial["options"] = "|".join(trial[f"option{n}"] for n in (1, 2, 3))
        choice = {name: trial[name] for name in ("phase", "cue", "target", "options", "choice", "condition")}
        rows.append(choice | {"trial_type": "html-button-response", "stimulus": f"<p>{trial['cue']}</p>"})
        rows.append({"trial_type": "html-slider-response", "phase": trial["phase"], "rating": trial["rating"]})
        rows += [{"trial_type": "html-keyboard-response", "phase": trial["phase"]} | one for one in after(trial)]
    trials = read_trials(pd.DataFrame(rows).assign(trial_index=range(len(rows)))).trials
    assert len(trials) == len(person)
    return trials[trials["condition"] == "test"]


def practice(screen):
    return lambda trial: [screen(trial)] if trial["phase"] == "3" else []


def answer(trial):
    return {"stimulus": f"<p>It was <b>{trial['target'].upper()}</b></p>"}


@pytest.mark.parametrize(
    "after",
    [
        practice(answer),
        practice(lambda t: {"trial_type": "image-keyboard-response", "stimulus": "img/12.png"}),
        practice(lambda t: {"trial_type": "our-own-plugin", "phase": np.nan}),
        practice(lambda t: answer(t) | {name: t[name] for name in ("cue", "target", "options")}),
        practice(lambda t: {"stimulus": "Right!"} if t["correct"] else answer(t)),
        lambda t: [answer(t) if t["phase"] == "3" else {"stimulus": "Next"}],
        lambda t: [{}, {}] if t["condition"] == "test" else [{}],
    ],
)
def test_feedback_is_found_whatever_shows_it(person, after):
    assert (read(person, after)["feedback"] == 1).all()


@pytest.mark.parametrize(
    "after",
    [
        practice(lambda t: {"trial_type": "html-button-response", "stimulus": "<div style='font-size:60px'>+</div>"}),
        practice(lambda t: {"trial_type": "call-function"}),
        lambda t: [{"stimulus": f"You chose {t['choice']}"}],
        lambda t: [{"trial_type": "instructions", "phase": np.nan}] if t["trial"] == 10 else [],
    ],
)
def test_other_screens_are_not_feedback(person, after):
    assert (read(person, after)["feedback"] == 0).all()


@pytest.mark.parametrize("screen", [answer, lambda t: {}])
def test_feedback_on_some_tests_is_read_trial_by_trial(person, screen):
    tests = read(person, lambda t: [screen(t)] if t["phase"] == "3" and t["trial"] % 2 else [])
    assert tests["feedback"].tolist() == (tests["trial"] % 2).tolist()


@pytest.mark.parametrize(
    ("after", "message"),
    [
        (practice(lambda t: {"stimulus": "Correct!" if t["correct"] else "Wrong!"}), "--no-feedback"),
        (lambda t: [answer(t)], "assume no learning"),
    ],
)
def test_feedback_that_the_models_may_not_describe_is_refused(person, after, message):
    with pytest.raises(InputError, match=message):
        read(person, after)
