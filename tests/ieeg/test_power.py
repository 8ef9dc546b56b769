import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal as scipy_signal

from episodica.bids import find_sessions
from episodica.errors import InputError
from episodica.ieeg import power as power_module
from episodica.ieeg.power import recording_power
from episodica.ieeg.recording import Recording, Signal, best_recording
from episodica.ieeg.settings import PowerSettings
from episodica.ieeg.spectral import binned_log_power, notch

mne = pytest.importorskip("mne")
edfio = pytest.importorskip("edfio")
SETTINGS = PowerSettings()


def reference_power(voltage, rate, mains):
    """SciPy's notch and MNE's wavelets at the full rate: log10 power, shape (signal, frequency, sample)."""
    band_stop = scipy_signal.butter(4, [mains - 1, mains + 1], "bandstop", fs=rate, output="sos")
    filtered = scipy_signal.sosfiltfilt(band_stop, voltage - voltage.mean(axis=1, keepdims=True))
    return np.log10(
        mne.time_frequency.tfr_array_morlet(filtered[None], rate, list(SETTINGS.frequencies), 5, output="power")[0]
    )


def write_edf(path, voltage, rate=500):
    signals = [
        edfio.EdfSignal(row, rate, label=f"A{i}", physical_dimension="uV", physical_range=(-99, 99))
        for i, row in enumerate(voltage)
    ]
    edfio.Edf(signals).write(path)
    return Recording(path, rate, 60, False, None, (), ())


