"""A change to any mechanism that a network uses alters what is read from it, or is refused."""

import numpy as np
import pandas as pd
import pytest

from episodica.circuits import procedures
from episodica.circuits.builtin import hippocampus
from episodica.circuits.builtin.associates import AssociatesNetwork
from episodica.circuits.builtin.free_recall import RecallCircuit
from episodica.circuits.changes import changed
from episodica.circuits.electrodes import Electrodes
from episodica.circuits.free_recall import recall_freely
from episodica.circuits.procedures import ElectrodeSettings, FreeRecall
from episodica.circuits.protocol import Protocol
from episodica.circuits.stages import Practice, Pretrain, Recall, Sleep, Study
from episodica.circuits.teach import Circuit
from episodica.errors import InputError
from episodica.leabra import Probe, Simulator
from episodica.studies.abac.settings import AbacSettings
from episodica.studies.abac.work import learn_lists
from episodica.studies.participants import take_task
from episodica.studies.practice.design import circuit_of
from episodica.studies.practice.settings import PracticeSettings
from episodica.studies.practice.work import practise_and_restudy
from episodica.studies.simulate_recall.subject import literate_subject
from episodica.studies.teach.design import TeachDesign

SEED = np.random.SeedSequence(2)
PAIRS = TeachDesign(scenes=1).pairs()
SMALL = {"DG.shape": (12, 12), "CA3.shape": (10, 10), "DGToCA3.pattern.share": 0.1}


def teach(changes):
    stages = [Pretrain(epochs=1), Study(), Practice(), Sleep(), Recall()]
    circuit = Circuit().circuit_spec(hippocampus.Shapes((6, 6), (12, 12), (10, 10)))
    protocol = Protocol(circuit, stages, PAIRS, changes=changes)
    protocol.run(protocol.subject(SEED))


def abac(changes):
    learn_lists(AbacSettings(changes=changes, max_epochs=2), "theremin", "small", 2, 0)


def practice(changes):
    practise_and_restudy(PracticeSettings(changes=changes, pairs=2), 0)


def word_pairs(changes):
    steps = [procedures.TEST_WITH_FEEDBACK] * 2 + [procedures.FINAL_TEST] * 4
    items, network = np.tile([0, 1], 3), AssociatesNetwork(changes=changes, feedback_attention=1)
    take_task(network, SEED, np.array(steps), items, items, np.tile([0, 1], (6, 1)))


def free_recall(changes):
    stage, shown = FreeRecall(distractors=0, attempts=2), pd.DataFrame({"list": 1, "item": list("abc")})
    recall_freely(
        literate_subject(RecallCircuit(changes=changes), stage, pd.Series(range(3), list("abc")), shown, SEED), stage
    )


@pytest.fixture
def readout(monkeypatch):
    """Return a function that gives a task's network and the activity that it scores. Pretraining is cut short."""
    run, seen = Simulator.run, {}

    def watched(simulator, kind, patterns, probes=(), **options):
        given = patterns if probes else {name: rows[:4] for name, rows in patterns.items()}
        recording = run(simulator, kind, given, probes, **options)
        seen["spec"] = simulator.spec
        seen["activity"] += [recording.array(probe.name).ravel() for probe in probes[:1]]
        return recording

    def read(task, changes):
        seen["activity"] = []
        task(SMALL | changes)
        return seen["spec"], np.concatenate(seen["activity"]).tobytes()

    monkeypatch.setattr(Simulator, "run", watched)
    return read


@pytest.mark.parametrize("task", [teach, abac, practice, word_pairs, free_recall])
def test_a_change_alters_the_result_or_is_refused(task, readout):
    spec, usual = readout(task, {})
    scales = {f"{p.name}.{f}": getattr(p, f) for p in spec.projections for f in ("absolute_scale", "relative_scale")}
    assert readout(task, scales)[1] == usual
    changes = {path: 0 if path.endswith("absolute_scale") else 3 * own for path, own in scales.items()}
    changes |= {f"{p.name}.rule.learning_rate": 0 for p in spec.projections}
    for layer in spec.layers:
        changes |= {f"{layer.name}.{field}.gi": 3.1 for field in ("inhibition", "pool_inhibition")}
        changes |= {f"{layer.name}.off": True, f"{layer.name}.noise": {"on": "ge", "spread": 0.02}}
    idle, refused = [], []
    for path, value in changes.items():
        try:
            idle += [path] * (readout(task, {path: value})[1] == usual)
        except InputError:
            refused.append(path)
    assert idle == []
    assert not [path for path in refused if path.endswith("absolute_scale") or path.startswith(("CA3To", "CA3.in"))]


