"""That no person took part is known from where the data came from, and never from their ids."""

import json
import shutil

import pandas as pd
import pytest

import episodica

pytestmark = pytest.mark.usefixtures("unillustrated")
NOBODY = "No person took part"


@pytest.fixture
def made(tmp_path):
    return episodica.run_synth_recall(subjects=2, lists=2, out=tmp_path / "made", scheduler="inline")


def scored(data, **options):
    return episodica.run_recall(data, permutations=10, scheduler="inline", **options)


def test_the_summary_the_page_and_the_record_say_so_once(made, tmp_path):
    for results in (made, scored(made.out / "recall.csv", out=tmp_path / "scored")):
        assert results.summary.count(NOBODY) == (results.out / "report.html").read_text("utf-8").count(NOBODY) == 1
        assert json.loads((results.out / "run.json").read_text())["synthetic"] is True


@pytest.mark.parametrize("prefix", ["sim", "synth", "network"])
def test_a_lab_is_not_judged_by_its_ids_or_its_folder(made, prefix):
    table = pd.read_csv(made.out / "recall.csv")
    table["subject"] = table["subject"].str.replace("synth0", prefix)
    for name in ("lab.csv", "recall.csv"):
        table.to_csv(made.out / name, index=False)
    for data in (table, made.out / "lab.csv", made.out / "recall.csv"):
        results = scored(data)
        assert not results.synthetic and "synthetic" not in results.summary
    assert not scored(episodica.load_results(made.out)["recall"]).synthetic


def test_a_returned_table_counts_until_it_is_changed(made):
    assert scored(made["recall"]).synthetic and scored(episodica.load_results(made.out)["recall"]).synthetic
    made["recall"].loc[0, "subject"] = "synth02"
    assert not scored(made["recall"][1:]).synthetic


def test_a_folder_that_was_shared_without_its_hidden_part_counts(made, tmp_path):
    shared = shutil.copytree(made.out, tmp_path / "shared", ignore=shutil.ignore_patterns(".episodica"))
    assert scored(shared / "recall.csv").synthetic


def test_a_folder_of_the_first_release_counts(made):
    record = {name: value for name, value in made.record.items() if not name.startswith(("synthetic", "files"))}
    (made.out / "run.json").write_text(json.dumps(record | {"format_version": 1}))
    assert scored(made.out / "recall.csv").synthetic and episodica.load_results(made.out).synthetic


def test_a_sweep_is_synthetic_if_its_points_are(made, tmp_path):
    copy = shutil.copy(made.out / "recall.csv", tmp_path / "synthetic.csv")
    for data, expected in [(made.out / "recall.csv", True), (copy, False)]:
        sweep = {"study": "recall", "inputs": [data], "grid": {"permutations": [10]}}
        assert (NOBODY in episodica.run_sweep(sweep, scheduler="inline").summary) == expected
    sweep = {"study": "synth recall", "settings": {"subjects": 1}, "grid": {"lists": [2]}}
    assert NOBODY in episodica.run_sweep(sweep, scheduler="inline").summary
