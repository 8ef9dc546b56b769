"""Every layout gives the events of the long table that it stands for, or says why it cannot."""

import io
import json
import shlex
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from episodica import InputError, check
from episodica.recall.curves import first_recall, lag_crp, serial_position_curve
from episodica.recall.events import read_recall
from episodica.recall.scoring import score, subject_counts
from episodica.recall.settings import ReadingSettings

WORDS = ["kettle", "lantern", "meadow", "pebble", "walnut", "tunnel", "ribbon", "acorn", "harbour", "violin"]


def read(source, **options):
    return read_recall(source, ReadingSettings(**options))


def totals(source, **options):
    counts = subject_counts(score(read(source, **options).events))
    return [len(counts), *counts[["n_lists", "n_words", "n_correct", "n_intrusions"]].sum()]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="data.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


CASES = {
    "rec-start-without-list/bids": [2, 4, 16, 8, 0],
    "vocalisation-marker/bids": [1, 1, 4, 2, 0],
    "trial-and-list-columns/bids": [1, 2, 8, 4, 0],
    "bids-paired-associates/bids": [1, 1, 4, 2, 1],
    "recalls-matrix/recalls.txt": [1, 4, 16, 11, 1],
    "recalls-matrix/data.mat": [2, 4, 16, 11, 1],
    "responses-and-key": [1, 1, 4, 2, 1],
    "row-per-studied-word/recall.csv": [1, 1, 4, 2, 0],
    "list-in-one-cell": [1, 2, 8, 5, 0],
    "list-in-one-cell/s1_task.csv": [1, 2, 8, 5, 0],
}


@pytest.mark.parametrize("case", CASES)
def test_the_shapes_of_real_data_need_no_option(shared, case):
    path = shared(f"cases/recall/{case}")
    assert totals(path) == CASES[case]
    assert f"{CASES[case][3]} correct" in check(path)


def test_the_order_of_recall_survives(shared):
    for name in ("recalls.txt", "data.mat"):
        curve = serial_position_curve(score(read(shared(f"cases/recall/recalls-matrix/{name}")).events))
        assert curve.groupby("position")["probability"].mean().tolist() == [0.5, 0.5, 0.75, 1]
    scored = score(read(shared("cases/recall/row-per-studied-word")).events)
    assert first_recall(scored).query("actual > 0")["position"].tolist() == [4]
    assert lag_crp(scored).query("actual > 0")["lag"].tolist() == [-3]


def matrix(lists, pad=0):
    width = max(2, *(len(said) for *_, said in lists))
    return np.array([[*(at + 1 if at >= 0 else -1 for at in said), *[pad] * (width - len(said))] for *_, said in lists])


def spoken(words, said):
    return [words[at] if at >= 0 else "zebra" for at in said]


def as_mat(folder, lists):
    fields = {"subject": [[who] for who, *_ in lists], "recalls": matrix(lists)}
    savemat(folder / "a.mat", {"data": fields | {"pres_items": np.array([words for _, words, _ in lists], object)}})
    return folder / "a.mat"


def as_transposed_hdf5(folder, lists):
    with h5py.File(folder / "a.h5", "w") as file:
        file["data/subject"] = [[who for who, *_ in lists]]
        file["data/recalls"] = matrix(lists).T
        file["data/listLength"] = [[4] * len(lists)]
    return folder / "a.h5"


