"""Frozen, validated settings and descriptions, and how a file and a caller's overrides combine into them."""

import os
import re
import tomllib
import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from episodica.errors import InputError, unknown_name
from episodica.files import decode_text, read_bytes

MAX_SETTINGS_BYTES = 5_000_000
MAX_DEPTH = 32

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Runs = Annotated[int, Field(ge=1, le=100_000)]


class SettingsError(InputError):
    """A wrong setting. `path` leads to it, as in ``("projections", 2, "sender")``."""

    def __init__(self, problem: str, path: Sequence[str | int] = (), source: str = "") -> None:
        super().__init__(problem, tuple(path), source)
        self.problem, self.path, self.source = problem, tuple(path), source

    def __str__(self) -> str:
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")
        where = ", ".join(filter(None, [self.source, field]))
        return f"{where}: {self.problem}" if where else self.problem


class _FileText(str):
    """Text from a settings file. It knows that file's folder, so a path in it leads there wherever it is passed on."""

    folder: Path


class Settings(BaseModel):
    """Base of all settings and descriptions: frozen, finite, and with no unknown keys.

    A list setting also takes one value, or text with commas. A `Path` that was written in a settings file is relative
    to that file. A validator may raise `SettingsError` to point at a field.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    if not TYPE_CHECKING:  # type checkers should go on seeing pydantic's own signatures

        def __init__(self, /, **values):
            with _explained(values):
                super().__init__(**values)

        @classmethod
        def model_validate(cls, obj, **options):
            with _explained(obj):
                return super().model_validate(obj, **options)

        @classmethod
        def model_validate_json(cls, json_data, **options):
            with _explained(None):
                return super().model_validate_json(json_data, **options)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        cls.__pydantic_custom_init__ = False  # `__init__` is for callers; nested values are built without it

    @model_validator(mode="before")
    @classmethod
    def _accept_usual_spellings(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        values = {}
        for key, value in given.items():
            name = _field_name(cls, key)
            if name in values:
                raise SettingsError("is given twice.", [name])
            kind = _kinds(cls)[name]
            if kind in (int, float) and isinstance(value, bool):
                raise SettingsError(f"should be a number, but is {value}.", [name])
            folder = getattr(value, "folder", None) if isinstance(value, str) else None
            if kind is list and isinstance(value, str):
                value = [part.strip() for part in value.split(",")]
            elif kind is list and isinstance(value, int | float):
                value = [value]
            if choices := _choices(cls).get(name):
                value = _chosen(value, choices)
            if Path in _types(cls).get(name, ()):
                value = _located(value, folder, cls.model_fields[name].annotation)
            values[name] = value
        return values

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed, checked as a new value would be."""
        return self.model_validate(_given(self) | changes)


S = TypeVar("S", bound=Settings)
Config: TypeAlias = Settings | Path | str | Mapping[str, Any] | None


def resolve(cls: type[S], config: Config = None, /, **overrides: Any) -> S:
    """Return `cls` made from its defaults, then `config` (settings, a mapping or a TOML file), then `overrides`.

    An override of None is not given. A key with dots, such as ``"sleep.epochs"``, changes one nested setting.
    """
    values = given_in(config, overrides)
    try:
        return cls.model_validate(_over_defaults(cls, values))
    except SettingsError as error:
        overridden = {_spelling(key).partition(".")[0] for key, value in overrides.items() if value is not None}
        if isinstance(config, Path | str) and not overridden & {_spelling(step) for step in error.path[:1]}:
            raise SettingsError(error.problem, error.path, str(config)) from None
        raise


