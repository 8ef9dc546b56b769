"""What every benchmark shares: a row of the results table, and a CPU timer."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One piece of work, timed. All times are in seconds."""

    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    peer_rerun: bool = True
    floor: float | None = None
    method: str = ""

    def __str__(self) -> str:
        against = f"; {self.peer_name} {self.peer:.4g} s, {self.peer / self.ours:.1f} times ours" if self.peer else ""
        return f"{self.work}: {self.ours:.4g} s{against}"


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the median CPU time of `work`."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times)
