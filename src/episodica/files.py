"""Reading and writing whole files: bounded reads, atomic writes, and names that stay inside their folder."""

import hashlib
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from episodica.errors import InputError, RunError

DEFAULT_OUT = "results/STUDY-KEY"  # a folder named after the study and its settings
PARTIAL_SUFFIX = ".episodica-partial"
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_P = ParamSpec("_P")
_T = TypeVar("_T")
_read: ContextVar[dict[object, Any]] = ContextVar("read")


def read_once(read: Callable[_P, _T]) -> Callable[_P, _T]:
    """Mark a function that only reads files. Until the outermost such call returns, like calls share their result."""

    @wraps(read)
    def shared(*arguments: _P.args, **options: _P.kwargs) -> _T:
        if (known := _read.get(None)) is None:
            outermost = _read.set({})
            try:
                return read(*arguments, **options)
            finally:
                _read.reset(outermost)
        if (key := (read, repr((arguments, options)))) not in known:
            known[key] = read(*arguments, **options)
        return known[key]

    return shared


def read_bytes(path: Path | str, max_bytes: int) -> bytes:
    """Return a user's file. One that is larger than `max_bytes` is refused before it is read."""
    path = Path(path).expanduser()
    try:
        if not path.is_file():
            if path.is_dir():
                raise InputError(f"{path} is a folder, but a file is needed here.")
            raise InputError(f"{path} is not a file." if path.exists() else f"there is no file {path}.")
        size = path.stat().st_size
        if size > max_bytes:
            raise InputError(f"{path} holds {size / 1e6:,.1f} MB, and the limit is {max_bytes / 1e6:,.0f} MB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None


def decode_text(raw: bytes) -> str:
    """Return the text of a file in UTF-8, in UTF-16 with a byte-order mark, or in Windows-1252."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def checksum(path: Path | str, algorithm: str = "sha256") -> str:
    """Return a file's digest in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Turn the system's refusal to write `path`, such as a full disk, into a message."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"cannot write {path}: {error.strerror or error}. Finished work is kept: put that right, "
            "then run the same command again."
        ) from None


def write_atomically(path: Path | str, content: bytes | str, *, sync: bool = True) -> None:
    """Write a file so that it is whole or not there, whenever the process dies. Text is written as UTF-8."""
    path = Path(path).expanduser()
    partial = path.with_name(f".{secrets.token_hex(6)}{PARTIAL_SUFFIX}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                file.write(content.encode(errors="replace") if isinstance(content, str) else content)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def inside(folder: Path | str, name: str) -> Path:
    """Return `folder / name` for a name that came from a file or a server, refusing one that would lead elsewhere."""
    parts = name.split("/")
    plain = all(
        part.strip(". ") and not re.search(r"[\\:\x00-\x1f]", part) and not _WINDOWS_DEVICE.fullmatch(part)
        for part in parts
    )
    path = Path(folder, *parts)
    if not plain or not path.resolve().is_relative_to(Path(folder).resolve()):
        raise InputError(f"the name {name!r} does not lead to a file inside {folder}, so nothing was written to it.")
    return path
