"""Reading free recall from a table with one row per studied or recalled word."""

from dataclasses import replace
from typing import Any

import pandas as pd

from episodica.bids import choose_subjects
from episodica.errors import InputError
from episodica.recall.event_types import PLAIN_TYPES, kinds_of, type_names
from episodica.recall.exclusions import Exclusion, without
from episodica.recall.headers import Reading, require_filled, unnamed_person
from episodica.recall.labels import fold_categories, mark_sounds, one_spelling
from episodica.recall.own_columns import set_apart
from episodica.recall.scoring import LIST_KEY, MAX_POSITION, in_lists_with, score
from episodica.tables import Column, as_text, read_table, row_error

_MOST_SECONDS = 300
TABLE_COLUMNS = (
    Column("subject", aliases=("participant", "subject_id", "participant_id", "subj", "sub", "patient")),
    Column("session", aliases=("ses", "day"), required=False),
    Column("list", "integer", aliases=("list_number", "list_no", "list_id", "trial")),
    Column("trial_type", "text", aliases=("phase", "type", "event"), choices=PLAIN_TYPES),
    Column("position", "integer", aliases=("pos", "order"), minimum=0, maximum=MAX_POSITION),
    Column("item", aliases=("word", "item_name"), allow_missing=True),
    Column("category", aliases=("cat",), required=False, allow_missing=True),
    Column("response_time", "number", required=False, allow_missing=True),
)


def read_long_table(reading: Reading) -> pd.DataFrame:
    """Return the checked events, and count what is left out."""
    name, settings = reading.name, reading.settings
    changes: dict[str, dict[str, Any]] = {"subject": {"required": reading.person is None}}
    if settings.event_types:
        changes["trial_type"] = {"kind": "word", "choices": (), "allow_missing": True}
        changes |= {own: {"allow_missing": True} for own in ("list", "position")}  # as on rows of other types
    columns = [replace(column, **changes.get(column.name, {})) for column in TABLE_COLUMNS]
    remedy = "Or name yours with the setting columns, as in --columns subject=ID."
    table = read_table(reading.source, columns, rename=settings.columns, keep_labels=True, remedy=remedy)
    table = set_apart(table, [column.name for column in TABLE_COLUMNS])
    if settings.event_types:
        kind = kinds_of(table["trial_type"], type_names(PLAIN_TYPES, settings.event_types))
        table = table.assign(trial_type=kind)[kind.isin(["study", "recall"])]
        require_filled(table, ["list", "position"], name)
        if not (kind == "recall").any():
            raise InputError(f"{name} has no row of the type that --event-types gives for recall.")
        table = as_text(table.astype({"list": "int64", "position": "int64"}), "trial_type")
    table = _chosen(table if "subject" in table else table.assign(subject=unnamed_person(reading)), reading)

    studied = table["trial_type"] == "study"
    if not studied.any():
        raise InputError(f'{name} has no row whose trial_type is "study".')
    if (blank := studied & table["item"].isna()).any():
        raise row_error(name, table.index[blank], "a study row has no item.", "Fill it in or remove the row.")
    if (twice := table.duplicated([*LIST_KEY, "trial_type", "position"])).any():
        row = table[twice].iloc[0]
        raise row_error(
            name,
            table.index[twice],
            f"subject {row['subject']}, list {row['list']} already has a {row['trial_type']} row at position "
            f"{row['position']}.",
            "A recall's position is its place in the order of recall. If list numbers start again in each session, "
            "add a session column.",
        )
    if (stray := ~in_lists_with(table, "study")).any():
        _refuse_unmatched_labels(table, name)
    _refuse_study_positions(table[~stray], name)
    return _usable(table, stray, reading)


