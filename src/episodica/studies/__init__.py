"""Whole analyses, from input to result tables. Each folder here declares one as `STUDY`, and imports nothing heavy."""

import pkgutil
from functools import cache
from importlib import import_module

from episodica.errors import unknown_name
from episodica.studies.contract import Input, Study, name_of_command

__all__ = ["FAMILIES", "RECALL_READING", "STUDIES", "TRIAL_READING", "Input", "Study", "all_studies", "find_study"]

STUDIES = tuple(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
"""The names of the built-in studies."""
FAMILIES = {
    "simulate": "Let a network or a model take a task as a participant.",
    "synth": "Write synthetic input with a planted truth.",
}
"""The first words that several commands share."""
TRIAL_READING = ("columns", "rating_range", "feedback", "overrides", "min_accuracy", "review")
RECALL_READING = ("columns", "subjects", "task", "first_list", "event_types", "layout", "key", "list_length")
"""Every study that reads a kind of data has the same options for it."""


@cache
def all_studies() -> dict[str, Study]:
    """Return the built-in studies, and those that installed packages list in the entry points `episodica.studies`."""
    from importlib.metadata import entry_points

    added = [point.load() for point in entry_points(group="episodica.studies")]
    return {study.name: study for study in added} | {name: find_study(name) for name in STUDIES}


def find_study(given: Study | str) -> Study:
    """Return a study by its name, which may be written as its command is: "simulate recall"."""
    if isinstance(given, Study):
        return given
    name = name_of_command(str(given))
    if name in STUDIES:
        return import_module(f"{__name__}.{name}").STUDY
    if name not in all_studies():
        raise unknown_name("study", given, all_studies())
    return all_studies()[name]
