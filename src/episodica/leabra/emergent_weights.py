"""Emergent's weights files (.wts and .wts.gz): JSON, by receiving unit, with weights to four digits.

Such a file is no checkpoint. It lacks running averages, momentum, normalisation and weight balance.
"""

import gzip
import json
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from episodica.errors import InputError, unknown_name
from episodica.files import decode_text, write_atomically
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.network import NetworkSpec, Projection
from episodica.leabra.simulator import Simulator

MAX_BYTES = 1_000_000_000  # unpacked; TEACH at full size takes 300 MB in each form
_AVERAGES = {"ActMAvg": "act_m_avg", "ActPAvg": "act_p_avg"}
_KEYS = {"v1": ["Prjns"], "v2": ["Paths"], "both": ["Prjns", "Paths"]}
_Share = Annotated[float, Field(ge=0, le=1)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class _Receiver(_Part):
    Ri: Annotated[int, Field(ge=0)]
    N: int | None = None
    Si: list[Annotated[int, Field(ge=0)]] | None = None
    Wt: list[_Share] | None = None


class _Projection(_Part):
    From: str
    MetaData: dict[str, Any] | None = None
    Rs: list[_Receiver] | None = None


class _Averages(_Part):
    ActMAvg: _Share | None = None
    ActPAvg: _Share | None = None


class _Layer(_Part):
    Layer: str
    MetaData: _Averages | None = None
    Prjns: list[_Projection] | None = None
    Paths: list[_Projection] | None = None


class _File(_Part):
    Network: str = ""
    MetaData: dict[str, Any] | None = None
    Layers: list[_Layer]


def four_digits(values: ArrayLike) -> NDArray[np.float64]:
    """Round to four significant digits, as the files do."""
    exact = np.asarray(values, np.float64)
    scale = 10 ** (3 - np.floor(np.log10(np.where(exact > 0, exact, 1))))
    return np.round(exact * scale) / scale


def _in_use(spec: NetworkSpec) -> list[Projection]:
    return [p for p in spec.projections if not (p.off or spec.layer(p.sender).off or spec.layer(p.receiver).off)]


def write_weights(
    simulator: Simulator, path: str | Path, name: str = "Episodica", form: Literal["both", "v1", "v2"] = "both"
) -> None:
    """Write the layers and projections that are on. A name that ends in .gz gives a compressed file.

    Emergent v1 looks for projections under `Prjns`, and v2 under `Paths`. Each passes over the other's key, and would
    keep its random weights, so by default the file has both.
    """
    if form not in _KEYS:
        raise unknown_name("form", form, _KEYS)
    spec, layers = simulator.spec, []
    for layer in (layer.name for layer in spec.layers if not layer.off):
        projections = []
        for projection in (p for p in _in_use(spec) if p.receiver == layer):
            receivers = []
            for unit, weights in enumerate(four_digits(simulator.weight_matrix(projection.name)).T):
                senders = np.flatnonzero(~np.isnan(weights))
                receivers.append(
                    {"Ri": unit, "N": senders.size, "Si": senders.tolist(), "Wt": weights[senders].tolist()}
                )
            scale = {"GScale": str(simulator.projection_state(projection.name, "g_scale"))}
            projections.append({"From": projection.sender, "MetaData": scale, "Rs": receivers})
        averages = {theirs: str(simulator.state(layer, ours)) for theirs, ours in _AVERAGES.items()}
        layers.append({"Layer": layer, "MetaData": averages} | dict.fromkeys(_KEYS[form], projections or None))
    content = json.dumps({"Network": name, "Layers": layers}, separators=(",", ":")).encode()
    write_atomically(path, gzip.compress(content, 1, mtime=0) if str(path).lower().endswith(".gz") else content)


def _parse(path: Path) -> _File:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1) if path.stat().st_size <= MAX_BYTES else None
        if raw is None or len(raw) > MAX_BYTES:
            raise InputError(f"{path} holds more than the limit of {MAX_BYTES / 1e6:,.0f} MB.")
        return _File.model_validate_json(decode_text(raw))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"]).lstrip(".")
        raise InputError(f"{path} is not an Emergent weights file: {place} {first['msg']}.") from None


