"""Reading cued recall from the events files of a BIDS folder."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.bids import Session
from episodica.errors import InputError
from episodica.recall.bids_events import LIST_ZERO, NO_LIST, NoEventsError, in_seconds, read_each, without_copies
from episodica.recall.cued import partners, probe_events
from episodica.recall.event_types import PLAIN_TYPES, kinds_of, type_names
from episodica.recall.exclusions import Exclusion, without
from episodica.recall.own_columns import set_apart
from episodica.recall.scoring import LIST_KEY, in_lists_with
from episodica.recall.settings import ReadingSettings
from episodica.tables import Column, as_text, read_header, read_table
from episodica.tables.cells import plain_name
from episodica.typed import fold_words

_PENN_TYPES = {"studypair": "study", "testprobe": "probe", "probestart": "probe", "recevent": "recall"}
_TYPES = PLAIN_TYPES | _PENN_TYPES | dict.fromkeys(["probe", "test", "cuedrecall"], "probe")
_COLUMNS = (
    Column("trial_type", allow_missing=True),
    Column("cue", aliases=("probe_word", "probe", "cue_word"), allow_missing=True),
    *(
        Column(name, kind, aliases, required=False, allow_missing=True)  # type: ignore[arg-type]
        for name, kind, aliases in [
            ("target", "word", ("target_word",)),
            ("response", "word", ("resp_word", "answer_word")),
            ("study_1", "word", ()),
            ("study_2", "word", ()),
            ("list", "integer", ("block",)),
            ("position", "integer", ("serialpos", "serial_position")),
            ("onset", "number", ()),
            ("sample", "number", ()),
            ("response_time", "number", ()),
        ]
    ),
)
_NAMES = [column.name for column in _COLUMNS]
_SESSION = LIST_KEY[:2]


def read_pair_sessions(
    sessions: Sequence[Session], settings: ReadingSettings, exclusions: list[Exclusion]
) -> pd.DataFrame:
    """Return the events of all probed pairs. What is left out goes to `exclusions`."""
    try:
        tables = read_each(sessions, lambda session: _read_session(session, settings), exclusions)
    except NoEventsError as error:
        raise NoEventsError(f"{sessions[0].root} has no cued recall that can be read.\n{error}") from None
    rows = pd.concat(tables, names=[*_SESSION, "row"]).reset_index().drop(columns="row")
    penn = rows.pop("penn").to_numpy(bool)
    practice = rows["list"] < (penn.astype(int) if settings.first_list is None else settings.first_list)
    rows = without(rows, practice & (rows["list"] == 0), "lists", LIST_ZERO, exclusions)
    rows = without(rows, practice, "lists", "practice", exclusions)
    rows = without(rows, rows["list"].isna(), "words and recalls", "no list number", exclusions)
    rows = _last_attempts(rows.astype({"list": "int64"}), exclusions)
    # Pairs that are studied in lists and tested at the end are found by their words, anywhere in the session.
    pairs = rows[rows["trial_type"] == "study"].drop(columns=["response", "response_time"])
    probes = rows[rows["trial_type"] == "probe"].drop(columns=["onset", "sample"])  # they take those of their pair
    probes = partners(partners(probes, pairs, LIST_KEY), pairs, _SESSION)
    said = _responses(rows, exclusions)
    probes = without(probes, probes["target"].isna(), "probes", "the cue is in no studied pair", exclusions)

    asked = pd.MultiIndex.from_arrays([probes["subject"], probes["session"], fold_words(probes["cue"])])
    sides = [[pairs["subject"], pairs["session"], fold_words(pairs[side])] for side in ("cue", "target")]
    unasked = ~np.any([pd.MultiIndex.from_arrays(side).isin(asked) for side in sides], axis=0)
    unasked = pd.Series(unasked, pairs.index)
    abandoned = unasked & ~in_lists_with(rows, "probe")[pairs.index]
    pairs = without(pairs, abandoned, "lists", "abandoned before recall", exclusions)
    without(pairs, unasked, "pairs", "never probed", exclusions)

    events = probe_events(probes, said, exclusions).assign(category="")
    left = events.groupby(_SESSION).size().index
    exclusions += [Exclusion(*key, "session", 1, "no usable list") for key in tables if key not in left]
    return without_copies(events, exclusions)


def has_cues(path: Path) -> bool:
    """Tell whether an events file has a column of probes."""
    with suppress(InputError):
        return "cue" in read_header(path, _COLUMNS)
    return False


def _read_session(session: Session, settings: ReadingSettings) -> pd.DataFrame:
    """Return a session's pairs (study), probes and responses (recall) in order, with `cue` and `target`."""
    assert session.events is not None
    remedy = "Or name yours, as in --columns cue=left,target=right,response=typed."
    skip = [*_SESSION, "stim_file", "penn"]
    table = read_table(session.events, _COLUMNS, rename=settings.columns, keep_labels=True, skip=skip, remedy=remedy)
    table = set_apart(in_seconds(table, session, settings.columns), _NAMES)
    penn = not settings.event_types and any(plain_name(own) in _PENN_TYPES for own in table["trial_type"].dropna())
    kind = kinds_of(table["trial_type"], _PENN_TYPES if penn else type_names(_TYPES, settings.event_types))
    if not (kind == "probe").any() and not penn:
        kind = kind.replace("recall", "probe")  # one row holds both the cue and the response
    if not (kind == "probe").any():
        raise InputError(f"{session.events} has no row whose trial_type is TEST_PROBE or PROBE_START")
    if "response" not in table and not penn and "response" not in settings.columns:
        raise InputError("no row has a response. Name the column, as in --columns response=typed")
    numbers = dict.fromkeys(["list", "position", "onset", "sample", "response_time"], float)
    numbered = "list" in table
    table = table.assign(trial_type=kind, penn=penn)[kind.notna()]
    table = table.reindex(columns=list(dict.fromkeys([*table.columns, *_NAMES]))).astype(numbers)
    table = as_text(table, "cue", "target", "response", "study_1", "study_2")
    if table["onset"].notna().all():
        table = table.sort_values("onset", kind="stable")

    studied, first, second = table["trial_type"] == "study", table.pop("study_1"), table.pop("study_2")
    if not numbered:
        table["list"] = (studied & ~studied.shift(fill_value=True)).cumsum() + 1.0
    if table["position"][studied].isna().all():
        table["position"] = studied.groupby(table["list"]).cumsum().where(studied)
    cue = first.where(studied).fillna(table["cue"])
    other = second.where(fold_words(cue) == fold_words(first), first.where(fold_words(cue) == fold_words(second)))
    # Where responses have rows of their own, those on other rows are only copies.
    answering = "recall" if penn or (table["trial_type"] == "recall").any() else "probe"
    return table.assign(
        cue=cue,
        target=other.mask(other.isna(), table["target"]),
        list=table["list"].where(table["list"] > NO_LIST).ffill(),
        position=table["position"].where(table["position"] >= 0),
        response=table["response"].where(table["trial_type"] == answering),
    )


