"""The trial table: one row per choice, the same for people and for simulations."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.associates.settings import DataSettings
from episodica.errors import InputError

PERSON = ["experiment", "participant"]
STAGES = ("pretest", "practice", "final")
NO_ANSWER = {"-1", "na", "n/a", "#n/a", "nan", "null", "none", "undefined", "timeout", "missed", "."}
"""A choice like these is a missed trial, unless it is one of the trial's options."""
USUAL_RATINGS = (1.0, 5.0)
MAX_OPTIONS, MAX_PRACTICE_PER_CUE = 100, 100
TIMES = ("rt", "rating_rt", "feedback_rt")


def option_columns(table: pd.DataFrame) -> list[str]:
    """Return the names option1, option2 and so on, in order."""
    return sorted((name for name in table if re.fullmatch(r"option\d+", name)), key=lambda name: int(name[6:]))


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

    It needs participant, phase, cue, target, option1 and so on, condition, choice, rating and feedback, and may have
    experiment, trial and response times. Columns `file` and `row`, if present, say where a wrong row came from.
    """
    settings = settings or DataSettings()
    table = table.reset_index(drop=True)
    defaults = {"experiment": "1", "trial": np.nan, "feedback": np.nan}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    options = option_columns(table)
    for name in ("participant", "phase", "cue", "target", "option1", "condition", "choice", "rating"):
        if name not in table:
            raise InputError(f'the trials have no column "{name}". Add it, or name yours: --columns {name}=NAME.')
    for name in (*PERSON, "phase", "cue", "target", "condition", "choice", *options):
        text = table[name].astype("str")
        table[name] = text.where(text != "")
    for name in (*PERSON, "phase"):
        _refuse(table, table[name].isna(), f"{name} is empty.", "Fill it in, or delete the row.")

    table = _with_stages(table.astype({"trial": float}), settings)
    for name in ("cue", "target"):
        _refuse(table, table[name].isna(), f"{name} is empty.", "Fill it in, or delete the row.")
    table["condition"] = _conditions(table, settings)
    table[options] = _options(table, options)
    table["choice"] = _choices(table, options)
    correct = (table["choice"] == table["target"]).astype(float)
    table["correct"] = correct if settings.missed == "incorrect" else correct.where(table["choice"].notna())
    table["rating"], table["confidence"] = _ratings(table, settings)
    table["feedback"] = _feedback(table, settings)
    _check_design(table, options)

    table = table.sort_values([*PERSON, "order", "trial", "cue"], ignore_index=True)
    times = [name for name in TIMES if name in table]
    responses = ["condition", "choice", "correct", "rating", "confidence", "feedback", *times]
    return table[[*PERSON, "phase", "stage", "trial", "cue", "target", *options, *responses]]


def _refuse(table: pd.DataFrame, wrong: pd.Series, problem: str | Callable[[Any], str], remedy: str) -> None:
    """Raise an error about the first of the `wrong` rows, if there are any."""
    if not wrong.any():
        return
    row = table[wrong].iloc[0]
    where = f"{row['file']}, row {row['row']}" if "file" in table else f"row {row.name}"
    who = f" (participant {row['participant']})" if pd.notna(row["participant"]) else ""
    others = int(wrong.sum()) - 1
    more = f"{others:,} more {'row has' if others == 1 else 'rows have'} this problem. " if others else ""
    raise InputError(f"{where}{who}: {problem(row) if callable(problem) else problem}\n{more}{remedy}")


def plain_label(text: str) -> str:
    """Return the form in which labels are compared, so that "Phase 2", "2.0" and "2" are one."""
    return re.sub(r"^phase(?=\d)|\.0+$", "", re.sub(r"[\s_-]+", "", text.lower()))


def _look_up(values: pd.Series, meanings: Sequence[tuple[str, Any]]) -> pd.Series:
    known = {plain_label(label): meaning for label, meaning in reversed(meanings)}
    return values.map({value: known.get(plain_label(value)) for value in values.dropna().unique()})


def _phase_labels(settings: DataSettings) -> list[tuple[str, str]]:
    phases = settings.phases
    listed = [(label, stage) for stage in (*STAGES, "ignored") for label in getattr(phases, stage)]
    # The user's own labels win: with practice = [2], 2 is no longer the pre-test.
    return sorted(listed, key=lambda entry: entry[1] not in phases.model_fields_set)


def stages_of(phases: pd.Series, settings: DataSettings) -> pd.Series:
    """Return each phase's stage, "ignored", or a gap if it is not known."""
    return _look_up(phases, _phase_labels(settings)).astype("str")


