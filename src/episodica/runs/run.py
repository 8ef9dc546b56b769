"""One invocation of a study: its tasks, its workers and its result folder."""

import dataclasses
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeAlias, TypeVar

import pandas as pd

from episodica.compiled import processor
from episodica.errors import EpisodicaError, InputError, RunError
from episodica.files import DEFAULT_OUT
from episodica.runs import codec
from episodica.runs.dispatch import Dispatcher
from episodica.runs.fingerprints import fingerprint
from episodica.runs.folder import Folder, read_record
from episodica.runs.progress import progress
from episodica.runs.provenance import Identity, code_version, describe_inputs, library_versions, name_of
from episodica.runs.results import Failure, Report, Results
from episodica.runs.synthetic import remember, synthetic_among, synthetic_note
from episodica.runs.work import Task
from episodica.settings import Settings, values_in
from episodica.tables import format_table

Scheduler: TypeAlias = Any
"""None for local processes, "inline", a Dask address, client or cluster, SLURM settings or their file, or a Run."""
Content: TypeAlias = bytes | str | pd.DataFrame
Name = TypeVar("Name")
Result = TypeVar("Result")
MAX_TASKS = 1_000_000
WORTH_KEEPING_SECONDS = 60
_NESTED = threading.local()


class FailedTasksWarning(UserWarning):
    """The results lack the tasks that crashed."""


class TasksFailedError(RunError):
    """So many tasks crashed that there are no results."""