def usable_events(events: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Return the events that another layout has made, treated as those of a long table are."""
    if events.empty:
        raise InputError(f"{reading.name} has no list that was studied and tested.")
    if "cue" not in events and events["position"].max() > MAX_POSITION:
        raise InputError(f"{reading.name} has a list of over {MAX_POSITION:,} words or responses, which is the limit.")
    events = _chosen(as_text(events, "subject", "session", "trial_type", "item"), reading)
    if not (events["trial_type"] == "study").any():
        raise InputError(f"{reading.name} has no list that was studied and tested, outside practice.")
    return _usable(events, ~in_lists_with(events, "study"), reading)


def _chosen(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Give labels one spelling, and return the subjects and lists that the settings ask for."""
    settings = reading.settings
    table = table.assign(subject=table["subject"].str.removeprefix("sub-"), session=table.get("session", ""))
    for label in ("subject", "session"):
        table[label] = one_spelling(table, label)
    table["category"] = fold_categories(table)
    table = table[table["subject"].isin(choose_subjects(settings.subjects, table["subject"].unique()))]
    if settings.first_list is not None:
        table = without(table, table["list"] < settings.first_list, "lists", "practice", reading.exclusions)
    return table


def _usable(table: pd.DataFrame, stray: pd.Series, reading: Reading) -> pd.DataFrame:
    everyone, exclusions = table["subject"].drop_duplicates(), reading.exclusions
    table = without(table, stray, "lists", "no study rows", exclusions)
    table = without(table, table["item"].isna(), "recalls", "the item is empty", exclusions)
    table = table.assign(trial_type=mark_sounds(table))
    for subject in everyone[~everyone.isin(table["subject"].unique())]:
        exclusions.append(Exclusion(subject, "", "subject", 1, "no study rows"))
    if "response_time" in table and table["response_time"].dropna().median() > _MOST_SECONDS:
        table["response_time"] /= 1000
        reading.notes.append(f"Response times are taken for milliseconds, since most are over {_MOST_SECONDS}.")
    return table


def _refuse_unmatched_labels(table: pd.DataFrame, name: str) -> None:
    """Refuse recalls that no list claims, where they may be those of a subject or session that seems to have none."""
    for key in (LIST_KEY[:1], LIST_KEY[:2], LIST_KEY):
        has = {kind: in_lists_with(table, kind, key) for kind in ("study", "recall")}
        unclaimed, silent = table[~has["study"]], table[~has["recall"]]
        shared = [*key[:-1], "word"]
        pairs = unclaimed.assign(word=unclaimed["item"].str.casefold(), row=unclaimed.index).merge(
            silent.assign(word=silent["item"].str.casefold()).drop_duplicates(shared), on=shared, suffixes=("", "_own")
        )
        if len(pairs) > len(unclaimed) / 2:
            label, pair = key[-1], pairs.iloc[0]
            raise row_error(
                name,
                unclaimed.index[unclaimed.index >= pair["row"]],
                f'{label} "{pair[label]}" has recalls but no study rows, while {label} "{pair[f"{label}_own"]}" '
                f"studied {pair['item_own']} and has no recalls.",
                f"Give each {label} the same label in study and recall rows.",
            )


def _refuse_study_positions(table: pd.DataFrame, name: str) -> None:
    """Refuse recalls whose position is where the word was studied: sorted by it, they would seem perfectly ordered."""
    steps = table.groupby([*LIST_KEY, "trial_type"], sort=False)["position"]
    studied = table["trial_type"] == "study"
    odd = steps.transform("max") > steps.transform("size")
    if not (backwards := steps.diff() < 0)[studied].any():
        odd |= backwards  # the file is in order, so its recalls should be
    suspects = table.loc[odd & ~studied, "subject"].unique()
    if not len(suspects):
        return
    scored = score(table[table["subject"].isin(suspects)].reset_index(names="row"))
    correct = scored.recalls[scored.recalls["outcome"] == "correct"]
    shift = correct["position"] - scored.words["position"].to_numpy()[correct["word_row"]]
    for same, least in [(shift == 0, 3), (shift == 1, 8), (shift == -1, 8)]:  # one of the two may count from 0
        by_subject = same.groupby(correct["subject"])
        sure = (by_subject.transform("mean") >= 0.9) & (by_subject.transform("size") >= 8)
        if sure.any() or (len(same) >= least and same.mean() >= 0.9):
            raise row_error(
                name,
                correct.loc[same & (sure | ~sure.any()), "row"].sort_values().tolist(),
                "the position of a recall is the word's study position, but must be its place in the order of recall.",
                "Number each list's recalls 1, 2, 3 in the order they were made, or name the column that does, as in "
                "--columns position=output.",
            )