def given_in(config: Config, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return what `config` and then `overrides` give, unchecked."""
    if isinstance(config, Settings):
        values = _given(config)
    else:
        values = read_toml(config) if isinstance(config, Path | str) else dict(config or {})
    return merge(values, {key: value for key, value in overrides.items() if value is not None})


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Return nested mappings laid over one another, later ones winning. In a list, a key reaches items by name."""
    merged: dict[str, Any] = {}
    for layer in layers:
        earlier = {_spelling(key): key for key in merged}
        for key, value in layer.items():
            key, dot, rest = str(key).partition(".")
            key = earlier.get(_spelling(key), key)
            value = {rest: value} if dot else value
            below = merged.get(key)
            if isinstance(below, Settings) and isinstance(value, Mapping) and _same_variant(below, value):
                below = dict(below)
            if isinstance(below, list | tuple) and isinstance(value, Mapping) and (names := _names_in(below)):
                for name, edits in merge(value).items():
                    if _spelling(name) not in map(_spelling, names):
                        raise SettingsError(str(unknown_name("name", name, dict.fromkeys(names))), [key])
                    if not isinstance(edits, Mapping):
                        raise SettingsError(f"needs a setting after it, as in {key}.{name}.epochs.", [key, name])
                    below = _edited(below, _spelling(name), edits)
                value = below
            if isinstance(below, Mapping) and isinstance(value, Mapping):
                # Later changes to a network win, so they must keep their order, and not be grouped by their first word.
                value = flatten(below) | flatten(value) if key == "changes" else merge(below, value)
            merged[key] = value
    return merged


def _name_of(item: Any) -> str:
    """Return the name of a list's item. A stage without one goes by what it does."""
    fields = dict(item) if isinstance(item, Settings | Mapping) else {}
    return next((name for key in ("name", "do") if isinstance(name := fields.get(key), str) and name), "")


def _names_in(value: Any) -> list[str]:
    if isinstance(value, list | tuple):
        return [name for item in value for name in [_name_of(item), *_names_in(item)] if name]
    inner = set_fields(value).values() if isinstance(value, Settings | Mapping) else ()
    return [name for item in inner for name in _names_in(item)]


def _edited(value: Any, name: str, edits: Mapping[str, Any]) -> Any:
    """Return `value` with `edits` laid over each item of that name, in its lists at any depth, as in a fork."""
    if name not in map(_spelling, _names_in(value)):
        return value
    if isinstance(value, list | tuple):
        items = [(item, _spelling(_name_of(item)) == name) for item in value]
        return [merge(set_fields(item), edits) if named else _edited(item, name, edits) for item, named in items]
    return {key: _edited(item, name, edits) for key, item in set_fields(value).items()}


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def read_toml(path: Path | str) -> dict[str, Any]:
    """Return the contents of a TOML file, whatever its line ends and byte-order mark."""
    text = re.sub(r"\r\n?", "\n", decode_text(read_bytes(path, MAX_SETTINGS_BYTES))).replace("\xa0", " ")
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Write one setting a line, as in runs = 20 or size = "small", with '
            "straight quotes, a decimal point, and / in paths."
        ) from None
    return _from_folder(_shallow(values, path), Path(path).expanduser().parent)


def _from_folder(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _from_folder(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_from_folder(item, folder) for item in value]
    if isinstance(value, str):
        value = _FileText(value)
        value.folder = folder
    return value


def _located(value: Any, folder: Path | None, kind: Any) -> Any:
    """Return `value` with whatever its type `kind` takes for a path as seen from the working folder."""
    options = typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, UnionType) else (kind,)
    if isinstance(value, str | Path) and Path in options:
        given = os.path.expanduser(str(value))  # noqa: PTH111  (pathlib's raises for an unknown user)
        path = Path(getattr(value, "folder", folder or ""), given)
        # Where a name will do too, such as a model's, text is a path only if there is such a file.
        is_name = str in options and isinstance(value, str) and not any(map(os.path.exists, (str(path), given)))
        return value if is_name else path
    for option in options:
        origin, inner = typing.get_origin(option), typing.get_args(option)
        if origin is Annotated:
            value = _located(value, folder, inner[0])
        elif origin in (dict, Mapping) and isinstance(value, Mapping):
            value = {key: _located(item, folder, inner[1]) for key, item in value.items()}
        elif origin in (list, tuple, Sequence, frozenset) and isinstance(value, list | tuple):
            value = [_located(item, folder, inner[0]) for item in value]
    return value


def values_in(value: Any) -> Iterator[Any]:
    """Yield each group of settings and each single value within `value`, however deep."""
    if isinstance(value, BaseModel):
        yield value
        value = [item for name, item in value if not type(value).model_fields[name].exclude]
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from values_in(item)
    else:
        yield value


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


def describe(cls: type[Settings], path: str) -> Described:
    """Return the description of the setting at a dotted path."""
    *groups, name = path.split(".")
    owner = None
    for group in groups:
        owner = getattr(owner, group) if owner else cls.model_fields[group].get_default(call_default_factory=True)
        cls = type(owner)
    field, kind, types = cls.model_fields[name], _kinds(cls)[name], _types(cls)[name]
    about, default = field.description or "", getattr(owner, name) if owner else field.default
    if isinstance(default, Settings) or typing.get_origin(kind) is dict:
        kinds = _kinds(type(default)) if isinstance(default, Settings) else {}
        return Described(path, about, None, dict, lists=[inner for inner in kinds if kinds[inner] is list])
    each = next((one for one in (str, bool, int, float, Path) if one in types), str)
    default = None if not owner and (field.is_required() or field.default_factory) else default
    return Described(path, about, default, each, kind is list, list(_choices(cls).get(name, {}).values()))


