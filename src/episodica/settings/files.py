"""Settings as text: a TOML file and the paths in it, and the assignments of `--set`."""

import os
import re
import tomllib
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Annotated, Any

from episodica.errors import InputError
from episodica.files import decode_text, read_bytes

MAX_SETTINGS_BYTES = 5_000_000
MAX_DEPTH = 32


class _FileText(str):
    """Text from a settings file. It knows that file's folder, so a path in it leads there wherever it is passed on."""

    folder: Path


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


def located(value: Any, folder: Path | None, kind: Any) -> Any:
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
            value = located(value, folder, inner[0])
        elif origin in (dict, Mapping) and isinstance(value, Mapping):
            value = {key: located(item, folder, inner[1]) for key, item in value.items()}
        elif origin in (list, tuple, Sequence, frozenset) and isinstance(value, list | tuple):
            value = [located(item, folder, inner[0]) for item in value]
    return value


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
