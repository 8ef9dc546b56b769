"""Numba compilation as the whole package wants it: cached, without the GIL, and working from a read-only install."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numba


def compiled(*, uses: Iterable[Path | str] = (), **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit` with a disk cache, or without one where neither the install nor the home can be written.

    Numba renews its cache only when a function's own file changes. `uses` lists the other source files whose functions
    or constants are compiled into it, lest their old code go on running after an edit or an upgrade.
    """
    source = b"".join(Path(path).read_bytes() for path in uses)
    suffix = f"_{hashlib.sha256(source).hexdigest()[:12]}" if source else ""

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += suffix  # the cache's files are named after it
        try:
            return numba.njit(function, cache=True, nogil=True, **options)
        except RuntimeError:
            return numba.njit(function, nogil=True, **options)

    return decorate
