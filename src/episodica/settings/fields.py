"""What a class of settings says of its fields, and how their names and choices may be spelt."""

import re
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, NamedTuple

from pydantic import BaseModel


class Described(NamedTuple):
    """What an option's help says of a setting."""

    path: str
    about: str = ""
    default: Any = None
    kind: object = str
    """bool, int, float, Path or str, of each value if there are `many`; dict for a group or table."""
    many: bool = False
    choices: Sequence[str] = ()
    lists: Sequence[str] = ()
    """In a group, the settings that are lists."""

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


def describe(cls: type[BaseModel], path: str) -> Described:
    """Return the description of the setting at a dotted path."""
    *groups, name = path.split(".")
    owner = None
    for group in groups:
        owner = getattr(owner, group) if owner else cls.model_fields[group].get_default(call_default_factory=True)
        cls = type(owner)
    field, kind, types = cls.model_fields[name], kinds_of(cls)[name], types_of(cls)[name]
    about, default = field.description or "", getattr(owner, name) if owner else field.default
    if isinstance(default, BaseModel) or typing.get_origin(kind) is dict:
        kinds = kinds_of(type(default)) if isinstance(default, BaseModel) else {}
        return Described(path, about, None, dict, lists=[inner for inner in kinds if kinds[inner] is list])
    each = next((one for one in (str, bool, int, float, Path) if one in types), str)
    default = None if not owner and (field.is_required() or field.default_factory) else default
    return Described(path, about, default, each, kind is list, list(choices_of(cls).get(name, {}).values()))


def spelling(key: object) -> str:
    return re.sub(r"[-\s]+", "_", str(key).strip().lower())


@cache
def kinds_of(cls: type[BaseModel]) -> dict[str, object]:
    """Return each field's type without its `| None`; `list` stands for any sequence."""
    kinds = {}
    for name, field in cls.model_fields.items():
        kind: object = field.annotation
        if typing.get_origin(kind) in (typing.Union, UnionType):
            members = [member for member in typing.get_args(kind) if member is not NoneType]
            kind = members[0] if len(members) == 1 else kind
        is_sequence = typing.get_origin(kind) in (list, tuple, Sequence, frozenset)
        kinds[field.alias or name] = list if is_sequence else kind
    return kinds


@cache
def types_of(cls: type[BaseModel]) -> dict[str, list[Any]]:
    """Return the types and set words that each field's values are made of."""

    def leaves(kind: Any) -> list[Any]:
        return [leaf for part in typing.get_args(kind) for leaf in leaves(part)] or [kind]

    return {name: leaves(field.annotation) for name, field in cls.model_fields.items()}


@cache
def choices_of(cls: type[BaseModel]) -> dict[str, dict[str, str]]:
    """Return, for each field that takes nothing but set words, those words by their plain spelling."""
    return {
        name: {spelling(word): word for word in words if isinstance(word, str)}
        for name, words in types_of(cls).items()
        if str not in words
    }


def chosen(value: Any, choices: Mapping[str, str]) -> Any:
    if isinstance(value, list | tuple):
        return [chosen(item, choices) for item in value]
    if type(value) is int:  # models = [1, 2] names the models "1" and "2"
        return choices.get(str(value), value) if abs(value) < 10**9 else value
    return choices.get(spelling(value), value) if isinstance(value, str) and value not in choices.values() else value
