"""`episodica check`."""

from pathlib import Path

from episodica.cli.options import Assignments


def command(path: Path, /, *, config: Path | None = None, set: Assignments = ()) -> None:
    """Say what a file or folder holds and what is wrong with it, without running anything.

    Example: `episodica check trials.xlsx`

    Parameters
    ----------
    path
        A table of trials or recalls, a folder of jsPsych files, a BIDS folder, a sweep file or a result folder.
    config
        A TOML file of settings for the command that would read it.
    set
        Any such setting, as KEY=VALUE. May be repeated.
    """
    from episodica.settings import parse_assignments
    from episodica.studies.check import check

    print(check(path, config, **parse_assignments(set)))
