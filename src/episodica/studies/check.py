"""What a file or folder holds, and what is wrong with it, without running anything."""

from importlib import import_module
from pathlib import Path

from episodica.errors import InputError

# Each module has `recognises(path) -> bool`, and `describe(path) -> str`, which raises InputError as its study would.
_CHECKERS = ("episodica.ieeg.check", "episodica.recall.check", "episodica.associates.check")


def check(path: Path | str) -> str:
    """Return what was found at `path`. What would stop a study raises the error that the study would raise."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"there is no file or folder {path}.")
    found = [module.describe(path) for module in map(import_module, _CHECKERS) if module.recognises(path)]
    if not found:
        raise InputError(f"{path} holds nothing that Episodica knows.")
    return "\n\n".join(found)
