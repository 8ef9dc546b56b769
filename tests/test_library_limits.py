"""Why some reading is our own code. When a library outgrows one of these tests, it may replace that code."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from episodica import InputError
from episodica.bids import find_sessions
from episodica.ieeg.formats import Edf
from episodica.tables import Column, read_table


def ours(folder, text, columns):
    (folder / "table.csv").write_text(text)
    return read_table(folder / "table.csv", columns)


def test_pandas_pads_a_row_whose_cells_have_shifted(tmp_path):
    text = "cue,choice,note\na,b,\nc,late\n"
    assert pd.read_csv(io.StringIO(text), na_filter=False).iloc[1].tolist() == ["c", "late", ""]
    with pytest.raises(InputError, match="row 3: it has 2 cells"):
        ours(tmp_path, text, [Column("cue"), Column("choice")])


@pytest.mark.parametrize("engine", ["c", "python"])
def test_pandas_takes_the_word_na_for_a_gap_and_a_decimal_comma_for_thousands(tmp_path, engine):
    text = '"word","rt"\n"cat","1,5"\n"NA","1,234"\nNA,2\n'
    theirs = pd.read_csv(io.StringIO(text), engine=engine, thousands=",")
    assert (theirs["word"].count(), theirs["rt"].tolist()) == (1, [15, 1234, 2])
    table = ours(tmp_path, text, [Column("word", allow_missing=True), Column("rt", "number")])
    assert (table["word"].count(), table["rt"].tolist()) == (2, [1.5, 1.234, 2])


def test_mne_bids_lends_a_recording_the_events_of_another_acquisition(tmp_path):
    mne_bids = pytest.importorskip("mne_bids")
    (folder := tmp_path / "sub-a/ieeg").mkdir(parents=True)
    (folder / "sub-a_task-x_ieeg.edf").touch()
    (folder / "sub-a_task-x_acq-other_events.tsv").touch()
    (recording,) = mne_bids.find_matching_paths(tmp_path, suffixes="ieeg")
    assert "acq-other" in recording.find_matching_sidecar("events", ".tsv").name
    assert [session.events for session in find_sessions(tmp_path) if session.recordings] == [None]


def test_mne_bids_overlooks_a_recording_that_is_not_downloaded(tmp_path):
    mne_bids = pytest.importorskip("mne_bids")
    (folder := tmp_path / "sub-a/ieeg").mkdir(parents=True)
    try:
        (folder / "sub-a_task-x_ieeg.edf").symlink_to("not-downloaded")
    except OSError:
        pytest.skip("this system does not allow links")
    assert mne_bids.find_matching_paths(tmp_path) == []
    assert len(find_sessions(tmp_path)[0].recordings) == 1


def test_mne_and_edfio_close_a_pause_and_mne_resamples(tmp_path):
    edfio, mne = pytest.importorskip("edfio"), pytest.importorskip("mne")
    signals = [edfio.EdfSignal(np.arange(3.0 * rate), rate, label=f"at {rate}") for rate in (100, 200)]
    content = edfio.Edf(signals, annotations=[]).to_bytes()
    (path := tmp_path / "a.edf").write_bytes(content.replace(b"EDF+C", b"EDF+D").replace(b"+2\x14", b"+9\x14"))
    raw = mne.io.read_raw_edf(path, verbose="error")
    assert (raw.get_data().shape, len(raw.annotations), edfio.read_edf(path).duration) == ((2, 600), 0, 3)
    assert (Edf(path).stretches.tolist(), Edf(path).rates[:2].tolist()) == ([[0, 0], [2, 9]], [100, 200])


def test_edfio_loads_the_whole_of_a_bdf_file(tmp_path):
    edfio = pytest.importorskip("edfio")
    if not hasattr(edfio, "Bdf"):
        pytest.skip("this release of edfio knows no BDF")
    edfio.Bdf([edfio.BdfSignal(np.arange(500_000.0), 1000)]).write(path := tmp_path / "a.bdf")

    def peak_bytes(read):
        tracemalloc.start()
        read()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(lambda: edfio.read_bdf(path).signals[0].get_data_slice(0, 1)) > path.stat().st_size
    assert peak_bytes(lambda: Edf(path).read([0], 0, 1000)) < path.stat().st_size / 10
