"""The settings of `episodica fit`."""

from typing import Literal

from pydantic import Field, field_validator

from episodica.associates.models import DEFAULT_MODELS
from episodica.associates.settings import DataSettings, ItemFilter, Label, LearningModelSettings
from episodica.stats.formula import parse_formula


class FitSettings(DataSettings, LearningModelSettings):
    """The settings of `episodica fit`."""

    by: tuple[str, ...] = ()
    """Your columns to cross with practice, such as a delay. Each may vary within people or between them."""
    formula: str = ""
    """A mixed model of your own, as in "correct ~ condition * group + (1 | participant) + (1 | cue)"."""
    formula_rows: dict[str, tuple[Label, ...]] = {}
    """Fit the formula only to the final answers with these values, as in --set formula_rows.correct=1."""
    item_filter: ItemFilter = "pretest_wrong"
    """The items in statistics and figures: those wrong in the pre-test, those rated 0.5 or less there, or all."""
    fit_items: Literal["all", "filtered"] = "all"
    """The items in the likelihood. The paper used all."""
    item_effects: Literal["auto", "always", "never"] = "auto"
    """When to add a random intercept per cue. `auto` adds it where cues are not counterbalanced over conditions."""
    equivalence_bound: float = Field(0.1, gt=0)
    """The standardised effect within which the equivalence test calls two conditions the same."""
    full: bool = False
    """Add cross-validation, parameter intervals, other filters and scores, and each model's largest testing effect."""
    folds: int = Field(5, ge=2, le=100)
    """Folds of items for cross-validation."""

    @field_validator("formula")
    @classmethod
    def _check_formula(cls, formula: str) -> str:
        if formula:
            parse_formula(formula)
        return formula

    def wanted_columns(self) -> tuple[str, ...]:
        named = parse_formula(self.formula).columns if self.formula else []
        return (*super().wanted_columns(), *self.by, *named, *self.formula_rows, *self.model_columns())

    @property
    def adds_item_effects(self) -> bool:
        """Whether an experiment that is not counterbalanced gets item effects. The published analysis has none."""
        return self.item_effects == "always" or (self.item_effects == "auto" and not self.preset)

    def default_models(self) -> tuple[str, ...]:
        return tuple(map(str, range(1, 11))) if self.preset else DEFAULT_MODELS
