"""Whole commands as a user waits for them: wall time on all cores, with the report, and a warm compile cache."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from timing import Row

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def timed(*arguments: object, label: str = "", **environment: str) -> Row:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "episodica", *map(str, arguments), "--out", out]
        start, before, peak = time.perf_counter(), os.times(), 0
        process = psutil.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                peak = max(peak, *(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
                process.wait(0.2)
            except psutil.Error:
                continue
        wall, after = time.perf_counter() - start, os.times()
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    name = label or f"`episodica {' '.join(map(str, arguments))}`"
    return Row(name, wall, method=f"{cpu:.1f} CPU s; largest process {peak / 1e6:.0f} MB")


def measure() -> list[Row]:
    tiny = ("abac", "--runs", 1, "--pairs", 2)
    with tempfile.TemporaryDirectory() as empty:
        rows = [timed(*tiny, label="A tiny simulation, compiling first", NUMBA_CACHE_DIR=empty)]
    timed(*tiny)
    rows += [timed(*tiny, label="The same, from the cache"), timed("teach", "--size", "small", "--runs", 4)]
    rows += [timed("teach", "--runs", 2, "--workers", 1), timed("teach"), timed("view")]
    real = {
        "`episodica fit`, Experiment 1": ("fit", DATA / "testing-effect" / "exp1_trials.csv"),
        "`episodica recall`, 80 patients": ("recall", DATA / "catfr"),
    }
    for label, arguments in real.items():
        if arguments[1].exists():
            timed(*arguments)
            rows.append(timed(*arguments, label=label))
    return rows


if __name__ == "__main__":
    for row in measure():
        print(row, f"({row.method})")