def _last_attempts(rows: pd.DataFrame, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Leave out a test that was broken off before its list was begun again, and a probe that is logged twice."""
    lists = [rows[name] for name in LIST_KEY]
    studied, probed = (rows["trial_type"] == kind for kind in ("study", "probe"))
    attempt = (studied & ~studied.groupby(lists).shift(fill_value=True)).groupby(lists).cumsum()
    attempts = [*lists, attempt]
    last = attempt == attempt.groupby(lists).transform("max")

    def of_last(values: pd.Series) -> pd.Series:
        return values.where(last).groupby(lists).transform("max")

    n_probes, start = (
        probed.groupby(attempts).transform("sum"),
        rows["position"].where(studied).groupby(attempts).transform("first"),
    )
    broken = (start == of_last(start)) & (n_probes < of_last(n_probes))
    cues = pd.Series(fold_words(rows["cue"]), rows.index)
    echo = probed & probed.groupby(lists).shift(fill_value=False) & (cues == cues.groupby(lists).shift())
    return without(rows[~(echo & rows["response"].isna())], broken, "lists", "broken off and begun again", exclusions)


def _responses(rows: pd.DataFrame, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Return the responses with their `probe`: the last one that had their cue, or else the last one of all."""
    lists = [rows[name] for name in LIST_KEY]
    number = rows.index.to_series().where(rows["trial_type"] == "probe")
    same_cue = number.groupby([*lists, pd.Series(fold_words(rows["cue"]), rows.index)])
    probe = same_cue.ffill().fillna(same_cue.bfill()).where(rows["cue"].notna()).fillna(number.groupby(lists).ffill())
    said = rows.assign(probe=probe)[rows["response"].notna()]
    said = without(said, said["probe"].isna(), "responses", "before any probe", exclusions).astype({"probe": "int64"})
    since_probe = said["onset"] - rows["onset"].loc[said["probe"]].to_numpy()
    with_probe = said["probe"] == said.index  # then the row's own times are those of the cue
    return said.assign(
        response_time=said["response_time"].fillna(since_probe.where(since_probe > 0)),
        onset=said["onset"].mask(with_probe, said["onset"] + said["response_time"]),
        sample=said["sample"].mask(with_probe),
    )
