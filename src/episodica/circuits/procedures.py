"""Stages in which the network's answers decide what happens next."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from episodica.circuits.block import Block, Label
from episodica.leabra.parameters import NonNegative, Share
from episodica.settings import Settings

Flips = Annotated[int, Field(ge=0, le=10)]
Phase = Literal["both", "study", "recall"]
RESTUDY, TEST, TEST_WITH_FEEDBACK, FINAL_TEST = "study", "test", "feedback", "final"
"""The steps of `ForcedChoice`."""


class ForcedChoice(Block):
    """Choices among the words in the table's columns `option_1`, `option_2` and so on, where an empty one is no option.

    The column `step` says what a row is. `study` shows the pair. After a `test` the network learns its own answer, and
    after `feedback` the right one too. A `final` test changes nothing.
    """

    do: Literal["test"] = "test"
    show: tuple[str, ...] = ("cue",)
    other_kinds: ClassVar = ("study", "own-answer", "practice-with-feedback")
    columns: ClassVar = ("step", "option_1", "option_2")
    noise: NonNegative = 0
    """The standard deviation of the noise on each option's evidence."""
    criteria: tuple[float, ...] = ()
    """The leads of the chosen option over the next that earn the ratings from 2 up."""
    attention: Share = 1
    """The chance that feedback is learned from."""


class RecallPeriod(Settings):
    """What follows each list."""

    distractors: Annotated[int, Field(ge=0, le=100)] = 3
    """Meaningless items after each list, which stand for the arithmetic. They are learned, and context drifts on."""
    attempts: Annotated[int, Field(ge=1, le=100)] = 10
    """Attempts at recall after each list, which stand for the 30 s."""


class MemorySearch(Settings):
    """The assumptions that a network needs to recall freely."""

    drift: Flips = 2
    """Of the 10 active units in each context pool, how many change with each word."""
    onset_pools: Annotated[int, Field(ge=0, le=3)] = 2
    """Of the 3 context pools, how many return to one fixed state when a list or its recall begins."""
    list_gap: Annotated[int, Field(ge=0, le=1000)] = 6
    """Steps of drift between lists."""
    retention: Share = 0.25
    """The share of all that the hippocampus has learned from lists that is left when the next begins."""
    fatigue: NonNegative = 0.25
    """The excitation that a CA3 unit loses after it has been fully active in an attempt at recall."""
    fatigue_left: Share = 0.95
    """The share of that loss that is left one attempt later."""
    noise: NonNegative = 0.04
    """Standard deviation of the noise in each CA3 unit's excitation, drawn anew for each attempt."""
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.7
    """A word is said if the cosine between its form and that in ECout is at least this."""


class Lesion(Settings):
    """A share of the fibres that bring in one part of each item is cut."""

    part: str = "context"
    damage: Share = 0
    during: Phase = "both"

    @property
    def name(self) -> str:
        return f"{self.part}-{100 * self.damage:g}" if self.damage else "intact"


class ElectrodeSettings(Settings):
    """How a layer is recorded."""

    sites: Annotated[int, Field(ge=1)] = 10
    """Sites in each layer."""
    channels: Annotated[int, Field(ge=1)] = 8
    """Channels at each site, in the place of a patient's frequencies. Each sums its own random share of the units."""
    bin_ms: Annotated[int, Field(ge=1)] = 10
    """Cycles, of 1 ms each, that are averaged into one time before recall."""


class FreeRecall(Block, RecallPeriod):
    """The network studies each of the table's lists, is distracted, and then cues itself with what it retrieves."""

    do: Literal["free-recall"] = "free-recall"
    show: tuple[str, ...] = ("word", "semantic")
    name: Label = "free recall"
    epochs: Annotated[int, Field(ge=1, le=1)] = 1
    usual_kind: ClassVar = "study"
    measures: ClassVar = ("serial_position", "correct")
    other_kinds: ClassVar = ("test",)
    other_parts: ClassVar = ("word", "context")
    columns: ClassVar = ("list",)
    search: MemorySearch = MemorySearch()
    tiring: str = "CA3"
    """The layer that gets noise and fatigue. They are given as its pattern, under a soft clamp."""
    lesion: Lesion = Lesion()
    record: tuple[str, ...] = ()
    """The layers that electrodes are put in."""
    electrodes: ElectrodeSettings = ElectrodeSettings()
