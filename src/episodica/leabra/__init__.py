"""The Leabra algorithm: describe a network, build a simulator from it, and run trials.

The descriptions load no numerical library. What computes is imported when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from episodica.leabra.connections import Full, Matrix, OneToOne, PoolOneToOne, Random
from episodica.leabra.network import Layer, NetworkSpec, Projection
from episodica.leabra.parameters import (
    FFFB,
    XX1,
    Averages,
    Clamp,
    ExpectedActivity,
    Lesion,
    LongAverage,
    Membrane,
    Noise,
    Rest,
    SelfInhibition,
    Sending,
)
from episodica.leabra.rules import (
    CHL,
    XCAL,
    Balance,
    Contrast,
    Custom,
    EcCa1,
    Fixed,
    InitialWeights,
    Momentum,
    Normalisation,
)
from episodica.leabra.trials import TEST, TRAIN, Depression, FreeRun, Oscillation, Probe, TrialKind

if TYPE_CHECKING:
    from episodica.leabra.patterns import fit_patterns
    from episodica.leabra.recording import Recording
    from episodica.leabra.simulator import Simulator

_HOMES = {"fit_patterns": "patterns", "Recording": "recording", "Simulator": "simulator"}
__all__ = [
    "CHL",
    "FFFB",
    "TEST",
    "TRAIN",
    "XCAL",
    "XX1",
    "Averages",
    "Balance",
    "Clamp",
    "Contrast",
    "Custom",
    "Depression",
    "EcCa1",
    "ExpectedActivity",
    "Fixed",
    "FreeRun",
    "Full",
    "InitialWeights",
    "Layer",
    "Lesion",
    "LongAverage",
    "Matrix",
    "Membrane",
    "Momentum",
    "NetworkSpec",
    "Noise",
    "Normalisation",
    "OneToOne",
    "Oscillation",
    "PoolOneToOne",
    "Probe",
    "Projection",
    "Random",
    "Recording",
    "Rest",
    "SelfInhibition",
    "Sending",
    "Simulator",
    "TrialKind",
    "fit_patterns",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
