"""Sleep in the two designs of Singh, Norman & Schapiro (2022). The Go times are stated ones."""

from itertools import takewhile

from timing import Row, cpu_seconds

from episodica.circuits.protocol import perform
from episodica.circuits.stages import Replay
from episodica.studies.experiment import STUDY
from episodica.studies.experiment.work import simulate_subject
from episodica.studies.subjects import subject_seed

GO = "tuned Go build"


def cycle(work, design, stage, go) -> Row:
    """Time the first block of a stage, in a subject who has just been trained."""
    settings = STUDY.resolve(design)
    protocol = settings.protocol(settings.table())
    subject, blocks = protocol.subject(subject_seed(0, 0)), protocol.conditions[0].blocks
    for block in takewhile(lambda block: not isinstance(block, Replay), blocks):
        perform(subject, block)
    replay = next(block for block in blocks if block.name == stage)
    sleep, network = protocol.plan.free_run(replay), subject.network
    network.configure(replay.changes)
    events = len(network.fork().run_free(sleep).events)
    seconds = cpu_seconds(lambda: network.fork().run_free(sleep)) / sleep.cycles
    return Row(work, seconds, GO, go, False, method=f"trained; {sleep.cycles:,} cycles with {events} learning events")


def whole_subject() -> Row:
    settings = STUDY.resolve("singh2022-categories")
    pairs, runs = settings.table(), range(5)
    seconds = cpu_seconds(lambda: [simulate_subject(settings, pairs, run) for run in runs], repeats=1) / len(runs)
    method = "training, sleep and tests; mean of 5 subjects. Go ran 210 more test trials"
    return Row("A subject of Simulation 1", seconds, GO, 46, False, method=method)


def measure() -> list[Row]:
    return [
        cycle("Sleep cycle, Simulation 1", "singh2022-categories", "nrem", 0.0010),
        cycle("NREM cycle, Simulation 2", "singh2022-continual", "nrem", 0.0011),
        cycle("REM cycle, Simulation 2", "singh2022-continual", "rem", 0.0006),
        whole_subject(),
    ]


if __name__ == "__main__":
    for each in measure():
        print(each, f"({each.method})")
