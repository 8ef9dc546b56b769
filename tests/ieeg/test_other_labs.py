"""Other formats, regions, tasks and kinds of recording, through the whole of `decode`."""

import json
import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import episodica
from episodica import InputError
from episodica.ieeg.recording import Recording, Signal
from episodica.studies.check import check
from episodica.studies.decode.cohort import read_cohort
from episodica.studies.decode.settings import DecodeSettings

mne = pytest.importorskip("mne")
edfio = pytest.importorskip("edfio")
RATE = 400
QUICK = {
    "models": {"draws": 5, "permutations": 0, "inner_folds": 2, "penalties": 3, "site_counts": [], "min_recalls": 5},
    "power": {"frequencies": [8, 30, 90]},
    "connectivity": {"draws": 1},
    "group": {"tfce_permutations": 1, "connectivity_permutations": 1},
    "analyses": {"permutations": 0},
}


def decode(root, **settings):
    return episodica.run_decode(root, QUICK, scheduler="inline", **settings)


def path_of(root, ending):
    return min(root.glob(f"sub-*/*/*/*{ending}"))


def edit(root, kind, change):
    path = path_of(root, f"{kind}.tsv")
    change(pd.read_csv(path, sep="\t")).to_csv(path, sep="\t", index=False, na_rep="n/a")


def take_raw(root):
    """Return the recording and its path, and delete it."""
    path = path_of(root, ".edf")
    raw = mne.io.read_raw(path, preload=True, verbose="error")
    path.unlink()
    return raw, path


def reasons(results):
    return results["exclusions"].groupby(["what", "reason"])["count"].sum().to_dict()


def write_nwb(path, microvolts, names=None, series=("voltage",), **timing):
    pynwb = pytest.importorskip("pynwb")
    file = pynwb.NWBFile("synthetic", "1", datetime(2020, 1, 1, tzinfo=UTC))
    group = file.create_electrode_group("leads", "all", "brain", file.create_device("amplifier"))
    if names:
        file.add_electrode_column("label", "name")
    for row in reversed(range(len(microvolts))):  # the series picks its rows in another order
        file.add_electrode(group=group, location="brain", **({"label": names[row]} if names else {}))
    gains = 1.0 + np.arange(len(microvolts))
    for name in series:
        rows = file.create_electrode_table_region(list(reversed(range(len(microvolts)))), "all")
        stored = ((microvolts.T - 7) / gains).astype(np.float32)
        scaling = {"conversion": 1e-6, "offset": 7e-6, "channel_conversion": gains}
        timing = timing or {"rate": float(RATE)}
        file.add_acquisition(
            pynwb.ecephys.ElectricalSeries(name=name, data=stored, electrodes=rows, **scaling, **timing)
        )
    with pynwb.NWBHDF5IO(path, "w") as out:
        out.write(file)
    return Recording(path, None, 60, False, None, (), ())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("patient")
    episodica.run_synth_ieeg(out=root, subjects=1, sessions=1, lists=5, pairs=12, rate=RATE)
    return root, decode(root)


@pytest.fixture
def bids(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "bids")


@pytest.mark.parametrize("ending", [".vhdr", ".fif", ".set", ".nwb", "unnamed.nwb"])
def test_every_format_gives_the_same_auc(bids, original, ending):
    raw, path = take_raw(bids)
    if ending.endswith(".nwb"):
        write_nwb(path.with_suffix(".nwb"), raw.get_data() * 1e6, raw.ch_names if ending == ".nwb" else None)
    elif ending == ".fif":
        mne.io.RawArray(raw.get_data(), raw.info, first_samp=999, verbose="error").save(path.with_suffix(ending))
    else:
        pytest.importorskip({".vhdr": "pybv", ".set": "eeglabio"}[ending])
        raw.export(path.with_suffix(ending), verbose="error")
    results = decode(bids)
    for name in ("encoding", "reinstatement"):
        assert_allclose(results[name]["auc"], original[1][name]["auc"], atol=0.002, rtol=0)


