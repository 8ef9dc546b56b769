"""Paired-associate learning: trial tables, learning models and their fits. `docs/fit.md` is the manual."""

from episodica.lazy import on_first_use

# Imported on first use, so that reading a table does not load the compiler.
_HOMES = {
    "design": ["Design", "schedule"],
    "learner": ["Learner"],
    "models": ["MODELS", "Model", "learning_model"],
    "person": ["encode"],
    "trials": ["prepare_trials"],
    "reading": ["read_trials"],
}
__all__ = [name for names in _HOMES.values() for name in names]
__getattr__ = on_first_use(__name__, _HOMES)
