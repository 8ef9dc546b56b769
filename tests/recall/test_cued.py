"""Cued recall, in which a probe is scored by its first response."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episodica import InputError, run_recall
from episodica.recall.events import read_recall
from episodica.recall.scoring import score, subject_counts
from episodica.recall.settings import ReadingSettings


def table(text):
    header, *rows = (row.split(",") for row in text.split())
    return pd.DataFrame(rows, columns=header)


def outcomes(source, **options):
    return score(read_recall(source, ReadingSettings(**options)).events).recalls["outcome"].tolist()


def bids(root, text):
    (root / "sub-a/beh").mkdir(parents=True, exist_ok=True)
    table(text).replace("", "n/a").to_csv(root / "sub-a/beh/sub-a_task-x_events.tsv", sep="\t", index=False)
    return root


def test_paired_associates_give_the_reference_counts(shared, tmp_path):
    results = run_recall(shared("data/openneuro/ds005059"), out=tmp_path, scheduler="inline")
    ours = results["subjects"].set_index("subject")
    whole, pairs = (
        pd.read_csv(shared(f"reference/behaviour/{name}.csv"), index_col=["dataset", "subject"]).loc["ds005059"]
        for name in ("openneuro", "openneuro_pairs")
    )
    theirs = whole.join(pairs[["n_passes", "n_silent"]])
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs, check_exact=False, rtol=0, atol=1e-8)
    assert "Cued recall" in (tmp_path / "report.html").read_text("utf-8")


def test_typed_final_tests_are_scored_as_a_direct_comparison_does(shared):
    path = shared("data/typed/cued_recall.csv")
    final = pd.read_csv(path, keep_default_na=False).query("phase == 'final'")
    same = final["response"].str.lower().str.replace(" ", "") == final["target"].str.lower()
    ours = run_recall(path, by="condition", formula="none", scheduler="inline")["conditions"]
    theirs = same.groupby([final["participant"].astype(str), final["condition"]]).sum()
    assert ours.set_index(["subject", "condition"])["n_correct"].to_dict() == theirs.to_dict()


def test_only_the_first_response_counts_and_only_for_its_own_probe():
    probes = table("""subject,list,cue,target,response
        a,1,cat,pen,<> a,1,cat,pen,PEN a,1,dog,ink,pen a,1,dog,ink,ink a,1,owl,pen,pen a,1,elk,pass,pass
        a,2,fox,cup,Pass a,2,hen,jar,dog a,2,bee,rug,sky a,2,ant,bed,""")
    assert outcomes(probes) == [
        *["correct", "within_list_intrusion", "correct", "correct"],
        *["pass", "prior_list_intrusion", "extra_list_intrusion"],
    ]
    counts = subject_counts(score(read_recall(probes).events)).iloc[0]
    assert counts[["n_words", "n_correct", "n_intrusions", "n_passes", "n_silent"]].tolist() == [8, 3, 3, 1, 1]


def test_targets_come_from_study_rows_or_a_key(tmp_path):
    rows = table("subject,phase,cue,target,response a,study,cat,pen, a,study,dog,ink, a,test,ink,,dog a,test,cat,,ink")
    scored = score(read_recall(rows).events)
    assert scored.words[["position", "cue", "item"]].to_numpy().tolist() == [[1, "cat", "pen"], [2, "ink", "dog"]]
    (key := tmp_path / "key.csv").write_text("cue,target\nCat,pen\ndog,ink\n")
    assert outcomes(table("subject,cue,response a,dog,ink a,cat,sky"), key=key) == ["correct", "extra_list_intrusion"]


def test_a_misspelling_is_credited_only_to_its_own_probe():
    probes = table("subject,cue,target,response a,cat,kettle,ketle a,dog,meadow,ketle")
    assert run_recall(probes, typed=True)["recalls"]["outcome"].tolist() == ["correct", "extra_list_intrusion"]


def test_bids_under_a_labs_own_names(tmp_path):
    root = bids(
        tmp_path,
        """onset,event,left,right,typed,delay 0,learn,cat,pen,,long 2,learn,dog,ink,,short 4,learn,owl,cup,,long
        9,ask,dog,,ink, 12,ask,cat,,sky,""",
    )
    columns = {"trial_type": "event", "cue": "left", "target": "right", "response": "typed"}
    data = read_recall(root, ReadingSettings(columns=columns, event_types={"study": "learn", "probe": "ask"}))
    words = score(data.events).words
    assert dict(zip(words["delay"], words["recall_row"] >= 0, strict=True)) == {"short": True, "long": False}
    assert words["cue"].tolist() == ["cat", "dog"]
    assert [(own.count, own.reason) for own in data.exclusions] == [(1, "never probed")]


def test_a_test_that_was_broken_off_gives_way_to_the_list_begun_again(tmp_path):
    pairs = "STUDY_PAIR,1,1,A,B,, STUDY_PAIR,1,2,C,D,, "
    first = "TEST_PROBE,1,1,A,B,A, REC_EVENT,1,1,A,B,A,{} "
    header = "trial_type,list,serialpos,study_1,study_2,probe_word,resp_word "
    root = bids(tmp_path, header + pairs + first.format("X") + pairs + first.format("B") + "TEST_PROBE,1,2,C,D,D,")
    assert outcomes(root) == ["correct"]


def test_what_needs_free_recall_refuses_cued_recall():
    with pytest.raises(InputError, match="holds cued recall"):
        read_recall(table("subject,cue,target,response a,cat,pen,pen"), cued=False)


TYPES = ["STUDY_PAIR", "TEST_PROBE", "REC_EVENT", "study", "recall", "test", ""]
WORD, NUMBER = st.sampled_from(["A", "B", "<>", ""]), st.sampled_from(["1", "1", "2", "0", "-999", ""])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(TYPES), NUMBER, NUMBER, WORD, WORD, WORD, WORD), max_size=8), st.booleans())
def test_any_bids_events_are_scored_or_refused(tmp_path_factory, rows, cued):
    header = "trial_type,list,serialpos,study_1,study_2,probe_word,resp_word"
    header = header if cued else "trial_type,block,onset,word,x,y,z"
    root = bids(tmp_path_factory.getbasetemp() / "pairs", " ".join([header, *map(",".join, rows)]))
    try:
        scored = score(read_recall(root).events)
    except InputError:
        return
    assert subject_counts(scored)["recall_rate"].between(0, 1).all()
