import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from episodica.circuits.builtin.hippocampus import hippocampus
from episodica.circuits.teach import Circuit
from episodica.errors import InputError
from episodica.leabra import Fixed, Full, Layer, NetworkSpec, OneToOne, PoolOneToOne, Projection, Random, Simulator
from episodica.leabra.masks import connect

SHAPES = st.sampled_from([(1, 1), (2, 3), (5, 7), (2, 3, 1, 1), (2, 1, 3, 6), (1, 3, 2, 2)])
PATTERNS = st.sampled_from([Full(), OneToOne(), PoolOneToOne(), Random(share=0.05), Random(share=0.6)])


def two_layers(sender, receiver, *projections):
    layers = [Layer(name=n, shape=shape, pool_inhibition={"on": True}) for n, shape in (("a", sender), ("b", receiver))]
    return NetworkSpec(layers=layers, projections=projections)


def mask(pattern, sender, receiver):
    return connect(pattern, sender, receiver, False, np.random.default_rng(0)).astype(int)


def test_paired_patterns():
    assert_array_equal(mask(OneToOne(sender_start=1, count=2), (1, 4), (1, 3)), np.eye(4, 3, -1) * [1, 1, 0])
    assert_array_equal(mask(PoolOneToOne(), (1, 2, 1, 2), (2, 1, 1, 3)), np.kron(np.eye(2), np.ones((2, 3))))
    assert_array_equal(mask(PoolOneToOne(), (1, 2), (2, 1, 1, 3)), np.kron(np.eye(2), np.ones((1, 3))))
    assert_array_equal(mask(PoolOneToOne(receiver_start=1), (1, 2), (3, 1, 1, 1)), [[0, 1, 1]] * 2)
    assert_array_equal(mask(PoolOneToOne(count=2), (3, 1, 1, 1), (1, 2)), [[1, 1], [1, 1], [0, 0]])
    assert_array_equal(mask(PoolOneToOne(), (1, 2), (3, 1)), np.eye(2, 3))


def test_random_connections_round_halves_up_and_can_be_shared():
    forward = Projection(sender="a", receiver="b", pattern=Random(share=0.25, draw="x"))
    back = Projection(sender="b", receiver="a", pattern=forward.pattern.replace(reciprocal=True))
    lateral = Projection(sender="a", receiver="a", pattern=Random(share=0.5))
    simulator = Simulator(two_layers((2, 5), (3, 3), forward, back, lateral))
    connected = {name: ~np.isnan(simulator.weight_matrix(name)) for name in ("aTob", "aToa")}
    assert set(connected["aTob"].sum(axis=0)) == {3}
    assert set(connected["aToa"].sum(axis=0)) == {5}
    assert not connected["aToa"].diagonal().any()
    assert_array_equal(simulator.weight_matrix("bToa"), simulator.weight_matrix("aTob").T)


def test_a_change_can_set_a_parameter_back_to_none():
    spec = two_layers((1, 1), (1, 1), Projection(sender="a", receiver="b")).changed({"aTob.rule.l_lrn": 0.5})
    assert [s.projections[0].rule.l_lrn for s in (spec, spec.changed({"aTob.rule.l_lrn": None}))] == [0.5, None]


def test_first_weights_are_uniform_and_symmetric():
    weights = Simulator(two_layers((9, 9), (1, 1), Projection(sender="a", receiver="a"))).weight_matrix("aToa")
    assert_array_equal(weights, weights.T)
    assert np.nanquantile(weights, [0, 0.25, 0.5, 1]) == pytest.approx([0.25, 0.375, 0.5, 0.75], abs=0.015)


@pytest.mark.filterwarnings("ignore:.*no synapses")
@given(SHAPES, SHAPES, PATTERNS, st.booleans())
def test_every_layout_holds_and_sends_its_weights(sender, receiver, pattern, fixed):
    projection = Projection(sender="a", receiver="b", pattern=pattern, **{"rule": Fixed()} if fixed else {})
    spec, rng = two_layers(sender, receiver, projection), np.random.default_rng(1)
    connected = mask(pattern, sender, receiver)
    weights = np.where(connected, rng.random(connected.shape, np.float32), np.float32("nan"))
    simulator, pattern = Simulator(spec, weights={"aTob": weights}), rng.random(len(weights)) < 0.7
    assert_array_equal(simulator.weight_matrix("aTob"), weights)
    simulator.clamp(a=pattern)
    simulator.settle(6)
    expected = 0.95 * pattern @ np.nan_to_num(weights) * simulator.projection_state("aTob", "g_scale")
    assert simulator.state("b", "ge_raw") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("spec", "units", "synapses"), [(hippocampus("small"), 3_818, 676_852), (Circuit().network(), 15_668, 23_960_220)]
)
def test_published_networks_have_their_sizes(spec, units, synapses):
    """Counted from the authors' programs."""
    rng, shapes = np.random.default_rng(0), {layer.name: layer.shape for layer in spec.layers}
    masks = [
        connect(p.pattern, shapes[p.sender], shapes[p.receiver], p.sender == p.receiver, rng) for p in spec.projections
    ]
    assert (sum(layer.size for layer in spec.layers), sum(map(np.count_nonzero, masks))) == (units, synapses)


@pytest.mark.parametrize(
    ("projections", "shape", "message"),
    [
        ([{"sender": "A", "receiver": "b"}], (2, 2), r'projections\[0\].sender: .* Did you mean "a"'),
        ([{"sender": "a", "receiver": "b"}] * 2, (2, 2), 'two parts are named "aTob"'),
        ([{"sender": "a", "receiver": "b", "pattern": Full(sender_pools=[1])}], (2, 2), "has pools 0 to 0"),
        ([{"sender": "a", "receiver": "a"}], (1000, 1000), "the limits are"),
        ([], (2, 2, 2), "needs 2 numbers"),
    ],
)
def test_wrong_descriptions_are_refused(projections, shape, message):
    with pytest.raises(InputError, match=message):
        two_layers(shape, (2, 2), *projections)


def test_descriptions_load_no_numerical_library():
    program = """
import sys
from episodica.leabra import TRAIN, Layer, NetworkSpec, Probe, Projection, checks
spec = NetworkSpec(layers=[Layer(name="a", shape=(2, 2))], projections=[Projection(sender="a", receiver="a")])
checks.check_kind(spec.changed({"a.inhibition.gi": 2}), TRAIN), Probe(layer="a")
print(sorted({"numpy", "pandas", "numba", "xarray"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
