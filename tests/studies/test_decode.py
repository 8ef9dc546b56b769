import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import episodica
from episodica import InputError
from episodica.ieeg.settings import NetworkSettings, PowerSettings
from episodica.recall.lists import WORD_POOL

edfio = pytest.importorskip("edfio")
QUICK = {
    "models": {"draws": 10, "permutations": 0, "inner_folds": 3, "penalties": 7, "site_counts": []},
    "power": {"frequencies": [8, 30, 90]},
    "connectivity": {"draws": 1},
    "group": {"tfce_permutations": 1, "connectivity_permutations": 1},
}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    episodica.run_synth_ieeg(out=folder, subjects=3, lists=4, pairs=14, rate=400)
    return folder


@pytest.fixture
def bids(cohort, tmp_path):
    """A copy that a test may damage."""
    return Path(shutil.copytree(cohort, tmp_path / "bids"))


def decode(folder, subjects="synth01", **settings):
    return episodica.run_decode(folder, QUICK, scheduler="inline", subjects=subjects, **settings)


def edit(folder, pattern, change):
    for path in sorted(folder.glob(pattern)):
        table = pd.read_csv(path, sep="\t", keep_default_na=False)
        change(table).to_csv(path, sep="\t", index=False)


def reasons(results):
    return results["exclusions"].groupby(["what", "reason"])["count"].sum().to_dict()


def test_epochs_are_cut_at_sample_and_channels_found_by_name(bids):
    before = decode(bids)
    edit(bids, "sub-synth01/*/ieeg/*events.tsv", lambda events: events.assign(onset=events["onset"] * 1.3 + 77))
    for path in bids.glob("sub-synth01/*/ieeg/*.edf"):
        edfio.Edf(edfio.read_edf(path.read_bytes()).signals[::-1]).write(path)
    after = decode(bids)
    for name in ("encoding", "reinstatement"):
        assert_frame_equal(before[name], after[name])


def test_events_are_read_with_the_settings_and_notes_of_recall(bids, cli):
    before = decode(bids)["encoding"]

    def renumber(events):
        return events.assign(list=events["list"] - 1).rename(columns={"list": "Block"})

    edit(bids, "sub-*/*/ieeg/*events.tsv", renumber)
    assert "give --first-list 0" in decode(bids, columns={"list": "Block"}).summary
    assert_frame_equal(decode(bids, columns={"list": "Block"}, first_list=0)["encoding"], before)
    assert "3 × enough pairs" in cli("check", bids, "--columns", "list=Block").out


def test_two_tasks_with_lists_are_not_pooled_but_a_rest_recording_is_no_task(bids):
    recording, events = (min(bids.glob(f"sub-synth01/*/ieeg/*{ending}")) for ending in (".edf", "events.tsv"))
    recording.with_name(recording.name.replace("catFR1", "rest")).touch()
    (bids / "sub-synth00").mkdir()
    subjects = decode(bids, ())["subjects"]
    assert subjects["included"].tolist() == [False, True, True, True]
    assert subjects["exclusion_reason"][0] == "no events file"
    pd.read_csv(events, sep="\t")[:-20].to_csv(events.with_name(events.name.replace("catFR1", "stim")), sep="\t")
    with pytest.raises(InputError, match="several tasks: catFR1, stim"):
        decode(bids)


def test_built_pairs_carry_the_same_signal_as_stored_ones(bids):
    built = decode(bids, "synth03")
    assert built["pairs"]["built"].all()
    for path in bids.glob("sub-synth03/*/ieeg/*.edf"):
        contacts = edfio.read_edf(path)
        signals = [
            edfio.EdfSignal(contacts.get_signal(a).data - contacts.get_signal(b).data, 400, label=name)
            for name, a, b in built["pairs"].query("session == '0'")[["pair", "anode", "cathode"]].to_numpy()
        ]
        edfio.Edf(signals).write(path.with_name(path.name.replace("monopolar", "bipolar")))
    stored = decode(bids, "synth03", **{"power.mains_hz": 60})
    assert not stored["pairs"]["built"].any()
    np.testing.assert_allclose(stored["encoding"]["auc"], built["encoding"]["auc"], atol=0.003)


