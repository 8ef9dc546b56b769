"""What the reports on the hippocampus alone share."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from episodica.report.page import spelt_out

VARIANTS = {
    "theremin": "The hippocampus of Zheng et al. (2022), in which CA3 learns from its errors.",
    "theta-phase": "The earlier model, with Hebbian learning in CA3.",
    "no-edl": "Theremin without error-driven learning in CA3.",
    "no-dyn-mf": "Theremin with mossy fibres that keep one strength at study and at test.",
    "no-dg-learn": "Theremin without learning in the dentate gyrus.",
    "no-pretrain": "Theremin without pretraining.",
}
SCORING = "A word counted as recalled when the output's miss and false-alarm rates were both below 0.34."


def changes_sentence(settings: Mapping[str, Any]) -> str:
    return (
        f" Parameters changed from the published ones: {spelt_out(settings['changes'])}." if settings["changes"] else ""
    )


def printed(means: pd.DataFrame, finding: str) -> str:
    shown = means.dropna(axis=1, how="all").to_string(index=False, float_format="{:.3f}".format, na_rep="")
    return f"{shown}\n" + finding.replace("\n\n", "\n")
