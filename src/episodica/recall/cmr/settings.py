"""The choices that every study of CMR shares."""

from pathlib import Path
from typing import Self

from pydantic import field_validator, model_validator

from episodica.errors import unknown_name
from episodica.fitting.settings import FittingSettings
from episodica.recall.cmr.parameters import PARAMETERS, VARIANTS
from episodica.recall.settings import ReadingSettings
from episodica.settings import SettingsError


class CMRSettings(FittingSettings, ReadingSettings):
    """Reading free recall, and choosing models of it."""

    models: tuple[str, ...] = ()
    """Any of cmr-baseline, cmr-temporal, cmr-category and cmr-semantic. By default all that the data allow."""
    embeddings: str | Path | None = None
    """Word vectors for cmr-semantic: a word2vec or CSV file, or a sentence encoder's name or folder."""
    follows: dict[str, str] = {}
    """CMR's parameters that follow a column of the list, word or recall, as in --follows B_rec=theta."""
    signals: Path | None = None
    """A table of further columns for `follows`, with a row per list, studied word or recall."""
    standardise: bool = True
    """Give each followed column a mean of 0 and an SD of 1 within each person, unless it holds only 0 and 1."""
    typed: bool = False
    """In free recall, credit a misspelling that is one edit from exactly one word of the list, as `recall` does."""
    review: Path | None = None
    """Your edited copy of the review.csv that `recall` wrote."""

    @field_validator("models", mode="before")
    @classmethod
    def _are_variants(cls, given: object) -> object:
        if not isinstance(given, list | tuple):
            return given
        names = [str(name).strip().lower().replace("_", "-") for name in given]
        for name in names:
            if name not in VARIANTS:
                raise SettingsError(str(unknown_name("model of free recall", name, VARIANTS)))
        return list(dict.fromkeys(names))

    @model_validator(mode="after")
    def _check_follows(self) -> Self:
        for name in self.follows:
            if name not in PARAMETERS:
                raise SettingsError(str(unknown_name("parameter", name, PARAMETERS)), ["follows"])
        if self.signals and not self.follows:
            raise SettingsError("is used only with follows, as in --follows B_rec=theta.", ["signals"])
        return self