def conditions_of(labels: pd.Series, settings: DataSettings) -> pd.Series:
    """Return "test" or "study" for each label, or a gap if it is not known."""
    known = [(label, name) for name in ("test", "study") for label in getattr(settings, f"{name}_labels")]
    return _look_up(labels, known).astype("str")


def _with_stages(table: pd.DataFrame, settings: DataSettings) -> pd.DataFrame:
    listed, stage = _phase_labels(settings), stages_of(table["phase"], settings)
    _refuse(
        table,
        stage.isna(),
        lambda row: (
            f'phase "{row["phase"]}" is not known. The phases here are {", ".join(table["phase"].unique()[:12])}.'
        ),
        "Say what each is with the settings phases.pretest, phases.practice, phases.final and phases.ignored, as in "
        "--set phases.final=day2,day7.",
    )
    rank = _look_up(table["phase"], [(label, place) for place, (label, _) in enumerate(listed)]).astype(float)
    order = stage.map({name: place * len(listed) for place, name in enumerate(STAGES)}).astype(float) + rank
    return table.assign(stage=stage, order=order)[stage != "ignored"]


def _conditions(table: pd.DataFrame, settings: DataSettings) -> pd.Series:
    practice = table["stage"] == "practice"
    condition = conditions_of(table["condition"], settings).where(practice)
    _refuse(
        table,
        practice & condition.isna(),
        lambda row: f"a practice trial is test or study, but this one's condition is {_quoted(row['condition'])}.",
        "If you use other words, set test_labels and study_labels.",
    )
    return condition


def _quoted(text: Any) -> str:
    return "empty" if pd.isna(text) else f'"{text}"'


