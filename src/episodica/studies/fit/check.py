"""What `episodica check` says of paired-associate data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from episodica.associates.columns import kind_of
from episodica.associates.items import is_counterbalanced, item_table
from episodica.associates.losses import sample_line
from episodica.associates.reading import read_trials
from episodica.associates.settings import DataSettings
from episodica.associates.sources import table_files
from episodica.associates.trials import is_test, option_columns, own_columns, typed
from episodica.errors import InputError
from episodica.settings import Config, resolve
from episodica.studies.fit.settings import FitSettings
from episodica.tables.sheets import Source

_FILES_TO_TRY = 8
_VALUES_SHOWN = 6


def recognises(source: Source) -> bool:
    """Tell by headers alone whether `source` is, or holds, a trial table or jsPsych files."""
    files: Sequence[Source] = [source]
    if isinstance(source, Path) and source.is_dir():
        files = table_files(source, DataSettings())[0][:_FILES_TO_TRY]
    for file in files:
        try:
            if kind_of(file, DataSettings()) != "other":
                return True
        except InputError:
            continue
    return False


def describe(path: Path, config: Config = None, **settings: Any) -> str:
    """Return what `fit` would find in `path`, without fitting anything."""
    data = read_trials(path, resolve(FitSettings, config, **settings))
    kind = "answers" if typed(data.trials).any() else "choices"
    lines = [f"Paired-associate {kind} for `episodica fit`: {len(data.trials):,} trials."]
    for experiment, people in data.participants.groupby("experiment"):
        lines.append(f"Experiment {experiment}: {sample_line(people)}.")
        trials = data.trials[data.trials["experiment"] == experiment]
        if not trials.empty:
            lines += [f"  {line}" for line in _design(trials, people["n_missed"].sum())]
    return "\n".join(lines + data.notes)


def _design(trials: pd.DataFrame, n_missed: int) -> list[str]:
    items = item_table(trials)
    tested = items[items["score"].notna()] if typed(trials).any() else items
    per_person = tested.groupby(["participant", "condition"]).size().groupby("condition").median()
    baseline = f", {per_person['none']:g} not practised" if "none" in per_person else ""
    offered = trials.loc[is_test(trials), option_columns(trials)].notna().sum(axis=1)
    options = ", ".join(str(int(count)) if count else "none (recall)" for count in sorted(offered.unique()))
    rating, phases = trials["rating"], trials.groupby("stage", sort=False)["phase"].unique()
    lines = [
        f"Items per person: {per_person.get('test', 0):g} tested, {per_person.get('study', 0):g} studied{baseline}; "
        + ("counterbalanced." if is_counterbalanced(items) else "not counterbalanced, so item effects are added."),
        f"Options: {options}. Ratings: {f'{rating.min():g} to {rating.max():g}' if rating.count() else 'none'}. "
        f"Missed trials: {n_missed:,}.",
        "Phases: " + "; ".join(f"{stage} {', '.join(names)}" for stage, names in phases.items()) + ".",
    ]
    if items["feedback"].count():
        lines.append("Feedback was given." if (items["feedback"] == 1).any() else "No feedback was given.")
    if own := [f"{name} ({_values(trials[name])})" for name in own_columns(trials)]:
        lines.append(f"Your own columns: {', '.join(own)}.")
    return lines


def _values(column: pd.Series) -> str:
    values = sorted(column.dropna().unique())
    return ", ".join(value[:20] for value in values) if 0 < len(values) <= _VALUES_SHOWN else f"{len(values):,} values"
