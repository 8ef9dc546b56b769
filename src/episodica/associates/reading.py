"""From files, folders and tables to checked trials and a decision on each participant."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from episodica.associates import jspsych
from episodica.associates.columns import Source, kind_of, read_rows
from episodica.associates.exclusions import decide
from episodica.associates.settings import DataSettings
from episodica.associates.trials import PERSON, design_notes, prepare_trials
from episodica.errors import InputError
from episodica.runs.folder import RECORD
from episodica.runs.provenance import STATE_FOLDER
from episodica.settings import Config, resolve
from episodica.tables import TABLE_SUFFIXES, Column, read_table, row_error

Inputs: TypeAlias = Path | str | pd.DataFrame | Iterable[Path | str | pd.DataFrame]
MAX_FILES = 50_000
_EXPERIMENT = re.compile(r"(?<![a-z])exp(?:eriment)?[ _-]?(\d+[a-z]?)(?![a-z0-9])", re.IGNORECASE)
_OVERRIDES = (
    Column("experiment", required=False, allow_missing=True),
    Column("participant", aliases=("subject", "id")),
    Column("included", "boolean", aliases=("include", "keep"), required=False),
    Column("reason", aliases=("exclusion_reason",), required=False, allow_missing=True),
)


@dataclass(frozen=True)
class Dataset:
    """Everyone's trials, before exclusions, and who is included."""

    trials: pd.DataFrame
    participants: pd.DataFrame
    notes: list[str]
    sources: list[Source]

    def trials_of(self, people: pd.Series) -> pd.DataFrame:
        """Return the trials of the `participants` in a mask."""
        return self.trials.merge(self.participants.loc[people, PERSON], on=PERSON)


def read_trials(paths: Inputs, config: Config = None, **settings: Any) -> Dataset:
    """Read tidy trial tables or folders of jsPsych files, and apply the exclusion rules of `DataSettings`."""
    resolved = (
        config if isinstance(config, DataSettings) and not settings else resolve(DataSettings, config, **settings)
    )
    given = [paths] if isinstance(paths, Path | str | pd.DataFrame) else list(paths)
    if not given:
        raise InputError("give at least one trial table or folder.")
    files = _with_experiments([item if isinstance(item, pd.DataFrame) else Path(item).expanduser() for item in given])
    parts, problems, skipped = _read_all(files, resolved)

    rows = pd.concat(parts, ignore_index=True)
    screens = [name for name in dict.fromkeys(screen.column for screen in resolved.screens) if name in rows]
    people = rows.groupby(PERSON)[screens].max() if screens else rows.groupby(PERSON).size().to_frame().iloc[:, :0]
    problems = problems.drop_duplicates(PERSON).astype("str")
    trials = prepare_trials(rows, resolved)
    people = people.reset_index().merge(problems, on=PERSON, how="outer")
    participants, notes = decide(trials, people, _overrides(resolved.overrides), resolved)

    if skipped:
        notes.append(f"{len(skipped)} left out as not trial files: {', '.join(path.name for path in skipped[:8])}.")
    for experiment, own in trials.groupby("experiment"):
        notes += [f"Experiment {experiment}: {note}" for note in design_notes(own)]
    left_out = set(skipped)
    sources = [file.source for file in files if isinstance(file.source, pd.DataFrame) or file.source not in left_out]
    return Dataset(trials, participants, notes, sources + ([resolved.overrides] if resolved.overrides else []))


@dataclass(frozen=True)
class _File:
    source: Source
    experiment: str
    """For rows that do not name their own."""
    in_folder: bool = False


def table_files(folder: Path) -> list[Path]:
    """Return the tables in a folder and below it, apart from hidden files and the results of earlier runs."""
    if (folder / RECORD).exists() and (folder / STATE_FOLDER).exists():  # a simulation's other tables are not trials
        if (folder / "trials.csv").exists():
            return [folder / "trials.csv"]
        folder = folder / "raw" if (folder / "raw").is_dir() else folder
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "__MACOSX"]
        folders[:] = [name for name in folders if not Path(parent, name, RECORD).exists()]
        tables = (name for name in names if name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES))
        found += [Path(parent, name) for name in tables if not name.startswith((".", "~$"))]
        if len(found) > MAX_FILES:
            raise InputError(f"{folder} holds more than the limit of {MAX_FILES:,} tables. Is it the right folder?")
    return sorted(found)


