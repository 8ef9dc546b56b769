"""Choosing and downloading patients of OpenNeuro ds004809."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from episodica.bids import choose_subjects, modality
from episodica.errors import InputError, RunError
from episodica.files import inside
from episodica.runs.download import Download, Downloaded, download, read_url

API = "https://openneuro.org/crn/graphql"
DATASET, VERSION = "ds004809", "2.2.0"
CREDIT = f"Herrema and Kahana, doi:10.18112/openneuro.{DATASET}.v{VERSION} (CC0)"

_FILES = "files(recursive: true) { id filename size directory urls }"
_QUERY = f'{{ snapshot(datasetId: "{DATASET}", tag: "{VERSION}") {{ {_FILES} }} }}'
# A large file's id is its git-annex key, which holds its checksum. A small file's is its git blob id.
_ANNEX_KEY = re.compile(r"(SHA256|SHA1|MD5)E?-s\d+--([0-9a-f]+)")


def list_files(api: str = API) -> list[Download]:
    """Return the release's files, without a monopolar recording where the session has a bipolar one."""
    reply = read_url(api, json={"query": _QUERY})
    try:
        listing = json.loads(reply)
        if listing.get("errors"):
            raise RunError(f"{api} refused the request for {DATASET}: {listing['errors'][0]['message']}")
        files = [_download(entry) for entry in listing["data"]["snapshot"]["files"] if not entry["directory"]]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise RunError(f"{api} did not answer with a list of files and their checksums. Try again later.") from None
    names = {file.name for file in files}
    spare = {name.replace("_acq-bipolar", "_acq-monopolar") for name in names if "_acq-bipolar" in name}
    return [file for file in files if not (file.name in spare and modality(Path(file.name)))]


def patient_sizes(files: Sequence[Download]) -> dict[str, int]:
    """Return the bytes that each patient takes."""
    sizes: Counter[str] = Counter()
    for file in files:
        sizes[_patient(file)] += file.size or 0
    return {patient: size for patient, size in sorted(sizes.items()) if patient}


def choose_files(files: Sequence[Download], subjects: Sequence[str], *, signal: bool = True) -> list[Download]:
    """Return the files of some patients (or of ["all"]) and those that they share, with or without recordings."""
    wanted = choose_subjects([] if list(subjects) == ["all"] else subjects, list(patient_sizes(files))) | {""}
    chosen = (file for file in files if _patient(file) in wanted and not file.name.startswith("."))
    return sorted((file for file in chosen if signal or not modality(Path(file.name))), key=lambda file: file.size or 0)


def fetch_files(files: Sequence[Download], folder: Path | str) -> Downloaded:
    """Download and verify `files`, after checking that the disk has room for those that are not there yet."""
    folder = Path(folder).expanduser().resolve()
    needed = sum(file.size or 0 for file in files if not inside(folder, file.name).exists())
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if needed > free:
        raise InputError(
            f"this needs {format_size(needed)}, and {folder} has {format_size(free)} free. Choose fewer patients."
        )
    return download(files, folder)


def format_size(size: float) -> str:
    """Return a number of bytes in MB or GB."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def _download(entry: dict[str, Any]) -> Download:
    if key := _ANNEX_KEY.match(entry["id"]):
        checksum = f"{key[1].lower()}:{key[2]}"
    elif re.fullmatch(r"[0-9a-f]{40}", entry["id"]):
        checksum = f"git:{entry['id']}"
    else:
        raise ValueError(entry["id"])
    return Download(str(entry["urls"][0]), str(entry["filename"]), checksum, int(entry["size"]))


def _patient(file: Download) -> str:
    folder, slash, _ = file.name.partition("/")
    return folder.removeprefix("sub-") if slash and folder.startswith("sub-") else ""
