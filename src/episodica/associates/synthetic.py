"""Synthetic participants, whose final choices come from a known learning model."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from episodica.associates.design import MAX_TRIALS, PRACTICE, PRETEST, Design, schedule
from episodica.associates.learner import Learner
from episodica.associates.models import Model, find_model
from episodica.associates.person import encode
from episodica.associates.settings import DataSettings, ModelChoice
from episodica.associates.trials import option_columns, prepare_trials, with_whole_numbers
from episodica.errors import unknown_name
from episodica.settings import Seed, Settings, SettingsError

TYPICAL = {"alpha": (0.4, 0.85), "k": (2.0, 7.0), "b": (0.5, 10.0)}
"""Ranges near the fits of Chen et al. (2025). Any other parameter is drawn within its bounds."""


class SynthAssociatesSettings(Settings):
    """The settings of `episodica synth associates`."""

    subjects: int = Field(60, ge=1, le=99_999)
    """How many people."""
    design: Design = Design()
    """The experiment that they take."""
    model: ModelChoice = "5"
    """The model that makes their final choices."""
    parameters: dict[str, tuple[float, float]] = {}
    """Ranges from which each person's parameters are drawn, where the typical ones will not do."""
    missed_share: float = Field(0, ge=0, le=0.9)
    """The share of choices that go unanswered."""
    format: Literal["table", "jspsych"] = "table"
    """One tidy table, or a folder with a jsPsych file per person."""
    seed: Seed = 0
    """Seeds everything. A person's data do not depend on how many others there are."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.subjects * self.design.trials_per_person > MAX_TRIALS:
            raise SettingsError(f"makes more than the limit of {MAX_TRIALS:,} trials.", ["subjects"])
        check_ranges(self.parameters, [find_model(self.model)])
        return self


def check_ranges(ranges: Mapping[str, tuple[float, float]], models: list[Model]) -> None:
    """Refuse a range for a parameter that none of the models has."""
    known = {name for model in models for name in model.free}
    for name in ranges.keys() - known:
        raise SettingsError(str(unknown_name("free parameter", name, sorted(known))), ["parameters"])


def draw_parameters(
    model: Model, ranges: Mapping[str, tuple[float, float]], rng: np.random.Generator
) -> dict[str, float]:
    """Return the model's free parameters, each uniform in its range, or else in its bounds."""
    bounds = model.parameters
    return {
        name: float(rng.uniform(*np.sort(np.clip(ranges.get(name, bounds[name]), *bounds[name]))))
        for name in model.free
    }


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
    known_share = 1 - (1 - rng.uniform(0.05, 0.5)) * (2 / 3) ** earlier_rounds
    recalled = (rng.random(design.items)[item] < known_share) & (rng.random(n) < 0.9)
    favourite = rng.integers(design.options, size=design.items)[item]
    guess = np.where(rng.random(n) < 0.4, favourite, rng.integers(design.options, size=n))
    study = (trials["condition"] == "study").to_numpy()
    early = trials["phase"].isin([PRETEST, PRACTICE]).to_numpy()
    choice = words[np.arange(n), np.where(recalled | study | ~early, 0, guess)]
    rating = np.clip(np.round(rng.normal(np.where(recalled | study, 4.4, 1.8), 1.0)), 1, 5)
    missed = (rng.random(n) < missed_share) & ~study
    trials.insert(0, "participant", f"synthetic{person + 1:05d}")
    return trials.assign(choice=np.where(missed, np.nan, choice), rating=np.where(missed, np.nan, rating))


def early_trials(design: Design, subjects: int, seed: int, missed_share: float = 0) -> pd.DataFrame:
    """Return a checked trial table of `subjects` people, whose final choices are yet to be drawn."""
    people = [_early_answers(design, n, np.random.default_rng([seed, n]), missed_share) for n in range(subjects)]
    return prepare_trials(pd.concat(people).assign(experiment="1"), DataSettings(rating_range=(1, 5)))


def synthesize(settings: SynthAssociatesSettings | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a trial table that `fit` reads, and each person's planted parameters."""
    settings = settings or SynthAssociatesSettings()
    model = find_model(settings.model)
    trials = early_trials(settings.design, settings.subjects, settings.seed, settings.missed_share)
    choice = trials["choice"].to_numpy(object, copy=True)
    truth = []
    for participant, rows in trials.groupby("participant"):
        rng = np.random.default_rng([settings.seed, int(str(participant).removeprefix("synthetic")), 1])
        person = encode(rows)
        learner = Learner(model, person)
        parameters = draw_parameters(model, TYPICAL | settings.parameters, rng)
        for (item, _, answered, place), option in zip(person.finals, learner.simulate(parameters, rng), strict=True):
            if answered >= 0:
                choice[rows.index[0] + place] = person.words[item][option]
        truth.append({"participant": participant, "model": model.name, **learner.complete(parameters)})
    trials["choice"] = pd.Series(choice, dtype="str")
    trials["correct"] = (trials["choice"] == trials["target"]).astype(float).where(trials["choice"].notna())
    return with_whole_numbers(trials.drop(columns=["stage", "confidence"])), pd.DataFrame(truth)