BLUEPRINTS = {
    "theta-phase": lambda changes: changed(hippocampus.theremin(variant="theta-phase"), changes).kinds,
    "teach": lambda changes: Circuit(changes=changes).trial_kinds(),
    "practice": lambda changes: changed(circuit_of("small"), changes).kinds,
    "word pairs": lambda changes: AssociatesNetwork(changes=changes).circuit_spec().kinds,
    "free recall": lambda changes: RecallCircuit(changes=changes).circuit_spec().kinds,
}


@pytest.mark.parametrize("name", BLUEPRINTS)
def test_a_schedule_is_multiplied_by_the_new_scale_over_the_circuits_own(name):
    own, factor = BLUEPRINTS[name]({}), 2 / (10 if name == "free recall" else 4)
    after_changes = BLUEPRINTS[name]({"DGToCA3": {"Relative Scale": "2"}, "ECinToCA1.absolute_scale": 0.5})
    for key, kind in own.items():
        for field, projection, by in (("relative_scale", "DGToCA3", factor), ("absolute_scale", "ECinToCA1", 0.5)):
            before, after = (getattr(each, field).get(projection, 0) for each in (kind, after_changes[key]))
            assert after == pytest.approx(np.multiply(before, by))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"CA1.inhibition.gi": 3}, "or change CA1.pool_inhibition"),
        ({"CA3.pool_inhibition": {"on": True}}, "no pools"),
        ({"CA3.noise.spread": 0.1}, "Set CA3.noise.on too"),
        ({"CA3.noise.on": "ge"}, "no spread"),
        ({"CA3.clamp.gain": 1}, "soft clamp"),
        ({"CA3ToCA1.rule.momentum.tau": 5}, "switched off"),
        ({"ECinToDG.relative_scale": 2}, "Change absolute_scale instead"),
        ({"DGToCA3.rule.kind": "chl"}, "lets DGToCA3 learn"),
        ({"ECout.role": "hidden"}, "cannot change"),
        ({"CA3.membrane.integ": 5}, "CA3 diverges"),
    ],
)
def test_a_change_that_cannot_work_is_refused_with_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        Circuit(changes=changes).trial_kinds()


@pytest.mark.parametrize("projection", ["DGToCA3", "CA3ToCA1", "CA3ToCA3"])
@pytest.mark.parametrize("kind", ["xcal", "ec-ca1", "chl", "fixed"])
def test_another_rule_may_bring_mechanisms_that_are_off(projection, kind):
    network = changed(hippocampus.theremin(), {f"{projection}.rule.kind": kind}).network
    assert network.projection(projection).rule.kind == kind


def test_a_switch_that_the_user_sets_may_leave_a_parameter_idle():
    assert not changed(hippocampus.theremin(), {"CA3.noise": {"on": "nothing", "spread": 0.1}}).network.noisy
    stages, circuit = [Recall(changes={"CA3.noise.on": "ge"})], Circuit(changes={"CA3.noise.spread": 0.1})
    assert not Protocol(circuit.circuit_spec("small"), stages, PAIRS, changes=circuit.changes).network.noisy


def test_hebbian_learning_keeps_the_changes_that_apply_to_it():
    changes = {"CA3ToCA1.rule.norm.on": True, "CA3ToCA1.rule.hebb": 0.2, "ECinToCA3.rule.m_lrn": 0.5}
    rule = (
        AssociatesNetwork(changes=changes).with_learning("hebbian").circuit_spec().network.projection("CA3ToCA1").rule
    )
    assert (rule.norm.on, rule.hebb) == (True, 1)
    with pytest.raises(InputError, match="Hebbian learning replaces the rule"):
        AssociatesNetwork(changes=changes, learning="hebbian")


def test_a_layer_that_is_off_cannot_be_recorded():
    with pytest.raises(InputError, match="CA3 is off"):
        Electrodes(RecallCircuit(changes={"CA3.off": True}).circuit_spec().network, ["CA3"], ElectrodeSettings(), SEED)


@pytest.mark.parametrize("task", [word_pairs, free_recall])
def test_each_attempt_at_recall_has_its_own_noise(task, monkeypatch):
    run, draws = Simulator.run, []

    def watched(simulator, kind, patterns, probes=(), **options):
        noise = Probe(layer="CA1", variable="noise")
        recording = run(
            simulator, kind, {name: rows[:4] for name, rows in patterns.items()}, [*probes, noise], **options
        )
        draws.extend(recording.array(noise.name) if probes else ())
        return recording

    monkeypatch.setattr(Simulator, "run", watched)
    task({"CA1.noise": {"on": "ge", "spread": 0.01}})
    assert len(np.unique(draws, axis=0)) == {word_pairs: 6, free_recall: 2}[task]
