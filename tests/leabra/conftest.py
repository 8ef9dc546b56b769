import numpy as np
import pytest

from episodica.circuits.builtin.hippocampus import Shapes, hippocampus, training
from episodica.leabra import Simulator

TINY = Shapes((4, 5), (12, 12), (9, 9), (2, 2, 4, 4))


@pytest.fixture
def patterns():
    return {"Input": np.random.default_rng(1).random((7, 64)) < 0.2}


@pytest.fixture
def trained(patterns):
    """A small hippocampus with every kind of state: noise, momentum, postponed changes and deferred decay."""
    changes = {"ECinToCA3.rule.momentum.on": True, "ECinToCA3.rule.norm.on": True}
    changes |= {"CA1.noise": {"on": "ge", "spread": 0.002, "fixed": False}}
    simulator = Simulator(hippocampus(TINY).changed(changes), seed=3)
    simulator.run(training(), patterns)
    simulator.run(training().replace(update_weights="at-next-start", learning=("CA3ToCA3", "ECinToDG")), patterns)
    return simulator
