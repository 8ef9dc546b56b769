"""What `episodica check` says about a sweep's file."""

from pathlib import Path

from episodica.errors import InputError
from episodica.settings import read_toml
from episodica.studies.sweep import STUDY


def recognises(path: Path) -> bool:
    """Tell whether a file of settings names a study or a design to sweep."""
    given = {key.lower(): value for key, value in read_toml(path).items()}
    return ("study" in given or isinstance(given.get("design"), str)) and "ranges" not in given


def describe(path: Path) -> str:
    """Return what would be run, or raise why it could not be."""
    sweep = STUDY.resolve(path)
    for absent in (name for name in sweep.inputs if not name.exists()):
        raise InputError(f"{path}, inputs: there is no file or folder {absent}.")
    return f"{path} is a sweep of {sweep.study.name} over {len(sweep.planned):,} points, all with valid settings."
