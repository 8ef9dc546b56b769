"""The formula that a Python function computes, found by calling it with symbols."""

import ast
import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from episodica.errors import InputError
from episodica.formulas.translation import parse

MAX_BRANCH_DEPTH = 6
_UFUNC_TEXT = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "power": "(({}) ** {})",
    "negative": "(-{})",
    "square": "({} ** 2)",
    "sqrt": "({} ** 0.5)",
    "sign": "(({0} > 0) - ({0} < 0))",
    "less": "({} < {})",
    "less_equal": "({} <= {})",
    "greater": "({} > {})",
    "greater_equal": "({} >= {})",
    "equal": "({} == {})",
    "not_equal": "({} != {})",
    "absolute": "abs({})",
    "exp": "exp({})",
    "log": "log({})",
    "tanh": "tanh({})",
    "minimum": "min({}, {})",
    "maximum": "max({}, {})",
}


class _Undecided(Exception):
    """The traced function branched on a condition that has no outcome yet."""


class _Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for a number while a function is traced, and records what is done to it."""

    def __init__(self, text: str, outcomes: dict[str, bool]) -> None:
        self.text, self.outcomes = text, outcomes

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> "_Symbol":
        if method != "__call__" or ufunc.__name__ not in _UFUNC_TEXT:
            return NotImplemented
        return _Symbol(_UFUNC_TEXT[ufunc.__name__].format(*map(_text, operands)), self.outcomes)

    def __bool__(self) -> bool:
        if self.text not in self.outcomes:
            raise _Undecided(self.text)
        return self.outcomes[self.text]


class _Owner:
    """Stands for something with named numbers, as in `s.act_p`."""

    def __init__(self, name: str, outcomes: dict[str, bool]) -> None:
        self._name, self._outcomes = name, outcomes

    def __getattr__(self, variable: str) -> _Symbol:
        if variable.startswith("_"):
            raise AttributeError(variable)
        return _Symbol(f"{self._name}.{variable}", self._outcomes)

    def __float__(self) -> float:
        raise TypeError(f"{self._name} is not a number, but has some, as in {self._name}.act_p")


def _text(value: Any) -> str:
    value = value.item() if isinstance(value, np.ndarray) else value  # np.where returns an array of one symbol
    return value.text if isinstance(value, _Symbol) else repr(float(value))


def trace(function: Callable[..., Any], owners: Collection[str] = (), *, keep_defaults: bool = True) -> str:
    """Return the formula that `function` computes from its arguments, following both sides of every `if`.

    Arguments named in `owners` have numbers as attributes.
    """
    arguments = inspect.signature(function).parameters.values()
    names = [argument.name for argument in arguments if argument.default is argument.empty or not keep_defaults]

    def follow(outcomes: dict[str, bool]) -> str:
        try:
            return _text(function(**{name: (_Owner if name in owners else _Symbol)(name, outcomes) for name in names}))
        except _Undecided as branch:
            if len(outcomes) == MAX_BRANCH_DEPTH:
                raise TypeError(f"it branches more than {MAX_BRANCH_DEPTH} times in a row") from None
            condition = str(branch)
            if_true, if_false = (follow(outcomes | {condition: outcome}) for outcome in (True, False))
            return f"({if_true} if {condition} else {if_false})"

    try:
        return ast.unparse(parse(follow({})))
    except TypeError as error:
        name = getattr(function, "__name__", function)
        raise InputError(
            f"the rule {name} cannot be turned into a formula: {error}. A rule returns one number, made "
            "with arithmetic, comparisons, if, abs, min, max, and NumPy's exp, log, tanh, sqrt, sign and where."
        ) from error
