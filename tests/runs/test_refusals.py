"""No input is deleted or overwritten, and a refusal leaves the disk as it was."""

import re
from functools import partial

import pandas as pd
import pytest

from episodica import InputError
from episodica.runs import Run

pytestmark = pytest.mark.usefixtures("unillustrated")
ADVICE_TO_REMOVE = re.compile(r"\b(remove|delete)\b", re.IGNORECASE)


def everything(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def study(toy, tmp_path):
    return partial(toy.run_toy, out=tmp_path / "new/out", scheduler="inline")


@pytest.mark.parametrize("gone", [[], ["run.json"], ["run.json", "report.html"]])
def test_synthetic_data_survive_being_scored_into_their_own_folder(cli, tmp_path, gone):
    assert cli("synth", "recall", "--subjects", 2, "--out", "d", "--scheduler", "inline").status == 0
    for name in gone:
        (tmp_path / "d" / name).unlink()
    before = everything(tmp_path)
    shown = cli("recall", "d/recall.csv", "--out", "d", "--scheduler", "inline")
    assert all(
        (tmp_path / "d" / name).read_bytes() == before[tmp_path / "d" / name] for name in ("recall.csv", "truth.csv")
    )
    if "report.html" not in gone:
        assert shown.status == 2 and not ADVICE_TO_REMOVE.search(shown.err)
        assert everything(tmp_path) == before


@pytest.mark.parametrize("name", ["scores.csv", "link.csv"])
def test_an_input_with_the_name_of_a_result_is_refused_even_if_they_are_equal(study, tmp_path, name):
    (tmp_path / "scores.csv").write_bytes((study().out / "scores.csv").read_bytes())
    (tmp_path / "link.csv").symlink_to(tmp_path / "scores.csv")
    before = everything(tmp_path)
    with pytest.raises(InputError, match=r"scores\.csv is an input"):
        study(inputs=[tmp_path / name], out=tmp_path)
    assert everything(tmp_path) == before


def test_an_outdated_result_stays_if_a_nested_run_reads_it(toy, tmp_path):
    with Run("toy", toy.ToySettings(), out=tmp_path) as run:
        run.finish({"old": pd.DataFrame({"x": [1]})})
    with Run("toy", toy.ToySettings(), out=tmp_path) as run:
        with Run("inner", toy.ToySettings(), scheduler=run, inputs=[tmp_path / "old.csv"]) as inner:
            inner.finish({})
        run.finish({})
    assert (tmp_path / "old.csv").exists()


@pytest.mark.parametrize("mistake", [{"trouble": {2: "input"}}, {"scheduler": "nowhere"}])
@pytest.mark.parametrize("earlier", ["nothing", "an empty folder", "results"])
def test_a_refusal_leaves_nothing_behind(study, tmp_path, mistake, earlier):
    if earlier == "results":
        study(runs=1)
    elif earlier == "an empty folder":
        (tmp_path / "new/out").mkdir(parents=True)
    before = everything(tmp_path)
    with pytest.raises(InputError):
        study(**mistake)
    assert everything(tmp_path) == before


@pytest.mark.parametrize("name", ["run.json", "report.html", "scores.csv"])
def test_a_file_in_the_way_leaves_nothing_behind(study, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError) as refusal:
        study(out=tmp_path)
    assert everything(tmp_path) == {tmp_path / name: b"mine"}
    assert not ADVICE_TO_REMOVE.search(str(refusal.value))


def test_long_work_outlasts_a_refusal_and_claims_no_folder(study, tmp_path, monkeypatch):
    monkeypatch.setattr("episodica.runs.publishing.WORTH_KEEPING_SECONDS", 0)
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        study(out=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"scores.csv", ".episodica"}
    (tmp_path / "scores.csv").rename(tmp_path / "mine.csv")
    assert study(out=tmp_path).reused == 4
