"""What a file or folder holds, and what is wrong with it, without running anything."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from episodica.errors import InputError
from episodica.files import read_once
from episodica.recall.advice import GUESS
from episodica.runs import Run, load_results
from episodica.runs.folder import RECORD, read_record
from episodica.settings import Config, Settings, SettingsError, read_toml
from episodica.studies import all_studies


class _Checked(Settings):
    path: Path


def check(path: Path | str, config: Config = None, *, out: Path | str | None = None, **settings: Any) -> str:
    """Return what was found at `path`. What would stop a study raises the error that the study would raise.

    `config` and `settings` are those of the study that would read it, such as the names of its columns. With `out`,
    what was found is also written there.
    """
    path = Path(path).expanduser()
    with threadpool_limits(1):  # BLAS threads are 50 times slower on many small products, if the cores are busy
        found = _describe(path, config, settings)
    if out is not None:
        from episodica.report.page import Page

        lines = [line.strip() for line in found.splitlines() if line.strip()]
        page = Page(f"Check of {path}", lines[0])
        page.text("\n\n".join(lines[1:]))
        with Run("check", _Checked(path=path), out=out) as run:
            run.finish({"findings": pd.DataFrame({"finding": lines})}, summary=found, page=page)
    return found


@read_once
def _describe(path: Path, config: Config, settings: dict[str, Any]) -> str:
    if not path.exists():
        raise InputError(f"there is no file or folder {path}.")
    if path.suffix.lower() == ".toml" and path.is_file():
        return _describe_settings(path)
    found = [_describe_run(path)] if (path / RECORD).is_file() else []
    makers = [name for name, study in all_studies().items() if study.synthetic]
    if not found or read_record(path)["study"] in makers:
        found += _describe_data(path, config, settings, needed=not found)
    return "\n\n".join(found)


def _checkers(*, of_data: bool) -> dict[str, ModuleType]:
    """Return, by command, the check modules of the studies that read data, or of those that read only settings."""
    studies = all_studies().values()
    return {own.command: import_module(own.check) for own in studies if own.check and own.reads_data == of_data}


def _interested(checkers: dict[str, ModuleType], path: Path) -> list[str]:
    """Return the studies that recognise `path`. A file that one cannot open, as a table say, may be another's."""
    commands, errors = [], []
    for command, checker in checkers.items():
        try:
            if checker.recognises(path):
                commands.append(command)
        except InputError as error:
            errors.append(error)
    if errors and not commands:
        raise errors[0]
    return commands


def _describe_data(path: Path, config: Config, settings: dict[str, Any], *, needed: bool) -> list[str]:
    """Return what each study that recognises `path` finds there. If none finds anything, the others are asked too."""
    checkers = _checkers(of_data=True)
    interested = _interested(checkers, path)
    found: list[str] = []
    problems: dict[str, InputError] = {}
    for commands in (interested, [command for command in checkers if command not in interested]):
        for command in commands:
            try:
                found += filter(None, [checkers[command].describe(path, config, **settings)])
            except InputError as error:
                problems[command] = error
        if found or not (needed or interested):
            return found
    if config is not None or settings:  # the settings tell whose file it is
        raise min(
            problems.values(),
            key=lambda error: (isinstance(error, SettingsError), not interested and "there is no column" in str(error)),
        )
    first = next((command for command in interested if command in problems), None)
    lines = [str(problems.pop(first)) if first else f"{path} holds no data or results that Episodica knows."]
    lines += [f"As {command}: {error}" for command, error in problems.items() if not first or GUESS in str(error)]
    raise InputError("\n".join(lines))


def _describe_run(folder: Path) -> str:
    record = read_record(folder)
    if record["status"] == "running":
        return f"{folder} holds an unfinished run of {record['study']}. Run the same command again to finish it."
    results = load_results(folder)
    failed = "".join(f"\nTask {failure.task} failed: {failure.error}" for failure in results.failures)
    return f"{folder} holds the results of {record['study']}.\n{results!r}{failed}"


def _describe_settings(path: Path) -> str:
    for checker in _checkers(of_data=False).values():
        if checker.recognises(path):
            return checker.describe(path)
    given = {key.lower().replace("-", "_") for key in read_toml(path)}
    if "slurm" in given:
        from episodica.runs.slurm import read_slurm

        return f"{path} asks SLURM for jobs like this one:\n\n{read_slurm(path).job_script()}"
    valid, problems = [], {}
    for study, declared in all_studies().items():
        try:
            declared.resolve(path)
            valid.append(study)
        except InputError as error:
            problems[study] = error
    if not valid:
        likeliest = max(problems, key=lambda name: len(given & all_studies()[name].settings_class.model_fields.keys()))
        raise InputError(f"{problems[likeliest]}\nIt was read as settings for {likeliest}, which it fits best.")
    return f"{path} holds valid settings for: {', '.join(valid)}."
