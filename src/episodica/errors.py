"""The one family of errors. The command line prints them without a traceback."""

import difflib
import importlib.util
import sys
from collections.abc import Iterable


class EpisodicaError(Exception):
    """Base of every error that Episodica raises on purpose."""


class InputError(EpisodicaError, ValueError):
    """Something that the user gave is wrong. The message says where, why and what to do."""


class RunError(EpisodicaError):
    """A run could not finish, through no fault of its input. The tasks that did finish are kept."""


def install_command(extra: str) -> str:
    """Return the command that adds `extra` to the environment that is running, whether or not it is activated."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    installer = f"{python} -m pip install" if importlib.util.find_spec("pip") else f"uv pip install --python {python}"
    return f'{installer} "episodica[{extra}]"'


def require_extra(extra: str, module: str) -> None:
    """Stop with the command that installs `extra`, unless its top-level `module` is installed."""
    if importlib.util.find_spec(module.partition(".")[0]) is None:
        raise InputError(f"this needs {module}, which is not installed. Add it with: {install_command(extra)}")


def require_format(where: object, found: object, supported: int) -> None:
    """Stop unless `found`, the format version stored in `where`, is the one that this release reads."""
    if type(found) is int and found > supported:
        raise InputError(
            f"{where} has format version {found}, and this release of Episodica reads version {supported}. "
            "Upgrade Episodica to open it."
        )
    if type(found) is not int or found != supported:
        raise InputError(f"{where} has no valid format version, so it is damaged or was not written by Episodica.")


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a wrong name, with the nearest right one, or all of them if none is near."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        remedy = f'Did you mean "{by_lower_case[nearest[0]]}"?'
    else:
        remedy = f"Choose from: {', '.join(by_lower_case.values())}." if by_lower_case else "There are none."
    return InputError(f'there is no {what} "{name}". {remedy}')
