"""What it costs to look inside an experiment."""

from functools import partial
from pathlib import Path

from timing import Row, cpu_seconds

import episodica
from episodica.studies import find_study

EXAMPLE = Path(__file__).parents[1] / "examples" / "retrieval_induced_forgetting.toml"
ACTIVITY = {"layers": ["DG", "CA3", "CA1"], "cycles": {"initial": 20, "settled": 100}, "input": "ECin"}
ASKED = {
    "three layers at each test, with similarity and separation": (EXAMPLE, ACTIVITY),
    "those in every trial of study and practice too": (
        EXAMPLE,
        ACTIVITY | {"stages": ["study", "practice", "test"], "compared": ["test"]},
    ),
    "Schapiro et al.'s three layers": ("schapiro2017-pairs", {"layers": ["DG", "CA3", "CA1"]}),
    "weight change": (EXAMPLE, {"weights": True}),
}


def measure(repeats: int = 3) -> list[Row]:
    """Time each design with and without its recording, by turns."""
    rows = []
    for work, (design, inside) in ASKED.items():
        settings = find_study("experiment").resolve(design, inside=inside, runs=2 if design == EXAMPLE else 10)
        both = [
            partial(episodica.run_experiment, one, scheduler="inline")
            for one in (settings, settings.replace(inside={}))
        ]
        times = [[cpu_seconds(run, 1) for run in both] for _ in range(repeats)]
        recording, plain = map(min, zip(*times, strict=True))
        method = f"{settings.runs} subjects, no report; {recording / plain - 1:+.1%}"
        rows.append(Row(f"Recording {work}", recording, "no recording", plain, method=method))
    return rows


if __name__ == "__main__":
    for row in measure():
        print(row, f"({row.method})")
