"""A task's result as bytes: a checksum, a JSON description, then the arrays' memory. Reading it runs no code."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_DIGEST_BYTES = 32
_PLAIN_DTYPES = "biufcUSMm"


def encode(key: str, result: object) -> bytes:
    """Return `result` as bytes that only `key` opens. It may nest dicts, lists, tables, arrays, bytes and scalars."""
    buffers: list[bytes] = []
    description = json.dumps([_describe(result, buffers), [len(buffer) for buffer in buffers]]).encode()
    body = b"".join([description, b"\n", *buffers])
    return _digest(key, body) + body


def is_intact(key: str, stored: bytes) -> bool:
    """Tell whether `stored` is exactly what `encode` made for `key`."""
    return stored[:_DIGEST_BYTES] == _digest(key, memoryview(stored)[_DIGEST_BYTES:])


def decode(stored: bytes) -> Any:
    """Return the result in `stored`."""
    end = stored.index(b"\n", _DIGEST_BYTES)
    description, sizes = json.loads(stored[_DIGEST_BYTES:end])
    buffers, start = [], end + 1
    for size in sizes:
        buffers.append(memoryview(stored)[start : start + size])
        start += size
    return _build(description, buffers)


def _digest(key: str, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(body)
    return digest.digest()


def _describe(value: Any, buffers: list[bytes]) -> Any:
    """Return scalars as they are, and anything else as a list that starts with its kind."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if value is pd.NA:
        return None
    if isinstance(value, bytes):
        buffers.append(value)
        return ["bytes", len(buffers) - 1]
    if isinstance(value, np.ndarray) and value.dtype.kind in _PLAIN_DTYPES:
        buffers.append(value.tobytes())
        return ["array", len(buffers) - 1, value.dtype.str, value.shape]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return ["objects", _describe(value.ravel().tolist(), buffers), value.shape]
    if isinstance(value, pd.Categorical):
        return ["categories", _describe([value.codes, value.categories.array], buffers), value.ordered]
    if isinstance(value, pd.api.extensions.ExtensionArray):
        if type(value) is pd.arrays.NumpyExtensionArray:
            return _describe(value.to_numpy(), buffers)
        return ["nullable", _describe(value.to_numpy(object, na_value=None).tolist(), buffers), str(value.dtype)]
    if isinstance(value, pd.DataFrame):
        index = value.index
        levels = [] if index.equals(pd.RangeIndex(len(index))) and not index.name else range(index.nlevels)
        parts = [
            list(value.columns),
            [column.array for _, column in value.items()],
            [[index.names[level], index.get_level_values(level).array] for level in levels],
        ]
        return ["table", _describe(parts, buffers), len(value)]
    if isinstance(value, Mapping):
        return ["dict", [[_describe(key, buffers), _describe(item, buffers)] for key, item in value.items()]]
    if type(value) is list and {*map(type, value)} <= {str, int, float, bool, type(None)}:
        return ["scalars", value]
    if isinstance(value, list | tuple):
        return ["list" if isinstance(value, list) else "tuple", [_describe(item, buffers) for item in value]]
    raise TypeError(f"a task cannot return a {type(value).__name__}: return tables, arrays and plain values")


def _build(description: Any, buffers: list[memoryview]) -> Any:
    match description:
        case ["bytes", at]:
            return bytes(buffers[at])
        case ["array", at, dtype, shape]:
            return np.frombuffer(buffers[at], dtype).reshape(shape).copy()
        case ["objects", items, shape]:
            return np.fromiter(_build(items, buffers), dtype=object).reshape(shape)
        case ["categories", parts, ordered]:
            return pd.Categorical.from_codes(*_build(parts, buffers), ordered=ordered)
        case ["nullable", items, dtype]:
            return pd.array(_build(items, buffers), dtype=dtype)
        case ["table", parts, length]:
            names, columns, levels = _build(parts, buffers)
            table = pd.DataFrame(dict(enumerate(columns)), index=pd.RangeIndex(length), copy=False)
            table.columns = pd.Index(names)
            if levels:
                index = pd.MultiIndex.from_arrays([level for _, level in levels], names=[name for name, _ in levels])
                table.index = index if len(levels) > 1 else index.get_level_values(0)
            return table
        case ["scalars", items]:
            return items
        case ["dict", pairs]:
            return {_build(key, buffers): _build(item, buffers) for key, item in pairs}
        case ["list" | "tuple" as kind, items]:
            built = [_build(item, buffers) for item in items]
            return built if kind == "list" else tuple(built)
    return description
