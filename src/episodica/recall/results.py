"""The result tables of scored recall."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from episodica.recall import curves
from episodica.recall.clustering import Sequences, adjusted_factors, sequences
from episodica.recall.group import group_tests
from episodica.recall.scoring import Scored, subject_counts
from episodica.recall.settings import SummarySettings
from episodica.runs import Run

_SECONDS_PER_WORD_AND_DRAW = 2e-8


def recall_tables(
    scored: Scored, settings: SummarySettings, run: Run, more: pd.DataFrame | None = None
) -> dict[str, pd.DataFrame]:
    """Return the result tables of scored recall. `more` has further scores, indexed by subject."""
    clustering = clustering_scores(
        {name: (name, own) for name, own in sequences(scored, settings).items()}, settings, run
    )
    subjects = subject_counts(scored).join(pd.concat([clustering, more], axis="columns"), on="subject")
    by_position, by_category = curves.serial_position_curve(scored), curves.recall_by_category(scored)
    studied_at = scored.words["position"].reindex(scored.recalls["word_row"]).astype("Int64").array
    return {
        "subjects": subjects,
        "recalls": scored.recalls[["subject", "session", "list", "position", "item"]].assign(
            outcome=scored.recalls["outcome"].astype(str), study_position=studied_at
        ),
        "serial_position": by_position,
        "first_recall": curves.first_recall(scored),
        "lag_crp": curves.lag_crp(scored, settings),
        "categories": by_category,
        "group": group_tests(subjects, by_position, by_category, settings.fdr),
    }


def clustering_scores(parts: Mapping[Any, tuple[str, Sequences]], settings: SummarySettings, run: Run) -> pd.DataFrame:
    """Return the factors and their z, with a row and a task of `run` for each part: a subject, and lists of theirs."""
    n_words = np.mean([len(own.position) for _, own in parts.values()])
    tasks = {name: (*part, settings) for name, part in parts.items()}
    seconds = _SECONDS_PER_WORD_AND_DRAW * settings.permutations * float(n_words)
    return pd.DataFrame.from_dict(run.map(_cluster, tasks, seconds=seconds, label="clustering"), orient="index")


def seed_by_name(seed: int, subject: str) -> int:
    """Return a subject's own seed, which does not depend on who else is analysed."""
    return int(np.random.SeedSequence([seed, *subject.encode()]).generate_state(1, np.uint64)[0])


def _cluster(subject: str, own: Sequences, settings: SummarySettings) -> Mapping[str, float]:
    scores = adjusted_factors(own, settings, np.random.default_rng(seed_by_name(settings.seed, subject)))
    return {name: float(value) for name, value in scores.items()}
