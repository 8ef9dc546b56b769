"""The settings of `episodica simulate cmr`."""

from pathlib import Path

from pydantic import Field

from episodica.recall.cmr.settings import CMRSettings


class SimulateCMRSettings(CMRSettings):
    """The settings of `episodica simulate cmr`."""

    models: tuple[str, ...] = ()
    """The model. By default the one in `fits` with the lowest summed AIC, or else the one that `fixed` describes."""
    fits: Path | None = None
    """A result folder of `fit`, or its fits.csv, with each subject's parameters. `fixed` overrules them."""
    passes: int = Field(1, ge=1, le=10_000)
    """How many times each list is studied and recalled."""
