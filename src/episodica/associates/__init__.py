"""Paired-associate learning: trial tables, learning models and their fits. `docs/fit.md` is the manual."""

from importlib import import_module
from typing import Any

# Imported on first use, so that reading a table does not load the compiler.
_HOMES = {
    "Design": "design",
    "Learner": "learner",
    "MODELS": "models",
    "Model": "models",
    "encode": "person",
    "learning_model": "models",
    "prepare_trials": "trials",
    "read_trials": "reading",
    "schedule": "design",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
