import shutil

import pytest

import episodica
from episodica import InputError
from episodica.recall import events
from episodica.studies.check import check


def test_studies_share_one_reading_within_a_check_but_not_between_checks(tmp_path, monkeypatch):
    pytest.importorskip("edfio")
    episodica.run_synth_ieeg(out=tmp_path, subjects=2, sessions=1, lists=1, pairs=10, rate=400)
    calls, read = [], events.read_sessions
    monkeypatch.setattr(events, "read_sessions", lambda *given: calls.append(1) or read(*given))
    found = check(tmp_path)
    assert ("2 subjects" in found, "2 patients" in found, len(calls)) == (True, True, 1)
    shutil.rmtree(tmp_path / "sub-synth02")
    assert "1 subjects" in check(tmp_path)


def test_a_file_of_settings_goes_to_the_study_that_recognises_it(tmp_path):
    (path := tmp_path / "a.toml").write_text('Study = "synth recall"\n[grid]\nlists = [2, 3]\n')
    assert "a sweep of synth_recall over 2 points" in check(path)
    path.write_text("first_list = 0\n")
    assert {"recall", "decode"} <= set(check(path).rstrip(".").rpartition(": ")[2].split(", "))


def test_a_table_under_unknown_names_is_not_taken_for_recordings(tmp_path):
    (path := tmp_path / "a.csv").write_text("who,block,what,nth,stimulus\na,1,study,1,cat\na,1,recall,1,cat\n")
    columns = {"subject": "who", "list": "block", "trial_type": "what", "position": "nth", "item": "stimulus"}
    assert "1 correct" in check(path, columns=columns)
    with pytest.raises(InputError, match="has no column 'wrong'"):
        check(path, columns=columns | {"item": "wrong"})
