"""Reading free recall, from a table or from BIDS events, into one checked table of events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.bids import Session, choose_subjects, find_sessions
from episodica.errors import InputError
from episodica.recall.exclusions import Exclusion
from episodica.recall.scoring import LIST_KEY, fold_word
from episodica.tables import Column, read_table, row_error, source_name

MAX_POSITION = 1000

_TRIAL_TYPES = dict.fromkeys(["study", "encoding", "presentation", "word"], "study") | dict.fromkeys(
    ["recall", "retrieval", "response", "rec_word"], "recall"
)
TABLE_COLUMNS = (
    Column("subject", aliases=("participant", "subject_id", "participant_id", "subj", "sub", "patient")),
    Column("session", aliases=("ses", "day"), required=False),
    Column("list", "integer", aliases=("list_number", "list_no", "list_id", "trial")),
    Column("trial_type", "text", aliases=("phase", "type", "event"), choices=_TRIAL_TYPES),
    Column("position", "integer", aliases=("pos", "order"), minimum=0, maximum=MAX_POSITION),
    Column("item", aliases=("word", "item_name"), allow_missing=True),
    Column("category", aliases=("cat",), required=False, allow_missing=True),
)

_BIDS_TYPES = {"WORD": "study", "REC_START": "cue", "REC_WORD": "recall", "REC_WORD_VV": "vocalisation"}
_BIDS_COLUMNS = (
    Column("trial_type", allow_missing=True),
    Column("list", "integer", aliases=("trial",), allow_missing=True),
    Column("item_name", aliases=("item", "word"), allow_missing=True),
    Column("serialpos", "integer", aliases=("serial_position",), required=False, allow_missing=True),
    *(Column(name, "number", required=False, allow_missing=True) for name in ("onset", "sample", "response_time")),
    *(Column(name, required=False, allow_missing=True) for name in ("category", "stim_file")),
)


@dataclass(frozen=True)
class RecallData:
    """Events that are ready to be scored, what was left out of them, and where they came from."""

    events: pd.DataFrame
    """subject, session, list, trial_type, position, item and category. From BIDS also the trial type "vocalisation",
    and sample, response_time, cue_sample and language."""
    exclusions: list[Exclusion]
    inputs: list[Path | pd.DataFrame]
    sessions: Sequence[Session] = ()


def read_recall(
    source: Path | str | pd.DataFrame,
    *,
    subjects: Sequence[str] = (),
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> RecallData:
    """Read a BIDS folder, a table in psifr's long format, or a folder that holds such a table as recall.csv."""
    if isinstance(source, pd.DataFrame):
        return _read_long_table(source, subjects, columns)
    path = Path(source).expanduser()
    if path.is_dir() and not (path / "recall.csv").is_file():
        return read_bids_events(find_sessions(path, subjects, task))
    return _read_long_table(path / "recall.csv" if path.is_dir() else path, subjects, columns)


def _read_long_table(
    source: Path | pd.DataFrame, subjects: Sequence[str], columns: Mapping[str, str] | None
) -> RecallData:
    name = source_name(source)
    remedy = "Or name yours with the setting columns, as in --columns subject=ID."
    table = read_table(source, TABLE_COLUMNS, rename=columns, remedy=remedy)
    table = table.assign(subject=table["subject"].str.removeprefix("sub-"), session=table.get("session", ""))
    table["category"] = _fold_categories(table)
    table = table[table["subject"].isin(choose_subjects(subjects, table["subject"].unique()))]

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
    exclusions: list[Exclusion] = []
    table = _without(table, table["item"].isna(), "recalls", "the item is empty", exclusions)
    table = _without(table, ~_in_lists_with(table, "study"), "recalls", "their list has no study rows", exclusions)
    return RecallData(table.reset_index(drop=True), exclusions, [source])


