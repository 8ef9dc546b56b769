"""The network as a participant in the word-pair task. Run `python benchmarks/participant.py`."""

from timing import Row, cpu_seconds

from episodica import run_simulate_associates


def measure() -> list[Row]:
    def simulate(runs: int, items: int) -> None:
        run_simulate_associates(runs=runs, design={"items": items}, control=False, fit=False, scheduler="inline")

    simulate(1, 10)  # compiles
    method = "Through the API, scoring included, without fitting or report; mean of 5 people."
    return [
        Row(
            f"One simulated person, {items} word pairs",
            cpu_seconds(lambda n=items: simulate(5, n), 1) / 5,
            method=method,
        )
        for items in (90, 450)
    ]


if __name__ == "__main__":
    print(*measure(), sep="\n")
