import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from episodica import InputError
from episodica.associates import read_trials
from episodica.associates.items import item_table
from episodica.associates.jspsych import identify, to_screens
from episodica.tables import format_table, write_table

OPTIONS = ["option1", "option2", "option3"]


def trials_of(source, **settings):
    return read_trials(source, **settings).trials


def reasons(source, **settings):
    people = read_trials(source, **settings).participants
    return dict(zip(people["participant"], people["exclusion_reason"].fillna(""), strict=True))


def test_own_names_scale_and_labels_give_the_same_trials(table, tmp_path):
    theirs = table.assign(
        rating=(table["rating"] - 1) * 25,
        phase=table["phase"].map({"2": "Baseline", "3": "Learn", "4": "Day 2", "5": "Day 7"}),
        condition=table["condition"].map({"test": "Q", "study": "R"}),
    ).drop(columns="feedback")
    names = {"participant": "Who", "cue": "Prompt", "rating": "Sure?", "option1": "L", "option2": "M", "option3": "R"}
    theirs.rename(columns=names).sample(frac=1, random_state=0).to_csv(tmp_path / "lab.csv", sep=";", index=False)
    found = trials_of(
        tmp_path / "lab.csv",
        columns={"participant": "Who", "rating": "Sure?", "options": ["L", "M", "R"]},
        phases={"pretest": "baseline", "practice": "learn", "final": "day 2,day 7"},
        test_labels="Q",
        study_labels="R",
        rating_range="0,100",
        feedback=True,
    )
    assert_frame_equal(found.drop(columns=["phase", "rating"]), trials_of(table).drop(columns=["phase", "rating"]))


def test_options_may_be_one_column_or_foils(table):
    expected = item_table(trials_of(table))
    joined = table.assign(options=table[OPTIONS].agg("|".join, axis=1)).drop(columns=OPTIONS)
    assert_frame_equal(trials_of(joined), trials_of(table))
    foils = table.assign(foil1=table["target"].str[:-1] + "b", foil2=table["target"].str[:-1] + "c").drop(
        columns=OPTIONS
    )
    assert_frame_equal(item_table(trials_of(foils)), expected)
    named = foils.rename(columns={"foil1": "x", "foil2": "y"})
    assert_frame_equal(item_table(trials_of(named, columns={"options": ["target", "x", "y"]})), expected)


def test_own_phase_numbers_win_over_the_usual_ones(table):
    shifted = table.assign(phase=table["phase"].astype(int) - 1)
    found = trials_of(shifted, phases={"pretest": 1, "practice": 2, "final": [3, 4]})
    assert found["stage"].equals(trials_of(table)["stage"])


@pytest.mark.parametrize("mark", ["", "-1", "NA", "null"])
def test_a_missed_trial_is_never_an_answer(table, tmp_path, mark):
    row = table.index[(table["phase"] == "4") & (table["correct"] == 1)][0]
    table.loc[row, ["choice", "rating"]] = [mark, -1]
    write_table(table, tmp_path / "t.csv")
    omitted, wrong = (read_trials(tmp_path / "t.csv", missed=policy) for policy in ("omit", "incorrect"))
    assert omitted.trials.loc[row, ["choice", "correct", "rating"]].isna().all()
    assert wrong.trials.loc[row, "correct"] == 0
    assert omitted.participants["n_missed"].sum() == 1
    assert omitted.participants.loc[0, "final_accuracy"] * 19 == pytest.approx(
        wrong.participants.loc[0, "final_accuracy"] * 20
    )


def test_words_and_ids_stay_text(table, tmp_path):
    odd = table.replace({"word01a": "null", "word02a": "NA", "word03b": "nan", "cue04": "NA", "synthetic00001": "007"})
    write_table(odd, tmp_path / "t.csv")
    found = trials_of(tmp_path / "t.csv")
    assert found["choice"].notna().all()
    assert found["correct"].sum() == table["correct"].sum()
    assert found["participant"].iloc[0] == "007"


def test_whole_numbers_may_have_a_point(table, tmp_path):
    digits = table.replace({f"word{n:02d}{c}": str(10 * n + i) for n in range(1, 11) for i, c in enumerate("abc")})
    write_table(digits.astype(dict.fromkeys(["experiment", "phase", "choice"], float)), tmp_path / "t.csv")
    assert_frame_equal(trials_of(tmp_path / "t.csv"), trials_of(digits))


def test_spare_option_columns_from_r_are_not_words(table, tmp_path):
    table.assign(option4=np.nan).to_csv(tmp_path / "t.csv", na_rep="NA")
    assert trials_of(tmp_path / "t.csv").filter(like="option").notna().sum(axis=1).eq(3).all()


