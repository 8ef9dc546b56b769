"""A result folder: one run at a time, one set of settings, and no change to a file that we did not write."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from episodica.errors import InputError, require_format
from episodica.files import PARTIAL_SUFFIX, checksum, inside, read_bytes, write_atomically, writing
from episodica.runs import codec
from episodica.runs.provenance import STATE_FOLDER

FORMAT_VERSION = 1
RECORD = "run.json"
_RECORD_FIELDS = {"study": str, "settings": dict, "inputs": list, "status": str, "tables": dict}


def read_record(folder: Path) -> dict[str, Any]:
    """Return the folder's run.json, checked."""
    path = folder / RECORD
    unusable = InputError(f"{path} is damaged or was not written by Episodica. Remove it, or choose another folder.")
    try:
        record = json.loads(read_bytes(path, 200_000_000))
    except InputError:
        raise
    except (ValueError, RecursionError):
        raise unusable from None
    if not isinstance(record, dict) or "format_version" not in record:
        raise unusable
    require_format(path, record["format_version"], FORMAT_VERSION)
    if not all(isinstance(record.get(name), kind) for name, kind in _RECORD_FIELDS.items()):
        raise unusable
    for entry in record["inputs"]:
        if not (
            isinstance(entry, dict) and {"path", "sha256"} <= set(entry) and set(map(type, entry.values())) == {str}
        ):
            raise unusable
    return record


def lock_folder(path: Path) -> Any:
    """Make the folder, and return its lock, which is held. One that another run holds is refused."""
    import filelock

    lock = filelock.FileLock(path / STATE_FOLDER / "lock", timeout=0, thread_local=False)
    with writing(path):
        try:
            (path / STATE_FOLDER).mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"cannot use {path} as a folder ({error.strerror}). Choose another --out.") from None
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another run is using {path}. Wait for it, or choose another --out.") from None
    return lock


class Folder:
    """The files of one run. The ledger lists the name and checksum of each file before it is written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._state = path / STATE_FOLDER
        self._ledger: dict[str, set[str]] = {}
        self._written: set[str] = set()

    def open(self) -> dict[str, Any] | None:
        """Lock the folder, and return the record of the run that it holds, if any."""
        self._lock = lock_folder(self.path)
        try:
            with writing(self.path):
                self._read_ledger()
            self.check_free("report.html")
            return read_record(self.path) if (self.path / RECORD).exists() else None
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._lock.release()

    def _read_ledger(self) -> None:
        with suppress(FileNotFoundError):
            for line in (self._state / "written").read_text("utf-8", errors="replace").split("\n"):
                digest, _, name = line.partition(" ")
                if name:
                    self._ledger.setdefault(name, set()).add(digest)
        for parent in {self.path, self._state / "tasks", *((self.path / name).parent for name in self._ledger)}:
            if parent.resolve().is_relative_to(self.path.resolve()):
                for partial in parent.glob(f".*{PARTIAL_SUFFIX}"):  # left by a process that was killed
                    partial.unlink()

    def load_task(self, key: str) -> bytes | None:
        """Return the stored result for `key`, unless there is none or it is damaged."""
        try:
            stored = (self._state / "tasks" / key).read_bytes()
        except OSError:
            return None
        return stored if codec.is_intact(key, stored) else None

    def save_task(self, key: str, stored: bytes, seconds: float) -> None:
        # After a power cut the checksum exposes a half-written file, so only slow tasks are worth the disk's wait.
        write_atomically(self._state / "tasks" / key, stored, sync=seconds > 1)

    def save_record(self, record: Mapping[str, Any]) -> None:
        write_atomically(self.path / RECORD, json.dumps({"format_version": FORMAT_VERSION, **record}, indent=2) + "\n")

    def check_free(self, name: str, content: bytes | None = None) -> None:
        """Refuse `name` if another's file has it, unless that file is just what we would write."""
        path = inside(self.path, name)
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
                write_atomically(path, content, sync=False)
        self._written.add(name)
        return path

    def remove_outdated(self) -> None:
        """Remove the unedited files of earlier invocations that this one did not write again."""
        for name in self._ledger.keys() - self._written:
            with suppress(InputError, OSError):
                if checksum(path := inside(self.path, name)) in self._ledger[name]:
                    path.unlink()


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
