import csv
import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from episodica import InputError
from episodica.tables import Column, format_table, read_header, read_matrix, read_table, sheets

COLUMNS = [
    Column("participant", aliases=["subject"]),
    Column("trial", "integer", minimum=1),
    Column("cue"),
    Column("choice", allow_missing=True),
    Column("correct", "boolean", allow_missing=True),
    Column("rating", "number", allow_missing=True),
    Column("phase", "text", required=False, choices=["study", "test"]),
]
CLEAN = (
    "participant,trial,cue,choice,correct,rating\n007,1,null,café,1,0.25\n007,2,nan,,,\ns2,1200,ice cream,None,0,1.5\n"
)
EXPECTED = pd.DataFrame(
    {
        "participant": ["007", "007", "s2"],
        "trial": [1, 2, 1200],
        "cue": ["null", "nan", "ice cream"],
        "choice": ["café", None, "None"],
        "correct": pd.array([True, None, False], dtype="boolean"),
        "rating": [0.25, np.nan, 1.5],
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
R_ROWS = '"1","007",1,"null","café",TRUE,0.25\n"2","007",2,"nan",NA,NA,NA\n"3","s2",1200,"ice cream","None",FALSE,1.5\n'
R_HEADER = '"participant","trial","cue","choice","correct","rating"\n'
FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "semicolons and points": CLEAN.replace(",", ";"),
    "thousands point": SEMICOLONS.replace("1200", "1.200"),
    "thousands point and tabs": SEMICOLONS.replace("1200", "1.200").replace(";", "\t"),
    "thousands comma": CLEAN.replace("1200", '"1,200"'),
    "quoted decimal commas": CLEAN.replace("0.25", '"0,25"').replace("1.5", '"1,5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "title": "Pilot; participant, trial and cue\n,,,\n\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows and comments": CLEAN.replace("\n", "\n,,,,,\n# a note\n \n"),
    "headers": CLEAN.replace("participant,trial,cue", " Subject , TRIAL,Cue "),
    "spaces": CLEAN.replace(",", " , "),
    "margins": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "delimiter after each row": CLEAN.replace("\n", ",\n").replace("rating,", "rating"),
    "trimmed rows": CLEAN.replace(",,,\n", "\n"),
    "repeated header": CLEAN.replace("s2,", CLEAN.splitlines()[0] + "\ns2,"),
    "write.csv": '"",' + R_HEADER + R_ROWS,
    "write.table": (R_HEADER + R_ROWS).replace(",", " "),
    "readr": CLEAN.replace(",,,\n", ",NA,NA,NA\n"),
    "BIDS": CLEAN.replace(",,,\n", ",n/a,n/a,n/a\n").replace(",", "\t"),
    "floats for integers": CLEAN.replace(",1,", ",1.0,").replace("1200", "1.2e3"),
    "percentages": CLEAN.replace("0.25", "25%"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def workbook(*sheet_rows):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheet_rows:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in sheet["A"]:
            cell.number_format = "000"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


CELLS = [
    ["A title"],
    [],
    ["Participant", "Trial", "Cue", "Choice", "Correct", "Rating"],
    [7, 1, "null", "café", True, 0.25, None, "a note in the margin"],
    ["007", 2.0, "nan"],
    ["s2", "1200", "ice cream", "None", 0, "1,5"],
]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(saved, form):
    assert_frame_equal(read_table(saved(FORMS[form]), COLUMNS).reset_index(drop=True), EXPECTED, check_exact=True)


def test_a_workbook_gives_the_same_table_with_its_own_row_numbers(saved):
    table = read_table(saved(workbook([["Notes on each participant"]], CELLS)), COLUMNS)
    assert list(table.index) == [4, 5, 6]
    assert_frame_equal(table.reset_index(drop=True), EXPECTED)


def test_a_data_frame_is_checked_like_a_file():
    assert_frame_equal(read_table(EXPECTED, COLUMNS).reset_index(drop=True), EXPECTED)


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("cue,choice,rt\nNA,NA,1\nb,,\n", ["NA", None]),
        ("cue,choice,rt\nNA,NA,1\nb,c,2\n", ["NA", "c"]),
        ('"cue","choice","rt"\nNA,NA,1\nb,c,2\n', ["NA", "c"]),
        ('"cue","choice","rt"\n"NA","NA",1\n"b",NA,NA\n', ["NA", None]),
        ('cue,choice,rt\n"NA","NA",1\nb,NA,NA\n', ["NA", None]),
    ],
)
def test_the_word_na_is_told_from_a_gap(saved, text, choices):
    table = read_table(saved(text), [*COLUMNS[2:4], Column("rt", "number", allow_missing=True)])
    assert list(table["cue"]) == ["NA", "b"]
    assert [None if pd.isna(word) else word for word in table["choice"]] == choices


HEADER = CLEAN.splitlines()[0] + "\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.25", "high").replace("1.5", "low"), r'row 2: rating is "high".*\n1 more row has'),
        (CLEAN.replace("1200", "0"), "row 4: trial is 0, but must be at least 1"),
        (CLEAN.replace("1200", "1.5"), "whole number"),
        (CLEAN.replace("1200", "1_2"), "must be a number"),
        (CLEAN.replace("1.5", "inf"), "finite"),
        (CLEAN.replace("None,0", "None,2"), "must be 1 or 0"),
        (CLEAN.replace("s2", ""), "row 4: participant is empty"),
        (CLEAN.replace("cue", "word"), "no column 'cue'. Its header seems to be: participant, trial, word"),
        (CLEAN.replace("rating", "rating,cue"), "columns 3 and 7 are both cue"),
        (CLEAN.replace("0.25", "0,25"), "row 2: it has 7 cells"),
        (CLEAN + "s3,1,a,b,1,\ns3,1,a,b,c,1,\n", "row 6: it has 7 cells"),
        (CLEAN + "s3,1,a,1,1\n", "row 5: it has 5 cells"),
        (HEADER + "a,1,b,c,1,1\na,2,b,c", "ends in the middle"),
        (CLEAN.replace("nan", '"nan'), r"row 3.*(never closed|cells)"),
        (CLEAN.replace("1.5", '"1.5'), "never closed"),
        (HEADER + 'a,1,b,c,1,"1,250"\n', "may mark decimals or thousands"),
        (HEADER.replace(",", ";") + "a;1;b;c;1;1.250\n", "may mark decimals or thousands"),
        (HEADER + "a,1,NA,NA,NA,1\n", "both a word .* and the mark of a gap"),
        (HEADER.replace("\n", ",phase\n") + "a,1,b,c,1,1,Tset\n", 'Did you mean "test"'),
        (HEADER, "no rows"),
        ("", "is empty"),
        (b"\xd0\xcf\x11\xe0\0\0", "Save it as CSV or xlsx"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (workbook(CELLS)[:-40], "damaged"),
        (workbook(CELLS, CELLS), "both hold such a table"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_wrong_or_ambiguous_is_named(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content), COLUMNS)


@pytest.mark.parametrize(("ids", "read"), [("1.0 007 12.0", "1 007 12"), ("1.0 1.1", "1.0 1.1")])
def test_ids_that_passed_through_floats_lose_their_point(saved, ids, read):
    assert list(read_table(saved("\n".join(["subject", *ids.split()])), COLUMNS[:1])["participant"]) == read.split()


def test_own_headers_other_columns_and_empty_files(saved):
    path = saved(CLEAN.replace("participant", "Who?"))
    table = read_table(path, COLUMNS[:2], rename={"participant": "who"}, keep_others=True)
    assert (table.loc[2, "participant"], table.loc[2, "rating"]) == ("007", "0.25")
    assert read_header(path, COLUMNS) == {"trial", "cue", "choice", "correct", "rating"}
    assert read_table(saved(""), COLUMNS, allow_empty=True).empty


def test_oversized_tables_are_refused_unread(saved, monkeypatch):
    with pytest.raises(InputError, match="5,000,001 rows"):
        read_table(saved(b"a\n" * 5_000_001), COLUMNS)
    with pytest.raises(InputError, match="cells, and the limit"):
        read_table(saved(HEADER.strip() + ",x" * 5000 + "\na" * 20_000), COLUMNS)
    with pytest.raises(InputError, match="a line of over"):
        read_table(saved(HEADER + "," * 2_000_000), COLUMNS)
    monkeypatch.setattr(sheets, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="the limit is"):
        read_table(saved(CLEAN * 100), COLUMNS)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_000)
    with pytest.raises(InputError, match="unpacks to"):
        read_table(saved(buffer.getvalue()), COLUMNS)


