"""Whole analyses, from input to result tables. `studies/NAME.py` has `run_NAME` and, in camel case, `NameSettings`."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from episodica.errors import unknown_name

if TYPE_CHECKING:
    from episodica.runs import Results
    from episodica.settings import Settings

STUDIES = (
    "teach",
    "abac",
    "practice",
    "experiment",
    "view",
    "fit",
    "recover",
    "recall",
    "decode",
    "calibrate",
    "simulate_associates",
    "simulate_recall",
    "synth_associates",
    "synth_recall",
    "synth_ieeg",
    "sweep",
)


def study_name(given: str) -> str:
    """Return the registered name of a study, which may be written as its command is: "simulate recall"."""
    name = "_".join(given.lower().replace("-", " ").split())
    if name not in STUDIES:
        raise unknown_name("study", given, STUDIES)
    return name


def study_function(name: str) -> "Callable[..., Results]":
    """Return the function that runs a study."""
    return getattr(import_module(f"episodica.studies.{name}"), f"run_{name}")


def study_settings(name: str) -> "type[Settings]":
    """Return the class of a study's settings."""
    return getattr(import_module(f"episodica.studies.{name}"), f"{name.title().replace('_', '')}Settings")


def takes_input(name: str, *, optional: bool = False) -> bool:
    """Tell whether a study needs files to read, or with `optional`, whether it accepts any."""
    import inspect

    first = next(iter(inspect.signature(study_function(name)).parameters.values()))
    return first.name != "config" and (optional or first.default is first.empty)
