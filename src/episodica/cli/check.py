"""`episodica check`."""

from pathlib import Path
from typing import Any

from episodica.cli.options import READING, Assignments, option, overrides, with_options
from episodica.settings.fields import describe
from episodica.studies import all_studies

_SETTINGS = {
    path: describe(study.settings_class, path)
    for study in reversed(all_studies().values())
    if study.check
    for path in study.reading
}


def command(
    path: Path, /, *, out: Path | None = None, config: Path | None = None, set: Assignments = (), **given: Any
) -> None:
    """Say what a file or folder holds and what is wrong with it, without running anything.

    Example: `episodica check trials.xlsx`

    Parameters
    ----------
    path
        A table of trials or recalls, a folder of jsPsych files, a BIDS folder, a sweep file or a result folder.
    out
        A folder in which to keep what was found. By default it is only printed.
    config
        A TOML file of settings for the command that would read it.
    set
        Any such setting. May be repeated.
    """
    from episodica.studies.check import check

    print(check(path, config, out=out, **overrides(set, list(_SETTINGS.values()), given)))


with_options(command, [], [option(setting, READING) for setting in _SETTINGS.values()])