def read_bids_events(sessions: Sequence[Session]) -> RecallData:
    """Read the WORD, REC_START, REC_WORD and REC_WORD_VV rows of each session. One that cannot be read is excluded."""
    exclusions: list[Exclusion] = []
    tables = {}
    for session in sessions:
        try:
            tables[session.subject, session.label] = _read_session(session)
        except InputError as error:
            exclusions.append(Exclusion(session.subject, session.label, "session", 1, " ".join(str(error).split())))
    if not tables:
        raise InputError(
            f"{sessions[0].root} has no free-recall events. Sought: rows whose trial_type is WORD, REC_START or "
            "REC_WORD, with the columns list and item_name, in *_events.tsv or *_beh.tsv.\n"
            f"Found: {len(sessions)} session(s), with {sum(len(s.recordings) for s in sessions)} recording(s). "
            f"In the first, {exclusions[0].reason.rstrip('.')}."
        )
    events = pd.concat(tables, names=["subject", "session", "row"]).reset_index()
    events = events.reindex(columns=["subject", "session", *(column.name for column in _BIDS_COLUMNS)])
    events = events.rename(columns={"item_name": "item", "serialpos": "position"})
    events["trial_type"] = events["trial_type"].map(_BIDS_TYPES | {"PRACTICE_WORD": "practice"})
    events = events[events["trial_type"].notna()]
    events["category"] = _fold_categories(events)
    language = events.pop("stim_file").astype("str").str.extract(r"_([A-Z]{2})\.txt$", expand=False)
    events["language"] = language.fillna("")

    practice = (events["trial_type"] == "practice") | ~(events["list"].fillna(0) >= 1)
    events = events[~practice | events["trial_type"].isin(["study", "practice", "recall"])]
    events = _without(events, practice, "words and recalls", "practice", exclusions).astype({"list": "int64"})
    blank = events["item"].isna() & (events["trial_type"] == "study")
    events = _without(events, blank, "words", "the item is empty", exclusions)
    events["item"] = events["item"].fillna("")  # a response that nobody could make out is an intrusion
    events = _without(events, ~_in_lists_with(events, "cue"), "lists", "abandoned: no REC_START", exclusions)
    events = _without(events, ~_in_lists_with(events, "study"), "lists", "no WORD rows", exclusions)
    events = _placed_in_lists(events)
    studied = events["trial_type"] == "study"
    confused = studied & (
        events.duplicated([*LIST_KEY, "trial_type", "position"]) | (events["position"] > MAX_POSITION)
    )
    confused = confused.groupby([events[key] for key in LIST_KEY]).transform("any")
    events = _without(events, confused, "lists", f"a serial position comes twice or is over {MAX_POSITION}", exclusions)
    events = _without_copies(events, exclusions)
    if events.empty:
        raise InputError(f"{sessions[0].root} has no list with both WORD rows and a REC_START row, outside practice.")
    inputs: list[Path | pd.DataFrame] = [s.events for s in sessions if s.events and s.events.is_file()]
    return RecallData(events.reset_index(drop=True), exclusions, inputs, sessions)


def _read_session(session: Session) -> pd.DataFrame:
    if session.events is None:
        raise InputError("there is no events file")
    table = read_table(session.events, _BIDS_COLUMNS)
    if not (table["trial_type"] == "WORD").any():
        raise InputError(f"{session.events} has no row whose trial_type is WORD.")
    return table


def _placed_in_lists(events: pd.DataFrame) -> pd.DataFrame:
    """Give each row its list's cue and its position. Onsets can run backwards, so response times order the recalls."""
    is_cue = events["trial_type"] == "cue"
    cues = events[is_cue].drop_duplicates(LIST_KEY, keep="last").set_index(LIST_KEY)[["onset", "sample"]]
    events = events[~is_cue].join(cues.add_prefix("cue_"), on=LIST_KEY)
    studied = events["trial_type"] == "study"
    since_cue = events.pop("onset") - events.pop("cue_onset")
    events["response_time"] = events["response_time"].where(events["response_time"] >= 0, since_cue).mask(studied)
    in_order = since_cue.where(studied, events["response_time"]).fillna(np.inf)
    rank = in_order.groupby([events[key] for key in [*LIST_KEY, "trial_type"]]).rank(method="first")
    stated = events["position"].astype(float)
    return events.assign(position=stated.where(studied & (stated >= 0), rank).astype("int64"))


def _without_copies(events: pd.DataFrame, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Drop a session whose lists, recalls and response times are all those of an earlier one."""
    content = pd.util.hash_pandas_object(
        events[["list", "trial_type", "position", "item", "response_time"]], index=False
    )
    digests = content.groupby([events["subject"], events["session"]], sort=False).sum()
    first: dict[tuple[str, int], str] = {}
    for (subject, session), digest in digests.items():
        if (original := first.setdefault((subject, digest), session)) != session:
            exclusions.append(Exclusion(subject, session, "session", 1, f"a copy of session {original}"))
            events = events[(events["subject"] != subject) | (events["session"] != session)]
    return events


def _fold_categories(events: pd.DataFrame) -> pd.Series | str:
    """Give one name, in upper case, to spellings that differ only in case and spaces."""
    if "category" not in events:
        return ""
    category = events["category"].astype("str").where(events["trial_type"] == "study").fillna("")
    names: dict[str, str] = {}
    return category.map({own: names.setdefault(fold_word(own), own.upper()) for own in sorted(category.unique())})


def _in_lists_with(events: pd.DataFrame, trial_type: str) -> pd.Series:
    return (events["trial_type"] == trial_type).groupby([events[key] for key in LIST_KEY]).transform("any")


def _without(
    events: pd.DataFrame, drop: pd.Series, what: str, reason: str, exclusions: list[Exclusion]
) -> pd.DataFrame:
    """Return the other rows, and count in `exclusions` the rows, or the lists, that go."""
    drop = drop.reindex(events.index).astype(bool)
    gone = events[drop].drop_duplicates(LIST_KEY) if what == "lists" else events[drop]
    counts = gone.groupby(["subject", "session"], sort=False).size()
    exclusions += [
        Exclusion(subject, session, what, int(count), reason) for (subject, session), count in counts.items()
    ]
    return events[~drop]
