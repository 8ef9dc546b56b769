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
from episodica.associates import Model, read_trials
from episodica.associates.jspsych import to_screens
from episodica.decoding.embeddings import load_embedding
from episodica.runs import Run
from episodica.settings import resolve
from episodica.settings.files import parse_assignments
from episodica.studies.sweep.work import SweepSettings
from episodica.studies.synth_associates.work import SynthAssociatesSettings, synthesize
from episodica.tables import Column, format_table, read_header, read_matrix, read_table, write_table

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


def mutations(seed_bytes, cases=FUZZ_CASES, pieces=PIECES):
    chance = random.Random(0)
    for _ in range(cases):
        data = bytearray(seed_bytes)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.choice([0, 0, 1, 5, 1000])] = chance.choice([*pieces, b"", chance.randbytes(2)])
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
    text = (
        b'study = "recall"\nsamples = 3\ninputs = ["a"]\n[settings]\ncolumns.item = "b"\n[grid]\nseed = [1, 2]\n'
        b"[random]\npermutations = {low = 2, high = 9, integer = true}\n"
    )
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
    sweep = SweepSettings(study="teach", grid={"scenes": [1]})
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


def test_fuzzed_formulas():
    text = b"beta * (target - prediction) ** 2 if reward > 0.5 else -min(abs(weight), log(hebbian + 1e-3)) / 2"
    pieces = [*PIECES, *b"( ) ** * lambda: 1j 0xff if else , k alpha exp := not".split(), b"(" * 300, b"-" * 3000]
    refused = 0
    for data in mutations(text, pieces=pieces):
        try:
            program = Model(name="fuzzed", update=data.decode("latin-1")).program()
        except InputError:
            refused += 1
        else:  # compiled code takes these as indices, unchecked
            assert set(np.array(program.code, int).reshape(-1, 4)[:, 1:].flat) | {program.result} <= set(
                range(program.n_rows)
            )
    assert 0 < refused < FUZZ_CASES


def test_nested_squares_are_translated_once_each():
    assert len(Model(name="deep", update="(" * 60 + "weight" + " ** 2)" * 60).program().code) == 60


def test_fuzzed_jspsych_files(path):
    trials = synthesize(SynthAssociatesSettings(subjects=1, design={"items": 4, "options": 2}))[0]
    cases, refused = FUZZ_CASES // 5, 0
    for data in mutations(format_table(to_screens(trials)).encode(), cases):
        path.write_bytes(data)
        try:
            assert read_trials(path).trials["confidence"].dropna().between(0, 1).all()
        except InputError:
            refused += 1
    assert 0 < refused < cases


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.vec", b"2 3\ncat 1 2.5 -3\ndog 0 1 1e-2\n"),
        ("v.txt", b"cat 1 2.5 -3\ndog 0 1 1e-2\n"),
        ("v.bin", b"2 2\ncat \0\0\x80?\0\0\0@\ndog \0\0\0@\0\0\x80?\n"),
    ],
)
def test_fuzzed_word_vectors(tmp_path, name, content):
    refused = 0
    for data in mutations(content):
        (tmp_path / name).write_bytes(data)
        try:
            vectors = load_embedding(str(tmp_path / name), ["cat", "dog"]).vectors.values()
        except InputError:
            refused += 1
        else:
            assert len(set(map(len, vectors))) <= 1 and all(len(one) and np.isfinite(one).all() for one in vectors)
    assert 0 < refused < FUZZ_CASES
