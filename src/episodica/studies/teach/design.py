"""The experiment of Liu, Ranganath & O'Reilly (2024), written in the stages that any experiment uses."""

from typing import Annotated, Literal

from pydantic import Field

from episodica.circuits.contract import Coding
from episodica.circuits.stages import Fork, Pair, Practice, Pretrain, Recall, Sleep, Stage, Study
from episodica.leabra.parameters import Share

Model = Literal["teach", "sleep-all", "sleep-pri-weak", "sleep-add-rp"]
Epochs = Annotated[int, Field(ge=0, le=1000)]
TARGETS, NONTARGETS = {"role": ("target",)}, {"role": ("nontarget",)}


class TeachDesign(Coding):
    """Each scene has two words. One of them, the target, is practised."""

    models: Annotated[tuple[Model, ...], Field(min_length=1)] = ("teach",)
    """The accounts of sleep to simulate."""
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

    def pairs(self) -> list[Pair]:
        return [
            {"item": f"a{word.lower()}_{i}", "cue": f"S{i}", "family": f"S{i}", "context": context, "role": role}
            | {"word": f"{word}{i}", "letter": f"{word}{i}", "pool": pool}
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
        practice, once = Practice(where=TARGETS, epochs=self.practice_epochs), Sleep()
        extra = Sleep(epochs=self.extra_sleep_epochs)
        sleeps: dict[Model, tuple[list[Stage], list[Stage]]] = {
            "teach": ([once, extra.replace(where=TARGETS)], [once]),
            "sleep-all": ([once, extra], [once, extra]),
            "sleep-pri-weak": ([once, extra.replace(where=NONTARGETS)], [once, extra]),
            "sleep-add-rp": ([practice.replace(epochs=self.extra_sleep_epochs)], []),
        }
        after_practice, without_practice = sleeps[model]
        replay = [stage for stage in after_practice if isinstance(stage, Sleep)]
        wake, sleep = Recall(name="wake", where=NONTARGETS), Recall(name="sleep", where=NONTARGETS)
        branches = {
            "practised": (practice, Recall(name="wake"), *after_practice, Recall(name="sleep")),
            "control": (wake, *without_practice, sleep),
            "matched_control": (*replay, sleep),
        }
        return Fork(branches=branches)
