"""`episodica check`."""

from pathlib import Path

from episodica.cli.options import Assignments
from episodica.cli.reading import AnyReading


def command(
    path: Path,
    /,
    *,
    out: Path | None = None,
    config: Path | None = None,
    set: Assignments = (),
    reading: AnyReading = AnyReading(),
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
        Any such setting, as KEY=VALUE. May be repeated.
    """
    from episodica.settings import merge, parse_assignments
    from episodica.studies.check import check

    print(check(path, config, out=out, **merge(parse_assignments(set), reading.settings())))
