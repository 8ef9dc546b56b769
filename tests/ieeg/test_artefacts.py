import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episodica.ieeg.artefacts import find_artefacts
from episodica.ieeg.settings import ArtefactSettings


def noise(n_epochs=60, n_channels=20, n_times=400):
    white = np.random.default_rng(0).standard_normal((n_epochs, n_channels, n_times + 9))
    return np.lib.stride_tricks.sliding_window_view(white, 10, axis=2).sum(axis=3)


def spoilt():
    epochs = noise()
    epochs[1, 2, 100] += 40
    epochs[2, 3] = epochs[2, 3].clip(max=3)
    epochs[3, 4] += 60 * np.hanning(400)
    epochs[4, 5, 100:160] = 0
    epochs[5, 6, 7] = np.nan
    epochs[6, :, 200] += 50
    epochs[:, 7] = 3
    epochs[::3, 8] = epochs[::3, 8].clip(-2, 2)
    return epochs


def test_each_kind_is_named_and_costs_no_more_than_it_must():
    assert find_artefacts(spoilt()).counts() == [
        ("channels", 1, "flat signal"),
        ("channels", 1, "railing"),
        ("epochs", 1, "spike"),
        *(("channel epochs", 1, kind) for kind in ["missing samples", "railing", "dropout", "spike", "large swing"]),
    ]


def test_cleaning_leaves_good_values_alone_and_fills_gaps_with_the_mean():
    epochs = spoilt()
    clean = find_artefacts(epochs).clean(epochs)
    assert clean.shape == (59, 18, 400)
    assert np.abs(clean).max() < 20
    np.testing.assert_array_equal(clean[0, :7], epochs[0, :7])
    np.testing.assert_allclose(clean[1, 2], np.delete(epochs[:, 2], [1, 6], axis=0).mean(axis=0))


def test_clean_noise_loses_nothing_even_if_coarsely_rounded():
    assert find_artefacts(noise(300)).counts() == []
    assert find_artefacts((noise(300) * 4).round()).counts() == []


def test_without_rejection_only_what_cannot_be_analysed_goes():
    found = find_artefacts(spoilt(), ArtefactSettings(reject=False))
    assert {kind for *_, kind in found.counts()} == {"flat signal", "missing samples"}


def test_units_and_order_make_no_difference():
    epochs = spoilt()
    cells = find_artefacts(epochs).cells

    @given(st.integers(-40, 20), st.permutations(range(60)))
    def same(power, order):
        np.testing.assert_array_equal(find_artefacts(epochs[order] * -(2.0**power)).cells, cells[order])

    same()


def test_real_eeg_keeps_nearly_all_its_epochs_and_loses_planted_spikes(shared):
    mne = pytest.importorskip("mne")
    epochs = mne.read_epochs(shared("data/eeg-faces/sub-01_epo.fif"), verbose="error").get_data()
    assert (find_artefacts(epochs).epochs != "").mean() < 0.05
    epochs[::50, 1, 40] += 200e-6
    assert (find_artefacts(epochs).epochs[::50] == "spike").all()
