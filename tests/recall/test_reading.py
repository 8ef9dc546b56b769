import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episodica import InputError, run_recall, run_synth_recall
from episodica.recall.events import read_recall
from episodica.recall.scoring import score

TIMES = [2.0, 7.0, 8.0, 11.0]


def session(lists=(1, 2), said="ABCD"):
    """Make a session's events, in which all clocks agree."""
    rows = []
    for start, number in enumerate(lists):
        start *= 40
        rows += [(start + 2 * i, "WORD", None, f"{w}{number}", i + 1, number) for i, w in enumerate("ABCD")]
        rows += [(start + 10, "REC_START", None, None, -999, number)]
        rows += [
            (start + 10 + time, "REC_WORD", time, f"{w}{number}" if w in "ABCD" else w, -999, number)
            for time, w in zip(TIMES, said, strict=False)
        ]
    table = pd.DataFrame(rows, columns=["onset", "trial_type", "response_time", "item_name", "serialpos", "list"])
    return table.assign(sample=(table["onset"] + 3) * 500).astype({"onset": float, "response_time": float})


def save(root, table, subject="a", task="fr", folder="beh", sidecar=None):
    stem = root / f"sub-{subject}/{folder}/sub-{subject}_task-{task}_{'beh' if folder == 'beh' else 'events'}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(f"{stem}.tsv", sep="\t", index=False, na_rep="n/a")
    if sidecar:
        stem.with_suffix(".json").write_text(json.dumps(sidecar))
    return root


def on_recalls(table, **changes):
    said = table["trial_type"] == "REC_WORD"
    return table.assign(**{name: table[name].mask(said, change(table)) for name, change in changes.items()})


def run(source, **options):
    return run_recall(source, permutations=20, scheduler="inline", **options)


def totals(source, **options):
    return run(source, **options)["subjects"][["n_lists", "n_correct", "n_intrusions"]].sum().tolist()


def gap(table):
    return -table["onset"].diff(-1)


CLOCKS = {
    "time to the next row": lambda t: on_recalls(t, response_time=gap),
    "the same, without samples": lambda t: on_recalls(t, response_time=gap).drop(columns="sample"),
    "the same, in shuffled rows": lambda t: on_recalls(t, response_time=gap).sample(frac=1, random_state=0),
    "shuffled rows and no other clock": lambda t: t.drop(columns=["onset", "sample"]).sample(frac=1, random_state=0),
    "time since the last row": lambda t: on_recalls(t, response_time=lambda t: t["onset"].diff()),
    "time since the session began": lambda t: on_recalls(t, response_time=lambda t: t["onset"]),
    "undeclared milliseconds": lambda t: on_recalls(t, response_time=lambda t: t["response_time"] * 1000),
    "one slip": lambda t: t.assign(response_time=t["response_time"].mask(t.index == 5, 9.0)),
    "onsets that run backwards": lambda t: on_recalls(t, onset=lambda t: t["onset"] + 14 - 2 * t["response_time"]),
    "onsets that the samples contradict": lambda t: on_recalls(t, onset=lambda t: t["onset"] + t["response_time"] / 4),
    "placeholder onsets": lambda t: t.assign(onset=-0.002, sample=-1),
    "recalls far from their cues": lambda t: on_recalls(
        t, onset=lambda t: t["onset"] + 134.6, sample=lambda t: t["sample"] + 67_300
    ),
}


@pytest.mark.parametrize("fault", CLOCKS)
def test_a_clock_that_the_others_contradict_is_not_used(fault, tmp_path):
    recalls = score(read_recall(save(tmp_path, CLOCKS[fault](session()))).events).recalls
    assert recalls["item"].str[0].tolist() == list("ABCD" * 2)
    assert recalls["response_time"].tolist() == pytest.approx(TIMES * 2)
    assert {"onset", "cue_onset"} <= set(recalls)


@pytest.mark.parametrize("absent", [["onset"], ["onset", "sample"]])
def test_without_onsets_a_contradicted_response_time_is_dropped(absent, tmp_path):
    recalls = score(read_recall(save(tmp_path, on_recalls(session(), response_time=gap).drop(columns=absent))).events)
    assert recalls.recalls["item"].str[0].tolist() == list("ABCD" * 2)
    assert recalls.recalls["response_time"].isna().all()


def test_declared_units_are_honoured(tmp_path):
    table = session().eval("onset = onset * 1000\nresponse_time = response_time * 1000")
    save(tmp_path, table, sidecar={"onset": {"Units": "milliseconds"}})
    (tmp_path / "task-fr_beh.json").write_text('{"response_time": {"Units": "ms"}}')
    data = read_recall(tmp_path)
    recalls = score(data.events).recalls
    assert recalls["response_time"].tolist() == (recalls["onset"] - recalls["cue_onset"]).tolist() == TIMES * 2
    assert not data.notes
    assert tmp_path / "task-fr_beh.json" in data.inputs
    with pytest.raises(InputError, match='Units "frames"'):
        read_recall(save(tmp_path, table, sidecar={"onset": {"Units": "frames"}}))


