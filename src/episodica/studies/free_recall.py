"""What the studies of CMR share: telling free recall from word pairs, and reading it."""

from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from episodica.errors import InputError
from episodica.recall.cmr.settings import CMRSettings
from episodica.recall.settings import ReadingSettings
from episodica.studies import find_study

_TELLING_SETTINGS = {"layout", "key", "event_types", "list_length", "follows", "embeddings", "lists"}
_TELLING_COLUMNS = {"list", "position", "item"}


def sources(paths: Any) -> list[Any]:
    """Return what a study was given as a list."""
    return [] if paths is None else list(paths) if isinstance(paths, list | tuple) else [paths]


def claims(paths: Any, given: Mapping[str, Any]) -> bool:
    """Tell whether the input is free recall: by the settings that were `given` if they say, and else by the files."""
    columns = given.get("columns")
    if "cmr" in str(given.get("models", "")).lower() and _names_cmr(given["models"]):
        return True
    if _TELLING_SETTINGS & given.keys() or (isinstance(columns, Mapping) and _TELLING_COLUMNS & columns.keys()):
        return True
    if not (found := sources(paths)):
        return False
    with suppress(InputError):
        source = found[0] if isinstance(found[0], pd.DataFrame) else Path(found[0]).expanduser()
        for study in ("fit", "recall"):
            if import_module(str(find_study(study).check)).recognises(source):
                return study == "recall"
        from episodica.recall.events import read_recall

        reading = ReadingSettings(**{name: given[name] for name in given.keys() & ReadingSettings.model_fields.keys()})
        return "cue" not in read_recall(source, reading).events
    return False


def _names_cmr(models: Any) -> bool:
    names = models.split(",") if isinstance(models, str) else sources(models)
    return any(isinstance(name, str) and name.strip().lower().startswith(("cmr-", "cmr_")) for name in names)


def read_group(paths: Any, settings: CMRSettings, *, keep_columns: bool = False) -> Any:
    """Return the `Group` in one file, folder or table of free recall."""
    from episodica.recall.cmr.people import group_of
    from episodica.recall.events import read_recall

    if len(found := sources(paths)) != 1:
        raise InputError(
            f"free recall is read from one file or folder, but {len(found)} were given. Give their folder."
        )
    return group_of(read_recall(found[0], settings.reading, cued=False), settings, keep_columns=keep_columns)
