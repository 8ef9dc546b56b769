"""The settings of `episodica decode` that choose what is decoded."""

from typing import Literal

from episodica.decoding.settings import AnalysisSettings
from episodica.settings import Settings


class TargetSettings(Settings):
    """What is decoded, and from what."""

    target: str | None = None
    """The column to decode: any label or number, or recalled. Without it, a BIDS folder gets Kragel's analysis."""
    groups: str | None = None
    """The column whose trials the folds keep together. The default is list, block or run, or else stretches of time."""
    features: Literal["power", "voltage"] | None = None
    """What is decoded from. The default is voltage for epochs, and power for a BIDS folder."""
    analyses: AnalysisSettings = AnalysisSettings()
    """How a target is decoded."""
