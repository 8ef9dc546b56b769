"""What it costs to look inside an experiment."""

from functools import partial
from pathlib import Path

from timing import Row, cpu_seconds

import episodica

EXAMPLE = Path(__file__).parents[1] / "examples" / "retrieval_induced_forgetting.toml"
ACTIVITY = {"layers": ["DG", "CA3", "CA1"], "cycles": {"initial": 20, "settled": 100}, "input": "ECin"}
ASKED = {
    "three layers at each test, with similarity and separation": (EXAMPLE, ACTIVITY),
    "those in every trial of study and practice too": (
        EXAMPLE,
        ACTIVITY | {"stages": ["study", "practice", "test"], "compared": ["test"]},
    ),
    "weight change": (EXAMPLE, {"weights": True}),
}


def measure(repeats: int = 3) -> list[Row]:
    """Time each design with and without its recording, by turns."""
    rows = []
    for work, (design, inside) in ASKED.items():
        run = partial(episodica.run_experiment, design, runs=2, scheduler="inline")
        times = [[cpu_seconds(partial(run, inside=one), 1) for one in (inside, {"layers": []})] for _ in range(repeats)]
        recording, plain = map(min, zip(*times, strict=True))
        method = f"2 subjects, no report; {recording / plain - 1:+.1%}"
        rows.append(Row(f"Recording {work}", recording, "no recording", plain, method=method))
    return rows


if __name__ == "__main__":
    for row in measure():
        print(row, f"({row.method})")
