"""The settings of `episodica teach`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, create_model

from episodica.circuits.inside import Inside
from episodica.circuits.teach import Circuit
from episodica.settings import Runs, Seed, Settings
from episodica.studies.teach.design import TeachDesign

if TYPE_CHECKING:
    from episodica.circuits.protocol import Protocol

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
_INSIDE = Inside(
    layers=("ECout", "CA3"),
    stages=("study", "practice", "wake", "first replay", "sleep"),
    compared=(),
    weights=("study", "practice", "first replay", "extra replay"),
)
_PRESETS: dict[str, dict[str, Any]] = {"default": {}, "paper-text": PAPER_TEXT, "authors-code": AUTHORS_CODE}


class _Preset(Settings):
    preset: Literal["default", "paper-text", "authors-code"] = "default"
    """Follow the article, or the authors' program, wherever the two differ. Other settings win over the preset."""


def _following_the_preset(name: str) -> Any:
    """Return a field whose default is the preset's. That does not count as given, so another preset replaces it."""
    own = (Circuit.model_fields | TeachDesign.model_fields)[name]

    def default(earlier: dict[str, Any]) -> Any:
        if name == "random_contexts" and earlier.get("context_overlap"):
            return False
        return _PRESETS[earlier.get("preset", "default")].get(name, own.default)

    field = Field(default_factory=default, description=own.description, json_schema_extra={"default": own.default})
    return Annotated[own.annotation, *own.metadata] if own.metadata else own.annotation, field


class _Choices(Circuit, TeachDesign, _Preset):
    """The last base's fields come first, so the preset is known before the defaults that follow it."""


if TYPE_CHECKING:
    _WithPresets = _Choices
else:
    _FOLLOWING = {name: _following_the_preset(name) for name in PAPER_TEXT | AUTHORS_CODE}
    _WithPresets = create_model("_WithPresets", __base__=_Choices, **_FOLLOWING)


class TeachSettings(_WithPresets):
    """The settings of `episodica teach`."""

    runs: Runs = 20
    """Simulated subjects. Each has its own patterns, connections and weights, the same in all of its conditions."""
    seed: Seed = 0
    """The seed of everything random."""
    size: Literal["paper", "small"] = "paper"
    """15,668 units, or 6,718 for a first look."""

    def protocol(self) -> "Protocol":
        from episodica.circuits.protocol import Protocol  # only now, since the help needs no engine

        circuit, measures = self.circuit_spec(self.size), ("hit_rate", "false_alarm_rate", "dprime")
        inside = _INSIDE if self.full else None
        return Protocol(
            circuit, self.stages(), self.pairs(), changes=self.changes, coding=self, measures=measures, inside=inside
        )
