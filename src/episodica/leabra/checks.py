"""Checks of descriptions against each other, which need no network to be built."""

from typing import Any

from episodica.errors import InputError, unknown_name
from episodica.leabra.network import NetworkSpec, inhibition_groups
from episodica.leabra.rules import Fixed
from episodica.leabra.trials import FreeRun, TrialKind


def check_kind(spec: NetworkSpec, kind: TrialKind) -> None:
    """Refuse a trial kind that does not fit the network."""
    try:
        for name in kind.off:
            if name not in spec.names:
                raise unknown_name("layer or projection", name, spec.names)
        for name in (*kind.roles, *kind.inhibition):
            spec.layer(name)
        tiring = kind.depression.projections if kind.depression else None
        for name in (*(kind.learning or ()), *(tiring or ()), *kind.absolute_scale, *kind.relative_scale):
            spec.projection(name)
        for target, source in kind.targets_from.items():
            if spec.layer(target).size != spec.layer(source).size:
                raise InputError(f"{target} cannot be clamped to {source}, which has another number of units.")
            if kind.roles.get(target, spec.layer(target).role) != "target":
                raise InputError(f'{target} is to be clamped to {source}, so its role must be "target".')
    except InputError as error:
        raise InputError(f'trial kind "{kind.name}": {error}') from None


def check_free_run(spec: NetworkSpec, block: FreeRun) -> None:
    """Refuse a free-running block that does not fit the network."""
    check_kind(spec, block.as_trial(spec))
    try:
        for name in block.stability_layers or ():
            spec.layer(name)
        for name in block.learning_rate if isinstance(block.learning_rate, dict) else ():
            spec.projection(name)
    except InputError as error:
        raise InputError(f'block "{block.name}": {error}') from None


def check_stable(spec: NetworkSpec) -> None:
    """Refuse steps so long that conductances swing ever wider, or that activity overshoots its range."""
    for layer in spec.layers:
        membrane = layer.membrane
        if not layer.off and (membrane.integ >= 2 * membrane.g_tau or membrane.integ > membrane.vm_tau):
            raise InputError(
                f"the layer {layer.name} diverges with membrane.integ = {membrane.integ:g}. Keep that below twice "
                f"g_tau ({membrane.g_tau:g}), and no higher than vm_tau ({membrane.vm_tau:g})."
            )


def check_same_structure(old: NetworkSpec, new: NetworkSpec) -> None:
    """Refuse changes that the state of a built network cannot follow."""

    def structure(spec: NetworkSpec) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        for layer in spec.layers:
            expected = None if layer.name in fixed else layer.expected_activity.init
            parts[layer.name] = (layer.shape, inhibition_groups(layer), layer.averages.init, layer.avg_l.init, expected)
        for p in spec.projections:
            momentum = not isinstance(p.rule, Fixed) and p.rule.momentum.on
            parts[p.name] = (p.sender, p.receiver, p.pattern, p.weights, p.contrast, p.rule.kind, momentum)
        return parts

    fixed = {layer.name for layer in (*old.layers, *new.layers) if layer.expected_activity.fixed}
    before, after = structure(old), structure(new)
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    if changed or list(before) != list(after):
        raise InputError(
            f"{', '.join(changed) or 'the order of the parts'}: shapes, connections, first weights, starting averages, "
            "contrast, the kind of rule, and whether pool inhibition and momentum are on, cannot change once a network "
            "is built. Make this change in the description that the network is built from."
        )