def first(table, phase):
    return table.index == table.index[(table["phase"] == phase) & (table["condition"] != "study")][0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda t: t.assign(rating=t["rating"] * 20),
            r"row \d+ \(participant synthetic00001\): the rating is .*--rating-range",
        ),
        (lambda t: t.assign(rating=t["rating"].clip(upper=4)), "may not be the usual"),
        (lambda t: t.assign(choice=t["choice"].mask(first(t, "4"), "2")), "not its key or position"),
        (lambda t: t.assign(phase=t["phase"].replace("5", "late")), 'phase "late" is not known'),
        (lambda t: t.assign(condition=t["condition"].replace("study", "x")), "test_labels"),
        (lambda t: t.drop(columns="feedback"), "--no-feedback"),
        (lambda t: t.drop(columns="cue"), "no column 'cue'.*setting columns"),
        (lambda t: t.drop(columns=["choice", "correct"]), "no column 'choice'"),
        (lambda t: t.drop(columns="participant"), "no column 'participant'"),
        (lambda t: t.drop(columns="condition"), "condition is empty.*--columns condition="),
        (lambda t: t.drop(columns=[*OPTIONS, "correct"]).assign(choice="2"), "name the options"),
        (lambda t: t.drop(columns="option3"), "is not among the options"),
        (lambda t: t.assign(option4=t["option1"]), "is there twice"),
        (lambda t: t.assign(feedback=t["feedback"].mask(t["phase"] == "4", 1)), "assume no learning"),
        (lambda t: pd.concat([t, t.tail(1)]), "twice, with no trial numbers"),
        (lambda t: pd.concat([t, t.head(1).assign(trial=99)]), "pre-tested twice"),
        (lambda t: t.assign(cue=t["cue"].replace("cue02", "cue01")), "one target"),
        (lambda t: t[:0], "no trials"),
    ],
)
def test_what_cannot_be_fitted_rightly_is_refused(table, tmp_path, spoil, message):
    write_table(spoil(table), tmp_path / "t.csv")
    with pytest.raises(InputError, match=f"(?s){message}"):
        read_trials(tmp_path / "t.csv")


def test_a_design_beyond_the_papers_is_noted(table):
    again = table[table["phase"] == "3"].assign(trial=lambda rows: rows["trial"] + 10)
    notes = " ".join(read_trials(pd.concat([table, again]).replace({"word02b": "word01b"})).notes)
    assert "trial by trial" in notes
    assert "serve several cues" in notes
    assert not read_trials(table).notes


def test_each_exclusion_has_its_reason_and_overrides_have_the_last_word(table, tmp_path):
    one = table[table["participant"] == "synthetic00001"].assign(choice=lambda rows: rows["target"])
    final = one["phase"].isin(["4", "5"])
    wrong = one.assign(choice=one["target"].str[:-1] + "b")
    people = {
        **{"fine": one, "late": one, "Pilot2": one, "left": one[~final], "new": one[final], "cut": one[:-9]},
        **{"guess": wrong, "spared": wrong, "fluent": one.assign(swahili_knowledge=4)},
    }
    everyone = pd.concat([rows.assign(participant=name) for name, rows in people.items()])
    (tmp_path / "o.csv").write_text("Participant;Included;Reason\nlate;no;overslept\nspared;yes;\nnobody;0;\n")
    assert reasons(everyone, overrides=tmp_path / "o.csv")["Pilot2"] == ""
    assert reasons(everyone, overrides=tmp_path / "o.csv", preset="chen2025") == {
        **{"fine": "", "spared": "", "late": "overslept", "Pilot2": "pilot", "left": "no_day2", "new": "no_day1"},
        **{"cut": "incomplete", "guess": "low_accuracy", "fluent": "knew_swahili"},
    }
    data = read_trials(everyone, overrides=tmp_path / "o.csv")
    assert "nobody" in data.notes[0]
    assert data.participants["min_accuracy"].max() == pytest.approx(1 / 3 + 0.09)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Data_participant_RANDNR_123.csv", ("RANDNR_123", None)),
        ("Data_part2_participant_a_day1.csv.gz", ("a_day1", 2)),
        ("Data_pilot.csv", ("pilot", None)),
        ("s07_day2.csv", ("s07", 2)),
        ("day1/s07.csv", ("s07", 1)),
    ],
)
def test_file_names_give_participant_and_session(tmp_path, name, expected):
    assert identify(tmp_path / name) == expected


