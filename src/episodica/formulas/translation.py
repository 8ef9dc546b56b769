"""Learning rules as formulas: translating one to array instructions.

A formula is a Python expression that is parsed and never executed. Being text, it goes into settings files,
`run.json`, task keys and other machines as it is. The compiled forward model runs its instructions, so a new
rule needs no compiling and is as fast as a built-in one.
"""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from episodica.errors import InputError, unknown_name

MAX_FORMULA_LENGTH = 4000


class Op(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    POWER = 4
    MIN = 5
    MAX = 6
    LESS = 7
    EQUAL = 8
    KEEP_IF = 9
    ABS = 10  # from here on, they have one operand
    EXP = 11
    LOG = 12
    TANH = 13


_OPERATORS = {ast.Add: Op.ADD, ast.Sub: Op.SUBTRACT, ast.Mult: Op.MULTIPLY, ast.Div: Op.DIVIDE, ast.Pow: Op.POWER}
_FUNCTIONS = {"abs": Op.ABS, "exp": Op.EXP, "log": Op.LOG, "tanh": Op.TANH, "min": Op.MIN, "max": Op.MAX}


@dataclass(frozen=True)
class Program:
    """Instructions `(op, result, left, right)` over numbered rows. Input `i` is row `i`; the rest follow."""

    code: tuple[tuple[int, int, int, int], ...]
    constants: dict[int, float]
    result: int
    n_rows: int


def parse(formula: str) -> ast.expr:
    """Return the formula's syntax tree."""
    if len(formula) > MAX_FORMULA_LENGTH:
        raise InputError(f"a formula may have {MAX_FORMULA_LENGTH} characters at most; this has {len(formula)}.")
    try:
        return ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f'"{formula}" is not a formula. Write one such as "beta * (target - prediction)".') from error


def names_in(formula: str) -> list[str]:
    """Return the variables that a formula reads."""
    nodes = list(ast.walk(parse(formula)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    return list(dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name) and node not in called))


def translate(formula: str, inputs: Sequence[str], definitions: Mapping[str, str]) -> Program:
    """Translate `formula`, whose names are `inputs` or stand for the formulas in `definitions`."""
    translator = _Translator(inputs, definitions)
    try:
        result = translator.row(parse(formula))
    except RecursionError as error:
        raise InputError(f'"{formula}" is nested too deeply, or is defined in terms of itself.') from error
    rows = translator.rows
    code = tuple((key[0], row, key[1], key[2]) for key, row in rows.items() if isinstance(key, tuple))
    constants = {row: key for key, row in rows.items() if isinstance(key, float)}
    return Program(code, constants, result, len(rows))


class _Translator:
    """Gives each input, constant and distinct operation one row, so a repeated part is computed once."""

    def __init__(self, inputs: Sequence[str], definitions: Mapping[str, str]) -> None:
        self.rows: dict[str | float | tuple[int, int, int], int] = {name: row for row, name in enumerate(inputs)}
        self.known = [*inputs, *definitions]
        self.definitions = definitions

    def constant(self, value: float) -> int:
        return self.rows.setdefault(float(value), len(self.rows))

    def emit(self, op: Op, left: int, right: int) -> int:
        return self.rows.setdefault((int(op), left, right), len(self.rows))

    def negation(self, row: int) -> int:
        return self.emit(Op.EQUAL, row, self.constant(0))

    def choice(self, condition: int, if_true: int, if_false: int) -> int:
        # Not condition * value: the branch that is not taken may be infinite.
        taken = self.emit(Op.KEEP_IF, if_true, condition)
        return self.emit(Op.ADD, taken, self.emit(Op.KEEP_IF, if_false, self.negation(condition)))

    def comparison(self, operator: ast.cmpop, left: int, right: int) -> int:
        if isinstance(operator, ast.Gt | ast.LtE):
            left, right = right, left
        row = self.emit(Op.EQUAL if isinstance(operator, ast.Eq | ast.NotEq) else Op.LESS, left, right)
        return self.negation(row) if isinstance(operator, ast.NotEq | ast.LtE | ast.GtE) else row

    def row(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e300:
                return self.constant(value)
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner not in self.rows:
                return self.row(ast.Name(id=f"{owner}.{name}"))
            case ast.Name(id=name) if name in self.rows:
                return self.rows[name]
            case ast.Name(id=name) if name in self.definitions:
                return self.row(parse(self.definitions[name]))
            case ast.Name(id=name):
                raise unknown_name("variable, rule or parameter", name, self.known)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self.emit(Op.SUBTRACT, self.constant(0), self.row(operand))
            case ast.BinOp(op=ast.Pow(), left=left, right=ast.Constant(value=2)):
                base = self.row(left)
                return self.emit(Op.MULTIPLY, base, base)
            case ast.BinOp(op=op, left=left, right=right) if type(op) in _OPERATORS:
                return self.emit(_OPERATORS[type(op)], self.row(left), self.row(right))
            case ast.Compare(
                left=left,
                ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.Eq() | ast.NotEq() as operator],
                comparators=[right],
            ):
                return self.comparison(operator, self.row(left), self.row(right))
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return self.choice(self.row(test), self.row(body), self.row(orelse))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[left, right], keywords=[]):
                return self.emit(_FUNCTIONS[name], self.row(left), self.row(right))
            case ast.Call(func=ast.Name(id="abs" | "exp" | "log" | "tanh" as name), args=[value], keywords=[]):
                return self.emit(_FUNCTIONS[name], self.row(value), 0)
        raise InputError(
            f'a formula cannot hold "{ast.unparse(node)}". It may use numbers, + - * / **, a comparison, '
            f'"x if condition else y", and {", ".join(_FUNCTIONS)}.'
        )
