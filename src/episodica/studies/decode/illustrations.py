"""The tables behind the report's pictures of the words and of their recall."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from episodica.recall.scoring import LIST_KEY, score
from episodica.recall.settings import ScoringSettings
from episodica.studies.decode.session import Patient

_EXAMPLES = 3


def category_map(patients: Sequence[Patient]) -> pd.DataFrame:
    """Return each category's first two principal components, and the share of variance that the two hold."""
    owned = [(name, vector) for patient in patients for name, vector in (patient.vectors or {}).items()]
    means = pd.DataFrame([vector for _, vector in owned]).groupby(np.array([name for name, _ in owned])).mean()
    if min(means.shape) < 2 or not np.ptp(means, axis=0).any():
        return pd.DataFrame(columns=["category", "x", "y", "variance"])
    axes, sizes, _ = np.linalg.svd(means - means.mean(), full_matrices=False)
    x, y = (axes * sizes).T[:2]
    return pd.DataFrame({"category": means.index, "x": x, "y": y, "variance": sum(sizes[:2] ** 2) / sum(sizes**2)})


def example_recalls(patients: Sequence[Patient], settings: ScoringSettings) -> pd.DataFrame:
    """Return the correctly recalled words, in the order spoken, of the best list of each of the first patients."""
    words = score(pd.concat([own.events for own in patients[:_EXAMPLES]], ignore_index=True), settings).words
    words = words[words["recall_row"] >= 0].sort_values("recall_row")
    best = words.groupby("subject")["list_id"].agg(lambda lists: lists.mode().iloc[0])
    return words.loc[words["list_id"].isin(best), [*LIST_KEY, "item", "category", "position"]].reset_index(drop=True)
