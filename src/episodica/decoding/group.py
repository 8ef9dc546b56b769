"""Tests of decoding across subjects, made from result tables alone. Nothing here knows of iEEG."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from episodica.arrays import FloatArray
from episodica.decoding.settings import GroupSettings
from episodica.decoding.targets import ACROSS, KEYS, STUDY
from episodica.stats.mixed import ModelNotFitted, fit_mixed, likelihood_ratio
from episodica.stats.paired import one_sample_t
from episodica.stats.permutation import Tail, max_t_test, tfce_test
from episodica.tables import as_text

Row = dict[str, Any]
_NAMES = ["test", *KEYS, "time_ms", "frequency", "detail"]
COLUMNS = [*_NAMES, "n", "estimate", "statistic_name", "statistic", "p", "t", "tfce"]
_TARGET_COLUMNS = ["test", "region", "phase", "time_ms", "n", "estimate", "t", "p", "detail"]
_AGAINST_CHANCE = ["encoding_vs_chance", "reinstatement_vs_chance"]
_MIN_SUBJECTS = 2
_MATRIX_FLIPS = 1000  # each holds a whole matrix
_MOST_COMPARED = 10  # regions; an atlas's labels would make hundreds of differences


def decoding_group_tests(
    tables: Mapping[str, pd.DataFrame], settings: GroupSettings | None = None, seed: int = 0
) -> pd.DataFrame:
    """Return one row for each test that the tables allow. The subject is always the unit.

    `tables` has `encoding` and `reinstatement`, each with a `subject` column, and perhaps `controls`, `connectivity`
    and `subjects` (with temporal_factor and category_factor).
    """
    settings = settings or GroupSettings()
    rows = [*_encoding(tables["encoding"], settings), *_reinstatement(tables["reinstatement"], settings, seed)]
    if "subjects" in tables:
        rows += list(_correlations(brain_and_behaviour(tables, pd.DataFrame(rows, columns=COLUMNS), settings.alpha)))
    if "connectivity" in tables:
        rows += _connectivity(tables["connectivity"], settings, seed)
    if "controls" in tables:
        rows += _controls(tables["controls"])
    numbers = dict.fromkeys(["time_ms", "frequency", "estimate", "statistic", "p", "t", "tfce"], "float64")
    table = pd.DataFrame(rows, columns=COLUMNS).astype(numbers | {"n": "int64"})
    table = as_text(table, *table.columns.drop([*numbers, "n"]))
    against_chance = table[table["test"].isin(_AGAINST_CHANCE)]
    return table.assign(p_holm=holm(against_chance, ["folds"], ["test", "network", "model"]))


def holm(table: pd.DataFrame, families: list[str], keys: list[str]) -> pd.Series:
    """Correct the column p by Holm's method within each family, over the tests that `keys` tell apart.

    A time course is one test, whose p is its least, since each time's p is already corrected over the times.
    """
    corrected = pd.Series(np.nan, table.index)
    for _, family in table.dropna(subset="p").groupby(families):
        tests, floor = sorted((p for _, p in family.groupby(keys)["p"]), key=pd.Series.min), 0.0
        for rank, p in enumerate(tests):
            corrected[p.index] = (p * (len(tests) - rank)).clip(floor, 1)
            floor = corrected[p.index].min()
    return corrected


def brain_and_behaviour(tables: Mapping[str, pd.DataFrame], group: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Return each subject's mean AUC over the times at which the group is above chance, beside the two factors."""
    above = group[(group["test"] == "reinstatement_vs_chance") & (group["p"] < alpha) & (group["t"] > 0)]
    rows = []
    for key, series in tables["reinstatement"].groupby(KEYS, sort=False):
        times = above.loc[(above[KEYS] == list(key)).all(axis=1), "time_ms"]
        window = "significant times" if len(times) else "whole window: no time was significant"
        chosen = series[series["time_ms"].isin(times)] if len(times) else series
        rows += [
            (subject, *key, window, auc) for subject, auc in chosen.groupby("subject", sort=False)["auc"].mean().items()
        ]
    table = pd.DataFrame(rows, columns=["subject", *KEYS, "window", "auc"])
    return table.join(tables["subjects"].set_index("subject")[["temporal_factor", "category_factor"]], on="subject")


def _result(estimate: float, name: str, statistic: float, p: float) -> Row:
    t = statistic if name == "t" else np.nan
    return {"estimate": estimate, "statistic_name": name, "statistic": statistic, "p": p, "t": t}


