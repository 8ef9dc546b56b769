import numpy as np
import pandas as pd
import pytest

from episodica import InputError, Study, run_calibrate, run_experiment
from episodica.circuits.contract import CircuitSpec, Part
from episodica.leabra import TEST, TRAIN, Layer, NetworkSpec, Projection
from episodica.settings import Settings

pytest.importorskip("tomli_w")
LAYERS = [Layer(name="Cue", shape=(7, 7), role="input"), Layer(name="Word", shape=(7, 7), role="target")]
STUDY_AGAIN = {"do": "study", "name": "again", "epochs": 1}
DESIGN = {
    "circuit": CircuitSpec(
        network=NetworkSpec(layers=LAYERS, projections=[Projection(sender="Cue", receiver="Word")]),
        kinds={"study": TRAIN, "test": TEST},
        parts={"cue": Part(layer="Cue"), "word": Part(layer="Word")},
        answer=["Word"],
    ),
    "pairs": [{"cue": f"c{n}", "word": f"w{n}"} for n in range(16)],
    "stages": [
        {"do": "study", "epochs": 3},
        {"do": "fork", "factor": "restudy", "branches": {"no": [], "yes": [STUDY_AGAIN]}},
        {"do": "test"},
    ],
}
RATE, EPOCHS = "changes.CueToWord.rule.learning_rate", "stages.again.epochs"


def test_parameters_planted_in_a_design_are_recovered_from_its_means(tmp_path):
    means = run_experiment(DESIGN, runs=20, seed=5, scheduler="inline", **{RATE: 0.06, EPOCHS: 4})["means"]
    ranges = {RATE: {"low": 0.01, "high": 0.2, "log": True}, EPOCHS: {"low": 1, "high": 12, "integer": True}}
    search = {"points": 10, "rounds": 2, "check_runs": 10, "seed": 6, "scheduler": "inline"}
    fitted = run_calibrate(means, study="experiment", settings=DESIGN, ranges=ranges, out=tmp_path, **search)
    rate, epochs = fitted["parameters"]["value"]
    assert (rate, epochs) == (pytest.approx(0.06, rel=0.2), pytest.approx(4, abs=1))
    (errors,) = fitted["errors"].itertuples()
    assert errors.rmse_after < errors.rmse_before / 4
    again = run_experiment(tmp_path / "settings.toml", runs=1, scheduler="inline").settings
    assert again.stages[1].branches["yes"][0].epochs == epochs


class Normal(Settings):
    centre: float = 0
    spread: float = 1
    runs: int = 1
    seed: int = 0


def normal(run, settings):
    own = np.random.default_rng(settings.seed).normal(settings.centre, settings.spread, settings.runs)
    curve = pd.DataFrame([(n, lag, x * lag) for n, x in enumerate(own) for lag in (1, 2)], columns=["run", "lag", "y"])
    return run.finish({"rising": curve, "falling": curve.assign(y=-curve["y"])})


NORMAL = {
    "study": Study("normal", "Normal scores.", Normal, normal, measures=["y"]),
    "ranges": {"centre": {"low": 0, "high": 10}, "spread": {"low": 0.1, "high": 3}},
    "scheduler": "inline",
}


def test_any_study_is_fitted_to_means_and_spreads_in_several_tables(tmp_path):
    rows = "Table;Lag;Statistic;Mean;SE\nrising;2.0;;14;0.1\nfalling;;;-10.5;0.1\nrising;1;SD;2;0.1\n"
    (tmp_path / "means.csv").write_text(f"Our means\n\n{rows}")
    fitted = run_calibrate(tmp_path / "means.csv", runs=200, points=9, rounds=3, **NORMAL)["parameters"]
    assert fitted["value"].tolist() == pytest.approx([7, 2], abs=0.15)
    assert (fitted["ci_high"] - fitted["ci_low"]).between(0.1, 0.7).all()


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"table": None}, {}, "of rising or of falling"),
        ({"lag": [1, 3]}, {}, 'row 3: there is no lag "3"'),
        ({"lag": [1, 1]}, {}, "given twice"),
        ({"lags": ["a", "b"]}, {}, 'Did you mean "lag"'),
        ({"se": [0.1, None]}, {}, "no standard error"),
        ({"statistic": "sd"}, {"runs": 1}, "at least 2 runs"),
        ({}, {"ranges": {"center": {"low": 0, "high": 1}}}, 'Did you mean "centre"'),
    ],
)
def test_a_mistake_in_the_means_or_the_ranges_is_named(columns, settings, message):
    means = pd.DataFrame({"table": "rising", "lag": [1, 2], "mean": [1, 2]} | columns)
    with pytest.raises(InputError, match=message):
        run_calibrate(means, **NORMAL | settings)


def test_a_search_that_ends_worse_than_it_began_says_so():
    means = pd.DataFrame({"table": "rising", "lag": [1, 2], "mean": [0, 0]})
    beyond = NORMAL | {"ranges": {"centre": {"low": 5, "high": 10}}}
    assert run_calibrate(means, **beyond).summary.startswith("The search ended further from your means")
