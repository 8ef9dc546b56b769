"""jsPsych's files as its plugins write them, and the values that they pack into cells."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from episodica import InputError
from episodica.associates import read_trials
from episodica.associates.items import item_table
from episodica.associates.packed import singles, values_in
from episodica.tables import read_table

CASES = Path(__file__).parent / "cases"


@pytest.fixture(scope="module")
def plain():
    """The session with the answer's text and the rating in columns of their own."""
    return read_trials(CASES / "jspsych-feedback-plugin").trials


@pytest.mark.parametrize("case", ["shared-response", "button-index", "likert", "json"])
def test_each_form_of_a_session_gives_the_same_trials(plain, case):
    trials = read_trials(CASES / f"jspsych-{case}").trials
    assert len(trials) == 192
    assert (trials.loc[trials["condition"] == "test", "feedback"] == 1).all()
    assert_frame_equal(trials, plain)


@pytest.mark.parametrize("ends", [(0, 4), (1, 5)])
def test_a_likert_scale_may_be_declared_from_zero_or_one(plain, ends):
    assert read_trials(CASES / "jspsych-likert", rating_range=ends).trials["confidence"].equals(plain["confidence"])


def test_buttons_may_rate_and_options_may_be_numerals(plain):
    rows = pd.read_csv(CASES / "jspsych-shared-response/data/synthetic00001.csv", dtype="str")
    slider = rows["trial_type"] == "html-slider-response"
    rows.loc[slider, "response"] = (rows.loc[slider, "response"].astype(int) - 1).astype(str)
    rows.loc[slider, "trial_type"] = "html-button-response"
    for numeral, letter in enumerate("abcd"):
        rows = rows.replace(rf"word\d+{letter}", str(numeral), regex=True)
    found = read_trials(rows, columns={"rating": "response"}, feedback=True).trials
    assert_frame_equal(found[["correct", "rating"]], plain.loc[:47, ["correct", "rating"]])


PAIRS = {"kettle": "walnut", "meadow": "tunnel", "pebble": "ribbon", "lantern": "acorn"}


def session(pack=lambda word: {"Q0": word}):
    def screen(plugin, task, cue, **values):
        return {"trial_type": plugin, "task": task, "cue": cue, "target": PAIRS[cue], "rt": 900} | values

    screens = [{"trial_type": "instructions", "delay": "short", "prolific_id": "private"}]
    screens += [screen("html-keyboard-response", "study", cue, response=None) for cue in PAIRS]
    for cue, word in (("kettle", "walnut"), ("meadow", "")):
        screens.append(screen("survey-text", "practice", cue, condition="test", response=pack(word)))
        screens.append(screen("html-button-response", "practice", cue, stimulus=PAIRS[cue], response=0))
    screens.append(screen("html-keyboard-response", "practice", "pebble", condition="restudy", response="enter"))
    for cue, word in zip(PAIRS, ["Wlanut", "", "ribbon", "oak"], strict=True):
        screens.append(screen("survey-text", "final", cue, response=pack(word)))
    screens.append({"trial_type": "survey-likert", "response": {"Q0": 3}})
    return [one | {"trial_index": number} for number, one in enumerate(screens)]


def one_page():
    page = {
        "cue": list(PAIRS),
        "target": list(PAIRS.values()),
        "response": dict(enumerate(["walnut", "", "ribon", ""])),
    }
    return [*session()[:-5], session()[-2] | page]


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("s1.json", json.dumps(session(), indent=1), {}),
        ("s1.json", json.dumps({"trials": session()}), {}),
        ("s1.txt", json.dumps(session()[:6]) + "\n" + json.dumps(session()[6:]), {}),
        ("s1.csv", pd.DataFrame(session()).to_csv(), {}),
        ("s1.csv", pd.DataFrame(session(lambda word: [word])).to_csv(), {}),
        ("s1.json", json.dumps(session(lambda word: {"answer": word, "note": "x"})), {}),
        ("s1.json", json.dumps(session(lambda word: {"Q0": "x", "Q1": word})), {"response": "response.Q1"}),
        ("s1.json", json.dumps(one_page()), {}),
    ],
    ids=range(8),
)
def test_typed_recall_in_jspsych(tmp_path, name, text, columns):
    (tmp_path / name).write_text(text)
    (tmp_path / "package.json").write_text('{"name": "task"}')
    data = read_trials(tmp_path, keep=["delay"], columns=columns)
    items = item_table(data.trials).set_index("cue").loc[list(PAIRS)]
    assert items["cell"].tolist() == ["test_correct", "test_incorrect", "study", "none"]
    assert items["score"].tolist() == [1, 0, 1, 0]
    assert items[["delay", "feedback", "response_time"]].drop_duplicates().to_numpy().tolist() == [["short", 1, 900]]
    assert data.trials["rating"].isna().all()
    assert "prolific_id" not in data.trials
    assert len(data.trials) == 11
    assert len(data.participants) == 1


def test_a_json_file_cut_short_is_that_persons_loss(tmp_path):
    for number in (1, 2, 3):
        text = (CASES / f"jspsych-json/data/synthetic0000{number}.json").read_text()
        (tmp_path / f"s{number}.json").write_text(text[:5000] if number == 3 else text)
    assert read_trials(tmp_path).participants["exclusion_reason"].dropna().tolist() == ["damaged_file"]


def test_code_in_a_cell_stays_text(tmp_path):
    cells = [f"[open({str(tmp_path / 'ran')!r}, 'w')]", "[9**9**9]", "[x for x in 'ab']", "[" * 5000 + "]" * 5000]
    assert singles(pd.Series(cells)).tolist() == cells
    assert not (tmp_path / "ran").exists()


@given(st.lists(st.text(min_size=1, max_size=6).filter(lambda text: text == text.strip()), min_size=2, max_size=4))
def test_a_list_comes_back_however_it_was_printed(words):
    printed = [json.dumps(words), str(words), str(tuple(words)), str(dict(enumerate(words)))]
    if "\0" not in "".join(words):
        printed += [str(np.array(words)), str(list(np.array(words)))]
    assert [values_in(cell) for cell in printed] == [words] * len(printed)


_PIECES = st.lists(st.sampled_from([*"[]{}()'\",:\\ -.*1ej", '"a"', "None", "null", "1e999", "\\ud800", "np.str_("]))


@given(st.sampled_from(["[]", "{}", "()"]), _PIECES)
def test_any_cell_unpacks_to_text_or_not_at_all(ends, pieces):
    values = values_in(ends[0] + "".join(pieces) + ends[1])
    assert all(value is None or value.encode() for value in values or [])


@given(_PIECES)
def test_any_json_gives_a_table_or_a_clear_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzz.json"
    path.write_text('[{"a":' + "".join(pieces) + "}]")
    try:
        assert len(read_table(path, [], keep_others=True)) >= 1
    except InputError as error:
        assert "fuzz.json" in str(error)


_VALUES = st.sampled_from([None, "", 0, 7, -1, True, "x", [], {}, ["a", "b"], {"Q0": None}, [[1]], "final", "[", 1e99])


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from([0, 5, 9, 11, None]), st.integers(0, 8), _VALUES), min_size=1, max_size=3))
def test_a_damaged_session_gives_scores_or_a_clear_error(changes):
    names = ["trial_type", "task", "cue", "target", "response", "condition", "options", "rating", "correct"]
    screens = session()
    for row, name, value in changes:
        for screen in screens if row is None else [screens[row]]:
            screen[names[name]] = value
    try:
        trials = read_trials(pd.DataFrame(screens)).trials
    except InputError:
        return
    assert item_table(trials)["score"].dropna().between(0, 1).all()