def as_matlab_73(folder, lists):
    with h5py.File(folder / "a.mat", "w", userblock_size=512) as file:
        file["data/subject"] = [[float(who) for who, *_ in lists]]
        file["data/recalls"] = matrix(lists, np.nan).T
        links = np.empty((4, len(lists)), h5py.ref_dtype)
        for row, column in np.ndindex(links.shape):
            word = np.array([[ord(letter)] for letter in lists[column][1][row]], np.uint16)
            (entry := file.create_dataset(f"#refs#/{row}_{column}", data=word)).attrs["MATLAB_class"] = np.bytes_(
                "char"
            )
            links[row, column] = entry.ref
        file.create_dataset("data/pres_items", data=links).attrs["MATLAB_class"] = np.bytes_("cell")
    with (folder / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return folder / "a.mat"


def as_matrix_table(folder, lists):
    table = pd.DataFrame(matrix(lists, np.nan)).add_prefix("rec")
    return table.assign(subject=[who for who, *_ in lists], list_length=4)


def as_cells(folder, lists):
    rows = [(who, str(words), "\n".join(spoken(words, said))) for who, words, said in lists]
    return pd.DataFrame(rows, columns=["participant", "words", "answer"])


def as_merged_table(folder, lists):
    rows = []
    for number, (who, words, said) in enumerate(lists):
        rows += [(who, number, word, at + 1, None) for at, word in enumerate(words) if at not in said]
        turns = enumerate(zip(said, spoken(words, said), strict=True), start=1)
        rows += [(who, number, word, at + 1 or None, turn) for turn, (at, word) in turns]
    return pd.DataFrame(rows, columns=["subject", "list", "item", "input", "output"])


def as_responses_and_key(folder, lists):
    key = [(who, f"L{n}", word) for n, (who, words, _) in enumerate(lists) for word in words]
    said = [(who, f"l{n}", word) for n, (who, words, said) in enumerate(lists) for word in spoken(words, said)]
    pd.DataFrame(key, columns=["subject", "list", "word"]).to_csv(folder / "key.csv")
    pd.DataFrame(said, columns=["Sub.ID", "List", "response"]).to_csv(folder / "said.csv")
    return folder


def as_jspsych(folder, lists):
    for person in {who for who, *_ in lists}:
        trials = [{"task": "intro", "stimulus": "<p>Welcome</p>", "response": " "}]
        for _, words, said in (own for own in lists if own[0] == person):
            trials += [{"task": "study", "stimulus": f"<b>{text}</b>"} for word in words for text in ("+", word)]
            trials += [{"task": "recall", "response": {"Q0": ", ".join(spoken(words, said))}}]
        trials = [trial | {"trial_type": "plugin", "trial_index": at} for at, trial in enumerate(trials)]
        (folder / f"{person}.json").write_text(json.dumps(trials))
    return folder


def as_psychopy(folder, lists):
    for person in {who for who, *_ in lists}:
        rows = []
        for number, (_, words, said) in enumerate(own for own in lists if own[0] == person):
            rows += [(word, at, number, None, person) for at, word in enumerate(words)]
            rows += [(None, None, number, " ".join(spoken(words, said)), person)]
        columns = ["word", "study.thisN", "lists.thisN", "box.text", "participant"]
        pd.DataFrame(rows, columns=columns).to_csv(folder / f"{person}_task.csv", index=False)
    return folder


def as_bids(folder, lists):
    for person in {who for who, *_ in lists}:
        rows = []
        for _, words, said in (own for own in lists if own[0] == person):
            rows += [("study", word) for word in words] + [("recall", word) for word in spoken(words, said) or [None]]
        (beh := folder / f"sub-{person}/beh").mkdir(parents=True)
        table = pd.DataFrame(rows, columns=["trial_type", "word"]).rename_axis("onset")
        table.to_csv(beh / f"sub-{person}_task-a_events.tsv", sep="\t", na_rep="n/a")
    return folder


WRITERS = [as_mat, as_transposed_hdf5, as_matlab_73, as_matrix_table, as_cells, as_merged_table]
WRITERS += [as_responses_and_key, as_jspsych, as_psychopy, as_bids]


@pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)
@pytest.mark.parametrize("seed", range(3))
def test_random_recall_is_the_same_in_every_layout(tmp_path, write, seed):
    rng = np.random.default_rng(seed)
    lengths = [3, 0, 5, 2, 4, 0] if seed else rng.integers(1, 6, 6)
    lists = [
        (1 + at // 3, rng.permutation(WORDS)[:4].tolist(), rng.integers(-1, 4, n).tolist())
        for at, n in enumerate(lengths)
    ]
    scored = score(read(write(tmp_path, lists)).events)
    found = scored.recalls.assign(at=scored.words["position"].reindex(scored.recalls["word_row"]).fillna(0).array - 1)
    assert scored.words["subject"].tolist() == ["1"] * 12 + ["2"] * 12
    assert [found.loc[found["list_id"] == at, "at"].tolist() for at in range(6)] == [said for *_, said in lists]


def test_a_struct_keeps_its_conditions_times_and_prior_list_intrusions(tmp_path):
    fields = {"subject": 7, "pres_itemnos": [[1, 2, 3], [4, 5, 0]], "recalls": [[3, 0], [-1, 2]]}
    fields |= {"rec_itemnos": [[3, 0], [2, 5]], "times": [[1500, 0], [2000, 4000]], "listtype": [[0], [1]]}
    savemat(tmp_path / "a.mat", {"data": {"short": fields | {"pres_task": [[0, 1, 0], [1, 1, 0]]}, "long": fields}})
    with pytest.raises(InputError, match=r"--columns recalls=data\.short\.recalls"):
        read(tmp_path / "a.mat")
    scored = score(read(tmp_path / "a.mat", columns={"recalls": "data.short.recalls"}).events)
    assert scored.recalls["outcome"].tolist() == ["correct", "prior_list_intrusion", "correct"]
    assert scored.recalls["response_time"].tolist() == [1.5, 2, 4]
    assert ["".join(scored.words[name]) for name in ("listtype", "pres_task")] == ["00011", "01011"]


def test_an_hdf5_file_cannot_bring_in_another_file(tmp_path):
    (tmp_path / "other").write_bytes(bytes([1, 2, 2, 1]))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("recalls", (2, 2), "u1", external=str(tmp_path / "other"))
    with pytest.raises(InputError, match="no array named recalls"):
        read(tmp_path / "a.h5")


WORD_ROWS = "subject,list,position,word,output_position\n" + "".join(f"a,1,{n},w{n},{{}}\n" for n in (1, 2, 3, 4))


@pytest.mark.parametrize("marks", [(2, "", "NA", 1), (2, 0, 0, 1), (1, -1, -1, 0), (1, "", "", 0), (2, 999, 999, 1)])
def test_words_not_recalled_have_any_usual_mark(saved, marks):
    assert score(read(saved(WORD_ROWS.format(*marks))).events).recalls["item"].tolist() == ["w4", "w1"]


def test_no_transition_is_counted_across_a_skipped_output_position(saved):
    scored = score(read(saved(WORD_ROWS.format(1, 3, 4, ""))).events)
    assert lag_crp(scored)["actual"].sum() == 1


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("3 0 1\n2 1 3\n", {}, "0 or a gap comes before a recall"),
        ("a,2,1,3\nb,3,1,2\n", {"layout": "matrix"}, "neither rows of numbers only"),
        ("3,,1\n2,1,3\n", {}, "row 1: 0 or a gap"),
        ("#DIV/0!,3,1\n2,1,3\n", {}, "row 1: .* not a row of numbers"),
        ("subject,r1,r2\na,1,2\nTotal,1,2\n", {}, "row 3: this row sums up"),
        ("subject,words,response\na,cat dog pen,dog\na,Total,\n", {}, "row 3: .* is one item"),
        (WORD_ROWS.format(1, 2, 3, 4).replace("a,1,1", "a,practice,1"), {}, 'called "practice"'),
        ("3 2 1\n2 7\n", {"list_length": 3}, "row 2: 7 is past the end"),
        ("12 2\n11 12\n", {}, "--list-length"),
        ("1 2.5\n2 1\n", {}, "2.5 is no serial position"),
        ("1 3 2\n1 2\n1 3\n2 3 1\n2 1\n2 3\n", {}, "first column seems to number people"),
        (WORD_ROWS.format(1, 1, "", ""), {}, "row 3: another word .* output_position 1"),
        (WORD_ROWS.format(1, 99, "", ""), {}, "such as 99 marked"),
        ("subject,word,response\na,cat,dog\na,pen,ink\n", {}, "may be free or cued"),
        ("who,words,response\na,cat dog pen,dog\nb,cat dog pen,pen\n", {}, "no column 'subject'"),
        ("who,list,trial_type,position,item\na,1,study,1,cat\n", {}, "no column 'subject'"),
        ("subject,list,response\na,1,dog\n", {}, "--key FILE"),
        ("subject,cue,response\na,cat,dog\n", {}, "has no one right answer"),
        ("subject,words,response\na,cat dog pen,dog\n", {"event_types": {"stduy": "a"}}, 'Did you mean "study"'),
    ],
)
def test_what_the_file_does_not_settle_is_refused(saved, text, options, message):
    with pytest.raises(InputError, match=message):
        read(saved(text), **options)


