"""The one place where a user's changes meet a circuit's network and the schedules of its trial kinds."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from episodica.circuits.contract import CircuitSpec
from episodica.errors import InputError
from episodica.leabra import NetworkSpec, Projection, TrialKind
from episodica.leabra.checks import check_kind, check_stable
from episodica.leabra.selectors import Edit, edits
from episodica.settings import flatten

Changes = Mapping[str, Any]
_OF_A_SOFT_CLAMP = ("clamp.gain", "clamp.avg", "clamp.avg_gain")
_OVERRULED_BY_A_CLAMP = ("inhibition", "pool_inhibition", "self_inhibition", "xx1", "membrane", "noise")


def changed(circuit: CircuitSpec, *changes: Changes, elsewhere: Iterable[Changes] = ()) -> CircuitSpec:
    """Return a circuit's own description under changes, of which later ones win. Refuse one that can do nothing.

    A schedule is multiplied by the new scale over the circuit's own. `elsewhere` has the changes of other stages,
    which may switch on what these ones tune.
    """
    if not any(changes):
        return circuit
    network, made = circuit.network, list[Edit]()
    for layer in changes:
        made += edits(network.parts, layer)
        network = network.changed(layer)
    others = []
    for layer in elsewhere:
        with suppress(InputError):  # its own stage says what is wrong with it
            others += edits(network.parts, layer)

    def why_idle(name: str, field: str) -> str | None:
        named = {edit.field.lower() for edit in (*made, *others) if name in edit.parts}
        return _why_idle(circuit, network, name, field, named)

    for path in differences(circuit.network, network):
        name, _, field = path.partition(".")
        if field in ("name", "label", "role"):
            raise InputError(f"{path} cannot change: the circuit's trial kinds rely on it.")
        # A selector is of use as long as one of its parts heeds it.
        last = next((edit for edit in reversed(made) if name in edit.parts and edit.field.lower() == field), None)
        if (reason := why_idle(name, field)) and all(why_idle(each, field) for each in (last.parts if last else ())):
            raise InputError(f"the change to {path} would do nothing: {reason}.")
    check_stable(network)
    for kind in circuit.kinds.values():
        check_kind(network, kind)
    kinds = {name: _rescheduled(kind, circuit.network, network) for name, kind in circuit.kinds.items()}
    return circuit.replace(network=network, kinds=kinds)


def _rescheduled(kind: TrialKind, before: NetworkSpec, network: NetworkSpec) -> TrialKind:
    schedules: dict[str, dict[str, Any]] = {"absolute_scale": {}, "relative_scale": {}}
    for field, schedule in schedules.items():
        for name, scale in getattr(kind, field).items():
            own, new = (getattr(spec.projection(name), field) for spec in (before, network))
            if new != own == 0:
                raise InputError(f"{name}.{field} follows a schedule and is 0 in the circuit, so it cannot be scaled.")
            factor = 1 if new == own else new / own
            schedule[name] = tuple(factor * each for each in scale) if isinstance(scale, tuple) else factor * scale
    return kind.replace(**schedules)


def _why_idle(circuit: CircuitSpec, network: NetworkSpec, name: str, field: str, named: Collection[str]) -> str | None:
    """Say why a parameter has no say. A switch that the user sets is left to them, so that a sweep can cross it."""
    part = list(network.parts.values())[circuit.network.names.index(name)]
    values, group = flatten(part.model_dump()), field.rpartition(".")[0]
    if isinstance(part, Projection):
        peers = [p for p in network.projections if (p.receiver, p.inhibitory) == (part.receiver, part.inhibitory)]
        if field == "relative_scale" and part.relative_scale and len(peers) == 1:
            return f"{part.receiver} has no other such input to weigh it against. Change absolute_scale instead"
        if field.startswith("rule.") and not any(_lets_learn(kind, part) for kind in circuit.kinds.values()):
            return f"none of this circuit's trial kinds lets {name} learn"
    elif group == "pool_inhibition" and len(part.shape) == 2:
        return f"{name} has no pools. Change {name}.inhibition instead"
    elif part.role == "input" and group in _OVERRULED_BY_A_CLAMP and part.clamp.hard:
        fed = any(p.receiver == name for p in network.projections)  # then replay and `ask` may set it free
        return None if fed or "clamp.hard" in named else f"{name} is clamped to its pattern"
    elif field in _OF_A_SOFT_CLAMP and part.clamp.hard and "clamp.hard" not in named:
        return f"only a soft clamp has it. Set {name}.clamp.hard to false too"
    elif field == "noise.on" and not (part.noise.spread or part.noise.mean or "noise.spread" in named):
        return f"the noise has no spread. Set {name}.noise.spread too"
    if values.get(f"{group}.on") in (False, "nothing") and field in named and f"{group}.on" not in named:
        pooled = group == "inhibition" and values["pool_inhibition.on"]
        return f"it is switched off. Set {name}.{group}.on too" + f", or change {name}.pool_inhibition" * pooled
    return None


def _lets_learn(kind: TrialKind, projection: Projection) -> bool:
    listed = kind.learning is None or projection.name in kind.learning
    return listed and not {projection.name, projection.sender, projection.receiver} & {*kind.off}


def differences(own: NetworkSpec, network: NetworkSpec) -> dict[str, Any]:
    """Return the changes that turn one network into the other, however the user spelt them."""
    found: dict[str, Any] = {}
    for old, new in zip(own.parts.values(), network.parts.values(), strict=True):
        if old != new:
            before, after = (flatten(part.model_dump(), f"{old.name}.") for part in (old, new))
            found |= {path: value for path, value in after.items() if path not in before or before[path] != value}
    return found