def test_nwb_is_scaled_and_placed_by_its_time_stamps(tmp_path):
    voltage, stamps = np.random.default_rng(0).normal(0, 50, (2, 800)), 3 + np.arange(800) / RATE
    stamps[500:] += 2
    signal = Signal(write_nwb(tmp_path / "a.nwb", voltage, ["A", "B"], timestamps=stamps), ["B", "A"])
    assert_allclose(signal.read([0, 1], 5, 99), voltage[::-1, 5:99], atol=1e-4)
    assert (signal.rate, signal.with_pauses(np.array([499.0, 500.0])).tolist()) == (RATE, [499, 1300])
    with pytest.raises(InputError, match=r"several series.*one, two"):
        Signal(write_nwb(tmp_path / "b.nwb", voltage, ["A", "B"], series=("one", "two")))


def test_no_epoch_crosses_a_join_of_two_recordings(tmp_path):
    parts = [mne.io.RawArray(np.ones((1, 400)), mne.create_info(["A"], RATE, "eeg"), verbose="error") for _ in "ab"]
    mne.concatenate_raws(parts).save(path := tmp_path / "sub-a_eeg.fif")
    signal = Signal(Recording(path, None, 60, False, None, (), ()))
    assert signal.holds(np.array([0, 300, 400]), np.array([400, 500, 800])).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("ending", "reason"), [(".xyz", ".xyz is an unsupported format"), (".nwb", "cannot be read"), (".set", "cannot be")]
)
def test_a_format_that_cannot_be_read_is_named(bids, ending, reason):
    path = path_of(bids, ".edf")
    path.rename(path.with_suffix(ending))
    assert reason in decode(bids).summary
    assert reason in " ".join(check(bids).split())


def test_mni_columns_stand_in_for_talairach(bids, original):
    edit(bids, "electrodes", lambda e: e.assign(**{f"mni.{axis}": e[axis] for axis in "xyz"}, y=e["y"] + 40))
    for path in bids.rglob("*space-*"):
        path.rename(path.with_name(path.name.replace("MNI152NLin6Asym", "Talairach")))
    assert_frame_equal(decode(bids)["encoding"], original[1]["encoding"])


def test_regions_by_label_or_by_list_need_no_coordinates(bids, original, unillustrated):
    pairs = original[1]["pairs"].query("analysed")
    label = {site: f"Left {own.network}" for own in pairs.itertuples() for site in (own.anode, own.cathode)}
    edit(bids, "electrodes", lambda e: e[["name"]].assign(**{"My Label": e["name"].map(label)}))
    contacts = {name: [site for site in label if name in label[site]] for name in ("PM", "AT")}
    key = ["network", "model", "folds"]
    expected = original[1]["encoding"].set_index(key)[["n_sites", "n_trials"]].sort_index()
    by_label = decode(bids, regions="my_label", region_labels={"PM": ["* pm"], "AT": ["Left AT"], "CA1": ["CA1"]})
    assert_frame_equal(by_label["encoding"].set_index(key)[list(expected)].sort_index(), expected)
    assert ("region CA1", "no usable channel is in it") in reasons(by_label)
    assert_frame_equal(decode(bids, region_channels=contacts)["encoding"], by_label["encoding"])
    assert set(decode(bids, regions="My Label")["encoding"]["network"]) == {"Left PM", "Left AT"}
    assert 'Did you mean "My Label"' in decode(bids, regions="my lable").summary
    one = decode(bids, region_channels={"one": [pairs["pair"].iloc[0]]})
    assert set(one["encoding"]["n_sites"]) == {1}

    path_of(bids, "electrodes.tsv").unlink()
    everything = decode(bids)
    assert set(map(tuple, everything["encoding"][["network", "n_sites"]].to_numpy())) == {("all", 14)}
    assert "all channels form one region" in everything.report_files["report.html"]


def test_the_hippocampus_can_be_the_region(bids):
    edit(bids, "electrodes", lambda e: e.assign(anat=np.where(e.index < 2, "Left CA1", "cortex")))
    results = decode(bids, regions="hippocampus")
    assert set(results["encoding"]["network"]) == {"hippocampus"}
    assert results["pairs"]["analysed"].equals(results["pairs"]["hippocampal"])
    assert 1 <= results["pairs"]["analysed"].sum() <= 2


