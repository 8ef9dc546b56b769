"""Holding any model's parameters at given values, and freeing those that it holds by default."""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from episodica.errors import unknown_name
from episodica.fitting.contract import FittedModel, Parameter
from episodica.settings import SettingsError

M = TypeVar("M", bound=FittedModel)


def constrain(models: Sequence[M], fixed: Mapping[str, float] | None = None, free: Collection[str] = ()) -> list[M]:
    """Return copies of the models with parameters `fixed` or `free`. Each takes those that its bounds leave open."""
    fixed = fixed or {}
    if not fixed and not free:
        return list(models)
    declared = [{name: Parameter(*given) for name, given in model.parameters.items()} for model in models]
    wanted: dict[str, float | None] = {**dict.fromkeys(free), **fixed}
    for name, value in wanted.items():
        if name in fixed and name in free:
            raise SettingsError(f"{name} is also among the free parameters. Choose one.", ["fixed"])
        _check(name, value, declared)
    changed = [copy.copy(model) for model in models]
    for model, parameters in zip(changed, declared, strict=True):
        model.parameters = {
            name: one._replace(held=wanted[name]) if name in wanted and one.low < one.high else one
            for name, one in parameters.items()
        }
    return changed


def _check(name: str, value: float | None, declared: list[dict[str, Parameter]]) -> None:
    setting = ["free"] if value is None else ["fixed", name]
    found = [parameters[name] for parameters in declared if name in parameters]
    if not found:
        known = list(dict.fromkeys(name for parameters in declared for name in parameters))
        raise SettingsError(str(unknown_name("parameter", name, known)), setting[:1])
    adjustable = [one for one in found if one.low < one.high]
    if not adjustable and all(one.low != value for one in found):
        raise SettingsError(f"the chosen models define {name} as {found[0].low:g}. Choose another model.", setting)
    for one in adjustable:
        if value is not None and not one.low <= value <= one.high:
            raise SettingsError(f"should lie from {one.low:g} to {one.high:g}, but is {value:g}.", setting)
