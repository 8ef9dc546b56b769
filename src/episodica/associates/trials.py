"""The trial table: one row per trial, the same for people and for simulations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from episodica.associates.answers import Scores, score_typed
from episodica.associates.labels import with_conditions, with_one_spelling, with_stages
from episodica.associates.schema import (
    ITEM,
    PERSON,
    RESPONSES,
    TIMES,
    is_test,
    option_columns,
    own_columns,
    own_names,
    refuse,
    typed,
)
from episodica.associates.settings import DataSettings
from episodica.errors import InputError
from episodica.tables import as_text

__all__ = ["PERSON", "is_test", "option_columns", "own_columns", "prepare_trials", "typed"]

STAGES = ("pretest", "practice", "final")
NO_ANSWER = {"-1", "na", "n/a", "#n/a", "nan", "null", "none", "undefined", "timeout", "missed", "."}
"""A choice like these is a missed trial, unless it is one of the trial's options."""
USUAL_RATINGS = (1.0, 5.0)
MAX_OPTIONS, MAX_PRACTICE_PER_CUE = 100, 100


def by_person(table: pd.DataFrame) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
    """Yield each (experiment, participant) with their rows."""
    for (experiment, participant), rows in table.groupby(PERSON, sort=True):
        yield (str(experiment), str(participant)), rows


