"""Finding files in a BIDS folder. Only names are read, so a clone whose recordings are dangling links will do.

mne-bids is not used. It needs MNE, which `recall` does without. It also overlooks dangling links, and gives a recording
the events of another acquisition (tests/test_library_limits.py).
"""

import json
import os
import re
from collections import Counter
from collections.abc import KeysView, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from os.path import basename, dirname
from pathlib import Path
from typing import Any

from episodica.errors import InputError, unknown_name
from episodica.files import read_bytes, read_once

MNE_FORMATS = (
    ".vhdr", ".ahdr", ".fif", ".fif.gz", ".set", ".gdf", ".mefd", ".cnt", ".mff", ".nxe", ".lay", ".ns3", ".nedf",
    ".cdt", ".data", ".eeg", ".dat", ".sqd", ".con", ".ds", ".bin", ".mat",
)  # fmt: skip
FORMATS = (".edf", ".bdf", ".nwb", *MNE_FORMATS)
"""The endings of recordings that can be read. Of files with the same name, the first in this order is the recording."""
_RECORDING = re.compile(r"(?i)(.*_(i?eeg))(?!\.(?:json|tsv)\b)(\..+)")
_EVENT_ENDINGS = ("_events.tsv", "_beh.tsv")
_MAX_JSON_BYTES = 10_000_000


@dataclass(frozen=True)
class Session:
    """One sitting of one task, or one run or acquisition of it where each has its own events."""

    root: Path
    subject: str
    task: str
    label: str
    events: Path | None
    """The copy beside the recordings if there is one, since its `sample` column refers to them."""
    recordings: tuple[Path, ...]


def natural_key(label: object) -> tuple[list[str | tuple[int, str]], str]:
    """Return a sort key under which "2" comes before "10"."""
    parts = re.split(r"([0-9]+)", str(label))
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)], str(label)


def is_events_file(path: Path) -> bool:
    """Tell whether a file is named as BIDS names a table of events."""
    return path.name.startswith("sub-") and path.name.lower().endswith(_EVENT_ENDINGS)


def entities(path: Path) -> dict[str, str]:
    """Return the key-value parts of a file's name, as in {"sub": "01", "acq": "bipolar"}."""
    return dict(_parts(path.name))


@lru_cache(10_000)
def _parts(name: str) -> list[list[str]]:
    return [part.split("-", 1) for part in name.split("_")[:-1] if "-" in part]


def modality(recording: Path) -> str:
    """Return "ieeg" or "eeg" for any file of a recording, and "" for others."""
    return found[2].lower() if (found := _RECORDING.fullmatch(recording.name)) else ""


def recording_format(recording: Path) -> str:
    """Return a recording's ending, such as ".fif.gz"."""
    return found[3].lower() if (found := _RECORDING.fullmatch(recording.name)) else recording.suffix.lower()


def _recordings(files: Sequence[Path]) -> list[Path]:
    """Return one file for each recording, be its format known or not. Scalp EEG gives way to intracranial."""
    order = {ending: place for place, ending in enumerate(FORMATS)}
    kind = "ieeg" if "ieeg" in map(modality, files) else "eeg"
    first: dict[Path, Path] = {}
    for path in sorted(files, key=lambda path: order.get(recording_format(path), len(order))):
        if modality(path) == kind and entities(path).get("split", "1").lstrip("0") == "1":
            first.setdefault(path.with_name(path.name[: -len(recording_format(path))]), path)
    return [path for path in files if path in first.values()]


@read_once
def find_sessions(root: Path | str, subjects: Sequence[str] = (), task: str | None = None) -> list[Session]:
    """Return the sessions of all or some subjects in natural order, for one task or for all that have events."""
    root = Path(root).expanduser()
    if not root.is_dir():
        raise InputError(f"{root} is not a BIDS folder." if root.exists() else f"there is no folder {root}.")
    people = _within([str(root)], "sub-")
    names = _within(_within([*people, *_within(people, "ses-")]), "sub-")
    files = [Path(name) for name in names if name.lower().endswith(_EVENT_ENDINGS) or _RECORDING.match(basename(name))]  # noqa: PTH119
    if not files:
        raise InputError(
            f"{root} holds no BIDS data. Sought: *_events.tsv, *_beh.tsv and recordings (*_ieeg.*, *_eeg.*) in "
            "sub-*/[ses-*/]ieeg, beh, eeg and their like. Give the folder that holds the sub-* folders."
        )
    tasks = {path: entities(path).get("task", "") for path in files}
    if task is not None and task not in tasks.values():
        raise unknown_name("task", task, sorted(set(tasks.values())))
    with_events = {name for path, name in tasks.items() if path.name.lower().endswith(_EVENT_ENDINGS)}
    chosen = {task} if task is not None else with_events or set(tasks.values())

    visits: dict[tuple[str, str, str], list[Path]] = {}
    for path in sorted(files, key=lambda path: (path.parent.name != "ieeg", path.parent.name != "beh", str(path))):
        if tasks[path] in chosen:
            parts = entities(path)
            visits.setdefault((parts["sub"], parts.get("ses", ""), tasks[path]), []).append(path)
    wanted = choose_subjects(subjects, [subject for subject, _, _ in visits])
    sessions = [
        session
        for subject, visit, name in sorted(visits, key=lambda key: list(map(natural_key, key)))
        if subject in wanted
        for session in _paired(root, subject, name, visits[subject, visit, name])
    ]
    uses = Counter((own.subject, own.label) for own in sessions)
    return [
        replace(own, label=f"{own.label}_task-{own.task}".lstrip("_")) if uses[own.subject, own.label] > 1 else own
        for own in sessions
    ]