def _matrix(spec: NetworkSpec, projection: Projection, entry: _Projection) -> Floats:
    matrix = np.full((spec.layer(projection.sender).size, spec.layer(projection.receiver).size), np.nan, np.float32)
    for receiver in entry.Rs or ():
        senders, weights = receiver.Si or [], receiver.Wt or []
        if len(senders) != len(weights) or receiver.N not in (None, len(senders)):
            raise InputError(f"{projection.name}, receiver {receiver.Ri}: N, Si and Wt differ in length.")
        if receiver.Ri >= matrix.shape[1] or max(senders, default=0) >= matrix.shape[0]:
            raise InputError(
                f"{projection.name} has {matrix.shape[0]} senders and {matrix.shape[1]} receivers, but the file joins "
                f"sender {max(senders, default=0)} to receiver {receiver.Ri}. Give the layers the file's sizes."
            )
        matrix[senders, receiver.Ri] = weights
    return matrix


def _matched(spec: NetworkSpec, layer: _Layer) -> Iterator[tuple[Projection, _Projection]]:
    """Yield each of a layer's projections in the file, with the network's."""
    if layer.Prjns and layer.Paths and layer.Prjns != layer.Paths:
        raise InputError(f"{layer.Layer} has both Prjns and Paths, and they differ. Keep one of them.")
    entries, receiver = layer.Prjns or layer.Paths or [], spec.layer(layer.Layer).name
    free = [projection for projection in spec.projections if projection.receiver == receiver]
    if len(entries) < len(free):  # a file leaves out what is off
        free.sort(key=lambda projection: projection.off)
    for entry in entries:
        projection = next((p for p in free if p.sender == entry.From), None)
        if projection is None:
            raise InputError(f"the network lacks the file's projection from {entry.From} to {layer.Layer}.")
        free.remove(projection)
        yield projection, entry


def read_weights(spec: NetworkSpec, path: str | Path, seed: int = 0) -> Simulator:
    """Return a simulator of `spec` with the connections, weights and expected activities in a v1 or v2 file.

    Projections are matched by their sender, in order. Those that the file lacks are drawn from `seed`. A warning names
    them, the layers that have more units than the file, and the fields that were passed over.
    """
    file, weights = _parse(Path(path).expanduser()), {}
    unsupported, larger = set[str](), set[str]()
    try:
        for layer in file.Layers:
            for projection, entry in _matched(spec, layer):
                weights[projection.name] = _matrix(spec, projection, entry)
                unsupported.update(*(part.model_extra or () for part in (entry, *(entry.Rs or ()))))
                if len(entry.Rs or ()) < spec.layer(layer.Layer).size:
                    larger.add(layer.Layer)
            unsupported.update(*(part.model_extra or () for part in (file, layer, layer.MetaData) if part))
        if all(np.isnan(matrix).all() for matrix in weights.values()):
            raise InputError("the file sets no weight. Its layers need projections under Prjns or Paths.")
        simulator = Simulator(spec, seed, weights)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    notes = {
        "not supported, and passed over": unsupported,
        "not in the file, and so given random weights": {p.name for p in _in_use(spec)} - weights.keys(),
        "larger than in the file, so that some units receive nothing": larger,
    }
    if said := [f"{note}: {', '.join(sorted(names))}" for note, names in notes.items() if names]:
        warnings.warn(f"{path}: {'; '.join(said)}.", stacklevel=2)
    for layer in file.Layers:
        for theirs, ours in _AVERAGES.items():
            if (value := getattr(layer.MetaData, theirs, None)) is not None:
                simulator.set_state(layer.Layer, ours, value)
        expected = spec.layer(layer.Layer).expected_activity
        if not expected.fixed:
            simulator.set_state(
                layer.Layer, "act_p_avg_eff", expected.adjust * simulator.state(layer.Layer, "act_p_avg")
            )
    return simulator
