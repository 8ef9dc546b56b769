"""The options that say how to read data. Every command that reads a kind of data has the same ones."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from episodica.errors import InputError

_GROUP = Group("Reading the data", sort_key=98)


@dataclass(frozen=True, kw_only=True)
class _Reading:
    columns: str | None = None
    """Your column names, as in participant=ID,cue=prompt,options=left+middle+right."""

    def settings(self) -> dict[str, Any]:
        """Return the options that were given, as settings."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return given if self.columns is None else given | {"columns": _column_names(self.columns)}


@Parameter(name="*", group=_GROUP)
@dataclass(frozen=True, kw_only=True)
class TrialReading(_Reading):
    rating_range: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The ends of the confidence scale, as in 0,100. The default is 1,5."""
    feedback: bool | None = None
    """Whether practice tests had feedback, if the files do not say."""
    overrides: Path | None = None
    """A table of declared decisions: participant, included (1 or 0) and reason."""
    min_accuracy: float | None = None
    """Exclude people whose final accuracy is below this. The default is chance plus 0.09."""


@Parameter(name="*", group=_GROUP)
@dataclass(frozen=True, kw_only=True)
class RecallReading(_Reading):
    columns: str | None = None
    """Your column names, as in subject=ID,item=Word."""
    subjects: str | None = None
    """The subjects to analyse, with commas between them. The default is all."""
    task: str | None = None
    """The BIDS task, if the folder holds several."""


@Parameter(name="*", group=_GROUP)
@dataclass(frozen=True, kw_only=True)
class AnyReading(RecallReading, TrialReading):
    columns: str | None = None
    """Your column names, as in participant=ID,cue=prompt for trials, or subject=ID,item=Word for free recall."""


def _column_names(text: str) -> dict[str, str | list[str]]:
    names: dict[str, str | list[str]] = {}
    for pair in text.split(","):
        ours, equals, theirs = (part.strip() for part in pair.partition("="))
        if not (equals and theirs):
            raise InputError(f'--columns takes pairs such as cue=prompt,options=left+right, but got "{pair}".')
        names[ours] = theirs.split("+") if ours == "options" else theirs
    return names
