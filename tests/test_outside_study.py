"""A study from outside the package gets all that the built-in ones have."""

import inspect
import pickle
from importlib import import_module
from pathlib import Path

import pytest

import episodica
from episodica.studies import all_studies

pytestmark = pytest.mark.usefixtures("unillustrated")
OUTSIDE = Path(__file__).parent / "outside"


def test_it_is_a_function_that_resumes_and_can_be_swept(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(OUTSIDE)
    study = import_module("my_study").STUDY
    study.run(runs=4, out=tmp_path / "guess", scheduler="inline")
    more = study.run(runs=6, out=tmp_path / "guess", scheduler="inline")
    assert (more.reused, more.computed) == (4, 2)

    swept = episodica.run_sweep(study=study, grid={"options": [2, 5]}, runs=10, workers=2, out=tmp_path / "sweep")
    assert swept["sweep"].groupby("options")["accuracy"].mean().tolist() == pytest.approx([0.5, 0.2], abs=0.03)
    assert "accuracy" in swept.summary
    assert episodica.load_results(tmp_path / "sweep").settings["study"] == "guess"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The study's file, as a package that lists it among its entry points would be installed."""
    metadata = tmp_path / "site/my_study-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: my-study\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[episodica.studies]\nguess = my_study:STUDY\n")
    for folder in (metadata.parent, OUTSIDE):
        monkeypatch.syspath_prepend(folder)
    all_studies.cache_clear()
    yield
    all_studies.cache_clear()


def test_once_installed_it_is_a_command_with_help_and_has_a_name_in_sweeps(installed, cli, tmp_path):
    assert "Let subjects guess." in cli("--help").out
    assert "Answers to choose from. The default is 4." in cli("guess", "--help").out
    assert "right 100%" in cli("guess", "--options", 1, "--runs", 2, "--scheduler", "inline").out
    assert len(episodica.run_guess(runs=3, scheduler="inline")["subjects"]) == 3
    (tmp_path / "sweep.toml").write_text('study = "guess"\n[grid]\noptions = [1, 2]\n')
    assert cli("sweep", "sweep.toml", "--runs", 2, "--workers", 1, "--out", "swept").status == 0
    assert len(episodica.load_results(tmp_path / "swept")["sweep"]) == 4


def test_the_built_in_functions_name_their_arguments_and_can_be_sent_to_other_processes():
    assert list(inspect.signature(episodica.run_fit).parameters)[:3] == ["paths", "config", "out"]
    assert pickle.loads(pickle.dumps(episodica.run_teach)) is episodica.run_teach
    with pytest.raises(TypeError, match="paths"):
        episodica.run_fit()
