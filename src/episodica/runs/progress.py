"""A progress bar with the time left, shown on a terminal and nowhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(
    label: str, total: float | None, done: float = 0, *, in_bytes: bool = False, hidden: bool = False
) -> Iterator[Callable[[float], None]]:
    """Yield a function that moves the bar on by its argument."""
    if hidden or not (sys.stderr and sys.stderr.isatty()) or done == total:
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.DownloadColumn() if in_bytes else bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("gone,"),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=24 * 3600,  # tasks may take minutes each
    ) as bar:
        task = bar.add_task(label, total=total, completed=int(done))
        bar.advance(task, 0)  # marks the start, so that the first finished task gives an estimate
        yield lambda amount: bar.advance(task, amount)
