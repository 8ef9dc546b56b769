import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from episodica.bids import find_sessions
from episodica.errors import InputError
from episodica.ieeg.atlas import assign_networks, network_vertices
from episodica.ieeg.connectivity import matched_connectivity
from episodica.ieeg.contacts import Notes, read_contacts
from episodica.ieeg.montage import adjacent_contacts, common_pairs, read_montage
from episodica.ieeg.names import split_pair
from episodica.ieeg.recording import best_recording
from episodica.ieeg.settings import ConnectivitySettings, NetworkSettings

SETTINGS = NetworkSettings()


@pytest.fixture(scope="module")
def recordings(shared):
    return {(s.subject, s.label): best_recording(s) for s in find_sessions(shared("data/catfr")) if s.recordings}


def test_71_patients_match_the_reference(shared, recordings):
    reference = pd.read_csv(shared("reference/catfr/pair_networks.csv"), dtype={"session": str}, keep_default_na=False)
    assert reference["subject"].nunique() == 71
    for key, theirs in reference.groupby(["subject", "session"]):
        ours = read_montage(recordings[key], NetworkSettings(include_hippocampus=True)).pairs.dropna(subset="x")
        assert list(ours["pair"]) == list(theirs["pair"])
        measures = ["x", "y", "z", "pair_length_mm", "dist_pm_mm", "dist_at_mm"]
        assert_allclose(ours[measures], theirs[measures], atol=0.02)
        pm, at = theirs["dist_pm_mm"], theirs["dist_at_mm"]
        clear = np.abs([pm - at, pm - 4, pm - 8, at - 4, at - 8]).min(axis=0) > 0.02
        assert list(ours["network"][clear]) == list(theirs["network"][clear])


def test_quirks_of_the_release(recordings):
    def montage(subject):
        return read_montage(next(r for key, r in recordings.items() if key[0] == subject), SETTINGS)

    for subject in ("R1004D", "R1107J", "R1274T", "R1456D"):
        assert montage(subject).fault.startswith("wrong coordinates")
    for subject, message in [("R1016M", "only Talairach"), ("R1290M", "no contact has coordinates")]:
        with pytest.raises(InputError, match=message):
            montage(subject)
    assert "micro-wire" in set(montage("R1387E").pairs["excluded"])
    assert montage("R1505J").pairs.set_index("pair").at["LA12-LA1", "excluded"] == "contacts over 20 mm apart"
    assert "RP-THAL1-RP-THAL2" in set(montage("R1231M").pairs.query("built")["pair"])
    assert not montage("R1060M").pairs["built"].any()


def test_built_grid_pairs_are_those_of_the_release(recordings):
    recording = recordings["R1060M", "0"]
    grids = read_contacts(recording, SETTINGS).table
    grids = grids.where([kind == "grid" for kind in grids.text("type")])
    theirs = read_montage(recording, SETTINGS).pairs.query("anode in @grids.names")
    assert {"-".join(pair) for pair in adjacent_contacts(grids)} == set(theirs["pair"])


@pytest.mark.parametrize(("rows", "width"), [(1, 8), (2, 8), (8, 2), (4, 5), (8, 8)])
def test_any_bent_grid_has_its_rows_and_columns(rows, width):
    row, column = np.divmod(np.arange(rows * width), width)
    points = np.c_[10 * column + 3 * row, 11 * row, 0.3 * column**2] + np.random.default_rng(0).normal(
        0, 0.7, (len(row), 3)
    )
    contacts = Notes([f"G{n + 1}" for n in range(len(row))], dict(zip("xyz", points.T, strict=True)))
    pairs = [(int(a[1:]) - 1, int(b[1:]) - 1) for a, b in adjacent_contacts(contacts)]
    assert len(pairs) == rows * (width - 1) + width * (rows - 1)
    assert all(abs(row[a] - row[b]) + abs(column[a] - column[b]) == 1 for a, b in pairs)


def test_names_split_only_into_known_contacts():
    contacts = {"RP-T1", "RP-T2", "1Ld1", "1Ld2"}
    assert split_pair("RP-T1-RP-T2", contacts) == ("RP-T1", "RP-T2")
    assert split_pair("1LD1-1LD2", contacts) == split_pair("EEG 1Ld1-2", contacts) == ("1Ld1", "1Ld2")
    assert split_pair("1LD1-1LD2", contacts | {"1ld1"}) == split_pair("RP-T1", contacts) == ("", "")


