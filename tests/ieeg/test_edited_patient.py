"""A synthetic patient, saved as other labs would save one, gives the same AUC or the true reason for none."""

import json
import shutil
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import episodica
from episodica.ieeg.recording import Recording, Signal
from episodica.studies.check import check

edfio = pytest.importorskip("edfio")
RATE = 400
QUICK = {
    "models": {"draws": 2, "permutations": 0, "inner_folds": 2, "penalties": 2, "site_counts": [], "min_recalls": 5},
    "power": {"frequencies": [8, 90]},
    "connectivity": {"draws": 1},
    "group": {"tfce_permutations": 1, "connectivity_permutations": 1},
}


class Patient:
    """One session's files."""

    def __init__(self, root):
        self.root, self.folder = root, next(root.glob("sub-*/ses-0/ieeg"))

    def path(self, ending):
        return min(self.folder.glob(f"*{ending}"))

    def table(self, kind):
        return pd.read_csv(self.path(f"{kind}.tsv"), sep="\t")

    def edit(self, kind, change, path=None):
        change(self.table(kind)).to_csv(path or self.path(f"{kind}.tsv"), sep="\t", index=False, na_rep="n/a")

    def sidecar(self, **fields):
        path = self.path("ieeg.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    def signals(self):
        return edfio.read_edf(self.path(".edf").read_bytes()).signals

    def relabel(self, label):
        signals = self.signals()
        for signal in signals:
            signal.label = label(signal.label)
        edfio.Edf(signals).write(self.path(".edf"))

    def rename(self, old, new):
        for path in self.folder.glob(f"*{old}*"):
            path.rename(path.with_name(path.name.replace(old, new)))

    def quiet_second(self):
        """Return a second between the second list's recalls and the third list's first epoch."""
        events = self.table("events")
        return int(events.query("trial_type == 'REC_END'")["sample"].iloc[1] / RATE)

    def decode(self, **settings):
        return episodica.run_decode(self.root, QUICK, scheduler="inline", **settings)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    cohort = tmp_path_factory.mktemp("cohort")
    episodica.run_synth_ieeg(out=cohort, subjects=3, sessions=1, lists=4, pairs=12, rate=RATE)
    found = {}
    for kind, name in [("bipolar", "sub-synth01"), ("monopolar", "sub-synth03")]:
        root = tmp_path_factory.mktemp(kind)
        shutil.move(cohort / name, root)
        found[kind] = root, Patient(root).decode()
        assert len(found[kind][1]["reinstatement"])
    return found


@pytest.fixture
def bipolar(originals, tmp_path):
    return Patient(shutil.copytree(originals["bipolar"][0], tmp_path / "bipolar"))


@pytest.fixture
def monopolar(originals, tmp_path):
    return Patient(shutil.copytree(originals["monopolar"][0], tmp_path / "monopolar"))


@pytest.fixture
def unchanged(originals):
    def compare(patient, like=None, **settings):
        results, expected = patient.decode(**settings), like or originals[patient.root.name][1]
        assert results["subjects"]["included"].all(), results["subjects"]["exclusion_reason"][0]
        for name in ("encoding", "reinstatement"):
            assert results[name]["n_trials"].tolist() == expected[name]["n_trials"].tolist()
            np.testing.assert_allclose(results[name]["auc"], expected[name]["auc"], atol=1e-6)
        return results

    return compare


@pytest.fixture(scope="module")
def as_brainvision(originals, tmp_path_factory):
    """Results of a plain BrainVision copy, whose rounding may turn a near tie."""
    patient = Patient(shutil.copytree(originals["bipolar"][0], tmp_path_factory.mktemp("plain") / "bipolar"))
    voltage = [signal.data[:999] for signal in patient.signals()]
    brainvision(patient)
    signal = Signal(Recording.at(patient.root, patient.path(".vhdr")))
    np.testing.assert_allclose(signal.read(range(len(voltage)), 0, 999), voltage, atol=1e-4)
    return patient.decode()


def refusal(patient, **settings):
    """Return why decode leaves the patient out, once check has said the same."""
    said = " ".join(check(patient.root, QUICK, **settings).split())
    try:
        reason = patient.decode(**settings)["subjects"]["exclusion_reason"][0]
    except episodica.InputError as error:
        reason = str(error)
    verdict = said.split("1 × ")[1].split(": synth")[0]
    assert verdict in " ".join(reason.split())
    return verdict


def true_onsets(patient):
    patient.edit("events", lambda events: events.assign(onset=events["sample"] / RATE))


def pause(patient, at, seconds=5, *, counted=True):
    """Make the file EDF+D, with a pause after its first `at` records."""
    path, edf = patient.path(".edf"), edfio.Edf(patient.signals(), annotations=[edfio.EdfAnnotation(0, None, "x" * 9)])
    raw = edf.to_bytes()
    start = edf.bytes_in_header_record
    size, voltage = (len(raw) - start) // edf.num_data_records, 2 * RATE * len(edf.signals)
    records = [
        (raw[start + n * size :][:voltage] + b"+%g\x14\x14" % (n + seconds * (n >= at))).ljust(size, b"\0")
        for n in range(edf.num_data_records)
    ]
    path.write_bytes(raw[:start].replace(b"EDF+C", b"EDF+D") + b"".join(records))
    shift_events(patient, at, seconds, counted)


def shift_events(patient, at, seconds, counted):
    def shifted(events):
        later = seconds * (events["sample"] >= at * RATE)
        return events.assign(onset=events["onset"] + later, sample=events["sample"] + later * RATE * counted)

    patient.edit("events", shifted)


def brainvision(patient, data_file=None, segments=()):
    path, signals = patient.path(".edf"), patient.signals()
    np.column_stack([signal.data / 2e-6 for signal in signals]).round().astype("<i4").tofile(path.with_suffix(".eeg"))
    channels = "".join(f"Ch{n}={signal.label},,0.000002,uV\n" for n, signal in enumerate(signals, 1))
    path.with_suffix(".vhdr").write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile={data_file or path.stem}.eeg\n"
        f"MarkerFile={data_file or path.stem}.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        f"NumberOfChannels={len(signals)}\nSamplingInterval=2500\n[Binary Infos]\nBinaryFormat=INT_32\n"
        f"[Channel Infos]\n{channels}"
    )
    markers = "".join(
        f"Mk{n}=New Segment,,{stored * RATE + 1},1,0,{datetime(2020, 1, 1) + timedelta(seconds=real):%Y%m%d%H%M%S%f}\n"
        for n, (stored, real) in enumerate([(0, 0), *segments], 1)
    )
    path.with_suffix(".vmrk").write_text(
        f"Brain Vision Data Exchange Marker File Version 1.0\n[Marker Infos]\n{markers}"
    )
    path.unlink()


