"""The network viewer: one offline page, drawn on a plain canvas."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.files import write_atomically
from episodica.report.page import render


def _packed(values: NDArray[Any]) -> str:
    """Return values from 0 to 1 as compressed bytes: 0 for NaN, and 1 to 255 for the rest."""
    levels = np.nan_to_num(np.clip(values, 0, 1) * 254 + 1.5, copy=False).astype(np.uint8)
    return base64.b64encode(zlib.compress(levels.tobytes(), 1)).decode()


@dataclass(frozen=True)
class Viewer:
    """Layers' shapes by name, a table of projections, recorded trials, and weights as (senders, receivers)."""

    title: str
    layers: Mapping[str, tuple[int, ...]]
    projections: pd.DataFrame
    trials: Sequence[Mapping[str, Any]]
    weights: Mapping[str, NDArray[Any]]

    def files(self, record: Mapping[str, Any] | None = None) -> dict[str, str]:
        data = {
            "layers": [{"name": name, "shape": shape} for name, shape in self.layers.items()],
            "projections": [
                row | {"weights": _packed(self.weights[row["name"]]) if row["name"] in self.weights else None}
                for row in self.projections.to_dict("records")
            ],
            "trials": [{**t, "cycles": len(t["activity"]), "activity": _packed(t["activity"])} for t in self.trials],
        }
        return {"report.html": render(Path(__file__).with_name("viewer.html"), title=self.title, data=data)}

    def save(self, path: Path | str) -> None:
        write_atomically(path, self.files()["report.html"])