def test_railing_and_spikes_are_left_out_counted_and_shown(bids, original, tmp_path):
    raw, path = take_raw(bids)
    voltage = raw.get_data()
    words = pd.read_csv(path_of(bids, "events.tsv"), sep="\t").query("trial_type == 'WORD'")["sample"].to_numpy()
    voltage[:, words[:3] + 300] += 0.01
    voltage[1, words[5] + 300] += 0.01
    at = original[1]["pairs"].query("network == 'AT'").index[0]
    voltage[at] = voltage[at].clip(*np.percentile(voltage[at], [10, 90]))
    mne.io.RawArray(voltage, raw.info, verbose="error").save(path.with_suffix(".fif"))
    results = decode(bids, out=tmp_path / "out")
    counted = reasons(results)
    assert (counted["words", "spike"], counted["pairs", "railing"]) == (3, 1)
    assert counted["single channels in study epochs", "spike"] == 1
    assert results["subjects"].loc[0, ["n_words", "n_pairs"]].tolist() == [57, 11]
    assert "1 of 12 channels" in (tmp_path / "out/quality.html").read_text()


def test_own_event_types_and_columns(bids, original):
    names = {"WORD": "encode", "REC_START": "go", "REC_WORD": "said", "REC_WORD_VV": "noise"}
    edit(bids, "events", lambda e: e.replace({"trial_type": names}).rename(columns={"item_name": "stimulus"}))
    types = {"study": "encode", "start": "go", "recall": "said", "sound": "noise"}
    results = decode(bids, event_types=types, columns={"item": "stimulus"})
    assert_frame_equal(results["reinstatement"], original[1]["reinstatement"])


def test_subsequent_memory_keeps_the_networks(original):
    results = decode(original[0], target="recalled")
    assert results["encoding"][["network", "model", "folds"]].to_numpy().tolist() == [
        ["PM", "recalled", "list"],
        ["AT", "recalled", "list"],
    ]
    behaviour = episodica.run_recall(original[0], permutations=2)
    assert results["evidence"]["recalled"].mean() == pytest.approx(behaviour["subjects"]["recall_rate"][0])
    with pytest.raises(InputError, match='Did you mean "category"'):
        decode(original[0], target="catgory")
    with pytest.raises(InputError, match="need a --target"):
        decode(original[0], features="voltage")


def scalp(root, voltage, rate, events, names=None):
    """Write a BIDS folder of scalp EEG. The last channel is a trigger."""
    stem = root / "sub-01/eeg/sub-01_task-pictures"
    stem.parent.mkdir(parents=True)
    names, kinds = names or [f"E{n}" for n in range(len(voltage))], ["EEG"] * (len(voltage) - 1) + ["TRIG"]
    mne.io.RawArray(voltage, mne.create_info(names, rate, "eeg"), verbose="error").save(f"{stem}_eeg.fif")
    pd.DataFrame({"name": names, "type": kinds}).to_csv(f"{stem}_channels.tsv", sep="\t", index=False)
    events.to_csv(f"{stem}_events.tsv", sep="\t", index=False, na_rep="n/a")
    stem.with_name(f"{stem.name}_eeg.json").write_text(
        json.dumps({"SamplingFrequency": rate, "PowerLineFrequency": 50})
    )
    return root


def test_any_column_of_any_task_is_decoded_from_scalp_eeg(tmp_path):
    rng = np.random.default_rng(0)
    voltage, face, starts = rng.normal(0, 1e-5, (4, 128 * 250)), rng.random(80) < 0.5, 128 * (2 + 3 * np.arange(80))
    for start in starts[face]:
        voltage[0, start + 38 : start + 52] += 2e-5  # from 300 to 400 ms
        voltage[3, start : start + 200] = 1
    shown = {"onset": starts / 128, "trial_type": "picture", "kind": np.where(face, "face", "house")}
    events = pd.DataFrame(shown).assign(Block=np.arange(80) // 10)
    scalp(tmp_path, voltage, 128, pd.concat([events, events.assign(onset=starts / 128 + 1, trial_type="answer")]))
    settings = {"target": "kind", "groups": "block", "trial_types": "picture", "scheduler": "inline"}
    results = episodica.run_decode(tmp_path, features="voltage", analyses={"permutations": 0}, **settings)
    course = results["timecourse"].set_index("time_ms")["auc"]
    assert course.loc[310:390].min() > 0.9
    assert course.drop(course.loc[280:420].index).mean() == pytest.approx(0.5, abs=0.04)
    assert results["encoding"].loc[0, ["network", "n_trials", "n_sites"]].tolist() == ["all", 80, 3]
    assert "Frequencies stop at 56 Hz" in episodica.run_decode(tmp_path, power={"cycles": 4}, **settings).summary
    assert "80 picture, 80 answer" in decode(tmp_path, target="kind", **{"power.frequencies": [8]}).summary
    with pytest.raises(InputError, match="--target"):
        decode(tmp_path)


def test_another_task_is_checked_its_totals_are_no_trial_and_its_cap_is_placed(tmp_path):
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"onset": 2.0 + np.arange(40), "trial_type": "shown", "rating": rng.integers(9, size=40)})
    events.loc[40] = [events["onset"].mean(), "Total", events["rating"].sum()]
    scalp(tmp_path, rng.normal(0, 1e-5, (3, 4500)), 100, events, ["Fz", "EEG OZ-Ref", "STI"])
    found = " ".join(check(tmp_path).split())
    assert "with --target: onset, trial_type, rating" in found and "1 × usable channels" in found
    results = decode(tmp_path, target="rating", features="voltage", **{"power.frequencies": [8]})
    assert results["encoding"]["n_trials"].item() == 40
    assert reasons(results)["events", "a row of totals"] == 1
    front, back = results["sites"]["y"]
    assert front > 50 and back < -100


