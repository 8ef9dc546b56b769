"""Cued recall without options: typed answers, a lab's own scores, a baseline, and a row per pair."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from episodica import InputError, run_simulate_associates
from episodica.associates import read_trials
from episodica.associates.items import analysable, item_table
from episodica.studies.check import check
from episodica.tables import write_table

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def rows():
    return pd.read_csv(CASES / "typed-cued-recall/trials.csv", dtype="str")


def items_of(source, **settings):
    data = read_trials(source, **settings)
    return item_table(data.trials_of(data.included()))


def means(source, **settings):
    items = items_of(source, **settings)
    return items[analysable(items, "pretest_wrong")].groupby(["group", "condition"])["score"].mean().to_dict()


MEANS = {("soon", "study"): 0.75, ("soon", "test"): 0.5, ("soon", "none"): 0.25}
MEANS |= {("late", "study"): 0.25, ("late", "test"): 0.5, ("late", "none"): 0.0}


def labelled(rows):
    of_item = rows.groupby(["participant", "cue"])["condition"].transform("first")
    return rows.assign(condition=of_item.fillna("Baseline"))


def scored(rows):
    return rows.assign(acc=(rows["response"] == rows["target"]).astype(int)).drop(columns=["response", "target"])


def side_by_side(rows, practice="prac_resp", final="final_resp"):
    rows = labelled(rows)
    wide = rows.pivot(index=["participant", "group", "cue", "target", "condition"], columns="phase", values="response")
    return wide.rename(columns={"practice": practice, "final": final}).reset_index()


@pytest.mark.parametrize(
    ("saved", "settings"),
    [
        (lambda t: t, {}),
        (labelled, {}),
        (scored, {}),
        (lambda t: t.assign(condition=t["condition"].fillna("test")), {}),
        (lambda t: t.assign(cue=t["cue"].mask(t["phase"] == "final", t["cue"].str.upper())), {}),
        (lambda t: t.assign(response=" " + t["response"].str.upper()), {}),
        (lambda t: t.assign(response=t["response"].map(lambda r: str({"Q0": "" if pd.isna(r) else r}))), {}),
        (lambda t: t.assign(phase=t["phase"].replace("final", "Test")), {}),
        (lambda t: pd.concat([t, t[t["phase"] == "final"].assign(phase="study", condition="study")]), {}),
        (lambda t: labelled(t).query("phase == 'final'").drop(columns="phase"), {}),
        (lambda t: labelled(t).query("phase == 'final' or condition == 'test'"), {}),
        (lambda t: t.assign(response=t["response"].where(t["phase"] == "final")), {}),
        (lambda t: t.rename(columns={"response": "said"}), {"columns": {"response": "said"}}),
        (lambda t: t.rename(columns={"response": "said"}), {"columns": {"choice": "said"}}),
        (side_by_side, {}),
        (lambda t: side_by_side(t, "Response (practice 1)", "Test answer"), {}),
        (lambda t: side_by_side(t, "a", "b"), {"columns": {"practice_response": "a", "final_response": "b"}}),
        (lambda t: side_by_side(t).assign(final_acc=lambda w: w.pop("final_resp") == w["target"]), {}),
    ],
)
def test_a_study_gives_its_means_however_it_was_saved(rows, saved, settings):
    assert means(saved(rows), **settings) == MEANS


def test_the_trials_that_were_written_read_the_same(rows, tmp_path):
    trials = read_trials(rows.assign(rt=np.arange(len(rows)) / 8), feedback=False).trials
    write_table(trials, tmp_path / "trials.csv")
    assert_frame_equal(read_trials(tmp_path / "trials.csv").trials, trials)


def test_the_manuals_layouts_give_the_scores_that_they_show(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/trials.md").read_text("utf-8")
    scores = []
    for text in re.findall(r"```csv\n(.*?)```", manual, re.DOTALL):
        (tmp_path / "s1.csv").write_text(text)
        scores.append(items_of(tmp_path / "s1.csv")["score"].tolist())
    assert scores == [[1, 1, 0], [1, 0, 0], [1], [1, 0, 1], [1]]


def test_a_row_per_pair():
    assert items_of(CASES / "row-per-pair").groupby("condition")["score"].mean().to_dict() == {"study": 1, "test": 0.5}


def answers(*typed):
    targets = ["walnut", "tunnel", "cat", "cap"]
    columns = {"cue": list("wxyz"), "target": targets, "response": typed}
    return pd.DataFrame(columns).assign(participant="a", phase="final", condition=["test", "study"] * 2)


def test_misspellings_are_credited_unless_they_are_studied_words(tmp_path):
    table = answers("wlanut", None, "cap", "cap")
    data = read_trials(table)
    assert data.trials["correct"].tolist() == [1, 0, 0, 1]
    assert data.participants["n_missed"].sum() == 0
    assert read_trials(table, misspellings="list").trials["correct"].tolist() == [0, 0, 0, 1]
    write_table(data.review.assign(credited=~data.review["credited"]), tmp_path / "review.csv")
    assert read_trials(table, review=tmp_path / "review.csv").trials["correct"].tolist() == [0, 0, 1, 1]


def test_a_labs_own_scores_win_and_a_gap_among_them_alone_is_missed():
    table = answers("nut", "tunnel", "cat", None).assign(correct=["TRUE", "0", None, None])
    assert read_trials(table).trials["correct"].tolist() == [1, 0, 1, 0]
    assert read_trials(table, rescore=True).trials["correct"].tolist() == [0, 1, 1, 0]
    assert read_trials(table.drop(columns="response")).participants["n_missed"].sum() == 2


def test_own_columns_and_times_reach_the_items(rows):
    rows = rows.rename(columns={"condition": "kind"}).assign(condition="x", cell="A", RT="timeout")
    rows.loc[rows["phase"] == "final", "RT"] = "1.5"
    items = items_of(rows, columns={"condition": "kind"})
    found = items[["own_condition", "own_cell", "response_time"]].drop_duplicates()
    assert found.to_numpy().tolist() == [["x", "A", 1.5]]
    notes = " ".join(read_trials(rows, columns={"condition": "kind"}).unread)
    assert f"not numbers were left empty: {(rows['RT'] == 'timeout').sum():,}." in notes


def test_only_chens_preset_drops_poor_recall_and_pilots(rows):
    rows = rows.replace({"p01": "pilot1"})
    assert read_trials(rows).participants["included"].all()
    reasons = read_trials(rows, preset="chen2025").participants["exclusion_reason"].value_counts()
    assert reasons.to_dict() == {"low_accuracy": 6, "pilot": 1}


@pytest.mark.parametrize("saved", [lambda t: t, labelled])
def test_lost_practice_is_no_baseline(rows, saved):
    rows = saved(rows)
    people = read_trials(rows[(rows["participant"] != "p01") | (rows["phase"] == "final")]).participants
    assert people["exclusion_reason"].dropna().tolist() == ["no_day1"]
    practised = rows[rows.groupby(["participant", "cue"])["phase"].transform("nunique") == 2]
    assert "none" not in set(items_of(practised.iloc[1:])["condition"])


def test_people_who_never_know_are_no_copies_but_a_second_file_of_scores_is(rows, tmp_path):
    one = rows[rows["participant"] == "p01"]
    for name, own in {"a": one, "b": one.assign(response="idk"), "c": one.assign(response="idk")}.items():
        write_table(own.assign(participant=name), tmp_path / f"typed/{name}.csv")
    assert read_trials(tmp_path / "typed").included().sum() == 3
    for name in "ab":
        write_table(scored(rows), tmp_path / f"scored/{name}.csv")
    assert len(read_trials(tmp_path / "scored").trials) == len(rows)


def test_choices_need_no_ratings_and_may_follow_typed_practice(table):
    expected = item_table(read_trials(table).trials)["score"]
    table = table.drop(columns="rating")
    table.loc[table["phase"] == "3", ["option1", "option2", "option3"]] = None
    assert item_table(read_trials(table).trials)["score"].equals(expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(columns="phase"), "no column 'phase'"),
        (lambda t: t.assign(a=t["target"][::2], b=t["target"][1::2]), r"options=a\+b"),
        (lambda t: t.assign(response=None), "no final test in this experiment has"),
        (lambda t: t.drop(columns="target"), "no column 'target'"),
        (lambda t: t.assign(correct=t["target"]), r"row \d+ .*must be 1 or 0"),
        (lambda t: labelled(t).replace("Baseline", "X"), "none_labels"),
        (lambda t: t.assign(response='{"a": "x", "b": "y"}'), "several values"),
        (lambda t: side_by_side(t).drop(columns="condition"), "no column 'condition'"),
    ],
)
def test_what_the_file_does_not_settle_is_refused(rows, spoil, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read_trials(spoil(rows))


def test_the_network_refuses_typed_answers(rows):
    with pytest.raises(InputError, match="only picks among options"):
        run_simulate_associates(rows, scheduler="inline")


def test_check_describes_a_typed_study():
    found = check(CASES / "typed-cued-recall")
    assert "4 tested, 4 studied, 4 not practised" in found
    assert "group (late, soon)" in found


def test_a_real_studys_scores_agree_with_its_authors(shared):
    """Hopper's LB4L2 (R package FAM), whose author judged near misses one by one."""
    folder = shared("data/typed")
    data = read_trials(folder / "cued_recall.csv", feedback=False)
    theirs = pd.read_csv(folder / "reference/cued_recall_scores.csv", dtype={"participant": "str"})
    final = data.trials.merge(theirs, on=["participant", "phase", "trial"]).query("stage == 'final'")
    assert data.included().sum() == 42
    assert len(final) == final["correct"].count() == 4200
    assert (final["correct"] == final["author_correct"])[final["choice"].notna()].mean() >= 0.994
