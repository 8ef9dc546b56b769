"""Running a free-running block, what comes of it, and finding its stability thresholds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episodica.errors import InputError
from episodica.leabra import encode, synapses
from episodica.leabra.blocks import check_recorded, tiring_synapses
from episodica.leabra.checks import check_free_run, check_stable
from episodica.leabra.kernel import free_running as kernel
from episodica.leabra.kernel.depression import depressed
from episodica.leabra.kernel.free_running import IDLE, MINUS, PLUS, Doubles, Integers
from episodica.leabra.kernel.layout import OP, Floats
from episodica.leabra.memory import Memory, aligned
from episodica.leabra.network import NetworkSpec
from episodica.leabra.patterns import side_by_side
from episodica.leabra.programs import inhibition_gains, program
from episodica.leabra.trials import FreeRun, Probe
from episodica.leabra.weights import living_units

_SYNAPSES_A_CALL = 20_000_000_000  # Ctrl-C is noticed between compiled calls, so keep each to a few seconds
_NO_PATTERNS = np.zeros((1, 0), np.float32)


class Event(NamedTuple):
    """One learning event. Cycles count from 0 in each block."""

    cycle: int
    first_plus_cycle: int
    plus_cycles: int
    minus_cycles: int


@dataclass(frozen=True, repr=False)
class Activity:
    """What a network did in a free-running block."""

    events: list[Event]
    abandoned: list[int]  # the first cycle of each plus phase that ended with no minus phase
    first_plus: dict[str, Floats]  # by watched layer, (event, unit): activity at the first plus cycle
    plus_mean: dict[str, Floats]  # and its mean over the plus phase
    stability: Doubles  # by cycle
    layer_stability: dict[str, Doubles]  # before `min_layer_activity` is applied
    phase: NDArray[np.int8]  # by cycle: 0 idle, 1 plus, 2 minus
    recorded: dict[str, Floats]  # by "layer/variable", (cycle of the stretch, unit)

    def __repr__(self) -> str:
        return f"<{len(self.events)} learning events and {len(self.abandoned)} abandoned in {self.phase.size} cycles>"


class Running:
    """A block under way. Leaving its `with` puts all but the weights back as they were."""

    def __init__(
        self,
        spec: NetworkSpec,
        memory: Memory,
        block: FreeRun,
        probes: Sequence[Probe] = (),
        watch: Sequence[str] = (),
        cue: Mapping[str, ArrayLike] | None = None,
        start: Mapping[str, ArrayLike] | None = None,
        stretch: slice = slice(None),
    ) -> None:
        check_stable(spec)
        check_free_run(spec, block)
        kind = block.as_trial(spec)
        self._spec, self._memory, self._parameters = spec, memory, encode.parameters(spec, kind)
        layers, projections = self._parameters.layers, self._parameters.projections
        layers["averaged"] = any(probe.variable.startswith(("avg_", "act_lrn")) for probe in probes)
        self._on = [layer.name for layer, on in zip(spec.layers, layers["on"], strict=True) if on]
        judged = self._on if block.stability_layers is None else block.stability_layers
        for name in (*judged, *watch, *(cue or {})):
            if spec.layer(name).name not in self._on:
                raise InputError(f'{name} is off in "{block.name}", so it cannot be cued, watched or count as stable.')
        if any(probe.cycles for probe in probes):
            raise InputError("in a free-running block, choose the cycles to record with `stretch`.")
        if not judged:
            raise InputError(f'"{block.name}" has no layer by which to measure stability.')
        self._start = {
            name: side_by_side(spec, {name: np.asarray(one)[None]})[0] for name, one in (start or {}).items()
        }
        self._watched = {name: self._places(name, "act") for name in watch}
        self._probed = {p.name: self._places(p.layer, p.variable) for p in probes if p.variable != "g_scale"}
        self._scales = {p.name: spec.projection_number(p.layer) for p in probes if p.variable == "g_scale"}
        probed, watched, shown = _joined(self._probed), _joined(self._watched), range(block.cycles)[stretch]
        check_recorded(len(shown) * probed.size)
        slots = np.full(block.cycles, -1)
        slots[shown] = range(len(shown))
        cues = side_by_side(spec, {name: _in_turn(spec, name, patterns) for name, patterns in (cue or {}).items()})
        if not 1 <= len(cues) <= block.cycles:
            raise InputError(f"{len(cues)} cues cannot take turns in {block.cycles} cycles.")
        self._tiring = tiring_synapses(spec, memory, block.depression)
        self._gate = kernel.Gate(float(block.plus_threshold), block.lower_threshold, block.stable_cycles)
        self._block = kernel.Block(
            gains=inhibition_gains(spec, block.inhibition, block.cycles),
            rates=np.array([block.rate_of(projection) for projection in spec.projections], np.float32),
            shares=np.array([(layer.name in judged) / len(set(judged)) for layer in spec.layers]),
            min_layer_activity=float(block.min_layer_activity),
            cues=np.float32(block.cue_gain) * np.nan_to_num(cues),
            cued=_joined({name: self._places(name, "ge_inc") for name in cue or {}}),
            probed=probed,
            watched=watched,
            slots=slots,
            progress=np.zeros(1, kernel.PROGRESS),
            deviations=np.zeros(memory.units.shape[1]),
            plus_sums=aligned(memory.weights.size),
            minus_sums=aligned(memory.weights.size),
            replay=np.zeros((2, watched.size), np.float32),
            correlations=np.zeros((block.cycles, len(layers))),
            stability=np.zeros(block.cycles),
            phase=np.zeros(block.cycles, np.int8),
            records=np.zeros((len(shown), probed.size), np.float32),
        )
        self._cycle, self._replays = 0, list[Floats]()
        synapses.make_linear(spec, memory, projections["learns"])

    def _places(self, layer: str, variable: str) -> Integers:
        """Return where a variable lies in the flat state."""
        values, index = self._memory.locate(self._spec.layer_number(layer), variable)
        return np.asarray(index) + (values.ctypes.data - self._memory.state.ctypes.data) // values.itemsize

    def __enter__(self) -> Self:
        memory, parameters = self._memory, self._parameters
        self._waking = memory.state.copy(), memory.wiring["g_scale"].copy()
        rng = np.random.default_rng(memory.counters[1:])
        memory.counters[1:] = rng.integers(2**63, size=len(parameters.layers))
        parameters.layers["decay"] = 1
        steps = (OP.clear_patterns,), (OP.start_trial, False), (OP.rescale,)
        memory.execute(parameters, program(*steps), _NO_PATTERNS)
        for number, layer in enumerate(self._spec.layers):
            drawn = np.maximum(rng.random(layer.size) - 0.5, 0)
            if number in parameters.lesions:
                drawn *= living_units(memory.lesion_seed, layer.name, layer.size, layer.lesion)
            if layer.name in self._on:
                memory.state[self._places(layer.name, "act")] = np.nan_to_num(self._start.get(layer.name, drawn))
                memory.state[self._places(layer.name, "ge")] = 0
        self._call(0)
        learners = np.flatnonzero(parameters.projections["learns"])
        if any(memory.rows_of(int(number))["pending"].any() for number in learners):  # each by its own rule's bounds
            memory.execute(parameters, program((OP.learn, False, True, self._spec.balance_interval)), _NO_PATTERNS)
            self._block.progress["changes_due"] = True
        return self

    def __exit__(self, *error: object) -> None:
        self._memory.state[:], self._memory.wiring["g_scale"] = self._waking
        self._memory.forget_cache()

    def _call(self, stop: int) -> None:
        memory, block = self._memory, self._block
        most = (stop - self._cycle) // (self._gate.stable_cycles + 2) + 1
        replays = np.empty((most, *block.replay.shape), np.float32)
        given = memory.arrays(self._parameters), self._tiring, block, self._gate, memory.state
        memory.check_sound(kernel.run_free(*given, self._cycle, stop, replays))
        self._replays.append(replays[: block.progress["events"][0]].copy())
        self._cycle = stop

    def advance(self, cycles: int) -> None:
        """Run some more of the block's cycles."""
        stop = min(self._cycle + cycles, self._block.phase.size)
        step = max(1, _SYNAPSES_A_CALL // (self._memory.weights.size + 100 * self._memory.units.shape[1]))
        while self._cycle < stop:
            self._call(min(self._cycle + step, stop))

    def calcium(self, projection: str) -> Floats:
        """Return the calcium of a projection's synapses, (senders, receivers), as the last cycle used it."""
        sender = self._spec.layer_number(self._spec.projection(projection).sender)
        stored = self._memory.read(self._spec.projection_number(projection), self._tiring.calcium)
        return stored * self._tiring.owed[self._memory.unit_numbers(sender), None]

    def depressed_weights(self, projection: str) -> Floats:
        """Return the weights through which the last cycle sent."""
        rested = synapses.read_weights(self._spec, self._memory, self._spec.projection_number(projection), False)
        return np.asarray(depressed.py_func(rested, self.calcium(projection)))

    def activity(self) -> Activity:
        """Return what has happened so far."""
        block, spec, replays = self._block, self._spec, np.concatenate(self._replays)
        phase = block.phase[: self._cycle]
        changes = np.flatnonzero(np.diff(phase, prepend=IDLE)).tolist()
        events, abandoned = [], []
        for index, first in enumerate(changes[:-1]):
            following = changes[index + 1 : index + 3]
            if phase[first] == PLUS and phase[following[0]] != MINUS:
                abandoned.append(first)
            elif phase[first] == PLUS and len(following) == 2:
                events.append(Event(following[1], first, following[0] - first, following[1] - following[0]))
        scales = self._memory.wiring["g_scale"] * self._parameters.projections["on"]
        return Activity(
            events=events,
            abandoned=abandoned,
            first_plus=_split(replays[:, 0], self._watched),
            plus_mean=_split(replays[:, 1], self._watched),
            stability=block.stability[: self._cycle],
            layer_stability={name: block.correlations[: self._cycle, spec.layer_number(name)] for name in self._on},
            phase=phase,
            recorded=_split(block.records, self._probed)
            | {name: np.full(len(block.records), scales[number]) for name, number in self._scales.items()},
        )


def _in_turn(spec: NetworkSpec, layer: str, patterns: Any) -> Any:
    """Return one pattern, or several, as several."""
    shape = np.array(patterns, object).shape  # uneven ones are refused later
    return [patterns] if shape in (spec.layer(layer).shape, (spec.layer(layer).size,)) else patterns


def _joined(places: Mapping[str, Integers]) -> Integers:
    return np.hstack([np.zeros(0, np.int64), *places.values()])


def _split(values: Floats, places: Mapping[str, Integers]) -> dict[str, Floats]:
    parts = np.split(values, np.cumsum([each.size for each in places.values()], dtype=int), axis=1)
    return {name: part.reshape(len(part), *places[name].shape) for name, part in zip(places, parts, strict=False)}


class Thresholds(NamedTuple):
    """A block with the thresholds that were found, and its events without learning. With none, no thresholds work."""

    block: FreeRun
    events: int


def workable_thresholds(block: FreeRun, stability: Doubles) -> Thresholds:
    """Return the strictest thresholds that give nine tenths of the most events that any give.

    At most three tenths of the cycles may reach the plus threshold, and the gap between the two is never narrowed.
    Otherwise every ripple within one state would count as an event.
    """
    gap = block.plus_threshold - block.lower_threshold
    levels = np.unique(np.floor(np.quantile(stability, np.linspace(0.7, 0.995, 60)) * 1e9) / 1e9)[::-1]
    gates = [
        kernel.Gate(level, level - wider * gap, block.stable_cycles)
        for wider in (1, 4, 16)
        for level in levels[levels > 0].tolist()
    ]
    counts = [kernel.count_events(stability, gate) for gate in gates]
    if not any(counts):
        return Thresholds(block, 0)
    enough = 0.9 * max(counts)
    gate, count = next(pair for pair in zip(gates, counts, strict=True) if pair[1] >= enough)
    found = block.replace(plus_threshold=gate.plus_threshold, minus_threshold=max(gate.minus_threshold, -1))
    return Thresholds(found, count)
