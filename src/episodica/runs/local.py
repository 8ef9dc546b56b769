"""Workers on this machine. The death of one costs only the batch that it held."""

import os
import re
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from episodica.errors import RunError
from episodica.runs.provenance import code_version
from episodica.runs.work import Outcome, Pool, Task, obey, run_message

WORKER_BYTES = 300_000_000  # an idle worker, with NumPy, pandas and Numba loaded
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUP = Path("/proc/self/cgroup")


def allowed_cores() -> int:
    """Return the cores that this process may use, given its affinity, its container and its SLURM job."""
    import loky

    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return max(1, min(loky.cpu_count(), int(granted) if granted.isdecimal() else 1 << 30))


def free_memory() -> int:
    """Return the bytes that workers may take, given the machine and any container or job limit."""
    import psutil

    free = [int(psutil.virtual_memory().available)]
    with suppress(OSError):
        for line in _OWN_CGROUP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            own = _CGROUPS / controllers / name.lstrip("/")
            for group in (own, *own.parents):
                for limit in ("memory.max", "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):
                        free.append(int((group / limit).read_text()) - psutil.Process().memory_info().rss)
    return min(free)


def default_workers(task_bytes: float) -> int:
    """Return as many workers as there are cores, or fewer if their tasks would not fit in memory."""
    return max(1, min(allowed_cores(), int(0.85 * free_memory() / (WORKER_BYTES + task_bytes))))


class LocalPool(Pool):
    """Up to `size` of loky's workers, which need no main guard. Each starts when first needed.

    Each has an executor and a thread to itself, since an executor that loses one worker kills all its others.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="episodica-worker")
        self._executors: dict[int, Any] = {}  # by thread
        self._starting = threading.Lock()
        self._closed = False

    def submit(self, function: Callable[..., Any], tasks: Sequence[Task]) -> Future[list[Outcome]]:
        return self._threads.submit(self._exchange, function, tasks)

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)
        self._threads.shutdown(cancel_futures=True)

    def _exchange(self, function: Callable[..., Any], tasks: Sequence[Task]) -> list[Outcome]:
        import cloudpickle

        call, thread = (run_message, cloudpickle.dumps((function, tasks)), code_version()), threading.get_ident()
        with self._starting:
            if self._closed:
                raise RunError("the run has ended.")
            try:
                answer = self._executors[thread].submit(*call)
            except (KeyError, BrokenExecutor):
                self._executors[thread] = self._new_executor()
                answer = self._executors[thread].submit(*call)
        try:
            return list(answer.result())
        except BrokenExecutor as error:
            status = "".join(re.findall(r"\{(.+)\}", str(error)))  # such as SIGKILL(-9); Windows gives none
            hint = " It may have run out of memory: try fewer --workers." if "SIGKILL" in status else ""
            raise RunError(f"its worker died{status and f' with {status}'}.{hint}") from None

    def _new_executor(self) -> Any:
        import multiprocessing.resource_tracker

        import loky.backend.resource_tracker

        if hasattr(signal, "pthread_sigmask"):
            # The mask is inherited, so Ctrl-C cannot hit a worker while it starts. Starting a tracker lifts it.
            loky.backend.resource_tracker.ensure_running()
            multiprocessing.resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        environment = dict.fromkeys(_ONE_THREAD, "1") | {
            "NUMBA_NUM_THREADS": os.environ.get("NUMBA_NUM_THREADS", str(max(1, allowed_cores() // self.size))),
            "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # or a worker that caches 300 MB would be restarted, with a warning
        }
        return loky.ProcessPoolExecutor(1, initializer=obey, initargs=(os.getpid(),), env=environment)