class Run:
    """Runs a study's tasks, keeps each as it finishes, and writes the results.

    Parameters
    ----------
    out
        The result folder. With None, nothing is written.
    scheduler
        Where tasks run. Given another Run, this one shares its workers, its stored tasks and its counts.
    inputs
        The files, folders and tables that the tasks read or were made from. With None, `reads` names them later.
    extendable
        Settings that choose which tasks there are and change none of them. They may differ when a folder is resumed.
    growing
        Settings that are lists, and may gain items when a folder is resumed.
    synthetic
        Whether no person gave the results' data. That holds anyway if all inputs came unedited from such runs.
    """

    def __init__(
        self,
        study: str,
        settings: Settings,
        *,
        out: Path | str | None = None,
        workers: int | None = None,
        scheduler: Scheduler = None,
        inputs: Iterable[Path | str | pd.DataFrame] | None = (),
        extendable: Sequence[str] = ("runs",),
        growing: Sequence[str] = (),
        synthetic: bool = False,
    ) -> None:
        self.study, self.settings, self.synthetic = study, settings, synthetic
        self._parent = scheduler if isinstance(scheduler, Run) else None
        self._root: Run = self._parent._root if self._parent else self
        self.dispatcher: Dispatcher = self._parent.dispatcher if self._parent else Dispatcher(workers, scheduler)
        self._described: dict[Path, dict[str, str]] = self._parent._described if self._parent else {}
        self._read: dict[Path, str] = self._parent._read if self._parent else {}  # each file, and who reads it
        self._inputs, self._given, self._opened = inputs, (out, extendable, growing), False
        self.out: Path | None = None
        self._folder: Folder | None = None
        self.reused = self.computed = 0
        self.failures: list[Failure] = []
        self._claimed = self._finished = False
        self._worker_processors: set[str] = self._parent._worker_processors if self._parent else set()
        self._started, self._clock = datetime.now(UTC), time.perf_counter()

    def __enter__(self) -> Self:
        if self._inputs is not None:
            self.reads(self._inputs)
        return self

    def reads(self, inputs: Iterable[Path | str | pd.DataFrame] = ()) -> None:
        """Name the files, folders and tables that the tasks read or were made from, once and before any task."""
        if self._opened:
            if list(inputs):
                raise RuntimeError("a run's inputs are named once, before its first task.")
            return
        self._opened, study, settings, (out, extendable, growing) = True, self.study, self.settings, self._given
        dump = settings.model_dump(mode="json", fallback=name_of, warnings=False)
        described = describe_inputs(inputs, self._described, _earlier_inputs(study, out))
        self._identity = Identity(study, dump, described, extendable, growing)
        self._made_up = synthetic_among(described)
        self.synthetic |= 0 < len(self._made_up) == len(described)
        values = list(values_in(settings))
        unsaid = _unsaid(values, self._described)
        self._key = fingerprint([self._identity.digest(), unsaid, code_version(), library_versions(), processor()])
        for path in (*(Path(entry["path"]) for entry in described), *(v for v in values if isinstance(v, Path))):
            self._read.setdefault(path, study)
        if str(out) == DEFAULT_OUT:
            out = _default_folder(study, self._identity.digest()[:6])
        self.out = None if out is None else Path(out).expanduser()
        folder = None if self.out is None else Folder(self.out, self._read)
        earlier = folder.open() if folder else None
        if folder and earlier and (difference := self._identity.difference(earlier)):
            folder.abandon(keep_tasks=False)
            raise InputError(f"{self.out} holds the results of {difference}. Choose another --out.")
        self._folder = folder

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if not self._parent:
                self.dispatcher.close()
            if error and self.failures and self._folder and self._claimed:
                with suppress(RunError):
                    self._folder.save_record(self._record("running"))
        finally:
            if self._folder and isinstance(error, InputError) and not self._finished:
                long = time.perf_counter() - self._clock > WORTH_KEEPING_SECONDS
                self._folder.abandon(keep_tasks=long and self.computed > 0)
            elif self._folder:
                self._folder.close()
        if self.failures and isinstance(error, Exception) and not isinstance(error, EpisodicaError):
            raise self._failed("too few were left to analyse") from error

    def map(
        self,
        function: Callable[..., Result],
        tasks: Mapping[Name, Any],
        *,
        memory: float = 0,
        seconds: float | None = None,
        label: str | None = None,
    ) -> dict[Name, Result]:
        """Return ``function(*arguments)`` for each named task, in the order given, but for those that crashed.

        An InputError in a task is raised here, once the other tasks have finished.

        Parameters
        ----------
        function
            Returns tables, arrays, bytes and plain values, usually in a dict.
        tasks
            Each task's arguments, as a tuple, by its name.
        memory
            The most bytes that one task needs, which bounds the default number of workers.
        seconds
            A guess at one task's time. Give it for very short tasks: if all are soon done, no worker is started.
        """
        if len(tasks) > MAX_TASKS:
            raise InputError(f"this would be {len(tasks):,} tasks, and the limit is {MAX_TASKS:,}.")
        self.reads()
        holder = self if self._folder else self._root
        done: dict[Name, Result] = {}
        pending = []
        for task in self._keyed(function, tasks):
            if holder._folder and (stored := holder._folder.load_task(task.key)):
                done[task.name] = codec.decode(stored)
            else:
                pending.append(task)
        self._count(reused=len(done))

        users_errors = {}
        bar = progress(label or self.study, len(tasks), len(done)) if not self._parent else nullcontext(lambda _: None)
        with bar as advance:
            for task, outcome in self.dispatcher.run(function, pending, seconds, memory):
                if outcome.stored is not None:
                    if holder._folder:
                        holder._claim()
                        holder._folder.save_task(task.key, outcome.stored, outcome.seconds)
                    # Fresh results are decoded too, so that they cannot differ from resumed ones.
                    done[task.name] = codec.decode(outcome.stored)
                    self._count(computed=1)
                    self._worker_processors.add(outcome.processor)
                elif outcome.users_error:
                    users_errors[task.name] = outcome.error
                else:
                    self._count(
                        failure=Failure(f"{getattr(_NESTED, 'name', '')}{task.name}", outcome.error, outcome.details)
                    )
                advance(1)
        if users_errors:
            raise InputError(next(users_errors[name] for name in tasks if name in users_errors))
        if tasks and not done:
            raise self._failed("none finished")
        return {name: done[name] for name in tasks if name in done}

    def nest(self, studies: Mapping[Name, Callable[[], Result]]) -> Generator[tuple[Name, Result], None, None]:
        """Call functions that run studies with ``scheduler=self``, side by side, and yield what they return in order.

        One that fails is counted among the failures and left out. An InputError is raised only if none succeeds.
        """
        self.reads()
        users_errors = []

        def attempt(name: Name) -> list[Result]:
            _NESTED.name = f"{name}, "
            try:
                return [studies[name]()]
            except TasksFailedError:
                return []  # its tasks are counted already
            except (RunError, MemoryError):
                raise
            except Exception as error:
                if isinstance(error, InputError):
                    users_errors.append(error)
                self._count(failure=Failure(str(name), str(error), traceback.format_exc()))
                return []
            finally:
                _NESTED.name = ""

        succeeded = False
        outcomes = self.dispatcher.side_by_side([partial(attempt, name) for name in studies])
        with progress(self.study, len(studies)) as advance, closing(outcomes):
            for name, outcome in zip(studies, outcomes, strict=True):
                advance(1)
                succeeded |= bool(outcome)
                yield from ((name, result) for result in outcome)
        if studies and not succeeded:
            raise users_errors[0] if users_errors else self._failed("none finished")

    def write(self, name: str, content: Content) -> None:
        """Write a file into the result folder now, if there is one. `name` may have folders, as in "a/b.tsv"."""
        self.reads()
        if self._folder:
            self._claim()
            self._folder.write(name, _as_bytes(name, content))

    def finish(
        self,
        tables: Mapping[str, pd.DataFrame],
        *,
        summary: str = "",
        page: Report | Callable[[], Report] | None = None,
        files: Mapping[str, Content] | None = None,
    ) -> Results:
        """Write each table as NAME.csv, then other `files`, the report and run.json, and return the results.

        Give `page` as a function, and it is drawn only if it is written or shown.
        """
        self.reads()
        self.failures.sort(key=lambda failure: failure.task)
        record = self._record("incomplete" if self.failures else "complete") | {
            "tables": {name: {str(c): str(kind) for c, kind in table.dtypes.items()} for name, table in tables.items()},
        }
        record["summary"] = summary = "\n".join(filter(None, [summary, synthetic_note(record)]))
        if self.synthetic:
            remember(tables.values())
        results = Results(dict(tables), summary, record, self.settings, self.out, tuple(self.failures), page)
        if self._folder:
            named: dict[str, Content] = {f"{name}.csv": table for name, table in tables.items()} | dict(files or {})
            contents = {name: _as_bytes(name, content) for name, content in named.items()}
            for name, content in contents.items():
                self._folder.check_free(name, content)
            self._claim()
            for name, content in contents.items():
                self.write(name, content)
            for name, text in results.report_files.items():  # last, so that a fault in a figure loses no table
                self.write(name, text)
            self._folder.remove_outdated()
            record["files"] = self._folder.written
            self._folder.save_record(record)
            self._finished = True
        if self.failures and not self._parent:
            warnings.warn(str(self._failed("the results lack them")), FailedTasksWarning, stacklevel=3)
        return results

    def _keyed(self, function: Callable[..., Any], tasks: Mapping[Name, Any]) -> Iterable[Task]:
        base = self._key + fingerprint(function, known=self._described)
        digests = {id(self.settings): "settings"}  # already in the key, and without the extendable ones
        for name, given in tasks.items():
            arguments = given if type(given) is tuple else (given,)
            for argument in arguments:
                if id(argument) not in digests:  # tasks often share a large argument
                    digests[id(argument)] = fingerprint(argument, {id(self.settings): "settings"}, self._described)
            yield Task(name, fingerprint([base, name, *(digests[id(a)] for a in arguments)])[:40], arguments)

    def _count(self, reused: int = 0, computed: int = 0, failure: Failure | None = None) -> None:
        self.reused += reused
        self.computed += computed
        self.failures += [failure] if failure else []
        if self._parent:
            self._parent._count(reused, computed, failure)

    def _failed(self, consequence: str) -> TasksFailedError:
        first, number = self.failures[0], len(self.failures)
        error = TasksFailedError(
            f"{number} task{'s' * (number > 1)} failed, and {consequence}. {first.task}: {first.error}"
        )
        error.add_note(first.details)
        return error

    def _claim(self) -> None:
        """Mark the folder as holding this run. Until there is something to keep, other settings may still have it."""
        if self._folder and not self._claimed:
            self._folder.save_record(self._record("running"))
            self._claimed = True

    def _record(self, status: str) -> dict[str, Any]:
        own = {entry["path"] for entry in self._identity.inputs}
        nested = [e | {"read_by": self._read.get(p, "")} for p, e in self._described.items() if e["path"] not in own]
        return {
            "study": self.study,
            "status": status,
            "package_version": library_versions()["episodica"],
            "code_version": code_version(),
            "libraries": library_versions(),
            "processor": processor(),
            "worker_processors": sorted(self._worker_processors - {""}),
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.perf_counter() - self._clock, 3),
            "seed": self._identity.settings.get("seed"),
            "settings": self._identity.settings,
            "inputs": self._identity.inputs + ([] if self._parent else nested),
            "synthetic": self.synthetic,
            "synthetic_inputs": self._made_up,
            "reused": self.reused,
            "computed": self.computed,
            "failures": [dataclasses.asdict(failure) for failure in self.failures],
            "tables": {},
        }


