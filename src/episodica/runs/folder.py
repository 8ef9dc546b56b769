"""A result folder: one run at a time, one set of settings, and no change to a file that we did not write."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import chain, count, takewhile
from pathlib import Path
from typing import Any

from episodica.errors import InputError, RunError, require_format
from episodica.files import PARTIAL_SUFFIX, checksum, inside, read_bytes, write_atomically, writing
from episodica.runs import codec
from episodica.runs.provenance import STATE_FOLDER

FORMAT_VERSION = 1
RECORD = "run.json"
_RECORD_FIELDS = {"study": str, "settings": dict, "inputs": list, "status": str, "tables": dict, "files": dict}


def read_record(folder: Path) -> dict[str, Any]:
    """Return the folder's run.json, checked."""
    path = folder / RECORD
    unusable = InputError(f"{path} is damaged or was not written by Episodica. Choose another folder.")
    try:
        record = json.loads(read_bytes(path, 200_000_000))
    except InputError:
        raise
    except (ValueError, RecursionError):
        raise unusable from None
    if not isinstance(record, dict) or "format_version" not in record:
        raise unusable
    require_format(path, record["format_version"], FORMAT_VERSION)
    if not all(isinstance(({"files": {}} | record).get(name), kind) for name, kind in _RECORD_FIELDS.items()):
        raise unusable
    for entry in record["inputs"]:
        if not (
            isinstance(entry, dict) and {"path", "sha256"} <= set(entry) and set(map(type, entry.values())) == {str}
        ):
            raise unusable
    return record


def written_files(folder: Path) -> tuple[dict[str, Any], dict[str, set[str]]]:
    """Return the record of the run in `folder`, and each file that it wrote with the checksums that it had then.

    Both are empty for a folder that holds no results, even if a lab keeps a run.json of its own there.
    """
    record: dict[str, Any] = {}
    files: dict[str, set[str]] = {}
    if not any(os.access(f"{folder}/{name}", os.F_OK) for name in (RECORD, STATE_FOLDER)):
        return record, files
    with suppress(InputError):
        record = read_record(folder)
    with suppress(OSError):
        files = _read_ledger(folder)
    for name in record.get("tables", ()):
        files.setdefault(f"{name}.csv", set())
    for name, digest in record.get("files", {}).items():  # these stay when results are shared without the ledger
        files.setdefault(name, set()).add(str(digest))
    return record, files


def _read_ledger(folder: Path) -> dict[str, set[str]]:
    ledger: dict[str, set[str]] = {}
    with suppress(FileNotFoundError):
        for line in (folder / STATE_FOLDER / "written").read_text("utf-8", errors="replace").split("\n"):
            digest, _, name = line.partition(" ")
            if name:
                ledger.setdefault(name, set()).add(digest)
    return ledger


class Lock:
    """Makes a folder and holds it. One that another run holds is refused."""

    def __init__(self, path: Path) -> None:
        import filelock

        self._state = path / STATE_FOLDER
        self._lock = filelock.FileLock(self._state / "lock", timeout=0, thread_local=False)
        with writing(path):
            try:
                self._made = [folder for folder in (self._state, *self._state.parents) if not folder.exists()]
                self._state.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError, PermissionError) as error:
                raise InputError(f"cannot use {path} as a folder ({error.strerror}). Choose another --out.") from None
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise InputError(f"another run is using {path}. Wait for it, or choose another --out.") from None

    def release(self, *, undo: bool = False) -> None:
        """Let go. With `undo`, the hidden folder goes too if it was made for this lock, and then the empty ones."""
        self._lock.release()
        if undo and self._made:
            shutil.rmtree(self._state, ignore_errors=True)
            for folder in self._made[1:]:
                with suppress(OSError):
                    folder.rmdir()


