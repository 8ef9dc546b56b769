"""The settings of `episodica simulate recall`."""

from collections import Counter
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from episodica.circuits.builtin.free_recall import RecallCircuit
from episodica.circuits.procedures import ElectrodeSettings, Lesion, Phase, RecallPeriod
from episodica.decoding.settings import AnalysisSettings, GroupSettings, ModelSettings
from episodica.recall.settings import SummarySettings
from episodica.settings import Runs, SettingsError
from episodica.studies.variation import BetweenSubjects

MAX_WORDS = 1000  # beyond this, forms of 10 units in 49 can no longer be kept apart
MAX_LISTS = 1_000_000


class SimulateRecallSettings(BetweenSubjects, RecallPeriod):
    """The settings of `episodica simulate recall`."""

    lists: Annotated[int, Field(ge=1, le=1000)] = 25
    """Lists of 12 words."""
    runs: Runs = 20
    """Simulated subjects. Each has its own words, lists, connections and weights."""
    words: dict[str, tuple[str, ...]] = {}
    """A word pool of your own: the words of each category. The default has 25 categories of 12."""
    lesions: tuple[Literal["context", "semantic"], ...] = ("context", "semantic")
    """The pathways to lesion, one at a time. Every subject is also run intact."""
    damage: Annotated[tuple[Annotated[float, Field(ge=0.02, le=1)], ...], Field(min_length=1)] = (0.5, 1.0)
    """The shares of a pathway's fibres to cut. Each is run for each pathway."""
    lesion_during: Phase = "both"
    """Whether a lesion acts at study, in recall, or in both."""
    layers: tuple[str, ...] = ("ECin", "CA3", "ECout")
    """The layers to record and decode, of Input, ECin, DG, CA3, CA1 and ECout. With none, only recall is scored."""
    circuit: RecallCircuit = RecallCircuit()
    """The network."""
    electrodes: ElectrodeSettings = ElectrodeSettings()
    """How layers are recorded."""
    scoring: SummarySettings = SummarySettings()
    """How recall is scored, as in `episodica recall`. Its subjects, task and columns apply to the people's data."""
    models: ModelSettings = ModelSettings(
        inner_folds=5, penalties=13, draws=50, permutations=10, smoothing_ms=0, site_counts=()
    )
    """Encoding models and decoding, as in `episodica decode`. Clean signals allow a coarser search and fewer draws."""
    target: Literal["recalled", "category", "position"] | None = None
    """Also put the layers through the analyses of `episodica decode --target`."""
    analyses: AnalysisSettings = AnalysisSettings()
    """How that target is decoded."""
    group: GroupSettings = GroupSettings()
    """Tests of decoding across subjects."""

    @property
    def pool(self) -> dict[str, tuple[str, ...]]:
        from episodica.recall.lists import WORD_POOL  # here and below only now, since the help needs no NumPy

        return self.words or WORD_POOL

    @property
    def conditions(self) -> dict[str, Lesion]:
        cells = product(self.lesions, sorted(self.damage))
        lesions = (Lesion(part=part, damage=damage, during=self.lesion_during) for part, damage in cells)
        return {lesion.name: lesion for lesion in (Lesion(), *lesions)}

    @field_validator("lesions", "layers", mode="before")
    @classmethod
    def _none_is_empty(cls, given: Any) -> Any:
        return () if isinstance(given, list | tuple) and [str(one).lower() for one in given] == ["none"] else given

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        from numpy.random import default_rng

        from episodica.recall.lists import make_lists
        from episodica.recall.scoring import fold_word

        counts = Counter(fold_word(word) for words in self.words.values() for word in words)
        if counts.total() > MAX_WORDS:
            raise SettingsError(f"has {counts.total():,} words, and the limit is {MAX_WORDS:,}.", ["words"])
        if "" in counts or len({fold_word(name) for name in self.words} - {""}) < len(self.words):
            raise SettingsError("has an empty word, or a category whose name is empty or comes twice.", ["words"])
        if twice := [word for word, count in counts.items() if count > 1]:
            raise SettingsError(f'has "{twice[0]}" twice. A word can belong to one category only.', ["words"])
        make_lists(0, default_rng(0), self.pool)
        return self

    @model_validator(mode="after")
    def _check_recording(self) -> Self:
        from numpy.random import SeedSequence

        from episodica.circuits.electrodes import Electrodes
        from episodica.decoding.trials import MIN_LISTS

        if (total := self.runs * len(self.conditions) * self.lists) > MAX_LISTS:
            raise SettingsError(f"this would be {total:,} lists, and the limit is {MAX_LISTS:,}.")
        if self.target and not self.layers:
            raise SettingsError("needs layers to decode it from.", ["target"])
        if len(set(self.layers)) < len(self.layers):
            raise SettingsError("names a layer twice.", ["layers"])
        Electrodes(self.circuit.circuit_spec().network, self.layers, self.electrodes, SeedSequence(0))
        if self.layers and self.lists < MIN_LISTS:
            problem = f"should be at least {MIN_LISTS}, for folds over lists. To skip decoding, record no layers."
            raise SettingsError(problem, ["lists"])
        if self.layers and self.electrodes.sites < self.models.sites_per_draw:
            problem = f"should be at least models.sites_per_draw, which is {self.models.sites_per_draw}."
            raise SettingsError(problem, ["electrodes", "sites"])
        return self
