"""Reading free recall from the events files of a BIDS folder."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import Columns
from episodica.bids import Session, companions, read_json
from episodica.errors import InputError, unknown_name
from episodica.recall.cell_words import phrases_among, recalled_words
from episodica.recall.clocks import time_responses
from episodica.recall.event_types import PLAIN_TYPES, type_names
from episodica.recall.exclusions import Exclusion, counted, without
from episodica.recall.labels import fold_categories, mark_sounds
from episodica.recall.own_columns import own_columns, set_apart
from episodica.recall.scoring import LIST_KEY, MAX_POSITION, group_numbers, in_lists_with
from episodica.recall.settings import ReadingSettings
from episodica.tables import Column, as_text, read_alike, read_table
from episodica.tables.cells import plain_name
from episodica.tables.reading import as_arrays

_TYPES = {
    "word": "study",
    "recstart": "start",
    "recword": "recall",
    "recwordvv": "sound",
    "practiceword": "practice",
}
_COLUMNS = (
    Column("trial_type", allow_missing=True),
    Column("list", "integer", required=False, allow_missing=True),
    Column("trial", required=False, allow_missing=True),
    Column("item_name", aliases=("item", "word"), required=False, allow_missing=True),
    Column("serialpos", "integer", aliases=("serial_position",), required=False, allow_missing=True),
    *(Column(name, "number", required=False, allow_missing=True) for name in ("onset", "sample", "response_time")),
    *(Column(name, required=False, allow_missing=True) for name in ("category", "stim_file")),
)
_RESPONSE = Column("response", allow_missing=True)
_OUR_KINDS = {"start": "cue", "sound": "vocalisation", "probe": ""}
_OUR_NAMES = {"item_name": "item", "serialpos": "position"}
_BIDS_NAMES = {ours: theirs for theirs, ours in _OUR_NAMES.items()}
_PER_SECOND = {
    **dict.fromkeys(["", "na", "s", "sec", "second"], 1),
    **dict.fromkeys(["ms", "msec", "millisecond"], 1000),
    **dict.fromkeys(["us", "μs", "microsecond"], 1_000_000),
}
LIST_ZERO = "list 0 is taken for practice"
NO_LIST = -99  # this or less, such as -999, stands for a gap
_SESSION = LIST_KEY[:2]
_SITTING = " sitting"  # the number of a session, which is quicker to group by than its labels. No header starts so
_IN_SESSION, _IN_LIST = [_SITTING], [_SITTING, "list"]
_Read = TypeVar("_Read")
_Table = TypeVar("_Table", Columns, pd.DataFrame)
_Rows = tuple[Columns, NDArray[np.object_], float, bool]
_Tables = dict[tuple[str, str], _Rows]


class NoEventsError(InputError):
    """No session has events of the kind that was sought."""


def read_sessions(
    sessions: Sequence[Session], settings: ReadingSettings, exclusions: list[Exclusion]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the events of all usable lists, and notes on what was mended. What is left out goes to `exclusions`."""
    tables = _read_files(sessions, settings, exclusions)
    events = _real_lists(_in_order(_tidy(tables)), settings.first_list, exclusions)
    # Where the types are the lab's own, a recall row without a word is a test at which nothing was said.
    silent = ~events.pop("penn") & events["item"].isna() & (events["trial_type"] == "recall")
    events["trial_type"] = events["trial_type"].mask(silent, "silence")
    blank = events["item"].isna() & (events["trial_type"] == "study")
    events = without(events, blank, "words", "the item is empty", exclusions)
    events["item"] = events["item"].fillna("")  # a response that nobody could make out is an intrusion
    events["trial_type"] = mark_sounds(events)
    events = _tested_lists(_last_attempts(events, exclusions), exclusions)
    events, notes = _placed_in_lists(events[events["trial_type"] != "silence"])

    twice = events.duplicated([*_IN_LIST, "trial_type", "position"])
    confused = (events["trial_type"] == "study") & (twice | (events["position"] > MAX_POSITION))
    reason = f"a serial position comes twice or is over {MAX_POSITION}"
    events = without(events, _by(confused, events, _IN_LIST).transform("any"), "lists", reason, exclusions)
    left = events.groupby(_SESSION).size().index
    exclusions += [Exclusion(*key, "session", 1, "no usable list") for key in tables if key not in left]
    return without_copies(as_text(events.drop(columns=_SITTING), "trial_type"), exclusions), notes


