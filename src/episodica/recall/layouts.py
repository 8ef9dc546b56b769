"""Telling which layout a file has, and reading it."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from episodica.bids import is_events_file
from episodica.errors import InputError
from episodica.recall.advice import advice
from episodica.recall.cued_table import read_cued
from episodica.recall.headers import Header, Reading, UnsettledError, find_header
from episodica.recall.keyed import read_keyed
from episodica.recall.long_table import TABLE_COLUMNS, read_long_table, usable_events
from episodica.recall.matrices import read_bare_matrix, read_matrix_table, read_struct, recall_columns
from episodica.recall.running_order import read_running_order
from episodica.recall.word_rows import read_word_rows
from episodica.tables import MissingColumnError, read_number_rows
from episodica.tables.cells import plain_name
from episodica.tables.formats import holds_arrays

DESCRIPTIONS = {
    "long": "a row for each studied or recalled word",
    "matrix": "a recalls matrix",
    "responses": "responses, with a key of the study lists",
    "words": "a row for each studied word, with its output position",
    "cells": "lists and responses in running order",
    "cued": "cued recall",
}
_READERS = {
    "matrix": read_matrix_table,
    "responses": read_keyed,
    "words": read_word_rows,
    "cells": read_running_order,
    "cued": read_cued,
}
_LONG = {column.name for column in TABLE_COLUMNS}


def read_file(reading: Reading) -> tuple[pd.DataFrame, str]:
    """Return a file's events, with what cannot be used left out, and the name of its layout."""
    try:
        return _read_file(reading)
    except UnsettledError as error:
        if reading.person is not None:  # in a folder, only one of the files will be shown
            raise
        raise UnsettledError(f"{error}\n{advice(reading.source)}".strip()) from None


def _read_file(reading: Reading) -> tuple[pd.DataFrame, str]:
    settings, source, missing = reading.settings, reading.source, None
    stem = Path(reading.name).name.partition(".")[0] if isinstance(source, Path) else "1"
    one_person = reading.person or stem
    if holds_arrays(source):
        if settings.layout not in (None, "matrix"):
            raise InputError(f"{source} is a MATLAB or HDF5 file, which is read only with the layout matrix.")
        return usable_events(read_struct(replace(reading, person=one_person)), reading), "matrix"
    if settings.layout == "long" or not (settings.layout or settings.key or settings.columns.keys() - _LONG):
        try:
            return read_long_table(replace(reading, person=one_person) if settings.layout else reading), "long"
        except MissingColumnError as error:
            if settings.layout:
                raise
            missing = error
    if settings.layout in (None, "matrix") and not settings.key and (rows := read_number_rows(source)):
        return usable_events(read_bare_matrix(replace(reading, person=one_person), rows), reading), "matrix"

    if not settings.layout and isinstance(source, Path) and is_events_file(source):
        raise InputError(f"{source} is one file of a BIDS data set. Give the folder that holds the sub-* folders.")
    header = find_header(source, settings.columns_of("data"))
    layout = settings.layout or settled_layout(header, keyed=settings.key is not None)
    if layout is None:
        raise UnsettledError(str(missing or f"{reading.name} does not settle its layout."))
    if settings.key and layout not in ("responses", "cued"):
        raise InputError(f"--key gives the study lists for the layouts responses and cued, but not for {layout}.")
    if (
        settings.layout
        or header.program
        or (layout == "matrix" and len(recall_columns(header)) == len([*filter(None, header.cells)]))
    ):
        reading = replace(reading, person=one_person)
    return usable_events(_READERS[layout](reading, header), reading), layout


def settled_layout(header: Header, keyed: bool = False) -> str | None:
    """Return the layout that the headers leave no doubt about, if any. The long one is tried before this is asked."""
    known = header.known.keys()
    if {"cue", "response"} <= known:
        choices = any(plain_name(cell).startswith(("option", "choices")) for cell in header.cells)
        return None if choices else "cued"  # a choice among options is for `fit`
    if keyed:
        return "responses"
    if "output_position" in known and known & {"item", "position"} and "trial_type" not in known:
        return "words"
    in_order = "position" not in known or header.program or "response" in known
    if "item" in known and known & {"response", "trial_type"} and in_order:
        return "cells"
    return "matrix" if recall_columns(header) and not known & {"item", "response"} else None
