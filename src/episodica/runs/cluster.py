"""Workers on a Dask cluster: one that is running already, or one that we ask SLURM for."""

import dataclasses
import io
import logging
import re
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import cloudpickle

from episodica.compiled import processor
from episodica.errors import InputError, RunError, require_extra
from episodica.files import checksum
from episodica.runs.fingerprints import is_installed
from episodica.runs.provenance import code_version, library_versions
from episodica.runs.slurm import Jobs, Slurm, read_slurm, slurm_jobs
from episodica.runs.work import SCHEDULER_GONE, Outcome, Pool, Task, one_blas_thread, run_message

CONNECT_SECONDS = 10
_IMPORTED: dict[str, str] = {}  # in a worker, the checksum that each of the user's modules had when it was loaded


class DaskPool(Pool):
    """Sends batches to a Dask client. Dask itself moves the work of a lost worker to another."""

    def __init__(self, scheduler: Any) -> None:
        require_extra("cluster", "distributed")
        with ExitStack() as opened:
            if isinstance(scheduler, Path | str) and str(scheduler).lower().endswith(".toml"):
                scheduler = read_slurm(scheduler)
            self._jobs: Jobs | None = (
                opened.enter_context(slurm_jobs(scheduler)) if isinstance(scheduler, Slurm) else None
            )
            self._client = _connect(self._jobs.cluster if self._jobs else scheduler, opened)
            self._executor = self._client.get_executor(pure=False)
            if not self._client.nthreads():
                warnings.warn("the cluster has no workers yet. Tasks will start when one joins.", stacklevel=1)
            self._opened = opened.pop_all()

    @property
    def size(self) -> int:  # type: ignore[override]
        self.check()
        return max(1, sum(self._client.nthreads().values()))

    def tend(self) -> None:
        if self._jobs:
            self._jobs.tend()

    def check(self) -> None:
        if self._client.status != "running":
            raise RunError(SCHEDULER_GONE)

    def submit(self, function: Callable[..., Any], tasks: Sequence[Task]) -> Future[list[Outcome]]:
        self.check()
        # As bytes, Dask neither searches the arguments for its own keys nor unpickles them on the scheduler.
        message = io.BytesIO()
        _AbsolutePaths(message).dump((function, tasks))
        return self._executor.submit(_run_remotely, message.getvalue(), code_version(), library_versions())

    def close(self) -> None:
        if self._client.status == "running":
            self._executor.shutdown(wait=False)
        self._opened.close()


class _AbsolutePaths(cloudpickle.Pickler):
    """A worker has a working folder of its own, from which a relative path would lead elsewhere."""

    def reducer_override(self, value: Any) -> Any:
        return (Path, (str(value.absolute()),)) if isinstance(value, Path) else super().reducer_override(value)


def _connect(scheduler: Any, opened: ExitStack) -> Any:
    from distributed import Client

    if isinstance(scheduler, Client):
        return scheduler
    log = logging.getLogger("distributed.client")  # it prints tracebacks for what we report in a line
    opened.callback(log.setLevel, log.level)
    log.setLevel(logging.CRITICAL)
    if isinstance(scheduler, Path | str) and not re.fullmatch(r"(\w+://)?\S+:\d{1,5}", str(scheduler)):
        raise InputError(
            f'the scheduler "{scheduler}" is not an address such as tcp://HOST:8786, a .toml file or "inline".'
        )
    try:
        return opened.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


def _run_remotely(message: bytes, version: str, libraries: Mapping[str, str]) -> list[Outcome]:
    """Run a batch, unless this worker's libraries or modules differ from those that the tasks' keys stand for."""
    for name, own in library_versions().items():
        if libraries.get(name, own) != own and name != "python":
            raise RunError(f"its worker has another version of {name}. Install the same one on every machine.")
    for file, loaded in list(_IMPORTED.items()):
        with suppress(OSError):
            if checksum(file) != loaded:
                raise RunError(f"its worker imported {file} before that was edited. Restart the workers.")
    one_blas_thread()  # for good, since a batch that ends must not lift the limit for the worker's other threads
    outcomes = run_message(message, version)
    for module in list(sys.modules.values()):
        with suppress(OSError, TypeError, KeyError, AttributeError):  # not every module has a file
            if (
                (file := vars(module)["__file__"]) not in _IMPORTED
                and not is_installed(module)
                and module.__name__ != "__main__"
            ):
                _IMPORTED[file] = checksum(file)
    return [dataclasses.replace(outcome, processor=processor()) for outcome in outcomes]