@pytest.mark.parametrize("same_lists", [True, False])
def test_each_acquisition_is_cut_at_its_own_events(bipolar, unchanged, same_lists):
    bipolar.rename("_events", "_acq-bipolar_events")
    for path in list(bipolar.folder.glob("*acq-bipolar*")):
        shutil.copy(path, path.with_name(path.name.replace("acq-bipolar", "acq-a")))
    bipolar.path("acq-a_ieeg.edf").write_bytes(b"")
    bipolar.edit(
        "acq-a_events",
        lambda e: e.assign(sample=e["sample"] - 1500, item_name=e["item_name"] + ("" if same_lists else "S")),
    )
    unchanged(bipolar)


def test_two_acquisitions_of_the_same_lists_count_once(bipolar, unchanged):
    bipolar.edit("events", lambda events: events.drop(columns="response_time"))
    bipolar.rename("_events", "_acq-bipolar_events")
    for path in list(bipolar.folder.glob("*acq-bipolar*")):
        shutil.copy(path, path.with_name(path.name.replace("acq-bipolar", "acq-z")))
    bipolar.edit("acq-z_events", lambda events: events.assign(onset=events["onset"] + 1234.567))
    unchanged(bipolar)


def test_events_serve_only_the_recordings_that_they_name(bipolar, unchanged):
    bipolar.rename("bipolar_", "bipolar_run-01_")
    unchanged(bipolar)
    bipolar.rename("_events", "_run-1_events")
    unchanged(bipolar)
    bipolar.rename("_run-1_events", "_acq-other_run-1_events")
    assert refusal(bipolar).startswith("no recording")


