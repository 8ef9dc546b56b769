"""A learning rule and a lesion of a user's own, in experiments and sweeps."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

import episodica
from episodica.circuits.stages import Recall, Study
from episodica.leabra import Custom

ASSOCIATOR = runpy.run_path(str(Path(__file__).with_name("my_circuit.py")))["ASSOCIATOR"]
DESIGN = {"circuit": ASSOCIATOR, "pairs": pd.DataFrame({"cue": list("abcd"), "word": list("wxyz")}), "runs": 2}
STAGES = [Study(epochs=15), Recall()]


def contrastive(s, r, gain=1.0):
    return gain * (s.act_p * r.act_p - s.act_m * r.act_m)


def test_its_parameters_are_swept_and_an_edit_is_noticed(tmp_path):
    settings = DESIGN | {"stages": STAGES, "changes": {"Prjn.rule": Custom(change=contrastive)}}
    sweep = {"study": "experiment", "settings": settings, "table": "means"}
    swept = episodica.run_sweep(sweep, grid={"changes.Prjn.rule.parameters.gain": [0, 1]}, scheduler="inline")
    none, some = swept["sweep"]["dprime"]
    assert some > none + 1
    for reused in (0, 2):
        assert episodica.run_experiment(**settings, scheduler="inline", out=tmp_path / "o").reused == reused
    edited = {"Prjn.rule": Custom(change=lambda s, r, gain=1.0: gain * s.act_p * r.act_p)}
    with pytest.raises(episodica.InputError, match="other settings"):
        episodica.run_experiment(**settings | {"changes": edited}, scheduler="inline", out=tmp_path / "o")


def test_a_lesion_lasts_for_its_stage():
    tests = [Recall(name="before"), Recall(name="cut", changes={"Hidden.lesion.share": 1}), Recall(name="after")]
    means = episodica.run_experiment(**DESIGN, stages=[Study(epochs=25), *tests], scheduler="inline")["means"]
    dprime = means.set_index("test")["dprime"]
    assert dprime["after"] == dprime["before"] > dprime["cut"] + 1
