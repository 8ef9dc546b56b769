"""One simulated subject's free recall, on one core. Run it alone with `python benchmarks/free_recall.py`."""

from functools import partial

from threadpoolctl import threadpool_limits
from timing import Row, cpu_seconds

from episodica.studies.simulate_recall.settings import SimulateRecallSettings
from episodica.studies.simulate_recall.subject import simulate_subject

CASES = {
    "pretraining and 25 lists": {"lesions": (), "layers": ()},
    "the same, with three layers decoded": {"lesions": ()},
    "the same, and under four lesions (the default)": {},
}


def measure() -> list[Row]:
    with threadpool_limits(1):
        simulate_subject(SimulateRecallSettings(lists=4, lesions=()), 0)  # compiles
        return [
            Row(
                f"Simulated free recall, one subject: {name}",
                cpu_seconds(partial(simulate_subject, SimulateRecallSettings(**settings), 0), repeats=1),
                method="CPU time of one run. No other tool does this.",
            )
            for name, settings in CASES.items()
        ]


if __name__ == "__main__":
    print(*measure(), sep="\n")
