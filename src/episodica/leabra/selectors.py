"""Which layers and projections a change is for. As in Emergent's sheets, changes apply in order and later ones win."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from episodica.errors import InputError, unknown_name
from episodica.settings import Settings, flatten, merge

_GROUPS = (Settings, Mapping)
_TYPES = {"Layer": "Layer", "Projection": "Projection", "Prjn": "Projection", "Path": "Projection"}


class Edit(NamedTuple):
    """One value for one parameter of some parts."""

    parts: list[str]
    field: str
    value: Any


def edits(parts: Mapping[str, Any], changes: Mapping[str, Any]) -> list[Edit]:
    """Return the edits that `changes` come to. A selector passes over the parts that lack the parameter."""
    found: list[Edit] = []
    for path, value in _kinds_first(flatten(changes)):
        head, dot, field = path.removeprefix(".").partition(".")
        selector = "." * path.startswith(".") + head
        name = selector if selector in parts else selector.removeprefix("#")
        chosen = [name] if name in parts else _selected(selector, parts)
        if not dot:
            raise InputError(f'"{path}" names no parameter. Write it as in "{path}.off".')
        able = [each for each in chosen if name in parts or _has(parts[each], field, each, found)]
        # If none has the parameter, they all get it, so that the first says what it has instead.
        found.append(Edit(able or chosen, field, value))
    return found


def _kinds_first(changes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Put each `kind` before its group's other values, since a new kind of rule or pattern starts from its defaults."""
    paths = list(changes)
    for kind in [path for path in paths if path.endswith(".kind")]:
        first = next(place for place, path in enumerate(paths) if path.startswith(kind.removesuffix("kind")))
        paths.insert(first, paths.pop(paths.index(kind)))
    return [(path, changes[path]) for path in paths]


def _selected(selector: str, parts: Mapping[str, Any]) -> list[str]:
    if selector.startswith("."):
        known = {each: None for part in parts.values() for each in part.all_classes}
        if selector[1:] not in known:
            raise unknown_name("class", selector[1:], known)
        return [name for name, part in parts.items() if selector[1:] in part.all_classes]
    if selector in _TYPES:
        chosen = [name for name, part in parts.items() if type(part).__name__ == _TYPES[selector]]
    elif set(selector) & set("*?["):
        chosen = [name for name in parts if fnmatchcase(name, selector)]
    else:
        raise unknown_name("layer or projection", selector.removeprefix("#"), parts)
    if not chosen:
        raise InputError(f'"{selector}" matches no layer or projection. The network has: {", ".join(parts)}.')
    return chosen


def _has(part: Settings, field: str, name: str, earlier: Sequence[Edit]) -> bool:
    """Tell whether a part has a parameter, after earlier edits that may have given it another rule or pattern."""
    within: Any = part
    with suppress(InputError):  # a later edit may complete them
        within = part.model_validate(merge(dict(part), *({e.field: e.value} for e in earlier if name in e.parts)))
    for step in field.lower().replace("-", "_").split("."):
        values = {key.lower(): value for key, value in dict(within).items()} if isinstance(within, _GROUPS) else {}
        if step not in values:
            return False
        within = values[step]
    return True
