"""`decode` on epochs files, `mne.Epochs` and arrays."""

import numpy as np
import pandas as pd
import pytest

import episodica
from episodica.decoding.data import Trials, Voltage
from episodica.errors import InputError

mne = pytest.importorskip("mne")
CHANNELS, TIMES_MS = ["Fz", "Cz", "Pz", "Oz"], np.arange(-20, 60) * 10.0
QUICK = {"analyses": {"permutations": 39, "generalisation_times": 8}, "group": {"tfce_permutations": 200}}


def made_up(seed, rhythm=False):
    """Return synthetic epochs in which Oz tells old from new from 200 to 390 ms, by its voltage or by a rhythm."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"answer": rng.choice(["new", "old"], 120), "block": np.arange(120) // 15})
    voltage = rng.normal(size=(120, 4, 80))
    wave = 3 * np.sin(0.2 * np.pi * np.arange(20) + rng.uniform(0, 7, (120, 1))) if rhythm else 2
    voltage[:, 3, 40:60] += (table[["answer"]] == "old").to_numpy() * wave
    voltage[7, 1, 30] = 200
    return voltage * 1e-5, table


def as_mne(voltage, table):
    return mne.EpochsArray(voltage, mne.create_info(CHANNELS, 100, "eeg"), tmin=-0.2, metadata=table, verbose="error")


def test_real_eeg_follows_the_time_course_that_mne_finds(cli, shared):
    """The reference is MNE 1.13's SlidingEstimator with a ridge classifier, leaving out one block at a time."""
    options = ["--target", "picture", "--groups", "block", "--features", "voltage", "--out", "faces"]
    done = cli("decode", shared("data/eeg-faces/sub-01_epo.fif"), *options)
    ours, theirs = pd.read_csv("faces/timecourse.csv"), pd.read_csv(shared("data/eeg-faces/mne_timecourse.csv"))
    assert list(ours)[:5] == ["subject", "region", "target", "time_ms", "auc"]
    assert ours["time_ms"].tolist() == pytest.approx(theirs["time_ms"].tolist(), abs=0.01)
    assert ours["auc"].corr(theirs["auc"]) > 0.95
    assert ours["auc"].max() == pytest.approx(theirs["auc"].max(), abs=0.01)
    assert ours.query("time_ms < 0")["auc"].mean() == pytest.approx(0.5, abs=0.02)
    assert ours.query("time_ms < 100")["p_permutation"].min() > 0.05
    assert done.out.startswith("1 subject is too few")
    assert "at 289 ms" in done.out and "one-sided" in done.out


def test_a_file_epochs_and_an_array_give_the_same_result(tmp_path):
    voltage, table = made_up(0)
    as_mne(voltage, table).save(tmp_path / "sub-01_epo.fif", verbose="error")
    sources = [tmp_path / "sub-01_epo.fif", as_mne(voltage, table), Voltage(voltage, table, TIMES_MS, CHANNELS)]
    first, *others = (episodica.run_decode(source, QUICK, target="answer") for source in sources)
    course = first["timecourse"]
    for other in others:
        assert other["timecourse"]["auc"].tolist() == pytest.approx(course["auc"].tolist(), abs=0.003)
    assert course.loc[course["p_permutation"] < 0.05, "time_ms"].tolist() == list(range(200, 400, 10))
    assert "strongest at Oz" in first.summary
    assert first["exclusions"][["what", "count", "reason"]].to_numpy().tolist() == [["epochs", 1, "spike"]]
    assert 8 not in set(first["evidence"]["trial"])


