"""Numba compilation as the whole package wants it: cached, without the GIL, and working from a read-only install."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit` with a disk cache, or without one where neither the install nor the home can be written."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(function, cache=True, nogil=True, **options)
        except RuntimeError:
            return numba.njit(function, nogil=True, **options)

    return decorate
