"""What `episodica check` says of paired-associate data."""

from pathlib import Path
from typing import Any

from episodica.associates.columns import kind_of
from episodica.associates.items import is_counterbalanced, item_table
from episodica.associates.losses import sample_line
from episodica.associates.reading import read_trials
from episodica.associates.settings import DataSettings
from episodica.associates.sources import table_files
from episodica.associates.trials import option_columns
from episodica.errors import InputError
from episodica.settings import Config, resolve
from episodica.studies.fit.settings import FitSettings

_FILES_TO_TRY = 8


def recognises(path: Path) -> bool:
    """Tell whether `path` is, or holds, a trial table or jsPsych files."""
    for file in table_files(path, DataSettings())[0][:_FILES_TO_TRY] if path.is_dir() else [path]:
        try:
            if kind_of(file, DataSettings()) != "other":
                return True
        except InputError:
            continue
    return False


def describe(path: Path, config: Config = None, **settings: Any) -> str:
    """Return what `fit` would find in `path`, without fitting anything."""
    data = read_trials(path, resolve(FitSettings, config, **settings))
    lines = [f"Paired-associate choices for `episodica fit`: {len(data.trials):,} trials."]
    for experiment, people in data.participants.groupby("experiment"):
        lines.append(f"Experiment {experiment}: {sample_line(people)}.")
        trials = data.trials[data.trials["experiment"] == experiment]
        if trials.empty:
            continue
        items = item_table(trials)
        per_person = items.groupby(["participant", "condition"]).size().groupby("condition").median()
        offered = trials.loc[trials["condition"] != "study", option_columns(trials)].notna().sum(axis=1)
        phases = trials.groupby("stage", sort=False)["phase"].unique()
        with_feedback = (items["feedback"] == 1).any()
        lines += [
            f"  Items per person: {per_person.get('test', 0):g} tested, {per_person.get('study', 0):g} studied; "
            + ("counterbalanced." if is_counterbalanced(items) else "not counterbalanced, so item effects are added."),
            f"  Options: {', '.join(map(str, sorted(offered.unique())))}. "
            f"Ratings: {trials['rating'].min():g} to {trials['rating'].max():g}. "
            f"Missed trials: {people['n_missed'].sum():,}.",
            "  Phases: " + "; ".join(f"{stage} {', '.join(names)}" for stage, names in phases.items()) + ".",
            "  Feedback was given." if with_feedback else "  No feedback was given, so no learning model is fitted.",
        ]
    return "\n".join(lines + data.notes)
