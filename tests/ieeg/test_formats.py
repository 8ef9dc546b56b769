import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episodica.errors import InputError
from episodica.ieeg.names import match_names
from episodica.ieeg.recording import Recording, Signal

edfio = pytest.importorskip("edfio")
mne = pytest.importorskip("mne")


def opened(path, listed=(), rate=None):
    return Signal(Recording(path, rate, 60, False, None, (), ()), listed)


def written(path, rates=(200, 200, 200), labels="ABC"):
    if path.suffix == ".bdf" and not hasattr(edfio, "Bdf"):
        pytest.skip("this release of edfio writes no BDF")
    file, signal = (edfio.Bdf, edfio.BdfSignal) if path.suffix == ".bdf" else (edfio.Edf, edfio.EdfSignal)
    rng = np.random.default_rng(0)
    signals = [
        signal(rng.normal(3, 50, 4 * rate), rate, label=label, physical_dimension=unit)
        for rate, label, unit in zip(rates, labels, ["uV", "mV", "V"], strict=True)
    ]
    file(signals, data_record_duration=0.5, annotations=[edfio.EdfAnnotation(1, None, "note")]).write(path)
    return path


@pytest.mark.parametrize("suffix", [".edf", ".bdf"])
def test_any_span_equals_mnes(tmp_path, suffix):
    path = written(tmp_path / f"a{suffix}")
    signal, theirs = opened(path, "ABC"), mne.io.read_raw(path, verbose="error").get_data() * 1e6
    assert (signal.n_samples, signal.rate) == (800, 200)

    @given(st.lists(st.integers(0, 800), min_size=2, max_size=2, unique=True).map(sorted), st.permutations([0, 1, 2]))
    def agrees(span, channels):
        np.testing.assert_allclose(signal.read(channels, *span), theirs[channels, slice(*span)], rtol=1e-7)

    agrees()


def test_channels_at_another_rate_or_named_twice_are_missing(tmp_path):
    assert opened(written(tmp_path / "a.edf", (200, 400, 200)), "ABC", 200).missing == {
        "B": "sampled at 400 Hz, unlike the other channels"
    }
    assert opened(written(tmp_path / "b.edf", labels="ABA"), "AB").names == ["B"]


def test_a_damaged_file_is_read_or_refused(tmp_path):
    path = written(tmp_path / "a.edf")
    whole = path.read_bytes().replace(b"EDF+C", b"EDF+D")

    @given(st.integers(180, 1300), st.sampled_from([b"-1", b"0   ", b"nan ", b"1e99", b"\xff", b"9999"]), st.booleans())
    def survives(at, junk, cut):
        path.write_bytes(whole[:at] + junk + (b"" if cut else whole[at + len(junk) :]))
        try:
            signal = opened(path, "ABC")
            assert signal.read([0], 0, 1).shape == (1, 1)
        except InputError:
            pass

    survives()


@pytest.mark.parametrize(
    ("wanted", "present", "places"),
    [
        (["A1", "A'1"], ["EEG A'1-Ref", "EEG A1-Ref"], {"A1": 1, "A'1": 0}),
        (["1Ld1", "1LD1"], ["1LD1", "1Ld1"], {"1Ld1": 1, "1LD1": 0}),
        (["1Ld1", "1LD1"], ["1ld1"], {}),
        (["A1"], ["A1-A2", "A10", "AA1"], {}),
        (["D1_4"], ["D14"], {}),
        (["HESCHL10-HESCHL11"], ["HESCHL10-HESCHL1"], {"HESCHL10-HESCHL11": 0}),
    ],
)
def test_names_match_only_beyond_doubt(wanted, present, places):
    assert match_names(wanted, present) == places