def read_each(
    sessions: Sequence[Session], read: Callable[[Session], _Read], exclusions: list[Exclusion]
) -> dict[tuple[str, str], _Read]:
    """Return what `read` makes of each session that it can read, and count the others."""
    tables = {}
    for session in sessions:
        try:
            if session.events is None:
                raise InputError("there is no events file")
            tables[session.subject, session.label] = read(session)
        except InputError as error:
            reason = " ".join(str(error).replace(str(session.events), "the events file").split())
            exclusions.append(Exclusion(session.subject, session.label, "session", 1, reason))
    if not tables:
        raise NoEventsError(
            f"Found: {len(sessions)} session(s), with {sum(len(s.recordings) for s in sessions)} recording(s). "
            f"In the first, {exclusions[0].reason.rstrip('.')}."
        )
    return tables


def _read_files(sessions: Sequence[Session], settings: ReadingSettings, exclusions: list[Exclusion]) -> _Tables:
    rename = {_BIDS_NAMES.get(name, name): header for name, header in settings.columns.items()}
    for name in sorted(rename.keys() - (known := {column.name for column in (*_COLUMNS, _RESPONSE)})):
        raise unknown_name("column of BIDS events", name, sorted(known))
    columns, remedy = (*_COLUMNS, *[_RESPONSE] * ("response" in rename)), "Or name yours with --columns."
    options: dict[str, Any] = {"rename": rename, "keep_labels": True, "skip": _SESSION, "remedy": remedy}
    ready = read_alike([session.events for session in sessions if session.events], columns, **options)

    def read(session: Session) -> _Rows:
        assert session.events is not None
        table = ready.get(session.events) or as_arrays(read_table(session.events, columns, **options))
        return _read_session(table, session, rename, settings.event_types)

    try:
        return read_each(sessions, read, exclusions)
    except NoEventsError as error:
        raise NoEventsError(
            f"{sessions[0].root} has no free-recall events. Sought: rows whose trial_type is WORD, REC_START or "
            f"REC_WORD, with the columns list (or trial) and item_name, in *_events.tsv or *_beh.tsv.\n{error}"
        ) from None


def _tidy(tables: _Tables) -> pd.DataFrame:
    """Join the sessions' rows of the types that we know, under our own names and with every optional column."""
    names = [*_SESSION, *(column.name for column in _COLUMNS if column.name != "trial"), "rate", "penn"]
    frames, kinds, rates, penn = zip(*tables.values(), strict=True)
    kind = np.concatenate(kinds)
    known = kind != ""
    session = np.repeat(np.arange(len(frames)), list(map(len, kinds)))[known]
    joined = {
        name: np.concatenate([own[name] if name in own else np.full(len(own["trial_type"]), np.nan) for own in frames])
        for name in dict.fromkeys(name for own in frames for name in own)
    }
    events = pd.DataFrame({name: cells[known] for name, cells in joined.items()}, copy=False)
    events = set_apart(events.assign(own_rate=events["rate"]) if "rate" in events else events, names).assign(
        **{name: pd.Index(labels).take(session) for name, *labels in zip(_SESSION, *tables, strict=True)},
        trial_type=pd.Categorical(kind[known], sorted({*kind, "silence", "vocalisation"})),  # quick to compare
        rate=np.array(rates)[session],
        penn=np.array(penn)[session],
    )
    own = [name for name in own_columns(events) if name not in (*names, "trial")]
    events = events.reindex(columns=[*names, *own]).rename(columns=_OUR_NAMES)
    events[_SITTING] = session
    events["category"] = fold_categories(events)
    codes, files = pd.factorize(as_text(events.pop("stim_file")).fillna(""))
    return events.assign(language=files.str.extract(r"_([A-Z]{2})\.txt$", expand=False).fillna("").take(codes))


