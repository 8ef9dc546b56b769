"""The network viewer: one offline page, drawn on a plain canvas."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.errors import InputError
from episodica.files import write_atomically
from episodica.leabra import NetworkSpec, Simulator
from episodica.report.page import render
from episodica.runs.results import framed

MAX_SHOWN_VALUES = 100_000_000  # of activity; the page takes up to a byte for each
MAX_WEIGHT_BYTES = 100_000_000


def check_room(values: int) -> None:
    if values > MAX_SHOWN_VALUES:
        raise InputError(f"the viewer shows at most {MAX_SHOWN_VALUES:,} activities. Choose fewer items or cycles.")


def _levels(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Return values from 0 to 1 as bytes: 0 for NaN, and 1 to 255 for the rest."""
    return np.fmax(np.clip(values, 0, 1) * 254 + 1.5, 0).astype(np.uint8)


def _packed(levels: NDArray[np.uint8]) -> str:
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)  # weights are noise, in which a search for repeats is wasted
    return base64.b64encode(packer.compress(levels.tobytes()) + packer.flush()).decode() if levels.any() else ""


class Viewer:
    """A page that is filled stage by stage, with the weights and then the trials of each."""

    def __init__(self, spec: NetworkSpec, title: str, note: str = "") -> None:
        self.spec, self.title, self.note = spec, title, note
        rows = [(p.name, p.sender, p.receiver, "−" if p.inhibitory else "+", p.rule.kind) for p in spec.projections]
        self.projections = pd.DataFrame(rows, columns=["name", "sender", "receiver", "sign", "rule"])
        self.trials: list[dict[str, Any]] = []
        self._latest: dict[str, NDArray[np.uint8]] = {}
        self._changes: dict[str, list[str | None]] = {p.name: [] for p in spec.projections}
        self._stages = self._values = 0

    def add(self, trials: Sequence[Mapping[str, Any]], network: Simulator | None, /, **about: str) -> None:
        """Add a stage's trials. Give the network unless its weights are those of the stage before."""
        self._values += sum(trial["activity"].size for trial in trials)
        check_room(self._values)
        self.trials += [
            {**t, **about, "stage": self._stages, "activity": _packed(_levels(t["activity"]))} for t in trials
        ]
        self._stages += 1
        # A stage's changes (modulo 256) take less room than its weights, and none where nothing has learned.
        for name, changes in self._changes.items():
            levels = _levels(network.weight_matrix(name)) if network else self._latest[name]
            changes.append(_packed(levels - self._latest.get(name, np.uint8(0))))
            self._latest[name] = levels
        self._make_room()

    def _make_room(self) -> None:
        """Let the largest projections lose their earlier stages, and if that is not enough, all of them."""
        while True:
            sizes = {name: sum(map(len, filter(None, changes))) for name, changes in self._changes.items()}
            if sum(sizes.values()) <= MAX_WEIGHT_BYTES:
                return
            name = max(sizes, key=sizes.__getitem__)
            if sum(map(bool, self._changes[name])) > 1:
                self._changes[name] = [*[None] * (self._stages - 1), _packed(self._latest[name])]
            else:
                del self._changes[name], self._latest[name]

    def files(self, record: Mapping[str, Any] | None = None) -> dict[str, str]:
        data = {
            "layers": [{"name": layer.name, "shape": layer.shape} for layer in self.spec.layers],
            "projections": [p | {"changes": self._changes.get(p["name"])} for p in self.projections.to_dict("records")],
            "trials": self.trials,
        }
        template = Path(__file__).with_name("viewer.html")
        return {"report.html": render(template, title=self.title, note=self.note, data=data)}

    def save(self, path: Path | str) -> None:
        write_atomically(path, self.files()["report.html"])

    def _repr_html_(self) -> str:
        return framed(self.files()["report.html"], scripts=True)


def view_network(network: Simulator, trials: Sequence[Mapping[str, Any]], title: str = "Network") -> Viewer:
    """Return the page for a network, with its present weights and trials from `record_trial`.

    Call its `save`, or let a notebook show it.
    """
    if not trials:
        raise InputError("the viewer needs at least one trial.")
    viewer = Viewer(network.spec, title)
    viewer.add(trials, network)
    return viewer
