"""Formulas in lme4's notation, read as data and never run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from episodica.errors import InputError

MAX_COLUMNS = 100
_MAX_LENGTH, _MAX_DEPTH = 1000, 20
_NAME = r"[\w.]+"
_TOKEN = re.compile(rf"""`(?:[^`]|``)+`|"[^"]+"|'[^']+'|{_NAME}|\|\||\S""")
_TRANSFORMS = ("log", "sqrt", "center", "scale")
_FUNCTIONS = (*_TRANSFORMS, "factor", "relevel")


class Variable(NamedTuple):
    column: str
    function: str = ""
    baseline: str = ""

    def __str__(self) -> str:
        return f"{self.function}({self.column})" if self.function in _TRANSFORMS else self.column


Term = tuple[Variable, ...]
"""The variables that are multiplied. The intercept has none."""


class Random(NamedTuple):
    terms: list[Term]
    group: Term
    correlated: bool


@dataclass(frozen=True)
class Formula:
    outcome: Variable
    fixed: list[Term]
    random: list[Random]

    @property
    def variables(self) -> list[Variable]:
        terms = [*self.fixed, *(term for part in self.random for term in (*part.terms, part.group))]
        return list(dict.fromkeys([self.outcome, *(variable for term in terms for variable in term)]))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(variable.column for variable in self.variables))


def quoted(column: str) -> str:
    """Return a column's name as a formula must spell it."""
    plain = re.fullmatch(_NAME, column) and not column[0].isdigit()
    return column if plain else f"`{column.replace('`', '``')}`"


def parse_formula(text: str) -> Formula:
    """Read a formula such as ``correct ~ condition * `age group` + (1 + condition | person) + (1 | item)``."""
    return _Parser(text).formula()


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > _MAX_LENGTH:
            raise InputError(f"the formula has {len(text)} characters, and at most {_MAX_LENGTH} are read.")
        self.text, self.tokens, self.depth = text, _TOKEN.findall(text)[::-1], 0
        self.random: list[Random] = []

    def refuse(self, problem: str) -> InputError:
        return InputError(
            f'the formula "{self.text}" {problem}. Write it like "y ~ a * b + (1 + a | person) + (1 | item)", '
            "with backticks around a name that has spaces or signs."
        )

    def unexpected(self, wanted: str) -> InputError:
        return self.refuse(f'has "{self.tokens[-1]}" in place of {wanted}' if self.tokens else f"ends before {wanted}")

    def take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else ""

    def expect(self, wanted: str) -> None:
        if not self.take(wanted):
            raise self.unexpected(f'"{wanted}"')

    def formula(self) -> Formula:
        outcome = self.variable()
        self.expect("~")
        fixed = self.sum([()])
        if self.tokens:
            raise self.unexpected('"+"')
        if not self.random:
            raise self.refuse("has no random effect, so it would take one person's rows for many people's")
        if not fixed or any(variable.column == outcome.column for term in fixed for variable in term):
            raise self.refuse("has its outcome on both sides" if fixed else "has no fixed effect")
        return Formula(outcome, sorted(fixed, key=bool), self.random)

    def sum(self, terms: list[Term]) -> list[Term]:
        sign = self.take("-") or "+"
        while sign:
            if self.take("0"):
                terms = [term for term in terms if term]
            elif sign == "+":
                terms = self.distinct([*terms, *self.crossing()])
            else:
                removed = [set(term) for term in self.crossing()]
                terms = [term for term in terms if set(term) not in removed]
            sign = self.take("+", "-")
        return terms

    def crossing(self) -> list[Term]:
        terms = self.interaction()
        while sign := self.take("*", "/"):
            right = self.interaction()
            added = [*right, *self.times(terms, right)] if sign == "*" else self.times([sum(terms, ())], right)
            terms = self.distinct([*terms, *added])
        return terms

    def interaction(self) -> list[Term]:
        terms = self.power()
        while self.take(":"):
            terms = self.times(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        terms = base = self.atom()
        if self.take("^"):
            if not (order := self.take(*"23456")):
                raise self.unexpected("a power from 2 to 6")
            for _ in range(int(order) - 1):
                terms = sorted(self.times(terms, base), key=len)
        return terms

    def atom(self) -> list[Term]:
        if self.take("1"):
            return [()]
        if not self.take("("):
            return [(self.variable(),)]
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise self.refuse("has too many brackets")
        terms = self.sum([()])
        if bar := self.take("|", "||"):
            groups = self.crossing()
            if not (terms and groups and all(groups)):
                raise self.refuse(f'needs a term before "{bar}" and a column after it')
            self.random += [Random(sorted(terms, key=bool), group, bar == "|") for group in groups]
            terms = []
        self.expect(")")
        self.depth -= 1
        return [term for term in terms if term]

    def name(self) -> str:
        token = self.tokens[-1] if self.tokens else ""
        if len(token) > 2 and token[0] in "`'\"":
            return self.tokens.pop()[1:-1].replace("``", "`")
        if not re.fullmatch(_NAME, token):
            raise self.unexpected("a name")
        return self.tokens.pop()

    def variable(self) -> Variable:
        name = self.name()
        if not self.take("("):
            return Variable(name)
        if name not in _FUNCTIONS:
            raise self.refuse(f"calls {name}(), but the only functions are {', '.join(_FUNCTIONS)}")
        column, baseline = self.name(), ""
        if name == "relevel":
            self.expect(",")
            if self.tokens[-2:] == ["=", "ref"]:
                del self.tokens[-2:]
            baseline = self.name()
        self.expect(")")
        return Variable(column, name, baseline)

    def times(self, left: list[Term], right: list[Term]) -> list[Term]:
        return self.distinct(tuple(dict.fromkeys(a + b)) for a, b in product(left, right))

    def distinct(self, terms: Iterable[Term]) -> list[Term]:
        found: dict[frozenset[Variable], Term] = {}
        for term in terms:
            found.setdefault(frozenset(term), term)
        if len(found) > MAX_COLUMNS:
            raise self.refuse(f"has more than {MAX_COLUMNS} terms")
        return list(found.values())