def sidecars(session: Session) -> list[Path]:
    """Return the JSON files that describe the columns of a session's events."""
    events = session.events
    return companions(session.root, events, f"{events.stem.rpartition('_')[2]}.json") if events else []


def _by(values: pd.Series, events: pd.DataFrame, key: Sequence[str]) -> "pd.api.typing.SeriesGroupBy":
    return values.groupby(group_numbers(events, key).reindex(values.index), sort=False)


def _read_session(table: Columns, session: Session, rename: Mapping[str, str], given: Mapping[str, str]) -> _Rows:
    """Return a session's rows with `list` and times in seconds, our kind of each, the rate, and if it is from Penn."""
    codes, types = pd.factorize(table["trial_type"])
    penn = "word" in map(plain_name, types) and "study" not in given
    names = type_names(_TYPES if penn else PLAIN_TYPES | _TYPES, given)
    kinds = [names.get(plain_name(own), "") for own in types]
    kind = np.array([*(_OUR_KINDS.get(own, own) for own in kinds), ""], object)[codes]
    studied, said = kind == "study", kind == "recall"
    if not studied.any():
        raise InputError(f"{session.events} has no row whose trial_type is {given.get('study', 'WORD')}")
    if "item_name" not in table:
        raise InputError("the words are not in item_name. Name the column, as in --columns item=stimulus")
    if "response" in rename:
        table["item_name"] = np.where(said, table.pop("response"), table["item_name"])
    if not penn:
        table = as_arrays(_own_design(pd.DataFrame(table), kind, rename))
        kind = kind[table.pop("at").astype(int)]
        studied = kind == "study"
    elif "trial" in table and "list" not in rename and not ("list" in table and (table["list"][studied] >= 0).any()):
        table["list"] = pd.to_numeric(table["trial"], errors="coerce").round()
    if "list" not in table or np.isnan(table["list"][studied]).all():
        raise InputError("no WORD row has a number in list or trial. Name the column, as in --columns list=block")
    return in_seconds(table, session, rename), kind, _stated_rate(session), penn


def _own_design(table: pd.DataFrame, kind: NDArray[np.object_], rename: Mapping[str, str]) -> pd.DataFrame:
    """Number the lists of a lab's own design, and give each response a row. `at` is the row that it came from."""
    studied, said = kind == "study", kind == "recall"
    if not said.any() and not (kind == "cue").any():
        raise InputError("no row is a recall. Name their type, as in --event-types recall=answer")
    if said.any() and table["item_name"][said].isna().all() and "response" not in rename:
        raise InputError("no recall has a word. Name their column, as in --columns response=typed")
    if "list" not in table:
        # A block may hold several lists, and a trial may be a word, so either must agree with the order of the rows.
        used = np.flatnonzero(np.isin(kind, ["study", "recall", "cue"]))
        begins = pd.Series(studied[used] & ~np.append(False, studied[used][:-1]), table.index[used])
        for name in table.columns.intersection(["trial", "block"]):
            number = table[name][studied]
            if 2 * number.nunique() <= len(number):
                begins |= (number != number.shift()).reindex(begins.index, fill_value=False)
        table["list"] = begins.cumsum().where(lambda own: own > 0)
    phrases = phrases_among(table["item_name"][studied].dropna().unique())
    typed = "response" in rename and table["list"][said].is_unique  # all of a list's responses in one cell
    cells = [
        recalled_words(cell, phrases) if typed and is_said and isinstance(cell, str) else [cell]
        for cell, is_said in zip(table["item_name"], said, strict=True)
    ]
    table = table.assign(item_name=cells, at=np.arange(len(table))).explode("item_name")
    if typed:
        table = table.drop(columns="response_time", errors="ignore")
        table.loc[said[table["at"]], table.columns.intersection(["onset"])] = np.nan
    return as_text(table, "item_name")


