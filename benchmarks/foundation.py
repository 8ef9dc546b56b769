"""Start-up, reading tables, and what the executor adds to each task."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, cpu_seconds

from episodica.runs import Run
from episodica.settings import Settings
from episodica.tables import Column, read_table

ROWS, TASKS = 200_000, 1500


def _start_up(*arguments: str) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], capture_output=True, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def _reading(folder: Path) -> Row:
    rng, path = np.random.default_rng(0), folder / "trials.csv"
    words = {name: rng.choice([f"word{n}" for n in range(400)], ROWS) for name in ("participant", "cue", "choice")}
    numbers = {name: rng.integers(1, 5000, ROWS) for name in ("trial", "rating", "rt")}
    pd.DataFrame(words | numbers).to_csv(path, index=False)
    columns = [*map(Column, words), *(Column(name, "integer") for name in numbers)]
    return Row(
        f"Read and check a table of {ROWS:,} trials",
        cpu_seconds(lambda: read_table(path, columns)),
        floor=cpu_seconds(lambda: pd.read_csv(path)),
        method="CPU time. The floor is pandas.read_csv, which checks nothing.",
    )


def _executor(folder: Path) -> list[Row]:
    def run_all() -> None:
        with Run("benchmark", Settings(), out=folder / "out", scheduler="inline") as run:
            run.map(np.zeros, dict.fromkeys(range(TASKS), 100), seconds=0.001)

    method = "CPU time, in one process."
    return [
        Row(f"Run and save {TASKS:,} empty tasks", cpu_seconds(run_all, repeats=1), method=method),
        Row(f"Resume {TASKS:,} finished tasks", cpu_seconds(run_all), method=method),
    ]


def measure() -> list[Row]:
    method = "Least wall time of 5. The floor is an empty Python."
    start = Row("episodica --help", _start_up("-m", "episodica", "--help"), floor=_start_up("-c", ""), method=method)
    with tempfile.TemporaryDirectory() as folder:
        return [start, _reading(Path(folder)), *_executor(Path(folder))]


if __name__ == "__main__":
    print(*(f"{row} (floor {row.floor:.3g} s)" if row.floor else row for row in measure()), sep="\n")
