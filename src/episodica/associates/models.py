"""Learning rules, and the models of Chen et al. (2025) as combinations of them."""

from collections.abc import Callable, Container, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, Self

from pydantic import model_validator

from episodica.errors import InputError, unknown_name
from episodica.fitting import FittedModel
from episodica.formulas.translation import Program, names_in, translate
from episodica.settings import Settings, SettingsError

VARIABLES = {
    "target": "1 for the right option, else 0",
    "chosen": "1 for the option chosen on this practice trial, else 0",
    "reward": "1 if the choice was right (always, on a study trial), else 0",
    "test": "1 on a test trial, 0 on a study trial",
    "confidence": "the trial's confidence, from 0 to 1",
    "prediction": "the option's probability before the update on a test trial; equal to target on a study trial",
    "weight": "the option's weight before the update",
}
"""What a rule may read, for one option of one practice trial. The order is that of the forward model's rows."""

RULES = {
    "hebbian": "reward * target",
    "plain_hebbian": "target",
    "test_hebbian": "reward * test * target",
    "predictive": "target - prediction",
}
"""Named rules, which any formula may use."""

READOUT_BOUNDS = {"k": (0.0, 10.0), "b": (0.0, 10.0)}
MAX_FREE_PARAMETERS = 8
_RESULT_COLUMNS = {"experiment", "participant", "model", "loglik", "aic", "waic", "n_params", "n_choices", "flat"}
_RESULT_COLUMNS |= {"model_set", "n_params_paper", "converged", "at_bound", "cv_loglik"}


def check_names(model: str, parameters: Iterable[str], taken: Container[str] = ()) -> None:
    """Refuse names that the result tables could not hold, and parameters whose names are `taken`."""
    if model.strip() in ("", "observed") or "," in model:
        raise SettingsError('should be some text without a comma, other than "observed".', ["name"])
    for name in parameters:
        if name in _RESULT_COLUMNS or name in taken or not name.isidentifier():
            raise SettingsError(f'"{name}" cannot name a parameter. Choose another name.', ["bounds"])


class Model(Settings):
    """A learning model: initial weights from a person's earlier choices, and an update on each practice trial.

    `beta` is 1 - `alpha` when `alpha` is free, and otherwise 1 - `initial`, unless it is given bounds or a
    definition. Any other unknown name in `update` must have `bounds`, and is fitted.
    """

    name: str
    """The label in tables and figures."""
    update: str
    """The change in one option's weight, as a formula of variables, named rules and parameters."""
    description: str = ""
    """A few words for figures."""
    initial: Literal["alpha"] | float = "alpha"
    """The scale of the initial weights: fitted, as "alpha", or a fixed number."""
    bounds: dict[str, tuple[float, float]] = {}
    """Bounds of further free parameters, or other bounds for alpha, k and b."""
    derived: dict[str, str] = {}
    """Parameters that are formulas of the free ones."""
    readout: Literal["sigmoid", "softmax"] = "sigmoid"
    """The paper's normalised sigmoid, or its limit for large b, which has no b. Recall has its own readout."""
    retrieved: bool = False
    """Whether, on a test without feedback, what was retrieved stands in for the answer shown. Our extension."""
    forgets: bool = False
    """Whether the weights lose the share `forgetting` by the longest delay. Our extension."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_names(self.name, [*self.bounds, *self.derived], taken=VARIABLES | RULES)
        for name, (low, high) in self.bounds.items():
            if low > high:
                raise SettingsError(f"the lower bound, {low}, is above the upper one.", ["bounds", name])
        if len(self.parameters) > MAX_FREE_PARAMETERS:
            raise SettingsError(f"a model may have {MAX_FREE_PARAMETERS} parameters at most.", ["bounds"])
        for formula in self.derived.values():
            translate(formula, self.rates, {})
        used = {name for formula in [self.update, *self.derived.values()] for name in names_in(formula)}
        for name in self.bounds.keys() - used - {"alpha", *READOUT_BOUNDS, *self._forgetting}:
            raise SettingsError(f'"{name}" has bounds, but the update does not use it.', ["bounds"])
        self.program()
        return self

    @property
    def _forgetting(self) -> dict[str, tuple[float, float]]:
        return {"forgetting": (0.0, 0.99)} if self.forgets else {}

    @property
    def rates(self) -> tuple[str, ...]:
        """The parameters that a formula may read."""
        alpha = ["alpha"] if self.initial == "alpha" else []
        names = dict.fromkeys([*alpha, *self.bounds, *self._forgetting])
        return tuple(name for name in names if name not in READOUT_BOUNDS)

    @property
    def parameters(self) -> dict[str, tuple[float, float]]:
        """Every parameter's bounds, in the forward model's order. Equal bounds fix a parameter."""
        bounds = {"alpha": (0.0, 1.0)} | READOUT_BOUNDS | self._forgetting | self.bounds
        if self.readout == "softmax":
            bounds["b"] = (0.0, 0.0)
        return {name: bounds[name] for name in (*self.rates, *READOUT_BOUNDS)}

    @property
    def free(self) -> list[str]:
        """The parameters that are fitted."""
        return [name for name, (low, high) in self.parameters.items() if low < high]

    @property
    def definitions(self) -> dict[str, str]:
        """The formula of each parameter that is not searched for, alpha and beta included."""
        implied, rates = {"alpha": repr(self.initial), "beta": "1 - alpha"}, self.rates
        return {name: formula for name, formula in (implied | self.derived).items() if name not in rates}

    def program(self, formula: str | None = None) -> Program:
        """Return the instructions of the update, or of another formula in the model's terms."""
        return _program(formula or self.update, self.rates, tuple(self.definitions.items()))


