"""What `episodica check` says about a sweep's file."""

from pathlib import Path

from episodica.errors import InputError
from episodica.settings import read_toml
from episodica.studies.sweep import STUDY


def recognises(path: Path) -> bool:
    """Tell whether a file of settings names a study to sweep."""
    return "study" in map(str.lower, read_toml(path))


def describe(path: Path) -> str:
    """Return what would be run, or raise why it could not be."""
    sweep = STUDY.resolve(path)
    for absent in (name for name in sweep.inputs if not name.exists()):
        raise InputError(f"{path}, inputs: there is no file or folder {absent}.")
    return f"{path} is a sweep of {sweep.study.name} over {len(sweep.planned):,} points, all with valid settings."
