"""What happens in a worker: running a batch of tasks, and catching what each one raises."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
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


def run_batch(function: Callable[..., Any], tasks: Sequence[Task]) -> list[Outcome]:
    """Run `tasks` in turn."""
    with one_blas_thread():
        return [_run_task(function, task) for task in tasks]


def one_blas_thread() -> Any:
    """Give BLAS one thread, since its rounding may depend on how many it has. As a context, this ends with it."""
    from threadpoolctl import threadpool_limits

    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, and only a loaded one can be limited)
    return threadpool_limits(1, user_api="blas")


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


def serve(connection: Connection, parent: int, version: str) -> None:
    """Run the batches that arrive from the parent, until it closes the connection or dies."""
    import cloudpickle

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            message = connection.recv_bytes()
            try:
                if code_version() != version:
                    raise RunError("Episodica has changed on disk since it was imported. Start Python again.")
                function, tasks = cloudpickle.loads(message)  # from our own parent, over a private pipe
            except Exception as error:
                connection.send(f"the worker could not load its task ({type(error).__name__}: {error})")
            else:
                connection.send(run_batch(function, tasks))
    os._exit(0)


def _end_with(parent: int) -> None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
