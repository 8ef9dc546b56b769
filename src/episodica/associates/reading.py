"""From files, folders and tables to checked trials and a decision on each participant."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from episodica.associates import jspsych
from episodica.associates.columns import Source, kind_of, read_rows, with_plain_labels
from episodica.associates.copies import without_copies
from episodica.associates.exclusions import decide
from episodica.associates.labels import stages_of
from episodica.associates.losses import sample_line, trial_losses
from episodica.associates.notes import design_notes
from episodica.associates.settings import DataSettings
from episodica.associates.side_by_side import row_per_cue
from episodica.associates.sources import File, find_files
from episodica.associates.trials import PERSON, scored_trials, typed
from episodica.errors import InputError
from episodica.settings import Config, resolve
from episodica.tables import Column, read_table, row_error

Inputs: TypeAlias = Path | str | pd.DataFrame | Iterable[Path | str | pd.DataFrame]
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
    unread: list[str]
    """The notes on files and rows that were left out."""
    review: pd.DataFrame | None = None
    """The near misses among any typed answers."""

    def trials_of(self, people: pd.Series) -> pd.DataFrame:
        """Return the trials of the `participants` in a mask."""
        return self.trials.merge(self.participants.loc[people, PERSON], on=PERSON)

    def included(self) -> pd.Series:
        """Return the mask of included people. If there are none, raise an error that says why."""
        included = self.participants["included"] == 1
        if not included.any():
            reasons = self.participants.groupby(["exclusion_reason", "exclusion_detail"]).size().nlargest(4)
            listed = "; ".join(f"{count} {reason} ({detail})" for (reason, detail), count in reasons.items())
            raise InputError(
                f"everyone is excluded: {listed}.\n"
                "Check the settings phases, min_accuracy and max_missing, or declare overrides."
            )
        return included

    def choices_only(self, command: str) -> "Dataset":
        """Return the data without their study phase, for a command whose network picks among options."""
        if (without := typed(self.trials)).any():
            raise InputError(
                f"{without.sum():,} of the tests have no options, and the network of `episodica {command}` only picks "
                "among options. If there were some, name their columns, as in --columns options=left+middle+right. "
                "For typed answers, use `episodica fit`."
            )
        trials = self.trials[self.trials["stage"] != "study"]
        return replace(self, trials=trials.assign(condition=trials["condition"].where(trials["stage"] == "practice")))

    def losses(self, missed: str) -> str:
        """Return a paragraph on the people, trials and files that were left out."""
        return " ".join([f"{sample_line(self.participants)}.", trial_losses(self.participants, missed), *self.unread])


def read_trials(paths: Inputs, config: Config = None, *, answered: bool = True, **settings: Any) -> Dataset:
    """Read tidy trial tables or folders of jsPsych files, and apply the exclusion rules of `DataSettings`.

    Without `answered`, the table is a plan: it may lack the participant, choice and rating columns.
    """
    resolved = (
        config if isinstance(config, DataSettings) and not settings else resolve(DataSettings, config, **settings)
    )
    given = [paths] if isinstance(paths, Path | str | pd.DataFrame) else list(paths)
    if not given:
        raise InputError("give at least one trial table or folder.")
    given = [item if isinstance(item, pd.DataFrame) else Path(item).expanduser() for item in given]
    files, made_up = find_files(given, resolved)
    parts, problems, skipped, n_spoilt = _read_all(files, resolved, answered)

    rows = pd.concat(parts, ignore_index=True)
    rows, copies, unread = without_copies(rows)
    screens = [name for name in dict.fromkeys(screen.column for screen in resolved.screens) if name in rows]
    people = rows.groupby(PERSON)[screens].max() if screens else rows.groupby(PERSON).size().to_frame().iloc[:, :0]
    unusable = pd.DataFrame(problems + copies, columns=[*PERSON, "file_problem", "file_detail"], dtype="str")
    trials, scores = scored_trials(rows, resolved)
    people = people.reset_index().merge(unusable.drop_duplicates(PERSON), on=PERSON, how="outer")
    participants, notes = decide(trials, people, _overrides(resolved.overrides), resolved)

    if skipped:
        unread.append(f"{len(skipped)} left out as not trial files: {', '.join(path.name for path in skipped[:8])}.")
    if made_up:
        folders = ", ".join(list(dict.fromkeys(str(path.parent) for path in made_up))[:8])
        unread.append(f"The trials that Episodica wrote in {folders} were left out. Give their path to include them.")
    if ignored := (stages_of(rows["phase"], resolved) == "ignored").sum():
        unread.append(f"{ignored:,} rows were left out because their phase is among phases.ignored.")
    if empty := len(rows) - len(trials) - ignored:
        unread.append(f"{empty:,} empty practice rows of pairs that were not practised were left out.")
    if n_spoilt:
        unread.append(f"Response times that are not numbers were left empty: {n_spoilt:,}. Their trials are kept.")
    notes += unread + scores.notes
    for experiment, own in trials.groupby("experiment"):
        notes += [f"Experiment {experiment}: {note}" for note in design_notes(own)]
    left_out = set(skipped)
    sources = [file.source for file in files if isinstance(file.source, pd.DataFrame) or file.source not in left_out]
    sources += [path for path in (resolved.overrides, resolved.review) if path]
    return Dataset(trials, participants, notes, sources, unread, scores.review)


def _read_all(
    files: list[File], settings: DataSettings, answered: bool
) -> tuple[list[pd.DataFrame], list[tuple[str, str, str, str]], list[Path], int]:
    """Return each file's trials, the people whose file is unusable, other files, and a count of unreadable times."""
    parts, problems, skipped, errors = [], [], [], []
    n_jspsych = n_spoilt = 0
    for number, file in enumerate(files, start=1):
        source = file.source
        name = (
            Path(f"table {number}" if len(files) > 1 else "the table") if isinstance(source, pd.DataFrame) else source
        )
        person, kind = (file.if_one_person, jspsych.identify(name)[0]), None
        try:
            kind = kind_of(source, settings)
            if kind == "other" and file.in_folder and _has_rows(source):
                skipped.append(name)
                continue
            rows = read_rows(source, settings, jspsych=kind == "jspsych", answered=answered)
        except InputError as error:
            if kind in ("tidy", "other"):
                raise
            errors.append(error)
            problems.append((*person, "damaged_file", str(error).partition("\n")[0]))
            continue
        n_spoilt += int(rows.pop("spoilt_times").sum()) if len(rows) else 0
        if answered and kind == "tidy" and "participant" not in rows and len(files) == 1:
            raise InputError(f"{name} has no column 'participant'. Add it, or name yours: --columns participant=NAME.")
        experiment = file.experiment if "participant" in rows and rows["participant"].nunique() > 1 else person[0]
        for column, default in zip(PERSON, (experiment, person[1]), strict=True):
            rows[column] = rows[column].ffill().bfill() if column in rows else default
        if kind == "jspsych" and len(rows):
            rows, n_jspsych = _collapse(rows, settings), n_jspsych + 1
        if rows.empty:
            problems.append((*person, "empty_file", f"{name.name} holds no trials"))
            continue
        parts.append(row_per_cue(rows, str(name)).reset_index().assign(file=str(name)))

    if errors and len(errors) >= n_jspsych:  # then it is not the odd person's file that is wrong
        raise errors[0]
    if not parts:
        if skipped:
            read_rows(skipped[0], settings, jspsych=False)  # says which columns it lacks
        raise InputError(f"there are no trials in {'the files' if len(files) > 1 else name}.")
    return parts, problems, skipped, n_spoilt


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
    table = with_plain_labels(read_table(path, _OVERRIDES)) if path else pd.DataFrame(columns=["participant"])
    # A plain list of people, with or without reasons, is a list of exclusions.
    table = table.assign(included=table.get("included", False)).reindex(columns=[one.name for one in _OVERRIDES])
    clashing = table.drop_duplicates([*PERSON, "included"]).duplicated(PERSON)
    if clashing.any():
        raise row_error(path, clashing.index[clashing], "this person is both included and excluded.", "Keep one row.")
    return table
