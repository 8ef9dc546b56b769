"""A network's changing state in the kernel's layout, and the way between that and plain arrays."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episodica.errors import InputError, unknown_name
from episodica.leabra.encode import Parameters
from episodica.leabra.kernel import layout
from episodica.leabra.kernel.depression import Tiring
from episodica.leabra.kernel.layout import COLUMN, ROW, RULE, SLOTS, STRETCH, Floats, L, Records, U
from episodica.leabra.kernel.machine import execute
from episodica.leabra.masks import Mask
from episodica.leabra.network import LANES, NetworkSpec, whole_vectors
from episodica.leabra.parameters import Lesion
from episodica.leabra.programs import Program
from episodica.leabra.rules import MAX_STEPS
from episodica.leabra.trials import LAYER_VARIABLES, UNIT_VARIABLES
from episodica.leabra.weights import living_units

_NO_RECORDS = np.zeros((1, 0), np.float32)
_SPARSE_BELOW = 1 / 8  # of a row's span; a listed synapse costs about as much to send through as eight in a vector
# Rounding errors average out over a unit's inputs. With this many, 16-bit weights are about as exact as float32 sums.
_PACKED_FROM = 2000


def aligned(size: int) -> Floats:
    """Return zeros that start on a cache line. The system gives them memory only once they are touched."""
    values = np.zeros(size + LANES, np.float32)
    start = -values.ctypes.data // 4 % LANES
    return values[start : start + size]


class Memory:
    """The arrays of `kernel.layout.Network`. Every index in them is made here, from the connection masks alone."""

    def __init__(self, spec: NetworkSpec, parameters: Parameters, masks: Sequence[Mask]) -> None:
        self._layers, self._projections = parameters.layers, parameters.projections
        self.lesion_seed = 0
        self._names = spec.names
        self.tested: Counter[int] = Counter()  # by the digest of its patterns, how often a noisy test has been run
        self._lay_out_synapses(masks)
        self._allocate()
        self.units[[U.ext, U.targ]] = np.nan
        for number, layer in enumerate(spec.layers):
            rest, average, expected = layer.rest, layer.averages.init, layer.expected_activity
            values = {U.vm: rest.vm, U.act: rest.act, U.act_lrn: rest.act, U.ge: rest.ge, U.avg_l: layer.avg_l.init}
            for variable, value in (values | dict.fromkeys([U.avg_ss, U.avg_s, U.avg_m, U.act_avg], average)).items():
                self.units[variable, self.unit_numbers(number)] = value
            self.layer_state[number, [L.act_m_avg, L.act_p_avg]] = expected.init
            self.layer_state[number, L.act_p_avg_eff] = expected.init * (1 if expected.fixed else expected.adjust)

    def _lay_out_synapses(self, masks: Sequence[Mask]) -> None:
        self.wiring = np.zeros(len(masks), layout.WIRING)
        self.wiring["g_scale"] = 1
        rows, columns, receivers = list[Records](), list[Floats](), list[NDArray[np.intp]]()
        for number, (mask, wiring) in enumerate(zip(masks, self.wiring, strict=True)):
            padded = self._padded(number, mask, False)
            vectors = padded.view(np.uint64).reshape(len(padded), -1, 2)
            used = (vectors[..., 0] | vectors[..., 1]) != 0
            row = np.zeros(len(padded), ROW)
            row["first"] = used.argmax(axis=1) * LANES
            row["length"] = (padded.shape[1] - used[:, ::-1].argmax(axis=1) * LANES - row["first"]) * used.any(axis=1)
            connections, rule = padded.sum(axis=0, dtype=np.int32), self._projections[number]["rule"]
            wiring["mean_connections"] = connections.sum() / mask.shape[1]
            wiring["sparse"] = rule == RULE.Fixed and connections.sum() < _SPARSE_BELOW * row["length"].sum()
            wiring["packed"], row["step"] = wiring["mean_connections"] >= _PACKED_FROM and not wiring["sparse"], 1
            if wiring["sparse"]:
                senders, listed = np.divmod(np.flatnonzero(padded), padded.shape[1])
                row["first"], row["length"] = 0, np.bincount(senders, minlength=len(padded))
                receivers.append(listed)
            wiring["stamps"] = layout.DECAY_STAMPS if rule in (RULE.CHL, RULE.Custom) else 1
            wiring["first_row"], wiring["first_column"] = sum(map(len, rows)), sum(map(len, columns))
            column = np.ones((COLUMN.decay + wiring["stamps"], padded.shape[1]), np.float32)
            column[COLUMN.connections] = connections
            rows.append(row)
            columns.append(column.ravel())
        self._synapse_count = 0
        for number in np.argsort(~self.wiring["sparse"], kind="stable"):
            lengths = rows[number]["length"].astype(np.int64)
            start = self._synapse_count if self.wiring[number]["sparse"] else whole_vectors(self._synapse_count)
            self.wiring[number]["first_synapse"], rows[number]["start"] = start, start + lengths.cumsum() - lengths
            self._synapse_count = int(start + lengths.sum())
        self.rows = np.concatenate([np.zeros(0, ROW), *rows], dtype=ROW)
        self.columns = np.concatenate([np.zeros(0, np.float32), *columns])
        self._receivers = np.concatenate([np.zeros(0, int), *receivers]).astype(np.int32)
        self.counters = np.zeros(1 + len(self._layers), np.uint64)

    def _allocate(self) -> None:
        """Give this instance arrays of its own: copies of the small ones, and zeros for activity and synapses."""
        self.wiring, self.rows, self.counters = self.wiring.copy(), self.rows.copy(), self.counters.copy()
        self.columns, columns = aligned(self.columns.size), self.columns
        self.columns[:] = columns
        self.forget_cache()
        last = self._layers[-1]
        width = int(last["stop"]) | LANES  # an odd number of cache lines keeps the variables out of each other's way
        shapes = (len(U), width), (len(self._layers), len(L)), (int(last["first_pool"] + last["pools"]), 2)
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        self.state = aligned(whole_vectors(ends[-1]))
        parts = np.split(self.state, ends)
        self.units, self.layer_state, self.pool_state = (p.reshape(s) for p, s in zip(parts, shapes, strict=False))
        self.weights, self.moments, self.pending, cache = (aligned(self._synapse_count) for _ in range(4))
        room = MAX_STEPS * (RULE.Custom in self._projections["rule"]), STRETCH + LANES
        self._registers = aligned(room[0] * room[1]).reshape(room)
        self._living, self._lesions = aligned(width), dict[int, Lesion]()
        self._arrays = (
            *(self.units, self.layer_state, self.pool_state, self.wiring, self.rows, self.columns),
            *(self.weights, self.moments, self.pending, cache, self._receivers, self.counters),
            *(aligned(3 * width).reshape(3, width), np.zeros(len(self._layers), np.int64)),
            np.zeros((SLOTS, width // LANES), np.int64),
            *(aligned(SLOTS * width).reshape(SLOTS, width) for _ in range(2)),
            np.zeros(width + 8, layout.MESSAGE),
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_arrays": ()}  # what only `_arrays` holds is cache and scratch

    def __setstate__(self, original: dict[str, Any]) -> None:
        """Make every copy, pickled ones too, independent and whole: `units` must be a view of `state`."""
        vars(self).update(original)
        self._allocate()
        self.tested = self.tested.copy()
        self.state[:], self.weights[:] = original["state"], original["weights"]
        for number, momentum in enumerate(self._projections["momentum"]):
            synapses = self.synapses_of(number)
            if momentum:
                self.moments[synapses] = original["moments"][synapses]
            if self.rows_of(number)["pending"].any():
                self.pending[synapses] = original["pending"][synapses]

    def execute(
        self,
        parameters: Parameters,
        program: Program,
        patterns: Floats,
        records: Floats = _NO_RECORDS,
        saved: Floats | None = None,
        tiring: Tiring | None = None,
    ) -> None:
        saved = self.state if saved is None else saved
        diverged = execute(self.arrays(parameters), program, patterns, records, self.state, saved, tiring)
        if diverged >= 0:
            self.state[:] = saved
        self.check_sound(diverged)

    def arrays(self, parameters: Parameters) -> tuple[Any, ...]:
        """Return the fields of the kernel's `Network`."""
        if parameters.lesions != self._lesions:
            for layer, lesion in parameters.lesions.items():
                units = self.unit_numbers(layer)
                self._living[units] = living_units(self.lesion_seed, self._names[layer], len(units), lesion)
            self._lesions = parameters.lesions
        described = parameters.layers, parameters.projections, parameters.steps
        return (*described, self._registers, self._living, *self._arrays)

    def check_sound(self, diverged: int) -> None:
        if diverged >= 0:
            raise InputError(
                f"the layer {self._names[diverged]} has diverged: its activity or input grew without bound. "
                "Use smaller patterns, noise or scales for it."
            )
        if self._registers.size and self.wiring["faulty"].any():
            name = self._names[len(self._layers) + self.wiring["faulty"].argmax()]
            self.wiring["faulty"] = False
            raise InputError(
                f"the rule of {name} gave a change that is infinite or not a number, which was not applied. "
                "Look for a division by 0, or a logarithm or root of 0 or less: a silent unit's variables are 0."
            )

    def forget_cache(self) -> None:
        self.rows["cache"], self.wiring["cached"] = layout.NOT_CACHED, 0

    def _places(self, layer: int) -> NDArray[np.int64]:
        """Return where each of a layer's units lies within the padded layer."""
        record = self._layers[layer]
        return (np.arange(record["pools"])[:, None] * record["pool_stride"] + np.arange(record["pool_size"])).ravel()

    def unit_numbers(self, layer: int) -> NDArray[np.int64]:
        return self._layers[layer]["start"] + self._places(layer)

    def locate(self, layer: int, variable: str) -> tuple[Floats, Any]:
        """Return the array that holds a variable of a layer or of its units, and the index into it."""
        if variable in UNIT_VARIABLES:
            return self.units[getattr(U, variable)], self.unit_numbers(layer)
        if variable in LAYER_VARIABLES:
            return self.layer_state[layer], getattr(L, variable)
        raise unknown_name("variable", variable, UNIT_VARIABLES + LAYER_VARIABLES)

    def set_variable(self, layer: int, variable: str, value: ArrayLike) -> None:
        values, index = self.locate(layer, variable)
        values[index] = value
        if variable == "act":  # feedback inhibition reads the means
            pools = self.pools_of(layer)
            pools[:, L.act_mean] = values[index].reshape(len(pools), -1).mean(axis=1)
            self.layer_state[layer, L.act_mean] = values[index].mean()

    def pools_of(self, layer: int) -> Floats:
        return self.pool_state[self._layers[layer]["first_pool"] :][: self._layers[layer]["pools"]]

    def rows_of(self, number: int) -> Records:
        sender = self._layers[self._projections[number]["sender"]]
        return self.rows[self.wiring[number]["first_row"] :][: sender["stop"] - sender["start"]]

    def columns_of(self, number: int) -> Floats:
        receiver, wiring = self._layers[self._projections[number]["receiver"]], self.wiring[number]
        entries, width = COLUMN.decay + wiring["stamps"], receiver["stop"] - receiver["start"]
        return self.columns[wiring["first_column"] :][: entries * width].reshape(entries, width)

    def places_of(self, number: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return which of a projection's rows and columns belong to units."""
        return self._places(self._projections[number]["sender"]), self._places(self._projections[number]["receiver"])

    def synapses_of(self, number: int) -> slice:
        start = self.wiring[number]["first_synapse"]
        return slice(start, start + self.rows_of(number)["length"].sum(dtype=np.int64))

    def _blank(self, number: int, absent: Any, dtype: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return a padded (sender, receiver) matrix, and the view of it, by pools, that holds real synapses."""
        sender, receiver = (self._layers[self._projections[number][end]] for end in ("sender", "receiver"))
        shape = sender["pools"], sender["pool_stride"], receiver["pools"], receiver["pool_stride"]
        padded = np.full(shape, absent, dtype)
        return padded.reshape(shape[0] * shape[1], -1), padded[:, : sender["pool_size"], :, : receiver["pool_size"]]

    def _padded(self, number: int, matrix: NDArray[Any], absent: Any) -> NDArray[Any]:
        padded, real = self._blank(number, absent, matrix.dtype)
        real[:] = matrix.reshape(real.shape)
        return padded

    def _stored(self, number: int, padded: Floats) -> tuple[Floats, Any]:
        """Return a view of a padded matrix, and the index into it that gives the stored synapses in their order."""
        rows = self.rows_of(number)
        if self.wiring[number]["sparse"]:
            return padded, (np.repeat(np.arange(len(rows)), rows["length"]), self._receivers[self.synapses_of(number)])
        offsets = np.arange(0, padded.shape[1], LANES, dtype=np.int32) - rows["first"][:, None]
        return padded.reshape(len(rows), -1, LANES), (offsets >= 0) & (offsets < rows["length"][:, None])

    def read(self, number: int, values: Floats) -> Floats:
        """Return a projection's part of `weights`, `moments` or `pending` as a (sender, receiver) matrix."""
        padded, real = self._blank(number, np.nan, np.float32)
        view, index = self._stored(number, padded)
        view[index] = values[self.synapses_of(number)].reshape(-1, *view.shape[2:])
        return real.reshape(real.shape[0] * real.shape[1], -1)

    def write(self, number: int, values: Floats, matrix: Floats) -> None:
        view, index = self._stored(number, self._padded(number, matrix, np.nan))
        values[self.synapses_of(number)] = view[index].ravel()
