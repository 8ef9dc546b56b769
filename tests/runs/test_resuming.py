import errno
import json
import os
import shutil
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
from llvmlite.binding import get_host_cpu_name
from pandas.testing import assert_frame_equal

from episodica import InputError, RunError, load_results
from episodica.files import DEFAULT_OUT
from episodica.runs import Run, provenance
from episodica.runs.run import FailedTasksWarning
from episodica.settings import resolve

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
    monkeypatch.setattr("episodica.runs.identity.code_version", lambda: "edited")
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


def test_it_matters_which_file_holds_which_content(toy, tmp_path, monkeypatch):
    def read(out, first, second):
        for session, text in (("1", first), ("2", second)):
            Path("data", session).mkdir(parents=True, exist_ok=True)
            Path("data", session, "signal").write_text(text)
        with Run("toy", toy.ToySettings(), out=out, scheduler="inline", inputs=["data"]) as run:
            found = run.map(lambda session: Path("data", session, "signal").read_text(), {"a": "1"})["a"]
            run.finish({})
        return found, run.reused

    monkeypatch.chdir(tmp_path)
    assert [read(DEFAULT_OUT, *texts) for texts in ("ab", "ba", "ab")] == [("a", 0), ("b", 0), ("a", 1)]
    read("out", "a", "b")
    with pytest.raises(InputError, match="signal is new or has changed"):
        read("out", "b", "a")


def test_a_file_that_a_task_is_given_counts_though_it_is_no_declared_input(toy, tmp_path):
    for text in ("a", "bb"):
        (tmp_path / "data").write_text(text)
        with Run("toy", toy.ToySettings(), out=tmp_path / "out", scheduler="inline") as run:
            assert run.map(Path.read_text, {"a": tmp_path / "data"})["a"] == text


def test_linked_and_downloaded_folders_within_an_input_count(study, tmp_path):
    for name in ("data/fetched/.episodica", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("data/fetched/a.csv", "elsewhere/b.csv"):
        (tmp_path / name).write_text(name)
    (tmp_path / "data/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/loop").symlink_to(tmp_path / "data")
    assert [Path(e["path"]).name for e in study(inputs=[tmp_path / "data"]).record["inputs"]] == ["a.csv", "b.csv"]


def test_a_file_in_the_settings_is_the_same_from_any_working_folder(toy, tmp_path, monkeypatch):
    class WithTable(toy.ToySettings):
        table: Path

    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/s.toml").write_text('table = "t.csv"')
    (tmp_path / "sub/t.csv").write_text("1")
    for reused, (folder, config) in enumerate([(".", "sub/s.toml"), ("sub", "s.toml")]):
        monkeypatch.chdir(tmp_path / folder)
        chosen = resolve(WithTable, config)
        with Run("toy", chosen, out=tmp_path / "out", scheduler="inline", inputs=[chosen.table]) as run:
            run.map(toy.subject, {"a": (chosen, 0)})
        assert run.reused == reused


@pytest.mark.parametrize("library", ["mne", "mixedlm", "llvmlite"])
def test_another_version_of_a_library_redoes_the_tasks(study, monkeypatch, library):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    assert study().record["libraries"][library] == version(library)
    monkeypatch.setitem(provenance.library_versions(), library, "other")
    assert study().reused == 0


def test_another_processor_redoes_the_tasks(study, monkeypatch):
    assert get_host_cpu_name() in study().record["processor"]
    monkeypatch.setattr("episodica.runs.identity.processor", lambda: "other")
    assert study().reused == 0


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


def test_columns_that_were_moved_in_a_spreadsheet_keep_their_names(toy, tmp_path):
    with Run("toy", toy.ToySettings(), out=tmp_path) as run:
        table = run.finish({"t": pd.DataFrame({"hits": [0.9], "=misses": [0.1]})})["t"]
    (tmp_path / "t.csv").write_text("'=misses,hits\n0.1,0.9\n")
    assert_frame_equal(load_results(tmp_path)["t"], table)
    (tmp_path / "t.csv").write_text("mine,hits\n0.1,0.9\n")
    with pytest.raises(InputError, match="other columns"):
        load_results(tmp_path)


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
