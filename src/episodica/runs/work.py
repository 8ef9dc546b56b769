"""Workers' side of a run: running a batch of tasks, and catching what each one raises."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from episodica.errors import InputError, RunError
from episodica.runs import codec
from episodica.runs.provenance import code_version

SCHEDULER_GONE = "the Dask scheduler is gone. Finished tasks are kept: run the same command again to go on."


@dataclass(frozen=True)
class Task:
    name: Any
    key: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Outcome:
    """A task's encoded result, or what went wrong."""

    stored: bytes | None = None
    seconds: float = 0.0
    error: str = ""
    details: str = ""
    users_error: bool = False
    processor: str = ""
    """Of a worker on another machine."""


class Pool:
    """Where batches run. This one runs each in the caller, at once."""

    size = 1
    """How many batches run at once."""

    def submit(self, function: Callable[..., Any], tasks: Sequence[Task]) -> Future[list[Outcome]]:
        future: Future[list[Outcome]] = Future()
        with one_blas_thread():
            future.set_result([_run_task(function, task) for task in tasks])
        return future

    def tend(self) -> None:
        """Look after the workers, while batches wait."""

    def close(self) -> None:
        """End the workers."""


def one_blas_thread() -> Any:
    """Give BLAS one thread, since its rounding may depend on how many it has. As a context, this ends with it."""
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, and only a loaded one can be limited)
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(1)
def _thread_pools(n_modules: int) -> Any:
    """Find the libraries that have threads, which is slow. Only an import brings another."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _run_task(function: Callable[..., Any], task: Task) -> Outcome:
    start = time.perf_counter()
    try:
        return Outcome(codec.encode(task.key, function(*task.arguments)), time.perf_counter() - start)
    except InputError as error:
        return Outcome(error=str(error), users_error=True)
    except RunError as error:
        return Outcome(error=str(error))
    except (Exception, SystemExit) as error:
        return Outcome(error=f"{type(error).__name__}: {error}", details=traceback.format_exc())


def run_message(message: bytes, version: str) -> list[Outcome]:
    """Run a batch that came from the run itself, unless this worker's code is not that which the keys stand for.

    As bytes, a batch that cannot be loaded fails as any task would, and does not take its worker down.
    """
    import cloudpickle

    if code_version() != version:
        raise RunError(
            "its worker has another version of Episodica. Start Python again if that has changed on disk, and "
            "install the same one on every machine."
        )
    try:
        function, tasks = cloudpickle.loads(message)
    except Exception as error:
        raise RunError(f"the worker could not load its task ({type(error).__name__}: {error})") from None
    return [_run_task(function, task) for task in tasks]


def obey(parent: int) -> None:
    """Leave Ctrl-C to the `parent`, and end when it does. loky's workers would go on after it was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
