"""The engine's functions on plain arrays, to plot or to check. They run the code that simulations run."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from episodica.leabra import encode
from episodica.leabra.kernel import equations, rules
from episodica.leabra.kernel.layout import Floats, Records
from episodica.leabra.kernel.machine import entry_point
from episodica.leabra.kernel.simd import LANES, load, store
from episodica.leabra.network import Layer, NetworkSpec, Projection, whole_vectors
from episodica.leabra.parameters import XX1
from episodica.leabra.rules import XCAL, Balance, Contrast

_NXX1, _XCAL, _CONTRAST, _BALANCE, _SCALE = range(5)


@entry_point
def _evaluate(function: int, values: Floats, layers: Records, projections: Records) -> None:
    """Overwrite the first row of `values`, whose rows are the arguments, with the results."""
    x, y, z = values[0], values[1], values[2]
    for start in range(0, x.size, LANES):
        if function == _NXX1:
            store(x, start, equations.nxx1(load(x, start), layers[0]))
        elif function == _XCAL:
            store(x, start, rules.xcal(load(x, start), load(y, start), projections[0]))
        elif function == _CONTRAST:
            store(x, start, rules.contrast(load(x, start), projections[0]))
        else:
            for i in range(start, start + LANES):
                if function == _BALANCE:
                    x[i] = rules.balance_increase(x[i], projections[0])
                else:
                    x[i] = 1 / equations.expected_inputs(x[i], int(y[i]), z[i])


def _apply(function: int, *arguments: ArrayLike, xx1: XX1 = XX1(), **projection: Any) -> Floats:
    arrays = np.broadcast_arrays(*arguments)
    size = arrays[0].size
    values = np.zeros((3, whole_vectors(size)), np.float32)
    values[: len(arrays), :size] = [array.ravel() for array in arrays]
    layer, loop = Layer(name="a", shape=(1, 1), xx1=xx1), Projection(sender="a", receiver="a", **projection)
    _evaluate(function, values, *encode.parameters(NetworkSpec(layers=(layer,), projections=(loop,)))[:2])
    return values[0, :size].reshape(arrays[0].shape)


def nxx1(x: ArrayLike, parameters: XX1 = XX1()) -> Floats:
    """Return the activity for an excitation `x` above threshold."""
    return _apply(_NXX1, x, xx1=parameters)


def xcal(x: ArrayLike, threshold: ArrayLike, rule: XCAL = XCAL()) -> Floats:
    """Return the weight change for a coactivity `x`."""
    return _apply(_XCAL, x, threshold, rule=rule)


def effective_weight(linear: ArrayLike, contrast: Contrast = Contrast()) -> Floats:
    """Return ``1 / (1 + (offset * (1 - w) / w) ** gain)``. NaN stays NaN."""
    return np.where(np.isnan(linear), np.float32("nan"), _apply(_CONTRAST, np.clip(linear, 0, 1), contrast=contrast))


def linear_weight(effective: ArrayLike, contrast: Contrast = Contrast()) -> Floats:
    """Return the inverse of `effective_weight`."""
    weight = np.clip(np.asarray(effective, np.float32), 0, 1)
    with np.errstate(divide="ignore", over="ignore"):
        odds = ((1 - weight) / weight) ** np.float32(1 / contrast.gain)
    return np.asarray(1 / (1 + odds / np.float32(contrast.offset)), np.float32)


def balance_factors(mean_weight: ArrayLike, balance: Balance = Balance()) -> tuple[Floats, Floats]:
    """Return the factors on weight increases and on decreases."""
    increase = _apply(_BALANCE, mean_weight, rule=XCAL(balance=balance))
    return increase, 2 - increase


def conductance_scale(activity: ArrayLike, senders: ArrayLike, mean_connections: ArrayLike) -> Floats:
    """Return 1 over the number of a unit's inputs that are expected to be active."""
    return _apply(_SCALE, activity, senders, mean_connections)
