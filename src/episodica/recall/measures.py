"""The standard measures of free recall beyond those of `results.py`, for each subject."""

from dataclasses import dataclass

import pandas as pd

from episodica.recall import output
from episodica.recall.own_columns import own_columns
from episodica.recall.scoring import LIST_KEY, Scored
from episodica.recall.semantic import Meanings, category_crp, semantic_clustering
from episodica.recall.settings import ScoringSettings
from episodica.typed import fold_words


@dataclass(frozen=True)
class Measures:
    """Scores, as a table indexed by subject, and curves by the name of their file."""

    scores: pd.DataFrame
    curves: dict[str, pd.DataFrame]


def word_measures(scored: Scored, settings: ScoringSettings, meanings: Meanings | None, timed: bool) -> Measures:
    """Return the measures that belong to a studied word or to the transition from it."""
    scores, curves = {"category_crp": category_crp(scored, settings)}, {"nth_recall": output.nth_recall(scored)}
    if meanings:
        scores["semantic_factor"], curves["semantic_crp"] = semantic_clustering(scored, meanings, settings)
    if timed:
        pauses = output.pauses(scored)
        scores["first_response_time"] = output.first_response_times(scored)
        scores["mean_irt"] = pauses.groupby("subject")["irt"].mean()
        curves["irt_by_output"] = output.mean_pauses(pauses, "output_position")
        curves["irt_by_lag"] = output.mean_pauses(pauses, "lag")
    curves["repetitions"] = output.repetitions(scored)
    return Measures(pd.DataFrame(scores, scored.words["subject"].unique(), dtype=float), curves)


def list_curves(scored: Scored, everyone: Scored | None = None) -> dict[str, pd.DataFrame]:
    """Return the curves that belong to a list's recall as a whole. `everyone` is as in `intrusion_recency`."""
    return {
        "recall_by_output": output.recall_by_output(scored),
        "stopping": output.stopping(scored),
        "intrusion_recency": output.intrusion_recency(scored, everyone),
    }


def is_timed(scored: Scored) -> bool:
    """Tell whether the responses have times that can be used."""
    recalls = scored.recalls
    return "response_time" in recalls and recalls["response_time"].notna().any() and not output.time_problem(scored)


def word_table(scored: Scored) -> pd.DataFrame:
    """Return a row for each studied word, at the presentation that counts, indexed by its row of `scored.words`."""
    words = scored.words
    presentations = 1
    if not words["counted"].all():
        presentations = words.groupby(["list_id", fold_words(words["item"])])["counted"].transform("size")
    table = words[[*LIST_KEY, "position", *words.columns.intersection(["cue"]), "item", "category"]].assign(
        recalled=words["recall_row"] >= 0,
        output_position=output.output_positions(scored).astype("Int64").reindex(words["recall_row"]).array,
        presentations=presentations,
    )
    return pd.concat([table, words[own_columns(words)]], axis="columns")[words["counted"]]