class Folder:
    """The files of one run. The ledger lists the name and checksum of each file before it is written.

    `inputs` are the files that the run reads, which are never written or removed.
    """

    def __init__(self, path: Path, inputs: Collection[Path] = ()) -> None:
        self.path, self._inputs = path, inputs
        self._state = path / STATE_FOLDER
        self._tasks = self._state / "tasks"
        self._ledger: dict[str, set[str]] = {}
        self.written: dict[str, str] = {}  # the checksum of each file of this invocation
        self._added: list[Path] = []
        self._earlier: dict[str, Any] | None = None
        self._replaced = False
        self._counted, self._input_ids = 0, set[tuple[int, int]]()

    def open(self) -> dict[str, Any] | None:
        """Lock the folder, and return the record of the run that it holds, if any."""
        self._lock = Lock(self.path)
        try:
            if (self.path / RECORD).exists():  # without it, what the ledger lists may be another study's, or an input
                self._earlier = read_record(self.path)
                with writing(self.path):
                    self._ledger = _read_ledger(self.path)
                    self._remove_partial_files()
            self.check_free("report.html")
            return self._earlier
        except BaseException:
            self._lock.release(undo=True)
            raise

    def close(self) -> None:
        self._lock.release()

    def abandon(self, *, keep_tasks: bool) -> None:
        """Close the folder, and leave it as it was found."""
        with suppress(OSError, RunError):
            for path in reversed(self._added):
                if not (keep_tasks and path.is_relative_to(self._state)):
                    path.rmdir() if path.is_dir() else path.unlink(missing_ok=True)
            if self._earlier and not self._replaced and read_record(self.path) != self._earlier:
                self.save_record(self._earlier)
        self._lock.release(undo=not keep_tasks)

    def _save(self, path: Path, content: bytes | str, *, sync: bool) -> None:
        self._added += reversed(list(takewhile(lambda each: not each.exists(), chain([path], path.parents))))
        write_atomically(path, content, sync=sync)

    def _is_input(self, path: Path) -> bool:
        """Tell whether `path` is one of the inputs, under whichever name or link."""
        if not path.exists():
            return False
        if self._counted != len(self._inputs):  # nested runs add theirs
            self._counted = len(self._inputs)
            self._input_ids = {_file_id(other) for other in self._inputs if other.exists()}
        return _file_id(path) in self._input_ids

    def _remove_partial_files(self) -> None:
        for parent in {self.path, self._tasks, *((self.path / name).parent for name in self._ledger)}:
            if parent.resolve().is_relative_to(self.path.resolve()):
                for partial in parent.glob(f".*{PARTIAL_SUFFIX}"):  # left by a process that was killed
                    partial.unlink()

    def load_task(self, key: str) -> bytes | None:
        """Return the stored result for `key`, unless there is none or it is damaged."""
        try:
            stored = (self._tasks / key).read_bytes()
        except OSError:
            return None
        return stored if codec.is_intact(key, stored) else None

    def save_task(self, key: str, stored: bytes, seconds: float) -> None:
        # After a power cut the checksum exposes a half-written file, so only slow tasks are worth the disk's wait.
        self._save(self._tasks / key, stored, sync=seconds > 1)

    def save_record(self, record: Mapping[str, Any]) -> None:
        if not (self.path / RECORD).exists():
            with writing(self.path):
                (self._state / "written").unlink(missing_ok=True)
        text = json.dumps({"format_version": FORMAT_VERSION, **record}, indent=2) + "\n"
        self._save(self.path / RECORD, text, sync=True)

    def check_free(self, name: str, content: bytes | None = None) -> None:
        """Refuse `name` if another's file has it, unless that file is just what we would write."""
        path = inside(self.path, name)
        if self._is_input(path):
            raise InputError(f"{path} is an input, and a result has the same name. Choose another --out.")
        ours = path.is_file() and (name in self._ledger or checksum(path) == _digest(content))
        if path.exists() and not ours:
            raise InputError(
                f"{path} is in the way: Episodica did not write it, and leaves it alone. Move it and run the same "
                "command again, or choose another --out."
            )

    def write(self, name: str, content: bytes) -> Path:
        """Write one result file. An earlier one that has since been edited is kept under another name."""
        self.check_free(name, content)
        path, digest = inside(self.path, name), _digest(content)
        with writing(path):
            present = checksum(path) if path.exists() else None
            if present not in (None, digest, *self._ledger.get(name, ())):
                spare = (path.with_name(f"{path.stem}.edited-{number}{path.suffix}") for number in count(1))
                path.rename(next(other for other in spare if not other.exists()))
            if digest not in self._ledger.setdefault(name, set()):
                with (self._state / "written").open("a", encoding="utf-8", newline="") as ledger:
                    ledger.write(f"\n{digest} {name}")
                self._ledger[name].add(digest)
            if present != digest:
                self._replaced |= present is not None
                self._save(path, content, sync=False)
        self.written[name] = digest
        return path

    def remove_outdated(self) -> None:
        """Remove the unedited files of earlier invocations that this one did not write again."""
        for name in self._ledger.keys() - self.written.keys():
            with suppress(InputError, OSError):
                if checksum(path := inside(self.path, name)) in self._ledger[name] and not self._is_input(path):
                    path.unlink()


def _file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