@pytest.mark.parametrize(
    ("events", "model"),
    [
        ("ds005059/sub-R1312N/ses-0/ieeg/sub-R1312N_ses-0_task-PAL1_events.tsv", "recalled"),
        ("ds004865/sub-UP024/ses-0/ieeg/sub-UP024_ses-0_task-pyFR_events.tsv", "context"),
    ],
)
def test_real_events_of_other_tasks_need_no_settings(shared, tmp_path, events, model):
    table = pd.read_csv(shared(f"data/openneuro/{events}"), sep="\t", keep_default_na=False)
    seconds = table["onset"] - table["onset"].min() + 3
    noise = np.random.default_rng(0).normal(0, 1e-5, (3, int(seconds.max() + 9) * 100))
    results = decode(
        scalp(tmp_path, noise, 100, table.assign(onset=seconds, sample=(seconds * 100).round())),
        **{"power.frequencies": [8, 30]},
    )
    assert set(results["encoding"]["model"]) == {model}
    assert_allclose(results["encoding"]["auc"], 0.5, atol=0.2)
    assert results["subjects"]["n_recalls"][0] > 10


def test_a_pair_is_cut_at_its_study_and_its_response(shared, tmp_path):
    name = "ds005059/sub-R1312N/ses-0/ieeg/sub-R1312N_ses-0_task-PAL1_events.tsv"
    table = pd.read_csv(shared(f"data/openneuro/{name}"), sep="\t", keep_default_na=False)
    events = read_cohort(scalp(tmp_path, np.ones((2, 9)), 100, table), DecodeSettings())[0].events
    theirs = table.drop_duplicates(["trial_type", "sample"]).set_index(["trial_type", "sample"])
    words, said = (events[events["trial_type"] == kind] for kind in ("study", "recall"))
    shown = theirs.loc["STUDY_PAIR"].loc[words["sample"], ["study_1", "study_2"]].to_numpy()
    assert list(map(set, shown)) == list(map(set, words[["cue", "item"]].to_numpy()))
    assert theirs.loc["REC_EVENT"].loc[said["sample"], "resp_word"].tolist() == said["item"].tolist()


def test_patients_can_be_added_to_a_result_folder(tmp_path, undrawn):
    root, out, small = tmp_path / "bids", tmp_path / "out", {"sessions": 1, "lists": 4, "pairs": 10, "rate": RATE}
    episodica.run_synth_ieeg(out=root, subjects=2, **small)
    decode(root, out=out, subjects="synth01")
    second = decode(root, out=out)
    episodica.run_synth_ieeg(out=root, subjects=3, **small)
    third = decode(root, out=out)
    assert [(own.reused, own.computed) for own in (second, third)] == [(1, 1), (2, 1)]
    assert_frame_equal(third["encoding"], decode(root)["encoding"])
    with pytest.raises(InputError, match="no longer given"):
        decode(root, out=out, subjects="synth01")
    edit(root, "channels", lambda channels: channels[1:])
    with pytest.raises(InputError, match="has changed"):
        decode(root, out=out)
