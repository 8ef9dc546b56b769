"""Workers on this machine. Each is a process of its own, so the death of one costs only the batch that it held."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from episodica.errors import RunError
from episodica.runs.provenance import code_version
from episodica.runs.work import Outcome, Task, serve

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


class LocalPool:
    """Up to `size` processes, each started when first needed and tended by a thread."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="episodica-worker")
        self._own = threading.local()
        self._processes: list[Any] = []
        self._starting = threading.Lock()
        self._closed = False

    def size(self) -> int:
        return self._size

    def tend(self) -> None:
        pass

    def submit(self, function: Callable[..., Any], tasks: Sequence[Task]) -> Future[list[Outcome]]:
        return self._threads.submit(self._exchange, function, tasks)

    def close(self) -> None:
        with self._starting:
            self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            with suppress(OSError):
                if process.exitcode is None:
                    os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._threads.shutdown()
        for process in self._processes:
            process.join()

    def _exchange(self, function: Callable[..., Any], tasks: Sequence[Task]) -> list[Outcome]:
        import cloudpickle

        message = cloudpickle.dumps((function, tasks))
        if not hasattr(self._own, "worker") or not self._own.worker[0].is_alive():
            self._own.worker = self._start()
        process, connection = self._own.worker
        try:
            connection.send_bytes(message)
            answer = connection.recv()
        except (EOFError, OSError):
            process.join()
            hint = " It may have run out of memory: try fewer --workers." if process.exitcode == -9 else ""
            raise RunError(f"its worker died (exit status {process.exitcode}).{hint}") from None
        if isinstance(answer, str):
            raise RunError(answer)
        return list(answer)

    def _start(self) -> tuple[Any, Any]:
        # loky spawns without importing __main__, so notebooks and scripts without a main guard work.
        import multiprocessing.resource_tracker

        from loky.backend import get_context, resource_tracker

        context = get_context("loky")
        threads = os.environ.get("NUMBA_NUM_THREADS", str(max(1, allowed_cores() // self._size)))
        environment = dict.fromkeys(_ONE_THREAD, "1") | {"NUMBA_NUM_THREADS": threads}
        with self._starting:
            if self._closed:
                raise RunError("the run has ended.")
            if hasattr(signal, "pthread_sigmask"):
                # The mask is inherited, so Ctrl-C cannot hit a worker while it starts. Starting a tracker lifts it.
                resource_tracker.ensure_running()
                multiprocessing.resource_tracker.ensure_running()
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            ours, theirs = context.Pipe()
            process = context.Process(
                target=serve, args=(theirs, os.getpid(), code_version()), env=environment, daemon=True
            )
            process.start()
            self._processes.append(process)
            theirs.close()
        return process, ours
