"""How a run's tasks and results get into its folder, and what is left there if it does not finish."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from episodica.errors import InputError, RunError
from episodica.files import DEFAULT_OUT
from episodica.runs.folder import Folder, read_record
from episodica.runs.record import Record
from episodica.runs.results import Results
from episodica.runs.synthetic import is_synthetic, remember, synthetic_note
from episodica.tables import format_table

Content: TypeAlias = bytes | str | pd.DataFrame
WORTH_KEEPING_SECONDS = 60


def gather_results(record: Record, tables: Mapping[str, pd.DataFrame], summary: str, **others: Any) -> Results:
    """Return the results of a run that has finished."""
    record.failures.sort(key=lambda failure: failure.task)
    contents = record.contents("incomplete" if record.failures else "complete")
    contents["summary"] = "\n".join(filter(None, [summary, synthetic_note(contents)]))
    contents["tables"] = {name: {str(c): str(kind) for c, kind in one.dtypes.items()} for name, one in tables.items()}
    if is_synthetic(contents):
        remember(tables.values())
    return Results(dict(tables), contents["summary"], contents, failures=tuple(record.failures), **others)


class Publisher:
    """Holds a run's folder. One with the results of another run is refused."""

    def __init__(self, out: Path | str, record: Record) -> None:
        identity = record.identity
        self.folder = Folder(_folder_for(out, identity.study, identity.digest()[:6]), record.readers)
        self._record, self._claimed, self._finished = record, False, False
        if (earlier := self.folder.open()) and (difference := identity.difference(earlier)):
            self.folder.abandon(keep_tasks=False)
            raise InputError(f"{self.folder.path} holds the results of {difference}. Choose another --out.")

    def claim(self) -> Folder:
        """Mark the folder as holding this run. Until there is something to keep, other settings may still have it."""
        if not self._claimed:
            self.folder.save_record(self._record.contents("running"))
            self._claimed = True
        return self.folder

    def write(self, name: str, content: Content) -> None:
        self.claim().write(name, _as_bytes(name, content))

    def publish(self, results: Results, files: Mapping[str, Content]) -> None:
        """Write the tables and `files` if none is in the way of another's, then the report and run.json."""
        named = {**{f"{name}.csv": table for name, table in results.items()}, **files}
        contents = {name: _as_bytes(name, content) for name, content in named.items()}
        for name, content in contents.items():
            self.folder.check_free(name, content)
        for name, content in contents.items():
            self.write(name, content)
        results.record["files"] = self.claim().written  # which the report links to
        for name, text in results.report_files.items():  # last, so that a fault in a figure loses no table
            self.write(name, text)
        self.claim().remove_outdated()
        self.folder.save_record(results.record)
        self._finished = True

    def close(self, error: BaseException | None) -> None:
        """Let go of the folder. After a refusal, it is left as it was found."""
        record = self._record
        if error and record.failures and self._claimed:
            with suppress(RunError):
                self.folder.save_record(record.contents("running"))
        if isinstance(error, InputError) and not self._finished:
            self.folder.abandon(keep_tasks=record.seconds > WORTH_KEEPING_SECONDS and record.computed > 0)
        else:
            self.folder.close()


def earlier_inputs(study: str, out: Path | str) -> Iterator[Mapping[str, str]]:
    """Yield the inputs of the runs that this one may resume. A default folder's name depends on them, so try all."""
    place = _folder_for(out, study, "?" * 6)
    for folder in place.parent.glob(place.name) if str(out) == DEFAULT_OUT else [place]:
        with suppress(InputError):  # opening the folder reports a damaged record
            yield from read_record(folder)["inputs"]


def _folder_for(out: Path | str, study: str, key: str) -> Path:
    if str(out) == DEFAULT_OUT:
        out = DEFAULT_OUT.replace("STUDY", study.replace("_", "-")).replace("KEY", key)
    return Path(out).expanduser()


def _as_bytes(name: str, content: Content) -> bytes:
    if isinstance(content, pd.DataFrame):
        bids = name.endswith(".tsv")
        content = format_table(content, delimiter="\t" if bids else ",", missing="n/a" if bids else "")
    return content.encode(errors="replace") if isinstance(content, str) else content
