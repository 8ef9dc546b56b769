"""The papers' own figures, which reports set beside ours. Each file names its source."""

from importlib.resources import files

import pandas as pd


def published(study: str) -> pd.DataFrame:
    with (files(f"episodica.studies.{study}") / "published.csv").open() as file:
        return pd.read_csv(file, comment="#")