def _within(folders: Sequence[str], start: str = "") -> list[str]:
    """Return the paths in `folders` whose names have this start, as text, since a Path is slow to make."""
    found = []
    for folder in folders:
        with suppress(NotADirectoryError, FileNotFoundError, PermissionError):
            found += [f"{folder}{os.sep}{name}" for name in os.listdir(folder) if name.startswith(start)]  # noqa: PTH208
    return found


def _paired(root: Path, subject: str, task: str, files: Sequence[Path]) -> list[Session]:
    """Return a session for each events file of one visit, with the recordings whose names have all its entities."""
    parts = {path: _identity(path.name) for path in files}
    recordings = _recordings(files)
    folders = {path.parent for path in recordings}
    tables: list[Path] = []
    # Events beside the recordings come first, then those in ieeg, and stand for their copies in beh and elsewhere.
    for path in sorted(files, key=lambda path: path.parent not in folders):
        if not modality(path) and not any(
            parts[path] == parts[other]
            or (path.parent != other.parent and (parts[path] < parts[other] or parts[other] < parts[path]))
            for other in tables
        ):
            tables.append(path)

    several_runs = len({entities(path).get("run") for path in recordings}) > 1
    own: dict[Path, list[Path]] = {table: [] for table in tables}
    for path in recordings:
        run = dict(parts[path]).get("run") if several_runs else None
        applying = [t for t in tables if parts[t] <= parts[path] and (not run or ("run", run) in parts[t])]
        own.setdefault(max(applying, key=lambda table: len(parts[table]), default=path), []).append(path)

    def visit(path: Path) -> str:
        named = entities(path)
        return "_".join(filter(None, [named.get("ses"), f"run-{named['run']}" if "run" in named else ""]))

    def label(path: Path) -> str:
        if sum(visit(other) == visit(path) for other in own) == 1:
            return visit(path)
        rest = [f"{key}-{value}" for key, value in entities(path).items() if key not in ("sub", "ses", "task", "run")]
        return "_".join(filter(None, [visit(path), *rest]))

    def rank(path: Path) -> tuple[object, ...]:
        # Of two copies of the same events the first is kept, so it should be the one whose signal is here.
        samples = [file.with_suffix(".eeg") if file.suffix.lower() == ".vhdr" else file for file in own[path]]
        absent = not any(file.exists() and file.stat().st_size for file in samples)
        return natural_key(visit(path)), absent, natural_key(label(path))

    return [
        Session(root, subject, task, label(path), path if path in tables else None, tuple(own[path]))
        for path in sorted(own, key=rank)
    ]


@lru_cache(10_000)
def _identity(name: str) -> frozenset[tuple[str, str]]:
    """Return a name's entities as they are compared: run-01 is run-1, and a space makes no difference."""
    return frozenset(
        (key, value.lstrip("0") or "0" if key == "run" else value) for key, value in _parts(name) if key != "space"
    )


def choose_subjects(wanted: Sequence[str], present: Sequence[str]) -> KeysView[str]:
    """Return the subjects asked for, with or without "sub-", or all if none was. They keep their order."""
    chosen = dict.fromkeys(subject.removeprefix("sub-") for subject in wanted)
    for subject in sorted(chosen.keys() - set(present)):
        raise unknown_name("subject", subject, sorted(set(present)))
    return (chosen or dict.fromkeys(present)).keys()


def companions(root: Path, path: Path, ending: str | tuple[str, ...]) -> list[Path]:
    """Return the files ending in `ending` that describe `path` under BIDS inheritance, the most specific last."""
    own, folder, found = _identity(path.name), str(path), list[Path]()
    for _ in range(len(path.parts) - len(root.parts)):
        names = _names_in(folder := dirname(folder))  # noqa: PTH120
        found[:0] = [Path(folder, name) for name in names if name.endswith(ending) and _identity(name) <= own]
    return found


@read_once
def _names_in(folder: str) -> list[str]:
    """Return the visible names that may describe other files, the most specific last."""
    names = [name for name in os.listdir(folder or ".") if name[0] != "." and "." in name]  # noqa: PTH208
    return sorted(names, key=lambda name: (len(_parts(name)), name))


def read_json(*paths: Path) -> dict[str, Any]:
    """Return the fields of some JSON files, later ones winning."""
    fields: dict[str, Any] = {}
    for path in paths:
        raw = read_bytes(path, _MAX_JSON_BYTES)
        try:
            content = json.loads(raw)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON: {error}.") from None
        if not isinstance(content, dict):
            raise InputError(f"{path} should hold a JSON object, with names and values.")
        fields |= content
    return fields
