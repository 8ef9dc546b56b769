import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import episodica.studies
from episodica import InputError, Study, load_results, run_sweep
from episodica.files import checksum
from episodica.runs.run import FailedTasksWarning
from episodica.studies import find_study

GRID = {"study": "toy", "settings": {"runs": 2}, "grid": {"gain": [1, 2], "label": ["a", "b"]}, "by": []}


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    """A registered study whose score is its gain times 10 and some noise."""
    study = SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "runs/toy.py"), run_name="notebook"))
    declared = Study("toy", "A toy.", study.ToySettings, study.work)
    monkeypatch.setitem(episodica.studies.all_studies(), "toy", declared)
    return study


def test_each_point_is_the_study_at_its_settings_on_any_workers(toy):
    results = run_sweep(GRID, seed=3, workers=2)
    assert results["points"].to_numpy()[:, :3].tolist() == [[1, 1, "a"], [2, 1, "b"], [3, 2, "a"], [4, 2, "b"]]
    alone = toy.run_toy(runs=2, seed=3, gain=2, scheduler="inline")["scores"]
    assert_frame_equal(results["sweep"].query("point == 4")[alone.columns].reset_index(drop=True), alone)
    assert_frame_equal(results["sweep"], run_sweep(GRID, seed=3, scheduler="inline")["sweep"], check_exact=True)
    assert f"to {alone['score'].mean():.3g} (gain = 2" in results.summary


def test_more_runs_and_grid_values_compute_only_what_is_new(tmp_path):
    def counts(sweep, **settings):
        results = run_sweep(sweep, out=tmp_path, scheduler="inline", **settings)
        return results.reused, results.computed

    assert counts(GRID) == (0, 8)
    assert counts(GRID, runs=3, **{"grid.gain": [0.5, 1, 2]}) == (8, 10)
    assert (tmp_path / "figures/sweep-1.svg").exists()
    with pytest.raises(InputError, match=r"grid\.gain was \[0\.5, 1, 2\]"):
        counts(GRID)


def test_the_grid_may_gain_a_file_and_what_points_read_unasked_is_recorded(toy, tmp_path, monkeypatch):
    class WithTable(toy.ToySettings):
        table: Path

    def work(run, config):
        run.reads([config.table, tmp_path / "also"])
        return run.finish(run.map(toy.subject, {"a": (config, 0)})["a"])

    study = Study("toy", "A toy.", WithTable, work)
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b", "also"):
        Path(name).write_text(name)
    for tables in (["a"], ["a", "b"]):
        results = run_sweep({"study": study, "grid": {"table": tables}, "by": []}, out="out", scheduler="inline")
    assert (results.reused, results.computed) == (1, 1)
    assert [entry["sha256"] for entry in results.record["inputs"]] == [checksum(name) for name in ("a", "b", "also")]


def test_a_random_sample_keeps_to_its_ranges_and_can_be_extended(cli, tmp_path):
    ranges = "gain = { low = 0.01, high = 100, log = true }\nseed = { low = 1, high = 3, integer = true }"
    (tmp_path / "s.toml").write_text(f'study = "toy"\nsamples = 3\nby = []\n[random]\n{ranges}')
    options = ["sweep", "s.toml", "--runs", "1", "--out", "out", "--scheduler", "inline"]
    assert cli(*options).status == 0
    assert "2 tasks computed, 3 reused" in cli(*options, "--samples", "5").out
    assert "over 3 points" in cli("check", "s.toml").out
    points = find_study("sweep").resolve(tmp_path / "s.toml", samples=2000).planned
    assert {point.seed for point in points} == {1, 2, 3}
    quartiles = np.quantile([np.log10(point.gain) for point in points], [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(quartiles, [-2, -1, 0, 1, 2], atol=0.15)


def test_a_point_that_fails_is_reported_and_the_others_finish():
    with pytest.warns(FailedTasksWarning, match="point 1: the gain is negative"):
        results = run_sweep({"study": "toy", "grid": {"gain": [-1, 1]}}, scheduler="inline")
    assert list(results["points"]["status"]) == ["failed", "complete"]
    assert set(results["sweep"]["gain"]) == {1}


def test_a_failure_gives_status_1_and_the_rest_of_the_results(cli, tmp_path):
    (tmp_path / "s.toml").write_text('study = "toy"\nby = []\n[grid]\ngain = [-1, 1]')
    shown = cli("sweep", "s.toml", "--out", "out", "--scheduler", "inline")
    assert shown.status == 1 and "task point 1 failed" in shown.err
    assert "These results are incomplete" in (tmp_path / "out/report.html").read_text()
    assert "point 1 failed" in cli("check", "out").out


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"study": "taech"}, 'Did you mean "teach"'),
        ({"grid": {"gian": [1]}}, 'Did you mean "gain"'),
        ({"grid": {"gain": [1, "much"]}}, "gain: should be a valid number"),
        ({"grid": {"gain": [1, 1]}}, "each given once"),
        ({"grid": {"runs": [1, 2]}}, "given twice"),
        ({"grid": {}}, "nothing is varied"),
        ({"grid": {name: list(range(100)) for name in "abcdef"}}, "the limit is 10,000"),
        ({"random": {"pause": {"low": 2, "high": 1}}}, "low must be less"),
        ({"table": "score"}, 'Did you mean "scores"'),
        ({"measure": "scor"}, 'Did you mean "score"'),
        ({"where": {"word": "008"}}, 'Did you mean "007"'),
        ({"grid": {"gain": [-1]}}, "the gain is negative"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        run_sweep(GRID | changes, scheduler="inline")


def test_the_example_is_valid():
    sweep = find_study("sweep").resolve(Path(__file__).parents[1] / "examples/sleep-sweep.toml")
    points = sweep.planned
    assert list(sweep.grid) == ["extra_sleep_epochs", "context_overlap"] and len(points) == 12


@pytest.mark.parametrize("given", ['pairs = "pairs.csv"\n[grid]\nseed = [0]', '[grid]\npairs = ["pairs.csv"]'])
def test_points_read_the_files_beside_the_sweep_and_checksum_them(cli, tmp_path, given):
    (tmp_path / "sub").mkdir()
    (tmp_path / "pairs.csv").write_text("cue,word\nbell,garden\ncat,kitchen\n")
    (pairs := tmp_path / "sub/pairs.csv").write_text("cue,word\na,b\nc,d\n")
    fixed = 'study = "experiment"\ntable = "scores"\n[settings]\nruns = 1\nstages = [{do = "test"}]\n'
    (tmp_path / "sub/sweep.toml").write_text(fixed + given)
    command = ["sweep", "sub/sweep.toml", "--out", "out", "--scheduler", "inline"]
    assert cli(*command).status == 0
    results = load_results("out")
    assert set(results["sweep"]["cue"]) == {"a", "c"}
    assert results.record["inputs"] == [{"path": str(Path("sub/pairs.csv")), "sha256": checksum(pairs)}]
    pairs.write_text("cue,word\na,b\ne,f\n")
    assert "pairs.csv is new or has changed" in cli(*command).err
