import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from episodica import InputError, run_recall, run_synth_recall
from episodica.recall.clustering import sequences
from episodica.recall.events import read_recall
from episodica.recall.scoring import score, unusable_recalls
from episodica.recall.settings import ReadingSettings, ScoringSettings, TrialSettings
from episodica.runs.fingerprints import fingerprint

TABLE = """subject,list,trial_type,position,item
007,1,study,1,null
007,1,study,2,NA
007,1,study,3,cat
007,1,study,4,dog
007,1,recall,1,NULL
007,1,recall,2,na
"""


def test_80_patients_match_psifr_and_the_reference_nulls(shared):
    results = run_recall(shared("data/catfr"), permutations=10_000, scheduler="inline")
    ours, reference = results["subjects"].set_index("subject"), shared("reference/catfr")
    theirs = pd.read_csv(reference / "behaviour.csv", index_col="subject")
    columns = ours.columns.intersection(theirs.columns)
    assert len(columns) == 9
    assert_allclose(ours[columns], theirs[columns], atol=1e-8)
    curve = results["serial_position"].pivot(index="subject", columns="position", values="probability")
    assert_allclose(curve, theirs.filter(like="spc_"), atol=1e-8)
    assert_allclose(
        results["categories"]["probability"],
        pd.read_csv(reference / "recall_by_category.csv")["recall_rate"],
        atol=1e-8,
    )

    nulls = pd.read_csv(reference / "adjusted_factors.csv", index_col="subject")
    for kind in ("temporal", "category"):
        defined = nulls[f"{kind}_z"].notna()
        assert ours[f"{kind}_z"].notna().equals(defined)
        sd = nulls.loc[defined, f"{kind}_null_sd"]
        assert ((ours[f"{kind}_null_mean"] - nulls[f"{kind}_null_mean"])[defined].abs() < 0.15 * sd).all()
        assert_allclose(ours.loc[defined, f"{kind}_null_sd"], sd, rtol=0.1)
    assert results["exclusions"].query("what == 'session'")[["subject", "session"]].to_numpy().tolist() == [
        ["R1310J", "1"]
    ]


@pytest.mark.parametrize("dataset", ["ds004395", "ds004865", "ds005411", "ds005489"])
def test_other_data_sets_match_psifr_with_no_options(shared, dataset):
    results = run_recall(shared(f"data/openneuro/{dataset}"), permutations=2, scheduler="inline")
    theirs = pd.read_csv(shared("reference/behaviour/openneuro.csv"), index_col=["dataset", "subject"]).loc[dataset]
    ours = results["subjects"].set_index("subject")
    assert list(ours.index) == list(theirs.index)
    assert_allclose(ours[theirs.columns], theirs, atol=1e-8)
    named = "Nearly all recalls of R1531T (session 0) belong to other lists" in results.summary
    assert named == ("other lists" in results.summary) == (dataset == "ds005411")


def test_clean_recalls_match_the_reference(shared):
    expected = pd.read_csv(shared("reference/catfr/behaviour.csv"), index_col="subject")["n_clean_recalls"][:25]
    events = read_recall(shared("data/catfr"), ReadingSettings(subjects=list(expected.index))).events
    scored = score(events)
    reasons = unusable_recalls(scored, events[events["trial_type"] == "vocalisation"], TrialSettings())
    clean = (reasons == "") | reasons.str.contains("response time is 0")  # the reference keeps those
    assert clean.groupby(scored.recalls["subject"]).sum().to_dict() == expected.to_dict()


