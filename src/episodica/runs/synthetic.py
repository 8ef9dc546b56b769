"""Which data no person gave. That is known from where they came from, and never guessed from what they hold."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from episodica.runs.fingerprints import fingerprint
from episodica.runs.folder import written_files
from episodica.runs.provenance import TABLE

# The first release's run.json has no field `synthetic`.
_FIRST_MAKERS = ("synth_associates", "synth_recall", "synth_ieeg", "simulate_associates", "simulate_recall")
_RETURNED_TABLES: set[str] = set()  # by content, since a table's `attrs` would outlast any edit


def is_synthetic(record: Mapping[str, Any]) -> bool:
    """Tell whether the output of the run in `record` is synthetic."""
    return record.get("synthetic", record.get("study") in _FIRST_MAKERS) is True


def remember(tables: Iterable[pd.DataFrame]) -> None:
    """Know these tables for synthetic, if a later run of this process is given one as it is."""
    _RETURNED_TABLES.update(map(fingerprint, tables))


def synthetic_among(inputs: Iterable[Mapping[str, str]]) -> list[str]:
    """Return the paths of the described `inputs` that are a synthetic run's unedited files or tables."""

    @cache
    def made_in(folder: Path) -> set[tuple[Path, str]]:
        record, files = written_files(folder)
        own = {(folder / name, digest) for name in files if is_synthetic(record) for digest in files[name]}
        return own | made_in(folder.parent) if folder.name else own

    def is_made(name: str, digest: str) -> bool:
        if name == TABLE:
            return digest in _RETURNED_TABLES
        path = Path(name).resolve()
        return (path, digest) in made_in(path.parent)

    return [entry["path"] for entry in inputs if is_made(entry["path"], entry["sha256"])]


def synthetic_note(record: Mapping[str, Any]) -> str:
    """Return what the summary and the page of a run say about its synthetic data, if it has any."""
    if is_synthetic(record):
        if len(record.get("synthetic_inputs", ())) < len(record.get("inputs", ())):
            return "The data that this run made are synthetic or simulated."  # what it read may be people's
        return "These data are synthetic or simulated. No person took part."
    if not (made := record.get("synthetic_inputs")):
        return ""
    names = ", ".join(made[:3]) + ", …" * (len(made) > 3)
    return f"Part of the input is synthetic or simulated ({len(made)} of {len(record['inputs'])}): {names}."
