"""Numba compilation as the whole package wants it: cached, without the GIL, and working from a read-only install."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

WAIT_SECONDS = 300  # for another process's compilation, after which we do our own
_TARGET_VARIABLES = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX")  # an old LLVM calls new CPUs "generic"


@cache
def processor() -> str:
    """Return the kind of processor that code is compiled for, with a digest of its instruction sets."""
    from llvmlite import binding

    name = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    features = [os.environ.get(variable) for variable in _TARGET_VARIABLES]
    with suppress(RuntimeError):  # LLVM cannot list them on every system
        features.append(binding.get_host_cpu_features().flatten())
    return f"{binding.get_process_triple()} {name} ({hashlib.sha256(repr(features).encode()).hexdigest()[:8]})"


def compiled(*, uses: Iterable[Path | str] = (), **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit` with a disk cache, or without one where neither the install nor the home can be written.

    Numba renews its cache only when a function's own file changes. `uses` lists the other source files whose functions
    or constants are compiled into it, lest their old code go on running after an edit or an upgrade.
    """
    import numba

    # Numba numbers a function's cache files as they come, so two kinds of node could each take the other's.
    depends_on = b"".join([processor().encode(), *(Path(path).read_bytes() for path in uses)])
    suffix = f"_{hashlib.sha256(depends_on).hexdigest()[:12]}"

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += suffix  # the cache's files are named after it
        try:
            dispatcher = numba.njit(function, cache=True, nogil=True, **options)
        except RuntimeError:
            return numba.njit(function, nogil=True, **options)
        if dispatcher is not function:  # as it is under NUMBA_DISABLE_JIT
            _compile_once(dispatcher)
        return dispatcher

    return decorate


def _compile_once(dispatcher: Any) -> None:
    """Let one process compile what the cache lacks, while the others wait and then load it. Numba has no such lock."""
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.runtime import rtsys

    compile_now, stored, held = dispatcher.compile, dispatcher._cache, ExitStack()

    def load(signature: Any, context: Any) -> Any:
        # Numba would first import all of its compiler. Cached code needs only the runtime, and the keys to hash text.
        import_module("numba.cpython.hashing")
        rtsys.initialize(context)
        with stored._guard_against_spurious_io_errors():
            return stored._load_overload(signature, context)

    def load_or_lock(*signature: Any) -> Any:
        if (found := load(*signature)) is not None:
            return found
        import filelock

        lock = Path(dispatcher.stats.cache_path, f"{dispatcher.py_func.__qualname__.rpartition('.')[2]}.lock")
        with suppress(OSError, NotImplementedError):  # a file system without locks
            held.enter_context(filelock.FileLock(lock, timeout=WAIT_SECONDS, is_singleton=True))
        return load(*signature)

    def compile_and_unlock(signature: Any) -> Any:
        with global_compiler_lock, held:
            return compile_now(signature)

    stored.load_overload, dispatcher.compile = load_or_lock, compile_and_unlock
