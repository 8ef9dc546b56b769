"""The named arrays of a MATLAB or HDF5 file."""

import io
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from episodica.errors import InputError
from episodica.files import read_bytes
from episodica.tables.sheets import MAX_BYTES, MAX_CELLS

_MOST_SECONDS = 120


class Arrays(NamedTuple):
    """Arrays of floats or of text, by their dotted names, such as ``data.recalls``."""

    by_name: dict[str, NDArray[Any]]
    from_matlab: bool
    """If so, rows and columns are as MATLAB shows them. Other programs may have stored them either way round."""


def read_arrays(path: Any) -> Arrays:
    """Return the numbers and text of at most two dimensions. Anything else in the file is passed over."""
    raw = read_bytes(path, MAX_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):
            found = dict(_matlab(raw) if raw.startswith(b"MATLAB 5.0") else _hdf5(str(path), raw))
    except InputError:
        raise
    except Exception as error:  # neither library has one error class for damaged files
        raise InputError(f"{path} is damaged ({str(error)[:120]}). Copy or save it again.") from None
    return Arrays({name: array for name, array in found.items() if array is not None}, raw.startswith(b"MATLAB"))


def _plain(array: NDArray[Any]) -> NDArray[Any] | None:
    if array.ndim > 2 or not array.size:
        return None
    if array.dtype.kind in "biuf":
        return array.astype(float)
    if array.dtype.kind not in "OSU":
        return None
    return np.array([_text(cell) for cell in array.flat], object).reshape(array.shape)


def _text(cell: Any) -> str:
    if isinstance(cell, np.ndarray):
        cell = cell.item() if cell.size == 1 else ""
    if isinstance(cell, int | float):
        return "" if np.isnan(cell) else f"{cell:.15g}"
    return (cell.decode(errors="replace") if isinstance(cell, bytes) else cell if isinstance(cell, str) else "").strip()


def _matlab(raw: bytes) -> Iterator[tuple[str, NDArray[Any] | None]]:
    from loky import BrokenProcessPool, get_reusable_executor
    from scipy.io import loadmat

    # Some damaged files crash SciPy's reader, or keep it busy, so it has a process of its own.
    reader = get_reusable_executor(1)
    try:
        left = list(reader.submit(loadmat, io.BytesIO(raw)).result(_MOST_SECONDS).items())
    except (BrokenProcessPool, TimeoutError):
        reader.shutdown(kill_workers=True)
        raise ValueError("its arrays cannot be unpacked") from None
    while left:
        name, value = left.pop(0)
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
            left += [(f"{name}.{field}", value[field].item()) for field in value.dtype.names]
        elif isinstance(value, np.ndarray):
            yield name, _plain(value)


def _hdf5(source: str, raw: bytes) -> Iterator[tuple[str, NDArray[Any] | None]]:
    import h5py

    def characters(codes: Any) -> str:
        return "".join(map(chr, codes[()].ravel()))

    def cell(entry: Any) -> Any:
        if not stored_here(entry) or "MATLAB_empty" in entry.attrs or entry.size > 1000:
            return ""
        return characters(entry) if entry.attrs.get("MATLAB_class") == b"char" else entry[()]

    def stored_here(entry: Any) -> bool:  # a data set can point at other files, which are not the user's input
        return isinstance(entry, h5py.Dataset) and not entry.external and not entry.is_virtual and entry.size

    with h5py.File(io.BytesIO(raw)) as file:
        names: list[str] = []
        file.visit(names.append)
        entries = {name: file[name] for name in names if not name.startswith("#")}
        entries = {name: entry for name, entry in entries.items() if stored_here(entry) and entry.ndim <= 2}
        if sum(max(entry.size, entry.nbytes // 8) for entry in entries.values()) > MAX_CELLS:
            raise InputError(f"{source} has over {MAX_CELLS:,} cells, which is the limit. Split it or drop some.")
        for name, entry in entries.items():
            kind, array = entry.attrs.get("MATLAB_class"), np.asarray(entry[()])
            if "MATLAB_empty" in entry.attrs:
                continue
            if kind == b"cell":
                array = np.array([_text(cell(file[link])) for link in array.flat], object).reshape(array.shape)
            elif kind == b"char":
                array = np.array(["".join(map(chr, row)) for row in array.T], object)
            yield name.replace("/", "."), _plain(array.T if raw.startswith(b"MATLAB") else array)
