"""`episodica synth associates`."""

from typing import Literal

from episodica.cli.options import COMMON, Common


def command(
    *,
    subjects: int | None = None,
    items: int | None = None,
    options: int | None = None,
    model: str | None = None,
    format: Literal["table", "jspsych"] | None = None,
    common: Common = COMMON,
) -> int:
    """Write counterbalanced paired-associate trials from a known learning model, for `fit`.

    Example: `episodica synth associates --subjects 40 --items 60 --out data`

    Parameters
    ----------
    subjects
        How many people. The default is 60.
    items
        Word pairs per person. The default is 90.
    options
        Options per choice. The default is 4.
    model
        The model that makes the final choices. The default is 5.
    format
        One tidy table (the default), or a jsPsych file per person.
    """
    design = {"design.items": items, "design.options": options}
    return common.run("synth_associates", subjects=subjects, model=model, format=format, **design)
