"""One subject, from trials and a target to tables. It serves recordings and simulated layers alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from episodica.arrays import Float32Array, FloatArray, IndexArray
from episodica.decoding.data import VOLTAGE, Retrieval, Trials
from episodica.decoding.design import Design, needed_columns
from episodica.decoding.heldout import Decoded, Probes, decode_across, decode_times
from episodica.decoding.retrieval import retrieval_probes, studied_rows
from episodica.decoding.settings import AnalysisSettings
from episodica.decoding.similarity import Pairs, pair_trials, similarity
from episodica.errors import InputError
from episodica.stats.permutation import family_p
from episodica.tables import find_column

STUDY, RETRIEVAL, ACROSS = "study", "retrieval", "study_to_retrieval"
ALL = "all"
KEYS, COUNTS = ["network", "model", "folds"], ["n_trials", "n_classes", "n_sites"]
TESTED = ["auc", "baseline", "p_permutation"]
COLUMNS = {
    "encoding": [*KEYS, *TESTED, *COUNTS, "p_corrected"],
    "timecourse": ["region", "target", "time_ms", "auc", "phase", *TESTED[1:], "p_corrected", "n_trials"],
    "generalisation": ["region", "target", "phase", "train_ms", "test_ms", "auc"],
    "patterns": ["region", "target", "time_ms", "site", "feature", "pattern"],
    "sites": ["region", "site", "x", "y", "z"],
    "similarity": ["region", "same", "other", "difference", "p_permutation", "n_trials"],
    "similarity_lags": ["region", "lag", "similarity", "n_pairs"],
}
_TRIAL_KEYS = ("session", "list", "position", "item", "epoch")
_FLIPS = 10  # for each permutation; they cost little, and let a p survive correction over many regions
_NO_VALUE = ("", "n/a", "nan")
Part = tuple[str, dict[str, Any]]
"""A table's name, and the columns of some of its rows."""


def analyse_trials(
    study: Trials,
    target: str,
    settings: AnalysisSettings | None = None,
    *,
    groups: str | None = None,
    regions: Mapping[str, ArrayLike] | None = None,
    retrieval: Retrieval | None = None,
    seed: int = 0,
) -> dict[str, pd.DataFrame]:
    """Decode the column `target` from each region, with folds that keep each of `groups` whole.

    `regions` gives each one's sites, as indices or a mask; the default is one region of all. Returns the tables in
    `COLUMNS`, with `evidence` for each trial, `design`, and `left_out`.
    """
    settings = settings or AnalysisSettings()
    target, left_out = find_column(study.table, target), []
    study = replace(study, table=study.table.assign(trial=study.table.get("trial", np.arange(len(study.table)) + 1)))
    for name in needed_columns(study.table, target, groups, settings):
        column = study.table[name]
        lacking = (column.isna() | column.astype(str).str.strip().str.casefold().isin(_NO_VALUE)).to_numpy()
        left_out.append(("trials", int(lacking.sum()), f'no value of "{name}"'))
        study = study.only(~lacking)
    design_rng, similarity_rng = np.random.default_rng(seed).spawn(2)
    design = Design.of(study.table, target, groups, settings, design_rng)
    subject = _Subject(study, design, settings, _window(study.times_ms, settings))
    probes, pairs = _usable(subject, retrieval, left_out) if retrieval else (None, None)

    parts: list[Part] = []
    evidence = study.table[list(dict.fromkeys(["trial", *(key for key in _TRIAL_KEYS if key in study.table), target]))]
    if {"list", "position"} <= set(evidence) and "trial_type" not in evidence:  # recalls have positions too
        evidence = evidence.assign(trial_type=STUDY)
    for region, members in (regions or {ALL: np.arange(len(study.sites))}).items():
        sites = np.arange(len(study.sites))[np.asarray(members)] if np.size(members) else np.arange(0)
        if not len(sites):
            left_out.append(("regions", 1, f"{region} has no sites"))
            continue
        signal = study.series(sites)
        overall = decode_times(subject.binned(signal), design, settings.penalty)
        if np.isnan(overall.auc[0, 0]):
            raise InputError(f'no held-out trials differ in "{target}", so it cannot be tested. Give other --groups.')
        own = design.values[0].astype(int) if design.n_outputs > 1 else 0
        evidence = evidence.assign(**{f"evidence_{region}": overall.evidence[0, np.arange(len(evidence)), own]})
        found = list(_at_study(subject, signal, sites, overall))
        if retrieval and probes:
            found += _at_retrieval(subject, signal, retrieval.trials, sites, probes)
        if retrieval and pairs:
            means = signal[subject.window].mean(axis=0), retrieval.trials.series(sites).mean(axis=0)
            if alike := similarity(*means, pairs, _FLIPS * settings.permutations, settings.max_lag, similarity_rng):
                found += [("similarity", {name: [value] for name, value in alike[0].items()})]
                found += [("similarity_lags", dict(alike[1]))]
            else:
                left_out.append(("similarity", 1, f"{region} has too few features or retrievals"))
        names = {"region": region, "network": region, "target": target, "model": target, "folds": design.grouping}
        parts += [(name, {**columns, **names}) for name, columns in found]

    _correct_over_regions(parts)
    return as_tables(parts, COLUMNS) | {
        "evidence": evidence.reset_index(drop=True),
        "design": pd.DataFrame([{"target": target} | subject.described()]),
        "left_out": pd.DataFrame([entry for entry in left_out if entry[1]], columns=["what", "count", "reason"]),
    }


