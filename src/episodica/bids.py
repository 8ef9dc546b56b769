"""Finding files in a BIDS folder. Only names are read, so a clone whose recordings are dangling links will do."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from episodica.errors import InputError, unknown_name
from episodica.files import read_bytes

SIGNAL_ENDINGS = ("_ieeg.edf", "_ieeg.bdf", "_ieeg.vhdr")
_EVENT_ENDINGS = ("_events.tsv", "_beh.tsv")
_MAX_JSON_BYTES = 10_000_000


@dataclass(frozen=True)
class Session:
    """One sitting of one task, or one run of it where there are several."""

    root: Path
    subject: str
    label: str
    events: Path | None
    """The copy beside the recordings if there is one, since its `sample` column refers to them."""
    recordings: tuple[Path, ...]


def natural_key(label: object) -> tuple[list[str | tuple[int, str]], str]:
    """Return a sort key under which "2" comes before "10"."""
    parts = re.split(r"([0-9]+)", str(label))
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)], str(label)


def entities(path: Path) -> dict[str, str]:
    """Return the key-value parts of a file's name, as in {"sub": "01", "acq": "bipolar"}."""
    return dict(part.split("-", 1) for part in path.name.split("_")[:-1] if "-" in part)


def find_sessions(root: Path | str, subjects: Sequence[str] = (), task: str | None = None) -> list[Session]:
    """Return the sessions of all or some subjects, in natural order."""
    root = Path(root).expanduser()
    if not root.is_dir():
        raise InputError(f"{root} is not a BIDS folder." if root.exists() else f"there is no folder {root}.")
    files = [
        path
        for datatype in ("ieeg", "beh")
        for pattern in (f"sub-*/{datatype}/sub-*", f"sub-*/ses-*/{datatype}/sub-*")
        for path in sorted(root.glob(pattern))
        if path.name.endswith(SIGNAL_ENDINGS + _EVENT_ENDINGS)
    ]
    if not files:
        raise InputError(
            f"{root} holds no BIDS data. Sought: *_events.tsv, *_beh.tsv and *_ieeg.edf, .bdf or .vhdr in "
            "sub-*/[ses-*/]ieeg or beh. Give the folder that holds the sub-* folders."
        )
    named = [(entities(path), path) for path in files]
    tasks = sorted({parts.get("task", "") for parts, _ in named})
    if task is None and len(tasks) > 1:
        raise InputError(f"{root} holds several tasks: {', '.join(tasks)}. Choose one with --task.")
    if task is not None and task not in tasks:
        raise unknown_name("task", task, tasks)

    grouped: dict[tuple[str, str], list[Path]] = {}
    for parts, path in named:
        if task is None or parts.get("task") == task:
            label = "_".join(filter(None, [parts.get("ses"), f"run-{parts['run']}" if "run" in parts else ""]))
            grouped.setdefault((parts["sub"], label), []).append(path)
    wanted = choose_subjects(subjects, [subject for subject, _ in grouped])
    return [
        Session(
            root,
            *key,
            events=next((path for path in grouped[key] if path.name.endswith(_EVENT_ENDINGS)), None),
            recordings=tuple(path for path in grouped[key] if path.name.endswith(SIGNAL_ENDINGS)),
        )
        for key in sorted(grouped, key=lambda key: (natural_key(key[0]), natural_key(key[1])))
        if key[0] in wanted
    ]


def choose_subjects(wanted: Sequence[str], present: Sequence[str]) -> set[str]:
    """Return the subjects asked for, with or without "sub-", or all if none was."""
    chosen = {subject.removeprefix("sub-") for subject in wanted}
    for subject in sorted(chosen - set(present)):
        raise unknown_name("subject", subject, sorted(set(present)))
    return chosen or set(present)


def companions(root: Path, path: Path, ending: str) -> list[Path]:
    """Return the files ending in `ending` that describe `path` under BIDS inheritance, the most specific last."""
    own = entities(path)
    found = []
    for folder in reversed(path.relative_to(root).parents):
        applying = [
            candidate
            for candidate in sorted((root / folder).glob(f"*{ending}"))
            if not candidate.name.startswith(".")
            and all(own.get(key) == value for key, value in entities(candidate).items() if key != "space")
        ]
        found += sorted(applying, key=lambda candidate: len(entities(candidate)))
    return found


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
