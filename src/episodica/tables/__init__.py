"""The one reader and the one writer of tables. `docs/files.md` lists the forms that are read."""

from episodica.tables.cells import Column, as_text, row_error
from episodica.tables.matrix import read_matrix, read_number_rows
from episodica.tables.reading import MissingColumnError, find_column, likely_header, read_alike, read_header, read_table
from episodica.tables.sheets import TABLE_SUFFIXES, source_name
from episodica.tables.writing import format_table, write_table

__all__ = [
    "TABLE_SUFFIXES",
    "Column",
    "MissingColumnError",
    "as_text",
    "find_column",
    "format_table",
    "likely_header",
    "read_alike",
    "read_header",
    "read_matrix",
    "read_number_rows",
    "read_table",
    "row_error",
    "source_name",
    "write_table",
]
