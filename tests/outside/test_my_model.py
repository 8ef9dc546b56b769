"""A fitted model from outside the package gets recovery, synthetic data, fits and comparison."""

import importlib
import json
from pathlib import Path

import pytest

from episodica import InputError, run_fit, run_recover, run_synth_associates


@pytest.fixture
def mine(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return importlib.import_module("my_model").AllOrNone()


def test_it_is_recovered_and_told_from_a_built_in_model(mine, tmp_path):
    given = {"models": [5, mine], "design": {"items": 160, "study_share": 0.5}, "out": tmp_path, "scheduler": "inline"}
    results = run_recover(runs=12, sample_sizes=[10], **given)
    recovery = results["parameter_recovery"].query("model == @mine.name").set_index("parameter")
    assert list(recovery.index) == ["before", "study", "test"]
    assert (recovery.loc[["study", "test"], "r"] > 0.85).all()
    assert (results["model_recovery"].query("generated_by == best_fit")["share"] > 0.8).all()
    assert results["power"]["testing_effect"].notna().all()
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["models"][1]["class"] == "AllOrNone"
    assert run_recover(runs=13, sample_sizes=[10], **given).reused == 12


def test_it_wins_on_its_own_data_and_predicts_their_testing_effect(mine):
    planted = {"study": (0.3, 0.3), "test": (0.7, 0.7)}
    made = run_synth_associates(
        model=mine, subjects=3, design={"study_share": 0.5}, parameters=planted, missed_share=0.05
    )
    results = run_fit(made["trials"], models=[1, mine], full=True, folds=2, scheduler="inline")
    comparison = results["comparison"].set_index("model")
    assert comparison["mean_waic"].idxmax() == comparison["cv_loglik"].idxmax() == mine.name
    fits = results["fits"].query("model == @mine.name")
    assert fits[["study", "test"]].mean().tolist() == pytest.approx([0.3, 0.7], abs=0.12)
    intervals = results["intervals"].query("model == @mine.name")
    assert len(intervals) == 9
    assert intervals["estimate"].between(intervals["ci_low"], intervals["ci_high"]).all()
    check = results["predictive_checks"].set_index("model").loc[mine.name]
    assert check["predicted"] == pytest.approx(check["observed"], abs=0.06)
    assert "a pair is known or guessed" in results.report_files["report.html"]


def test_mistakes_in_a_model_are_named(mine):
    with pytest.raises(InputError, match=r"as in AllOrNone\(\)"):
        run_recover(models=[type(mine)])
    for parameters, message in [({"aic": (0, 1)}, "cannot name a parameter"), ({"p": (1, 0)}, "lowest first")]:
        mine.parameters = parameters
        with pytest.raises(InputError, match=message):
            run_recover(models=[mine])
