"""Loops that call a likelihood, compiled with it if it is compiled."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from types import FunctionType
from typing import Any

import numba
from numba.extending import is_jitted

from episodica.compiled import compiled
from episodica.fitting.contract import Likelihood


@cache
def bound_to(function: Callable[..., float], *loops: Any) -> Callable[..., Any]:
    """Return the last of `loops`, which call `function` as the global `log_likelihood`, and may call earlier loops.

    They are compiled if it is, and cached on disk if it is. Numba cannot cache code that takes a function as an
    argument or from a closure, so they are copied into a namespace of their own, under names of their own.
    """
    space = loops[0].__globals__ | {"log_likelihood": function}
    for loop in loops:
        copy: Any = FunctionType(loop.__code__, space)
        if source := getattr(function, "py_func", None):
            copy.__qualname__ += f"_{source.__module__.replace('.', '_')}_{source.__qualname__.rpartition('.')[2]}"
            cached = function.stats.cache_path  # type: ignore[attr-defined]
            called = [space[name].py_func for name in loop.__code__.co_names if is_jitted(space.get(name))]
            jit = (
                partial(compiled, uses=[one.__code__.co_filename for one in (source, *called)])
                if cached
                else numba.njit
            )
            copy = jit(error_model="numpy")(copy)
        space[loop.__name__] = copy
    return copy


def _call(likelihood: Callable[..., float], *arguments: Any) -> float:
    return likelihood(*arguments)


def split(likelihoods: Sequence[Likelihood]) -> tuple[Callable[..., float], list[tuple[Any, ...]]]:
    """Return one function, compiled if the likelihoods share such a one, and each one's first arguments to it."""
    bound = [one for one in likelihoods if isinstance(one, partial) and is_jitted(one.func) and not one.keywords]
    if len(bound) == len(likelihoods) and len({one.func for one in bound}) == 1:
        return bound[0].func, [one.args for one in bound]
    return _call, [(one,) for one in likelihoods]
