"""A study small enough to crash, kill and resume in tests. As a script, it has no main guard on purpose."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.errors import InputError
from episodica.runs import Run
from episodica.settings import Settings, resolve


class ToySettings(Settings):
    runs: int = 4
    seed: int = 0
    gain: float = 1.0
    label: str = "a"
    pause: float = 0.0


def subject(settings, number, trouble=None):
    time.sleep(settings.pause)
    if trouble == "raise":
        raise ZeroDivisionError("planted")
    if trouble == "input":
        raise InputError("planted mistake")
    if trouble == "die":
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    noise = np.random.default_rng([settings.seed, number]).normal(size=3)
    scores = pd.DataFrame({"run": number, "word": ["=1+1", "NA", "007"], "good": noise > 0, "score": noise})
    return {"scores": scores.assign(score=settings.gain * (10 + noise))}


def run_toy(config=None, *, out=None, workers=None, scheduler=None, trouble=None, inputs=(), seconds=None, **settings):
    chosen = resolve(ToySettings, config, **settings)
    with Run("toy", chosen, out=out, workers=workers, scheduler=scheduler, inputs=inputs) as run:
        return work(run, chosen, trouble, seconds)


def work(run, chosen, trouble=None, seconds=None):
    if chosen.gain < 0:
        raise InputError("the gain is negative")
    tasks = {f"run {n}": (chosen, n, (trouble or {}).get(n)) for n in range(chosen.runs)}
    done = run.map(subject, tasks, seconds=seconds)
    scores = pd.concat([result["scores"] for result in done.values()], ignore_index=True)
    return run.finish({"scores": scores}, summary="A toy.")


if __name__ == "__main__":
    run_toy(out=Path(sys.argv[1]), workers=int(sys.argv[2]), runs=int(sys.argv[3]), pause=float(sys.argv[4]))
