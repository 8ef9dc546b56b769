"""Our descriptions of Theremin and TEACH, run as users run them, against traces of the authors' own programs."""

import json
from pathlib import Path

import numpy as np
import pytest

from episodica.circuits.builtin import hippocampus
from episodica.circuits.teach import Circuit
from episodica.leabra import Probe, Simulator
from episodica.leabra.masks import connect

CASES = Path(__file__).parents[1] / "leabra" / "cases"
PHASES = {"ActQ1": "act_q1", "ActM": "act_m", "ActP": "act_p"}


def theremin():
    return hippocampus.hippocampus(), {"train": hippocampus.training(), "test": hippocampus.testing()}


def teach():
    circuit = Circuit(sleep_mossy=1, postpone_practice_updates=True)
    kinds = circuit.trial_kinds()
    # The authors' tests move the running averages, and clamp ECin to the answer after scoring.
    test = kinds["test"].replace(update_averages=True, leaves_trace=True, roles={"ECout": "compare", "ECin": "target"})
    alone = test.replace(off=("Cortex", "Letter"), absolute_scale=test.absolute_scale | {"OutputToECin": 0})
    kinds |= {"semantic_pretraining": kinds["pretrain"], "retrieval_practice": kinds["practice"]}
    return circuit.network("small"), kinds | {"test": test, "test_hippocampus_only": alone}


@pytest.mark.parametrize(("name", "model"), [("e_hippocampus_v121", theremin), ("f_teach", teach)])
def test_the_circuit_retraces_the_authors_program(name, model):
    """The limits are those of a free run in tests/leabra/test_reference.py."""
    case, trace = json.loads((CASES / name / "case.json").read_text()), np.load(CASES / name / "trace.npz")
    spec, kinds = model()
    spec = spec.changed({f"{layer['name']}.shape": layer["shape"] for layer in case["layers"]})
    assert spec.names[: len(spec.layers)] == [layer["name"] for layer in case["layers"]]
    assert {p.name for p in spec.projections} == {p["name"] for p in case["projections"]}
    weights, rng = {}, np.random.default_rng(0)
    for p in spec.projections:
        mask = trace[f"mask/{p.name}"]
        if p.pattern.kind != "random":
            shapes = spec.layer(p.sender).shape, spec.layer(p.receiver).shape
            assert np.array_equal(connect(p.pattern, *shapes, p.sender == p.receiver, rng), mask.T)
        weights[p.name] = np.full(mask.shape, np.nan).T
        weights[p.name].T[mask] = trace[f"init/{p.name}/Wt"]
        assert np.abs(trace[f"init/{p.name}/Wt"] - p.weights.mean).max() == pytest.approx(
            p.weights.spread, rel=0.1, abs=1e-7
        )
    simulator, errors = Simulator(spec, weights=weights), []
    probes = {
        f"trial/{layer.name}/{theirs}": Probe(layer=layer.name, variable=ours)
        for layer in spec.layers
        for theirs, ours in PHASES.items()
    }
    for trial, kind in enumerate(kinds[name] for name in case["trials"]):
        given = ["Input", *["ECin"] * (kind.roles.get("ECin") == "target")]
        seen = simulator.run(kind, {layer: trace[f"ext/{layer}"][[trial]] for layer in given}, [*probes.values()])
        errors += [seen.array(probe.name)[0] - trace[key][trial] for key, probe in probes.items()]
    assert np.abs(np.concatenate(errors)).mean() <= 3e-4
    changes = [
        simulator.weight_matrix(p.name, linear=True).T[trace[f"mask/{p.name}"]] - trace[f"last/{p.name}/LWt"]
        for p in spec.projections
        if p.learns
    ]
    assert np.abs(np.concatenate(changes)).mean() <= 1.5e-5
