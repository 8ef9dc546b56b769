"""A study in one file outside the package: subjects guess among some options."""

import numpy as np
import pandas as pd

from episodica import Study
from episodica.report.page import Page
from episodica.settings import Settings


class GuessSettings(Settings):
    """The settings of the guessing study."""

    runs: int = 20
    """Simulated subjects."""
    options: int = 4
    """Answers to choose from."""
    seed: int = 0
    """The seed of everything random."""


def guess(settings, number):
    choices = np.random.default_rng([settings.seed, number]).integers(settings.options, size=400)
    return {"run": number, "accuracy": float(np.mean(choices == 0)), "trials": len(choices)}


def work(run, settings):
    done = run.map(guess, {f"subject {number}": (settings, number) for number in range(settings.runs)})
    subjects = pd.DataFrame(done.values())
    finding = f"Guessing was right {subjects['accuracy'].mean():.0%} of the time."
    return run.finish({"subjects": subjects}, summary=finding, page=Page("Guessing", finding))


STUDY = Study(
    "guess",
    "Let subjects guess.",
    GuessSettings,
    work,
    example="--options 2",
    options=["runs", "options"],
    measures=["accuracy"],
)