def _with_experiments(given: list[Source]) -> list[_File]:
    """Find the files and name their experiments.

    A file or folder such as exp2 names an experiment. Otherwise each path that was given is one, except that
    paths which each hold one session, or one person's file, belong together.
    """
    placed: dict[Any, tuple[Source, Any, str, bool]] = {}
    for number, path in enumerate(given, start=1):
        if isinstance(path, pd.DataFrame):
            placed[number] = (path, number, str(number), False)
            continue
        if not path.exists():
            raise InputError(f"there is no file or folder {path}.")
        files = table_files(path) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no CSV, TSV or xlsx files.")
        root, sessions = path.resolve(), {jspsych.identify(file)[1] for file in files}
        shared = (len(sessions) == 1 and None not in sessions) or (path.is_file() and "participant" in path.name)
        above = _experiment_in(root.parts)
        for file in files:
            inner = _experiment_in(file.relative_to(path).parts)
            group = (root, inner) if inner else (None, above) if shared else (root, None)
            placed[file.resolve()] = (file, group, inner or above, path.is_dir())

    groups = {group: label for _, group, label, _ in placed.values()}
    uses = Counter(groups.values())
    names: dict[Any, str] = {}
    for number, (group, label) in enumerate(groups.items(), start=1):
        if not label or uses[label] > 1:
            own = group[0].name.partition(".")[0] if isinstance(group, tuple) and group[0] and len(groups) > 1 else ""
            label = own if own and own not in (*uses, *names.values()) else str(number)
        names[group] = label
    return [_File(source, names[group], in_folder) for source, group, _, in_folder in placed.values()]


def _experiment_in(parts: tuple[str, ...]) -> str:
    return next((match[1] for part in reversed(parts) if (match := _EXPERIMENT.search(part))), "")


def _read_all(files: list[_File], settings: DataSettings) -> tuple[list[pd.DataFrame], pd.DataFrame, list[Path]]:
    """Return each file's trials, the people whose file cannot be used, and the files that hold something else."""
    parts, problems, skipped, errors = [], [], [], []
    seen: dict[bytes, str] = {}
    for file in files:
        source = file.source
        name, person = ("the table", "1") if isinstance(source, pd.DataFrame) else (source, jspsych.identify(source)[0])
        kind = "jspsych"
        try:
            kind = kind_of(source, settings)
            if kind == "other" and file.in_folder and _has_rows(source):
                skipped.append(Path(name))
                continue
            rows = read_rows(source, settings, jspsych=kind == "jspsych")
        except InputError as error:
            if kind != "jspsych" or len(files) == 1:
                raise
            errors.append(error)
            problems.append((file.experiment, person, "damaged_file", str(error).partition("\n")[0]))
            continue
        if kind == "tidy" and "participant" not in rows and len(files) == 1:
            raise InputError(f"{name} has no column 'participant'. Add it, or name yours: --columns participant=NAME.")
        for column, default in (("experiment", file.experiment), ("participant", person)):
            given = rows[column].ffill().bfill() if column in rows else None
            rows[column] = default if given is None else given
        if kind == "jspsych" and len(rows):
            rows = _collapse(rows, settings)
        if rows.empty:
            problems.append((file.experiment, person, "empty_file", f"{Path(name).name} holds no trials"))
            continue
        if kind == "jspsych" and rows["rt"].notna().any():
            twin = seen.setdefault(rows["rt"].to_numpy().tobytes(), Path(name).name)
            if twin != Path(name).name and rows["rt"].nunique() > 10:
                if jspsych.identify(Path(twin))[0] != person:
                    problems.append((file.experiment, person, "duplicate_file", f"a copy of {twin}"))
                continue
        parts.append(rows.reset_index().assign(file=str(name)))

    if errors and len(errors) >= len(parts):  # then the settings are wrong, not the odd file
        raise errors[0]
    if not parts:
        if skipped:
            read_rows(skipped[0], settings, jspsych=False)  # says which columns it lacks
        raise InputError(f"there are no trials in {'the files' if len(files) > 1 else name}.")
    return parts, pd.DataFrame(problems, columns=[*PERSON, "file_problem", "file_detail"]), skipped


def _has_rows(source: Source) -> bool:
    return len(read_table(source, [], keep_others=True, allow_empty=True).columns) > 0


def _collapse(rows: pd.DataFrame, settings: DataSettings) -> pd.DataFrame:
    """Return the trials of each person in a jsPsych file, with their screening answers on every row."""
    people = []
    for _, own in rows.groupby(PERSON):
        answers = {screen.column: own[screen.column].max() for screen in settings.screens if screen.column in own}
        people.append(jspsych.to_trials(own, settings).assign(**answers))
    return pd.concat(people)


def _overrides(path: Path | None) -> pd.DataFrame:
    table = read_table(path, _OVERRIDES, allow_empty=True) if path else pd.DataFrame(columns=["participant"])
    # A plain list of people, with or without reasons, is a list of exclusions.
    table = table.assign(included=table.get("included", False)).reindex(columns=[one.name for one in _OVERRIDES])
    clashing = table.drop_duplicates([*PERSON, "included"]).duplicated(PERSON)
    if clashing.any():
        raise row_error(path, clashing.index[clashing], "this person is both included and excluded.", "Keep one row.")
    return table
