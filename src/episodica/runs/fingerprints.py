"""A digest of any value, the user's code included, that is the same for equal values in any process."""

import dataclasses
import dis
import hashlib
import os
import secrets
import sys
import sysconfig
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

PACKAGE = Path(__file__).parents[1]
_VERSIONED = ("episodica", "numpy", "pandas", "scipy", "numba", *sys.stdlib_module_names)  # in every task's key
_LOADS_CODE = {"eval", "exec", "globals", "__import__", "import_module", "exec_module", "run_path", "run_module"}
_PLAIN = (str, bytes, int, float, complex, type(None), np.generic, range)


def fingerprint(value: object, stand_ins: Mapping[int, str] | None = None, known: Container[Path] = ()) -> str:
    """Return the digest of `value`. If not all of it can be seen, that is "unknown-" and text that never recurs.

    The user's code counts as it is loaded, which is what this process runs, and as it is on disk, which is what a
    worker imports. `stand_ins` replace objects, by their id. A path counts with its file's stamp, unless it is `known`.
    """
    try:
        return _Digest(stand_ins or {}, known).of(value)
    except Exception:  # any object's own code may run here
        return f"unknown-{secrets.token_hex(16)}"


def stamp(path: Path | str) -> str:
    """Return what the file system changes whenever a file does."""
    status = Path(path).stat()
    return f"{status.st_size}:{status.st_ino}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_installed(module: ModuleType | None) -> bool:
    """Tell whether a module is Python's, Episodica's or a library's, and not the user's own."""
    if module is None or module.__name__ == "__main__":
        return False
    place = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return _is_installed_at(place) if place else module.__name__.partition(".")[0] in _VERSIONED


@cache
def _is_installed_at(place: str) -> bool:
    path, roots = Path(place), (PACKAGE, sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"))
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(path.is_relative_to(r) for r in roots)


class _Digest:
    def __init__(self, stand_ins: Mapping[int, str], known: Container[Path]) -> None:
        self._stand_ins, self._known = stand_ins, known
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}  # each is kept alive, so that no other takes its id

    def of(self, value: Any) -> str:
        self._feed(value)
        return self._hash.hexdigest()

    def _text(self, text: str) -> None:
        self._hash.update(f"{text},".encode(errors="backslashreplace"))

    def _feed(self, value: Any) -> None:
        kind = type(value)
        if id(value) in self._stand_ins:
            return self._text(self._stand_ins[id(value)])
        if kind in _PLAIN:
            return self._text(repr(value))
        parts = self._data(value) if is_installed(sys.modules.get(kind.__module__)) else None
        if parts is None:
            if id(value) in self._seen:
                return self._text(f"seen {self._seen[id(value)][0]}")
            self._seen[id(value)] = len(self._seen), value
            parts = _object(value)
        self._text(f"{kind.__qualname__}(")
        for part in parts:
            self._feed(part)
        return self._text(")")

    def _data(self, value: Any) -> Iterable[Any] | None:
        if isinstance(value, _PLAIN):
            return [repr(value)]
        if isinstance(value, PurePath):
            return [str(value), value not in self._known and os.path.isfile(value) and stamp(str(value))]  # noqa: PTH113
        if type(value) is np.ndarray:
            if value.dtype != object:
                return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
            return [repr(value.tolist()) if pd.api.types.infer_dtype(value.ravel()) == "string" else value.tolist()]
        if isinstance(value, pd.DataFrame):
            return [value.index, *((name, *_column(column)) for name, column in value.items())]
        if isinstance(value, pd.Series | pd.Index):
            return [*_column(value), value.name, getattr(value, "index", None)]
        if isinstance(value, list | tuple | BaseModel):
            return value
        if isinstance(value, Mapping):
            return [*value.items(), getattr(value, "default_factory", None)]
        if isinstance(value, set | frozenset):
            return sorted(_Digest(self._stand_ins, self._known).of(item) for item in value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return [getattr(value, field.name) for field in dataclasses.fields(value)]
        return None


def _column(values: "pd.Series[Any] | pd.Index[Any]") -> list[Any]:
    kind = values.dtype
    if isinstance(kind, np.dtype):
        return [str(kind), values.to_numpy()]
    codes, distinct = pd.factorize(values)  # far quicker than a digest of each cell
    categories = [kind.categories, kind.ordered] if isinstance(kind, pd.CategoricalDtype) else None
    return [str(kind), categories, codes, distinct.to_numpy(object)]


def _object(value: Any) -> Iterable[Any]:
    """Return what a module, a function, a class or any other object consists of."""
    if isinstance(value, ModuleType):
        return [value.__name__, _on_disk(value), None if is_installed(value) else _members(value)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
    if isinstance(value, FunctionType | type):
        home = sys.modules.get(value.__module__)
        if is_installed(home) and id(vars(home).get(value.__qualname__)) == id(value):
            return [value.__module__, value.__qualname__, _on_disk(home)]
        if isinstance(value, FunctionType):
            return _function(value)
        fields = value.model_fields if issubclass(value, BaseModel) else {}
        defaults = {name: (field.default, field.default_factory) for name, field in fields.items()}
        return [value.__qualname__, value.__bases__, _members(value), defaults, _on_disk(home)]
    if isinstance(value, cached_property):
        return [value.func]
    if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):  # it has a random id
        return [value.py_func, value.targetoptions]
    import cloudpickle

    # This is pickle's way to take an object apart. Nothing is ever put together again.
    reduce = cloudpickle.Pickler.dispatch_table.get(type(value))
    parts = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(parts, str):  # known by its name alone, as a cached function is
        home = sys.modules.get(getattr(value, "__module__", None) or "")
        return [parts, _on_disk(home), None if is_installed(home) else getattr(value, "__dict__", None)]
    return [type(value), *parts[:3], *(list(items or ()) for items in parts[3:5])]


def _members(owner: ModuleType | type) -> dict[str, Any]:
    """Return what was defined in a module or class, without Python's own records."""
    return {
        name: member
        for name, member in vars(owner).items()
        if (not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType | classmethod | staticmethod))
    }


