"""The entry point for trials: it runs a program of instructions once for each row of patterns."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numba.core import event
from numpy.typing import NDArray

from episodica.compiled import compiled
from episodica.leabra.kernel.cycles import run_cycles
from episodica.leabra.kernel.depression import Tiring, rest, transmit
from episodica.leabra.kernel.layout import OP, Floats, Network, U
from episodica.leabra.kernel.learning import balance, learn
from episodica.leabra.kernel.neurons import cycle_layer
from episodica.leabra.kernel.phases import clear_pattern, end_quarter, has_settled, present_pattern, start_trial
from episodica.leabra.kernel.sending import rescale, resend
from episodica.leabra.kernel.simd import LANES, inlined, load, routine, store

_KERNEL = Path(__file__).parent
# These descriptions set the width of a vector, the numbers of the rules and the order of the variables.
_SOURCES = [*sorted(_KERNEL.glob("*.py")), *(_KERNEL.parent / f"{name}.py" for name in ("network", "rules", "trials"))]
_SOURCES.append(_KERNEL.parents[1] / "formulas" / "translation.py")  # it numbers the operations of a user's rule
_ANNOUNCED = {"machine.execute": "the Leabra engine", "free_running.run_free": "free-running blocks"}
entry_point = compiled(uses=_SOURCES, _nrt=False, error_model="numpy")


@inlined
def _real(bits: int) -> Any:
    """Return the number that an instruction holds as a float's bits."""
    return np.int64(bits).view(np.float64)


@routine
def _run_tiring_cycles(net: Network, tiring: Tiring, count: int) -> None:
    for _ in range(count):
        transmit(net, tiring, np.bool_(True), np.bool_(True))
        for number in range(net.layers.size):
            if net.layers[number].on:
                cycle_layer(net, number, True)


@entry_point
def execute(
    arrays: tuple[Any, ...],
    program: NDArray[np.int64],
    patterns: Floats,
    records: Floats,
    state: Floats,
    saved: Floats,
    tiring: Tiring | None,
) -> int:
    """Run `program`, rows of (OP, a, b, c), for each row of `patterns`, and fill that row of `records`.

    Return -1, or stop before anything is learned from a layer that has diverged and return its number. Numba
    compiles the code for `tiring` synapses only when it is given some.
    """
    net = Network(*arrays)
    for trial in range(len(patterns)):
        recorded, elapsed, settled = 0, 0, False
        for step in range(len(program)):
            op, a, b, c = program[step, 0], program[step, 1], program[step, 2], program[step, 3]
            if op == OP.cycles:
                settled &= not c  # `a` cycles, or fewer if `b` gives a tolerance; `c` starts a phase
                if b and c:
                    has_settled(net, _real(b))
                while a > 0 and not settled:
                    count = 1 if b else a
                    if tiring is None:
                        run_cycles(net, count)
                    else:
                        _run_tiring_cycles(net, tiring, count)
                    a, elapsed, settled = a - count, elapsed + count, b != 0 and has_settled(net, _real(b))
            elif op == OP.set_scales:
                net.projections[a].absolute_scale, net.projections[a].relative_scale = _real(b), _real(c)
            elif op == OP.set_gains:
                net.layers[a].inhibition.gi, net.layers[a].pool_inhibition.gi = _real(b), _real(c)
            elif op == OP.record_cycles:
                records[trial, recorded] = elapsed
                recorded += 1
            elif op == OP.present:
                present_pattern(net, a, patterns[trial], b, net.layers[a].size, net.layers[a].size)
            elif op == OP.present_activity:
                source = net.layers[b]
                present_pattern(net, a, net.units[U.act], source.start, source.pool_size, source.pool_stride)
            elif op == OP.learn:
                for number in range(net.projections.size):
                    if net.projections[number].learns:
                        learn(net, number, a != 0, b != 0)
                net.counters[0] += np.uint64(b)
                if b and net.counters[0] >= c:
                    net.counters[0] = 0
                    for number in range(net.projections.size):
                        if net.projections[number].rebalances:
                            balance(net, number)
            elif op == OP.record_units:
                layer = net.layers[a]
                for pool in range(layer.start, layer.stop, layer.pool_stride):
                    for unit in range(pool, pool + layer.pool_size):
                        records[trial, recorded] = net.units[b, unit]
                        recorded += 1
            elif op == OP.record_layer or op == OP.record_scale:
                scale = op == OP.record_scale
                records[trial, recorded] = (
                    net.wiring[a].g_scale * net.projections[a].on if scale else net.layer_state[a, b]
                )
                recorded += 1
            elif op == OP.restore:
                for start in range(0, saved.size, LANES):
                    store(state, start, load(saved, start))
            else:
                if tiring is not None and op == OP.start_trial:
                    rest(net, tiring)
                for number in range(net.layers.size):
                    if not net.layers[number].on:
                        continue
                    if op == OP.clear_patterns:
                        clear_pattern(net, number)
                    elif op == OP.start_trial:
                        start_trial(net, number, a != 0)
                    elif op == OP.end_quarter:
                        if not end_quarter(net, number, a):
                            return number
                    elif op == OP.rescale:
                        rescale(net, number)
                    elif op == OP.resend:
                        resend(net.units, net.layers[number])
    return -1


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if part := _ANNOUNCED.get(f"{function.__module__}.{function.__name__}".removeprefix(f"{__package__}.")):
            print(f"Compiling {part} for this computer (once; 10 to 30 s)...", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing more needs saying."""


event.register("numba:compile", _Announcer())
