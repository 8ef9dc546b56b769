"""Five whole commands against an earlier revision, in turn on one core, in CPU time with their children.

`python benchmarks/released.py [--revision 0c45e1f] [--repeats 3] [WORD...]` times the rows whose names have a WORD.
"""

import argparse
import importlib.util
import io
import os
import resource
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from timing import Row

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
RELEASE = "0c45e1f"
ONE_WORKER = ("--workers", 1)


def one_core() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def cpu_time(source: Path, *arguments: object, out: Path | None = None) -> float:
    """Run the command from the package in `source`. Compiled code, Python's too, is cached as after an install."""
    environment = os.environ | {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "episodica", *map(str, arguments)]
        command += [] if arguments[0] == "check" else ["--out", str(out or folder)]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, env=environment, cwd=folder, stdout=subprocess.DEVNULL, preexec_fn=one_core, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(revision: str = RELEASE, repeats: int = 3, words: Sequence[str] = ("",)) -> list[Row]:
    if importlib.util.find_spec("nibabel") is None:
        sys.exit("Version 0.1.0 needs nibabel to decode. Install it first.")
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", revision, "src"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        sources = (folder / "src", ROOT / "src")
        commands = {
            "`teach --runs 2 --workers 1`": ("teach", "--runs", 2, *ONE_WORKER),
            "`recall` on the 80 patients": ("recall", DATA / "catfr"),
            "`fit` on Experiment 1": ("fit", DATA / "testing-effect" / "exp1_trials.csv"),
            "`check` on the 80 patients": ("check", DATA / "catfr"),
            "`decode` on 4 synthetic patients with 16 pairs": ("decode", folder / "16", *ONE_WORKER),
            "`decode` on 4 synthetic patients with 120 pairs": ("decode", folder / "120", *ONE_WORKER),
        }
        for label, arguments in commands.items():
            if not any(word in label for word in words):
                continue
            study, given = arguments[:2]
            if study == "decode":  # made by the earlier revision, so that both read it
                cpu_time(sources[0], "synth", "ieeg", "--subjects", 4, "--pairs", given.name, out=given)
            elif study != "teach" and not given.exists():
                print(f"{label} is left out: there is no {given}.", file=sys.stderr)
                continue
            for source in sources:  # fills the caches
                cpu_time(source, *(("teach", "--size", "small", "--runs", 1) if study == "teach" else arguments))
            turns = [[cpu_time(source, *arguments) for source in sources] for _ in range(repeats)]
            earlier, ours = map(statistics.median, zip(*turns, strict=True))
            peer = "0.1.0" if revision == RELEASE else revision
            rows.append(Row(label, ours, peer, earlier, method=f"CPU time on one core, median of {repeats}"))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--revision", default=RELEASE)
    parser.add_argument("--repeats", type=int, default=3)
    print(*measure(**vars(parser.parse_args())), sep="\n")
