"""Drawing a network's connections and first weights."""

import hashlib
import warnings
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from episodica.errors import InputError
from episodica.leabra.connections import Random, round_half_up
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.masks import connect
from episodica.leabra.network import NetworkSpec, Projection
from episodica.leabra.parameters import Lesion


def digest(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def stream(seed: np.random.SeedSequence, label: str) -> np.random.Generator:
    """Return random numbers that depend on a name, so that adding a part to a network leaves the others alone."""
    key = (*seed.spawn_key, digest(label.encode()))
    return np.random.default_rng(np.random.SeedSequence(seed.entropy, spawn_key=key))


def living_units(seed: int, name: str, size: int, lesion: Lesion) -> Floats:
    """Return 1 for each of a layer's units that a lesion spares, and 0 for the others."""
    order = stream(np.random.SeedSequence(seed), f"lesion/{name}").permutation(size)
    living = np.ones(size, np.float32)
    living[[*order[: round_half_up(lesion.share * size)], *lesion.units]] = 0
    return living


def checked_weights(spec: NetworkSpec, name: str, weights: ArrayLike) -> Floats:
    projection, matrix = spec.projection(name), np.asarray(weights, np.float32)
    shape = (spec.layer(projection.sender).size, spec.layer(projection.receiver).size)
    if matrix.shape != shape:
        raise InputError(f"the weights of {name} need the shape (senders, receivers), {shape}, not {matrix.shape}.")
    if np.any((matrix < 0) | (matrix > 1)):
        raise InputError(f"the weights of {name} must lie between 0 and 1, with NaN where there is no synapse.")
    return matrix


def _draw(spec: NetworkSpec, projection: Projection, seed: np.random.SeedSequence) -> Floats:
    pattern, initial = projection.pattern, projection.weights
    shapes = spec.layer(projection.sender).shape, spec.layer(projection.receiver).shape
    label = pattern.draw if isinstance(pattern, Random) and pattern.draw else projection.name
    mask = connect(pattern, *shapes, projection.sender == projection.receiver, stream(seed, f"connections/{label}"))
    rng, count = stream(seed, f"weights/{projection.name}"), np.count_nonzero(mask)
    uniform = initial.distribution == "uniform"
    values = rng.random(count, np.float32) if uniform else rng.standard_normal(count, np.float32)
    values *= initial.spread * (2 if uniform else 1)
    values += initial.mean - initial.spread * uniform
    np.clip(values, 0, 1, out=values)
    if count == mask.size:
        return values.reshape(mask.shape)
    matrix = np.full(mask.shape, np.nan, np.float32)
    matrix[mask] = values
    return matrix


def initial_weights(spec: NetworkSpec, seed: np.random.SeedSequence, given: Mapping[str, ArrayLike]) -> list[Floats]:
    """Return each projection's effective weights, (senders, receivers), with NaN where there is no synapse."""
    matrices = {name: checked_weights(spec, name, weights) for name, weights in given.items()}
    matrices |= {p.name: _draw(spec, p, seed) for p in spec.projections if p.name not in given}
    for projection in spec.projections:
        matrix = matrices[projection.name]
        if not (projection.off or projection.may_be_empty) and all(np.isnan(row).all() for row in matrix):
            if projection.name not in given:
                raise InputError(
                    f"{projection.name} was built with no synapses. Widen its pattern or its layers, switch it off, or "
                    "set may_be_empty."
                )
            warnings.warn(f"{projection.name} was built with no synapses: all its weights are NaN.", stacklevel=3)
    for forward in spec.projections:
        back = next((p for p in spec.projections if (p.receiver, p.sender) == (forward.sender, forward.receiver)), None)
        if back is None or back.name in given or not (forward.weights.symmetric and back.weights.symmetric):
            continue
        if spec.layer_number(forward.sender) <= spec.layer_number(forward.receiver):
            mirrored = matrices[forward.name].T.copy()
            shared = ~(np.isnan(mirrored) | np.isnan(matrices[back.name]))
            np.copyto(matrices[back.name], mirrored, where=np.tril(shared) if back is forward else shared)
    return [matrices[projection.name] for projection in spec.projections]
