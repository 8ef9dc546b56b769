"""Free recall, from a BIDS folder or a table to scores, curves and group tests."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from episodica.recall import curves
from episodica.recall.clustering import Sequences, adjusted_factors, sequences
from episodica.recall.doubts import doubts
from episodica.recall.events import read_recall
from episodica.recall.exclusions import exclusion_table
from episodica.recall.group import group_tests
from episodica.recall.scoring import Scored, score
from episodica.recall.settings import RecallSettings
from episodica.report.recall import recall_finding, recall_page
from episodica.runs import Results, Run, Scheduler
from episodica.settings import Config, resolve

_SECONDS_PER_WORD_AND_DRAW = 2e-8


def run_recall(
    path: Path | str | pd.DataFrame,
    config: Config = None,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Score free recall and its clustering.

    `path` is a BIDS folder, or a table with the columns subject, list, trial_type (study or recall), position and
    item, and perhaps session and category. The tables returned are `subjects`, `recalls`, `serial_position`,
    `first_recall`, `lag_crp`, `categories`, `group` and `exclusions`. See `RecallSettings` for the settings.
    """
    resolved = resolve(RecallSettings, config, **settings)
    data = read_recall(
        path, subjects=resolved.subjects, task=resolved.task, columns=resolved.columns, first_list=resolved.first_list
    )
    with Run("recall", resolved, out=out, workers=workers, scheduler=scheduler, inputs=data.inputs) as run:
        scored = score(data.events, resolved)
        tables = recall_tables(scored, resolved, run)
        tables["exclusions"] = exclusion_table(data.exclusions)
        finding = recall_finding(tables, [*doubts(scored), *data.notes])
        return run.finish(tables, summary=finding, page=partial(recall_page, tables, resolved.model_dump(), finding))


def recall_tables(scored: Scored, settings: RecallSettings, run: Run) -> dict[str, pd.DataFrame]:
    """Return the result tables of scored recall, with each subject's random sequences as one task of `run`."""
    tasks = {name: (name, own, settings) for name, own in sequences(scored, settings).items()}
    seconds = _SECONDS_PER_WORD_AND_DRAW * settings.permutations * len(scored.words) / len(tasks)
    clustering = run.map(_cluster, tasks, seconds=seconds, label="clustering")
    subjects = curves.subject_counts(scored).join(pd.DataFrame.from_dict(clustering, orient="index"), on="subject")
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


def seed_by_name(seed: int, subject: str) -> int:
    """Return a subject's own seed, which does not depend on who else is analysed."""
    return int(np.random.SeedSequence([seed, *subject.encode()]).generate_state(1, np.uint64)[0])


def _cluster(subject: str, own: Sequences, settings: RecallSettings) -> Mapping[str, float]:
    scores = adjusted_factors(own, settings, np.random.default_rng(seed_by_name(settings.seed, subject)))
    return {name: float(value) for name, value in scores.items()}
