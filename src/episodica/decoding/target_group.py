"""Tests across subjects of the tables that `analyse_trials` gives. The subject is always the unit."""

from collections.abc import Iterator, Mapping

import pandas as pd

from episodica.decoding.group import Row, holm_over, median_test
from episodica.decoding.settings import GroupSettings
from episodica.decoding.targets import ACROSS, STUDY
from episodica.stats.permutation import max_t_test, tfce_test

COLUMNS = ["test", "region", "phase", "time_ms", "n", "estimate", "t", "p", "detail"]
_MIN_SUBJECTS = 2
_MATRIX_FLIPS = 1000  # each holds a whole matrix


def target_group_tests(
    tables: Mapping[str, pd.DataFrame], settings: GroupSettings | None = None, seed: int = 0
) -> dict[str, pd.DataFrame]:
    """Return the tables `group` and `generalisation_group`. Each of `tables` has a `subject` column.

    `p_holm` is corrected over the regions, for each kind of test and phase.
    """
    settings = settings or GroupSettings()
    group = pd.DataFrame(_tests(tables, settings, seed), columns=COLUMNS).astype({"time_ms": float, "p": float})
    group["p_holm"] = holm_by_phase(group, ["test", "phase"])
    matrices = [pd.DataFrame(columns=["region", "phase", "train_ms", "test_ms", "n", "auc", "p"])]
    for (region, phase), rows in tables["generalisation"].groupby(["region", "phase"], sort=False):
        if (auc := _shared(rows, ["train_ms", "test_ms"])) is not None:
            p = max_t_test(auc - 0.5, permutations=_MATRIX_FLIPS, tail="greater", seed=seed).p
            matrices.append(auc.mean().reset_index(name="auc").assign(region=region, phase=phase, n=len(auc), p=p))
    stacked = pd.concat(matrices[1:] or matrices, ignore_index=True)
    return {"group": group, "generalisation_group": stacked[matrices[0].columns]}


def holm_by_phase(table: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Correct the column p over the regions, within each family that `keys` name."""
    corrected = [holm_over(family, ["region"]) for _, family in table.groupby(keys)]
    return pd.concat(corrected) if corrected else table["p"]


def _tests(tables: Mapping[str, pd.DataFrame], settings: GroupSettings, seed: int) -> Iterator[Row]:
    overall, alike = tables["encoding"], tables["similarity"]
    for test, phase, effects in [
        ("overall", STUDY, (overall["auc"] - 0.5).groupby(overall["network"], sort=False)),
        ("similarity", ACROSS, alike.groupby("region", sort=False)["difference"]),
    ]:
        for region, effect in effects:
            if len(effect) >= _MIN_SUBJECTS:
                names = {"test": test, "region": region, "phase": phase, "n": len(effect)}
                yield names | median_test(effect.to_numpy(float), "greater", settings)

    tail = settings.tfce_tail
    detail = f"TFCE over times, {'one-sided' if tail == 'greater' else tail}"
    for (region, phase), rows in tables["timecourse"].groupby(["region", "phase"], sort=False):
        if (auc := _shared(rows, ["time_ms"])) is not None:
            flips = settings.tfce_permutations
            found = tfce_test(auc - 0.5, step=settings.tfce_step, permutations=flips, tail=tail, seed=seed)
            names = {"test": "timecourse", "region": region, "phase": phase, "n": len(auc), "detail": detail}
            for (time, mean), t, p in zip(auc.mean().items(), found.t, found.p, strict=True):
                yield names | {"time_ms": time, "estimate": mean - 0.5, "t": t, "p": p}


def _shared(rows: pd.DataFrame, times: list[str]) -> pd.DataFrame | None:
    """Return the AUC (subject, time) at the times that all subjects have, or None if there is nothing to test."""
    if rows["subject"].nunique() < _MIN_SUBJECTS:
        return None
    auc = rows.pivot(index="subject", columns=times, values="auc").dropna(axis=1)
    return auc if auc.size else None