def _unsaid(values: Iterable[Any], inputs: Container[Path]) -> list[str]:
    """Return digests of what a dump of settings lacks: their code, and the state of files that are not `inputs`."""
    found = {}
    for value in values:
        if not (isinstance(value, str | int | float | None) or (isinstance(value, Path) and value in inputs)):
            value = type(value) if isinstance(value, Settings) else value
            found[id(value)] = value
    return sorted({fingerprint(value, known=inputs) for value in found.values()})


def _default_folder(study: str, key: str) -> Path:
    return Path(DEFAULT_OUT.replace("STUDY", study.replace("_", "-")).replace("KEY", key))


def _earlier_inputs(study: str, out: Path | str | None) -> Iterator[Mapping[str, str]]:
    """Yield the inputs of the runs that this one may resume. A default folder's name depends on them, so try all."""
    if out is None:
        return
    default = _default_folder(study, "?" * 6)
    for folder in default.parent.glob(default.name) if str(out) == DEFAULT_OUT else [Path(out).expanduser()]:
        with suppress(InputError):  # opening the folder reports a damaged record
            yield from read_record(folder)["inputs"]


def _as_bytes(name: str, content: Content) -> bytes:
    if isinstance(content, pd.DataFrame):
        bids = name.endswith(".tsv")
        content = format_table(content, delimiter="\t" if bids else ",", missing="n/a" if bids else "")
    return content.encode(errors="replace") if isinstance(content, str) else content
