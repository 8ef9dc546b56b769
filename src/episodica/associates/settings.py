"""Every choice in reading and analysing a testing-effect experiment."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, InstanceOf, SerializerFunctionWrapHandler, WrapSerializer, model_validator
from pydantic.json_schema import SkipJsonSchema

from episodica.associates.models import DEFAULT_MODELS, MODELS, AnyModel, Model, check_names, find_model, learning_model
from episodica.errors import unknown_name
from episodica.fitting import FittedModel
from episodica.fitting.settings import FittingSettings
from episodica.settings import Settings, SettingsError

ItemFilter = Literal["pretest_wrong", "low_confidence", "none"]
Label = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]


class Columns(Settings):
    """Your names for the trial table's columns, where they are not among the usual ones."""

    experiment: str | None = None
    """Which experiment a row belongs to. Optional."""
    participant: str | None = None
    """The person's id. In a folder with a file per person, the file's name serves."""
    phase: str | None = None
    """The part of the session; see `phases`."""
    trial: str | None = None
    """The trial's number within its phase. Needed only if an item is practised twice in one phase."""
    cue: str | None = None
    """The word shown."""
    target: str | None = None
    """The right answer."""
    options: tuple[str, ...] = ()
    """One column per option, or one column that lists them. The target must be among the options."""
    condition: str | None = None
    """Test or study, on practice trials. On other rows it may also be none, for a pair that was not practised."""
    choice: str | None = None
    """The option chosen, as its text. Empty, NA or -1 for a missed trial."""
    response: str | None = None
    """The answer as typed or spoken. An empty one is wrong."""
    correct: str | None = None
    """Your own score, 1 or 0, for tests without options."""
    response_time: str | None = None
    """The time to answer, in any unit."""
    rating: str | None = None
    """Confidence as rated."""
    feedback: str | None = None
    """1 if the right answer was shown after a practice trial, 0 if not."""
    pretest_response: tuple[str, ...] = ()
    """With a row per pair: the answer in the pre-test."""
    practice_response: tuple[str, ...] = ()
    """With a row per pair: the answer in each round of practice."""
    final_response: tuple[str, ...] = ()
    """With a row per pair: the answer in each final test."""
    pretest_correct: tuple[str, ...] = ()
    """With a row per pair: your score in the pre-test."""
    practice_correct: tuple[str, ...] = ()
    """With a row per pair: your score in each round of practice."""
    final_correct: tuple[str, ...] = ()
    """With a row per pair: your score in each final test."""


class Phases(Settings):
    """The values of the phase column. Case does not matter."""

    study: tuple[Label, ...] = ("study", "initial study", "learn", "learning", "encoding", "exposure")
    """The first showing of the pairs."""
    pretest: tuple[Label, ...] = ("2", "pretest", "pre-test", "pre")
    """The test before practice, without feedback."""
    practice: tuple[Label, ...] = ("3", "practice", "restudy", "retrieval", "retrieval practice")
    """Test or study trials. Several phases are taken in this order."""
    final: tuple[Label, ...] = ("4", "5", "final", "final test", "final1", "final2", "posttest", "post-test", "post")
    """The final tests, without feedback."""
    ignored: tuple[Label, ...] = ("1",)
    """Phases to leave out, such as a warm-up. A value listed above is not left out."""


class Screen(Settings):
    """A screening question that excludes a person."""

    column: str
    """The column that holds the answer: a number, or true or false."""
    above: float = 0
    """Answers above this exclude."""
    reason: str
    """The reason to record."""


class DataSettings(Settings):
    """How to read the trials, and whom to exclude."""

    columns: Columns = Columns()
    """Your names for the columns, as in --columns participant=ID,cue=prompt,options=left+middle+right."""
    phases: Phases = Phases()
    """Your names for the phases."""
    test_labels: tuple[Label, ...] = ("test", "testing", "tested", "retrieval", "retrieval practice", "quiz", "T")
    """Values of the condition column that mean a test trial."""
    study_labels: tuple[Label, ...] = ("study", "restudy", "re-study", "studied", "restudied", "read", "S")
    """Values of the condition column that mean a study trial."""
    none_labels: tuple[Label, ...] = ("none", "baseline", "control", "no practice", "unpractised", "unpracticed", "N")
    """Values of the condition column that mean a pair which was not practised."""
    keep: tuple[str, ...] = ()
    """Columns of your own to keep in trials.csv and items.csv, besides those that the analysis uses."""
    misspellings: Literal["credit", "list"] = "credit"
    """Whether a typed answer one edit from the target counts as right, or is only listed in review.csv."""
    review: Path | None = None
    """Your edited copy of review.csv, which overrules the scoring of the typed answers in it."""
    rescore: bool = False
    """Score the typed answers even though the file has scores of its own."""
    rating_range: tuple[float, float] | None = None
    """The ratings that mean least and most confident. If not given, the data must fit a scale of 1 to 5."""
    feedback: bool | None = None
    """Whether practice tests had feedback, for files that do not say."""
    missed: Literal["omit", "incorrect"] = "omit"
    """Whether a missed choice, or a gap in your scores, is left out or wrong. An empty typed answer is always wrong."""
    min_accuracy: float | None = Field(None, ge=0, le=1)
    """Exclude people whose final-test accuracy is below this. By default chance plus 0.09, and no cut for recall."""
    max_missing: float = Field(0.2, ge=0, le=1)
    """Exclude people who lack an answer on more than this share of the experiment's trials."""
    screens: tuple[Screen, ...] = (
        Screen(column="swahili_knowledge", above=1, reason="knew_swahili"),
        Screen(column="previous_subject", reason="previous_participant"),
    )
    """Screening questions. Each applies where its column is present."""
    overrides: Path | None = None
    """A table of decisions that the data do not show: participant, included (1 or 0), reason, and maybe experiment."""
    preset: Literal["chen2025"] | None = None
    """The published analysis: its Models 1 to 10, parameter counts, headline coefficient and all its exclusions."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.rating_range and self.rating_range[0] == self.rating_range[1]:
            raise SettingsError("should be two different ratings, as in [1, 7].", ["rating_range"])
        return self

    def wanted_columns(self) -> tuple[str, ...]:
        """Return the user's own columns that the run needs."""
        return self.keep


