"""Which files a list of paths stands for, and which experiment each belongs to."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from episodica.associates.columns import Source, kind_of
from episodica.associates.jspsych import identify
from episodica.associates.settings import DataSettings
from episodica.errors import InputError
from episodica.files import checksum
from episodica.runs.folder import written_files
from episodica.tables import TABLE_SUFFIXES
from episodica.tables.records import is_records

MAX_FILES = 50_000
_MAKERS = ("synth_associates", "simulate_associates")
_EDITED = re.compile(r"\.edited-\d+(?=\.\w+$)")
_EXPERIMENT = re.compile(r"(?<![a-z])exp(?:eriment)?[ _-]?(\d+[a-z]?)(?![a-z0-9])", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file or table, and the experiment of those of its rows that name none."""

    source: Source
    experiment: str
    if_one_person: str
    """Files given one by one are an experiment each, unless they hold a person each."""
    in_folder: bool = False


def table_files(folder: Path, settings: DataSettings) -> tuple[list[Path], list[Path]]:
    """Return the tables to read in a folder and below it, and any made-up or edited trials that were passed over.

    What Episodica wrote is not data, except for made-up trials, which count if they were made in this very folder or
    there is nothing else. Last of all, a result folder stands for its own trials.csv.
    """
    own: list[Path] = []
    made_here: list[Path] = []
    made_below: list[Path] = []
    edited: list[Path] = []
    written: dict[Path, tuple[Path, str]] = {}
    for parent, names in _walk(folder):
        record, results = written_files(parent)
        # Without its record, a folder of made-up trials is still known by the planted values beside them.
        study = record.get("study") or ("synth_associates" if "truth.csv" in results else "")
        written |= {parent / name: (parent, study) for name in results}
        for name in names:
            if name.startswith((".", "~$")) or not _is_table(path := parent / name):
                continue
            home, study = written.get(parent / _EDITED.sub("", name), (None, "")) if written else (None, "")
            if home is None:
                own.append(path)
            elif study in _MAKERS and path in written and (path == home / "trials.csv" or parent == home / "raw"):
                (made_here if home == folder and study == "synth_associates" else made_below).append(path)
            elif name == "trials.csv" and results.get(name) and checksum(path) not in results[name]:
                edited.append(path)
        if len(own) > MAX_FILES:
            raise InputError(f"{folder} holds more than the limit of {MAX_FILES:,} tables. Is it the right folder?")
    found, last = own + made_here, [folder / "trials.csv"] if folder / "trials.csv" in written else []
    if not made_here and (made_below or last) and not any(_may_hold_trials(path, settings) for path in own):
        found, made_below = own + (made_below or [path for path in last if path.exists()]), []
    return sorted(found, key=lambda path: (path.parent, len(path.name), path.name)), made_below + edited


def _is_table(path: Path) -> bool:
    """Tell by its name, or for JSON by its start, since most JSON files in a folder are settings or descriptions."""
    name = path.name.lower()
    if not name.endswith(".json"):
        return name.removesuffix(".gz").endswith((*TABLE_SUFFIXES, ".json"))
    try:
        with path.open("rb") as file:
            start = file.read(100_000).replace(b"\0", b"")
    except OSError:
        return True  # the reader says why
    return b'"trial_index"' in start or (is_records(start) and b"[" in start[:4])


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each visible folder once, linked ones too, with the names of its files."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read the folder {error.filename}: {error.strerror}.")

    seen, above = set(), set(map(str, folder.resolve().parents))
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen or real in above:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        yield Path(parent), names


def _may_hold_trials(path: Path, settings: DataSettings) -> bool:
    try:
        return kind_of(path, settings) != "other"
    except InputError:
        return True


def find_files(given: list[Source], settings: DataSettings) -> tuple[list[File], list[Path]]:
    """Return each file once, and the made-up or edited trials that lay among them and were passed over.

    A file or folder with a name such as exp2 names an experiment. Otherwise each path that was given is one, except
    that paths which each hold one session belong together.
    """
    found: dict[Hashable, tuple[Source, Hashable, str, bool]] = {}
    labels: dict[Hashable, tuple[str, str]] = {}
    passed_over: list[Path] = []
    for number, path in enumerate(given):
        if isinstance(path, pd.DataFrame):
            found[number], labels[number] = (path, number, "", False), ("", "")
            continue
        if not path.exists():
            raise InputError(f"there is no file or folder {path}.")
        files, made_up = table_files(path, settings) if path.is_dir() else ([path], [])
        passed_over += made_up
        if not files:
            raise InputError(f"{path} holds no CSV, TSV, JSON or xlsx files, other than any results of Episodica.")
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
    ], [path for path in passed_over if path.resolve() not in found]


def _experiment_in(parts: tuple[str, ...]) -> str:
    return next((match[1] for part in reversed(parts) if (match := _EXPERIMENT.search(part))), "")