def _contrasts(table: pd.DataFrame, phase: str, within: str) -> Iterator[tuple[Row, pd.DataFrame]]:
    """Yield each contrast's name and its values (subject, `within`), which are 0 under the null hypothesis."""
    for (model, folds), rows in table.groupby(["model", "folds"], sort=False):
        by_network = rows.groupby("network", sort=False)
        wide = {
            name: own.pivot(index="subject", columns=within, values=["auc", "baseline"]) for name, own in by_network
        }
        auc = {name: own["auc"] for name, own in wide.items()}
        contrasts = [("vs_chance", name, auc[name] - 0.5) for name in auc]
        contrasts += [("vs_baseline", name, auc[name] - wide[name]["baseline"]) for name in auc]
        if len(auc) <= _MOST_COMPARED:
            contrasts += [("difference", f"{a}-{b}", auc[a] - auc[b]) for a, b in combinations(auc, 2)]
        for test, network, values in contrasts:
            if len(values := values.dropna()) >= _MIN_SUBJECTS:
                row = {"test": f"{phase}_{test}", "network": network, "model": model, "folds": folds, "n": len(values)}
                yield row, values


def _encoding(table: pd.DataFrame, settings: GroupSettings) -> Iterator[Row]:
    for row, values in _contrasts(table, "encoding", "model"):
        side: Tail = "two-sided" if row["test"].endswith("difference") else "greater"
        yield row | _median_test(values.iloc[:, 0].to_numpy(), side, settings)


def _median_test(effect: FloatArray, side: Tail, settings: GroupSettings) -> Row:
    """Test the subjects' effects against 0, by their signs or signed ranks."""
    n_up, n = int((effect > 0).sum()), np.count_nonzero(effect)
    if not n:
        z, p = 0.0, 1.0
    elif settings.encoding_test == "sign":
        z, p = (2 * n_up - n) / np.sqrt(n), stats.binomtest(n_up, n, alternative=side).pvalue
    else:
        z = stats.wilcoxon(effect, alternative="greater", method="asymptotic").zstatistic
        p = stats.wilcoxon(effect, alternative=side).pvalue
    detail = f"{settings.encoding_test}, {'one-sided' if side == 'greater' else side}"
    return _result(np.median(effect), "Z", z, p) | {"t": one_sample_t(effect).t, "detail": detail}


def _reinstatement(table: pd.DataFrame, settings: GroupSettings, seed: int) -> Iterator[Row]:
    for row, values in _contrasts(table, "reinstatement", "time_ms"):
        tail = "two-sided" if row["test"].endswith("difference") else settings.tfce_tail
        yield from (row | own for own in _course_test(values, tail, settings, seed))


def _course_test(effects: pd.DataFrame, tail: Tail, settings: GroupSettings, seed: int) -> Iterator[Row]:
    """Test the effects (subject, time) against 0, and yield each time's row."""
    test = tfce_test(effects, step=settings.tfce_step, permutations=settings.tfce_permutations, tail=tail, seed=seed)
    for (time, mean), t, score, p in zip(effects.mean().items(), test.t, test.statistic, test.p, strict=True):
        detail = f"TFCE over times, {tail.replace('greater', 'one-sided')}"
        yield _result(mean, "t", t, p) | {"time_ms": time, "tfce": score, "detail": detail, "n": len(effects)}


def _correlations(table: pd.DataFrame) -> Iterator[Row]:
    for (*key, window), rows in table.groupby([*KEYS, "window"], sort=False):
        for factor in ("temporal_factor", "category_factor"):
            both = rows[["auc", factor]].dropna()
            if len(both) > 2 and (both.nunique() > 1).all():
                r, p = stats.pearsonr(both["auc"], both[factor])
                row = {"test": f"correlation_{factor}", "detail": window, "n": len(both)}
                yield dict(zip(KEYS, key, strict=True)) | row | _result(r, "r", r, p)


def _connectivity(table: pd.DataFrame, settings: GroupSettings, seed: int) -> Iterator[Row]:
    for network, rows in table.groupby("network", sort=False):
        values = rows.pivot(index="subject", columns="frequency", values="difference")
        if len(values) >= _MIN_SUBJECTS:
            test = max_t_test(values, permutations=settings.connectivity_permutations, seed=seed)
            detail = "maximum t over frequencies, two-sided"
            row = {"test": "connectivity", "network": network, "detail": detail, "n": len(values)}
            for (frequency, mean), t, p in zip(values.mean().items(), test.t, test.p, strict=True):
                yield row | _result(mean, "t", t, p) | {"frequency": frequency}
            row |= {"test": "connectivity_fdr", "detail": "t test, two-sided, Benjamini-Hochberg over frequencies"}
            adjusted = stats.false_discovery_control(np.nan_to_num(2 * stats.t.sf(abs(test.t), len(values) - 1), nan=1))
            for (frequency, mean), t, p in zip(values.mean().items(), test.t, adjusted, strict=True):
                yield row | _result(mean, "t", t, p) | {"frequency": frequency}


