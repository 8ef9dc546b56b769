"""Arrays that go with a table of the results, row for row. They are stored as a NumPy archive, without pickle."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from episodica.errors import InputError


class RowArrays(NamedTuple):
    """Named arrays whose first axis is a table's rows."""

    values: Mapping[str, NDArray[Any]]
    axes: Mapping[str, Mapping[str, list[Any]]] | None = None
    """The further axes, each with its labels by name, as in ``{"response": {"cycle": [20, 100]}, "unit": {}}``."""

    def described(self) -> dict[str, Any]:
        return {"names": list(self.values), "axes": self.axes}

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:  # `savez` would take a layer named "file" for its own argument
            for name, values in self.values.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, values, allow_pickle=False)
        return content.getvalue()


def read_array(path: Path, name: str, rows: int) -> NDArray[Any]:
    """Return one array of an archive whose table has that many rows."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as member:
            values = np.lib.format.read_array(member, allow_pickle=False)
    except (OSError, zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, MemoryError) as error:
        raise InputError(f"cannot read {name} from {path} ({error}). Run the study again.") from None
    if values.shape[:1] != (rows,):
        raise InputError(f"{path} does not have the {rows:,} rows of its table. Run the study again.")
    return values
