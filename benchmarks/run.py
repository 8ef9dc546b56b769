"""Rerun the benchmarks and rewrite their tables in docs/performance.md: `python benchmarks/run.py [AREA...]`."""

import importlib
import os
import platform
import re
import sys
from pathlib import Path

import scipy.linalg  # noqa: F401  (its BLAS can be limited only once it is loaded)
from threadpoolctl import threadpool_info, threadpool_limits
from timing import Row

AREAS = (
    "released",
    "inside",
    "commands",
    "engine",
    "designs",
    "fitting",
    "recall",
    "cmr",
    "decoding",
    "participant",
    "free_recall",
    "foundation",
)
PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = next((pair for pair in ((1, "s"), (1e-3, "ms")) if seconds >= pair[0]), (1e-6, "µs"))
    return f"{float(f'{seconds / scale:.3g}'):,g} {unit}"


def table(rows: list[Row]) -> str:
    columns = {
        "Work": [row.work for row in rows],
        "Ours": [duration(row.ours) for row in rows],
        "Peer": [
            f"{duration(row.peer)}: {row.peer_name}, {'rerun' if row.peer_rerun else 'stated'}" if row.peer else ""
            for row in rows
        ],
        "Ratio": [f"{float(f'{row.peer / row.ours:.3g}'):,g}×" if row.peer else "" for row in rows],
        "Floor": [duration(row.floor) for row in rows],
        "Method": [row.method for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    lines = [list(columns), ["---"] * len(columns), *zip(*columns.values(), strict=True)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def hardware() -> str:
    import llvmlite.binding
    import numba
    import numpy

    return (
        f"Measured on {os.cpu_count()} cores ({llvmlite.binding.get_host_cpu_name()}), {platform.system()}, "
        f"Python {platform.python_version()}, NumPy {numpy.__version__} and Numba {numba.__version__}. "
        f"BLAS used its {threadpool_info()[0].get('architecture', 'default')} kernels."
    )


def rewrite(marker: str, text: str) -> None:
    pattern = re.compile(rf"(<!-- {marker} -->\n).*?(<!-- end -->)", re.DOTALL)
    PAGE.write_text(pattern.sub(lambda found: f"{found[1]}\n{text}\n\n{found[2]}", PAGE.read_text("utf-8")), "utf-8")
    print(text, flush=True)


if __name__ == "__main__":
    rewrite("hardware", hardware())
    for area in sys.argv[1:] or AREAS:
        module = importlib.import_module(area)
        with threadpool_limits(1):
            rewrite(area, table(module.measure()))