def test_blocks_of_one_number_in_two_sessions_are_not_compared():
    """The sessions differ in their offset and in their share of old items, and nothing else is planted."""
    rng, second = np.random.default_rng(0), np.arange(240) >= 120
    table = pd.DataFrame({"old": rng.random(240) < 0.2 + 0.6 * second, "block": np.arange(240) // 15 % 8})
    trials = Trials(rng.normal(size=(240, 1, 4)) + 3 * second[:, None, None], table.assign(session=second), [0])
    found = episodica.run_decode(trials, QUICK, target="old")
    assert found["encoding"]["auc"].item() == pytest.approx(0.5, abs=0.12)
    assert found["design"]["n_groups"].item() == 16


def test_power_finds_a_rhythm_in_the_region_that_has_it():
    regions = {"front": ["fz", "Cz"], "back": ["Pz", "Oz", "O9"]}
    results = episodica.run_decode(
        as_mne(*made_up(1, rhythm=True)), QUICK, target="answer", features="power", region_channels=regions
    )
    auc = results["encoding"].set_index("network")["auc"]
    assert auc["back"] > 0.9 and auc["front"] < 0.65
    assert results["patterns"].nlargest(1, "pattern")[["site", "feature"]].to_numpy().tolist() == [["Oz", "9.66 Hz"]]
    assert {"frequencies", "listed channels"} <= set(results["exclusions"]["what"])


def test_a_folder_of_people_is_tested_across_them_and_can_grow(tmp_path, unillustrated):
    def save(name, voltage, table):
        as_mne(voltage, table).save(tmp_path / "data" / f"{name}_epo.fif", verbose="error")

    def run():
        return episodica.run_decode(tmp_path / "data", QUICK, target="answer", out=tmp_path / "out", scheduler="inline")

    (tmp_path / "data").mkdir()
    for number, name in enumerate(["sub-a_ses-1", "sub-a_ses-2", "sub-b"]):
        save(name, *made_up(number))
    few = run()
    assert few.summary.startswith("2 subjects are too few") and "peaks at 0.9" in few.summary
    assert few["encoding"]["n_trials"].tolist() == [238, 119]

    for number in range(3, 8):
        save(f"sub-{number}", *made_up(number))
    save("sub-z", made_up(9)[0], made_up(9)[1].assign(answer="old"))
    many = run()
    assert (many.reused, many.computed) == (2, 6)
    assert "too few" not in many.summary and "nothing to decode" in many.summary
    assert many["group"].query("test == 'timecourse' and p_holm < 0.05")["time_ms"].between(170, 420).all()
    assert many["group"].query("test == 'overall'")["p"].item() == pytest.approx(2**-7)
    assert many["generalisation_group"].query("train_ms == 200 and test_ms == 300")["p"].item() < 0.05


def test_bad_input_gets_its_cause(cli, tmp_path):
    as_mne(*made_up(0)).save(tmp_path / "a-epo.fif", verbose="error")
    (tmp_path / "cut-epo.fif").write_bytes((tmp_path / "a-epo.fif").read_bytes()[:5000])
    (tmp_path / "a.xyz").write_text("1")
    for arguments, message in [
        (["a-epo.fif"], "--target. The columns are: epoch, event, answer, block"),
        (["a-epo.fif", "--target", "answer", "--regions", "hippocampus"], "region_channels"),
        (["cut-epo.fif", "--target", "answer"], "could not be read as epochs"),
        (["a.xyz", "--target", "answer"], "format .xyz is not supported"),
        (["none-epo.fif", "--target", "answer"], "there is no file"),
    ]:
        done = cli("decode", *arguments)
        assert (done.status, message in " ".join(done.err.split())) == (2, True), done.err
    voltage, table = made_up(0)
    with pytest.raises(InputError, match="2 people"):
        episodica.run_decode(Voltage(voltage, table.assign(Subject=table["block"] // 4), TIMES_MS), target="answer")
    with pytest.raises(InputError, match="Voltage"):
        episodica.run_decode(voltage, target="answer")
    with pytest.raises(InputError, match="120 epochs, channels, 80 times"):
        episodica.run_decode(Voltage(voltage.swapaxes(1, 2), table, TIMES_MS), target="answer")


def test_check_describes_epochs_and_other_commands_name_them(tmp_path):
    file = tmp_path / "sub-01_epo.fif"
    as_mne(*made_up(0)).save(file, verbose="error")
    (tmp_path / "sub-02_epo.fif").write_bytes(file.read_bytes()[:300])
    for path in (file, tmp_path):
        found = episodica.check(path)
        assert "01: 119 epochs and 4 channels, from -200 to 590 ms. Left out: 1 epoch (spike)." in found
        assert "--groups: epoch, answer, block, trial." in found
    assert "02 would be left out" in found
    assert episodica.check(tmp_path, subjects=["sub-01"]) == episodica.check(file)
    with pytest.raises(InputError, match="could not be read as epochs"):
        episodica.check(tmp_path / "sub-02_epo.fif")
    with pytest.raises(InputError, match=r"a recording of EEG or MEG.*episodica decode"):
        episodica.run_recall(file)