def in_seconds(table: _Table, session: Session, rename: Mapping[str, str]) -> _Table:
    """Convert the clocks of a session's table from the units that its sidecar gives."""
    sidecar = {plain_name(k): v for k, v in read_json(*sidecars(session)).items()}
    for clock in [name for name in ("onset", "response_time") if name in table]:
        described = sidecar.get(plain_name(rename.get(clock, clock)))
        units = plain_name(str(described.get("Units") or "")) if isinstance(described, dict) else ""
        if not (per_second := _PER_SECOND.get(units) or _PER_SECOND.get(units.removesuffix("s"))):
            raise InputError(f'the sidecar gives {clock} the Units "{units}", but only s, ms and us are known')
        if per_second != 1:
            table[clock] = table[clock] / per_second
    return table


def _stated_rate(session: Session) -> float:
    """Return the recording's rate, with which the samples are a clock that owes nothing to the onsets."""
    with suppress(IndexError, KeyError, TypeError, ValueError):
        return float(read_json(*companions(session.root, session.recordings[0], "eeg.json"))["SamplingFrequency"])
    return np.nan


def _in_order(events: pd.DataFrame) -> pd.DataFrame:
    """Blank the onsets that are only placeholders, and sort the sessions whose rows are not in time order."""
    onsets = _by(events["onset"], events, _IN_SESSION)
    events = events.assign(onset=events["onset"].where(onsets.transform("max") > onsets.transform("min")))
    shown = events.loc[events["trial_type"].isin(["study", "cue"]), [*_IN_LIST, "trial_type", "position", "onset"]]
    # Rows are shuffled if the words often step back in time or, where they have no onsets, in serial position.
    serial = shown["position"].where((shown["trial_type"] == "study") & (shown["position"] >= 0))
    steps = _by(shown["onset"], shown, _IN_SESSION).diff().fillna(_by(serial.dropna(), shown, _IN_LIST).diff())
    shuffled = (
        _by((steps.dropna() < 0).astype(float).reindex(events.index), events, _IN_SESSION).transform("mean") > 0.15
    )
    if not shuffled.any():
        return events
    # Sort by onset, then list, then phase, then the order within the phase.
    phase = np.select([events["trial_type"].isin(["practice", "study"]), events["trial_type"] == "cue"], [0, 1], 2)
    within = events["position"].where(phase == 0, events["response_time"])
    keys = [np.where(shuffled, key, 0) for key in (within, phase, events["list"], events["onset"])]
    return events.iloc[np.lexsort([*keys, group_numbers(events, _IN_SESSION)])]


