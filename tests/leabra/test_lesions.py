"""Lesions of single units, and of a share of a layer."""

import numpy as np
import pytest

from episodica.errors import InputError
from episodica.leabra import FFFB, TEST, Layer, NetworkSpec, Probe, Projection, Simulator

ACTS = [Probe(layer=name, variable="act", every="cycle") for name in ("In", "Mid", "Out")]


def chain(shape):
    layers = [Layer(name="In", shape=(4, 5), role="input"), Layer(name="Mid", shape=shape, pool_inhibition=FFFB())]
    return NetworkSpec(
        layers=[*layers, Layer(name="Out", shape=(2, 5), role="compare")],
        projections=[Projection(sender="In", receiver="Mid"), Projection(sender="Mid", receiver="Out")],
    )


def test_a_lesioned_layer_inhibits_itself_as_if_it_lacked_those_units():
    """Emergent leaves units that are off out of the means and maxima of FFFB."""
    cut = [0, 7, 20, 39]
    whole = Simulator(chain((1, 2, 4, 5)).changed({"Mid.lesion.units": cut}))
    weights = {"InToMid": np.delete(whole.weight_matrix("InToMid"), cut, axis=1)}
    smaller = Simulator(chain((1, 2, 3, 6)), weights=weights)
    patterns = {"In": np.random.default_rng(0).random((3, 20)) < 0.3}
    lesioned, expected = (each.run(TEST, patterns, ACTS)["Mid/act"].values for each in (whole, smaller))
    assert expected.max() > 0.5
    assert not lesioned[..., cut].any()
    np.testing.assert_allclose(np.delete(lesioned, cut, axis=-1), expected, atol=1e-4)


def silent_inputs(network, share):
    with network.configured({"In.lesion.share": share}):
        acts = network.run(TEST, {"In": np.ones((1, 20))}, ACTS)["In/act"].values
    return set(np.flatnonzero(acts[0].max(axis=0) == 0))


def test_a_share_is_the_subjects_own_grows_by_adding_units_and_is_undone(tmp_path):
    network, other = (Simulator(chain((4, 5)), seed=seed) for seed in (1, 2))
    few, many = silent_inputs(network, 0.25), silent_inputs(network, 0.5)
    assert (len(few), len(many), len(silent_inputs(network, 1))) == (5, 10, 20)
    assert few < many != silent_inputs(other, 0.5)
    assert not silent_inputs(network, 0)
    network.save(tmp_path / "network.npz")
    assert silent_inputs(Simulator.load(tmp_path / "network.npz"), 0.5) == silent_inputs(network.fork(), 0.5) == many


def test_lesioned_units_send_nothing_and_make_no_error():
    network = Simulator(chain((4, 5)).changed({"In.lesion.share": 1, "Out.lesion.units": [0, 1]}))
    probes = [*ACTS, Probe(layer="Out", variable="sse"), Probe(layer="Mid", variable="ge", every="cycle")]
    seen = network.run(TEST, {"In": np.ones((1, 20)), "Out": np.ones((1, 10))}, probes)
    assert not seen["Mid/ge"].any()
    assert seen["Out/sse"].item() == pytest.approx(8)
    with pytest.raises(InputError, match=r"Out.lesion.units: names unit 10, but the layer has units 0 to 9"):
        network.configure({"Out.lesion.units": 10})
