"""Options made from settings: their types, help and defaults are those of the settings' fields."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from episodica.errors import InputError

if TYPE_CHECKING:
    from episodica.settings.fields import Described

Assignments = Annotated[Sequence[str], Parameter(json_list=False, show_default=False, metavar="KEY=VALUE")]
OWN = Group("Options", sort_key=97)
READING = Group("Reading the data", sort_key=98)
_METAVARS: dict[object, str] = {int: "NUMBER", float: "NUMBER", Path: "PATH"}


def option(setting: "Described", group: Group) -> inspect.Parameter:
    """Return the option for a setting. Its value stays text, which the settings convert and check."""
    about = setting.about
    if setting.choices:
        about += f" {'Any' if setting.many else 'One'} of: {', '.join(setting.choices)}."
    if setting.default not in (None, (), {}) and setting.kind is not dict:
        default = ",".join(map(str, setting.default)) if setting.many else str(setting.default)
        about += f" The default is {default.lower() if setting.kind is bool else default}."
    metavar = "OURS=YOURS,..." if setting.kind is dict else _METAVARS.get(setting.kind, "NAME") + ",..." * setting.many
    shown = Parameter(help=about, group=group, metavar=metavar, allow_leading_hyphen=setting.kind is float)
    kind = Annotated[bool | None if setting.kind is bool else str | None, shown]  # type: ignore[valid-type]
    return inspect.Parameter(setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def with_options(
    command: Callable[..., Any], first: Sequence[inspect.Parameter], options: Sequence[inspect.Parameter]
) -> Callable[..., Any]:
    """Return `command`, whose `*arguments` are now `first`, and whose `**keywords` are `options`."""
    own = [one for one in inspect.signature(command).parameters.values() if not one.kind.name.startswith("VAR_")]
    parameters = sorted([*first, *options, *own], key=lambda one: one.kind)
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


def overrides(assignments: Sequence[str], settings: Sequence["Described"], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings after --set, and over them those of the named options that were `given`."""
    from episodica.settings import merge
    from episodica.settings.files import parse_assignments

    named = {
        one.path: _pairs(one, given[one.name]) if one.kind is dict else given[one.name]
        for one in settings
        if given.get(one.name) is not None
    }
    return merge(parse_assignments(assignments), named)


def _pairs(setting: "Described", text: str) -> dict[str, str | list[str]]:
    pairs: dict[str, str | list[str]] = {}
    for pair in text.split(","):
        ours, equals, theirs = (part.strip() for part in pair.partition("="))
        if not (equals and theirs):
            raise InputError(f'--{setting.name} takes pairs such as OURS=YOURS, with commas between, but got "{pair}".')
        pairs[ours] = theirs.split("+") if ours in setting.lists else theirs
    return pairs
