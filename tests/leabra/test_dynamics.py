"""What the Go traces do not cover, against the Go unit tests' values and a plain NumPy oracle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from episodica.leabra import TRAIN, XCAL, Layer, NetworkSpec, OneToOne, Probe, Projection, Simulator, functions
from episodica.settings import resolve


@pytest.mark.parametrize(
    ("norm", "momentum", "expected"),
    [
        (False, False, (0.50001, 0.50003326, 0.50008655, 0.5000876)),
        (True, False, (0.50151914, 0.5049973, 0.51300585, 0.5131602)),
        (False, True, (0.5000011, 0.5000032, 0.5000086, 0.50000894)),
        (True, True, (0.500152, 0.5004996, 0.5013011, 0.5013164)),
    ],
)
def test_learning_matches_the_go_unit_test(norm, momentum, expected):
    """Values: emer/leabra v1.1.8, TestNetLearn. The change is a small difference of products, good to 0.5%."""
    roles = {"Input": "input", "Hidden": "hidden", "Output": "target"}
    rule = resolve(XCAL, **{"norm.on": norm, "momentum.on": momentum})
    shared = {"pattern": OneToOne(), "rule": rule, "weights": {"spread": 0}}
    spec = NetworkSpec(
        layers=[Layer(name=name, shape=(4, 1), role=role, membrane={"gbar_l": 0.2}) for name, role in roles.items()],
        projections=[
            Projection(sender="Input", receiver="Hidden", **shared),
            Projection(sender="Hidden", receiver="Output", **shared),
            Projection(sender="Output", receiver="Hidden", relative_scale=0.2, **shared),
        ],
        version="1.1.8",
    )
    simulator, found = Simulator(spec), []
    for unit in range(2):
        simulator.run(TRAIN, {"Input": np.eye(4)[[unit]], "Output": np.eye(4)[[unit]]})
        found.append([simulator.weight_matrix(name)[unit, unit] for name in ("InputToHidden", "HiddenToOutput")])
    assert_allclose(np.transpose(found).ravel() - 0.5, np.subtract(expected, 0.5), rtol=0.005, atol=3e-7)


LAYERS = st.fixed_dictionaries(
    {
        "shape": st.sampled_from([(3, 7), (2, 2, 3, 3), (1, 3, 1, 17)]),
        "inhibition": st.fixed_dictionaries({"on": st.booleans(), "max_vs_avg": st.sampled_from([0, 0.4])}),
        "pool_inhibition": st.fixed_dictionaries({"on": st.booleans(), "gi": st.sampled_from([1.2, 2])}),
        "self_inhibition": st.fixed_dictionaries({"on": st.booleans()}),
        "clamp": st.fixed_dictionaries({"hard": st.booleans(), "avg": st.booleans(), "gain": st.just(0.7)}),
        "rest": st.fixed_dictionaries({"decay": st.sampled_from([0, 0.5, 1])}),
        "noise": st.fixed_dictionaries(
            {"on": st.sampled_from(["nothing", "ge", "vm", "act"]), "spread": st.just(0.01)}
        ),
    }
)


@given(LAYERS, st.integers(0, 1000))
def test_each_cycle_follows_the_equations(parameters, seed):
    """The oracle takes the engine's state before each cycle, so no threshold can tip the two apart."""
    layer, rng = Layer(name="b", **parameters), np.random.default_rng(seed)
    inhibitory = Projection(sender="a", receiver="b", label="i", inhibitory=True, absolute_scale=0.1)
    projections = [Projection(sender="a", receiver="b", label="e"), inhibitory]
    sim = Simulator(
        NetworkSpec(layers=[Layer(name="a", shape=(4, 5), role="input"), layer], projections=projections), seed
    )
    pools = int(np.prod(layer.shape[:-2]))
    groups = [(layer.inhibition, 1), *[(layer.pool_inhibition, pools)] * (pools > 1)]
    feedback, names = [np.zeros((count, 1)) for _, count in groups], ("act", "ge", "vm", "gi_syn", "gi_self")
    for _ in range(2):
        given, ext = rng.random(20) < 0.25, np.where(rng.random(layer.size) < 0.3, rng.random(layer.size), np.nan)
        before, keep = [sim.state("b", name) for name in names], 1 - layer.rest.decay
        sim.clamp(a=given, b=ext)
        for name, value, rest in zip(names, before, (0, 0, 0.4, 0, 0), strict=True):
            assert_allclose(sim.state("b", name), rest + keep * (value - rest), atol=1e-6)
        feedback = [keep * value for value in feedback]
        raw, gi_raw = (0.95 * given @ sim.weight_matrix(p) * sim.projection_state(p, "g_scale") for p in "ei")
        if not layer.clamp.hard:
            raw = np.where(np.isnan(ext), raw, 0.2 * 0.7 * ext + 0.8 * raw if layer.clamp.avg else raw + 0.7 * ext)
        noise = {on: sim.state("b", "noise") * (layer.noise.on == on) for on in ("ge", "vm", "act")}
        for _ in range(12):
            act, ge, vm, gi_syn, gi_self = (sim.state("b", name) for name in names)
            sim.settle(1)
            ge = ge + (raw - ge) / 1.4 + noise["ge"]
            shared = np.zeros(layer.size)
            for (fffb, count), fbi in zip(groups, feedback, strict=True):
                g, a = ge.reshape(count, -1), act.reshape(count, -1).mean(1, keepdims=True)
                x = (1 - fffb.max_vs_avg) * g.mean(1, keepdims=True) + fffb.max_vs_avg * g.max(1, keepdims=True)
                fbi += (a - fbi) / 1.4
                own = np.repeat(fffb.on * fffb.gi * (np.maximum(x - 0.1, 0) + fbi), layer.size // count)
                shared = own if count == 1 else np.maximum(shared, own)
            gi = shared + gi_syn + (gi_raw - gi_syn) / 1.4
            gi += layer.self_inhibition.on * (gi_self + (0.4 * act - gi_self) / 1.4)
            vm = np.clip(vm + (ge * (1 - vm) + 0.1 * (0.3 - vm) + gi * (0.25 - vm)) / 3.3 + noise["vm"], 0, 2)
            drive = np.where((act < 0.01) & (vm <= 0.5), vm - 0.5, ge - 0.5 * gi - 0.04)
            act = act + (functions.nxx1(drive) - act) / 3.3 + noise["act"]
            if layer.clamp.hard:
                act = np.where(np.isnan(ext), act, np.minimum(ext, 0.95))
                vm = np.where(np.isnan(ext), vm, 0.5 + act / 100)
            assert_allclose([sim.state("b", name) for name in ("ge", "gi", "vm", "act")], [ge, gi, vm, act], atol=3e-5)


@pytest.mark.parametrize(("distribution", "sd"), [("gaussian", 0.02), ("uniform", 0.02 / 3**0.5)])
def test_noise_has_its_distribution(distribution, sd):
    noise = {"on": "ge", "fixed": False, "distribution": distribution, "mean": 0.01, "spread": 0.02}
    simulator = Simulator(NetworkSpec(layers=[Layer(name="a", shape=(10, 10), noise=noise)]))
    values = simulator.run(TRAIN, {}, [Probe(layer="a", variable="noise", every="cycle")]).array("a/noise")[0]
    assert (values.mean(), values.std(axis=0).mean()) == pytest.approx((0.01, sd), rel=0.06)
