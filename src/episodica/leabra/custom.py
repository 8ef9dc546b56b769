"""A user's learning rule as steps for `kernel/custom.py`, and what it does to the weights of a silent sender."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from episodica.formulas.translation import Op
from episodica.leabra.kernel.layout import CHOOSE, READ, SILENT, STEP, L, Records, U
from episodica.leabra.rules import Custom
from episodica.leabra.trials import UNIT_VARIABLES

_ON_NUMBERS = {
    **{Op.ADD: np.add, Op.SUBTRACT: np.subtract, Op.MULTIPLY: np.multiply, Op.DIVIDE: np.divide, Op.POWER: np.power},
    **{Op.MIN: np.minimum, Op.MAX: np.maximum, Op.LESS: np.less, Op.EQUAL: np.equal},
}
# What is known of a value while the sender is silent, if not its number.
_FREE_OF_W, _TIMES_W, _ANYTHING = "free of w", "w times something free of w", "anything"
Known = np.float32 | str


class _Step(NamedTuple):
    op: int
    left: int = 0
    right: int = 0
    condition: int = 0
    varies: bool = False
    number: float | np.float32 = 0


@lru_cache(256)
@np.errstate(all="ignore")
def encoded(rule: Custom) -> tuple[Records, int]:
    """Return a rule's steps, of which the last gives the change, and its `SILENT` kind."""
    program, names = rule.program(), rule.inputs
    code = {row: (Op(op), (left, right) if op < Op.ABS else (left, left)) for op, row, left, right in program.code}
    given = program.constants | {names.index(name): value for name, value in rule.parameters.items()}
    numbers = {row: np.float32(value) for row, value in given.items()}
    for row, (op, (left, right)) in code.items():
        if op in _ON_NUMBERS and left in numbers and right in numbers:
            numbers[row] = _ON_NUMBERS[op](numbers[left], numbers[right])
    steps: list[_Step] = []
    known: list[Known] = []

    def add(step: _Step, while_silent: Known) -> int:
        steps.append(step)
        known.append(while_silent)
        return len(steps) - 1

    @cache
    def place(row: int) -> int:
        if row in numbers:
            return add(_Step(READ.number, number=numbers[row]), numbers[row])
        if row not in code:
            return add(*_reading(names[row]))
        op, operands = code[row]
        if op == Op.ADD and operands[0] in code and code[operands[0]][0] == Op.KEEP_IF:  # the two halves of an `if`
            (yes, condition), (no, _) = (code[half][1] for half in operands)
            if condition in numbers:
                return place(yes if numbers[condition] else no)
            a, b, c = map(place, (yes, no, condition))
            return add(
                _Step(CHOOSE, a, b, c, any(steps[i].varies for i in (a, b, c))), _chosen(*(known[i] for i in (a, b, c)))
            )
        a, b = map(place, operands)
        return add(_Step(op, a, b, a, steps[a].varies or steps[b].varies), _while_silent(op, known[a], known[b]))

    change = known[place(program.result)]
    silent = SILENT.rests if change == 0 else SILENT.decays if change is _TIMES_W else SILENT.learns
    return np.array(steps, STEP), silent


def _reading(name: str) -> tuple[_Step, Known]:
    end, _, variable = name.partition(".")
    if name == "w":
        return _Step(READ.weight, varies=True), _TIMES_W
    if variable not in UNIT_VARIABLES:
        return _Step(READ.layer, getattr(L, variable), end == "r"), _FREE_OF_W
    if end == "r":
        return _Step(READ.receiver, getattr(U, variable), varies=True), _FREE_OF_W
    return _Step(READ.sender, getattr(U, variable)), np.float32(0)


def _chosen(yes: Known, no: Known, condition: Known) -> Known:
    if not isinstance(condition, str):
        return yes if condition else no
    if yes == no == 0:
        return yes
    kinds = {each if isinstance(each, str) else _FREE_OF_W for each in (yes, no) if each != 0}
    return kinds.pop() if len(kinds) == 1 and condition is _FREE_OF_W else _ANYTHING


def _while_silent(op: Op, a: Known, b: Known) -> Known:
    kinds = [each if isinstance(each, str) else _FREE_OF_W for each in (a, b)]
    if op in _ON_NUMBERS and not (isinstance(a, str) or isinstance(b, str)):
        return np.float32(_ON_NUMBERS[op](a, b))
    if (op == Op.MULTIPLY and 0 in (a, b)) or (op in (Op.DIVIDE, Op.ABS, Op.TANH) and a == 0):
        return np.float32(0)
    if op in (Op.ADD, Op.SUBTRACT) and (0 in (a, b) or kinds[0] == kinds[1]):
        return kinds[1] if a == 0 else kinds[0]
    if op in (Op.MULTIPLY, Op.DIVIDE) and kinds[1] is _FREE_OF_W:
        return kinds[0]
    if op == Op.MULTIPLY and kinds[0] is _FREE_OF_W:
        return kinds[1]
    return _FREE_OF_W if kinds == [_FREE_OF_W] * 2 else _ANYTHING
