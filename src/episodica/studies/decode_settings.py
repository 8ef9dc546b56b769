"""The settings of `episodica decode`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from episodica.decoding.settings import ModelSettings
from episodica.ieeg.settings import ClockSettings, ConnectivitySettings, NetworkSettings, PowerSettings
from episodica.recall.settings import ScoringSettings, TrialSettings
from episodica.settings import Seed, Settings, SettingsError


class GroupSettings(Settings):
    """Tests across subjects."""

    encoding_test: Literal["signed-rank", "sign"] = "signed-rank"
    """The test of AUC at study."""
    tfce_step: float = Field(0.01, ge=1e-6, le=10)
    """The step between TFCE's thresholds, in units of t."""
    tfce_tail: Literal["two-sided", "greater"] = "two-sided"
    """The tail of the tests against chance before recall. Differences between networks are always two-sided."""
    tfce_permutations: int = Field(10_000, ge=1, le=1_000_000)
    """Sign flips for each time course."""
    connectivity_permutations: int = Field(2000, ge=1, le=1_000_000)
    """Sign flips for the maximum t over frequencies."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The family-wise level at which a time counts as significant."""


class DecodeSettings(Settings):
    """The settings of `episodica decode`."""

    seed: Seed = 0
    """The seed of the folds, draws and permutations."""
    embeddings: str | Path = "one-hot"
    """The content model's predictors: one-hot, a word2vec or CSV file, or a sentence encoder's name or folder."""
    epileptic: Path | None = None
    """A table of epileptic sites, with the columns subject and contact."""
    subjects: tuple[str, ...] = ()
    """The patients to analyse. The default is all."""
    task: str | None = None
    """The BIDS task, if the folder holds several."""
    recall_scaling: Literal["recall", "encoding"] = "recall"
    """Whose mean and SD, within each session, turn power before recall into z scores."""
    scoring: ScoringSettings = ScoringSettings()
    """How recall is scored."""
    recalls: TrialSettings = TrialSettings()
    """Which recalls are decoded."""
    networks: NetworkSettings = Field(default_factory=NetworkSettings)  # a plain default would merge its areas in
    """Which pairs belong to which network."""
    clock: ClockSettings = ClockSettings()
    """Where in a recording each event lies."""
    power: PowerSettings = PowerSettings()
    """Filtering, wavelets and windows."""
    connectivity: ConnectivitySettings = ConnectivitySettings()
    """Correlations within and between networks."""
    models: ModelSettings = ModelSettings()
    """Encoding models and decoding."""
    group: GroupSettings = GroupSettings()
    """Tests across patients."""

    @model_validator(mode="after")
    def _enough_pairs_to_draw(self) -> Self:
        if self.networks.min_pairs < self.models.sites_per_draw:
            problem = f"should be at least models.sites_per_draw, which is {self.models.sites_per_draw}."
            raise SettingsError(problem, ["networks", "min_pairs"])
        return self
