"""The Leabra algorithm: describe a network, build a simulator from it, and run trials.

The descriptions load no numerical library. What computes is imported when first used.
"""

from typing import TYPE_CHECKING

from episodica.lazy import on_first_use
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

__getattr__ = on_first_use(
    __name__, {"patterns": ["fit_patterns"], "recording": ["Recording"], "simulator": ["Simulator"]}
)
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
