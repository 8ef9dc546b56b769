"""The settings of `episodica synth recall`."""

from typing import Self

from pydantic import Field, model_validator

from episodica.settings import Seed, Settings, SettingsError

MAX_LISTS = 200_000


class SynthRecallSettings(Settings):
    """The settings of `episodica synth recall`."""

    subjects: int = Field(30, ge=1, le=10_000)
    """How many synthetic subjects to make: a count, not ids."""
    sessions: int = Field(2, ge=1, le=100)
    """Sessions for each subject."""
    lists: int = Field(12, ge=1, le=1000)
    """Lists of 12 words in each session."""
    seed: Seed = 0
    """The seed of everything random."""

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if (total := self.subjects * self.sessions * self.lists) > MAX_LISTS:
            raise SettingsError(f"this would be {total:,} lists, and the limit is {MAX_LISTS:,}.")
        return self
