"""Reading a folder with a file for each person or session, or with responses and their key."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.bids import choose_subjects, natural_key
from episodica.errors import InputError
from episodica.recall.advice import advice
from episodica.recall.exclusions import Exclusion
from episodica.recall.headers import Reading, UnsettledError, find_header
from episodica.recall.layouts import DESCRIPTIONS, read_file
from episodica.recall.scoring import LIST_KEY
from episodica.recall.settings import ReadingSettings
from episodica.runs.folder import RECORD, written_files
from episodica.tables import TABLE_SUFFIXES
from episodica.tables.formats import holds_arrays
from episodica.typed import fold_label

MAX_FILES = 50_000
_SUFFIXES = (*TABLE_SUFFIXES, ".json", ".dat", ".mat", ".h5", ".hdf5")


def data_files(folder: Path) -> list[Path]:
    """Return the files in a folder and below it that may hold data. What Episodica wrote there is no data."""
    found: list[Path] = []
    written: set[Path] = set()
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "__MACOSX"]
        written |= {Path(parent, name) for name in [*written_files(Path(parent))[1], RECORD]}
        names = [name for name in names if name.lower().removesuffix(".gz").endswith(_SUFFIXES)]
        found += {Path(parent, name) for name in names if not name.startswith((".", "~$"))} - written
        if len(found) > MAX_FILES:
            raise InputError(f"{folder} holds more than the limit of {MAX_FILES:,} tables. Is it the right folder?")
    return sorted(found, key=natural_key)


def find_key(files: list[Path], settings: ReadingSettings) -> Path | None:
    """Return the one file that has study lists and no responses, if another has responses and no study lists."""
    if settings.key or settings.layout not in (None, "responses", "cued"):
        return settings.key
    keys, answers = [], 0
    for path in files:
        with suppress(InputError):
            known = find_header(path, settings.columns_of("data")).known if not holds_arrays(path) else {}
            has = {name for name, header in known.items() if name not in settings.columns}
            studied = has & {"item", "target"}
            if studied and not has & {"response", "output_position", "trial_type"}:
                keys.append(path)
            elif "response" in known and not studied:
                answers += 1
            elif studied and not answers and not settings.columns:
                return None
    return keys[0] if len(keys) == 1 and answers else None


def read_folder(folder: Path, reading: Reading) -> tuple[pd.DataFrame, str, list[Path]]:
    """Return the events, their layout and the files read. A file that cannot be read is counted as an exclusion."""
    files = data_files(folder)
    key = find_key(files, reading.settings)
    settings = reading.settings.replace(key=key, subjects=())
    files = [path for path in files if key is None or path.resolve() != key.resolve()]
    stems = Counter(path.with_suffix("").name for path in files)
    read: dict[Path, tuple[pd.DataFrame, str, Reading]] = {}
    failed: dict[Path, InputError] = {}
    for path in files:
        name = path.with_suffix("").name
        own = Reading(path, settings, name if stems[name] == 1 else path.relative_to(folder).with_suffix("").as_posix())
        try:
            read[path] = (*read_file(own), own)
        except InputError as error:
            failed[path] = error
    if not read:
        likeliest = max(
            failed, key=lambda path: (isinstance(failed[path], UnsettledError), path.stat().st_size), default=None
        )
        cause = f" {failed[likeliest]}" if likeliest else ""
        if likeliest and isinstance(failed[likeliest], UnsettledError):
            cause += f"\n{advice(likeliest)}"
        raise InputError(f"{folder} holds no file of recall that can be read.{cause}".strip())
    kinds = {(layout, holds_arrays(path)): path.name for path, (_, layout, _) in reversed(read.items())}
    if len(kinds) > 1:
        found = " and ".join(f"{name} ({DESCRIPTIONS[layout]})" for (layout, _), name in sorted(kinds.items()))
        raise InputError(
            f"{folder} holds data of several kinds, such as {found}. Give one file, or a folder of one kind."
        )

    events = _joined(read, reading)
    for path, problem in failed.items():
        reason = " ".join(str(problem).partition("\n")[0].replace(str(path), "it").split())
        reading.exclusions.append(Exclusion(path.relative_to(folder).as_posix(), "", "file", 1, reason))
    wanted = choose_subjects(reading.settings.subjects, events["subject"].unique())
    if reading.settings.subjects:
        reading.exclusions[:] = [own for own in reading.exclusions if own.subject in wanted or own.what == "file"]
    return events[events["subject"].isin(wanted)], next(iter(kinds))[0], [*files, *filter(None, [key])]


def _joined(read: dict[Path, tuple[pd.DataFrame, str, Reading]], reading: Reading) -> pd.DataFrame:
    """Join the files. Copies are left out, and one person's files that share list numbers become sessions."""
    parts, seen, spelling = {}, dict[int, Path](), dict[str, str]()
    for path, (events, _, own) in read.items():
        content = events[[*LIST_KEY, "trial_type", "position", "item"]].astype("str")
        first = seen.setdefault(int(pd.util.hash_pandas_object(content, index=False).sum()), path)
        if first != path:
            reading.exclusions.append(Exclusion(path.name, "", "file", 1, f"a copy of {first.name}"))
            continue
        names = {name: spelling.setdefault(fold_label(name), name) for name in events["subject"].unique()}
        parts[path.name] = events.assign(subject=events["subject"].map(names))
        reading.exclusions += own.exclusions
        reading.notes += own.notes
    events = pd.concat(parts.values(), ignore_index=True)
    file = pd.Series(np.repeat(list(parts), [len(part) for part in parts.values()]), dtype="str")
    clash = (
        (file.groupby([events[name] for name in LIST_KEY]).transform("nunique") > 1)
        .groupby(events["subject"])
        .transform("any")
    )
    if clash.any():
        some = ", ".join(events["subject"][clash].unique()[:5])
        reading.notes.append(f"Each file of a person who has several is a session ({some}).")
        events["session"] = events["session"].mask(clash, (file + " " + events["session"]).str.strip())
    return events