def test_marks_metres_and_fsaverage(tmp_path):
    folder = tmp_path / "sub-a/ieeg"
    folder.mkdir(parents=True)
    (folder / "sub-a_task-x_ieeg.edf").touch()
    (folder / "sub-a_space-fsaverage_coordsystem.json").write_text(json.dumps({"iEEGCoordinateUnits": "m"}))
    contacts = pd.DataFrame(
        {"name": ["A1", "A2", "A3", "A4"], "x": 0.01, "y": [-0.02, -0.015, -0.01, -0.005], "z": 0.035}
    )
    contacts.assign(category=["soz", "n/a", "n/a", "n/a"]).to_csv(
        folder / "sub-a_space-fsaverage_electrodes.tsv", sep="\t", index=False
    )
    channels = {
        "name": ["A1-A2", "A2-A3", "A3-A4", "EKG"],
        "type": ["SEEG"] * 3 + ["ECG"],
        "status": ["good", "good", "bad", "good"],
    }
    pd.DataFrame(channels).to_csv(folder / "sub-a_task-x_channels.tsv", sep="\t", index=False)
    recording = best_recording(find_sessions(tmp_path)[0])
    # The worked example in FreeSurfer's documentation: (10, -20, 35) becomes (10.695, -18.409, 36.137).
    assert_allclose(
        read_contacts(recording, SETTINGS).table.points[0],
        [10.695, -18.409, 36.137],
        atol=0.005,
    )
    pairs = read_montage(recording, SETTINGS, ["a3-a4"]).pairs
    assert not pairs["built"].any()
    assert pairs["epileptic"].tolist() == [True, False, True]
    assert pairs["excluded"][2] == "marked as bad"


def test_deep_brain_contacts_are_no_sign_of_wrong_coordinates(shared):
    montage = read_montage(best_recording(find_sessions(shared("data/ieeg-signal/gripforce"))[0]), SETTINGS)
    assert montage.fault == ""
    reasons = montage.pairs.groupby(montage.pairs["pair"].str[:3])["excluded"].agg(set)
    assert reasons["LFP"] == {"deep-brain contacts, in no cortical network"}
    assert reasons["ECO"] <= {"", "in no network"}


def test_a_users_own_networks():
    settings = NetworkSettings(areas={"vision": ["V1"], "hand": ["L_4"], "hearing": ["A1"]})
    points = np.array([network_vertices((area,))[0] for area in ("R_V1", "L_4", "R_10d")] + [[np.nan] * 3])
    assert assign_networks(points, settings)["network"].tolist() == ["vision", "hand", "", ""]
    with pytest.raises(InputError, match='Did you mean "PGp"'):
        network_vertices(("pgp",))


def test_only_pairs_of_all_sessions_in_one_network_are_kept():
    first = pd.DataFrame({"pair": list("abc"), "network": "PM", "excluded": "", "epileptic": False})
    second = first.assign(network=["PM", "AT", "PM"], excluded=["", "", "flat"], epileptic=True)
    assert common_pairs([first, second])[["pair", "epileptic"]].to_numpy().tolist() == [["a", True]]


def test_matching_removes_the_effect_of_distance_and_keeps_true_coupling():
    rng = np.random.default_rng(0)
    member = np.arange(60) < 30
    points = rng.normal(0, 12, (60, 3)) + np.outer(member, [35, 0, 0])
    pairs = pd.DataFrame(points, columns=list("xyz")).assign(
        network=np.where(member, "PM", "AT"), anode=range(60), cathode=range(60, 120)
    )
    nearness = np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / 20)
    power = rng.multivariate_normal(np.zeros(60), nearness, size=(4000, 2)).swapaxes(1, 2)
    power[:, member, 1] += rng.normal(size=(4000, 1))
    table, unmatched = matched_connectivity(power, pairs, [3, 5], ConnectivitySettings(draws=20), rng)
    difference = table.set_index(["network", "frequency"])["difference"]
    assert not unmatched
    assert abs(difference["PM", 3]) < 0.03
    assert difference["PM", 5] > 0.3
    assert (
        "differ in length"
        in matched_connectivity(power, pairs, [3, 5], ConnectivitySettings(draws=20, matching="all"), rng)[1]["PM"]
    )
