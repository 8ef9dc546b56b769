import numpy as np
import pandas as pd
import pytest

from episodica.bids import find_sessions
from episodica.ieeg.atlas import network_vertices
from episodica.ieeg.montage import read_montage
from episodica.ieeg.recording import best_recording
from episodica.ieeg.settings import NetworkSettings


def network_of(folder, area, columns, **settings):
    """Return the network of one pair that lies on `area`."""
    ieeg = folder / "sub-a/ieeg"
    ieeg.mkdir(parents=True, exist_ok=True)
    (ieeg / "sub-a_task-x_ieeg.edf").touch()
    (ieeg / "sub-a_task-x_channels.tsv").write_text("name\ttype\nA1-A2\tSEEG\n")
    vertices = network_vertices((area,))
    middle = vertices[np.linalg.norm(vertices - vertices.mean(axis=0), axis=1).argmin()]
    contacts = pd.DataFrame(middle + np.array([[-2, 0, 0], [2, 0, 0]]), columns=list("xyz"))
    contacts.assign(name=["A1", "A2"], **columns).to_csv(ieeg / "sub-a_space-MNI_electrodes.tsv", sep="\t", index=False)
    return read_montage(best_recording(find_sessions(folder)[0]), NetworkSettings(**settings)).pairs["network"][0]


@pytest.mark.parametrize(
    ("area", "columns", "network"),
    [
        ("L_H", {}, ""),
        ("L_H", {"ind.region": "parahippocampal"}, ""),
        ("L_EC", {"wb.region": ["Left Hippocampus", "n/a"]}, ""),
        ("L_EC", {"stein.region": "Left CA1"}, ""),
        ("L_EC", {"tissue": "Left-Hippocampus"}, ""),
        ("L_EC", {"AAL": "Hippocampus_L"}, ""),
        ("L_EC", {"AAL": "ParaHippocampal_L"}, "AT"),
        ("L_EC", {"region": "Sub-Gyral", "group": "Hippocampus"}, "AT"),
    ],
)
def test_hippocampal_pairs_join_no_network(tmp_path, area, columns, network):
    assert network_of(tmp_path, area, columns) == network


def test_area_h_can_be_asked_for(tmp_path):
    label = {"region": "hippocampus"}
    assert network_of(tmp_path, "L_H", label, include_hippocampus=True) == "AT"
    assert network_of(tmp_path, "L_H", label, areas={"memory": ["H"]}) == "memory"


def test_no_labelled_pair_of_a_real_patient_is_cortical(shared):
    recording = best_recording(find_sessions(shared("data/catfr"), ["R1015J"])[0])
    contacts = pd.read_csv(recording.electrodes[0], sep="\t")
    inside = contacts.loc[contacts["stein.region"].str.contains("CA1|DG|Sub", na=False), "name"]
    for settings, networks in [(NetworkSettings(), {""}), (NetworkSettings(include_hippocampus=True), {"AT", ""})]:
        pairs = read_montage(recording, settings).pairs
        assert set(pairs.loc[pairs["anode"].isin(inside), "network"]) == networks
