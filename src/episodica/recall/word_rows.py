"""Free recall from a row for each studied word, with its place in the order of recall."""

import numpy as np
import pandas as pd

from episodica.errors import InputError
from episodica.recall.exclusions import counted
from episodica.recall.headers import Header, Reading, read_known, require_filled, with_list_numbers, with_people
from episodica.recall.scoring import LIST_KEY, MAX_POSITION
from episodica.tables import row_error


def read_word_rows(reading: Reading, header: Header) -> pd.DataFrame:
    """Return the events. A row with an output position but no study position is an intrusion."""
    if "list" not in header.known and "trial" in header.known and "position" in header.known:
        header = Header(header.cells, header.known | {"list": header.known["trial"]})
    optional = [*LIST_KEY, "position", "item", "category", "response_time"]
    table = with_people(read_known(reading.source, header, ["output_position"], optional), reading)
    require_filled(table, ["list"], reading.name)
    table = with_list_numbers(table.assign(list=table.get("list", "1")), reading.name)
    if "position" not in table:
        table["position"] = table.groupby(LIST_KEY).cumcount() + 1
    position = table["position"].astype(float).where(lambda own: own >= 0)
    if "item" not in table:
        table["item"] = (table["list"].astype("str") + "-" + table["position"].astype("str")).where(
            position.notna(), "?"
        )
    table = table.assign(position=position, output_position=_from_one(table, reading))
    require_filled(table[position.notna() | table["output_position"].isna()], ["position", "item"], reading.name)

    # A word that was recalled twice has two rows.
    words = table[position.notna()].drop_duplicates([*LIST_KEY, "position", "item"])
    said = table[table["output_position"].notna()].drop_duplicates([*LIST_KEY, "output_position", "item"])
    for rows, name in [(words, "position"), (said, "output_position")]:
        if (twice := rows.duplicated([*LIST_KEY, name])).any():
            problem = f"another word of this list already has the {name} {rows[name][twice].iloc[0]:g}."
            remedy = "If these are several lists, name the columns that tell them apart: --columns list=A,session=B."
            raise row_error(reading.name, rows.index[twice], problem, remedy)
    said = said.assign(position=said["output_position"], item=said["item"].fillna("?"), trial_type="recall")
    words = words.drop(columns="response_time", errors="ignore").assign(trial_type="study")
    events = pd.concat([words, said, _unknown_responses(said, reading)], ignore_index=True)
    return events.drop(columns="output_position").astype({"position": np.int64})


def _from_one(table: pd.DataFrame, reading: Reading) -> pd.Series:
    """Return the output positions, with gaps for the words not recalled. 0 is such a word, unless gaps mark those."""
    output = table["output_position"].astype(float)
    output = output.mask((output < 0) | output.isin([999, 9999]))
    if (far := output > MAX_POSITION).any():
        raise row_error(reading.name, table.index[far], f"the output position is over {MAX_POSITION}.")
    zeros = (output == 0).groupby([table[name] for name in LIST_KEY]).sum()
    from_zero = output.isna().any() and zeros.max() == 1
    if from_zero:
        reading.notes.append("Output positions are taken to count from 0.")
    return output + 1 if from_zero else output.mask(output == 0)


def _unknown_responses(said: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Return an intrusion for each output position that was skipped, so that no transition is counted across it."""
    last = said.groupby(LIST_KEY)["position"].max().reset_index()
    every = last.loc[last.index.repeat(last["position"].astype(int))]
    every["position"] = every.groupby(level=0).cumcount() + 1.0
    key = [*LIST_KEY, "position"]
    skipped = every[~pd.MultiIndex.from_frame(every[key]).isin(pd.MultiIndex.from_frame(said[key]))]
    if len(skipped) > 3 * len(said) + 3:
        raise InputError(
            f"{reading.name}: most output positions are skipped, as they would be if a number such as "
            f"{last['position'].max():g} marked the words that were not recalled. Leave those cells empty."
        )
    if len(skipped):
        reading.notes.append(
            f"No row has {counted(len(skipped), 'output position')}. Each counts as an intrusion, though it may have "
            "been a repeat."
        )
    return skipped.assign(item="?", trial_type="recall")