@pytest.mark.parametrize("counted", [True, False])
def test_records_are_placed_by_their_stamps(bipolar, unchanged, counted):
    pause(bipolar, bipolar.quiet_second(), counted=counted)
    unchanged(bipolar)


def test_an_epoch_across_a_pause_is_left_out(bipolar):
    third_list = bipolar.table("events").query("trial_type == 'WORD'")["sample"].iloc[24]
    pause(bipolar, third_list // RATE, 0.5)
    assert bipolar.decode()["subjects"]["n_words"][0] == 47
    assert "1 word (its epoch is outside the recording)" in check(bipolar.root)


def test_a_brainvision_pause_is_placed_or_named(bipolar, unchanged, as_brainvision):
    at = bipolar.quiet_second()
    brainvision(bipolar, segments=[(at, at + 5)])
    shift_events(bipolar, at, 5, counted=True)
    assert "clock.counts_pauses" in refusal(bipolar)
    unchanged(bipolar, as_brainvision, clock={"counts_pauses": True})
    bipolar.edit("events", lambda e: e.assign(sample=e["sample"] - 5 * RATE * (e["sample"] >= at * RATE)))
    unchanged(bipolar, as_brainvision)


@pytest.mark.parametrize("gaps", ["column", "all", "some"])
def test_onsets_stand_in_for_samples(bipolar, unchanged, gaps):
    true_onsets(bipolar)
    if gaps != "some":
        pause(bipolar, bipolar.quiet_second())
    bipolar.edit("events", lambda e: e.assign(sample=e["sample"].where((e.index % 3 > 0) & (gaps == "some"))))
    if gaps == "column":
        bipolar.edit("events", lambda events: events.drop(columns="sample"))
    unchanged(bipolar)


def test_clocks_that_disagree_are_measured_and_chosen(bipolar, unchanged):
    true_onsets(bipolar)
    assert "differ" not in check(bipolar.root)
    bipolar.edit("events", lambda events: events.assign(sample=events["sample"] - 3 * RATE))
    assert "differ in 1 session, by up to 3.00 s" in check(bipolar.root)
    reasons = unchanged(bipolar, clock={"column": "onset"})["exclusions"]["reason"]
    assert reasons.str.contains("by up to 3.00 s").sum() == 1


def test_samples_at_another_rate_are_not_cut(bipolar):
    bipolar.edit("events", lambda events: events.assign(sample=events["sample"] // 2))
    assert "another clock" in refusal(bipolar)


def test_response_times_in_milliseconds(bipolar, unchanged):
    bipolar.edit("events", lambda events: events.assign(response_time=events["response_time"] * 1000))
    bipolar.path("events.tsv").with_suffix(".json").write_text(json.dumps({"response_time": {"Units": "ms"}}))
    unchanged(bipolar)


def test_response_times_that_are_the_gap_to_the_next_row(bipolar, unchanged):
    bipolar.edit("events", lambda events: events.assign(response_time=-events["onset"].diff(-1)))
    unchanged(bipolar)


@pytest.mark.parametrize(("scheme", "relabel"), [("bipolar", True), ("see channels.tsv", True), ("n/a", False)])
def test_bipolar_channels_given_by_name_and_reference(bipolar, unchanged, scheme, relabel):
    bipolar.rename("_acq-bipolar", "")
    bipolar.sidecar(iEEGReference=scheme)
    bipolar.edit("channels", lambda c: c.assign(reference=c["name"].str.split("-").str[1], name=c["name"].str[:4]))
    if relabel:
        bipolar.relabel(lambda label: label.split("-")[0])
    assert not unchanged(bipolar)["pairs"]["built"].any()


def test_pairs_located_by_their_midpoints_are_not_subtracted_again(bipolar, unchanged, originals):
    bipolar.rename("_acq-bipolar", "")
    bipolar.sidecar(iEEGReference="n/a")
    bipolar.edit(
        "electrodes", lambda _: originals["bipolar"][1]["pairs"][["pair", *"xyz"]].rename(columns={"pair": "name"})
    )
    unchanged(bipolar)


def test_a_common_reference_cancels_and_different_ones_do_not(monopolar, unchanged):
    monopolar.edit("channels", lambda channels: channels.assign(reference=channels["name"].iloc[-1]))
    unchanged(monopolar)
    monopolar.edit("channels", lambda c: c.assign(reference=["mastoid", *["scalp"] * (len(c) - 1)]))
    assert "1 pair (its two channels have different references)" in check(
        monopolar.root, networks={"min_pairs": 4}, models={"sites_per_draw": 4}
    )


def test_free_text_decides_nothing(monopolar, unchanged):
    monopolar.edit("channels", lambda c: c.assign(description="Micromed amplifier", status="not bad"))
    monopolar.edit("electrodes", lambda e: e.assign(category="non-soz", region="parahippocampal gyrus"))
    monopolar.sidecar(iEEGReference="scalp electrode, not bipolar", PowerLineFrequency="60")
    assert not unchanged(monopolar)["pairs"]["epileptic"].any()


@pytest.mark.parametrize(
    ("space", "spoil"),
    [
        ("MNI152NLin9Asym", lambda e: e.assign(x=np.nan, y=np.nan, z=np.nan)),
        ("MNI152NLin9Asym", lambda e: e.assign(x=0, y=0, z=0)),
        ("MNIColin27", lambda e: e.assign(y=e["y"] + 150)),
        ("fsaverage", lambda e: e.assign(x=e["x"].where(e.index < 3))),
        ("fsaverage", lambda e: e.head(0)),
    ],
)
def test_the_usable_table_of_electrodes_is_taken(bipolar, unchanged, space, spoil):
    good = bipolar.path("electrodes.tsv")
    bipolar.edit("electrodes", spoil, good.with_name(good.name.replace("MNI152NLin6Asym", space)))
    unchanged(bipolar)


@pytest.mark.parametrize("label", ["EEG {}-Ref".format, lambda name: f"POL {name[:3].lower()} 0{name[3:]}"])
def test_the_files_own_labels_are_matched(monopolar, unchanged, label):
    monopolar.relabel(label)
    unchanged(monopolar)


def test_labels_that_cannot_be_matched_are_both_shown(monopolar):
    first = monopolar.signals()[0].label
    monopolar.relabel(lambda name: f"{name}x")
    assert f"the table has {first}; the file has {first}x" in refusal(monopolar)


def test_a_renamed_brainvision_recording_is_read_and_checksummed(bipolar, unchanged, as_brainvision, tmp_path):
    brainvision(bipolar, "old")
    unchanged(bipolar, as_brainvision)
    own = bipolar.path(".eeg")
    own.rename(bipolar.folder / "old.eeg")
    unchanged(bipolar, as_brainvision, out=tmp_path / "out")
    record = (tmp_path / "out/run.json").read_text()
    assert all(name in record for name in ("old.eeg", "_ieeg.vhdr", "_ieeg.vmrk", "_electrodes.tsv", "_ieeg.json"))
    own.write_bytes(bytes(4800))
    assert f"old.eeg, which differs from {own.name}" in refusal(bipolar)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda p: p.sidecar(PowerLineFrequency="n/a"), "no PowerLineFrequency"),
        (lambda p: p.sidecar(SamplingFrequency=500), "its sidecar says 500 Hz"),
        (lambda p: p.path(".edf").write_bytes(b"not an EDF"), "cannot be read"),
        (lambda p: p.edit("events", lambda e: e[e["list"] != 4]), "at least 4 lists"),
        (lambda p: p.edit("events", lambda e: e.assign(sample=e["sample"] + 10**7)), "no studied word has usable"),
        (lambda p: p.edit("electrodes", lambda e: e.assign(**e[[*"xyz"]] / 1000)), "iEEGCoordinateUnits"),
    ],
)
def test_check_finds_what_decode_does(bipolar, spoil, reason):
    spoil(bipolar)
    assert reason in refusal(bipolar)


def test_check_finds_a_rate_too_low(bipolar):
    assert "Nyquist" in refusal(bipolar, power={"frequencies": [250]})
