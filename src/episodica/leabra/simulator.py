"""The simulator: the public handle on a description and its state. It passes each call to the part that does it."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from episodica.errors import InputError
from episodica.files import write_atomically
from episodica.leabra import encode, storage, synapses
from episodica.leabra.blocks import run_block
from episodica.leabra.checks import check_same_structure, check_stable
from episodica.leabra.free_running import Activity, Running, Thresholds, workable_thresholds
from episodica.leabra.kernel.layout import OP, Floats
from episodica.leabra.memory import Memory
from episodica.leabra.network import NetworkSpec
from episodica.leabra.patterns import side_by_side
from episodica.leabra.programs import Plan, plan_trial, present_steps, program
from episodica.leabra.recording import Recording
from episodica.leabra.trials import FreeRun, Probe, TrialKind
from episodica.leabra.weights import checked_weights, initial_weights, living_units, stream

if TYPE_CHECKING:
    import xarray as xr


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
        self._memory.lesion_seed = int(stream(sequence, "lesions").integers(2**63))
        for number in range(len(matrices)):
            self._memory.write(number, self._memory.weights, matrices.pop(0))

    def _describe(self, spec: NetworkSpec) -> None:
        self._spec, self._parameters = spec, encode.parameters(spec)
        self._plans: dict[Any, Plan] = {}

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
        rows, probes = side_by_side(self.spec, patterns), tuple(probes)
        key = kind.model_dump_json(), tuple(patterns), probes
        if key not in self._plans:
            self._plans[key] = plan_trial(self.spec, kind, tuple(patterns), probes)
        plan = self._plans[key]
        synapses.make_linear(self.spec, self._memory, plan.parameters.projections["learns"])
        return run_block(self.spec, self._memory, kind, plan, rows, draws)

    # Free-running blocks

    def run_free(
        self,
        block: FreeRun,
        probes: Sequence[Probe] = (),
        *,
        watch: Sequence[str] = (),
        cue: Mapping[str, ArrayLike] | None = None,
        stretch: slice = slice(None),
    ) -> Activity:
        """Let the network run from random activity, and learn from the states that it falls into.

        Only the weights and the random streams stay changed.

        Parameters
        ----------
        probes, stretch
            What to record, and in which cycles.
        watch
            The layers whose activity is returned for each learning event.
        cue
            By layer, one pattern that adds to its excitation throughout, or several that take equal turns.
        """
        with Running(self.spec, self._memory, block, probes, watch, cue, stretch=stretch) as running:
            running.advance(block.cycles)
            return running.activity()

    def running_free(self, block: FreeRun, start: Mapping[str, ArrayLike] | None = None) -> Running:
        """Return a block to `advance` in steps within a `with`. `start` gives layers their first activity."""
        return Running(self.spec, self._memory, block, start=start)

    def find_thresholds(self, block: FreeRun, cue: Mapping[str, ArrayLike] | None = None) -> Thresholds:
        """Run a block on a copy, without learning, and return it with stability thresholds that give events."""
        return workable_thresholds(block, self.fork().run_free(block.replace(learning=()), cue=cue).stability)

    # Copies and changes

    def fork(self) -> Self:
        """Return an independent copy, which goes on bit for bit as this simulator would."""
        twin = copy.copy(self)
        twin._memory = copy.copy(self._memory)
        return twin

    def save(self, path: str | Path) -> None:
        """Write the description and all state to one file."""
        write_atomically(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        """Return what `save` writes."""
        return storage.to_bytes(self.spec, self._memory)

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

    def _step(self, *steps: Sequence[int], patterns: Mapping[str, ArrayLike] | None = None) -> None:
        rows = side_by_side(self.spec, {name: np.asarray(one)[None] for name, one in (patterns or {}).items()})
        self._memory.execute(self._parameters, program(*steps), rows)

    def clear_patterns(self) -> None:
        """Take away all inputs and targets."""
        self._step((OP.clear_patterns,))

    def present(self, **patterns: ArrayLike) -> None:
        """Give each named layer one pattern, which it treats as its role says."""
        self._step(*present_steps(self.spec, list(patterns)), patterns=patterns)

    def start_trial(self, update_averages: bool = True) -> None:
        """Move the slow averages, scale the projections, let activity decay and clamp the input layers."""
        self._step((OP.start_trial, update_averages))

    def clamp(self, **patterns: ArrayLike) -> None:
        """Start a trial with these patterns and no others."""
        presenting = present_steps(self.spec, list(patterns))
        self._step((OP.clear_patterns,), *presenting, (OP.start_trial, True), patterns=patterns)

    def settle(self, cycles: int | None = None) -> None:
        """Run some cycles, or by default the four quarters of a trial, with their ends."""
        check_stable(self.spec)
        if cycles is None:
            quarter = OP.cycles, self.spec.cycles_per_quarter
            self._step(*(step for number in range(4) for step in (quarter, (OP.end_quarter, number))))
        elif cycles < 0 or cycles != int(cycles):
            raise InputError(f"the number of cycles must be a whole number from 0, not {cycles}.")
        else:
            self._step((OP.cycles, cycles))

    def end_quarter(self, quarter: int) -> None:
        """Store the activity at the end of quarter 1, 2, 3 or 4. After the third, targets are clamped."""
        if quarter not in (1, 2, 3, 4):
            raise InputError(f"a trial has the quarters 1, 2, 3 and 4, not {quarter}.")
        self._step((OP.end_quarter, quarter - 1))

    def rescale(self) -> None:
        """Put changed scales into effect within a trial. Call `resend` next."""
        self._step((OP.rescale,))

    def resend(self) -> None:
        """Have every active unit send its activity afresh."""
        self._step((OP.resend,))

    def learn(self, *, compute: bool = True, apply: bool = True) -> None:
        """Compute this trial's weight changes and apply all that are pending, or do one of the two."""
        synapses.make_linear(self.spec, self._memory, self._parameters.projections["learns"])
        self._step((OP.learn, bool(compute), bool(apply), self.spec.balance_interval))

    # Reading and writing state

    def state(self, layer: str, variable: str = "act") -> Floats:
        """Return a variable of a layer's units, in flat order, or of the whole layer."""
        values, index = self._memory.locate(self.spec.layer_number(layer), variable)
        return values[index]

    def living(self, layer: str) -> Floats:
        """Return 1 for each of a layer's units that its lesion spares, and 0 for the others."""
        own = self.spec.layer(layer)
        return living_units(self._memory.lesion_seed, own.name, own.size, own.lesion)

    def set_state(self, layer: str, variable: str, value: ArrayLike) -> None:
        """Overwrite a variable. Feedback inhibition sees a new `act` on the next cycle."""
        self._memory.set_variable(self.spec.layer_number(layer), variable, value)

    def projection_state(self, projection: str, variable: str) -> Floats:
        """Return `g_scale`, `norm` by sender, a balance factor by receiver, or `moment` or `pending` by synapse."""
        return synapses.read_variable(self._memory, self.spec.projection_number(projection), variable)

    def weight_matrix(self, projection: str, *, linear: bool = False) -> Floats:
        """Return effective or linear weights, (senders, receivers), with NaN where there is no synapse."""
        return synapses.read_weights(self.spec, self._memory, self.spec.projection_number(projection), linear)

    def weight_change(self, projection: str, earlier: Self) -> Floats:
        """Return how much each synapse's effective weight has grown since `earlier`, a fork. Empty if none has."""
        if synapses.same_weights(self._memory, earlier._memory, self.spec.projection_number(projection)):
            return np.zeros(0, np.float32)
        change = self.weight_matrix(projection) - earlier.weight_matrix(projection)
        return change[~np.isnan(change)]

    def weights(self, projection: str, *, linear: bool = False) -> "xr.DataArray":
        """Return `weight_matrix` as a labelled array."""
        import xarray as xr

        return xr.DataArray(self.weight_matrix(projection, linear=linear), dims=("sender", "receiver"), name=projection)

    def set_weights(self, projection: str, weights: ArrayLike, *, linear: bool = False) -> None:
        """Set weights from a (senders, receivers) matrix. NaN leaves a weight alone. No connection is made."""
        new = checked_weights(self.spec, projection, weights)
        synapses.write_weights(self.spec, self._memory, self.spec.projection_number(projection), new, linear)
