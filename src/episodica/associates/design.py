"""A planned experiment, and its trials before anyone has answered them."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from episodica.settings import Settings, SettingsError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

PRETEST, PRACTICE, FINAL = 2, 3, (4, 5)
MAX_TRIALS = 5_000_000


class Design(Settings):
    """A testing-effect experiment: a pre-test, test or study practice, then final tests. The defaults are the size
    of Chen et al. (2025)."""

    items: int = Field(90, ge=4, le=5000)
    """How many word pairs each person learns."""
    options: int = Field(4, ge=2, le=26)
    """Options per choice, the target included."""
    study_share: float = Field(0.2, gt=0, lt=1)
    """The share of items that are studied again. The rest are tested."""
    practice_rounds: int = Field(1, ge=1, le=20)
    """How often each item is practised."""
    final_tests: int = Field(2, ge=1, le=2)
    """How often each item is tested at the end."""
    feedback: bool = True
    """Whether the right answer is shown after each practice test."""
    counterbalanced: bool = True
    """Whether the study items rotate over people, or are the same for all."""
    typed: bool = False
    """Whether answers are typed, with no options, ratings or pre-test. Not for networks."""
    unpractised_share: float = Field(0, ge=0, lt=1)
    """The share of items that are neither studied again nor tested in practice. Not for networks."""
    delays: tuple[Annotated[float, Field(ge=0)], ...] = Field((), max_length=12)
    """Delays before the final test, over which each person's items are spread. Not for networks."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 < self.study_items < self.items - self.unpractised_items:
            raise SettingsError("leaves no study item or no test item.", ["study_share"])
        return self

    @property
    def study_items(self) -> int:
        return round(self.items * self.study_share)

    @property
    def unpractised_items(self) -> int:
        return round(self.items * self.unpractised_share)

    def places(self, person: int) -> "np.ndarray":
        """Return each item's place in the `person`-th participant's order, which begins with the study items."""
        import numpy as np

        return (np.arange(self.items) - person * self.study_items * self.counterbalanced) % self.items

    def check_for_networks(self) -> None:
        """Refuse what only the learning models can simulate."""
        for name in ("typed", "unpractised_share", "delays"):
            if getattr(self, name):
                raise SettingsError("is for synth associates and recover. A network cannot take it.", ["design", name])

    @property
    def trials_per_person(self) -> int:
        return self.items * (1 + self.practice_rounds + self.final_tests)

    def check_size(self, people: int, setting: str) -> None:
        """Refuse the `setting` that gives the number of people, if they would have too many trials."""
        if people * self.trials_per_person > MAX_TRIALS:
            raise SettingsError(f"makes more than the limit of {MAX_TRIALS:,} trials.", [setting])


def schedule(design: Design, person: int, rng: "np.random.Generator") -> "pd.DataFrame":
    """Return the trials of the `person`-th participant (from 0), in the order in which they are run.

    The columns are those of a trial table but for the participant and the responses: phase, trial, cue, target,
    option1 and so on, condition and feedback. Add participant, choice and rating (1 to 5), and `fit` reads it.
    """
    import numpy as np
    import pandas as pd

    width = len(str(design.items))
    cues = np.array([f"cue{item + 1:0{width}d}" for item in range(design.items)], dtype=object)
    words = np.array([[f"word{cue[3:]}{chr(ord('a') + n)}" for n in range(design.options)] for cue in cues], object)
    studied = design.places(person) < design.study_items

    rounds = [PRETEST, *[PRACTICE] * design.practice_rounds, *FINAL[: design.final_tests]]
    phase = np.repeat(rounds, design.items)
    item = np.concatenate([rng.permutation(design.items) for _ in rounds])
    shown = words[item[:, None], rng.random((len(item), design.options)).argsort(axis=1)]
    practice = phase == PRACTICE
    return pd.DataFrame(
        {
            "phase": phase,
            "trial": np.arange(len(phase)) - np.searchsorted(phase, phase) + 1,
            "cue": cues[item],
            "target": words[item, 0],
            **{f"option{n + 1}": shown[:, n] for n in range(design.options)},
            "condition": pd.Series(np.where(studied[item], "study", "test")).where(practice),
            "feedback": pd.arrays.IntegerArray(np.full(len(phase), int(design.feedback)), mask=~practice),
        }
    )
