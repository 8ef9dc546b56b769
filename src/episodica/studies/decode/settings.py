"""The settings of `episodica decode`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from episodica.decoding.settings import AnalysisSettings, GroupSettings, ModelSettings
from episodica.ieeg.settings import (
    ArtefactSettings,
    ClockSettings,
    ConnectivitySettings,
    NetworkSettings,
    PowerSettings,
    RegionSettings,
)
from episodica.recall.settings import ReadingSettings, ScoringSettings, TrialSettings
from episodica.settings import Seed, SettingsError


class DecodeSettings(RegionSettings, ReadingSettings):
    """The settings of `episodica decode`."""

    target: str | None = None
    """The column to decode: any label or number, or recalled. Without it, a BIDS folder gets Kragel's analysis."""
    groups: str | None = None
    """The column whose trials the folds keep together. The default is list, block or run, or else stretches of time."""
    features: Literal["power", "voltage"] | None = None
    """What is decoded from. The default is voltage for epochs, and power for a BIDS folder."""
    analyses: AnalysisSettings = AnalysisSettings()
    """How a target is decoded."""
    seed: Seed = 0
    """The seed of the folds, draws and permutations."""
    embeddings: str | Path = "one-hot"
    """The content model's predictors: one-hot, a word2vec or CSV file, or a sentence encoder's name or folder."""
    epileptic: Path | None = None
    """A table of epileptic sites, with the columns subject and contact."""
    cache: Path | None = Field(None, exclude=True)
    """A folder that keeps each recording's power, for runs with other settings to share. By default it is in --out."""
    task: str | None = None
    """The BIDS task, if several have free recall."""
    trial_types: tuple[str, ...] = ()
    """In a task that is not recall, the values of trial_type to decode. By default, every row that has the target."""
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
    artefacts: ArtefactSettings = ArtefactSettings()
    """Which channels and epochs are left out."""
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