def test_a_list_without_responses_is_counted_unless_lists_differ_between_people(saved):
    key = saved("list,word\nA,cat\nA,dog\nB,pen\nB,ink\n", "key.csv")
    between = read(saved("subject,list,response\na,A,cat\nb,B,pen\n"), key=key)
    assert (len(between.events), between.exclusions) == (6, [])
    within = read(saved("subject,list,response\na,A,cat\na,B,\nb,A,cat\nb,B,pen\nc,A,dog\n"), key=key)
    assert [(own.subject, own.what, own.count) for own in within.exclusions] == [("c", "lists", 1)]
    with pytest.raises(InputError, match=r'row 2: .* no list "c"'):
        read(saved("subject,list,response\na,C,cat\n"), key=key)


@pytest.mark.parametrize("above", ["subject,1,2\n7,", ",0,1\n0,", '"","V1","V2"\n"1",', "Experiment 1\n\n"])
def test_a_header_or_title_above_a_matrix_is_no_list(saved, above):
    assert totals(saved(above + "2,1\n")) == [1, 1, 2, 2, 0]


def test_a_phrase_among_single_words_is_one_item(saved):
    path = saved("subject,word,response\na,cat,\na,jack in box,\na,dog,\na,,dog jack in box\n")
    assert totals(path) == [1, 1, 3, 2, 0]