def test_planted_echo_fools_only_the_published_rows(tmp_path):
    episodica.run_synth_ieeg(out=tmp_path, subjects=1, effect="confounds", sessions=1, lists=50, pairs=10, rate=400)
    results = decode(tmp_path, **{"power.frequencies": PowerSettings().frequencies})
    early = results["reinstatement"].query("model == 'content' and time_ms < -500").groupby("folds")
    assert early["auc"].mean()["word"] > 0.56
    assert early["auc"].mean()["list"] == pytest.approx(0.5, abs=0.05)
    left_out = results["exclusions"].query("what == 'recalls for the content model'")["count"].item()
    assert early["n_trials"].first()["word"] - early["n_trials"].first()["list"] == left_out > 0


def test_bad_events_and_channels_are_counted(bids):
    def spoil(events):
        words, recalls = (events.index[events["trial_type"] == kind] for kind in ("WORD", "REC_WORD"))
        events.loc[words[:2], "sample"] = [-1, 10**9]
        events.loc[recalls[0], "sample"] = -1
        return events

    edit(bids, "sub-synth01/ses-0/ieeg/*events.tsv", spoil)
    path = next(bids.glob("sub-synth01/ses-1/ieeg/*.edf"))
    signals = edfio.read_edf(path.read_bytes()).signals
    flat = edfio.EdfSignal(np.ones(len(signals[0].data)), 400, label=signals[-3].label, physical_range=(-9, 9))
    edfio.Edf([*signals[:-4], flat]).write(path)
    results = decode(bids)
    counted = reasons(results)
    for entry in [
        ("words", "no valid sample"),
        ("words", "its epoch is outside the recording"),
        ("recalls", "no valid sample"),
        ("pairs", "not in the signal file"),
        ("pairs", "flat signal"),
    ]:
        assert counted[entry] == 1
    assert results["subjects"].loc[0, ["n_words", "n_pairs"]].tolist() == [94, 12]


def test_a_patient_who_cannot_be_analysed_is_listed_and_the_others_go_on(bids, cli, unillustrated):
    edit(
        bids,
        "sub-synth01/ses-0/ieeg/*events.tsv",
        lambda e: e.assign(sample=e["sample"] + 4000 * (e["trial_type"] == "REC_WORD")),
    )
    for path, content in zip(sorted(bids.glob("sub-synth02/*/ieeg/*.edf")), [b"", b"not an EDF"], strict=True):
        path.write_bytes(content)
    edit(bids, "sub-synth03/*/ieeg/*electrodes.tsv", lambda contacts: contacts.assign(y=contacts["y"] + 150))
    results = decode(bids, subjects=())
    subjects = results["subjects"].set_index("subject")
    assert subjects["included"].tolist() == [True, False, False]
    assert re.search("not downloaded.*cannot be read", subjects.at["synth02", "exclusion_reason"])
    assert subjects.at["synth03", "exclusion_reason"].startswith("wrong coordinates")
    assert ("session", "recalls are on another clock than their cues (by up to 10.0 s)") in reasons(results)
    assert "1 of 3" in results.report_files["report.html"]
    assert re.search(r"Left out: 2 patients \(.*wrong coordinates.*\), 5 sessions \(", results.summary)
    assert "Left out: 2 patients" in results.report_files["report.html"]
    checked = cli("check", bids).out
    assert "Signal on disk: 5 of 6" in checked
    assert "1 × wrong coordinates" in checked


def test_dangling_links_still_give_behaviour_and_networks(bids, cli, tmp_path):
    for path in bids.rglob("*.edf"):
        path.unlink()
        try:
            path.symlink_to("not-downloaded")
        except OSError:
            pytest.skip("this system does not allow links")
    done = cli("decode", bids, "--out", "o", "--scheduler", "inline")
    assert done.status == 2
    assert "no patient could be decoded" in done.err
    assert "3 patients (the signal is not downloaded), 6 sessions" in done.out
    assert pd.read_csv(tmp_path / "o/pairs.csv")["network"].count() == 3 * 2 * 14
    assert pd.read_csv(tmp_path / "o/subjects.csv")["temporal_factor"].notna().all()
    assert pd.read_csv(tmp_path / "o/encoding.csv").columns[:5].tolist() == [
        "subject",
        "network",
        "model",
        "folds",
        "auc",
    ]