def with_whole_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with counts and flags as integers, which is how they should read in a file."""
    flags = ("trial", "rating", "feedback", "correct", "pretest_correct", "practice_correct", "all_correct", *TIMES)
    return table.assign(**{name: table[name].convert_dtypes() for name in flags if name in table})


def prepare_trials(table: pd.DataFrame, settings: DataSettings | None = None) -> pd.DataFrame:
    """Check a trial table and return it in running order, with `stage`, `correct` and `confidence` (0 to 1) added.

    It needs participant, phase, cue, and either target and choice or, without options, `correct`. It may have
    experiment, trial, option1 and so on, condition, rating, feedback and response times. Columns `file` and `row`, if
    present, say where a wrong row came from.
    """
    return scored_trials(table, settings or DataSettings())[0]


def scored_trials(table: pd.DataFrame, settings: DataSettings) -> tuple[pd.DataFrame, Scores]:
    """Return what `prepare_trials` does, and how any typed answers were scored."""
    table, options = table.reset_index(drop=True), option_columns(table)
    answer = ("correct",) if "correct" in table and not options else ("target", "choice")
    for name in ("participant", "phase", "cue", *answer):
        if name not in table:
            raise InputError(f'the trials have no column "{name}". Add it, or name yours: --columns {name}=NAME.')
    optional = ("trial", "target", "condition", "choice", "correct", "rating", "feedback")
    defaults = {"experiment": "1"} | dict.fromkeys(optional, np.nan)
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    for name in (*PERSON, "phase", "cue", "target", "condition", "choice", *options):
        text = as_text(table[name])
        table[name] = text.where(text != "")
    for name in (*PERSON, "phase"):
        refuse(table, table[name].isna(), f"{name} is empty.", "Fill it in, or delete the row.")

    table = with_stages(table.astype({"trial": float}), settings)
    refuse(table, table["cue"].isna(), "cue is empty.", "Fill it in, or delete the row.")
    table = table if options else with_one_spelling(table)
    table = with_conditions(table, settings).sort_values([*PERSON, "order", "trial", "cue"])
    if options:
        table[options] = _options(table, options)
    table["choice"] = _choices(table, options)
    scores = score_typed(table, settings)
    correct = (table["choice"] == table["target"]).astype(float)
    correct = correct if settings.missed == "incorrect" else correct.where(table["choice"].notna())
    correct = correct.mask(typed(table), scores.correct).where(is_test(table), 1.0)
    table["correct"] = correct.where(table["stage"] != "study")
    table["rating"], table["confidence"] = _ratings(table, settings)
    table["feedback"] = _feedback(table, settings)
    _check_design(table, options)

    own, responses = own_names(table), [name for name in RESPONSES if name in table]
    table = table[[*PERSON, "phase", "stage", "trial", "cue", "target", *options, *responses, *own]]
    return table.rename(columns=own).reset_index(drop=True), scores


def _options(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    options = table[columns]
    is_na = options == "NA"
    # R writes NA in the spare columns of a trial with fewer options. A word would belong to one cue, or be a target.
    if table.loc[is_na.any(axis=1), "cue"].nunique() > 1 and not (table["target"] == "NA").any():
        options = options.mask(is_na)
    choosing = is_test(table) & options.notna().any(axis=1)
    refuse(table, choosing & table["target"].isna(), "target is empty.", "Fill it in, or delete the row.")
    words = options.to_numpy(object)
    refuse(
        table,
        choosing & ~(words == table["target"].to_numpy(object)[:, None]).any(axis=1),
        lambda row: f'the target "{row["target"]}" is not among the options ({_listed(row, columns)}).',
        "If the option columns hold only the foils, add the target's column to columns.options.",
    )
    codes = np.sort(pd.factorize(words.ravel())[0].reshape(words.shape), axis=1)
    repeated = ((np.diff(codes, axis=1) == 0) & (codes[:, 1:] >= 0)).any(axis=1)
    refuse(
        table, choosing & repeated, lambda row: f"an option is there twice ({_listed(row, columns)}).", "Correct it."
    )
    refuse(
        table,
        choosing & ((codes >= 0).sum(axis=1) < 2),
        "there is only one option.",
        "Give two or more options, or none for a typed answer.",
    )
    return options


def _listed(row: pd.Series, options: list[str]) -> str:
    return ", ".join(row[options].dropna())


def _choices(table: pd.DataFrame, options: list[str]) -> pd.Series:
    # A study trial shows the answer, whether or not it asks for a key press.
    choice = table["choice"].where(is_test(table), table["target"]).where(table["stage"] != "study")
    as_given = typed(table) | ~is_test(table)
    words = table[[*options, "target"]].to_numpy(object)

    def on_offer() -> pd.Series:
        return as_given | pd.Series((words == choice.to_numpy(object)[:, None]).any(axis=1), table.index)

    offered = on_offer()
    # Where answers are numbers, one missed trial makes many programs write the whole column as 3.0.
    choice = choice.where(offered, choice[~offered].str.removesuffix(".0"))
    offered = on_offer()
    refuse(
        table,
        ~offered & ~choice[~offered].fillna("na").str.lower().isin(NO_ANSWER).reindex(table.index, fill_value=True),
        lambda row: f'the choice "{row["choice"]}" is not among the options ({_listed(row, options)}).',
        "Give the chosen option's own text, not its key or position. Leave a missed trial empty, or write NA or -1.",
    )
    return choice.where(offered)


def _ratings(table: pd.DataFrame, settings: DataSettings) -> tuple[pd.Series, pd.Series]:
    least, most = settings.rating_range or USUAL_RATINGS
    low, high = sorted((least, most))
    rating = table["rating"].astype(float).where(table["stage"] != "study")
    rating = rating if low <= -1 <= high else rating.where(rating != -1)
    example = f"--rating-range {rating.min():g},{rating.max():g}"
    refuse(
        table,
        (rating < low) | (rating > high),
        lambda row: f"the rating is {row['rating']:g}, but the scale is taken to run from {least:g} to {most:g}.",
        f"Give your scale's ends, as in {example}.",
    )
    if settings.rating_range is None:
        for experiment, own in rating.groupby(table["experiment"]):
            people = table.loc[own.dropna().index, "participant"].nunique()
            if own.max() < high and people >= 3:
                raise InputError(
                    f"the ratings of experiment {experiment} go up to {own.max():g}, so the scale may not be the usual "
                    f"1 to 5. Give its ends, as in --rating-range {own.min():g},{own.max():g}."
                )
    confidence = ((rating - least) / (most - least)).abs()
    missed = is_test(table) & ~typed(table) & table["choice"].isna()
    return rating, confidence.mask(missed, 0.0 if settings.missed == "incorrect" else np.nan)


def _feedback(table: pd.DataFrame, settings: DataSettings) -> pd.Series:
    given, practice = table["feedback"].astype(float), table["stage"] == "practice"
    tests = table["stage"].isin(["pretest", "final"])
    elsewhere = (given == 1) & tests
    # A 1 on all of a person's rows names their group. On some only, it says that those trials had feedback.
    share = elsewhere[tests].groupby([table.loc[tests, name] for name in PERSON]).transform("mean")
    refuse(
        table,
        elsewhere & (share.reindex(table.index) < 1),
        "this trial had feedback, but the models assume no learning in the pre-test and final tests.",
        "Count its phase as practice (phases.practice), with the condition test.",
    )
    feedback = given if settings.feedback is None else given.fillna(float(settings.feedback))
    refuse(
        table,
        practice & is_test(table) & ~typed(table) & feedback.isna(),
        "nothing says whether the right answer was shown after this practice test.",
        "Add a column feedback with 1 or 0, or pass --feedback or --no-feedback.",
    )
    return feedback.where(practice)


def _check_design(table: pd.DataFrame, options: list[str]) -> None:
    item = table.groupby(ITEM, sort=False).ngroup()
    keys = table[["order", "trial"]].assign(item=item, target=pd.factorize(table["target"])[0])
    keys["target"] = keys["target"].where(table["target"].notna())
    refuse(
        table,
        keys["target"].notna() & (keys["target"] != keys.groupby("item")["target"].transform("first")),
        lambda row: f'the cue "{row["cue"]}" has the target "{row["target"]}" here and another elsewhere.',
        "The models give each cue one target. If these are different items, give them different cues.",
    )
    repeated = keys.duplicated(["item", "order"], keep=False)
    refuse(
        table,
        (keys.duplicated(["item", "order", "trial"]) | (repeated & table["trial"].isna()))
        & (table["stage"] != "study"),
        lambda row: (
            f'the cue "{row["cue"]}" is in phase {row["phase"]} twice, with no trial numbers to tell them apart.'
        ),
        "If a row or a file was given twice, or two people share an id, correct that. If the item was really repeated, "
        "number the trials through the phase in a column trial.",
    )
    visits = keys.groupby(["item", table["stage"]]).cumcount()
    refuse(
        table,
        (table["stage"] == "pretest") & (visits > 0),
        lambda row: f'the cue "{row["cue"]}" is pre-tested twice, and the models take one pre-test.',
        "Leave the other out, for instance with phases.ignored.",
    )
    refuse(
        table,
        (visits >= MAX_PRACTICE_PER_CUE) | (len(options) > MAX_OPTIONS),
        f"the limits are {MAX_PRACTICE_PER_CUE} trials of a cue in a stage and {MAX_OPTIONS} options.",
        "Check that the cue and participant columns are the right ones.",
    )