@pytest.mark.parametrize(
    ("name", "pair", "mains"),
    [("gripforce", ("ECOG_RIGHT_1", "ECOG_RIGHT_2"), 60), ("sleep-hfo", ("IAR1", "IAR2"), 50)],
)
def test_real_recordings_match_mne(shared, name, pair, mains):
    recording = best_recording(find_sessions(shared(f"data/ieeg-signal/{name}"))[0])
    assert recording.mains == mains
    rate = int(recording.rate)
    at, step = 2 * rate, rate // 50
    ours = recording_power(recording, Signal(recording), [pair], [at], [at], SETTINGS)
    voltage = -np.diff(mne.io.read_raw(recording.path, verbose="error").get_data(list(pair)), axis=0) * 1e6

    study = reference_power(voltage[:, at - rate : at + 130 * step], rate, mains)
    assert_allclose(ours.encoding[1, 0, 0], study[..., rate:-rate].mean(axis=2), atol=1e-4)
    window = np.pad(voltage[:, at - 45 * step : at - 5 * step + 1], ((0, 0), (rate, rate)), mode="reflect")
    bins = np.split(reference_power(window, rate, mains)[..., rate:-rate], np.arange(40) * step + step // 2, axis=2)
    # Mirroring makes power dip almost to 0 at the ends, where float32 shows in the log.
    assert_allclose(ours.recall[1, 0], [part.mean(axis=2) for part in bins], atol=2e-3)


def test_grip_force_gives_the_figures_of_its_provenance_note(shared):
    recording = best_recording(find_sessions(shared("data/ieeg-signal/gripforce"))[0])
    signal = Signal(recording)
    channels = signal.read(range(3, 10), 0, signal.n_samples)
    force, pairs = channels[-1] - np.median(channels[-1]), -np.diff(channels[:-1], axis=0).T
    power = binned_log_power(notch(pairs, 1000, [60]), 1000, SETTINGS.frequencies, range(1000, len(force) - 999))
    grip = (force > force.max() / 4)[1000:-1000]
    change = power[grip].mean(axis=0) - power[~grip].mean(axis=0)
    assert_allclose(change[1], [-1.15, -1.32, -1.24, -1.31, -0.79, -0.34, 0.11, 0.01], atol=0.006)
    assert ((change[:, 6] > 0.075) & (change[:, 6] < 0.215)).all()


@pytest.mark.parametrize("rate", [499.7071, 1024, 1600])
def test_any_rate_matches_mne(rate):
    voltage = np.random.default_rng(0).normal(size=(3, int(3.6 * rate))).cumsum(axis=1)
    edges = np.ceil(np.arange(1, 2.61, 0.02) * rate).astype(int)
    expected = np.add.reduceat(reference_power(voltage, rate, 60), edges, axis=2)[..., :-1] / np.diff(edges)
    ours = binned_log_power(notch(voltage.T, rate, [60]), rate, SETTINGS.frequencies, edges)
    assert_allclose(ours, expected.transpose(2, 0, 1), atol=2e-3)


def test_harmonics_are_removed_and_nyquist_is_refused():
    hum = np.sin(2 * np.pi * 120 * np.arange(5000) / 500)[:, None]
    assert notch(hum, 500, [60])[2000:3000].std() > 0.7
    assert notch(hum, 500, [60, 120, 300])[2000:3000].std() < 0.001
    with pytest.raises(InputError, match="Nyquist"):
        binned_log_power(hum, 360, [180], [0, 10])


@pytest.mark.parametrize("mains", [50, 60])
def test_hum_at_any_harmonic_leaves_clean_power_alone(tmp_path, mains):
    """The hum is a little off its nominal frequency, as real hum is, and far above the signal at 180 Hz."""
    brain = np.random.default_rng(4).normal(size=20_000).cumsum() / 10
    phase = 2 * np.pi * (mains + 0.03) * np.arange(len(brain)) / 1000
    hum = sum(2 * np.sin(multiple * phase + multiple) for multiple in range(1, 5))
    recording, at = write_edf(tmp_path / "a.edf", [brain, brain + hum], 1000), range(2000, 16_000, 1013)
    power = recording_power(recording, Signal(recording), [("A0",), ("A1",)], at, at, PowerSettings(mains_hz=mains))
    for clean, published in [power.encoding, power.recall]:
        (quiet, humming), (clean_quiet, clean_humming) = (x.reshape(-1, 2, 8).mean(axis=0) for x in (published, clean))
        assert humming[-1] - quiet[-1] > 1
        assert_allclose(clean_humming, clean_quiet, atol=0.005)
        assert_allclose(clean_quiet, quiet, atol=0.1)


def test_the_cache_follows_content_and_mnes_version(tmp_path, monkeypatch):
    def power(seed):
        recording = write_edf(tmp_path / "a.edf", np.random.default_rng(seed).normal(size=(1, 5000)))
        os.utime(recording.path, (1e9, 1e9))
        return recording_power(recording, Signal(recording), [("A0",)], [1000], [], SETTINGS, tmp_path / "c").encoding

    assert not np.allclose(power(0), power(1))
    power(0)
    assert len(list((tmp_path / "c").iterdir())) == 2
    monkeypatch.setattr(power_module, "version", lambda _: "another")
    power(0)
    assert len(list((tmp_path / "c").iterdir())) == 3


def test_nothing_later_than_100_ms_before_speech_matters(tmp_path):
    voltage = np.random.default_rng(1).normal(size=(2, 5000))
    powers = []
    for name, first_changed in [("a", 5000), ("b", 1951), ("c", 1950)]:
        changed = voltage.copy()
        changed[0, first_changed:] = 50
        recording = write_edf(tmp_path / f"{name}.edf", changed)
        power = recording_power(recording, Signal(recording), [("A0", "A1")], [], [2000], SETTINGS)
        powers.append(power.recall)
    assert_array_equal(powers[0], powers[1])
    assert not np.allclose(powers[0], powers[2])


def test_edges_flat_pairs_and_the_cache(tmp_path, monkeypatch):
    recording = write_edf(tmp_path / "a.edf", np.random.default_rng(2).normal(size=(2, 5000)) * [[1], [0]])

    def power():
        pairs, words = [("A0",), ("A1",)], [-1, 499, 500, 3700, 3701]
        return recording_power(recording, Signal(recording), pairs, words, [449, 450], SETTINGS, tmp_path / "cache")

    first = power()
    assert np.isfinite(first.encoding).any(axis=(0, 2, 3, 4)).tolist() == [False, False, True, True, False]
    assert np.isfinite(first.recall).any(axis=(0, 2, 3, 4)).tolist() == [False, True]
    assert np.isfinite(first.encoding[:, 2]).all(axis=(0, 1, 3)).tolist() == [True, False]
    with monkeypatch.context() as patch:
        patch.delattr(power_module, "_features")
        assert_array_equal(power().encoding, first.encoding)
    (stored,) = (tmp_path / "cache").iterdir()
    stored.write_bytes(stored.read_bytes()[:-200])
    assert_array_equal(power().encoding, first.encoding)
    write_edf(recording.path, np.random.default_rng(3).normal(size=(2, 5500)))
    assert np.isfinite(power().encoding[:, 2]).all()