def write_days(table, first_day, second_day):
    for name, rows in table.groupby("participant"):
        final = rows["phase"].isin(["4", "5"])
        for day, folder, part in ((1, first_day, rows[~final]), (2, second_day, rows[final])):
            folder.mkdir(parents=True, exist_ok=True)
            content = gzip.compress(format_table(to_screens(part)).encode())
            (folder / f"Data_part{day}_participant_{name}.csv.gz").write_bytes(content)


def test_a_file_a_day_gives_the_tables_trials(table, tmp_path):
    write_days(table, tmp_path / "monday", tmp_path / "tuesday")
    expected = trials_of(table)
    for given_paths in (tmp_path, [tmp_path / "tuesday", tmp_path / "monday"], sorted(tmp_path.rglob("*.gz"))):
        assert_frame_equal(trials_of(given_paths)[expected.columns], expected)


def test_odd_files_in_a_folder_are_counted(table, tmp_path):
    write_days(table, tmp_path, tmp_path)
    (tmp_path / "Data_part2_participant_synthetic00002.csv.gz").unlink()
    damaged = tmp_path / "Data_part1_participant_synthetic00003.csv.gz"
    damaged.write_bytes(damaged.read_bytes()[:200])
    (tmp_path / "Data_part1_participant_blank.csv").write_text("\n")
    (tmp_path / "notes.txt").write_text("Room 4, mornings only.\n")
    found = reasons(tmp_path, min_accuracy=0)
    assert list(found.values()) == ["empty_file", "", "no_day2", "damaged_file", ""]
    assert "notes.txt" in read_trials(tmp_path).notes[0]


def test_files_of_one_person_each_are_one_experiment_and_a_copy_counts_once(table, tmp_path):
    for number, (name, rows) in enumerate(table.groupby("participant")):
        write_table(to_screens(rows).assign(rt=lambda screens: screens.index + number), tmp_path / f"{name}.csv")  # noqa: B023
    (tmp_path / "synthetic00001 (1).csv").write_bytes((tmp_path / "synthetic00001.csv").read_bytes())
    assert reasons(tmp_path, min_accuracy=0)["synthetic00001 (1)"] == "duplicate_file"
    assert set(trials_of(sorted(tmp_path.glob("*.csv")))["experiment"]) == {"1"}


def test_a_damaged_table_among_others_is_an_error(table, tmp_path):
    for name in "ab":
        write_table(table.assign(experiment=name), tmp_path / f"{name}.csv")
    (tmp_path / "c.xlsx").write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(InputError, match="damaged"):
        read_trials(tmp_path)


def test_a_fixation_screen_is_not_feedback(table, tmp_path):
    screens = to_screens(table[table["participant"] == "synthetic00001"].assign(feedback=1))
    write_table(screens, tmp_path / "s1.csv")  # every trial of every phase is followed by a screen
    assert trials_of(tmp_path)["feedback"].max() == 0
    assert trials_of(tmp_path, feedback=True)["feedback"].min() == 1


def test_experiments_are_named_after_their_paths(table, tmp_path):
    for name in ("Experiment2/raw.csv", "exp1_trials.csv", "young.csv", "old.csv"):
        write_table(table.drop(columns="experiment").assign(cue=table["cue"] + name), tmp_path / name)

    def labels(*names):
        return set(trials_of([tmp_path / name for name in names])["experiment"])

    assert labels("Experiment2", "exp1_trials.csv") == {"1", "2"}
    assert labels("young.csv", "old.csv") == {"young", "old"}
    assert labels("old.csv") == {"1"}


@settings(max_examples=60)
@given(st.data())
def test_a_damaged_file_gives_a_result_or_a_clear_error(_small, tmp_path_factory, data):
    rows = _small[_small["participant"] == "synthetic00001"]
    cells = data.draw(st.sampled_from([rows, to_screens(rows)])).astype(object).reset_index(drop=True)
    for _ in range(data.draw(st.integers(1, 3))):
        row = data.draw(st.sampled_from([slice(None), 0, 15, 39]))
        column = data.draw(st.integers(0, cells.shape[1] - 1))
        cells.iloc[row, column] = data.draw(st.sampled_from(["", "NA", "-1", "3", "[", "[[1]]", "[]", "x", "1e9"]))
    path = tmp_path_factory.mktemp("fuzz") / "s1.csv"
    write_table(cells, path)
    try:
        found = read_trials(path)
    except InputError:
        return
    assert found.trials["confidence"].dropna().between(0, 1).all()
    assert len(item_table(found.trials)) == found.trials.groupby(["experiment", "participant", "cue"]).ngroups
