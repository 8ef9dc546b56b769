"""Which files of a folder are read, and that each person counts once."""

import shutil

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from episodica import InputError, run_fit, run_synth_associates
from episodica.associates import read_trials
from episodica.associates.jspsych import to_screens
from episodica.tables import write_table

QUICK = {"models": "1", "min_accuracy": 0, "scheduler": "inline"}


def write_people(table, folder, layout=to_screens):
    for number, (_, rows) in enumerate(table.groupby("participant"), start=1):
        write_table(layout(rows), folder / f"p{number}.csv")


def nameless(rows):
    return rows.drop(columns=["participant", "experiment"])


def included(path):
    people = read_trials(path, min_accuracy=0).participants
    return people.loc[people["included"] == 1, "participant"].tolist()


@pytest.mark.parametrize("text", ['{"started": "monday"}', "not JSON", "[]", '{"format_version": 7}'])
def test_a_labs_own_run_json_hides_nobody(table, tmp_path, text):
    write_people(table, tmp_path / "site1")
    (tmp_path / "site2").mkdir()
    (tmp_path / "site1" / "p4.csv").rename(tmp_path / "site2" / "p4.csv")
    for folder in (tmp_path, tmp_path / "site1"):
        (folder / "run.json").write_text(text)
    assert included(tmp_path) == ["p1", "p2", "p3", "p4"]


def test_linked_folders_are_read_once(table, tmp_path):
    write_people(table, tmp_path / "drive")
    (tmp_path / "lab").mkdir()
    try:
        for name, target in {"lab/site": "drive", "lab/again": "drive", "drive/loop": "lab"}.items():
            (tmp_path / name).symlink_to(tmp_path / target, target_is_directory=True)
    except OSError:
        pytest.skip("this system allows no links")
    assert len(read_trials(tmp_path / "lab").participants) == 4


def test_results_among_the_data_are_not_data(table, tmp_path):
    data = tmp_path / "data"
    write_people(table, data)
    (data / "p4.csv").rename(tmp_path / "p4.csv")
    run_fit(data, out=data, **QUICK)
    shutil.copytree(data, data / "old", ignore=shutil.ignore_patterns("p?.csv", ".*"))
    assert included(data / "old") == ["p1", "p2", "p3"]
    (tmp_path / "p4.csv").rename(data / "old" / "p4.csv")
    (data / "p1.csv").unlink()
    for path in (data, tmp_path):
        assert included(path) == ["p2", "p3", "p4"]
    (data / "run.json").unlink()
    assert included(data) == ["p2", "p3", "p4"]
    assert not read_trials(data).notes
    write_table(table, data / "trials.csv")
    assert "Give their path" in read_trials(data).notes[0]


def test_made_up_trials_are_read_only_where_they_are_meant(table, tmp_path):
    run_synth_associates(subjects=2, design={"items": 10}, out=tmp_path / "trial run")
    (tmp_path / "notes.csv").write_text("room,day\n4,Monday\n")
    assert included(tmp_path) == included(tmp_path / "trial run") == ["synthetic00001", "synthetic00002"]
    write_people(table, tmp_path)
    assert included(tmp_path) == ["p1", "p2", "p3", "p4"]
    assert "trial run were left out" in read_trials(tmp_path).notes[-1]


SAVINGS = {
    "p2 - Copy.csv": lambda rows, path: rows.to_csv(path, index=False),
    "a.csv": lambda rows, path: rows.rename(columns=str.upper).iloc[::-1, ::-1].to_csv(path, sep=";", index=False),
    "p2.xlsx": lambda rows, path: rows.to_excel(path, index=False),
    "autosave.csv": lambda rows, path: rows[:-3].to_csv(path, index=False),
    "backup/p2.csv": lambda rows, path: rows.to_csv(path),
    "exp1 backup/Copy of p2.csv": lambda rows, path: rows.to_csv(path, index=False),
}


@pytest.mark.parametrize("layout", [to_screens, nameless, pd.DataFrame])
def test_a_copy_counts_once_however_it_was_named_and_saved(table, tmp_path, layout):
    write_people(table, tmp_path, layout)
    expected = read_trials(tmp_path).trials.drop(columns="experiment")
    for name, save in SAVINGS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        save(pd.read_csv(tmp_path / "p2.csv"), tmp_path / name)
    data = read_trials(tmp_path, min_accuracy=0)
    assert_frame_equal(data.trials.drop(columns="experiment"), expected)
    assert data.participants["included"].sum() == 4
    assert data.participants["experiment"].nunique() == 1
    assert set(data.participants["exclusion_reason"].dropna()) <= {"duplicate_file"}
    assert "Copies were left out (6)" in data.notes[0]


def test_a_merged_table_beside_its_parts_doubles_nobody(table, tmp_path):
    write_people(table, tmp_path, nameless)
    write_table(table, tmp_path / "all.csv")
    assert len(included(tmp_path)) == 4


@pytest.mark.parametrize("name", ["lab - Copy.csv", "exp2.csv", "backup/lab.csv"])
@pytest.mark.parametrize("as_folder", [False, True])
def test_a_table_of_several_people_given_twice_counts_once(table, tmp_path, name, as_folder):
    flawless = table["participant"] == "synthetic00002"
    table = table.drop(columns="experiment").assign(choice=table["choice"].mask(flawless, table["target"]))
    table.loc[flawless, "rating"] = 5
    write_table(table, tmp_path / "lab.csv")
    write_table(table[::-1], tmp_path / name)
    data = read_trials(tmp_path if as_folder else [tmp_path / "lab.csv", tmp_path / name], min_accuracy=0)
    assert (len(data.trials), len(data.participants), data.participants["experiment"].nunique()) == (len(table), 4, 1)
    assert "Copies were left out (1)" in data.notes[0]


def test_two_experiments_may_each_have_a_flawless_person_of_one_id(table, tmp_path):
    people = [rows for _, rows in table.drop(columns="experiment").groupby("participant")]
    flawless = people[0].assign(choice=people[0]["target"], rating=5)
    for number in (1, 2):
        write_table(pd.concat([flawless, people[number].assign(participant="b")]), tmp_path / f"exp{number}.csv")
    assert len(included(tmp_path)) == 4


def test_people_who_merely_agree_are_not_copies(table, tmp_path):
    one = table[table["participant"] == "synthetic00001"]
    for number in (1, 2):
        write_table(to_screens(one.assign(choice=one["target"], rating=5)), tmp_path / f"perfect{number}.csv")
        write_table(to_screens(one).assign(rt=range(number * 100, number * 100 + 90)), tmp_path / f"timed{number}.csv")
    for number, (_, rows) in enumerate(list(table.groupby("participant"))[1:3]):
        write_table(to_screens(rows).assign(rt=range(90)), tmp_path / f"paced{number}.csv")
    assert len(included(tmp_path)) == 6


def test_two_people_with_one_id_are_not_merged(table, tmp_path):
    for site, (_, rows) in enumerate(table[table["phase"] != "2"].groupby("participant")):
        write_table(to_screens(rows), tmp_path / f"site{site}" / "p1.csv")
    with pytest.raises(InputError, match="both hold participant p1"):
        read_trials(tmp_path)
