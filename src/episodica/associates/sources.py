"""Which files a list of paths stands for, and which experiment each belongs to."""

import os
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from episodica.associates.columns import Source
from episodica.associates.jspsych import identify
from episodica.errors import InputError
from episodica.runs.folder import RECORD
from episodica.runs.provenance import STATE_FOLDER
from episodica.tables import TABLE_SUFFIXES

MAX_FILES = 50_000
_EXPERIMENT = re.compile(r"(?<![a-z])exp(?:eriment)?[ _-]?(\d+[a-z]?)(?![a-z0-9])", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file or table, and the experiment of those of its rows that name none."""

    source: Source
    experiment: str
    if_one_person: str
    """Files given one by one are an experiment each, unless they hold a person each."""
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
    return sorted(found, key=lambda path: (path.parent, len(path.name), path.name))  # "a.csv" before "a (1).csv"


def find_files(given: list[Source]) -> list[File]:
    """Return each file once.

    A file or folder with a name such as exp2 names an experiment. Otherwise each path that was given is one, except
    that paths which each hold one session belong together.
    """
    found: dict[Hashable, tuple[Source, Hashable, str, bool]] = {}
    labels: dict[Hashable, tuple[str, str]] = {}
    for number, path in enumerate(given):
        if isinstance(path, pd.DataFrame):
            found[number], labels[number] = (path, number, "", False), ("", "")
            continue
        if not path.exists():
            raise InputError(f"there is no file or folder {path}.")
        files = table_files(path) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no CSV, TSV or xlsx files.")
        root, sessions = path.resolve(), {identify(file)[1] for file in files}
        one_session, above = len(sessions) == 1 and None not in sessions, _experiment_in(root.parts)
        for file in files:
            inner = _experiment_in(file.relative_to(path).parts)
            joined = one_session and not inner
            group: Hashable = above if joined else (root, inner)
            labels[group] = (inner or above, "" if joined else root.name.partition(".")[0])
            found[file.resolve()] = (file, group, "" if path.is_dir() else above or "1", path.is_dir())

    uses = Counter(label for label, _ in labels.values())
    names = {group: label for group, (label, _) in labels.items() if label and uses[label] == 1}
    for group, (label, own_name) in labels.items():
        numbers = (str(n) for n in range(1, len(labels) + 2))
        candidates = chain([own_name] if own_name and len(labels) > 1 else [label] if label else [], numbers)
        names.setdefault(group, next(name for name in candidates if name not in names.values()))
    return [
        File(source, names[group], alone or names[group], inside) for source, group, alone, inside in found.values()
    ]


def _experiment_in(parts: tuple[str, ...]) -> str:
    return next((match[1] for part in reversed(parts) if (match := _EXPERIMENT.search(part))), "")
