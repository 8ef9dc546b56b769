"""What a file or folder holds, and what is wrong with it, without running anything."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import pandas as pd

from episodica.errors import InputError
from episodica.report.page import Page
from episodica.runs import Run, load_results
from episodica.runs.folder import RECORD, read_record
from episodica.settings import Config, Settings, SettingsError, read_toml
from episodica.studies import all_studies

T = TypeVar("T")
_read: dict[str, Any] = {}


class _Checked(Settings):
    path: Path


def check(path: Path | str, config: Config = None, *, out: Path | str | None = None, **settings: Any) -> str:
    """Return what was found at `path`. What would stop a study raises the error that the study would raise.

    `config` and `settings` are those of the study that would read it, such as the names of its columns. With `out`,
    what was found is also written there.
    """
    path = Path(path).expanduser()
    try:
        found = _describe(path, config, settings)
    finally:
        _read.clear()
    if out is not None:
        lines = [line.strip() for line in found.splitlines() if line.strip()]
        page = Page(f"Check of {path}", lines[0])
        page.text("\n\n".join(lines[1:]))
        with Run("check", _Checked(path=path), out=out) as run:
            run.finish({"findings": pd.DataFrame({"finding": lines})}, summary=found, page=page)
    return found


def read_once(read: Callable[..., T], *arguments: Any) -> T:
    """Return ``read(*arguments)``. Within one check, the studies that ask for the same share it."""
    key = repr((read, arguments))
    if key not in _read:
        _read[key] = read(*arguments)
    return _read[key]


def _describe(path: Path, config: Config, settings: dict[str, Any]) -> str:
    if not path.exists():
        raise InputError(f"there is no file or folder {path}.")
    if path.suffix.lower() == ".toml" and path.is_file():
        return _describe_settings(path)
    found = [_describe_run(path)] if (path / RECORD).is_file() else []
    makers = [name for name, study in all_studies().items() if study.synthetic]
    if not found or read_record(path)["study"] in makers:
        found += _describe_data(path, config, settings)
    if not found:
        readers = " or ".join(f"`episodica {command}`" for command in _checkers(of_data=True))
        raise InputError(
            f"{path} holds no data or results that Episodica knows. If it should, give it to {readers}, which will "
            f"say what they miss.\n{_suggestions(path)}".rstrip()
        )
    return "\n\n".join(found)


def _checkers(*, of_data: bool) -> dict[str, ModuleType]:
    """Return, by command, the check modules of the studies that read data, or of those that read only settings."""
    studies = all_studies().values()
    return {own.command: import_module(own.check) for own in studies if own.check and own.reads_data == of_data}


def _describe_data(path: Path, config: Config, settings: dict[str, Any]) -> list[str]:
    checkers = _checkers(of_data=True).values()
    interested = [checker for checker in checkers if checker.recognises(path)]
    if config is None and not settings:
        return _describe_as_it_is(path, interested)
    # Under the user's own column names, nothing may recognise the file. Then the settings tell whose it is.
    found: list[str] = []
    problems: list[InputError] = []
    for checker in [*interested, *(other for other in checkers if other not in interested)]:
        answered = found or not all(isinstance(problem, SettingsError) for problem in problems)
        if interested and answered and checker not in interested:
            break
        try:
            found += filter(None, [checker.describe(path, config, **settings)])
        except InputError as error:
            problems.append(error)
    if problems and not found:
        raise min(problems, key=lambda error: isinstance(error, SettingsError) or "there is no column" in str(error))
    return found


def _describe_as_it_is(path: Path, interested: list[ModuleType]) -> list[str]:
    """Return what each study finds. One study's error stands, unless another `reads` all that is there."""
    found = []
    for checker in interested:
        try:
            found.append(checker.describe(path))
        except InputError as error:
            if not any(hasattr(other, "reads") and other.reads(path) for other in interested if other is not checker):
                guesses = "" if hasattr(checker, "suggest") else _suggestions(path, only_guess=True)
                raise (InputError(f"{error}\n{guesses}") if guesses else error) from None
    return found


def _suggestions(path: Path, only_guess: bool = False) -> str:
    helpful = [checker for checker in _checkers(of_data=True).values() if hasattr(checker, "suggest")]
    return "\n".join(filter(None, [checker.suggest(path, only_guess=only_guess) for checker in helpful]))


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
