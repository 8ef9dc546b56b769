"""What run.json says of an invocation, gathered as it goes."""

import time
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from episodica.compiled import processor
from episodica.runs.identity import Identity
from episodica.runs.provenance import code_version, library_versions
from episodica.runs.results import Failure


class Record:
    """What a run has read and done. That of a nested run counts for its `parent` too."""

    identity: Identity
    """Known once the run has named its inputs."""

    def __init__(self, parent: "Record | None", synthetic: bool) -> None:
        self._parent, self.synthetic = parent, synthetic
        self.synthetic_inputs: list[str] = []
        self.described: dict[Path, dict[str, str]] = parent.described if parent else {}
        self.readers: dict[Path, str] = parent.readers if parent else {}  # each file, and the study that reads it
        self.worker_processors: set[str] = parent.worker_processors if parent else set()
        self.reused = self.computed = 0
        self.failures: list[Failure] = []
        self._started, self._clock = datetime.now(UTC), time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._clock

    def count(self, reused: int = 0, computed: int = 0, failure: Failure | None = None) -> None:
        self.reused += reused
        self.computed += computed
        self.failures += [failure] if failure else []
        if self._parent:
            self._parent.count(reused, computed, failure)

    def contents(self, status: str) -> dict[str, Any]:
        """Return the fields of run.json."""
        inputs = self.identity.inputs
        own = {entry["path"] for entry in inputs}
        nested = [e | {"read_by": self.readers.get(p, "")} for p, e in self.described.items() if e["path"] not in own]
        return {
            "study": self.identity.study,
            "status": status,
            "package_version": library_versions()["episodica"],
            "code_version": code_version(),
            "libraries": library_versions(),
            "processor": processor(),
            "worker_processors": sorted(self.worker_processors - {""}),
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(self.seconds, 3),
            "seed": self.identity.dump.get("seed"),
            "settings": self.identity.dump,
            "inputs": inputs + ([] if self._parent else nested),
            "synthetic": self.synthetic or 0 < len(self.synthetic_inputs) == len(inputs),
            "synthetic_inputs": self.synthetic_inputs,
            "reused": self.reused,
            "computed": self.computed,
            "failures": [asdict(failure) for failure in self.failures],
            "tables": {},
        }