def _controls(table: pd.DataFrame) -> Iterator[Row]:
    """Compare maximum-likelihood mixed models, with an intercept per subject, with and without the control's level.

    That published model takes the slope to be the same in all subjects, so on null data it finds one too often. A t
    test of the subjects' own slopes, which does not, runs beside it.
    """
    for (control, phase, *key), rows in table.groupby(["control", "phase", *KEYS], sort=False):
        n = rows["subject"].nunique()
        if n <= _MIN_SUBJECTS or rows["level"].nunique() < 2:
            continue
        row = dict(zip(KEYS, key, strict=True))
        slopes = [np.polyfit(own["level"], own["auc"], 1)[0] for _, own in rows.groupby("subject") if len(own) > 1]
        test = one_sample_t(slopes)
        named = {"test": f"slope_{control}_{phase}", "detail": "t test of subjects' slopes", "n": len(slopes)}
        yield row | named | _result(test.mean, "t", test.t, test.p)
        row |= {"test": f"mixed_{control}_{phase}", "detail": "likelihood ratio", "n": n}
        try:
            full, null = (fit_mixed(f"auc ~ {fixed} + (1 | subject)", rows, reml=False) for fixed in ("level", "1"))
        except ModelNotFitted as error:
            yield row | {"statistic_name": "chisq(1)", "detail": f"not fitted: {error}"}
        else:
            chisq, _, p = likelihood_ratio(full, null)
            yield row | _result(full.terms.at["level", "estimate"], "chisq(1)", chisq, p)


def target_group_tests(
    tables: Mapping[str, pd.DataFrame], settings: GroupSettings | None = None, seed: int = 0
) -> dict[str, pd.DataFrame]:
    """Return the tables `group` and `generalisation_group`. Each of `tables` has a `subject` column.

    `p_holm` is corrected over the regions, for each kind of test and phase.
    """
    settings = settings or GroupSettings()
    group = pd.DataFrame(_of_target(tables, settings, seed), columns=_TARGET_COLUMNS)
    group = group.astype({"time_ms": float, "p": float})
    group["p_holm"] = holm(group, ["test", "phase"], ["region"])
    matrices = [pd.DataFrame(columns=["region", "phase", "train_ms", "test_ms", "n", "auc", "p"])]
    for (region, phase), rows in tables["generalisation"].groupby(["region", "phase"], sort=False):
        if (auc := _shared(rows, ["train_ms", "test_ms"])) is not None:
            p = max_t_test(auc - 0.5, permutations=_MATRIX_FLIPS, tail="greater", seed=seed).p
            matrices.append(auc.mean().reset_index(name="auc").assign(region=region, phase=phase, n=len(auc), p=p))
    stacked = pd.concat(matrices[1:] or matrices, ignore_index=True)
    return {"group": group, "generalisation_group": stacked[matrices[0].columns]}


def _of_target(tables: Mapping[str, pd.DataFrame], settings: GroupSettings, seed: int) -> Iterator[Row]:
    overall, alike = tables["encoding"], tables["similarity"]
    for test, phase, effects in [
        ("overall", STUDY, (overall["auc"] - 0.5).groupby(overall["network"], sort=False)),
        ("similarity", ACROSS, alike.groupby("region", sort=False)["difference"]),
    ]:
        for region, effect in effects:
            if len(effect) >= _MIN_SUBJECTS:
                names = {"test": test, "region": region, "phase": phase, "n": len(effect)}
                yield names | _median_test(effect.to_numpy(float), "greater", settings)

    for (region, phase), rows in tables["timecourse"].groupby(["region", "phase"], sort=False):
        if (auc := _shared(rows, ["time_ms"])) is not None:
            names = {"test": "timecourse", "region": region, "phase": phase}
            yield from (names | own for own in _course_test(auc - 0.5, settings.tfce_tail, settings, seed))


def _shared(rows: pd.DataFrame, times: list[str]) -> pd.DataFrame | None:
    """Return the AUC (subject, time) at the times that all subjects have, or None if there is nothing to test."""
    if rows["subject"].nunique() < _MIN_SUBJECTS:
        return None
    auc = rows.pivot(index="subject", columns=times, values="auc").dropna(axis=1)
    return auc if auc.size else None
