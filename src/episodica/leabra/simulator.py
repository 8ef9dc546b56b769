"""The simulator, which owns a network's changing state."""

import copy
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episodica.errors import InputError, unknown_name
from episodica.leabra import encode, storage
from episodica.leabra.checks import check_same_structure, check_stable
from episodica.leabra.functions import effective_weight, linear_weight
from episodica.leabra.kernel.layout import COLUMN, LAYER_VARIABLES, OP, UNIT_VARIABLES, Floats, L, U
from episodica.leabra.memory import Memory
from episodica.leabra.network import NetworkSpec
from episodica.leabra.patterns import side_by_side
from episodica.leabra.recording import Recording
from episodica.leabra.trials import Probe, TrialKind
from episodica.leabra.weights import checked_weights, initial_weights, stream

if TYPE_CHECKING:
    import xarray as xr

PROJECTION_VARIABLES = ("g_scale", "norm", "moment", "pending", "balance_increase", "balance_decrease")
MAX_RECORDED_VALUES = 1_000_000_000
_SYNAPSES_A_CALL = 1_000_000_000  # Ctrl-C is noticed between compiled calls, so keep each well under a second


class Simulator:
    """A network with weights, activity and a random stream.

    Parameters
    ----------
    spec
        The network's description.
    seed
        Decides connections, first weights and noise.
    weights
        By projection, effective weights to use instead of drawn ones: (senders, receivers), with NaN where there is no
        synapse. They also replace its connection pattern.
    """

    def __init__(
        self,
        spec: NetworkSpec,
        seed: int | np.random.SeedSequence = 0,
        weights: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        sequence = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
        matrices = initial_weights(spec, sequence, weights or {})
        self._describe(spec)
        self._memory = Memory(spec, self._parameters, [~np.isnan(matrix) for matrix in matrices])
        self._memory.counters[1:] = [stream(sequence, f"noise/{layer.name}").integers(2**63) for layer in spec.layers]
        for number in range(len(matrices)):
            self._memory.write(number, self._memory.weights, matrices.pop(0))

    def _describe(self, spec: NetworkSpec) -> None:
        self._spec, self._parameters = spec, encode.parameters(spec)
        self._plans: dict[Any, tuple[encode.Parameters, encode.Program, dict[Probe, Any], int]] = {}

    @property
    def spec(self) -> NetworkSpec:
        return self._spec

    def __repr__(self) -> str:
        return f"<Simulator of {', '.join(layer.name for layer in self.spec.layers)}>"

    # Whole trials

    def run(
        self,
        kind: TrialKind,
        patterns: Mapping[str, ArrayLike],
        probes: Sequence[Probe] = (),
        *,
        draws: Sequence[str] | None = None,
    ) -> Recording:
        """Run one trial for each row of `patterns`, in order, and return what the probes recorded.

        `patterns` gives each layer an array of shape (trials, units) or (trials, *the layer's shape). NaN leaves a unit
        free. The result maps ``"layer/variable"`` to a labelled array.

        A trial in which nothing learns gets its noise from its patterns and from how often they have been tested, or
        from its label in `draws`. Each repeat is thus a new draw, whatever the order, and learning's stream stays put.
        """
        rows = side_by_side(self.spec, patterns)
        parameters, program, places, width = self._plan(kind, tuple(patterns), tuple(probes))
        if len(rows) * width > MAX_RECORDED_VALUES:
            raise InputError(
                f"the probes would record {len(rows) * width:,} values, but the limit is {MAX_RECORDED_VALUES:,}. "
                "Record fewer trials in one call, or less often."
            )
        self._make_linear(parameters.projections["learns"])
        memory, records = self._memory, np.empty((len(rows), width), np.float32)
        saved = None if kind.leaves_trace else memory.state.copy()
        if kind.learning == () and self.spec.noisy:
            streams = memory.counters[1:].copy()
            try:
                for row, label in enumerate(self._next_draws(rows) if draws is None else _one_each(draws, rows)):
                    memory.counters[1:] = streams ^ np.uint64(_digest(label.encode()))
                    memory.execute(parameters, program, rows[row : row + 1], records[row : row + 1], saved)
            finally:
                memory.counters[1:] = streams
        else:
            step = max(1, _SYNAPSES_A_CALL // (memory.weights.size + 100 * memory.units.shape[1]))
            for start in range(0, len(rows), step):
                memory.execute(parameters, program, rows[start : start + step], records[start : start + step], saved)
        return Recording({probe: records[:, place] for probe, place in places.items()})

    def _next_draws(self, rows: Floats) -> Iterator[str]:
        for row in rows:
            key = _digest(row.tobytes())
            self._memory.tested[key] += 1
            yield f"{key}/{self._memory.tested[key]}"

    def _plan(
        self, kind: TrialKind, layers: tuple[str, ...], probes: tuple[Probe, ...]
    ) -> tuple[encode.Parameters, encode.Program, dict[Probe, Any], int]:
        key = kind.model_dump_json(), layers, probes
        if key not in self._plans:
            if len({probe.name for probe in probes}) < len(probes):
                raise InputError("two probes record the same variable of the same layer. Keep the more frequent one.")
            check_stable(self.spec)
            parameters = encode.parameters(self.spec, kind, probes)
            program, recorded = encode.trial_program(self.spec, kind, parameters, layers, probes)
            places: dict[Probe, list[Any]] = {probe: [] for probe in probes}
            width = 0
            for probe in recorded:
                size = self.spec.layer(probe.layer).size if probe.variable in UNIT_VARIABLES else 1
                places[probe].append(np.arange(width, width + size) if probe.variable in UNIT_VARIABLES else width)
                width += size
            indices = {p: np.array(at[0] if p.every == "trial" else at) for p, at in places.items()}
            self._plans[key] = parameters, program, indices, width
        return self._plans[key]

    # Copies and changes

    def fork(self) -> Self:
        """Return an independent copy, which goes on bit for bit as this simulator would."""
        twin = copy.copy(self)
        twin._memory = self._memory.copy(self._parameters.projections["momentum"].tolist())
        return twin

    def save(self, path: str | Path) -> None:
        """Write the description and all state to one file."""
        storage.save(Path(path), self.spec, self._memory)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Return the simulator that `save` wrote."""
        simulator = cls.__new__(cls)
        spec, simulator._memory = storage.load(Path(path).expanduser())
        simulator._describe(spec)
        return simulator

    def configure(self, changes: Mapping[str, Any] | NetworkSpec) -> None:
        """Change parameters and keep the state, as in ``configure({"CA3.inhibition.gi": 3.0})``."""
        spec = changes if isinstance(changes, NetworkSpec) else self.spec.changed(changes)
        check_same_structure(self.spec, spec)
        self._describe(spec)

    @contextmanager
    def configured(self, changes: Mapping[str, Any]) -> Iterator[Self]:
        """Change parameters for the length of a `with` block."""
        before = self.spec, self._parameters, self._plans
        if changes:
            self.configure(changes)
        try:
            yield self
        finally:
            self._spec, self._parameters, self._plans = before

    # Single steps, for those who embed the engine

    def _step(self, *steps: Sequence[int]) -> None:
        self._memory.execute(self._parameters, encode.program(*steps))

    def _step_with(self, patterns: Mapping[str, ArrayLike], *steps: Sequence[int]) -> None:
        rows = side_by_side(self.spec, {name: np.asarray(pattern)[None] for name, pattern in patterns.items()})
        self._memory.execute(self._parameters, encode.program(*steps), rows)

    def clear_patterns(self) -> None:
        """Take away all inputs and targets."""
        self._step((OP.clear_patterns,))

    def present(self, **patterns: ArrayLike) -> None:
        """Give each named layer one pattern, which it treats as its role says."""
        self._step_with(patterns, *encode.present_steps(self.spec, list(patterns)))

    def start_trial(self, update_averages: bool = True) -> None:
        """Move the slow averages, scale the projections, let activity decay and clamp the input layers."""
        self._step((OP.start_trial, update_averages))

    def clamp(self, **patterns: ArrayLike) -> None:
        """Start a trial with these patterns and no others."""
        presenting = encode.present_steps(self.spec, list(patterns))
        self._step_with(patterns, (OP.clear_patterns,), *presenting, (OP.start_trial, True))

    def settle(self, cycles: int | None = None) -> None:
        """Run some cycles, or by default the four quarters of a trial, with their ends."""
        check_stable(self.spec)
        if cycles is None:
            quarter = OP.cycles, self.spec.cycles_per_quarter
            self._step(*(step for number in range(4) for step in (quarter, (OP.end_quarter, number))))
        else:
            self._step((OP.cycles, cycles))

    def end_quarter(self, quarter: int) -> None:
        """Store the activity at the end of quarter 1, 2, 3 or 4. After the third, targets are clamped."""
        if quarter not in (1, 2, 3, 4):
            raise InputError(f"a trial has the quarters 1, 2, 3 and 4, not {quarter}.")
        self._step((OP.end_quarter, quarter - 1))

    def rescale(self) -> None:
        """Put changed scales into effect within a trial. Call `resend` next."""
        self._step((OP.rescale, 0))

    def resend(self) -> None:
        """Have every active unit send its activity afresh."""
        self._step((OP.resend,))

    def learn(self, *, compute: bool = True, apply: bool = True) -> None:
        """Compute this trial's weight changes and apply all that are pending, or do one of the two."""
        self._make_linear(self._parameters.projections["learns"])
        self._step((OP.learn, bool(compute), bool(apply), self.spec.balance_interval))

    # Reading and writing state

    def _locate(self, layer: str, variable: str) -> tuple[Floats, Any]:
        number = self.spec.layer_number(layer)
        if variable in UNIT_VARIABLES:
            return self._memory.units[getattr(U, variable)], self._memory.unit_numbers(number)
        if variable in LAYER_VARIABLES:
            return self._memory.layer_state[number], getattr(L, variable)
        raise unknown_name("variable", variable, UNIT_VARIABLES + LAYER_VARIABLES)

    def state(self, layer: str, variable: str = "act") -> Floats:
        """Return a variable of a layer's units, in flat order, or of the whole layer."""
        values, index = self._locate(layer, variable)
        return values[index]

    def set_state(self, layer: str, variable: str, value: ArrayLike) -> None:
        """Overwrite a variable. Feedback inhibition sees a new `act` on the next cycle."""
        values, index = self._locate(layer, variable)
        values[index] = value
        if variable == "act":
            pools = self._memory.pools_of(self.spec.layer_number(layer))
            pools[:, L.act_mean] = values[index].reshape(len(pools), -1).mean(axis=1)
            self.set_state(layer, "act_mean", values[index].mean())

    def projection_state(self, projection: str, variable: str) -> Floats:
        """Return `g_scale`, `norm` by sender, a balance factor by receiver, or `moment` or `pending` by synapse."""
        memory, number = self._memory, self.spec.projection_number(projection)
        senders, receivers = memory.places_of(number)
        rows = memory.rows_of(number)[senders]
        match variable:
            case "g_scale":
                return memory.wiring["g_scale"][number]
            case "norm":
                return rows["norm"]
            case "balance_increase" | "balance_decrease":
                return memory.columns_of(number)[getattr(COLUMN, variable.removeprefix("balance_")), receivers]
            case "moment" | "pending":
                values = memory.read(number, memory.moments if variable == "moment" else memory.pending)
                values = values if variable == "moment" else np.where(rows["pending"][:, None], values, 0)
                return values + 0 * memory.read(number, memory.weights)
        raise unknown_name("variable", variable, PROJECTION_VARIABLES)

    def weight_matrix(self, projection: str, *, linear: bool = False) -> Floats:
        """Return effective or linear weights, (senders, receivers), with NaN where there is no synapse."""
        memory, number = self._memory, self.spec.projection_number(projection)
        stored, contrast = memory.read(number, memory.weights), self.spec.projections[number].contrast
        if not memory.wiring[number]["linear"]:
            return linear_weight(stored, contrast) if linear else stored
        senders, receivers = memory.places_of(number)
        stored = stored * memory.columns_of(number)[COLUMN.decay :, receivers][memory.rows_of(number)["stamp"][senders]]
        return stored if linear else effective_weight(stored, contrast)

    def weights(self, projection: str, *, linear: bool = False) -> "xr.DataArray":
        """Return `weight_matrix` as a labelled array."""
        import xarray as xr

        return xr.DataArray(self.weight_matrix(projection, linear=linear), dims=("sender", "receiver"), name=projection)

    def set_weights(self, projection: str, weights: ArrayLike, *, linear: bool = False) -> None:
        """Set weights from a (senders, receivers) matrix. NaN leaves a weight alone. No connection is made."""
        memory, number = self._memory, self.spec.projection_number(projection)
        new, contrast = checked_weights(self.spec, projection, weights), self.spec.projections[number].contrast
        self._make_linear((np.arange(len(memory.wiring)) == number) & linear & ~memory.wiring["sparse"])
        stored_linear = bool(memory.wiring["linear"][number])
        old = self.weight_matrix(projection, linear=stored_linear)
        if np.any(np.isnan(old) & (new > 0)):
            raise InputError(
                f"{projection} lacks some of the synapses that are given weights. "
                "To set connections too, build the network with Simulator(spec, weights=...)."
            )
        if linear != stored_linear:
            new = effective_weight(new, contrast) if linear else linear_weight(new, contrast)
        memory.write(number, memory.weights, np.where(np.isnan(new + old), old, new))
        memory.rows_of(number)["stamp"] = memory.wiring[number]["stamp"]
        memory.forget_cache()

    def _make_linear(self, chosen: NDArray[np.bool_]) -> None:
        """Have the chosen projections store linear weights, as learning needs. Until then theirs are kept exactly."""
        memory = self._memory
        for number in np.flatnonzero(chosen & ~memory.wiring["linear"]):
            weights = memory.weights[memory.synapses_of(int(number))]
            for block in np.array_split(weights, weights.size // 50_000 + 1):  # small enough to stay in the cache
                block[:] = linear_weight(block, self.spec.projections[number].contrast)
            memory.wiring["linear"][number] = True
            memory.forget_cache()


def _digest(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def _one_each(draws: Sequence[str], rows: Floats) -> Sequence[str]:
    if len(draws) != len(rows):
        raise InputError(f"there are {len(rows)} trials, but {len(draws)} labels in `draws`.")
    return draws