def _as_model(value: Any) -> Any:
    if isinstance(value, type):
        raise SettingsError(f"is a class. Give a model made from it, as in {value.__name__}().")
    if isinstance(value, FittedModel):
        if not (hasattr(value, "name") and hasattr(value, "parameters")):
            raise SettingsError(f"{type(value).__name__} needs a name and parameters.")
        check_names(value.name, value.bounds)
        return value
    return learning_model(value) if callable(value) else value


def _recorded(model: Any, usual: SerializerFunctionWrapHandler) -> Any:
    """Return what run.json says of a model. A user's class is code, of which it can give only the outline."""
    if not isinstance(model, FittedModel):
        return usual(model)
    bounds = {name: [one.low, one.high] for name, one in model.bounds.items()}
    return {"name": model.name, "class": type(model).__qualname__, "bounds": bounds}


_Own = SkipJsonSchema[InstanceOf[FittedModel]]
ModelChoice = Annotated[Model | Label | _Own, BeforeValidator(_as_model), WrapSerializer(_recorded)]
CustomModel = Annotated[Model | _Own, BeforeValidator(_as_model), WrapSerializer(_recorded)]


class LearningModelSettings(FittingSettings):
    """Which models to fit, and how."""

    models: tuple[ModelChoice, ...] = ()
    """Models by name or, in Python, as rule functions, `Model` or `FittedModel` values. By default all that suit."""
    custom_models: tuple[CustomModel, ...] = ()
    """Your own models. They are fitted beside the others."""
    readout: Literal["sigmoid", "softmax"] = "sigmoid"
    """The paper's normalised sigmoid, or for every model its softmax limit, which drops the unrecoverable b."""
    study_confidence: Literal["mean_test", "rated", "zero"] = "mean_test"
    """A study trial's confidence in the models: the person's mean over practice tests, their rating, or none."""
    delay: str | None = None
    """The column of each final test's delay, for models that forget. By default one called delay."""
    delays: dict[str, Annotated[float, Field(ge=0)]] = {}
    """How long each label in that column stands for, in any one unit, where the labels do not say."""

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        names = [model.name for model in self.chosen_models()]
        for name in names:
            if names.count(name) > 1:
                raise SettingsError(f'two different models are called "{name}". Rename one.', ["models"])
        return self

    def default_models(self) -> tuple[str, ...]:
        return DEFAULT_MODELS

    def model_columns(self) -> tuple[str, ...]:
        """Return the user's columns that the models read."""
        return (self.delay or "delay", *self.vary.values(), *(self.pool_by or ()))

    def chosen_models(self, defaults: Sequence[str] = ()) -> list[AnyModel]:
        """Return the models to fit, each once. `defaults` are those that suit the data, if not the usual ones."""
        own = tuple(model for model in (*self.models, *self.custom_models) if not isinstance(model, str))
        for model in own:
            if model.name in MODELS and getattr(model, "update", None) != MODELS[model.name].update:
                raise SettingsError(f'"{model.name}" is the name of a built-in model. Choose another.', ["models"])
        chosen: list[AnyModel] = []
        for wanted in (*(self.models or defaults or self.default_models()), *self.custom_models):
            model = find_model(wanted, own)
            if self.readout == "softmax" and isinstance(model, Model):
                model = model.replace(readout="softmax")
            if _identity(model) not in map(_identity, chosen):
                chosen.append(model)
        return chosen


def _identity(model: AnyModel) -> object:
    return dict(model) if isinstance(model, Model) else model


def check_ranges(ranges: Mapping[str, tuple[float, float]], models: Sequence[AnyModel]) -> None:
    """Refuse a range for a parameter that none of the models has."""
    known = {name for model in models for name in model.free}
    for name in ranges.keys() - known:
        raise SettingsError(str(unknown_name("free parameter", name, sorted(known))), ["parameters"])
