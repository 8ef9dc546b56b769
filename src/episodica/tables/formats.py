"""Naming a file's format by its first bytes, so that one which is not read is not called damaged."""

import io
import zipfile
from contextlib import suppress
from pathlib import Path

from episodica.errors import InputError

MATLAB, HDF5 = "a MATLAB file", "an HDF5 file"
_RDATA, _RECORDING = "an R data file", "a recording of EEG or MEG"
_SIGNATURES: dict[str, tuple[bytes, ...]] = {
    MATLAB: (b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file"),
    HDF5: (b"\x89HDF\r\n\x1a\n",),
    "an old Excel workbook (.xls) or an E-Prime file (.edat)": (b"\xd0\xcf\x11\xe0",),
    "an SPSS file": (b"$FL2", b"$FL3"),
    "a Stata file": (b"<stata_dta>", b"r\x02\x01\0", b"s\x02\x01\0"),
    "a SAS file": (b"\0" * 12 + b"\xc2\xea\x81\x60", b"HEADER RECORD*******"),
    _RDATA: (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0\x02", b"X\n\0\0\0\x03"),
    "a Parquet file": (b"PAR1\x15",),
    "a Feather file": (b"ARROW1\0", b"FEA1\0"),
    "a NumPy file": (b"\x93NUMPY",),
    "a Python pickle, such as PsychoPy's .psydat": (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
    "an SQLite database": (b"SQLite format 3\0",),
    _RECORDING: (b"\0\0\0d\0\0\0\x1f", b"\xffBIOSEMI"),  # FIF and BDF
    "a PDF document": (b"%PDF-",),
    "a compressed archive": (b"\xfd7zXZ\0", b"BZh91AY", b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd"),
}
_ZIP = "a zip archive"
_ZIPPED = {
    "content.xml": "an OpenDocument file",
    "word/document.xml": "a Word document",
    "xl/workbook.bin": "an .xlsb file",
}
_REMEDIES = {
    _RDATA: 'In R, save the table with write.csv(table, "table.csv").',
    _RECORDING: "Give epochs, or a recording's BIDS folder, to `episodica decode`.",
    _ZIP: "Unpack it first.",
    "a compressed archive": "Unpack it first.",
}


def format_of(raw: bytes) -> str:
    """Return the name of the format, or "" if it may be text or an xlsx workbook."""
    if raw.startswith(b"PK\x03\x04"):
        with suppress(Exception):  # the reader of workbooks says what is wrong with a damaged one
            names = zipfile.ZipFile(io.BytesIO(raw)).namelist()
            other = "" if "[Content_Types].xml" in names else _ZIP
            return next((name for part, name in _ZIPPED.items() if part in names), other)
    return next((name for name, starts in _SIGNATURES.items() if raw.startswith(starts)), "")


def holds_arrays(source: object) -> bool:
    """Tell whether `source` is a MATLAB or HDF5 file."""
    if isinstance(source, Path) and source.is_file():
        with suppress(OSError), source.open("rb") as file:
            return format_of(file.read(32)) in (MATLAB, HDF5)
    return False


def refuse_other_formats(source: str, raw: bytes) -> None:
    """Stop, with the format's name, if the file is known to be no table that is read."""
    if name := format_of(raw):
        remedy = _REMEDIES.get(name, "Save it as CSV or xlsx.")
        raise InputError(f"{source} is {name}, which Episodica does not read as a table. {remedy}")
