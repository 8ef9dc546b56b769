"""Cued recall from a table with a row for each probe, or for each response to one."""

import numpy as np
import pandas as pd

from episodica.errors import InputError
from episodica.recall.cued import partners, probe_events
from episodica.recall.event_types import PLAIN_TYPES, kinds_of, type_names
from episodica.recall.exclusions import without
from episodica.recall.headers import (
    Header,
    Reading,
    find_header,
    read_known,
    require_filled,
    with_list_numbers,
    with_people,
)
from episodica.recall.scoring import LIST_KEY
from episodica.tables import as_text, row_error
from episodica.typed import fold_words

_TYPES = PLAIN_TYPES | dict.fromkeys(["test", "probe", "cuedrecall"], "recall")
_FINAL = dict.fromkeys(["final", "finaltest", "finalrecall"], "recall")
_SESSION = LIST_KEY[:2]


def read_cued(reading: Reading, header: Header) -> pd.DataFrame:
    """Return the events of the probes. The right answers are in their rows, in study rows, or in a key."""
    optional = [*LIST_KEY, "target", "trial_type", "trial", "position", "category", "response_time"]
    if header.program == "jsPsych" and header.known.get("trial_type") == "trial_type":
        optional.remove("trial_type")  # that is the plugin
    table = read_known(reading.source, header, ["cue", "response"], optional)
    table = with_people(table[table["cue"].notna() | (not header.program)], reading)
    table = table.assign(list=table.get("list", "1"))
    table = table.assign(**{name: np.nan for name in ("target", "position") if name not in table})
    table = as_text(table.astype({"position": float}), "target")
    pairs, probes = _pairs_and_probes(table, reading)
    require_filled(probes, ["cue", "list"], reading.name)
    if len(pairs):
        order = pairs.groupby(LIST_KEY, dropna=False).cumcount() + 1
        pairs = pairs.assign(position=pairs["position"].fillna(order)).drop(columns=["response"])
        probes = partners(partners(probes, pairs, LIST_KEY), pairs, _SESSION)
    if key := reading.settings.key:
        answers = read_known(key, find_header(key, reading.settings.columns_of("key")), ["cue", "target"], [])
        answers = answers.assign(session="", position=np.nan)
        probes = partners(probes.assign(session=""), answers, ["session"]).assign(session=probes["session"])
    if (unknown := probes["target"].isna()).any():
        problem = f'the cue "{probes["cue"][unknown].iloc[0]}" has no one right answer.'
        remedy = "Add a target column, name yours with --columns target=HEADER, or give the pairs with --key."
        raise row_error(reading.name, probes.index[unknown], problem, remedy)

    probes = with_list_numbers(probes, reading.name)
    same = probes[[*LIST_KEY, *probes.columns.intersection(["trial"])]].assign(
        cue=fold_words(probes["cue"]), target=fold_words(probes["target"])
    )
    new = same.ne(same.shift()).any(axis="columns")
    if new.cumsum().value_counts().nunique() == 1:  # if every cue has as many rows, they are tests and not second tries
        new[:] = True
    said = probes.assign(probe=probes.index.to_series().where(new).ffill().astype(np.int64))
    return probe_events(probes[new], said, reading.exclusions)


def _pairs_and_probes(table: pd.DataFrame, reading: Reading) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the study rows, and the rows of the test that is scored: the final one, if there is such a phase."""
    if "trial" in table and (number := pd.to_numeric(table["trial"], errors="coerce")).notna().all():
        lists = table.groupby(LIST_KEY, sort=False, dropna=False).ngroup()
        table = table.iloc[np.lexsort([number, lists])]
    if "trial_type" not in table:
        return table[:0], table
    given = {("recall" if kind == "probe" else kind): names for kind, names in reading.settings.event_types.items()}
    types = table["trial_type"].fillna("")
    usual = _TYPES
    if kinds_of(types, _FINAL).notna().any():
        usual = {name: kind for name, kind in _TYPES.items() if kind == "study"} | _FINAL
    kind = kinds_of(types, type_names(usual, given))
    if not (kind == "recall").any():
        raise InputError(
            f"{reading.name} has the phases {', '.join(types.unique()[:10])}. Name the test that is to be scored, as "
            f"in --event-types recall={types.iloc[-1]}."
        )
    for other in types[kind.isna()].unique():
        without(
            table, types == other, "rows", f'the phase "{other}" is not the test that is scored', reading.exclusions
        )
    if kind.isna().any():
        scored = ", ".join(types[kind == "recall"].unique())
        reading.notes.append(f'Only the phase "{scored}" is scored; --event-types recall=NAME chooses another.')
    return table[(kind == "study") & table["cue"].notna() & table["target"].notna()], table[kind == "recall"]
