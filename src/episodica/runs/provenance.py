"""What a result depends on: code, input files and values, each as a digest."""

import dataclasses
import hashlib
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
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

_PACKAGE = Path(__file__).parents[1]
_PRESENTATION = ("cli", "report")  # nothing in these changes a task's result
STATE_FOLDER = ".episodica"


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


def describe_inputs(inputs: Iterable[Path | str | pd.DataFrame]) -> list[dict[str, str]]:
    """Return the path and checksum of each input file. A folder stands for its files, but for results within it."""
    found: list[Path | pd.DataFrame] = []
    for given in inputs:
        if isinstance(given, pd.DataFrame):
            found.append(given)
        else:
            found.extend(_files_in(Path(given)) if Path(given).is_dir() else [Path(given)])
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(_describe_input, found))


def _files_in(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [f for f in folders if not f.startswith(".") and not Path(parent, f, STATE_FOLDER).exists()]
        ours = ("run.json", "report.html") if Path(parent, STATE_FOLDER).exists() else ()
        found += [Path(parent, name) for name in names if not name.startswith(".") and name not in ours]
    return sorted(path for path in found if path.is_file())


def _describe_input(given: Path | pd.DataFrame) -> dict[str, str]:
    if isinstance(given, pd.DataFrame):
        return {"path": "(table)", "sha256": fingerprint(given)}
    if not given.is_file():
        raise InputError(f"there is no file or folder {given}.")
    try:
        return {"path": str(given), "sha256": checksum(given)}
    except OSError as error:
        raise InputError(f"cannot read {given}: {error.strerror}.") from None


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
        return [str(value.dtype), value.to_numpy()]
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