@pytest.mark.parametrize("number", [-999, None])
def test_a_cue_without_a_list_belongs_to_the_words_before_it(number, tmp_path):
    table = session().query("trial_type != 'REC_WORD' or list == 1")
    table["list"] = table["list"].mask(table["trial_type"] == "REC_START", number)
    assert totals(save(tmp_path, table)) == [2, 4, 0]


def test_a_list_with_recalls_was_not_abandoned(tmp_path):
    table = session([1, 2, 3]).query("trial_type == 'WORD' or list == 1 or (list == 2 and trial_type == 'REC_WORD')")
    results = run(save(tmp_path, table))
    assert results["subjects"]["n_lists"].tolist() == [2]
    assert "Left out: 1 list (abandoned before recall)" in results.summary


@pytest.mark.parametrize("mark", ["<>", "[]", "VV", " vv", "< >", "<VV>", "[cough]", "!"])
def test_a_sound_is_no_intrusion_and_breaks_no_transition(mark, tmp_path):
    row = run(save(tmp_path, session(said=["A", mark, "B"])))["subjects"].iloc[0]
    assert row[["n_correct", "n_intrusions", "temporal_factor"]].tolist() == [4, 0, 1]


def test_a_table_has_sounds_too_but_a_studied_mark_is_a_word():
    table = pd.DataFrame({"item": ["VV", "b", "vv", "<>", "???"], "position": [1, 2, 1, 2, 3]})
    assert totals(table.assign(subject="a", list=1, trial_type=["study"] * 2 + ["recall"] * 3)) == [1, 1, 1]


def test_the_list_number_comes_from_the_column_that_the_words_fill(tmp_path):
    table = session().rename(columns={"list": "trial"})
    table["list"] = np.where(table["trial_type"] == "REC_START", 7, np.nan)
    assert totals(save(tmp_path, table)) == [2, 8, 0]


def test_columns_can_be_named_in_bids(tmp_path):
    save(tmp_path, session().rename(columns={"list": "Block", "item_name": "Stimulus"}).assign(list=1))
    assert totals(tmp_path, columns={"list": "Block", "item": "Stimulus"}) == [2, 8, 0]
    with pytest.raises(InputError, match="subject"):
        run(tmp_path, columns={"subject": "ID"})


def test_list_zero_is_real_where_practice_has_its_own_rows(tmp_path):
    table = session([0, 1])
    assert "list 0 is taken for practice" in run(save(tmp_path, table)).summary
    assert totals(tmp_path, first_list=0) == [2, 8, 0]
    practice = table.head(1).assign(trial_type="PRACTICE_WORD", onset=-5)
    assert totals(save(tmp_path, pd.concat([practice, table]))) == [2, 8, 0]


def test_a_list_that_was_begun_again_keeps_its_last_words(tmp_path):
    table = session()
    assert totals(save(tmp_path, pd.concat([table.head(2).assign(item_name="X", onset=[-9, -7]), table]))) == [2, 8, 0]


@pytest.mark.parametrize("positions", [[1, 1, 1, 1], [1, 2, 1, 3]])
def test_muddled_serial_positions_are_no_new_beginning(positions, tmp_path):
    table = session()
    table.loc[:3, "serialpos"] = positions
    assert "1 list (a serial position comes twice" in run(save(tmp_path, table)).summary


def test_all_tasks_are_read_wherever_their_events_are(tmp_path):
    save(tmp_path, session(), task="x")
    save(tmp_path, session([3]), task="y")
    save(tmp_path, session(), "b", "y", "eeg")
    results = run(tmp_path)
    assert results["subjects"]["n_lists"].tolist() == [3, 2]
    assert "tasks x, y are pooled" in results.summary
    assert totals(tmp_path, task="y") == [3, 12, 0]


def test_sessions_that_count_positions_from_zero_line_up(tmp_path):
    save(tmp_path, session(said="A"))
    save(tmp_path, session(said="A").eval("serialpos = serialpos - 1"), "b")
    assert run(tmp_path)["first_recall"].query("actual > 0")["position"].tolist() == [1, 1]


def test_losses_are_on_the_first_screen_and_nobody_is_an_error(cli, tmp_path):
    root = save(tmp_path / "bids", session().query("trial_type == 'WORD'"), "b")
    refused = cli("recall", root, "--out", "o")
    assert refused.status == 2
    assert "abandoned" in refused.err
    (save(root, session()) / "sub-c").mkdir()
    out = " ".join(cli("recall", root, "--out", "o").out.split())
    top = (tmp_path / "o/report.html").read_text("utf-8").split("<h2")[0]
    for part in ["2 subjects (", "no events file", "1 session (no usable list)", "2 lists (abandoned before recall)"]:
        assert part in out
        assert part in top


