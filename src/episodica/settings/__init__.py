"""Frozen, validated settings and descriptions, and how a file and a caller's overrides combine into them."""

import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from episodica.errors import unknown_name
from episodica.settings.fields import choices_of, chosen, kinds_of, spelling, types_of
from episodica.settings.files import located
from episodica.settings.files import read_toml as read_toml
from episodica.settings.messages import SettingsError as SettingsError
from episodica.settings.messages import explained

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Runs = Annotated[int, Field(ge=1, le=100_000)]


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
            with explained(values):
                super().__init__(**values)

        @classmethod
        def model_validate(cls, obj, **options):
            with explained(obj):
                return super().model_validate(obj, **options)

        @classmethod
        def model_validate_json(cls, json_data, **options):
            with explained(None):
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
            kind = kinds_of(cls)[name]
            if kind in (int, float) and isinstance(value, bool):
                raise SettingsError(f"should be a number, but is {value}.", [name])
            folder = getattr(value, "folder", None) if isinstance(value, str) else None
            if kind is list and isinstance(value, str):
                value = [part.strip() for part in value.split(",")]
            elif kind is list and isinstance(value, int | float):
                value = [value]
            if choices := choices_of(cls).get(name):
                value = chosen(value, choices)
            if Path in types_of(cls).get(name, ()):
                value = located(value, folder, cls.model_fields[name].annotation)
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
        overridden = {spelling(key).partition(".")[0] for key, value in overrides.items() if value is not None}
        if isinstance(config, Path | str) and not overridden & {spelling(step) for step in error.path[:1]}:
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
        earlier = {spelling(key): key for key in merged}
        for key, value in layer.items():
            key, dot, rest = str(key).partition(".")
            key = earlier.get(spelling(key), key)
            value = {rest: value} if dot else value
            below = merged.get(key)
            if isinstance(below, Settings) and isinstance(value, Mapping) and _same_variant(below, value):
                below = dict(below)
            if isinstance(below, list | tuple) and isinstance(value, Mapping) and (names := _names_in(below)):
                for name, edits in merge(value).items():
                    if spelling(name) not in map(spelling, names):
                        raise SettingsError(str(unknown_name("name", name, dict.fromkeys(names))), [key])
                    if not isinstance(edits, Mapping):
                        raise SettingsError(f"needs a setting after it, as in {key}.{name}.epochs.", [key, name])
                    below = _edited(below, spelling(name), edits)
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
    if name not in map(spelling, _names_in(value)):
        return value
    if isinstance(value, list | tuple):
        items = [(item, spelling(_name_of(item)) == name) for item in value]
        return [merge(set_fields(item), edits) if named else _edited(item, name, edits) for item, named in items]
    return {key: _edited(item, name, edits) for key, item in set_fields(value).items()}


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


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


def _given(settings: Settings) -> dict[str, Any]:
    """Return the fields that were set, so that defaults which depend on other fields are worked out afresh."""
    return {name: value for name, value in settings if name in settings.model_fields_set}


def set_fields(settings: Settings | Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that were set, and the tag by which a union tells its members apart."""
    if isinstance(settings, Mapping):
        return dict(settings)
    return {name: getattr(settings, name) for name in _tags(settings)} | _given(settings)


def _field_name(cls: type[Settings], key: object) -> str:
    for name in (key, spelling(key)):
        if name in kinds_of(cls):
            return str(name)
    raise SettingsError(str(unknown_name("setting", key, kinds_of(cls))), [str(key)])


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
    groups = {spelling(key) for key, value in values.items() if isinstance(value, Mapping)}
    fields = cls.model_fields.items()
    return merge({n: f.default for n, f in fields if n in groups and isinstance(f.default, Settings)}, values)