VECTORS = "null,0.25,-1.234,1\nNA,1.125,0,2\n007,-0.5,2.5,1e-05\n"


@pytest.mark.parametrize(
    "content",
    [
        VECTORS,
        "word,d1,d2,d3\n" + VECTORS,
        ",0,1,2\n" + VECTORS,
        "Vectors, 2024\n\nword,0,1,2\n" + VECTORS,
        "V1,V2,V3\n" + VECTORS,
        "3 3\n" + VECTORS.replace(",", " "),
        VECTORS.replace(",", ";").replace(".", ","),
        ",word,0,1,2\n" + "".join(f"{n},{line}\n" for n, line in enumerate(VECTORS.splitlines())),
        "word,d1,d2,d3,note,frequency\n" + VECTORS.replace("\n", ",fine,12\n"),
        "d1,d2,d3,word\n0.25,-1.234,1,null\n1.125,0,2,NA\n-0.5,2.5,1e-05,007\n",
        workbook([["word", 1, 2, 3], ["null", 0.25, -1.234, 1], ["NA", 1.125, 0, 2], ["007", -0.5, 2.5, 1e-5]]),
    ],
    ids=range(11),
)
def test_every_form_gives_the_same_matrix(saved, content):
    matrix = read_matrix(saved(content))
    assert list(matrix.index) == ["null", "NA", "007"]
    assert matrix.to_numpy().tolist() == [[0.25, -1.234, 1], [1.125, 0, 2], [-0.5, 2.5, 1e-5]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VECTORS.replace("0.25", "x"), "row 1"),
        (VECTORS.replace(",2\n", "\n"), "row 2"),
        ("0.1,0.2\n0.3,0.4\n", "a word"),
    ],
)
def test_a_damaged_matrix_is_refused(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_matrix(saved(content))


def test_written_text_is_no_formula_and_booleans_are_digits():
    table = pd.DataFrame({"=a": ["=1+1", "@x", "\t+y", "-2", None], "b": [True, False, None, True, True], "c": -1.5})
    rows = list(csv.reader(io.StringIO(format_table(table))))
    assert [row[0] for row in rows] == ["'=a", "'=1+1", "'@x", "'\t+y", "-2", ""]
    assert [row[1:] for row in rows[1:4]] == [["1", "-1.5"], ["0", "-1.5"], ["", "-1.5"]]


def test_a_no_break_space_is_a_space():
    typed = pd.DataFrame({"word": ["ice cream", "ice\xa0cream", "ice\u202fcream"]})
    assert set(read_table(typed, [Column("word")])["word"]) == {"ice cream"}