def test_a_folder_counts_its_copies_broken_files_and_sessions(saved, tmp_path):
    whole = "word,t.thisN,box.text,participant\ncat,0,,a\ndog,1,,a\n,,dog,a\n"
    saved(whole, "a_1.csv")
    saved(whole, "a_1 copy.csv")
    saved(whole.replace(",,dog", ",,cat dog") + "pen,0,,a\n", "a_2.csv")
    saved("", "b.csv")
    data = read(tmp_path)
    assert totals(tmp_path) == [1, 2, 4, 3, 0]
    assert sorted(own.reason.split()[1] for own in data.exclusions) == ["before", "copy", "is"]
    saved("1 2\n2 1\n", "c.txt")
    with pytest.raises(InputError, match="several kinds"):
        read(tmp_path)


UNKNOWN = {
    "a.csv": "who,blk,what,nth,noun\n"
    + "".join(
        f"{who},{n},enc,1,{WORDS[n]}\n{who},{n},enc,2,{WORDS[n + 4]}\n{who},{n},ret,1,{WORDS[n + 4]}\n"
        for who in "ab"
        for n in (1, 2)
    ),
    "b.csv": "who,left,right,said\n"
    + "".join(f"a,{WORDS[n]},{WORDS[n + 4]},{WORDS[min(n + 4, 6)]}\n" for n in range(4)),
    "js/a.csv": "trial_type,trial_index,stimulus,response\nshow,0,cat,\nshow,1,dog,\n"
    'survey-text,2,,"{""Q0"":""dog cat""}"\n',
    "bids/sub-a/beh/sub-a_task-x_events.tsv": "event\tnoun\nenc\tcat\nenc\tdog\nenc\tpen\nret\tdog\n",
}


