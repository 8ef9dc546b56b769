"""The one forward model, compiled: it serves fitting, prediction and simulation.

For one cue, over its options j (Chen et al. 2025, as in their code, which divides by the sum over options)::

    w[j]  = initial * evidence[j]
    P[j]  = s[j] / sum(s),  s[j] = offered[j] / (1 + exp(-k * (w[j] - b)))
    w[j] += update(...)     for each practice trial in turn; prediction = P on a test, the target on a study trial

The recall readout is ours. It has two options, right and wrong, and leaves the target's sigmoid undivided::

    P[right] = guess + (1 - guess - SLIP) / (1 + exp(-k * (w[target] - b)))

So is forgetting: a final test reads w * (1 - forgetting) ** delay, where the study's longest delay is 1.

Cues are one-hot, so each has its own weights and all are computed side by side. Every quantity is one row of
`Machine.rows`, laid out option by option, so that each loop below is a plain vector loop.
"""

import math
from typing import NamedTuple

import numpy as np

from episodica.compiled import compiled
from episodica.formulas import translation
from episodica.formulas.translation import Op

# The rows of one practice trial: the first five of models.VARIABLES, then two masks.
TARGET, CHOSEN, REWARD, TEST, CONFIDENCE, OFFERED, LEARNS, TRIAL_ROWS = range(8)
# A program reads those five, the two variables that change with learning, then the parameters.
PREDICTION, WEIGHT, FIRST_PARAMETER = 5, 6, 7
SLIP = 0.01
"""The chance of a wrong answer to a known item in the recall readout, and of a right typed one to an unknown item."""

# Without reference counting, which otherwise costs as much as the arithmetic. These functions allocate nothing.
_inner = compiled(uses=[translation.__file__], error_model="numpy", fastmath={"contract"}, _nrt=False)


class Machine(NamedTuple):
    """One model bound to one person's items. Parameters are the model's rates, then k, then b."""

    rows: np.ndarray
    """(row, option * item): the program's rows, each practice trial's, the evidence, and one mask per final test.
    A model that forgets also has each final test's delay."""
    probabilities: np.ndarray
    """(final test, option * item), written by `run`."""
    totals: np.ndarray
    """(item,), scratch."""
    code: np.ndarray
    result: int
    first_trial_row: int
    n_trials: int
    initial_parameter: int
    """The parameter that scales the initial weights, or -1 for `initial_value`."""
    initial_value: float
    predicts: bool
    saturation: float
    """1 for the normalised sigmoid, 0 for its softmax limit."""
    recall: bool
    """Whether the readout is that of recall. The masks then hold the chance of a right guess."""
    forgetting_parameter: int
    """Or -1 for no forgetting."""


_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))


@compiled(inline="always")
def _exp(x: float) -> float:
    """exp to 1e-15 for |x| < 300, where it saturates. The C library's would stop the loops from vectorising."""
    x = -300.0 if x < -300.0 else x
    x = 300.0 if x > 300.0 else x
    # Adding 1.5 * 2**52 rounds to a whole number and leaves it in the low bits.
    shifted = x * 1.4426950408889634 + 6755399441055744.0
    twos = shifted - 6755399441055744.0
    rest = x - twos * 0.6931471803691238 - twos * 1.9082149292705877e-10
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return series * np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)


@_inner
def _read_out(machine: Machine, weight: np.ndarray, offered: np.ndarray, k: float, b: float, out: np.ndarray) -> None:
    totals, saturation, n_items = machine.totals, machine.saturation, machine.totals.size
    if machine.recall:
        wrong = out[n_items:]
        for i in range(n_items):
            out[i] = offered[i] + (1.0 - offered[i] - SLIP) / (1.0 + _exp(k * (b - weight[i])))
        for i in range(n_items):
            wrong[i] = 1.0 - out[i]
        return
    for i in range(out.size):
        out[i] = offered[i] / (saturation + _exp(k * (b - weight[i])))
    for i in range(n_items):
        totals[i] = 0.0
    for start in range(0, out.size, n_items):
        option = out[start : start + n_items]
        for i in range(n_items):
            totals[i] += option[i]
    for i in range(n_items):
        totals[i] = 1.0 / totals[i] if totals[i] != 0.0 else 0.0
    for start in range(0, out.size, n_items):
        option = out[start : start + n_items]
        for i in range(n_items):
            option[i] *= totals[i]


