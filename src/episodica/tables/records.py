"""JSON as a table: a row for each object, as jsPsych and JATOS save them."""

import json
import re
from typing import Any

from episodica.errors import InputError

_START = re.compile(rb'[\s\[]*\{\s*"|\s*\[\s*\]\s*\Z')
_SPACE = re.compile(r"\s*")


def is_records(raw: bytes) -> bool:
    """Tell whether a file starts as a JSON list of objects does."""
    return bool(_START.match(raw[:1000].lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"")))


def read_records(source: str, text: str) -> list[dict[str, Any]]:
    """Return the objects in a list, in {"trials": [...]}, or in several of these one after another."""
    records: list[dict[str, Any]] = []
    decoder, text, at = json.JSONDecoder(), text.strip(), 0
    try:
        while at < len(text):
            value, end = decoder.raw_decode(text, at)
            records += _objects(value)
            at = _SPACE.match(text, end).end()  # type: ignore[union-attr]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is damaged JSON ({str(error)[:100]}). Copy or save it again.") from None
    return records


def _objects(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list):
        return [one for part in value for one in _objects(part)]
    if not isinstance(value, dict):
        raise ValueError(f"{json.dumps(value)[:30]} is not an object with named values")
    for name in ("trials", "data"):
        inner = value.get(name)
        if isinstance(inner, list) and inner and all(isinstance(one, dict) for one in inner):
            return [{key: one for key, one in value.items() if key != name} | record for record in inner]
    return [value]


def cell_of(value: Any) -> Any:
    """Return a JSON value as a CSV file would hold it, with a list or an object packed into one cell."""
    if isinstance(value, list | dict | bool):
        value = json.dumps(value, ensure_ascii=False)
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
