"""Synthetic free recall, in the format that `episodica recall` reads."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from episodica.recall.synthetic import Rememberer, simulate_session
from episodica.report.citations import KRAGEL
from episodica.report.synthetic import truth_page
from episodica.runs import Results, Run, Scheduler
from episodica.settings import Config, Seed, Settings, SettingsError, resolve

MAX_LISTS = 200_000


class SynthRecallSettings(Settings):
    """The settings of `episodica synth recall`."""

    subjects: int = Field(30, ge=1, le=10_000)
    """Number of subjects."""
    sessions: int = Field(2, ge=1, le=100)
    """Sessions for each subject."""
    lists: int = Field(12, ge=1, le=1000)
    """Lists of 12 words in each session."""
    seed: Seed = 0
    """The seed of everything random."""

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if (total := self.subjects * self.sessions * self.lists) > MAX_LISTS:
            raise SettingsError(f"this would be {total:,} lists, and the limit is {MAX_LISTS:,}.")
        return self


def run_synth_recall(
    config: Config = None,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Make categorised free recall with planted clustering. The tables are `recall` and `truth`."""
    resolved = resolve(SynthRecallSettings, config, **settings)
    with Run("synth_recall", resolved, out=out, workers=workers, scheduler=scheduler, extendable=["subjects"]) as run:
        tasks = {number: (number, resolved) for number in range(1, resolved.subjects + 1)}
        n_lists = resolved.sessions * resolved.lists
        done = run.map(_subject, tasks, seconds=0.001 * n_lists)
        tables = {
            name: pd.concat([own[name] for own in done.values()], ignore_index=True) for name in ("recall", "truth")
        }
        summary = f"Made synthetic free recall: {resolved.subjects} subjects, {n_lists} lists each."
        methods = (
            "Each list had four words from each of three categories, shown in pairs, as in Kragel et al. (2021). Each "
            "recall was drawn from the words left, with log odds that favour the first words, the last recall's "
            f"neighbours and its category, by amounts drawn for each subject (seed {resolved.seed})."
        )
        page = truth_page("Synthetic free recall", summary, methods, [KRAGEL], tables["truth"])
        return run.finish(tables, summary=summary, page=page)


def synthetic_name(number: int) -> str:
    """Return a subject's name. Reports know synthetic data by it."""
    return f"synth{number:02}"


def _subject(number: int, settings: SynthRecallSettings) -> dict[str, pd.DataFrame]:
    rng, name = np.random.default_rng([settings.seed, number]), synthetic_name(number)
    person = Rememberer.draw(rng)
    sessions = {
        (name, session): simulate_session(person, settings.lists, rng) for session in range(1, settings.sessions + 1)
    }
    events = pd.concat(sessions, names=["subject", "session"]).reset_index(["subject", "session"])
    events = events[events["trial_type"] != "vocalisation"].reset_index(drop=True)
    events["position"] = events.groupby(["session", "list", "trial_type"]).cumcount() + 1
    return {"recall": events, "truth": pd.DataFrame([{"subject": name} | asdict(person)])}
