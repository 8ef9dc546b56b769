"""What a result depends on: code, input files and values, each as a digest."""

import dataclasses
import hashlib
import inspect
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from episodica.errors import InputError
from episodica.files import checksum
from episodica.settings import flatten

_PACKAGE = Path(__file__).parents[1]
_PRESENTATION = ("cli", "report")  # nothing in these changes a task's result
STATE_FOLDER = ".episodica"
LARGE_BYTES = 16_000_000


@cache
def library_versions() -> dict[str, str]:
    """Return the versions of Episodica and of the libraries that do its arithmetic."""
    return {name: version(name) for name in ("episodica", "numpy", "scipy", "numba", "pandas")}


@cache
def code_version() -> str:
    """Return a digest of the package's source. EPISODICA_CODE_VERSION stands in for it while the source is edited."""
    if pinned := os.environ.get("EPISODICA_CODE_VERSION"):
        return pinned
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(_PACKAGE).as_posix() for path in _PACKAGE.rglob("*.py")):
        if not name.startswith(_PRESENTATION):
            with suppress(FileNotFoundError):
                digest.update(name.encode() + (_PACKAGE / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def describe_inputs(
    inputs: Iterable[Path | str | pd.DataFrame],
    known: dict[Path, dict[str, str]],
    earlier: Iterable[Mapping[str, str]] = (),
) -> list[dict[str, str]]:
    """Return the path and checksum of each input file, and add them to those `known` already.

    A folder stands for its files, but for any results within it. A large file is not read again if an `earlier` run
    described it, and the file system has recorded no change to it since.
    """
    found: list[Path | pd.DataFrame] = []
    for given in inputs:
        if isinstance(given, pd.DataFrame):
            found.append(given)
        else:
            path = Path(given).expanduser()
            found.extend(_files_in(path) if path.is_dir() else [path])
    stamped = {(entry["path"], entry["stamp"]): entry["sha256"] for entry in earlier if "stamp" in entry}
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(partial(_describe_input, known, stamped), found))


def _files_in(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [f for f in folders if not f.startswith(".") and not Path(parent, f, STATE_FOLDER).exists()]
        ours = ("run.json", "report.html") if Path(parent, STATE_FOLDER).exists() else ()
        found += [Path(parent, name) for name in names if not name.startswith(".") and name not in ours]
    return sorted(path for path in found if path.is_file())


def _describe_input(
    known: dict[Path, dict[str, str]], stamped: Mapping[tuple[str, str], str], given: Path | pd.DataFrame
) -> dict[str, str]:
    if isinstance(given, pd.DataFrame):
        return {"path": "(table)", "sha256": fingerprint(given)}
    if not given.is_file():
        raise InputError(f"there is no file or folder {given}.")
    try:
        if given not in known:
            status = given.stat()
            stamp = f"{status.st_size}:{status.st_ino}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            entry = {"path": str(given), "sha256": stamped.get((str(given), stamp)) or checksum(given)}
            known[given] = entry | {"stamp": stamp} if status.st_size >= LARGE_BYTES else entry
        return known[given]
    except OSError as error:
        raise InputError(f"cannot read {given}: {error.strerror}.") from None


@dataclasses.dataclass(frozen=True)
class Identity:
    """What makes two invocations the same run: the study, its input, and its settings but for those that may change."""

    study: str
    settings: dict[str, Any]
    inputs: list[dict[str, str]]
    extendable: Sequence[str]
    growing: Sequence[str]

    def digest(self) -> str:
        return fingerprint(json.dumps([self.study, self._fixed(self.settings), _contents(self.inputs)], sort_keys=True))

    def difference(self, record: Mapping[str, Any]) -> str | None:
        """Return in words how the run in `record` differs from this one, if it does."""
        if record["study"] != self.study:
            return f"another study ({record['study']})"
        there, here = self._fixed(record["settings"]), self._fixed(self.settings)
        changes = [
            f"{name} was {json.dumps(there.get(name))[:60]} and is now {json.dumps(here.get(name))[:60]}"
            for name in here | there
            if there.get(name) != here.get(name) and not self._has_grown(name, there.get(name), here.get(name))
        ]
        if changes:
            return f"other settings ({'; '.join(changes[:3])})"
        before = _contents(record["inputs"])
        if before == _contents(self.inputs):
            return None
        new = [entry["path"] for entry in self.inputs if entry["sha256"] not in before]
        return f"other input ({f'{new[0]} is new or has changed' if new else 'a file is no longer given'})"

    def _fixed(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in flatten(settings).items() if not _among(name, self.extendable)}

    def _has_grown(self, name: str, old: Any, new: Any) -> bool:
        lists = isinstance(old, list) and isinstance(new, list)
        return lists and _among(name, self.growing) and all(item in new for item in old)


def _among(name: str, groups: Sequence[str]) -> bool:
    return any(name == group or name.startswith(f"{group}.") for group in groups)


def _contents(inputs: Iterable[Mapping[str, str]]) -> list[str]:
    return sorted(str(entry["sha256"]) for entry in inputs)


def name_of(value: object) -> str:
    """Return what stands in run.json for a setting that is not data, such as a user's function."""
    return f"{getattr(value, '__name__', type(value).__name__)} ({fingerprint(value)[:12]})"


def fingerprint(value: object, stand_ins: Mapping[int, str] | None = None) -> str:
    """Return a digest that is the same for equal values in any process. `stand_ins` replace objects, by their id."""
    digest = hashlib.sha256()
    _feed(digest.update, value, stand_ins or {})
    return digest.hexdigest()


def _feed(update: Callable[[Any], None], value: Any, stand_ins: Mapping[int, str]) -> None:
    if id(value) in stand_ins:
        update(stand_ins[id(value)].encode())
    elif value is None or isinstance(value, str | int | float | np.generic | PurePath | range | slice):
        update(f"{value!r},".encode(errors="backslashreplace"))
    elif isinstance(value, np.ndarray) and value.dtype != object:
        update(f"{value.dtype}{value.shape}".encode())
        update(value.tobytes())
    elif isinstance(value, np.ndarray) and pd.api.types.infer_dtype(value.ravel()) == "string":
        update(repr(value.tolist()).encode(errors="backslashreplace"))
    elif (parts := _parts(value)) is not None:
        update(f"{type(value).__qualname__}(".encode())
        for part in parts:
            _feed(update, part, stand_ins)
        update(b")")
    else:
        update(_opaque(value))


def _parts(value: Any) -> Iterable[Any] | None:
    if isinstance(value, list | tuple | BaseModel):
        return value
    if isinstance(value, Mapping | pd.DataFrame):
        return [*value.items(), getattr(value, "index", None)]
    if isinstance(value, pd.Series | pd.Index):
        return [str(value.dtype), value.to_numpy(None if isinstance(value.dtype, np.dtype) else object)]
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return None


def _opaque(value: Any) -> bytes:
    """Return bytes that change when a function or another object does. They are hashed, never loaded."""
    import cloudpickle

    value = getattr(value, "py_func", value)  # Numba's wrapper has a random id
    source = b""
    if inspect.isfunction(value) and not value.__module__.startswith("episodica."):
        with suppress(OSError):  # a function from a module is pickled by name alone
            source = Path(value.__code__.co_filename).read_bytes() if value.__module__ != "__main__" else b""
    return bytes(cloudpickle.dumps(value)) + source
