"""The kernel's one entry point: it runs a program of instructions once for each row of patterns."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numba.core import event
from numpy.typing import NDArray

from episodica.compiled import compiled
from episodica.leabra.kernel.cycles import run_cycles
from episodica.leabra.kernel.layout import OP, Floats, Network, U
from episodica.leabra.kernel.learning import balance, learn
from episodica.leabra.kernel.phases import clear_pattern, end_quarter, present_pattern, start_trial
from episodica.leabra.kernel.sending import rescale, resend
from episodica.leabra.kernel.simd import LANES, load, store

_KERNEL = Path(__file__).parent
# These descriptions set the width of a vector, the numbers of the rules and the order of the variables.
_SOURCES = [*sorted(_KERNEL.glob("*.py")), *(_KERNEL.parent / f"{name}.py" for name in ("network", "rules", "trials"))]
_SOURCES.append(_KERNEL.parents[1] / "formulas" / "translation.py")  # it numbers the operations of a user's rule
entry_point = compiled(uses=_SOURCES, _nrt=False, error_model="numpy")


@entry_point
def execute(
    arrays: tuple[Any, ...], program: NDArray[np.int64], patterns: Floats, records: Floats, state: Floats, saved: Floats
) -> int:
    """Run `program`, rows of (OP, a, b, c), for each row of `patterns`, and fill that row of `records`.

    Return -1, or stop before anything is learned from a layer that has diverged and return its number.
    """
    net = Network(*arrays)
    for trial in range(len(patterns)):
        recorded = 0
        for step in range(len(program)):
            op, a, b, c = program[step, 0], program[step, 1], program[step, 2], program[step, 3]
            if op == OP.cycles:
                run_cycles(net, a)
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
                        rescale(net, number, a)
                    elif op == OP.resend:
                        resend(net.units, net.layers[number])
    return -1


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is execute:
            print("Compiling the Leabra engine for this computer (once; about 10 s)...", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing more needs saying."""


event.register("numba:compile", _Announcer())
