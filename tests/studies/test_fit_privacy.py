"""Results get shared, so they hold only those of the user's columns that were asked for."""

import episodica


def test_a_column_that_the_analysis_does_not_use_stays_out_of_the_results(tmp_path):
    trials = episodica.run_synth_associates(subjects=4, design={"items": 12})["trials"]
    trials = trials.assign(Email="someone@example.org", Site="north")
    results = episodica.run_fit(trials, models="4", min_accuracy=0, keep="site", out=tmp_path, scheduler="inline")
    assert set(results["trials"]["Site"]) == set(results["items"]["Site"]) == {"north"}
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"example.org" in path.read_bytes()]
