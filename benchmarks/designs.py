"""Whole designs: a published model against its Go program, and how much of a long design is spent in the kernel."""

import time
from functools import partial
from unittest.mock import patch

from timing import Row, cpu_seconds

import episodica
from episodica.leabra import memory

LAYERS = [{"name": name, "shape": (5, 10), "role": name.lower()} for name in ("Input", "Hidden", "Target")]
WAYS = [("Input", "Hidden"), ("Hidden", "Target"), ("Target", "Hidden")]
SMALL = {"network": {"layers": LAYERS, "projections": [{"sender": a, "receiver": b} for a, b in WAYS]}}
LONG = {
    "10 items for 10,000 epochs": (10, {"epochs": 10_000, "order": "shuffled"}),
    "1,000 items, 100 drawn in each of 1,000 epochs": (1000, {"epochs": 1000, "trials": 100}),
    "100 items, with a test after each of 500 epochs": (100, {"epochs": 500, "test": {"name": "learning"}}),
}
run = partial(episodica.run_experiment, scheduler="inline")


def long_design(about: str, items: int, study: dict) -> Row:
    pairs = [{"input": f"in {number}", "target": f"out {number}"} for number in range(items)]
    in_kernel, execute = [], memory.execute

    def timed(*arguments: object) -> int:
        start = time.process_time()
        outcome = execute(*arguments)
        in_kernel.append(time.process_time() - start)
        return outcome

    with patch.object(memory, "execute", timed):
        whole = cpu_seconds(
            lambda: run(circuit=SMALL, pairs=pairs, stages=[{"do": "study"} | study, {"do": "test"}], runs=1), 1
        )
    method = f"150 units; {1 - sum(in_kernel) / whole:.0%} outside the kernel, which is the floor"
    return Row(f"100,000 trials: {about}", whole, floor=sum(in_kernel), method=method)


def measure() -> list[Row]:
    run("schapiro2017-pairs", runs=1)
    each = cpu_seconds(lambda: run("schapiro2017-pairs", runs=30), 1) / 30
    method = "30 subjects with their tables, no report; 800 training and 272 test trials"
    rows = [Row("A subject of `schapiro2017-pairs`", each, "Go", 4.3, peer_rerun=False, method=method)]
    return rows + [long_design(about, *design) for about, design in LONG.items()]


if __name__ == "__main__":
    for row in measure():
        print(row, f"({row.method})")
