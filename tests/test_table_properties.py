"""Any table survives any way of saving it, and any bytes give a result or a clear error."""

import csv
import io
import os
import random
import unicodedata
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episodica import InputError, load_results
from episodica.runs import Run
from episodica.settings import parse_assignments, resolve
from episodica.studies.sweep import SweepSettings
from episodica.tables import Column, read_header, read_matrix, read_table, write_table

FUZZ_CASES = int(os.environ.get("EPISODICA_FUZZ_CASES", 300))
COLUMNS = [Column("word"), Column("count", "integer"), Column("value", "number", allow_missing=True)]
words = st.sampled_from(["NA", "null", "nan", "007", "1,5", "=A1", "'=x", "#1", "a\nb", '"']) | st.text(
    st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8
).map(lambda text: unicodedata.normalize("NFC", text))
values = st.none() | st.floats(allow_nan=False, allow_infinity=False) | st.integers(1000, 9999).map(lambda n: n / 1000)
rows = st.lists(st.tuples(words, st.integers(-(10**9), 10**9), values), min_size=1, max_size=8)


def as_rows(table):
    return [(word, count, None if np.isnan(value) else value) for word, count, value in table.itertuples(index=False)]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "table.csv"


@given(
    rows=rows,
    delimiter=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Study 1, pilot; n = 3"], []]]),
    order=st.permutations(range(3)),
)
def test_a_table_is_read_however_it_is_saved(path, rows, delimiter, line_end, encoding, quoting, title, order):
    rows = [row for row in rows if not row[0].startswith("'")] or [("a", 1, None)]  # an apostrophe guards a formula
    mark = "," if delimiter == ";" else "."
    cells = [(word, count, "" if value is None else repr(value).replace(".", mark)) for word, count, value in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows(title + [[row[at] for at in order] for row in [(" Word", "COUNT", "value"), *cells]])
    path.write_bytes(text.getvalue().replace("\n", line_end).encode(encoding))
    assert as_rows(read_table(path, COLUMNS)) == rows


@given(rows=rows)
def test_what_we_write_we_read(path, rows):
    write_table(pd.DataFrame(rows, columns=["word", "count", "value"]), path)
    assert as_rows(read_table(path, COLUMNS)) == rows


PIECES = [
    *(bytes([byte]) for byte in b"\",;\t\n\r .-'#%\0\xff[]{}="),
    b"NA",
    b"1e999",
    b"\xff\xfe",
    b"9" * 400,
    b"%" * 2000,
]
PIECES += [b"[" * 2000, b"a." * 2000, b"true", b"nan", b"[]", b"{}", b"null"]


def mutations(seed_bytes, cases=FUZZ_CASES):
    chance = random.Random(0)
    for _ in range(cases):
        data = bytearray(seed_bytes)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.choice([0, 0, 1, 5, 1000])] = chance.choice([*PIECES, b"", chance.randbytes(2)])
        yield bytes(data)


def test_fuzzed_text_tables(path):
    read = 0
    for data in mutations(b'word;count;value\n"a";1;0,5\nNA;2;NA\nb;1.000;1,25\n'):
        path.write_bytes(data)
        for reader in (
            lambda: read_table(path, COLUMNS),
            lambda: read_matrix(path),
            lambda: read_header(path, COLUMNS),
        ):
            with suppress(InputError):
                reader()
                read += 1
    assert FUZZ_CASES < read < 3 * FUZZ_CASES


def test_fuzzed_workbooks(path):
    book = openpyxl.Workbook()
    for row in (["word", "count", "value"], ["a", 1, 0.5], ["b", 2, None]):
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    original, refused = zipfile.ZipFile(buffer), 0
    for data in mutations(original.read("xl/worksheets/sheet1.xml"), FUZZ_CASES // 5):
        with zipfile.ZipFile(path, "w") as archive:
            for name in original.namelist():
                archive.writestr(name, data if name.endswith("sheet1.xml") else original.read(name))
        try:
            assert len(read_table(path, COLUMNS)) <= 2
        except InputError:
            refused += 1
    assert refused


def test_fuzzed_settings(path):
    text = b'study = "teach"\nsamples = 3\n[settings]\na.b = 1\n[grid]\nc = [1, 2]\n[random]\nd = {low = 1, high = 2}\n'
    outcomes = set()
    for data in mutations(text):
        path.write_bytes(data)
        try:
            outcomes.add(bool(resolve(SweepSettings, path).points()))
        except InputError as error:
            outcomes.add(not str(error))
        with suppress(InputError):
            resolve(SweepSettings, **parse_assignments(data.decode("latin-1").split("\n")[:2]))
    assert outcomes == {True, False}


@pytest.mark.parametrize("name", ["run.json", "table.csv"])
def test_fuzzed_result_folders(tmp_path, name):
    sweep = SweepSettings(study="teach", grid={"a": [1]})
    with Run("toy", sweep, out=tmp_path) as run:
        run.finish({"table": pd.DataFrame({"a": [1, 2], "b": ["x", None], "c": True, "d": 0.5})})
    refused = 0
    for data in mutations((tmp_path / name).read_bytes()):
        (tmp_path / name).write_bytes(data)
        try:
            with Run("toy", sweep, out=tmp_path):
                assert repr(load_results(tmp_path)) is not None
        except InputError:
            refused += 1
    assert 0 < refused < FUZZ_CASES
