"""A circuit from outside the package takes experiments, and is told what it lacks for the others."""

import runpy
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import episodica
from episodica.circuits.contract import Part
from episodica.circuits.stages import Fork, Recall, Sleep, Study

ASSOCIATOR = runpy.run_path(str(Path(__file__).with_name("my_circuit.py")))["ASSOCIATOR"]
PAIRS = pd.DataFrame({"cue": list("abcd"), "word": list("wxyz")})
STUDY = Study(epochs=25, order="shuffled")


def test_it_learns_in_an_experiment_alike_with_any_workers(tmp_path):
    stages = [
        Fork(branches={"none": [], "frozen": [STUDY.replace(frozen=["Word", "Hidden"])], "study": [STUDY]}),
        Recall(),
    ]
    design = {"circuit": ASSOCIATOR, "pairs": PAIRS, "stages": stages, "runs": 2}
    results = episodica.run_experiment(**design, workers=2, out=tmp_path / "o")
    means = results["means"].set_index("branch")["dprime"]
    assert max(means["none"], means["frozen"]) < 1 < 2.5 < means["study"]
    assert "the associator network" in (tmp_path / "o" / "report.html").read_text()
    assert_frame_equal(results["scores"], episodica.run_experiment(**design, scheduler="inline")["scores"])
    assert episodica.run_experiment(**design | {"runs": 3}, scheduler="inline", out=tmp_path / "o").reused == 2


def test_its_parameters_can_be_swept(tmp_path):
    fixed = {"circuit": ASSOCIATOR, "pairs": PAIRS, "stages": [STUDY, Recall()], "runs": 2}
    grid = {"changes": [{"HiddenToWord.rule.learning_rate": rate} for rate in (0.0001, 0.04)]}
    sweep = {"study": "experiment", "settings": fixed, "grid": grid, "table": "means"}
    slow, fast = episodica.run_sweep(sweep, scheduler="inline", out=tmp_path / "o")["sweep"]["dprime"]
    assert fast > slow + 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stages": [STUDY, Sleep(), Recall()]}, 'the associator circuit lacks the kind of trial "sleep"'),
        ({"stages": [Sleep(context="home"), Recall()]}, 'the kind of trial "sleep" and the part "context"'),
        ({"stages": [Recall(show=["letter"])]}, 'lacks the part "letter"'),
        ({"stages": [Recall(kind="study")]}, "learns"),
        ({"stages": [Recall(layer="Hidden")]}, 'no layer for answers "Hidden"'),
        ({"item_units": 49}, "must be below 49"),
        ({"size": "paper"}, "built-in circuits"),
        ({"sleep_mossy": 1}, "setting of the TEACH circuit"),
    ],
)
def test_what_it_cannot_do_is_named(settings, message):
    with pytest.raises(episodica.InputError, match=message):
        episodica.run_experiment(**{"circuit": ASSOCIATOR, "pairs": PAIRS, "stages": [Recall()]} | settings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"asked": "wrod"}, 'no part "wrod"'),
        ({"parts": {"cue": Part(layer="Word"), "word": Part(layer="Word")}}, "both put in pool 0"),
        ({"parts": {"word": Part(layer="Word", pools=[1])}}, "pools 0 to 0"),
        ({"answer": ["Hidden"]}, "same shape as Word"),
        ({"targets": {"stdy": ["Word"]}}, 'Did you mean "study"'),
    ],
)
def test_a_circuit_that_does_not_fit_together_is_refused(changes, message):
    with pytest.raises(episodica.InputError, match=message):
        ASSOCIATOR.replace(**changes)
