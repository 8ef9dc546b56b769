"""Free recall from rows in running order, as PsychoPy and jsPsych log it. A cell may hold one word or many."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from episodica.errors import InputError
from episodica.recall.cell_words import cell_text, phrases_among, recalled_words, studied_words
from episodica.recall.event_types import PLAIN_TYPES, kinds_of, type_names
from episodica.recall.exclusions import Exclusion, without
from episodica.recall.headers import (
    Header,
    Reading,
    UnsettledError,
    read_known,
    same_spelling,
    with_list_numbers,
    with_people,
)
from episodica.recall.scoring import LIST_KEY
from episodica.tables import as_text, row_error
from episodica.tables.cells import plain_name

_TYPES = PLAIN_TYPES | {"test": "recall"}
_MOST_WORDS_SHOWN = 3  # a longer stimulus is an instruction


@dataclass
class _List:
    label: str
    words: list[tuple[int, str]] = field(default_factory=list)
    answers: list[int] = field(default_factory=list)


def read_running_order(reading: Reading, header: Header) -> pd.DataFrame:
    """Return the events of lists whose words are followed, in the same row or in later ones, by their responses."""
    optional = [*LIST_KEY, "response", "trial_type", "category", "response_time"]
    table = read_known(reading.source, header, ["item"], optional)
    if "response" not in header.known and "trial_type" not in table:
        raise InputError(f"{reading.name} has no column 'response'. Name yours, as in --columns response=HEADER.")
    line, table = table.index.to_numpy(), with_people(table, reading).reset_index(drop=True)
    if "trial_index" in table and table.dropna(subset="trial_index").duplicated([*LIST_KEY[:2], "trial_index"]).any():
        raise InputError(f"{reading.name} holds several runs. Name who gave each, as in --columns subject=HEADER.")
    shown, typed, tested = _cells(table, reading, header)
    labels = same_spelling(table["list"]).fillna("") if "list" in table else pd.Series("", table.index)
    split = {cell: studied_words(cell) for cell in shown.dropna().unique()}
    whole = shown.isin([cell for cell, words in split.items() if len(words) > 1])
    if 2 * whole.sum() < shown.count() or (header.program == "jsPsych" and header.known["item"] == "stimulus"):
        split = {cell: " ".join(cell_text(cell)).split() for cell in split}  # one item at a time, perhaps a phrase
        split = {cell: [" ".join(words)] * bool(words) for cell, words in split.items()}
    elif (lone := shown.notna() & ~whole).any():
        problem = f'"{shown[lone].iloc[0][:40]}" is one item, while other cells hold whole lists.'
        raise row_error(reading.name, line[lone], problem, "Put commas between its words, or remove the row.")
    phrases = phrases_among({word for words in split.values() for word in words})
    answers = {cell: recalled_words(cell, phrases) for cell in typed.dropna().unique()}

    beside = shown.map(lambda cell: len(split[cell]) == 1, na_action="ignore").eq(True) & typed.notna()
    if beside.any() and not (reading.settings.layout and (labels != "").any()):
        raise row_error(
            reading.name,
            line[beside],
            "one studied word stands beside a response, which may be free or cued recall.",
            "For free recall, name the list column and the layout: --layout cells --columns list=HEADER. For cued "
            "recall, name the columns: --columns cue=HEADER,target=HEADER.",
        )
    words = [split.get(cell, []) for cell in shown]
    said = [answers.get(cell, []) for cell in typed]
    label_of, is_test, rows = labels.tolist(), tested.tolist(), []
    for own in table.groupby(LIST_KEY[:2], sort=False).indices.values():
        lists = _lists(own.tolist(), words, said, is_test, label_of, gaps_part=header.program == "PsychoPy")
        if lists and not lists[0].words:
            early = pd.Series(table.index.isin(lists.pop(0).answers))
            without(table, early & typed.notna(), "rows", "a response before any list", reading.exclusions)
        if header.program and lists and not lists[-1].answers and _cut_short(lists, own):
            subject, session = table.loc[own[0], LIST_KEY[:2]]
            reading.exclusions.append(Exclusion(subject, session, "lists", 1, "abandoned before recall"))
            lists.pop()
        named = len({one.label for one in lists} - {""}) == len(lists)
        for number, one in enumerate(lists, start=1):
            name = one.label if named else str(number)
            rows += [(at, name, "study", n, word) for n, (at, word) in enumerate(one.words, start=1)]
            spoken = [(at, word) for at in one.answers for word in said[at]]
            rows += [(at, name, "recall", n, word) for n, (at, word) in enumerate(spoken, start=1)]
    if not rows:
        raise InputError(f"{reading.name} has no list that was studied and tested.")
    found = pd.DataFrame(rows, columns=["at", "list", "trial_type", "position", "item"])
    at = found.pop("at").to_numpy()
    events = table.drop(columns=["item", "response", "trial_type"], errors="ignore").take(at).reset_index(drop=True)
    if "list" in events and not events["list"].equals(found["list"]):
        events["list_name"] = labels.to_numpy()[at]
    if "response_time" in events:  # the time of a cell with many words is that of none of them
        one_word = np.array([len(own) == 1 for own in said])[at] & (found["trial_type"] == "recall")
        events["response_time"] = events["response_time"].where(one_word)
    return with_list_numbers(events.assign(**found), reading.name)


def _cut_short(lists: list[_List], rows: np.ndarray) -> bool:
    """Tell whether a log ends while its last list is being shown, a word at a time."""
    last = lists[-1].words
    ends_on_a_word = last[-1][0] == rows[-1] and (last[0][0] != last[-1][0] or len(last) == 1)
    return ends_on_a_word or len(last) < min((len(one.words) for one in lists[:-1]), default=0)


def _cells(table: pd.DataFrame, reading: Reading, header: Header) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Return each row's studied cell, its response cell, and whether it is a test, even one without a response."""
    shown = table["item"]
    typed = table["response"] if "response" in table else pd.Series(np.nan, table.index, "str")
    kind = _kinds(table, reading, header)
    if kind is None:
        return shown, typed, typed.notna()
    studied, tested = kind == "study", kind == "recall"
    if plain_name(header.known["item"]) == "stimulus" and header.program:
        texts = as_text(shown.map(lambda cell: " ".join(cell_text(cell)), na_action="ignore"))
        studied &= texts.str.contains(r"[^\W_]", na=False)  # not a fixation cross
        long = studied & (texts.str.split().str.len() > _MOST_WORDS_SHOWN)
        studied &= table.index.isin(
            without(table, long, "rows", "an instruction, not a word", reading.exclusions).index
        )
    return shown.where(studied), (typed if "response" in header.known else shown).where(tested), tested