@_inner
def apply(op: int, out: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """Carry out one instruction of a program."""
    n = out.size
    if op == Op.MULTIPLY:
        for i in range(n):
            out[i] = x[i] * y[i]
    elif op == Op.SUBTRACT:
        for i in range(n):
            out[i] = x[i] - y[i]
    elif op == Op.ADD:
        for i in range(n):
            out[i] = x[i] + y[i]
    elif op == Op.DIVIDE:
        for i in range(n):
            out[i] = x[i] / y[i]
    elif op == Op.MIN:
        for i in range(n):
            out[i] = x[i] if x[i] < y[i] else y[i]
    elif op == Op.MAX:
        for i in range(n):
            out[i] = x[i] if x[i] > y[i] else y[i]
    elif op == Op.LESS:
        for i in range(n):
            out[i] = 1.0 if x[i] < y[i] else 0.0
    elif op == Op.EQUAL:
        for i in range(n):
            out[i] = 1.0 if x[i] == y[i] else 0.0
    elif op == Op.KEEP_IF:
        for i in range(n):
            out[i] = x[i] if y[i] != 0.0 else 0.0
    elif op == Op.ABS:
        for i in range(n):
            out[i] = abs(x[i])
    elif op == Op.EXP:
        for i in range(n):
            out[i] = _exp(x[i])
    elif op == Op.TANH:
        for i in range(n):
            out[i] = 1.0 - 2.0 / (1.0 + _exp(2.0 * x[i]))
    elif op == Op.LOG:
        for i in range(n):
            out[i] = np.log(x[i])
    else:
        for i in range(n):
            out[i] = x[i] ** y[i]


@compiled(inline="always")
def _operand(rows: np.ndarray, row: int, trial_row: int) -> np.ndarray:
    return rows[trial_row + row if row < PREDICTION else row]


@_inner
def run(machine: Machine, parameters: np.ndarray, learn: bool) -> None:
    """Write the final tests' probabilities to `machine.probabilities`; from the initial weights unless `learn`."""
    rows, code = machine.rows, machine.code
    weight, prediction = rows[WEIGHT], rows[PREDICTION]
    n, k, b = weight.size, parameters[-2], parameters[-1]
    for index in range(parameters.size - 2):
        row, value = rows[FIRST_PARAMETER + index], parameters[index]
        for i in range(n):
            row[i] = value

    evidence_row = machine.first_trial_row + machine.n_trials * TRIAL_ROWS
    evidence = rows[evidence_row]
    initial = parameters[machine.initial_parameter] if machine.initial_parameter >= 0 else machine.initial_value
    for i in range(n):
        weight[i] = initial * evidence[i]

    for trial in range(machine.n_trials if learn else 0):
        first = machine.first_trial_row + trial * TRIAL_ROWS
        if machine.predicts:
            _read_out(machine, weight, rows[first + OFFERED], k, b, prediction)
            target, test = rows[first + TARGET], rows[first + TEST]
            for i in range(n):
                prediction[i] = test[i] * prediction[i] + (1.0 - test[i]) * target[i]
        for line in range(len(code)):
            left, right = _operand(rows, code[line, 2], first), _operand(rows, code[line, 3], first)
            apply(code[line, 0], rows[code[line, 1]], left, right)
        change, learns = _operand(rows, machine.result, first), rows[first + LEARNS]
        for i in range(n):
            step = change[i]
            weight[i] += step if learns[i] != 0.0 else 0.0

    n_finals = len(machine.probabilities)
    for final in range(n_finals):
        left = weight
        if machine.forgetting_parameter >= 0:
            left, delay = prediction, rows[evidence_row + 1 + n_finals + final]  # that row is free by now
            rate = np.log(1.0 - parameters[machine.forgetting_parameter])
            for i in range(n):
                left[i] = weight[i] * _exp(rate * delay[i])
        _read_out(machine, left, rows[evidence_row + 1 + final], k, b, machine.probabilities[final])


@_inner
def log_likelihood(machine: Machine, picks: np.ndarray, parameters: np.ndarray) -> float:
    """Return the summed log probability of the choices `picks`, which index the flattened probabilities."""
    run(machine, parameters, True)
    probabilities = machine.probabilities.flat
    # Multiply, and take a logarithm only when the product is about to underflow.
    total, product = 0.0, 1.0
    for pick in picks:
        product *= probabilities[pick]
        if product < 1e-40:
            total += np.log(product)
            product = 1.0
    total += np.log(product)
    return total if total == total else -np.inf


@_inner
def weighted_sums(machine: Machine, weights: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    """Write the sum of `weights` times the flattened probabilities, for each row of parameters in `points`."""
    for point in range(len(points)):
        run(machine, points[point], True)
        probabilities = machine.probabilities.flat
        out[point] = 0.0
        for i in range(weights.size):
            out[point] += weights[i] * probabilities[i]
