"""The saved network: one NumPy archive with a JSON header. It holds values only, never indices and never pickles.

Format 1 has these arrays:

header                    `format`, `format_version`, `network`, the order of the variables, and `lesion_seed`
counters                  updates since the last weight balance; each layer's random stream
tested                    if any test had noise: the digest of each one's patterns, and how often it has run
units/i, layer/i, pools/i the variables of layer i
mask/i                    the synapses of projection i, senders by receivers, as packed bits
weights/i                 one value a synapse; also moments/i and pending/i where they are in use
columns/i                 by receiver: balance factors, connections, and the decay since each stamp
norm/i, stamp/i, is_pending/i    by sender
scale/i                   conductance scale, present stamp, and whether the weights are linear
"""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episodica.errors import InputError, require_format
from episodica.leabra import encode, synapses
from episodica.leabra.kernel.layout import U
from episodica.leabra.memory import Memory
from episodica.leabra.network import NetworkSpec
from episodica.leabra.trials import LAYER_VARIABLES, UNIT_VARIABLES

FORMAT, FORMAT_VERSION = "episodica-network", 1
_MAX_HEADER_BYTES = 50_000_000
_MAX_TESTED_BYTES = 500_000_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError, RuntimeError, MemoryError)


def to_bytes(spec: NetworkSpec, memory: Memory) -> bytes:
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "network": spec.model_dump(mode="json")}
    header |= {"unit_variables": UNIT_VARIABLES, "layer_variables": LAYER_VARIABLES, "lesion_seed": memory.lesion_seed}
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "counters": memory.counters,
    }
    if memory.tested:
        arrays["tested"] = np.array(list(memory.tested.items()), np.uint64)
    for i in range(len(spec.layers)):
        arrays[f"units/{i}"] = memory.units[:, memory.unit_numbers(i)]
        arrays[f"layer/{i}"], arrays[f"pools/{i}"] = memory.layer_state[i], memory.pools_of(i)
    for i, momentum in enumerate(encode.parameters(spec).projections["momentum"]):
        weights, (senders, receivers) = memory.read(i, memory.weights), memory.places_of(i)
        mask, rows, wiring = ~np.isnan(weights), memory.rows_of(i)[senders], memory.wiring[i]
        arrays[f"mask/{i}"], arrays[f"weights/{i}"] = np.packbits(mask), weights[mask]
        if momentum:
            arrays[f"moments/{i}"] = memory.read(i, memory.moments)[mask]
        if rows["pending"].any():
            arrays[f"pending/{i}"] = synapses.read_variable(memory, i, "pending")[mask]
        arrays |= {f"norm/{i}": rows["norm"], f"stamp/{i}": rows["stamp"], f"is_pending/{i}": rows["pending"]}
        arrays[f"columns/{i}"] = memory.columns_of(i)[:, receivers]
        arrays[f"scale/{i}"] = np.array([wiring["g_scale"], wiring["stamp"], wiring["linear"]], np.float32)
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return archive.getvalue()


def load(path: Path) -> tuple[NetworkSpec, Memory]:
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}.") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is not a network saved by Episodica, or is damaged ({error}).") from None


def _array(archive: zipfile.ZipFile, name: str, max_bytes: int) -> NDArray[Any]:
    if archive.getinfo(f"{name}.npy").file_size > max_bytes + 1024:
        raise ValueError(f"{name} is too large")
    with archive.open(f"{name}.npy") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _read(archive: zipfile.ZipFile) -> tuple[NetworkSpec, Memory]:
    def array(
        name: str, shape: tuple[int, ...], dtype: Any = np.float32, low: float = -1e30, high: float = 1e30
    ) -> Any:
        values = _array(archive, name, 8 * int(np.prod(shape)))
        if values.shape != shape or values.dtype != dtype:
            raise ValueError(f"{name} has the wrong shape or type")
        checked = values[np.isin(variables, [U.ext, U.targ], invert=True)] if name.startswith("units") else values
        if checked.size and not (low <= float(checked.min()) and float(checked.max()) <= high):
            raise ValueError(f"{name} has values out of range")
        return values

    header = json.loads(_array(archive, "header", _MAX_HEADER_BYTES).tobytes())
    if header["format"] != FORMAT:
        raise ValueError("its header names another format")
    require_format("the network", header["format_version"], FORMAT_VERSION)
    spec = NetworkSpec.model_validate(header["network"])
    # Variables go by name, so one that the file lacks keeps its starting value.
    variables = [UNIT_VARIABLES.index(name) for name in header["unit_variables"]]
    of_layers = [LAYER_VARIABLES.index(name) for name in header["layer_variables"]]
    masks = []
    for i, projection in enumerate(spec.projections):
        senders, receivers = spec.layer(projection.sender).size, spec.layer(projection.receiver).size
        bits = array(f"mask/{i}", (-(-senders * receivers // 8),), np.uint8)
        masks.append(np.unpackbits(bits, count=senders * receivers).view(bool).reshape(senders, receivers))
    memory = Memory(spec, encode.parameters(spec), masks)
    memory.counters[:] = array("counters", memory.counters.shape, np.uint64)
    memory.lesion_seed = abs(int(header.get("lesion_seed", memory.counters[1])))
    if "tested.npy" in archive.namelist():
        memory.tested.update(dict(_array(archive, "tested", _MAX_TESTED_BYTES).astype(np.uint64).tolist()))
    for i, layer in enumerate(spec.layers):
        memory.units[np.ix_(np.array(variables, int), memory.unit_numbers(i))] = array(
            f"units/{i}", (len(variables), layer.size)
        )
        memory.layer_state[i, of_layers] = array(f"layer/{i}", (len(of_layers),))
        memory.pools_of(i)[:] = array(f"pools/{i}", memory.pools_of(i).shape)
    for i, mask in enumerate(masks):
        count = (int(np.count_nonzero(mask)),)
        for name, limits in {"weights": (0, 1), "moments": (), "pending": ()}.items():
            if name == "weights" or f"{name}/{i}.npy" in archive.namelist():
                matrix = np.full(mask.shape, np.nan, np.float32)
                matrix[mask] = array(f"{name}/{i}", count, np.float32, *limits)
                memory.write(i, getattr(memory, name), matrix)
        (sending, receiving), rows, columns = memory.places_of(i), memory.rows_of(i), memory.columns_of(i)
        scale, stamp, linear = array(f"scale/{i}", (3,), low=0)
        if stamp >= memory.wiring[i]["stamps"] or (linear and memory.wiring[i]["sparse"]):
            raise ValueError(f"scale/{i} has values out of range")
        memory.wiring["g_scale"][i], memory.wiring["stamp"][i], memory.wiring["linear"][i] = scale, stamp, linear
        rows["stamp"][sending] = array(f"stamp/{i}", sending.shape, np.int16, 0, int(stamp))
        rows["norm"][sending] = array(f"norm/{i}", sending.shape, low=0)
        rows["pending"][sending] = array(f"is_pending/{i}", sending.shape, np.bool_)
        columns[:, receiving] = array(f"columns/{i}", (len(columns), len(receiving)), low=0)
    return spec, memory
