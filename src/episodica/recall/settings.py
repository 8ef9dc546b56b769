"""The choices in reading and scoring free recall."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from episodica.errors import unknown_name
from episodica.settings import Seed, Settings, SettingsError

_EVENT_TYPES = ("study", "recall", "probe", "start", "practice", "sound")


class ReadingSettings(Settings):
    """Which of a table's or a BIDS folder's events are read, and how."""

    subjects: tuple[str, ...] = ()
    """The ids of the subjects to read, as in S01,S07; not a count. The default is all."""
    task: str | None = None
    """One task of a BIDS folder. The default is all."""
    columns: dict[str, str] = Field(default_factory=dict)
    """Your own headers, by our names, as in --columns list=Block,item=Word."""
    first_list: int | None = Field(None, ge=0, le=1)
    """The number of the first real list; lower ones are practice. By default a table has no practice, and in BIDS it is
    1, or 0 in a session whose practice has a row type of its own."""

    layout: Literal["long", "matrix", "responses", "words", "cells", "cued"] | None = None
    """How the file is laid out. By default it is inferred, if the file settles it."""
    key: Path | None = None
    """A table of the study lists, or of the cues and their targets, for a file that holds only responses."""
    event_types: dict[str, str] = Field(default_factory=dict)
    """Your own values of trial_type, as in --event-types study=encode,recall=typed+spoken. Ours are study, recall,
    probe, start, practice and sound."""
    list_length: int | None = Field(None, ge=1, le=1000)
    """The words in each list of a recalls matrix that does not say."""

    @field_validator("event_types")
    @classmethod
    def _are_ours(cls, given: dict[str, str]) -> dict[str, str]:
        for name in given:
            if name.lower() not in _EVENT_TYPES:
                raise SettingsError(str(unknown_name("event type", name, _EVENT_TYPES)))
        return {name.lower(): theirs for name, theirs in given.items()}

    def columns_of(self, table: Literal["data", "key"]) -> dict[str, str]:
        """Return the user's headers for one table. Those of the key are given as key_list, key_item and so on."""
        own = {name: header for name, header in self.columns.items() if name.startswith("key_") == (table == "key")}
        return {name.removeprefix("key_"): header for name, header in own.items()}

    @property
    def reading(self) -> "ReadingSettings":
        """These settings alone, without those that a study adds."""
        return ReadingSettings(**{name: getattr(self, name) for name in ReadingSettings.model_fields})


class ScoringSettings(Settings):
    """Scoring and clustering."""

    studied_twice: Literal["first", "last"] = "first"
    """The presentation that is credited when a list holds a word twice. The others count as neither hit nor miss."""
    bridge_errors: bool = False
    """Count a transition across repeats and intrusions, instead of skipping it."""
    average: Literal["transitions", "lists"] = "transitions"
    """Pool all of a subject's transitions, or take the mean of list means."""
    category_null: Literal["layouts", "shuffle"] = "layouts"
    """Redraw each list's arrangement of categories from those of the design, or shuffle its categories freely."""
    permutations: int = Field(1000, ge=2, le=1_000_000)
    """Random recall sequences behind each adjusted (z) score."""


class SummarySettings(ScoringSettings, ReadingSettings):
    """Reading, scoring and testing free recall, for any study that reports it."""

    seed: Seed = 0
    """The seed of the random sequences."""
    fdr: Literal["bh", "by"] = "bh"
    """Correction within the positions and within the categories: Benjamini-Hochberg or Benjamini-Yekutieli."""


class RecallSettings(SummarySettings):
    """The settings of `episodica recall`."""

    by: tuple[str, ...] = ()
    """The conditions to compare: columns of the word, the list or the person, or `presentations`."""
    formula: str | None = None
    """The mixed model of single words, as in "recalled ~ condition + (1 | subject) + (1 | item)", or none. The default
    crosses the conditions."""
    typed: bool = False
    """Credit a misspelling that is one edit from exactly one word of the list, unless it is itself a studied word."""
    review: Path | None = None
    """Your edited copy of review.csv. Its column `credited` overrules the rule for misspellings."""
    embeddings: str | Path | None = None
    """Word vectors for the semantic factor: a word2vec or CSV file, or a sentence encoder's name or folder."""


class TrialSettings(Settings):
    """Which recalls are clean enough to be decoded."""

    quiet_ms: int = Field(1500, ge=0)
    """No earlier speech may have begun within this time before a recall."""
    vocalisations_count: bool = True
    """Count sounds that are not words as speech for that rule."""
    repeats: bool = False
    """Also decode a word's second and later recalls."""
    min_response_ms: int = Field(0, ge=0)
    """Drop recalls that follow the cue sooner than this. 900 keeps the whole window after the cue."""
    switches_only: bool = False
    """Keep only first recalls and changes of category, whose label the previous recall cannot carry."""
    max_clock_error_ms: float = Field(250, gt=0)
    """A session is dropped if a recall's sample is farther than this from the cue plus its response time."""
