"""The settings of `episodica synth ieeg`."""

from typing import Self

from pydantic import Field, model_validator

from episodica.ieeg.settings import Effect
from episodica.settings import Seed, Settings, SettingsError

MAX_RECORDING_BYTES = 1.5e9
RATES = (500, 512, 1000, 500)
_LONGEST_LIST_SECONDS = 75


class SynthIeegSettings(Settings):
    """The settings of `episodica synth ieeg`."""

    subjects: int = Field(12, ge=1, le=1000)
    """How many synthetic patients to make: a count, not ids."""
    effect: Effect = "paper"
    """paper: the published pattern of results. none: nothing. drift: only slow changes from list to list.
    echo, recall-drift, confounds: effects at study and no reinstatement, but activity after each spoken word, drift
    during recall, or both."""
    sessions: int = Field(2, ge=1, le=20)
    """Sessions for each patient."""
    lists: int = Field(12, ge=1, le=100)
    """Lists of 12 words in each session."""
    pairs: int | None = Field(None, ge=10, le=400)
    """How many bipolar pairs of electrode contacts (not word pairs) a patient has in the two networks together. By
    default from 14 to 20."""
    rate: int | None = Field(None, ge=400, le=5000)
    """Sampling rate in Hz. By default patients have 500, 512 or 1000."""
    seed: Seed = 0
    """The seed of everything random."""

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        size = 2 * 1.5 * (self.pairs or 20) * (self.rate or max(RATES)) * self.lists * _LONGEST_LIST_SECONDS
        if size > MAX_RECORDING_BYTES:
            raise SettingsError(
                f"a recording could take {size / 1e9:.1f} GB, and the limit is {MAX_RECORDING_BYTES / 1e9} GB. "
                "Ask for fewer lists or pairs, or a lower rate."
            )
        return self
