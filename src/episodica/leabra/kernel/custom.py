"""Runs the steps of a user's rule, which `leabra/custom.py` makes, over a stretch of receivers at a time.

Step i fills register i. A value that is the same for all receivers takes one vector, and is worked out once a row.
"""

from typing import Any

import numpy as np

from episodica.formulas.translation import Op
from episodica.leabra.kernel import simd
from episodica.leabra.kernel.layout import CHOOSE, COLUMN, READ, STRETCH, Floats, Network, Record, Records
from episodica.leabra.kernel.sending import column
from episodica.leabra.kernel.simd import LANES, Vector, inlined, load, magnitude, routine, store, where

_SILENT_BELOW = 1e-8


def _loop(function: Any) -> Any:
    """Return a loop of its own for one operation, on operands that are a register and a mask for indices into it."""
    function = inlined(function)

    def loop(out: Floats, a: Any, b: Any, c: Any, length: int) -> None:
        for i in range(0, length, LANES):
            store(out, i, function(load(a[0], i & a[1]), load(b[0], i & b[1]), load(c[0], i & c[1])))

    return inlined(loop)


_multiply, _add, _subtract = _loop(lambda a, b, c: a * b), _loop(lambda a, b, c: a + b), _loop(lambda a, b, c: a - b)
_choose, _less = _loop(lambda a, b, c: where(magnitude(c) > 0, a, b)), _loop(lambda a, b, c: where(a < b, 1, 0))


@inlined
def _rarer(op: int, a: Vector, b: Vector) -> Vector:
    if op == Op.DIVIDE:
        return a / b
    if op == Op.EQUAL:
        return where((a <= b) & (a >= b), 1, 0)
    if op == Op.MIN:
        return simd.at_most(a, b)
    return simd.at_least(a, b) if op == Op.MAX else magnitude(a)


@inlined
def _one_by_one(op: int, x: float, y: float) -> float:
    return x**y if op == Op.POWER else np.exp(x) if op == Op.EXP else np.log(x) if op == Op.LOG else np.tanh(x)


@inlined
def _calculate(op: int, out: Floats, a: Any, b: Any, c: Any, length: int) -> None:
    if op == Op.MULTIPLY:
        _multiply(out, a, b, c, length)
    elif op == Op.ADD:
        _add(out, a, b, c, length)
    elif op == Op.SUBTRACT:
        _subtract(out, a, b, c, length)
    elif op == CHOOSE:
        _choose(out, a, b, c, length)
    elif op == Op.LESS:
        _less(out, a, b, c, length)
    elif op == Op.POWER or op > Op.ABS:
        for i in range(length):
            out[i] = _one_by_one(op, a[0][i & a[1]], b[0][i & b[1]])
    else:
        for i in range(0, length, LANES):
            store(out, i, _rarer(op, load(a[0], i & a[1]), load(b[0], i & b[1])))


@inlined
def _operand(registers: Floats, steps: Records, place: int) -> tuple[Floats, Any]:
    """Return a register, with a mask of 0 if its first vector is to be read throughout."""
    return registers[np.uint64(place)], -np.int64(steps[np.uint64(place)].varies)


@routine
def evaluate(net: Network, number: int, sender: int, first: int, length: int, values: Floats) -> None:
    """Replace the weights in `values`, from a sender (-1 for a silent one) to the units from `first` on, by changes."""
    rule, registers = net.projections[number], net.registers
    steps, faults = net.steps[rule.first_step : rule.first_step + rule.steps], 0
    for start in range(0, length, STRETCH):
        count = min(STRETCH, length - start)
        for place in range(steps.size):
            step, out = steps[place], registers[place]
            if start > 0 and not step.varies:
                continue
            if step.op < READ.number:
                a, b = _operand(registers, steps, step.left), _operand(registers, steps, step.right)
                c = _operand(registers, steps, step.condition)
                _calculate(step.op, out, a, b, c, count if step.varies else LANES)
            elif step.varies:
                source = values[start:] if step.op == READ.weight else net.units[step.left, first + start :]
                for i in range(0, count, LANES):
                    store(out, i, load(source, i))
            elif step.op == READ.sender:
                store(out, 0, net.units[step.left, sender] if sender >= 0 else np.float32(0))
            elif step.op == READ.layer:
                store(out, 0, net.layer_state[rule.receiver if step.right else rule.sender, step.left])
            else:
                store(out, 0, step.number)
        result, mask = _operand(registers, steps, steps.size - 1)
        for i in range(0, count, LANES):
            change, exists = load(result, i & mask), simd.present(load(values, start + i))
            sound = exists & (magnitude(change) < 1e15)  # a weight that became NaN would be a synapse lost
            faults |= simd.as_bits(exists) ^ simd.as_bits(sound)
            store(values, start + i, where(sound, change, 0))
    net.wiring[number].faulty |= faults != 0


@inlined
def is_silent(net: Network, rule: Record, sender: int) -> bool:
    """Tell whether all that the rule reads of a sending unit is as good as 0."""
    for step in net.steps[rule.first_step : rule.first_step + rule.steps]:
        if step.op == READ.sender and abs(net.units[step.left, sender]) >= _SILENT_BELOW:
            return False
    return True


@inlined
def silent_loss(net: Network, number: int, losses: Floats) -> bool:
    """Work out the share of a silent sender's weights that each receiver takes away. Tell whether none gives any."""
    rule = net.projections[number]
    first, width = net.layers[rule.receiver].start, net.layers[rule.receiver].stop - net.layers[rule.receiver].start
    connections, gains = column(net, number, COLUMN.connections), 0
    for offset in range(0, width, LANES):
        store(losses, offset, where(load(net.columns, connections + offset) > 0, 1, np.nan))
    evaluate(net, number, np.int64(-1), first, width, losses)
    for offset in range(0, width, LANES):
        store(losses, offset, load(losses, offset) * -rule.learning_rate)
        gains |= simd.as_bits(load(losses, offset) < 0)
    return gains == 0
