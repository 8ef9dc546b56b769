"""What only large networks do: weights cached in 16 bits, and layers that take their cycles in a row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from episodica.leabra import TRAIN, Layer, NetworkSpec, Probe, Projection, Simulator, encode, memory

SHAPES = {"Input": (5, 5), "Feeder": (9, 9), "Wide": (45, 45), "Next": (46, 46), "Last": (6, 6)}
LINKS = ["Input Feeder", "Feeder Wide", "Last Wide", "Wide Wide", "Wide Next", "Next Last"]
LOOP = NetworkSpec(
    layers=[
        Layer(name=name, shape=shape, role="input" if name == "Input" else "hidden") for name, shape in SHAPES.items()
    ],
    projections=[Projection(sender=sender, receiver=receiver) for sender, receiver in map(str.split, LINKS)],
)
PATTERNS = {"Input": np.random.default_rng(0).random((2, 25)) < 0.3}


@pytest.mark.parametrize("weight", [0.5, 1e-4], ids=["usual", "faint"])
def test_packed_weights_keep_the_limit_of_the_reference_traces(monkeypatch, weight):
    """As in `test_reference.py`, activity is forced after each cycle, here to that under float32 weights."""
    changes = {"weights.mean": weight, "weights.spread": weight / 2, "absolute_scale": 0.5 / weight}
    spec = LOOP.changed({f"WideTo{to}.{key}": value for to in ("Wide", "Next") for key, value in changes.items()})
    packed = Simulator(spec)
    monkeypatch.setattr(memory, "_PACKED_FROM", np.inf)
    exact, worst = Simulator(spec), 0
    for network in (packed, exact):
        network.clamp(Input=PATTERNS["Input"][0])
    for _ in range(50):
        for network in (packed, exact):
            network.settle(1)
        for layer in SHAPES:
            for variable in ("act", "ge", "gi", "vm"):
                worst = max(worst, np.abs(packed.state(layer, variable) - exact.state(layer, variable)).max())
            packed.set_state(layer, "act", exact.state(layer))
    assert exact.state("Next", "act_sent").any()
    assert 0 < worst <= 5e-5
    assert not np.array_equal(packed.state("Next", "ge_raw"), exact.state("Next", "ge_raw"))
    assert_allclose(packed.state("Next", "ge_raw"), exact.state("Next", "ge_raw"), rtol=5e-6)


def test_results_depend_neither_on_the_order_of_cycles_nor_on_copying(tmp_path):
    assert encode.parameters(LOOP).layers["waits"].tolist() == [False, True, True, False, True]
    network, kind = Simulator(LOOP), TRAIN.replace(absolute_scale={"WideToNext": (1, 0, 1, 1)})
    network.run(kind, PATTERNS)
    network.run(kind.as_test(), PATTERNS)  # fills the cache, which no copy gets
    network.save(tmp_path / "network.npz")
    stepped, loaded = network.fork(), Simulator.load(tmp_path / "network.npz")
    stepped.run(kind, PATTERNS, [Probe(layer="Last", variable="act", every="cycle")])
    for each in (network, loaded):
        each.run(kind, PATTERNS)
        for projection in LOOP.projections:
            assert_array_equal(each.weight_matrix(projection.name), stepped.weight_matrix(projection.name))
