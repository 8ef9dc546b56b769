"""`episodica fit`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from episodica.cli.options import COMMON, Common
from episodica.errors import InputError


def command(
    paths: list[Path],
    /,
    *,
    models: str | None = None,
    preset: Literal["chen2025"] | None = None,
    full: Annotated[bool | None, Parameter(negative=())] = None,
    columns: str | None = None,
    rating_range: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    feedback: bool | None = None,
    overrides: Path | None = None,
    min_accuracy: float | None = None,
    common: Common = COMMON,
) -> int:
    """Test for a testing effect, and fit and compare learning models.

    Example: `episodica fit trials.csv --models 4,5,7 --out results`

    Parameters
    ----------
    paths
        Trial tables, or folders of jsPsych files.
    models
        Models to fit, from 1 to 10, 10p, 10f and 7s. The default is 1 to 10 and 10p.
    preset
        Run the analysis as published by Chen et al. (2025).
    full
        Add cross-validation, parameter intervals, other filters and scores, and each model's largest effect.
    columns
        Your column names, as in participant=subject,cue=prompt,options=left+middle+right.
    rating_range
        The ends of the confidence scale, as in 0,100. The default is 1,5.
    feedback
        Whether practice tests had feedback, if the files do not say.
    overrides
        A table of declared decisions: participant, included (1 or 0) and reason.
    min_accuracy
        Exclude people whose final accuracy is below this. The default is chance plus 0.09.
    """
    return common.run(
        "fit",
        paths,
        models=models,
        preset=preset,
        full=full,
        columns=None if columns is None else _column_names(columns),
        rating_range=rating_range,
        feedback=feedback,
        overrides=overrides,
        min_accuracy=min_accuracy,
    )


def _column_names(text: str) -> dict[str, str | list[str]]:
    names: dict[str, str | list[str]] = {}
    for pair in text.split(","):
        ours, equals, theirs = (part.strip() for part in pair.partition("="))
        if not (equals and theirs):
            raise InputError(f'--columns takes pairs such as cue=prompt,options=left+right, but got "{pair}".')
        names[ours] = theirs.split("+") if ours == "options" else theirs
    return names
