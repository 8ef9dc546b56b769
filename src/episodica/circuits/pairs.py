"""Reading a table of cue-word pairs."""

from pathlib import Path

import pandas as pd

from episodica.circuits.stages import Pair, plain_label
from episodica.errors import InputError
from episodica.tables import Column, read_table, row_error

MAX_PAIRS = 10_000
COLUMNS = (
    Column("cue", aliases=["scene"]),
    Column("word", aliases=["target", "response"]),
    Column("item", required=False),
    Column("context", required=False),
    Column("letter", required=False, aliases=["stem"]),
    Column("family", required=False),
    Column("pool", "integer", required=False, minimum=1, maximum=2),
)


def read_pairs(source: Path | str | pd.DataFrame) -> list[Pair]:
    """Return the rows of a table of pairs, as text, with the optional columns filled in."""
    table = read_table(source, COLUMNS, keep_others=True)
    if len(table) > MAX_PAIRS:
        raise InputError(f"the table has {len(table):,} pairs, but the limit is {MAX_PAIRS:,}.")
    for name in table.columns.drop("pool", errors="ignore"):
        labels = table[name].fillna("").astype(str)
        table[name] = labels.groupby(labels.map(plain_label)).transform("first")
    defaults = {
        "item": table["cue"] + "-" + table["word"],
        "context": "first",
        "letter": table["word"],
        "family": table["cue"],
        "pool": table.groupby("cue", sort=False).cumcount() % 2 + 1,
    }
    table = table.assign(**{name: values for name, values in defaults.items() if name not in table})
    repeated = table["item"].duplicated()
    if repeated.any():
        problem = f'the pair "{table["item"][repeated].iloc[0]}" is listed twice.'
        raise row_error(source, table.index[repeated], problem, "List it once, and repeat it with a stage's epochs.")
    return [{str(k): str(v) for k, v in row.items()} for row in table.to_dict("records")]
