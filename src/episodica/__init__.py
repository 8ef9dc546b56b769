"""Simulate, fit and decode episodic memory.

Each command has a twin here, such as `run_teach` or `run_fit`, which is imported when first used.
"""

from contextlib import suppress
from importlib import import_module
from typing import Any

from episodica.errors import EpisodicaError, InputError, RunError
from episodica.studies import STUDIES, Input, Study, find_study

_HOMES = {
    "check": "episodica.studies.check",
    "Results": "episodica.runs",
    "load_results": "episodica.runs",
    "Slurm": "episodica.runs.slurm",
}
__all__ = ["EpisodicaError", "Input", "InputError", "RunError", "Study"]
__all__ += [*_HOMES, *(f"run_{name}" for name in STUDIES)]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("episodica")
    if name.startswith("run_"):
        with suppress(InputError):
            return find_study(name.removeprefix("run_")).run
    if name not in _HOMES:
        raise AttributeError(f"module 'episodica' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
