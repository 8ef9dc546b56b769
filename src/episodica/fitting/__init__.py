"""Fitting, comparing and recovering any model that keeps the contract `FittedModel`. The manual is `docs/models.md`."""

from episodica.fitting.contract import FittedModel, Parameter
from episodica.lazy import on_first_use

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
__getattr__ = on_first_use(__name__, _HOMES)