def _function(function: FunctionType) -> list[Any]:
    space = function.__globals__
    home = sys.modules.get(space.get("__name__", ""))
    given = [cell.cell_contents for cell in function.__closure__ or ()]
    given += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    if not is_installed(home):
        for code in _nested(function.__code__):
            loaded = [step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
            if _LOADS_CODE & {*loaded, *(set(code.co_names) - {"eval"})}:  # a table's or a model's `eval` is harmless
                raise LookupError("which code this runs is not known until it does")
            given += [space[name] for name in loaded if name in space]
            given += [*_imports(code, space), *(text for text in code.co_consts if isinstance(text, str))]
    files = [Path(text) for text in given if isinstance(text, str) and os.path.isfile(text)]  # noqa: PTH113
    return [function.__code__, given, files, vars(function), _on_disk(home)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _imports(code: CodeType, space: Mapping[str, Any]) -> Iterator[ModuleType | str]:
    """Yield the user's modules that `code` imports, and the stamps of the libraries, which are not loaded for this."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(ImportError):
                name = resolve_name("." * level.argval + step.argval, space.get("__package__"))
                top = name.partition(".")[0]
                spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
                if spec and spec.origin and (not spec.has_location or _is_installed_at(spec.origin)):
                    yield stamp(spec.origin) if spec.has_location and top not in _VERSIONED else name
                    continue
                __import__(name, fromlist=names.argval or ())
                for each in (top, name, *(f"{name}.{member}" for member in names.argval or ())):
                    yield sys.modules.get(each, each)


def _on_disk(module: ModuleType | None) -> list[str]:
    """Return the state of a library's files, or the source of a user's module and of those that it imports."""
    if module is not None and is_installed(module):
        top = module.__name__.partition(".")[0]
        files = [getattr(each, "__file__", None) for each in (module, sys.modules.get(top)) if top not in _VERSIONED]
        return [stamp(file) for file in files if file]
    found, modules = [], [module]
    for each in modules:
        if each and each.__name__ != "__main__" and (file := getattr(each, "__file__", None)):
            source = Path(file).read_bytes()
            found.append(hashlib.sha256(source).hexdigest())
            for other in _imports(_code_of(source), vars(each)) if file.endswith(".py") else ():
                if isinstance(other, str):
                    found.append(other)
                elif other not in modules:
                    modules.append(other)
    return found


@lru_cache(maxsize=64)
def _code_of(source: bytes) -> CodeType:
    return compile(source, "<user's module>", "exec", dont_inherit=True)
