"""Which models suit a study's trials, and in what form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from episodica.associates.baselines import Means, with_baselines
from episodica.associates.delays import delay_column, with_delays
from episodica.associates.learner import RuleModel, as_fitted
from episodica.associates.models import AnyModel, Model
from episodica.associates.person import DELAY
from episodica.associates.schema import PERSON, typed
from episodica.associates.settings import LearningModelSettings
from episodica.fitting import FittedModel
from episodica.fitting.conditions import ByCondition
from episodica.fitting.people import as_set
from episodica.settings import SettingsError

WITHOUT_FEEDBACK = ("1", "8", "5-retrieved", "7-retrieved", "8-retrieved")
"""Without feedback the other rules of Chen et al. come to 1 or 8, since they differ in what a test teaches."""
FORGETTING = ("7", "8", "7-retrieved", "8-retrieved")
"""The default models that are also fitted with forgetting."""


@dataclass(frozen=True)
class Lineup:
    """The models as they are fitted."""

    models: list[FittedModel]
    recall: bool
    """Whether they have the recall readout."""
    extended: bool
    """Whether any is an extension of ours. The baselines are then among them."""
    factors: list[str]
    """The user's factors, with the delay."""
    within: list[str]
    """Those of which somebody has several levels."""

    @property
    def learners(self) -> list[FittedModel]:
        """The models without the baselines."""
        return [model for model in self.models if not isinstance(model, Means)]

    def table(self) -> pd.DataFrame:
        """Return each model's description, kind and free parameters."""
        rows = [(model.name, model.description, _kind(model), " ".join(model.free)) for model in self.models]
        table = pd.DataFrame(rows, columns=["model", "description", "kind", "free"])
        return table.assign(answers="right or wrong" if self.recall else "options")


def _kind(model: FittedModel) -> str:
    model = model.model if isinstance(model, ByCondition) else model
    if isinstance(model, RuleModel):
        return "extension" if model.recall or model.rule.retrieved or model.rule.forgets else "rule"
    return "baseline" if isinstance(model, Means) else "own"


def _has(models: Sequence[AnyModel], extension: str) -> bool:
    return any(isinstance(model, Model) and getattr(model, extension) for model in models)


def _practice_tests(trials: pd.DataFrame) -> pd.Series:
    return (trials["stage"] == "practice") & (trials["condition"] == "test")


def unsuited(trials: pd.DataFrame, settings: LearningModelSettings) -> dict[str, pd.Index]:
    """Return the people whom the chosen models cannot describe, each under the first reason."""
    tests = _practice_tests(trials)
    facts = trials[PERSON].assign(
        typed=typed(trials),
        tested=tests,
        scored=tests & trials["correct"].notna(),
        taught=tests & (trials["feedback"] == 1),
        unknown=tests & trials["feedback"].isna(),
        practised=trials["stage"] == "practice",
    )
    did = facts.groupby(PERSON).any()
    recall = did["typed"].groupby("experiment").transform("any")
    untaught = did["tested"] & ~did["taught"] & ~recall & (not _has(settings.chosen_models(), "retrieved"))
    reasons = {
        "who had no feedback, since the published models learn from the answer shown. Our extensions can do without: "
        "try --models 1,5-retrieved,8-retrieved": untaught,
        "whose practice answers are not in the data": recall & (~did["practised"] | (did["tested"] & ~did["scored"])),
        "of whom it is not known whether they had feedback": did["unknown"],
    }
    first = np.select(list(reasons.values()), list(reasons), "")
    return {reason: did.index[first == reason] for reason in reasons}


def line_up(
    settings: LearningModelSettings, trials: pd.DataFrame, by: Sequence[str] = (), *, planning: bool = False
) -> tuple[Lineup, pd.DataFrame, list[str]]:
    """Return the models for these trials, the trials with the columns that they need, and notes for the user.

    Unless models are named, choices get the published ones. Typed answers, and a design in `planning`, also get those
    for tests without feedback and for forgetting, if they have such tests or several delays.
    """
    recall, notes = bool(typed(trials).any()), []
    factors = [name for name in trials if name.casefold() in {factor.casefold() for factor in by}]
    column = delay_column(trials, settings.delay, factors)
    feedback = trials.loc[_practice_tests(trials), "feedback"]
    defaults = list(settings.default_models())
    if (recall or planning) and not settings.models:
        if (feedback == 0).any():
            defaults = [*defaults * bool((feedback == 1).any()), *WITHOUT_FEEDBACK]
        if column and trials.loc[trials["stage"] == "final", column].nunique() > 1:
            try:
                with_delays(trials, column, settings.delays)
                defaults += [f"{name}-forgetting" for name in FORGETTING if name in defaults]
            except SettingsError as error:
                notes.append(f"No model with forgetting was fitted: {error.problem}")
    chosen = settings.chosen_models(defaults)
    if _has(chosen, "forgets"):
        trials = with_delays(trials, column, settings.delays)
        factors = list(dict.fromkeys([*factors, str(column)] if trials[DELAY].nunique() <= 12 else factors))
        if not _within(trials, [DELAY]):
            notes.append(
                "Each person had one delay, so in their own fit forgetting cannot be told from k and b, and a model "
                "fits no better for having it. To estimate it, vary the delay within people, or fix k and b."
            )

    models = [as_fitted(model, settings.study_confidence, recall=recall) for model in chosen]
    models = as_set(models, dict(list(trials.groupby(PERSON))) if settings.vary else {}, settings)
    extended, within = any(_kind(model) == "extension" for model in models), _within(trials, factors)
    if extended:
        trials, baselines = with_baselines(trials, within, settings.study_confidence, recall)
        if taken := {model.name for model in models} & {model.name for model in baselines}:
            raise SettingsError(f'"{taken.pop()}" is the name of a baseline. Choose another.', ["models"])
        models += baselines
    return Lineup(models, recall, extended, factors, within), trials, notes


def _within(trials: pd.DataFrame, columns: list[str]) -> list[str]:
    people = trials[trials["stage"] == "final"].groupby(PERSON)
    return [column for column in columns if (people[column].nunique() > 1).any()]
