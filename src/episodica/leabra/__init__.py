"""The Leabra algorithm: describe a network, build a simulator from it, and run trials."""

from episodica.leabra.connections import Full, OneToOne, PoolOneToOne, Random
from episodica.leabra.network import Layer, NetworkSpec, Projection
from episodica.leabra.parameters import (
    FFFB,
    XX1,
    Averages,
    Clamp,
    ExpectedActivity,
    LongAverage,
    Membrane,
    Noise,
    Rest,
    SelfInhibition,
    Sending,
)
from episodica.leabra.patterns import fit_patterns
from episodica.leabra.recording import Recording
from episodica.leabra.rules import CHL, XCAL, Balance, Contrast, EcCa1, Fixed, InitialWeights, Momentum, Normalisation
from episodica.leabra.simulator import Simulator
from episodica.leabra.trials import TEST, TRAIN, Probe, TrialKind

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
    "EcCa1",
    "ExpectedActivity",
    "Fixed",
    "Full",
    "InitialWeights",
    "Layer",
    "LongAverage",
    "Membrane",
    "Momentum",
    "NetworkSpec",
    "Noise",
    "Normalisation",
    "OneToOne",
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
