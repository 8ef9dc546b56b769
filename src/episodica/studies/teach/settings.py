"""The settings of `episodica teach`."""

from typing import Any, Literal, Self

from pydantic import model_validator

from episodica.circuits.protocol import Protocol
from episodica.circuits.teach import Circuit
from episodica.circuits.teach_design import TeachDesign
from episodica.settings import Runs, Seed

PAPER_TEXT = {
    "cortex_inputs": "words",
    "cortex_learns_in_study": True,
    "semantic_to_output": True,
    "letter_to_hippocampus": True,
    "pretrain_letters": True,
    "context_inhibits_semantics": True,
    "unrelated_filler": True,
    "far_study_order": "blocked",
    "item_units": 10,
    "context_units": (10, 10),
    "random_contexts": True,
    "hippocampus": "theremin",
}
AUTHORS_CODE = {
    "far_study_order": "alternating",
    "item_units": 9,
    "sleep_mossy": 1.0,
    "extra_sleep_epochs": 7,
    "postpone_practice_updates": True,
}
_PRESETS: dict[str, dict[str, Any]] = {"default": {}, "paper-text": PAPER_TEXT, "authors-code": AUTHORS_CODE}


class TeachSettings(Circuit, TeachDesign):
    """The settings of `episodica teach`."""

    runs: Runs = 20
    """Simulated subjects. Each has its own patterns, connections and weights, the same in all of its conditions."""
    seed: Seed = 0
    """The seed of everything random."""
    size: Literal["paper", "small"] = "paper"
    """15,668 units, or 6,718 for a first look."""
    preset: Literal["default", "paper-text", "authors-code"] = "default"
    """Follow the article, or the authors' program, wherever the two differ. Other settings win over the preset."""

    @model_validator(mode="after")
    def _apply_preset(self) -> Self:
        # The preset's values are not marked as set, so a copy with another preset does not keep them.
        self.__dict__.update({k: v for k, v in _PRESETS[self.preset].items() if k not in self.model_fields_set})
        self.__dict__["random_contexts"] &= not self.context_overlap
        return self

    def protocol(self) -> Protocol:
        return Protocol(self.stages(), self.pairs(), self.size, circuit=self, coding=self)
