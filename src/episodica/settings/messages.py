"""Pydantic's complaints as one plain message, which says where the wrong setting is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from episodica.errors import InputError, unknown_name
from episodica.settings.fields import spelling


class SettingsError(InputError):
    """A wrong setting. `path` leads to it, as in ``("projections", 2, "sender")``."""

    def __init__(self, problem: str, path: Sequence[str | int] = (), source: str = "") -> None:
        super().__init__(problem, tuple(path), source)
        self.problem, self.path, self.source = problem, tuple(path), source

    def __str__(self) -> str:
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")
        where = ", ".join(filter(None, [self.source, field]))
        return f"{where}: {self.problem}" if where else self.problem


@contextmanager
def explained(given: object) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        # Each member of a union complains. The one that got furthest is the one that was meant.
        problems = [_problem(details, given) for details in sorted(error.errors(), key=_is_too_short, reverse=True)]
        first = problems[0].path[:1]
        raise max((p for p in problems if p.path[:1] == first), key=lambda p: len(p.path)) from None


def _is_too_short(details: Mapping[str, Any]) -> bool:
    """Tell whether a list lacks values. That is the fault to name in "0-100", and not that it is no number."""
    return details["type"] == "missing" and isinstance(details["loc"][-1], int)


def _problem(details: Mapping[str, Any], given: object) -> SettingsError:
    kind, found, context = details["type"], details["input"], details.get("ctx", {})
    path = _path(details["loc"], given, missing=kind == "missing")
    cause = context.get("error")
    if isinstance(cause, SettingsError):
        return SettingsError(cause.problem, [*path, *cause.path])
    if isinstance(cause, Exception):
        return SettingsError(str(cause), path)
    if _is_too_short(details):
        return SettingsError(f"has too few values in {found}. Put commas between them, as in 1,7.", path[:-1])
    if kind == "missing":
        return SettingsError("is needed, but was not given.", path)
    if kind == "union_tag_not_found":
        return SettingsError("is needed, but was not given.", [*path, context["discriminator"].strip("'")])
    if kind == "union_tag_invalid":
        tag, known = context["discriminator"].strip("'"), re.findall(r"'([^']*)'", context["expected_tags"])
        return SettingsError(str(unknown_name(tag, context["tag"], known)), [*path, tag])
    if kind in ("literal_error", "enum") and (known := re.findall(r"'([^']*)'", context["expected"])):
        return SettingsError(str(unknown_name("choice", found, known)), path)
    shown = "an integer of too many digits" if isinstance(found, int) and found.bit_length() > 256 else repr(found)
    expected = details["msg"].removeprefix("Input ").partition(", unable")[0]
    return SettingsError(f"{expected[0].lower()}{expected[1:]}, but is {shown[:80]}.", path)


def _path(location: Sequence[str | int], given: Any, *, missing: bool) -> list[str | int]:
    """Return the steps of `location` that the user wrote, without the labels that pydantic gives union members."""
    if given is None:
        return list(location)
    path = []
    for number, step in enumerate(location, start=1):
        keys = {spelling(key): key for key in given} if isinstance(given, Mapping) else {}
        if spelling(step) in keys:
            given = given[keys[spelling(step)]]
        elif isinstance(step, int) and isinstance(given, list | tuple) and step < len(given):
            given = given[step]
        elif not (missing and number == len(location)):
            continue
        path.append(step)
    return path
