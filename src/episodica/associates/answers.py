"""Scores for the tests that offer no options: the lab's own, or those of the scorer that `recall` uses."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from episodica.associates.schema import OWN, PERSON, refuse, typed
from episodica.associates.settings import DataSettings
from episodica.errors import InputError
from episodica.tables import as_text
from episodica.tables.cells import parse_number
from episodica.typed import fold_words, judge_typed

_SCORES = dict.fromkeys(["true", "t", "yes", "y", "correct", "right"], 1.0) | dict.fromkeys(
    ["false", "f", "no", "n", "incorrect", "wrong"], 0.0
)
_NO_SCORE = ("na", "nan", "null", "none", ".", "-")


@dataclass(frozen=True)
class Scores:
    """The scores of the typed trials, and what the user should know of them."""

    correct: pd.Series
    review: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)


def score_typed(table: pd.DataFrame, settings: DataSettings) -> Scores:
    """Return 1 or 0 for each typed trial, and a gap where the file has neither its score nor a place for its answer."""
    tests = table[typed(table)]
    if tests.empty:
        return Scores(pd.Series(dtype=float))
    _refuse_unnamed_options(tests)
    given = pd.Series(np.nan, tests.index) if settings.rescore else _given_scores(tests)
    phase = [tests["experiment"], tests["phase"]]
    # Practice may be silent, and then an empty cell is no wrong answer.
    recorded = tests["choice"].notna().groupby(phase).transform("any")
    scored = given.notna().groupby(phase).transform("any")
    final = tests["stage"] == "final"
    refuse(
        tests,
        final & ~(final & (recorded | scored)).groupby(tests["experiment"]).transform("any"),
        "no final test in this experiment has options, a typed answer or a score.",
        "Name the column that does, as in --columns response=NAME. A key or a button's index needs the options too.",
    )
    answers = tests[recorded & given.isna()]
    refuse(
        answers, answers["target"].isna(), "target is empty.", "Give the right answer, or a score in a column correct."
    )
    judged = judge_typed(
        answers[[*PERSON, "phase", "trial", "cue"]].assign(
            trial=answers["trial"].convert_dtypes(), response=answers["choice"]
        ),
        answers["target"],
        _is_studied(answers, table),
        credit=settings.misspellings == "credit",
        review=settings.review,
    )
    said = answers["choice"].notna()
    by_phase = [answers["experiment"], answers["phase"]]
    hopeless = ~judged.word.notna().groupby(answers["experiment"]).transform("any") & ~scored[answers.index]
    refuse(
        answers,
        said & hopeless & (said.groupby(by_phase).transform("sum") >= 10),
        lambda row: f'the answer is "{row["choice"]}" for "{row["target"]}", and no answer in the experiment is right.',
        "Check the columns of the answer and the target. For keys or positions, name the options too, as in "
        "--columns options=left+middle+right.",
    )
    correct = given.fillna(judged.word.notna().astype(float))
    if settings.missed == "incorrect":
        correct = correct.mask(scored & correct.isna(), 0.0)
    notes = [judged.note] if judged.note else []
    if (scored & recorded).any():
        notes.append("The file's own scores were used. To score its typed answers afresh, set rescore to true.")
    return Scores(correct, judged.review if said.any() else None, notes)


def _refuse_unnamed_options(tests: pd.DataFrame) -> None:
    """Refuse choices that would pass for typed answers, which shows in the target's moving among other columns."""
    holds = tests[[name for name in tests if name.startswith(OWN)]].eq(tests["target"], axis=0)
    holds = holds.loc[:, holds.any() & ~holds.all()]
    if holds.shape[1] > 1 and (holds.sum(axis=1) == 1).all():
        names = "+".join(name.removeprefix(OWN) for name in holds)
        raise InputError(f"the tests seem to have had options. Name their columns, as in --columns options={names}.")


def _given_scores(tests: pd.DataFrame) -> pd.Series:
    text = as_text(tests["correct"]).str.lower()
    text = text.mask(text.isin(_NO_SCORE))
    scores = text.map({one: _SCORES.get(one, parse_number(one)[0]) for one in text.dropna().unique()}).astype(float)
    refuse(
        tests,
        text.notna() & ~scores.isin([0, 1]),
        lambda row: f'the score is "{row["correct"]}", but must be 1 or 0, true or false.',
        "If that column holds the right answer, say so: --columns target=NAME. To ignore it, set rescore to true.",
    )
    return scores


def _is_studied(answers: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """Return whether each answer is one of that person's cues or targets."""

    def words(rows: pd.DataFrame, name: str) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([*(rows[key] for key in PERSON), fold_words(rows[name])])

    return words(answers, "choice").isin(words(table, "cue").append(words(table, "target")))
