"""Fitting, comparing and recovering any model that keeps the contract `FittedModel`. The manual is `docs/models.md`."""

from importlib import import_module
from typing import Any

from episodica.fitting.contract import FittedModel, Parameter

# Imported on first use, so that settings can name a model without loading NumPy.
_HOMES = {
    "estimates": ["Fit", "fit", "intervals", "cross_validate"],
    "constraints": ["constrain"],
    "conditions": ["vary"],
    "pooling": ["pool"],
    "people": ["fit_people"],
    "comparison": ["compare"],
    "recovery": ["simulate_and_fit", "parameter_recovery", "model_recovery", "simulate_and_pool", "pooling_recovery"],
}
__all__ = ["FittedModel", "Parameter"]
__all__ += [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
