"""Handing tasks to workers in batches that are long enough to be worth sending, and collecting the outcomes."""

import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

from episodica.errors import InputError, RunError
from episodica.runs.local import LocalPool, allowed_cores, default_workers
from episodica.runs.work import SCHEDULER_GONE, Outcome, Pool, Task

BATCH_SECONDS = 0.25
START_SECONDS = 1.5  # what a new worker spends on imports before its first task
MAX_WORKERS = 1024
_CLUSTER_QUEUE = 2000  # queued work is what makes a cluster grow
_CLUSTER_THREADS = 64


class Dispatcher:
    """The workers of a run, and of the runs nested in it.

    Nested runs may each have a thread. A thread holds `turn` except while it waits for workers, so studies need not
    be thread-safe. loky's own nesting would give each run a process and workers of its own, which could share neither
    the cores, nor a cluster, nor the one folder of finished tasks.
    """

    def __init__(self, workers: int | None, scheduler: Any) -> None:
        if workers is not None and (type(workers) is not int or not 1 <= workers <= MAX_WORKERS):
            raise InputError(f"workers is {workers!r}, but must be a whole number from 1 to {MAX_WORKERS}.")
        self._workers, self._scheduler = workers, scheduler
        self._pool: Pool | None = None
        self._closed = False
        self.turn: threading.Lock | None = None

    def close(self) -> None:
        self._closed = True
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def side_by_side(self, calls: Sequence[Callable[[], Any]]) -> Generator[Any, None, None]:
        """Yield what each call returns, in order. Enough are under way at once for their tasks to fill the workers."""
        if self._scheduler == "inline" or self.turn:
            yield from (call() for call in calls)
            return
        turn = self.turn = threading.Lock()

        def in_turn(call: Callable[[], Any]) -> Any:
            with turn:
                self._check_open()
                return call()

        width = _CLUSTER_THREADS if self._scheduler is not None else (self._workers or allowed_cores()) + 1
        threads = ThreadPoolExecutor(width)
        try:
            yield from threads.map(in_turn, calls)
        except BaseException:
            self.close()
            raise
        finally:
            threads.shutdown(cancel_futures=True)
            self.turn = None

    def _choose_pool(self, tasks: int, seconds: float | None, memory: float) -> Pool:
        if self._scheduler == "inline":
            return Pool()
        if self._scheduler is not None:
            from episodica.runs.cluster import DaskPool

            self._pool = self._pool or DaskPool(self._scheduler)
            return self._pool
        size = self._workers or default_workers(memory)
        if seconds is not None and seconds < BATCH_SECONDS and not self._pool:
            soon_done = self._workers is None and not self.turn and seconds * tasks < 2 * START_SECONDS
            if size == 1 or soon_done:
                return Pool()
        if self._pool and self._pool.size > size and not self.turn:  # these tasks need more memory than the last
            self._pool.close()
            self._pool = None
        self._pool = self._pool or LocalPool(size)
        return self._pool

    def run(
        self, function: Callable[..., Any], tasks: Sequence[Task], seconds: float | None, memory: float
    ) -> Iterator[tuple[Task, Outcome]]:
        """Yield each task with its outcome, as they finish."""
        if not tasks:
            return
        self._check_open()
        pool = self._choose_pool(len(tasks), seconds, memory)
        size = pool.size
        room = size if self._scheduler in (None, "inline") else max(2 * size, _CLUSTER_QUEUE)
        waiting, suspects = deque(tasks), deque[Task]()
        running: dict[Future[list[Outcome]], list[Task]] = {}
        while waiting or suspects or running:
            while (waiting or suspects) and len(running) < room:
                length = min(int(BATCH_SECONDS / max(seconds, 1e-4)), math.ceil(len(waiting) / size)) if seconds else 1
                batch = [suspects.pop()] if suspects else [waiting.popleft() for _ in range(max(1, length))]
                running[pool.submit(function, batch)] = batch
            pool.tend()
            for future in self._wait(running):
                batch = running.pop(future)
                try:
                    outcomes = future.result()
                except CancelledError:
                    raise RunError(SCHEDULER_GONE) from None
                except Exception as error:
                    if len(batch) > 1:  # one of them took its worker down: find out which
                        suspects.extend(batch)
                        continue
                    reason = str(error) if isinstance(error, RunError) else f"{type(error).__name__}: {error}"
                    outcomes = [Outcome(error=reason)]
                seconds = sum(outcome.seconds for outcome in outcomes) / len(outcomes) or seconds
                yield from zip(batch, outcomes, strict=True)

    def _wait(self, running: dict[Future[list[Outcome]], list[Task]]) -> list[Future[list[Outcome]]]:
        if self.turn:
            self.turn.release()
        try:
            wait(running, timeout=0.5, return_when=FIRST_COMPLETED)  # the timeout lets Ctrl-C through on Windows
        finally:
            if self.turn:
                self.turn.acquire()
        self._check_open()
        return [future for future in running if future.done()]

    def _check_open(self) -> None:
        if self._closed:
            raise RunError("the run has ended.")