def _kinds(table: pd.DataFrame, reading: Reading, header: Header) -> pd.Series | None:
    """Return which rows are study and recall, by the one column that tells. None if the filled cells alone tell."""
    given = reading.settings.event_types
    names = type_names(_TYPES, given)
    tags = ["trial_type"] if "trial_type" in reading.settings.columns else table.columns.drop(["item"])
    for tag in (name for name in tags if name in table and name != "response"):
        if pd.api.types.is_string_dtype(table[tag].dtype) and table[tag].nunique() <= 50:
            kind = kinds_of(table[tag], names)
            if (kind == "study").any() and (kind == "recall").any():
                return kind
    if given or header.program == "jsPsych" or "response" not in header.known:
        raise UnsettledError(
            f"{reading.name} has no column that marks some rows as study and others as recall. Name the column and "
            "its values, as in --columns trial_type=task --event-types study=word,recall=typing."
        )
    return None


def _lists(
    rows: list[int],
    words: list[list[str]],
    said: list[list[str]],
    tested: list[bool],
    labels: list[str],
    gaps_part: bool,
) -> list[_List]:
    """Divide one session's rows into lists. A first list without words has the responses that came before any."""
    shown = [at for at in rows if words[at]]
    # A list without a response leaves only an empty row before the next, unless such rows come between all words.
    gaps_part = gaps_part and 2 * int(np.count_nonzero(np.diff(shown) > 1)) < len(shown) - 1
    one_at_a_time = all(len(said[at]) <= 1 for at in rows)
    lists, by_label, before, closed = [_List("")], dict[str, _List](), -1, True
    for at in rows:
        current = lists[-1]
        if words[at]:
            whole = len(words[at]) > 1
            relabelled = labels[at] not in ("", current.label)
            # A program repeats the list on each row of the loop that collects its responses.
            repeated = whole and before >= 0 and words[at] == words[before] and not relabelled
            if not (repeated and (one_at_a_time or not current.answers)):
                if whole or closed or relabelled or (gaps_part and at > before + 1):
                    lists.append(current := _List(labels[at]))
                    by_label[labels[at]] = current
                current.words += [(at, word) for word in words[at]]
            before, closed = at, False
        if tested[at]:
            current = by_label.get(labels[at], current) if labels[at] else current
            echo = words[at] and current.answers and len(said[at]) > 1 and said[at] == said[current.answers[-1]]
            current.answers += [] if echo else [at]
            closed = not words[at]
    return lists if lists[0].answers else lists[1:]