def _options(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    options = table[columns]
    is_na = options == "NA"
    # R writes NA in the spare columns of a trial with fewer options. A word would belong to one cue, or be a target.
    if table.loc[is_na.any(axis=1), "cue"].nunique() > 1 and not (table["target"] == "NA").any():
        options = options.mask(is_na)
    choosing = table["condition"] != "study"
    words = options.to_numpy(object)
    _refuse(
        table,
        choosing & ~(words == table["target"].to_numpy(object)[:, None]).any(axis=1),
        lambda row: f'the target "{row["target"]}" is not among the options ({_listed(row, columns)}).',
        "If the option columns hold only the foils, add the target's column to columns.options.",
    )
    codes = np.sort(pd.factorize(words.ravel())[0].reshape(words.shape), axis=1)
    repeated = ((np.diff(codes, axis=1) == 0) & (codes[:, 1:] >= 0)).any(axis=1)
    _refuse(
        table, choosing & repeated, lambda row: f"an option is there twice ({_listed(row, columns)}).", "Correct it."
    )
    _refuse(
        table,
        choosing & ((codes >= 0).sum(axis=1) < 2),
        "there is only one option.",
        "The models need a choice among two or more options on every trial but study trials.",
    )
    return options


def _listed(row: pd.Series, options: list[str]) -> str:
    return ", ".join(row[options].dropna())


def _choices(table: pd.DataFrame, options: list[str]) -> pd.Series:
    # A study trial shows the answer, whether or not it asks for a key press.
    choice = table["choice"].where(table["condition"] != "study", table["target"])
    words = table[[*options, "target"]].to_numpy(object)

    def on_offer() -> pd.Series:
        return pd.Series((words == choice.to_numpy(object)[:, None]).any(axis=1), table.index)

    offered = on_offer()
    # Where answers are numbers, one missed trial makes many programs write the whole column as 3.0.
    choice = choice.where(offered, choice[~offered].str.removesuffix(".0"))
    offered = on_offer()
    _refuse(
        table,
        ~offered & ~choice[~offered].fillna("na").str.lower().isin(NO_ANSWER).reindex(table.index, fill_value=True),
        lambda row: f'the choice "{row["choice"]}" is not among the options ({_listed(row, options)}).',
        "Give the chosen option's own text, not its key or position. Leave a missed trial empty, or write NA or -1.",
    )
    return choice.where(offered)


def _ratings(table: pd.DataFrame, settings: DataSettings) -> tuple[pd.Series, pd.Series]:
    least, most = settings.rating_range or USUAL_RATINGS
    low, high = sorted((least, most))
    rating = table["rating"].astype(float)
    rating = rating if low <= -1 <= high else rating.where(rating != -1)
    test = (table["condition"] == "test") & table["choice"].notna()
    example = f"--rating-range {rating.min():g},{rating.max():g}"
    _refuse(
        table,
        (rating < low) | (rating > high),
        lambda row: f"the rating is {row['rating']:g}, but the scale is taken to run from {least:g} to {most:g}.",
        f"Give your scale's ends, as in {example}.",
    )
    _refuse(
        table,
        test & (rating.where(test).groupby(table["experiment"]).transform("count") == 0),
        "no practice test in this experiment has a rating, and the models weigh each choice by its confidence.",
        "Check the rating column. If you took no ratings, fill it with 5, which weighs all choices alike.",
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
    return rating, confidence.where(table["choice"].notna(), 0.0 if settings.missed == "incorrect" else np.nan)


def _feedback(table: pd.DataFrame, settings: DataSettings) -> pd.Series:
    given, practice = table["feedback"].astype(float), table["stage"] == "practice"
    elsewhere = (given == 1) & ~practice
    # A 1 on all of a person's rows names their group. On some only, it says that those trials had feedback.
    others = table[~practice]
    share = elsewhere[~practice].groupby([others[name] for name in PERSON]).transform("mean")
    _refuse(
        table,
        elsewhere & (share.reindex(table.index) < 1),
        "this trial had feedback, but the models assume no learning in the pre-test and final tests.",
        "Count its phase as practice (phases.practice), with the condition test.",
    )
    feedback = given if settings.feedback is None else given.fillna(float(settings.feedback))
    _refuse(
        table,
        (table["condition"] == "test") & feedback.isna(),
        "nothing says whether the right answer was shown after this practice test.",
        "Add a column feedback with 1 or 0, or pass --feedback or --no-feedback.",
    )
    return feedback.where(practice)


def _check_design(table: pd.DataFrame, options: list[str]) -> None:
    item = table.groupby([*PERSON, "cue"], sort=False).ngroup()
    keys = table[["order", "trial"]].assign(item=item, target=pd.factorize(table["target"])[0])
    _refuse(
        table,
        keys["target"] != keys.groupby("item")["target"].transform("first"),
        lambda row: f'the cue "{row["cue"]}" has the target "{row["target"]}" here and another elsewhere.',
        "The models give each cue one target. If these are different items, give them different cues.",
    )
    repeated = keys.duplicated(["item", "order"], keep=False)
    _refuse(
        table,
        keys.duplicated(["item", "order", "trial"]) | (repeated & table["trial"].isna()),
        lambda row: (
            f'the cue "{row["cue"]}" is in phase {row["phase"]} twice, with no trial numbers to tell them apart.'
        ),
        "If a row or a file was given twice, or two people share an id, correct that. If the item was really repeated, "
        "number the trials through the phase in a column trial.",
    )
    visits = keys.groupby(["item", table["stage"]]).cumcount()
    _refuse(
        table,
        (table["stage"] == "pretest") & (visits > 0),
        lambda row: f'the cue "{row["cue"]}" is pre-tested twice, and the models take one pre-test.',
        "Leave the other out, for instance with phases.ignored.",
    )
    _refuse(
        table,
        (visits >= MAX_PRACTICE_PER_CUE) | (len(options) > MAX_OPTIONS),
        f"the limits are {MAX_PRACTICE_PER_CUE} trials of a cue in a stage and {MAX_OPTIONS} options.",
        "Check that the cue and participant columns are the right ones.",
    )


def design_notes(trials: pd.DataFrame) -> list[str]:
    """Return a sentence on each way in which one experiment's design goes beyond the paper's, and how it is handled."""
    options = option_columns(trials)
    first = trials[trials["participant"] == trials["participant"].iloc[0]]
    offers = first[first["condition"] != "study"].melt(["cue", "phase", "trial"], options, value_name="word")
    offers = offers.dropna(subset="word")
    pretest, practice = (trials[trials["stage"] == stage] for stage in STAGES[:2])
    tests = practice[practice["condition"] == "test"]
    found = {
        "Items are practised more than once. The models update the weights trial by trial, and the statistics describe "
        "an item by its first practice test.": practice.duplicated(["participant", "cue"]).any(),
        "Some options serve several cues. Each cue has its own weight to each option, so the models take this in; they "
        "do not capture ruling out an option that belongs to another cue.": (
            offers.groupby("word")["cue"].nunique() > 1
        ).any(),
        "A cue's options change between trials. Each trial is modelled with the options that it offered.": (
            offers.groupby(["cue", "word"]).size().groupby("cue").nunique() > 1
        ).any(),
        "Only some practice tests had feedback. The models learn nothing from the others, and are not fitted to people "
        "who had none. To analyse groups apart, give each its own experiment label.": tests["feedback"].nunique() > 1,
        "The pre-test has no ratings, so its choices add nothing to the initial weights.": (
            len(pretest) and pretest["rating"].isna().all()
        ),
        "There is no pre-test, so no item is filtered out and initial weights come from practice choices alone.": (
            pretest.empty
        ),
    }
    return [note for note, applies in found.items() if applies]