@dataclass(frozen=True)
class _Subject:
    study: Trials
    design: Design
    settings: AnalysisSettings
    window: IndexArray

    @property
    def n_bins(self) -> int:
        """Voltage swings both ways, so its mean over the whole window would say little."""
        return min(self.settings.voltage_bins, len(self.window)) if self.study.features == (VOLTAGE,) else 1

    def binned(self, signal: Float32Array) -> Float32Array:
        """Return the window as one time."""
        return np.hstack([signal[times].mean(axis=0) for times in np.array_split(self.window, self.n_bins)])[None]

    def crossed(self, n_times: int) -> IndexArray:
        """Return the times at which generalisation is tested."""
        most = self.settings.generalisation_times
        return np.arange(0, n_times, -(-n_times // most)) if most else np.arange(0)

    def described(self) -> dict[str, object]:
        design, times = self.design, self.study.times_ms[self.window]
        return {
            "classes": ", ".join(design.classes),
            "n_trials": len(design.groups),
            "n_sites": len(self.study.sites),
            "groups": design.grouping,
            "n_groups": int(design.groups.max() + 1),
            "n_folds": int(design.folds.max() + 1),
            "compared_within": "group" if design.within else "fold",
            "controls": ", ".join(design.controls),
            "from_ms": times[0],
            "to_ms": times[-1],
            "window_bins": self.n_bins,
        }


def _window(times: FloatArray, settings: AnalysisSettings) -> IndexArray:
    start, end = settings.window_ms or (0 if times[-1] > 0 else -np.inf, np.inf)
    if not len(window := np.flatnonzero((times >= start) & (times <= end))):
        raise InputError(
            f"analyses.window_ms holds none of the times, which run from {times[0]:g} to {times[-1]:g} ms."
        )
    return window


def _usable(
    subject: _Subject, retrieval: Retrieval, left_out: list[tuple[str, int, str]]
) -> tuple[Probes | None, Pairs | None]:
    """Return what is decoded at retrieval and what is compared with study, or None where there is too little."""
    study, design, fewest = subject.study, subject.design, subject.settings.min_recalls
    if (retrieval.trials.sites, retrieval.trials.features) != (study.sites, study.features):
        raise InputError("study and retrieval must have the same sites and features.")
    studied = studied_rows(study.table, retrieval.trials.table)
    left_out.append(("retrievals", int((studied < 0).sum()), "the item has no usable study trial in that list"))
    studied = studied[studied >= 0]
    if len(studied) < fewest:
        left_out.append(("retrieval phase", 1, f"fewer than {fewest} usable retrievals"))
        return None, None
    pairs, probes = pair_trials(study.table, retrieval), retrieval_probes(study.table, design, retrieval)
    values = design.values[0, probes.studied]
    if np.ptp(design.values[0, studied]) == 0:
        left_out.append(("decoding at retrieval", 1, "the target is the same for every item retrieved"))
    elif len(values) < fewest or not (probes.rivals & (values[:, None] != values)).any():
        left_out.append(("decoding at retrieval", 1, "too few retrievals to control for what was said before"))
    else:
        reason = "an earlier word of that recall period had the same class, or an unknown one"
        left_out.append(("retrievals for decoding", len(studied) - len(values), reason))
        return probes, pairs
    return None, pairs


def tested(auc: FloatArray) -> dict[str, Any]:
    """Return the columns for AUC (labelling, time). The p is one-sided, and corrected over the times."""
    auc = auc[np.isfinite(auc[:, 0]) | (np.arange(len(auc)) == 0)]
    if len(auc) == 1:
        return {"auc": auc[0], "baseline": np.nan, "p_permutation": np.nan, "p_corrected": np.nan}
    return {"auc": auc[0], "baseline": auc[1:].mean(axis=0), "p_permutation": family_p(auc), "labellings": auc}


def as_tables(parts: list[Part], columns: Mapping[str, list[str]]) -> dict[str, pd.DataFrame]:
    """Return each table that `columns` names, from its parts."""
    tables = {}
    for name, wanted in columns.items():
        frames = [pd.DataFrame({column: own[column] for column in wanted}) for table, own in parts if table == name]
        tables[name] = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=wanted)
    return tables


def _correct_over_regions(parts: list[Part]) -> None:
    """Add `p_corrected` to each tested part. The regions of a phase share their labellings, so they are one family."""
    families: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for name, columns in parts:
        if "labellings" in columns:
            families.setdefault((name, columns.get("phase", STUDY)), []).append(columns)
    for family in families.values():
        corrected = family_p(np.hstack([own["labellings"] for own in family]))
        for own, p in zip(family, np.split(corrected, len(family)), strict=True):
            own["p_corrected"] = p


def _matrix(phase: str, trained: FloatArray, tried: FloatArray, auc: FloatArray) -> Part:
    times = {"train_ms": np.repeat(trained, len(tried)), "test_ms": np.tile(tried, len(trained))}
    return "generalisation", times | {"phase": phase, "auc": auc.ravel()}


def _over_time(
    subject: _Subject, phase: str, signal: Float32Array, times: FloatArray, design: Design, probes: Probes | None = None
) -> tuple[Decoded, list[Part]]:
    crossed = subject.crossed(len(times))
    decoded = decode_times(signal, design, subject.settings.penalty, crossed, probes)
    course = {"phase": phase, "time_ms": times, "n_trials": len(design.groups)} | tested(decoded.auc)
    return decoded, [("timecourse", course), _matrix(phase, times[crossed], times[crossed], decoded.generalisation)]


def _at_study(subject: _Subject, signal: Float32Array, sites: IndexArray, overall: Decoded) -> Iterator[Part]:
    study, design = subject.study, subject.design
    counts = {"n_trials": len(design.groups), "n_classes": len(np.unique(design.values[0])), "n_sites": len(sites)}
    yield "encoding", tested(overall.auc) | counts
    patterns, times = overall.patterns, np.array([np.nan])
    if len(signal) > 1:
        decoded, parts = _over_time(subject, STUDY, signal, study.times_ms, design)
        yield from parts
        if subject.n_bins > 1:
            patterns, times = decoded.patterns, study.times_ms
    names = np.array(study.sites)[sites]
    cells = pd.MultiIndex.from_product([times, names, study.features], names=["time_ms", "site", "feature"])
    pattern = patterns[..., 0] if design.n_outputs == 1 else np.sqrt((patterns**2).mean(axis=2))
    yield "patterns", dict(cells.to_frame(index=False), pattern=pattern.ravel())
    yield "sites", {"site": names} | dict(zip("xyz", study.places[sites].T, strict=True))


def _at_retrieval(
    subject: _Subject, signal: Float32Array, trials: Trials, sites: IndexArray, probes: Probes
) -> Iterator[Part]:
    design, penalty, times = subject.design, subject.settings.penalty, trials.times_ms
    test = trials.series(sites)[:, probes.rows]
    auc = decode_across(signal[subject.window].mean(axis=0)[None], design, test, probes, penalty)
    yield "timecourse", {"phase": ACROSS, "time_ms": times, "n_trials": len(probes.rows)} | tested(auc[:, 0])
    trained, tried = subject.crossed(len(signal)), subject.crossed(len(test))
    if len(trained) > 1:
        auc = decode_across(signal[trained], design.unpermuted, test[tried], probes, penalty)
        yield _matrix(ACROSS, subject.study.times_ms[trained], times[tried], auc[0])

    rows = probes.studied
    if len(np.unique(design.folds[rows])) > 1:
        confounds = np.column_stack([np.ones(len(rows)), probes.confounds])
        within = replace(design, values=design.values[:1, rows], groups=design.groups[rows], folds=design.folds[rows])
        decoded, parts = _over_time(subject, RETRIEVAL, test, times, replace(within, confounds=confounds), probes)
        if np.isfinite(decoded.auc).all():
            yield from parts