def _real_lists(events: pd.DataFrame, first_list: int | None, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Number the rows that have no list by the word before them, and leave out practice."""
    kind = events["trial_type"]
    shown, cue = kind.isin(["study", "practice"]), kind == "cue"
    number = events["list"].where(events["list"] > NO_LIST).mask(kind == "practice", -1)
    # Infinity keeps the number of one list from running on through the words of the next, if those have none.
    current = _by(number.fillna(np.inf).where(shown), events, _IN_SESSION).ffill().replace(np.inf, np.nan)
    cues_since = cue.groupby(shown.cumsum()).cumsum()  # a second cue opens another test, such as final free recall
    number = number.fillna(current.where(cues_since <= 1))
    other_test = cue & (cues_since > 1) & (number != current)

    # Where practice has a row type of its own, or the types are the lab's own, a list 0 of ordinary rows is real.
    first = (
        (events["penn"] & ~in_lists_with(events, "practice", _IN_SESSION)).astype(int)
        if first_list is None
        else first_list
    )
    practice = number < first
    uncounted = other_test | (kind.isin(["cue", "vocalisation"]) & (practice | number.isna()))
    events = events.assign(list=number)[~uncounted]
    events = without(events, practice & (events["list"] == 0), "lists", LIST_ZERO, exclusions)
    events = without(events, practice, "words and recalls", "practice", exclusions)
    events = without(events, number.isna(), "words and recalls", "no list number", exclusions)
    return events.astype({"list": "int64"})


def _last_attempts(events: pd.DataFrame, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Leave out what came before a list was begun again: its positions start anew, or words follow its cue."""
    kind, in_list = events["trial_type"], group_numbers(events, _IN_LIST)
    studied = kind == "study"
    position = events["position"].where(studied & (events["position"] >= 0))
    first = position == position.groupby(in_list).transform("min")
    cues = (kind == "cue").groupby(in_list).cumsum()
    after_cue = cues[studied].groupby(in_list[studied]).diff().reindex(events.index) > 0
    starts = (first & (first.groupby(in_list).cumsum() > 1)) | (after_cue & position.isna())
    attempt = starts.groupby(in_list).cumsum()
    earlier = attempt < attempt.groupby(in_list).transform("max")
    # Without a cue between the attempts, only an unbroken run of positions tells a new start from muddled numbers.
    last = position.mask(earlier).groupby(in_list)
    runs_on = last.transform("max") - last.transform("min") == last.transform("count") - 1
    earlier &= after_cue.groupby(in_list).transform("any") | (runs_on & (last.transform("count") > 1))
    reason = "broken off and begun again"
    return without(events, earlier & (studied | (cues > 0)), "lists", reason, exclusions)


def _tested_lists(events: pd.DataFrame, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Leave out lists without words, and those with neither cue nor recall, unless their session marks no cues."""
    events = without(events, ~in_lists_with(events, "study", _IN_LIST), "lists", "no WORD rows", exclusions)
    never_cued = ~in_lists_with(events, "cue", _IN_SESSION) & in_lists_with(events, "recall", _IN_SESSION)
    tested = in_lists_with(events, "cue", _IN_LIST) | in_lists_with(events, "recall", _IN_LIST) | never_cued
    tested |= in_lists_with(events, "silence", _IN_LIST)
    return without(events, ~tested, "lists", "abandoned before recall", exclusions)


def _placed_in_lists(events: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Give each row its list's cue and its position, and each response its time since that cue."""
    studied, is_cue = (events["trial_type"] == kind for kind in ("study", "cue"))
    words = events.loc[studied, [_SITTING, "sample", "onset"]]
    pace = _by(words["sample"], words, _IN_SESSION).diff() / _by(words["onset"], words, _IN_SESSION).diff()
    period = _by(events["onset"].where(studied), events, _IN_SESSION).bfill() - events["onset"]
    answered = _by(~studied & ~is_cue, events, _IN_LIST).cummax()
    # A list's cue is the last before its first response. Later ones open other tests.
    cues = (
        events[[*_IN_LIST, "onset", "sample"]]
        .assign(period=period.where(period > 0), early=~answered)[is_cue]
        .sort_values("early", kind="stable")
    )
    cues = cues.drop_duplicates(_IN_LIST, keep="last").set_index(_IN_LIST)
    rate = events["rate"].fillna(_by(pace.reindex(events.index), events, _IN_SESSION).transform("median"))
    events = events.assign(rate=rate)[~is_cue]
    events = events.join(cues[["onset", "sample"]].add_prefix("cue_").assign(period=cues["period"]), on=_IN_LIST)

    studied = studied[~is_cue]
    timed = time_responses(events[~studied])
    overruled = len(events.loc[timed.index[timed["wrong"]], _SESSION].drop_duplicates())
    note = f"In {counted(overruled, 'session')}, the other clocks contradict response_time, and overrule it."
    rank = _by(timed["turn"].reindex(events.index, fill_value=0), events, [*_IN_LIST, "trial_type"]).rank("first")
    position = events["position"].where(studied & (events["position"] >= 0), rank).astype("int64")
    events = events.drop(columns=["rate", "period"]).assign(position=position, response_time=timed["response_time"])
    return events, [note] if overruled else []


def without_copies(events: pd.DataFrame, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Drop a session whose lists, recalls and response times are all those of an earlier one."""
    compared = events.columns.intersection(["list", "trial_type", "position", "item", "response_time"])
    content = pd.util.hash_pandas_object(events[compared].round(6), index=False)
    digests = content.groupby([events["subject"], events["session"]], sort=False).sum()
    first: dict[tuple[str, int], str] = {}
    for (subject, session), digest in digests.items():
        if (original := first.setdefault((subject, digest), session)) != session:
            exclusions.append(Exclusion(subject, session, "session", 1, f"a copy of session {original}"))
            events = events[(events["subject"] != subject) | (events["session"] != session)]
    return events
