"""The experiment of Liu, Ranganath & O'Reilly (2024), written in the stages that any experiment uses."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from episodica.circuits.contract import Coding
from episodica.circuits.stages import Fork, Pair, Practice, Pretrain, Recall, Sleep, Stage, Study
from episodica.leabra.parameters import Share
from episodica.settings import SettingsError

Model = Literal["teach", "sleep-all", "sleep-pri-weak", "sleep-add-rp"]
Epochs = Annotated[int, Field(ge=0, le=1000)]
TARGETS, NONTARGETS = {"role": ("target",)}, {"role": ("nontarget",)}
CELL = ["model", "distance", "relatedness", "delay"]
SCENE_SETS = ("unpractised_scene", "practised_scene")  # in the copy that practises every other scene, as people did


def _usual_models(earlier: dict[str, Any]) -> tuple[Model, ...]:
    return get_args(Model) if earlier.get("full") else ("teach",)


class TeachDesign(Coding):
    """Each scene has two words. One of them, the target, is practised."""

    full: bool = False
    """Also look inside the network, add the control that people had, and test TEACH against the other models."""
    models: tuple[Model, ...] = Field(
        default_factory=_usual_models, min_length=1, json_schema_extra={"default": ["teach"]}
    )
    """The accounts of sleep to simulate. With `full`, all four by default."""
    distances: Annotated[tuple[Literal["close", "far"], ...], Field(min_length=1)] = ("close", "far")
    """Whether a scene's two words are studied in one context or in two."""
    relatednesses: Annotated[tuple[Literal["related", "unrelated"], ...], Field(min_length=1)] = (
        "related",
        "unrelated",
    )
    """Whether pretraining ties a scene's two words together."""
    scenes: Annotated[int, Field(ge=1, le=1000)] = 12
    """The number of scenes."""
    pretraining_epochs: Epochs = 30
    """Passes through the words before the experiment."""
    study_epochs: Epochs = 8
    """Passes through all pairs."""
    practice_epochs: Epochs = 16
    """Passes through the targets."""
    extra_sleep_epochs: Epochs = 4
    """Replays of the practised pairs, after one replay of all pairs."""
    semantic_relatedness: Share = 1
    """In the related conditions, the share of its pairmate's units that a word calls up."""
    unrelated_filler: bool = False
    """Whether an unrelated word is pretrained with an unused word, as in the article, or alone."""
    far_study_order: Literal["alternating", "blocked"] = "blocked"
    """Whether far pairs form two lists, nontargets first, as in the article, or alternate, as in its authors' code."""

    @model_validator(mode="after")
    def _check_full(self) -> Self:
        if self.full and ("teach" not in self.models or self.scenes < 2):
            raise SettingsError("needs teach among the models, and two scenes or more.", ["full"])
        return self

    def pairs(self) -> list[Pair]:
        return [
            {"item": f"a{word.lower()}_{i}", "cue": f"S{i}", "family": f"S{i}", "context": context, "role": role}
            | {"word": f"{word}{i}", "letter": f"{word}{i}", "pool": pool, "scene_set": SCENE_SETS[i % 2]}
            for i in range(self.scenes)
            for word, context, role, pool in (("B", "first", "target", "1"), ("C", "second", "nontarget", "2"))
        ]

    def stages(self) -> list[Stage]:
        pretrain = Pretrain(epochs=self.pretraining_epochs, filler=self.unrelated_filler)
        strengths = {"related": self.semantic_relatedness, "unrelated": 0}
        study = Study(epochs=self.study_epochs)
        lists = (study.replace(where=NONTARGETS), study.replace(where=TARGETS))
        studying = {
            "close": (study.replace(context="first"),),
            "far": lists if self.far_study_order == "blocked" else (study,),
        }
        return [
            Fork(
                factor="relatedness",
                branches={r: (pretrain.replace(relatedness=strengths[r]),) for r in self.relatednesses},
            ),
            Fork(factor="distance", branches={distance: studying[distance] for distance in self.distances}),
            Fork(factor="model", branches={model: (self._branches(model),) for model in self.models}),
        ]

    def _branches(self, model: Model) -> Fork:
        practice, once = Practice(where=TARGETS, epochs=self.practice_epochs), Sleep(name="replay")
        extra = once.replace(epochs=self.extra_sleep_epochs)
        first = once.replace(name="first replay")  # stages that `full` looks into have names of their own
        sleeps: dict[Model, tuple[list[Stage], list[Stage]]] = {
            "teach": ([first, extra.replace(name="extra replay", where=TARGETS)], [once]),
            "sleep-all": ([first, extra], [once, extra]),
            "sleep-pri-weak": ([first, extra.replace(where=NONTARGETS)], [once, extra]),
            "sleep-add-rp": ([practice.replace(name="extra practice", epochs=self.extra_sleep_epochs)], []),
        }
        after_practice, without_practice = sleeps[model]
        replay = [stage.replace(name=once.name) for stage in after_practice if isinstance(stage, Sleep)]
        wake, sleep = Recall(name="wake", where=NONTARGETS), Recall(name="sleep", where=NONTARGETS)
        branches = {
            "practised": (practice, Recall(name="wake"), *after_practice, Recall(name="sleep")),
            "control": (wake, *without_practice, sleep),
            "matched_control": (*replay, sleep),
        }
        if self.full and model == "teach":
            half = TARGETS | {"scene_set": SCENE_SETS[1:]}
            some = practice.replace(name="half practice", where=half)
            branches["half"] = (some, wake, once, extra.replace(where=half), sleep)
        return Fork(branches=branches)
