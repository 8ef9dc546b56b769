"""What the reports on the hippocampus alone share."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

SCORING = "A word counted as recalled when the output's miss and false-alarm rates were both below 0.34."


def changes_sentence(settings: Mapping[str, Any]) -> str:
    return f" Parameters changed from the published ones: {settings['changes']}." if settings["changes"] else ""


def printed(means: pd.DataFrame, finding: str) -> str:
    shown = means.dropna(axis=1, how="all").to_string(index=False, float_format="{:.3f}".format, na_rep="")
    return f"{shown}\n{finding}"
