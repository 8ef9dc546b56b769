"""The one downloader: it resumes, checks what arrives, and writes only inside its folder.

pooch cannot do this. It starts a broken download from the first byte, though one recording may be gigabytes; it knows
no git blob ids; and it overwrites a file that the user has edited.
"""

import hashlib
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from episodica.errors import InputError, RunError
from episodica.files import checksum, inside, writing
from episodica.runs.folder import Lock
from episodica.runs.progress import progress
from episodica.runs.provenance import STATE_FOLDER

ATTEMPTS = 4
RETRY_SECONDS = 1.0
TIMEOUT_SECONDS = 60
MAX_LISTING_BYTES = 100_000_000
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Download:
    """One file. `name` is its path inside the folder, with slashes, and `checksum` is like "md5:9f86" or "git:e69d"."""

    url: str
    name: str
    checksum: str | None = None
    size: int | None = None


@dataclass(frozen=True)
class Downloaded:
    """The files, in the order asked for, and how many of them were fetched now or were there already."""

    paths: list[Path]
    fetched: int
    reused: int


def download(files: Iterable[Download], folder: Path | str) -> Downloaded:
    """Bring `files` into `folder`. A finished file is not fetched again, and a broken one goes on where it stopped."""
    import requests

    files, folder = list(files), Path(folder).expanduser()
    paths = [inside(folder, file.name) for file in files]
    with ExitStack() as held, requests.Session() as session:
        lock = Lock(folder)
        held.push(lambda _, error, __: lock.release(undo=isinstance(error, InputError)))
        wanted = [(file, path) for file, path in zip(files, paths, strict=True) if not _is_there(file, path)]
        total = sum(file.size or 0 for file, _ in wanted) if all(file.size for file, _ in wanted) else None
        with progress("download", total, in_bytes=True) as advance:
            for file, path in wanted:
                source = hashlib.sha256(repr((file.name, file.checksum or file.url, file.size)).encode()).hexdigest()
                partial = folder / STATE_FOLDER / f"{source[:32]}.download"
                with writing(path):
                    _retrying(file.url, _fetch, session, file, partial, advance)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    partial.replace(path)
    return Downloaded(paths, len(wanted), len(files) - len(wanted))


def read_url(url: str, *, json: Any = None) -> bytes:
    """Return a small document, such as a listing of files. With `json`, that is posted."""
    import requests

    def read() -> bytes:
        with requests.request("POST" if json else "GET", url, json=json, stream=True, timeout=TIMEOUT_SECONDS) as reply:
            reply.raise_for_status()
            content = bytearray()
            for chunk in reply.iter_content(_CHUNK):
                content += chunk
                if len(content) > MAX_LISTING_BYTES:
                    raise RunError(f"{url} sent more than {MAX_LISTING_BYTES // 10**6} MB, which is no listing.")
            return bytes(content)

    return bytes(_retrying(url, read))


class _Corrupt(Exception):
    pass


def _retrying(url: str, action: Callable[..., Any], *arguments: Any) -> Any:
    import requests

    for attempt in range(1, ATTEMPTS + 1):
        try:
            return action(*arguments)
        except (requests.RequestException, _Corrupt) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            if attempt == ATTEMPTS or (status and status < 500 and status not in (408, 429)):
                cause = f"the server answered {status}" if status else "the connection failed"
                raise RunError(
                    f"cannot download {url}: {error if isinstance(error, _Corrupt) else cause}. What has arrived is "
                    "kept: run the same command again to go on."
                ) from None
            time.sleep(RETRY_SECONDS * attempt)


def _fetch(session: Any, file: Download, partial: Path, advance: Callable[[float], None]) -> None:
    # Without a checksum, nothing would expose the halves of two versions of a file.
    have = partial.stat().st_size if partial.exists() and file.checksum else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with session.get(file.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
        if not (have and reply.status_code == 416):  # 416: nothing is left to send
            reply.raise_for_status()
            with partial.open("ab" if have and reply.status_code == 206 else "wb") as target:
                for chunk in reply.iter_content(_CHUNK):
                    target.write(chunk)
                    advance(len(chunk))
                    if file.size is not None and target.tell() > file.size:
                        break
    if not _matches(file, partial):
        partial.unlink()
        raise _Corrupt("what arrived does not match the published size or checksum")


def _matches(file: Download, path: Path) -> bool:
    if file.size is not None and path.stat().st_size != file.size:
        return False
    algorithm, _, expected = (file.checksum or "").rpartition(":")
    if algorithm == "git":  # a blob's id, which is all that a repository's listing gives
        header = b"blob %d\0" % path.stat().st_size
        with path.open("rb") as blob:
            return hashlib.file_digest(blob, lambda: hashlib.sha1(header)).hexdigest() == expected.lower()
    return not expected or checksum(path, algorithm or "sha256") == expected.lower()


def _is_there(file: Download, path: Path) -> bool:
    if path.exists() and not (path.is_file() and _matches(file, path)):
        raise InputError(f"{path} differs from the published file, and is left alone. Move it, and fetch again.")
    return path.exists()
