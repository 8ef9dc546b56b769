"""`episodica designs`: listing the built-in designs, and copying one to edit."""

import shutil
from pathlib import Path

from episodica.errors import InputError, unknown_name
from episodica.settings import read_toml
from episodica.studies.experiment import STUDY


def command(name: str | None = None, /, *, out: Path | None = None) -> None:
    """List the built-in designs for `episodica experiment`, or copy one to edit.

    Example: `episodica designs schapiro2017-pairs --out my-design`

    Parameters
    ----------
    name
        The design to copy.
    out
        A new folder for its files. The default has the design's name.
    """
    if name is None:
        for known, file in STUDY.built_in.items():
            print(f"{known:<24}{read_toml(file)['title']}")
        print("Run one with `episodica experiment NAME`, or copy it with `episodica designs NAME`.")
        return
    if name not in STUDY.built_in:
        raise unknown_name("design", name, STUDY.built_in)
    file, out = STUDY.built_in[name], (out or Path(name)).expanduser()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is there already. Name a new folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    for own in file.parent.iterdir():
        shutil.copyfile(own, out / own.name)
    print(f"The design is in {out}. Edit it, and run: episodica experiment {out / file.name}")
