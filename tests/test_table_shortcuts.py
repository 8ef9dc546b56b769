"""The quick ways to read and write tables give what the plain ways give."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episodica.errors import InputError
from episodica.tables import Column, body, format_table, read_alike, read_table
from episodica.tables.reading import as_arrays

COLUMNS = [Column("word", allow_missing=True), Column("time", "number", required=False, allow_missing=True)]
WORDS = st.sampled_from(
    ["", " a", "a", "NA", "n/a", "#x", "word", "café", "abcdefgh", "abcdefghi", "abcdefghj", "x, y"]
)
TIMES = st.sampled_from(["", "1", "1.5", "1.234", "1,5", "n/a", "NA", "soon", "2\t3"])
ROWS = st.lists(st.tuples(WORDS, TIMES, WORDS).map("\t".join), min_size=1, max_size=3)


def outcome(path):
    try:
        return read_table(path, COLUMNS, keep_labels=True)
    except InputError as error:
        return str(error)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.lists(ROWS, min_size=1, max_size=3))
def test_files_read_together_or_from_their_bytes_equal_those_read_row_by_row(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("alike")
    paths = [folder / f"{number}.tsv" for number in range(len(files))]
    for path, rows in zip(paths, files, strict=True):
        path.write_text("\n".join(["word\ttime\tnote", *rows, ""]), "utf-8")
    expected = {path: outcome(path) for path in paths}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(body, "_LONG", 0)
        found = [*read_alike(paths, COLUMNS, keep_labels=True).items(), *((path, outcome(path)) for path in paths)]
    for path, table in found:
        if isinstance(table, str):
            assert table == expected[path]
        elif isinstance(table, dict):
            pd.testing.assert_frame_equal(pd.DataFrame(table), pd.DataFrame(as_arrays(expected[path])))
        else:
            pd.testing.assert_frame_equal(table, expected[path])


def test_a_table_is_written_as_pandas_writes_it():
    table = pd.DataFrame(
        {
            "float": [0.0, -0.0, np.nan, 1e16, 1e-5, 1 / 3],
            "short": np.array([0.1, 2, np.nan, -np.inf, 1e-7, 3], np.float32),
            "whole, or not": pd.array([1, None, -3, 4, 5, 6], "Int64"),
            "text": ["a,b", 'say "x"', "two\nlines", "", None, "é"],
            "mixed": [1, 1.0, "1", None, 2.5, "x"],
        }
    )
    for columns in (list(table), ["text"], ["float"]):
        assert format_table(table[columns]) == table[columns].to_csv(index=False, lineterminator="\n")
