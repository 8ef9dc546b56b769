"""The settings of `episodica synth associates`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from episodica.associates.design import Design
from episodica.associates.models import find_model
from episodica.associates.settings import ModelChoice, check_ranges
from episodica.settings import Seed, Settings, SettingsError


class SynthAssociatesSettings(Settings):
    """The settings of `episodica synth associates`."""

    subjects: int = Field(60, ge=1, le=99_999)
    """How many synthetic people to make: a number, not a list of ids."""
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
        self.design.check_size(self.subjects, "subjects")
        model, design = find_model(self.model), self.design
        check_ranges(self.parameters, [model])
        if getattr(model, "forgets", False) and not any(design.delays):
            raise SettingsError("a model that forgets needs delays, as in [0, 7].", ["design", "delays"])
        if self.format == "jspsych" and (design.typed or design.unpractised_share or design.delays):
            raise SettingsError("must be table for typed answers, unpractised items or delays.", ["format"])
        return self
