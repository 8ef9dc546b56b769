"""`episodica fit`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from episodica.cli.options import COMMON, Common
from episodica.cli.reading import TrialReading


def command(
    paths: list[Path],
    /,
    *,
    models: str | None = None,
    preset: Literal["chen2025"] | None = None,
    full: Annotated[bool | None, Parameter(negative=())] = None,
    reading: TrialReading = TrialReading(),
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
    """
    return common.run("fit", paths, models=models, preset=preset, full=full, **reading.settings())