@settings(max_examples=25, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([None, 0, 1.5, 9]),
            st.sampled_from(["WORD", "WORD", "REC_START", "REC_WORD", "REC_WORD_VV", "PRACTICE_WORD", None]),
            st.sampled_from([None, -1, 0, 2.5]),
            st.sampled_from([None, "A", "B", "<>"]),
            st.sampled_from([None, -999, 0, 1, 2]),
            st.sampled_from([None, -999, 0, 1, 1, 2]),
        ),
        max_size=12,
    )
)
def test_any_events_are_scored_or_refused(tmp_path_factory, rows):
    root = save(tmp_path_factory.mktemp("bids"), pd.DataFrame(rows, columns=session().columns[:-1]))
    try:
        results = run(root)
    except InputError:
        return
    assert results["subjects"]["recall_rate"].between(0, 1).all()


@pytest.fixture(scope="module")
def lists():
    table = run_synth_recall(subjects=2, lists=4, scheduler="inline")["recall"].astype({"session": str})
    return table.assign(item=table["item"] + "01")


@pytest.mark.parametrize(
    ("column", "respell"),
    [
        ("subject", str.upper),
        ("subject", lambda label: label.replace("h0", "h ")),
        ("session", "0{}".format),
        ("item", lambda item: item.replace("01", "1")),
    ],
)
def test_labels_match_across_case_spaces_and_leading_zeros(lists, column, respell):
    changed = lists.assign(**{column: lists[column].mask(lists["trial_type"] == "recall", lists[column].map(respell))})
    pd.testing.assert_frame_equal(run(changed)["subjects"], run(lists)["subjects"])


def test_alike_labels_with_lists_of_their_own_stay_apart(lists):
    assert len(run(lists.replace({"subject": {"synth02": "Synth1"}}))["subjects"]) == 2
    digits = pd.DataFrame(
        {"item": ["012", "12", "12"], "position": [1, 2, 1], "trial_type": ["study"] * 2 + ["recall"]}
    )
    assert run(digits.assign(subject="a", list=1))["recalls"]["study_position"].tolist() == [2]


@pytest.mark.parametrize(("column", "label"), [("subject", "P"), ("session", "day")])
def test_labels_that_cannot_be_matched_are_refused(lists, column, label):
    changed = lists.assign(**{column: lists[column].mask(lists["trial_type"] == "recall", label + lists[column])})
    with pytest.raises(InputError, match=f'{column} "{label}.* has recalls but no study rows'):
        run(changed)


@pytest.mark.parametrize("shift", [0, -1])
def test_study_positions_given_as_output_positions_are_refused(lists, shift):
    recalls = run(lists)["recalls"].query("outcome == 'correct'")
    recalls = recalls.assign(trial_type="recall", position=recalls["study_position"] + shift)
    with pytest.raises(InputError, match="study position"):
        run(pd.concat([lists.query("trial_type == 'study'"), recalls], ignore_index=True))


def test_recalls_under_the_wrong_lists_and_silent_sessions_are_named(lists):
    said = (lists["trial_type"] == "recall") & (lists["subject"] == "synth01")
    changed = lists.assign(list=lists["list"].mask(said, lists["list"] % 4 + 1))[~said | (lists["session"] == "1")]
    summary = run(changed).summary
    assert "recalls of synth01 (session 1) belong to other lists" in summary
    assert "no recall at all for synth01 (session 2)" in summary
    assert "synth02" not in summary


def test_own_columns_of_events_and_participants_are_kept_as_text(tmp_path):
    table = session()
    said = table["trial_type"] == "REC_WORD"
    table = table.assign(condition=np.where(table["list"] == 1, "none", "test"), recalled=1.0, empty=None, sex="word")
    save(tmp_path, table.assign(delay=table["list"].where(said)))
    (tmp_path / "participants.tsv").write_text("participant_id\tgroup\tsex\nsub-a\t007\tF\nsub-b\tn/a\tM\n")
    words = score(read_recall(tmp_path).events).words
    assert words["condition"].tolist() == ["none"] * 4 + ["test"] * 4
    assert words["delay"].tolist() == ["1"] * 4 + ["2"] * 4
    assert words.loc[0, ["own_recalled", "group", "sex", "participant_sex"]].tolist() == ["1", "007", "word", "F"]
    assert "empty" not in words


def test_a_table_keeps_its_own_columns_and_response_times(tmp_path):
    (tmp_path / "r.csv").write_text(
        "subject,list,trial_type,position,item,Font size,outcome,response_time\n"
        "1,1,study,1,a,big,NA,\n1,1,study,2,b,small,x,\n1,1,recall,1,b,,,2.5\n"
    )
    scored = score(read_recall(tmp_path / "r.csv").events)
    assert scored.words["Font size"].tolist() == ["big", "small"]
    assert scored.words["own_outcome"].isna().tolist() == [True, False]
    assert scored.recalls.loc[0, ["outcome", "response_time"]].tolist() == ["correct", 2.5]
