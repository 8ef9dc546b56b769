"""Running a study's tasks, and reusing those that are done."""

import threading
import traceback
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

import pandas as pd

from episodica.errors import EpisodicaError, InputError, RunError
from episodica.runs import codec
from episodica.runs.arrays import RowArrays
from episodica.runs.dispatch import Dispatcher
from episodica.runs.identity import Identity
from episodica.runs.progress import progress
from episodica.runs.provenance import describe_inputs
from episodica.runs.publishing import Content, Publisher, earlier_inputs, gather_results
from episodica.runs.record import Record
from episodica.runs.results import Failure, Report, Results
from episodica.runs.synthetic import synthetic_among
from episodica.settings import Settings, values_in

Scheduler: TypeAlias = Any
"""None for local processes, "inline", a Dask address, client or cluster, SLURM settings or their file, or a Run."""
Name = TypeVar("Name")
Result = TypeVar("Result")
MAX_TASKS = 1_000_000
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
        self.study, self.settings = study, settings
        self._parent = parent = scheduler if isinstance(scheduler, Run) else None
        self._root: Run = parent._root if parent else self
        self._dispatcher: Dispatcher = parent._dispatcher if parent else Dispatcher(workers, scheduler)
        self.record: Record = Record(parent.record if parent else None, synthetic)
        self._out, self._may_change = out, (extendable, growing)
        self._publisher: Publisher | None = None
        if inputs is not None:
            self.reads(inputs)

    @property
    def out(self) -> Path | None:
        """The result folder, once the inputs are named."""
        return self._publisher.folder.path if self._publisher else None

    @property
    def reused(self) -> int:
        return self.record.reused

    @property
    def computed(self) -> int:
        return self.record.computed

    @property
    def failures(self) -> list[Failure]:
        return self.record.failures

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with ExitStack() as last:
            if self._publisher:
                last.callback(self._publisher.close, error)
            if not self._parent:
                self._dispatcher.close()
        if self.failures and isinstance(error, Exception) and not isinstance(error, EpisodicaError):
            raise self._failed("too few were left to analyse") from error

    def reads(
        self, inputs: Iterable[Path | str | pd.DataFrame] = (), *, open_to_more: Sequence[Path] | None = None
    ) -> None:
        """Name the files, folders and tables that the tasks read or were made from, once and before any task.

        With `open_to_more`, a folder can be resumed with further inputs, and those that it lists may have changed.
        Each task's arguments must then hold what it depends on, such as the `checksum` of each file that it reads.
        """
        record, out = self.record, self._out
        if hasattr(record, "identity"):
            if list(inputs):
                raise RuntimeError("a run's inputs are named once, before its first task.")
            return
        described = describe_inputs(inputs, record.described, () if out is None else earlier_inputs(self.study, out))
        record.identity = Identity(
            self.study, self.settings, described, record.described, *self._may_change, open_to_more
        )
        record.synthetic_inputs = synthetic_among(described)
        for path in (*(Path(entry["path"]) for entry in described), *values_in(self.settings)):
            if isinstance(path, Path):
                record.readers.setdefault(path, self.study)
        self._publisher = None if out is None else Publisher(out, record)

    def checksum(self, path: Path) -> str:
        """Return the digest of a file that was named to `reads`."""
        return self.record.described[path]["sha256"]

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
        record, store = self.record, self._publisher or self._root._publisher
        done: dict[Name, Result] = {}
        pending = []
        for task in record.identity.keyed(function, tasks):
            if store and (stored := store.folder.load_task(task.key)):
                done[task.name] = codec.decode(stored)
            else:
                pending.append(task)
        record.count(reused=len(done))

        users_errors = {}
        with progress(label or self.study, len(tasks), len(done), hidden=bool(self._parent)) as advance:
            for task, outcome in self._dispatcher.run(function, pending, seconds, memory):
                if outcome.stored is not None:
                    if store:
                        store.claim().save_task(task.key, outcome.stored, outcome.seconds)
                    # Fresh results are decoded too, so that they cannot differ from resumed ones.
                    done[task.name] = codec.decode(outcome.stored)
                    record.count(computed=1)
                    record.worker_processors.add(outcome.processor)
                elif outcome.users_error:
                    users_errors[task.name] = outcome.error
                else:
                    name = f"{getattr(_NESTED, 'name', '')}{task.name}"
                    record.count(failure=Failure(name, outcome.error, outcome.details))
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
                self.record.count(failure=Failure(str(name), str(error), traceback.format_exc()))
                return []
            finally:
                _NESTED.name = ""

        succeeded = False
        outcomes = self._dispatcher.side_by_side([partial(attempt, name) for name in studies])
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
        if self._publisher:
            self._publisher.write(name, content)

    def finish(
        self,
        tables: Mapping[str, pd.DataFrame],
        *,
        summary: str = "",
        page: Report | Callable[[], Report] | None = None,
        files: Mapping[str, Content] | None = None,
        arrays: Mapping[str, RowArrays] | None = None,
    ) -> Results:
        """Write each table as NAME.csv and its `arrays` as NAME.npz, then other `files`, the report and run.json.

        Give `page` as a function, and it is drawn only if it is written or shown.
        """
        self.reads()
        results = gather_results(self.record, tables, summary, settings=self.settings, out=self.out, page=page)
        if arrays:
            results.arrays, results.record["arrays"] = arrays, {name: one.described() for name, one in arrays.items()}
        if self._publisher:
            archives = {f"{name}.npz": one.to_bytes() for name, one in results.arrays.items()}
            self._publisher.publish(results, {**archives, **(files or {})})
        if self.failures and not self._parent:
            warnings.warn(str(self._failed("the results lack them")), FailedTasksWarning, stacklevel=3)
        return results

    def _failed(self, consequence: str) -> TasksFailedError:
        first, number = self.failures[0], len(self.failures)
        error = TasksFailedError(
            f"{number} task{'s' * (number > 1)} failed, and {consequence}. {first.task}: {first.error}"
        )
        error.add_note(first.details)
        return error
