"""What a file or folder holds, and what is wrong with it, without running anything."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from episodica.errors import InputError
from episodica.recall.events import read_recall
from episodica.report.page import Page
from episodica.runs import Run, load_results
from episodica.runs.folder import RECORD, read_record
from episodica.settings import Config, Settings, SettingsError, read_toml
from episodica.studies import all_studies, find_study


class _Checked(Settings):
    path: Path


def check(path: Path | str, config: Config = None, *, out: Path | str | None = None, **settings: Any) -> str:
    """Return what was found at `path`. What would stop a study raises the error that the study would raise.

    `config` and `settings` are those of the study that would read it, such as the names of its columns. With `out`,
    what was found is also written there.
    """
    path = Path(path).expanduser()
    found = _describe(path, config, settings)
    if out is not None:
        lines = [line.strip() for line in found.splitlines() if line.strip()]
        page = Page(f"Check of {path}", lines[0])
        page.text("\n\n".join(lines[1:]))
        with Run("check", _Checked(path=path), out=out) as run:
            run.finish({"findings": pd.DataFrame({"finding": lines})}, summary=found, page=page)
    return found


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
        raise InputError(
            f"{path} holds no paired-associate trials, free recall, BIDS recordings or results. If it should, "
            "give it to `episodica fit` or `episodica recall`, which will name the columns that they miss."
        )
    return "\n\n".join(found)


def _describe_data(path: Path, config: Config, settings: dict[str, Any]) -> list[str]:
    checkers = {name: import_module(study.check) for name, study in all_studies().items() if study.check}
    if config is None and not settings:
        studies = [study for study, checker in checkers.items() if checker.recognises(path)]
        both: dict[str, Any] = {}
        if "decode" in studies:
            with suppress(InputError):  # each then says what it misses
                both["data"] = read_recall(path)
        return [checkers[study].describe(path, **(both if study != "fit" else {})) for study in studies]
    # Under the user's own column names, nothing may recognise the file. Then the settings tell whose it is.
    studies = [study for study, checker in checkers.items() if checker.recognises(path)] or ["fit", "recall"]
    found, problems = [], []
    for study in studies:
        try:
            found.append(checkers[study].describe(path, config, **settings))
        except InputError as error:
            problems.append(error)
    if not found:
        raise min(problems, key=lambda error: isinstance(error, SettingsError) or "there is no column" in str(error))
    return found


def _describe_run(folder: Path) -> str:
    record = read_record(folder)
    if record["status"] == "running":
        return f"{folder} holds an unfinished run of {record['study']}. Run the same command again to finish it."
    results = load_results(folder)
    failed = "".join(f"\nTask {failure.task} failed: {failure.error}" for failure in results.failures)
    return f"{folder} holds the results of {record['study']}.\n{results!r}{failed}"


def _describe_settings(path: Path) -> str:
    given = {key.lower().replace("-", "_"): value for key, value in read_toml(path).items()}
    if "study" in given:
        sweep = find_study("sweep").resolve(path)
        for absent in (name for name in sweep.inputs if not name.exists()):
            raise InputError(f"{path}, inputs: there is no file or folder {absent}.")
        return f"{path} is a sweep of {sweep.study.name} over {len(sweep.planned):,} points, all with valid settings."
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
        likeliest = max(
            problems, key=lambda study: len(given.keys() & find_study(study).settings_class.model_fields.keys())
        )
        raise InputError(f"{problems[likeliest]}\nIt was read as settings for {likeliest}, which it fits best.")
    return f"{path} holds valid settings for: {', '.join(valid)}."
