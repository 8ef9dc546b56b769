import errno
import json
import os
import shutil
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from episodica import InputError, RunError, load_results
from episodica.files import DEFAULT_OUT
from episodica.runs import Run, provenance
from episodica.runs.run import FailedTasksWarning

SAMPLE = Path(__file__).with_name("sample-format-1")


@pytest.fixture
def study(toy, tmp_path):
    return partial(toy.run_toy, out=tmp_path / "out", scheduler="inline")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_more_runs_compute_only_the_new_ones(study):
    first, more = study(runs=3), study(runs=5)
    record = json.loads((more.out / "run.json").read_text())
    assert (first.reused, first.computed, record["reused"], record["computed"]) == (0, 3, 3, 2)
    assert_frame_equal(more["scores"], study(runs=5, out=None)["scores"], check_exact=True)


def test_without_a_folder_nothing_is_written(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(study(out=None)["scores"]) == 12
    assert not list(tmp_path.iterdir())


def test_the_default_folder_is_named_after_the_settings(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, again, other = (study(out=DEFAULT_OUT, seed=seed) for seed in (1, 1, 2))
    assert first.out == again.out != other.out
    assert (again.reused, other.reused) == (4, 0)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + bytes([b[-1] ^ 1]), None])
def test_a_damaged_or_swapped_task_is_computed_again(study, damage):
    whole = study()
    victim, other, *_ = (whole.out / ".episodica/tasks").iterdir()
    victim.write_bytes(damage(victim.read_bytes()) if damage else other.read_bytes())
    again = study()
    assert (again.reused, again.computed) == (3, 1)
    assert_frame_equal(again["scores"], whole["scores"], check_exact=True)


def test_tasks_of_other_code_are_not_reused(study, monkeypatch):
    study()
    monkeypatch.setattr("episodica.runs.run.code_version", lambda: "edited")
    assert study().reused == 0


def test_tasks_with_other_arguments_or_functions_are_not_reused(toy, tmp_path):
    with Run("toy", toy.ToySettings(), out=tmp_path, scheduler="inline") as run:
        assert [run.map(f, {"a": x})["a"] for f, x in [(abs, -1), (abs, -2), (str, -2), (abs, -1)]] == [1, 2, "-2", 1]
        assert (run.computed, run.reused) == (3, 1)


def test_other_settings_and_inputs_leave_the_folder_alone(study, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("1")
    before = snapshot(study(inputs=[data]).out)
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        study(inputs=[data], seed=1)
    data.write_text("2")
    with pytest.raises(InputError, match=r"data\.csv is new or has changed"):
        study(inputs=[data])
    assert snapshot(tmp_path / "out") == before


def test_results_inside_the_input_folder_are_not_input(study, tmp_path):
    (tmp_path / "data.csv").write_text("1")
    study(inputs=[tmp_path])
    assert study(inputs=[tmp_path]).reused == 4


def test_a_mistake_does_not_claim_the_folder(study):
    with pytest.raises(InputError, match="planted mistake"):
        study(runs=1, trouble={0: "input"})
    assert study(seed=5).computed == 4


@pytest.mark.parametrize("name", ["scores.csv", "report.html", "run.json"])
def test_a_file_that_we_did_not_write_is_left_alone(study, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        study()
    assert (tmp_path / "out" / name).read_text() == "mine"


def test_an_edited_result_is_kept_beside_the_new_one(study):
    scores = study().out / "scores.csv"
    written = scores.read_text()
    scores.write_text("my notes")
    study()
    assert (scores.read_text(), scores.with_name("scores.edited-1.csv").read_text()) == (written, "my notes")


def test_only_our_own_outdated_files_are_removed(toy, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for name in ("old", "new"):
        with Run("toy", toy.ToySettings(), out=tmp_path) as run:
            run.finish({name: pd.DataFrame({"x": [1]})})
    assert {path.name for path in tmp_path.iterdir()} == {".episodica", "new.csv", "notes.txt", "run.json"}


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", "C:x", "a\\..\\x", "", "nul.txt", "link/x"])
def test_no_name_leads_outside_the_folder(toy, tmp_path, name):
    with Run("toy", toy.ToySettings(), out=tmp_path / "out") as run:
        (tmp_path / "out/link").symlink_to(tmp_path)
        with pytest.raises(InputError, match="does not lead to a file inside"):
            run.write(name, "x")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_second_run_on_one_folder_is_refused(toy, study, tmp_path):
    with Run("toy", toy.ToySettings(), out=tmp_path / "out"), pytest.raises(InputError, match="another run is using"):
        study()
    assert study().computed == 4


def test_a_crash_is_reported_and_the_others_finish(study):
    with pytest.warns(FailedTasksWarning, match="run 1: ZeroDivisionError: planted"):
        results = study(trouble={1: "raise"})
    assert list(results["scores"]["run"].unique()) == [0, 2, 3]
    assert load_results(results.out).failures == results.failures
    mended = study()
    assert (mended.reused, mended.computed, mended.failures) == (3, 1, ())
    with pytest.raises(RunError, match="none finished"):
        study(runs=1, out=None, trouble={0: "raise"})


@pytest.mark.parametrize("writes_left", range(7))
def test_a_disk_that_fills_at_any_write_leaves_a_folder_that_resumes(study, monkeypatch, tmp_path, writes_left):
    replace, allowance = Path.replace, iter(range(writes_left))

    def until_full(self, target):
        if next(allowance, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(RunError, match=r"No space left.*same command again"):
        patch.setattr(Path, "replace", until_full)
        study()
    resumed = study()
    assert resumed.reused == min(4, max(0, writes_left - 1))
    assert (resumed.out / "scores.csv").read_bytes() == (study(out=tmp_path / "clean").out / "scores.csv").read_bytes()


def test_results_load_as_they_were(study):
    results = study()
    assert_frame_equal(load_results(results.out)["scores"], results["scores"], check_exact=True)


def test_the_committed_sample_opens():
    results = load_results(SAMPLE)
    assert list(results["scores"]["word"]) == ["=1+1", "NA", "007"]
    assert (results.summary, results.computed) == ("A toy.", 1)


def test_a_newer_format_is_refused(study, tmp_path):
    record = shutil.copytree(SAMPLE, tmp_path / "out") / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 2}))
    for attempt in (study, partial(load_results, record.parent)):
        with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
            attempt()


@pytest.mark.parametrize("out", ["out", DEFAULT_OUT])
def test_a_large_input_is_read_again_only_once_it_has_changed(study, tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(provenance, "LARGE_BYTES", 3)
    monkeypatch.setattr(provenance, "checksum", checksum := Mock(wraps=provenance.checksum))
    (data := tmp_path / "signal.edf").write_text("one")
    folder = study(inputs=[data], out=out).out
    assert study(inputs=[data], out=out).reused == 4 and checksum.call_count == 1
    before = data.stat()
    (other := tmp_path / "other").write_text("two")
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    other.replace(data)
    with pytest.raises(InputError, match="has changed"):
        study(inputs=[data], out=folder)