@pytest.mark.parametrize(("name", "correct"), list(zip(UNKNOWN, [4, 3, 2, 1], strict=True)))
def test_the_settings_that_check_prints_can_be_pasted(saved, cli, name, correct):
    saved(UNKNOWN[name], name)
    path = name.partition("/")[0]
    refused = cli("check", path)
    assert refused.status == 2
    options = refused.err.partition("add it to the command:")[2].strip().splitlines()[0]
    assert f"Recalls: {correct} correct" in cli("check", path, *shlex.split(options)).out


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"$FL2@(#) SPSS\0", "SPSS"),
        (b"RDX3\nX\n\0", "R data"),
        (b"\x80\x04\x95\0", "pickle"),
        (b"PAR1\x15\x04", "Parquet"),
        (zipped("content.xml"), "OpenDocument"),
        (zipped("a.csv"), "zip archive"),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_a_format_that_is_not_read_is_named(saved, content, name):
    for attempt in (read, check):
        with pytest.raises(InputError, match=name) as caught:
            attempt(saved(content))
        assert "damaged" not in str(caught.value)


HEADERS = [
    "subject,list,position,word,output_position",
    "participant,words,response,list",
    "word,a.thisN,box.text,block",
    "trial_type,trial_index,stimulus,response,task",
    "subject,cue,target,response,phase,trial",
    "subject,list,cue,response,position,response_time",
    "subject,r1,r2,list,list_length",
    "subject,list,position,response",
    "who,what,which",
    "1,2,3",
]
CELLS = [
    "",
    "0",
    "1",
    "2",
    "-1",
    "88",
    "1e9",
    "cat",
    "dog",
    "cat dog pen",
    "study",
    "recall",
    "<>",
    "[]",
    "{",
    "NA",
    "|",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(HEADERS), st.data(), st.sampled_from([None, None, "cells", "cued", "words", "matrix", "key"]))
def test_any_table_is_scored_or_refused(tmp_path_factory, header, data, layout):
    columns = [data.draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3)) for _ in header.split(",")]
    rows = data.draw(st.lists(st.tuples(*map(st.sampled_from, columns)), max_size=6))
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_text("\n".join([header, *map(",".join, rows), ""]))
    (key := path.with_name("fuzz-key.csv")).write_text("list,cue,target\n1,dog,cat\n2,cat,dog\n")
    try:
        scored = score(read(path, **{"key": key} if layout == "key" else {"layout": layout}).events)
    except InputError:
        return
    assert subject_counts(scored)["recall_rate"].between(0, 1).all()


ARRAYS = st.sampled_from(
    [
        1,
        "a",
        [],
        [[1, 2], [2, 0]],
        [[1], [2]],
        [[np.nan, -1], [np.inf, 1]],
        [1, 2, 3],
        [[0, 0], [0, 0]],
        [["a", "b"]] * 2,
    ]
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(["subject", "pres_itemnos", "rec_itemnos", "times", "listLength", "list", "row"]), ARRAYS
    ),
    ARRAYS,
    st.booleans(),
)
def test_any_struct_is_scored_or_refused(tmp_path_factory, fields, recalls, hdf5):
    path, fields = tmp_path_factory.getbasetemp() / "fuzz.mat", fields | {"recalls": recalls}
    if hdf5:
        with h5py.File(path, "w") as file:
            file.update(fields)
    else:
        savemat(path, {"data": fields})
    try:
        scored = score(read(path).events)
    except InputError:
        return
    assert subject_counts(scored)["recall_rate"].between(0, 1).all()


@pytest.mark.parametrize("write", [as_mat, as_matlab_73])
def test_a_file_that_was_cut_short_is_refused(tmp_path, write):
    path = write(tmp_path, [(1, WORDS[:4], [0, 1])] * 2)
    whole = path.read_bytes()
    for size in range(20, len(whole) - 8, len(whole) // 12):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError):
            read(path)


def test_a_file_that_crashes_scipy_is_refused(shared, saved):
    content = bytearray(shared("cases/recall/recalls-matrix/data.mat").read_bytes())
    content[265] = 200
    with pytest.raises(InputError, match="is damaged"):
        read(saved(bytes(content), "a.mat"))