@lru_cache(maxsize=512)
def _program(formula: str, rates: tuple[str, ...], definitions: tuple[tuple[str, str], ...]) -> Program:
    return translate(formula, [*VARIABLES, *rates], RULES | dict(definitions))


def learning_model(
    rule: Callable[..., Any], *, bounds: Mapping[str, tuple[float, float]] | None = None, **fields: Any
) -> Model:
    """Return the model whose update is `rule`: a function that gives the change in one option's weight.

    Its arguments are taken by name from `VARIABLES`, `RULES`, `alpha` and `beta`. Any other argument is a free
    parameter, and needs `bounds`. `fields` are the other fields of `Model`.

    >>> def surprise(target, prediction, beta):
    ...     return beta * abs(target - prediction) * (target - prediction)
    >>> learning_model(surprise).free
    ['alpha', 'k', 'b']
    """
    from episodica.formulas.tracing import trace

    defaults = {"name": rule.__name__, "description": (rule.__doc__ or "").strip().partition("\n")[0].rstrip(".")}
    return Model(update=trace(rule), bounds=dict(bounds or {}), **defaults | fields)


_SECOND_RATE = {"bounds": {"beta2": (0, 1)}}
_BUILT_IN: dict[str, tuple[str, str, dict[str, Any]]] = {
    "1": ("initial", "0", {"initial": 1}),
    "2": ("Hebbian", "hebbian", {"initial": 0}),
    "3": ("predictive", "predictive", {"initial": 0}),
    "4": ("initial + Hebbian", "beta * hebbian", {}),
    "5": ("initial + predictive", "beta * predictive", {}),
    "6": ("Hebbian + predictive", "hebbian + predictive", {"initial": 0}),
    "7": ("initial + Hebbian + predictive", "beta * (hebbian + predictive)", {}),
    "8": ("initial + Hebbian without reward", "beta * plain_hebbian", {}),
    "9": ("initial + Hebbian on correct tests", "beta * test_hebbian", {}),
    "10": (
        "reward and punishment, as run",
        "beta * plain_hebbian + beta2 * reward * (test * target - prediction)",
        _SECOND_RATE,
    ),
    "10p": (
        "reward and punishment, as described",
        "beta * plain_hebbian + beta2 * (test_hebbian - (1 - reward) * chosen)",
        _SECOND_RATE,
    ),
    "10f": (
        "reward and punishment, slip repaired",
        "beta * plain_hebbian + beta2 * (test_hebbian - (1 - reward) * prediction)",
        _SECOND_RATE,
    ),
    "7s": (
        "Model 7 with separate rates",
        "beta * hebbian + beta2 * predictive",
        {
            "bounds": {"hebbian_share": (0, 1)},
            "derived": {"beta": "(1 - alpha) * hebbian_share", "beta2": "(1 - alpha) * (1 - hebbian_share)"},
        },
    ),
}
MODELS = {
    name: Model(name=name, description=description, update=update, **fields)
    for name, (description, update, fields) in _BUILT_IN.items()
}
DEFAULT_MODELS = (*map(str, range(1, 11)), "10p")
EXTENSIONS = {"retrieved": ("retrieved", "from what was retrieved"), "forgetting": ("forgets", "with forgetting")}
"""Endings of a model's name, as in 8-retrieved-forgetting: the field that each sets, and its description."""
BASELINES = {"means": "each condition's mean", "outcome-means": "means by condition and practice success"}


AnyModel = Model | FittedModel


def find_model(model: AnyModel | str | int, custom: tuple[AnyModel, ...] = ()) -> AnyModel:
    """Return a built-in or `custom` model by its name."""
    if isinstance(model, AnyModel):
        return model
    known = MODELS | {own.name: own for own in custom}
    name = str(model).strip()
    base, _, ending = name.rpartition("-")
    if name not in known and base and (ending := ending.lower()) in EXTENSIONS:
        rule, (field, about) = find_model(base, custom), EXTENSIONS[ending]
        if not isinstance(rule, Model):
            raise InputError(f'only a learning rule can take the ending "-{ending}", and {base} is none.')
        description = ", ".join(filter(None, [rule.description, about]))
        return rule.replace(name=f"{rule.name}-{ending}", description=description, **{field: True})
    if name in BASELINES and name not in known:
        raise InputError(f'leave out "{name}": the baselines are fitted whenever one of our extensions is.')
    if name not in known and name.lower() not in MODELS:
        if name[:1].isdigit():
            raise InputError(f'there is no model "{name}". Choose from: {", ".join(known)}.')
        raise unknown_name("model", name, known)
    return known.get(name) or MODELS[name.lower()]