def test_a_lost_task_is_computed_again_by_a_worker_with_the_same_result(cohort, tmp_path, undrawn):
    first = decode(cohort, "synth01,synth02", out=tmp_path)
    next((tmp_path / ".episodica/tasks").iterdir()).unlink()
    again = episodica.run_decode(cohort, QUICK, subjects="synth01,synth02", out=tmp_path, workers=1)
    assert (again.reused, again.computed) == (1, 1)
    for name in first:
        assert_frame_equal(first[name], again[name], check_exact=True)
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["models"]["smoothing_ms"] == 140


def test_epileptic_sites_are_left_out_in_a_control(cohort, tmp_path, unillustrated):
    pairs = decode(cohort, ())["pairs"].query("network == 'AT'").drop_duplicates("subject")
    sites = pd.DataFrame({"Subject": ["sub-synth01", *pairs["subject"]], "Contact": ["XX9", *pairs["anode"]]})
    sites.to_csv(tmp_path / "sites.csv", sep=";", index=False)
    results = decode(cohort, (), epileptic=tmp_path / "sites.csv")
    assert results["controls"].groupby(["network", "level"])["subject"].nunique().to_dict() == {
        ("AT", 0): 3,
        ("AT", 1): 3,
    }
    assert "slope_without_suspect_encoding" in set(results["group"]["test"])
    assert reasons(results)["epileptic sites", "in none of the patient's pairs: XX9"] == 1
    assert "without epileptic sites" in results.report_files["report.html"]


def test_a_users_networks_replace_the_default_ones(cohort, unillustrated):
    results = decode(cohort, networks={"areas": {"front": list(NetworkSettings().areas["AT"])}})
    assert set(results["encoding"]["network"]) == {"front"}
    assert "front" in results.report_files["report.html"]


def test_other_languages_use_the_english_pool(bids, tmp_path):
    words = [(word, category) for category, own in WORD_POOL.items() for word in own]
    vectors = pd.DataFrame(words, columns=["word", "category"])
    vectors.join(pd.get_dummies(vectors["category"], dtype=float)).to_csv(tmp_path / "v.csv", index=False)
    one_hot = decode(bids)
    edit(
        bids,
        "sub-synth01/*/ieeg/*events.tsv",
        lambda e: e.assign(item_name=e["item_name"] + "O", stim_file="pool_SP.txt"),
    )
    spanish = decode(bids, embeddings=tmp_path / "v.csv")
    np.testing.assert_allclose(spanish["encoding"]["auc"], one_hot["encoding"]["auc"], atol=1e-3)
    assert any("not English" in reason for _, reason in reasons(spanish))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"subjects": "synth9"}, "there is no subject"),
        ({"power.recall_ms": [-900, 0]}, "power.recall_ms"),
        ({"networks.areas": {"PM": ["PGq"]}}, "HCP-MMP1 area"),
        ({"embeddings": "vectors.bin"}, "there is no file"),
    ],
)
def test_mistakes_are_named(cohort, settings, message):
    with pytest.raises(InputError, match=message):
        decode(cohort, **settings)


def test_synthetic_bids_opens_in_mne_bids(cohort):
    mne_bids = pytest.importorskip("mne_bids")
    path = mne_bids.BIDSPath("synth01", "0", "catFR1", "bipolar", root=cohort, datatype="ieeg", suffix="ieeg")
    raw = mne_bids.read_raw_bids(path, verbose="error")
    assert (raw.info["sfreq"], raw.info["line_freq"], len(raw.ch_names)) == (400, 60, 16)
    assert (raw.annotations.description == "WORD").sum() == 48