def test_synth_then_check_then_recall_then_resume(cli, tmp_path):
    assert cli("synth", "recall", "--subjects", 8, "--out", "lists").status == 0
    assert "8 subjects, 16 sessions, 192 lists of 12 words, 25 categories" in cli("check", "lists/recall.csv").out
    first = cli("recall", "lists/recall.csv", "--out", "o")
    assert "8 subjects" in first.out and "No person took part" in first.out
    assert "clustered by order of study" in first.out
    assert "clustered by category" in first.out
    before = (tmp_path / "o/subjects.csv").read_text()
    assert cli("recall", "lists/recall.csv", "--out", "o").status == 0
    assert json.loads((tmp_path / "o/run.json").read_text())["reused"] == 8
    assert (tmp_path / "o/subjects.csv").read_text() == before
    alone = run_recall(tmp_path / "lists", subjects="synth03")["subjects"]
    assert alone["temporal_z"][0] == pytest.approx(pd.read_csv(tmp_path / "o/subjects.csv")["temporal_z"][2])


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "My lists\n\n" + TABLE.replace(",", ";").replace("trial_type", "Trial Type").replace("\n", "\r\n"),
        "\n".join([TABLE.splitlines()[0], *reversed(TABLE.splitlines()[1:])]).replace("subject", "Participant"),
    ],
)
def test_a_table_as_people_save_it(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode("utf-8-sig"))
    row = run_recall(tmp_path / "t.csv")["subjects"].iloc[0]
    assert row[["subject", "n_correct", "temporal_factor"]].tolist() == ["007", 2, 1]
    assert pd.isna(row["category_factor"])


def test_a_report_without_any_recall(cli, tmp_path):
    (tmp_path / "t.csv").write_text("\n".join(TABLE.replace("007", "<b>").splitlines()[:5]))
    assert "recalled 0.0%" in cli("recall", "t.csv", "--out", "o").out
    assert "&lt;b&gt;" in (tmp_path / "o/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("study,2", "study,1", "row 3: subject 007, list 1 already has a study row at position 1"),
        ("study,3,cat", "study,3,", "row 4: a study row has no item"),
        ("recall,1", "recal,1", 'Did you mean "recall"'),
        ("study,4", "study,4000", "at most 1000"),
    ],
)
def test_bad_tables_name_the_row(old, new, message, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE.replace(old, new))
    with pytest.raises(InputError, match=message):
        run_recall(tmp_path / "t.csv")


def test_bids_quirks_are_counted(tmp_path):
    rows = [
        *["0 WORD n/a CAT 1 -1", "1 REC_WORD 1 CAT 1 -1"],  # practice
        *["2 WORD n/a A 1 1", "3 WORD n/a B 2 1", "4 WORD n/a C 3 1", "5 REC_START n/a n/a -999 1"],
        *["7.5 REC_WORD 2.5 A 1 1", "6.5 REC_WORD 1.5 C 3 1", "8 REC_WORD_VV 3 <> -999 1"],  # rows out of order
        "9 WORD n/a D 1 2",  # abandoned
    ]
    events = "\n".join(["onset trial_type response_time item_name serialpos list", *rows]).replace(" ", "\t")
    for session, text in [("2", events), ("10", events), ("11", "onset\n1\n")]:
        folder = tmp_path / f"sub-a/ses-{session}/beh"
        folder.mkdir(parents=True)
        (folder / f"sub-a_ses-{session}_task-fr_beh.tsv").write_text(text)
    results = run_recall(tmp_path)
    assert results["recalls"][["session", "item"]].to_numpy().tolist() == [["2", "C"], ["2", "A"]]
    counted = {(row.session, row.what): row.reason for row in results["exclusions"].itertuples()}
    assert counted["10", "session"] == "a copy of session 2"
    assert "has no column" in counted["11", "session"]
    assert counted["2", "lists"].startswith("abandoned")
    assert counted["2", "words and recalls"] == "practice"


def test_a_subjects_task_does_not_depend_on_the_others():
    events, settings = run_synth_recall(subjects=2, lists=2, scheduler="inline")["recall"], ScoringSettings()
    together = sequences(score(events), settings)
    for name, own in events.groupby("subject"):
        assert fingerprint(sequences(score(own), settings)[name]) == fingerprint(together[name])
