"""The claims of decode's summary hold their level over networks, models and phases together."""

import re

import numpy as np
import pandas as pd

from episodica.decoding.group import decoding_group_tests
from episodica.recall.exclusions import exclusion_table
from episodica.studies.decode.finding import decode_finding
from episodica.studies.decode.settings import DecodeSettings

SETTINGS = DecodeSettings(group={"tfce_permutations": 1000, "tfce_step": 0.2})


def cohort(seed, effect=0.0, n=12):
    """Make synthetic AUCs of `n` patients, with `effect` SDs for category in PM at study and from -200 ms."""
    rng, tables = np.random.default_rng(seed), {}
    levels = {"subject": range(n), "network": ["PM", "AT"], "model": ["content", "context"], "folds": ["list", "word"]}
    for name, times in [("encoding", [0]), ("reinstatement", [-400, -300, -200, -100])]:
        table = pd.MultiIndex.from_product([*levels.values(), times], names=[*levels, "time_ms"]).to_frame(index=False)
        planted = table.eval("network == 'PM' and model == 'content' and time_ms >= -200")
        tables[name] = table.assign(auc=0.5 + 0.02 * (rng.normal(size=len(table)) + effect * planted), baseline=np.nan)
    tables["group"] = decoding_group_tests(tables, SETTINGS.group, seed)
    return tables | {"subjects": pd.DataFrame({"included": [True] * n}), "exclusions": exclusion_table([])}


def test_a_chance_result_in_one_of_eight_tests_is_no_claim():
    cohorts = [cohort(seed) for seed in range(20)]
    alone = [own["group"].query("folds == 'list' and p_holm.notna() and p < 0.05 and t > 0") for own in cohorts]
    assert sum(len(rows) > 0 for rows in alone) >= 4
    assert sum("was above chance" in decode_finding(own, SETTINGS) for own in cohorts) <= 2


def test_too_few_patients_are_said_first_and_their_aucs_still_given():
    tables = cohort(0, effect=10, n=7)
    summary = decode_finding(tables, SETTINGS)
    size = tables["encoding"].query("network == 'PM' and model == 'content' and folds == 'list'")["auc"].mean()
    assert summary.startswith("Too few patients to test: 7 patients")
    assert "at least 8" in summary
    assert re.search(rf"category {size:.2f} \(95% interval \S+ to \S+\) in PM", summary)
    assert "reliably" not in summary
    enough = decode_finding(cohort(0, effect=10, n=8), SETTINGS)
    assert enough.startswith("At study")
    assert "one-sided at study and two-sided before recall" in enough


def test_a_true_effect_is_claimed_with_its_corrected_p():
    tables = cohort(0, effect=3)
    summary = decode_finding(tables, SETTINGS)
    assert "Category was above chance at study in PM (p " in summary
    assert "before recall in PM (-200 to -100 ms)." in summary
    assert "Study position was not reliably above chance" in summary
    for _, family in tables["group"].dropna(subset="p_holm").groupby("folds"):
        least = family.groupby(["test", "network", "model"])[["p", "p_holm"]].min().sort_values("p")
        textbook = np.maximum.accumulate(least["p"].to_numpy() * np.arange(8, 0, -1)).clip(max=1)
        np.testing.assert_allclose(least["p_holm"], textbook)
