"""Synthetic participants' early trials, after which a model can make their final choices."""

import numpy as np
import pandas as pd

from episodica.associates.design import FINAL, PRACTICE, PRETEST, Design, schedule
from episodica.associates.schema import OWN
from episodica.associates.settings import DataSettings
from episodica.associates.trials import option_columns, prepare_trials

KNOWN_SHARES = {False: (0.05, 0.5), True: (0.3, 0.7)}
"""The range of the share of items that people know before practice, without and with typed answers."""


def _early_answers(design: Design, person: int, rng: np.random.Generator, missed_share: float = 0) -> pd.DataFrame:
    """Return a person's trial table with the pre-test and practice answered, and the target as each final choice.

    The learning models take those early answers as given, so they come from a simple stand-in: a person knows a
    share of the items, mostly answers them rightly and confidently, and otherwise guesses, with a favourite guess
    per item. With feedback, each practice round teaches a third of the rest.
    """
    trials = schedule(design, person, rng)
    n = len(trials)
    item = pd.factorize(trials["cue"], sort=True)[0]
    words = np.sort(trials[option_columns(trials)].to_numpy(object), axis=1)  # the target sorts first
    earlier_rounds = np.maximum(np.arange(n) // design.items - 1, 0) * design.feedback
    known_share = 1 - (1 - rng.uniform(*KNOWN_SHARES[design.typed])) * (2 / 3) ** earlier_rounds
    recalled = (rng.random(design.items)[item] < known_share) & (rng.random(n) < 0.9)
    favourite = rng.integers(design.options, size=design.items)[item]
    guess = np.where(rng.random(n) < 0.4, favourite, rng.integers(design.options, size=n))
    study = (trials["condition"] == "study").to_numpy()
    early = trials["phase"].isin([PRETEST, PRACTICE]).to_numpy()
    choice = words[np.arange(n), np.where(recalled | study | ~early, 0, guess)]
    rating = np.clip(np.round(rng.normal(np.where(recalled | study, 4.4, 1.8), 1.0)), 1, 5)
    missed = (rng.random(n) < missed_share) & ~study
    trials.insert(0, "participant", f"synthetic{person + 1:05d}")
    trials = trials.assign(choice=np.where(missed, np.nan, choice), rating=np.where(missed, np.nan, rating))
    if design.typed:
        trials["choice"] = trials["choice"].where(recalled | study | ~early)
        trials = trials[trials["phase"] != PRETEST].drop(columns=[*option_columns(trials), "rating"])
    return _with_factors(trials, design, person) if design.unpractised_items or design.delays else trials


def _with_factors(trials: pd.DataFrame, design: Design, person: int) -> pd.DataFrame:
    """Leave the items that follow the study items unpractised, and deal each condition's items out to the delays."""
    place = design.places(person)[pd.factorize(trials["cue"], sort=True)[0]]
    practice, final = trials["phase"] == PRACTICE, trials["phase"].isin(FINAL)
    if design.delays:
        delays = np.array([f"{delay:.12g}" for delay in design.delays])
        trials[f"{OWN}delay"] = pd.Series(delays[(place + person) % len(delays)], trials.index).where(final)
    unpractised = (place >= design.study_items) & (place < design.study_items + design.unpractised_items)
    trials.loc[unpractised, "condition"] = "none"
    return trials[~(practice & unpractised)]


def early_trials(design: Design, subjects: int, seed: int, missed_share: float = 0) -> pd.DataFrame:
    """Return a checked trial table of `subjects` people, whose final choices are yet to be drawn."""
    people = [_early_answers(design, n, np.random.default_rng([seed, n]), missed_share) for n in range(subjects)]
    return prepare_trials(pd.concat(people).assign(experiment="1"), DataSettings(rating_range=(1, 5)))
