"""The one family of errors. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class EpisodicaError(Exception):
    """Base of every error that Episodica raises on purpose."""


class InputError(EpisodicaError, ValueError):
    """Something that the user gave is wrong. The message says where, why and what to do."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a wrong name, with the nearest right one, or all of them if none is near."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        remedy = f'Did you mean "{by_lower_case[nearest[0]]}"?'
    else:
        remedy = f"Choose from: {', '.join(by_lower_case.values())}." if by_lower_case else "There are none."
    return InputError(f'there is no {what} "{name}". {remedy}')