def _shallow(values: dict[str, Any], source: object) -> dict[str, Any]:
    level: list[Any] = [values]
    for _ in range(MAX_DEPTH):
        inner = (item for group in level for item in (group.values() if isinstance(group, dict) else group))
        level = [item for item in inner if isinstance(item, dict | list)]
    if level or any(key.count(".") > MAX_DEPTH for key in values):
        raise InputError(f"{source}: settings are nested more than {MAX_DEPTH} deep.")
    return values


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """Return the settings in texts such as ``runs=4``, ``size=small`` and ``range=[0, 100]``."""
    values = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError(f'--set takes KEY=VALUE, as in --set runs=4, but got "{assignment}".')
        try:
            # Bare values stay text, and the field's own type converts them: an id of 12 must not become a number.
            values[key] = tomllib.loads(f"value = {text}")["value"] if text.startswith(tuple("[{\"'")) else text
        except (ValueError, RecursionError):
            raise InputError(f'--set {key}: cannot read {text}. Write a list as a,b or as ["a", "b"].') from None
    return _shallow(values, "--set")


def _given(settings: Settings) -> dict[str, Any]:
    """Return the fields that were set, so that defaults which depend on other fields are worked out afresh."""
    return {name: value for name, value in settings if name in settings.model_fields_set}


def set_fields(settings: Settings | Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that were set, and the tag by which a union tells its members apart."""
    if isinstance(settings, Mapping):
        return dict(settings)
    return {name: getattr(settings, name) for name in _tags(settings)} | _given(settings)


def _spelling(key: object) -> str:
    return re.sub(r"[-\s]+", "_", str(key).strip().lower())


def _field_name(cls: type[Settings], key: object) -> str:
    for name in (key, _spelling(key)):
        if name in _kinds(cls):
            return str(name)
    raise SettingsError(str(unknown_name("setting", key, _kinds(cls))), [str(key)])


@cache
def _kinds(cls: type[Settings]) -> dict[str, object]:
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
def _types(cls: type[Settings]) -> dict[str, list[Any]]:
    """Return the types and set words that each field's values are made of."""

    def leaves(kind: Any) -> list[Any]:
        return [leaf for part in typing.get_args(kind) for leaf in leaves(part)] or [kind]

    return {name: leaves(field.annotation) for name, field in cls.model_fields.items()}


@cache
def _choices(cls: type[Settings]) -> dict[str, dict[str, str]]:
    """Return, for each field that takes nothing but set words, those words by their plain spelling."""
    return {
        name: {_spelling(word): word for word in words if isinstance(word, str)}
        for name, words in _types(cls).items()
        if str not in words
    }


def _chosen(value: Any, choices: Mapping[str, str]) -> Any:
    if isinstance(value, list | tuple):
        return [_chosen(item, choices) for item in value]
    if type(value) is int:  # models = [1, 2] names the models "1" and "2"
        return choices.get(str(value), value) if abs(value) < 10**9 else value
    return choices.get(_spelling(value), value) if isinstance(value, str) and value not in choices.values() else value


def _same_variant(settings: Settings, changes: Mapping[str, Any]) -> bool:
    """Tell whether `changes` leave alone the tag by which a union tells its members apart."""
    return all(changes.get(name, getattr(settings, name)) == getattr(settings, name) for name in _tags(settings))


def _tags(settings: Settings) -> list[str]:
    kinds = {name: field.annotation for name, field in type(settings).model_fields.items()}
    return [
        n for n, kind in kinds.items() if typing.get_origin(kind) is typing.Literal and len(typing.get_args(kind)) == 1
    ]


def _over_defaults(cls: type[Settings], values: dict[str, Any]) -> dict[str, Any]:
    """Fill each partly given group from its field's default, which may differ from the defaults of its class."""
    groups = {_spelling(key) for key, value in values.items() if isinstance(value, Mapping)}
    fields = cls.model_fields.items()
    return merge({n: f.default for n, f in fields if n in groups and isinstance(f.default, Settings)}, values)


@contextmanager
def _explained(given: object) -> Iterator[None]:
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
        keys = {_spelling(key): key for key in given} if isinstance(given, Mapping) else {}
        if _spelling(step) in keys:
            given = given[keys[_spelling(step)]]
        elif isinstance(step, int) and isinstance(given, list | tuple) and step < len(given):
            given = given[step]
        elif not (missing and number == len(location)):
            continue
        path.append(step)
    return path
