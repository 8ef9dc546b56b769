"""The Leabra engine on one core, on trained networks."""

import itertools
import tempfile
from pathlib import Path
from runpy import run_path

import numpy as np
import sleep
from timing import Row, cpu_seconds

from episodica.circuits.builtin.hippocampus import Shapes, testing, training
from episodica.circuits.protocol import Protocol
from episodica.circuits.stages import Practice, Pretrain, Recall, Sleep, Study
from episodica.circuits.teach import Circuit
from episodica.circuits.training import train
from episodica.compiled import compiled
from episodica.leabra import CHL, TRAIN, Custom, Probe, Simulator
from episodica.studies.abac.design import circuit_of, protocol_for
from episodica.studies.abac.settings import AbacSettings
from episodica.studies.teach.design import TARGETS, TeachDesign

SEED = np.random.SeedSequence(77)
WHOLE_TRIAL = [Probe(layer="ECout", variable="act_p")]  # without it, a test that leaves no trace stops after 75 cycles


@compiled(fastmath=True)
def _read(values):
    total, rows = np.float32(0), values.reshape(8, -1)
    for i in range(rows.shape[1]):
        for row in range(8):
            total += rows[row, i]
    return total


def cache_bandwidth() -> float:
    """Return the bytes a second at which one core reads 8 MB, about the size of the rows that are active in TEACH."""
    values = np.ones(2_000_000, np.float32)
    _read(values)
    return 50 * values.nbytes / min(cpu_seconds(lambda: [_read(values) for _ in range(50)], 1) for _ in range(7))


def bytes_moved(network, kind, patterns) -> float:
    """Count what a trial must read: a row of weights for each change sent, and nine values a unit in each cycle."""
    spec = network.spec
    probes = [Probe(layer=layer.name, variable="act_sent", every="cycle") for layer in spec.layers]
    probes += [Probe(layer=p.name, variable="g_scale", every="cycle") for p in spec.projections]
    seen = network.run(kind.as_test(), {name: values[:6] for name, values in patterns.items()}, probes)
    count = 100 * 9 * sum(layer.size for layer in spec.layers if layer.name not in kind.off)
    for projection in spec.projections:
        sent = np.diff(seen.array(f"{projection.sender}/act_sent"), axis=1, prepend=0) != 0
        sent &= seen.array(f"{projection.name}/g_scale")[..., None] > 0
        count += sent.sum(axis=1).mean(axis=0) @ np.isfinite(network.weight_matrix(projection.name)).sum(axis=1)
    return 4.0 * count


def trial_seconds(network, kind, patterns, probes=(), repeats=3) -> float:
    return cpu_seconds(lambda: network.run(kind, patterns, probes), repeats) / len(patterns["Input"])


def studied_teach(size, epochs=8):
    subject = Protocol(Circuit().circuit_spec(size), [], TeachDesign().pairs()).subject(SEED)
    for stage in (Pretrain(), Study(epochs=epochs)):
        train(subject, stage)
    return subject, subject.network


def teach_rows() -> list[Row]:
    (subject, network), bandwidth, rows = studied_teach("paper"), cache_bandwidth(), []
    for stage in (Study(), Practice(where=TARGETS), Sleep(), Recall()):
        kind, _, patterns, _ = next(subject.trials(stage))
        # Each kind is timed where the experiment has it, and practice over all of its 16 epochs.
        probes, epochs = WHOLE_TRIAL if stage.do == "test" else (), 16 if stage.do == "practice" else 3
        seconds, moved = trial_seconds(network, kind, patterns, probes, epochs), bytes_moved(network, kind, patterns)
        method = f"paper size, 100 cycles; floor: {moved / 1e6:.0f} MB read at {bandwidth / 1e9:.0f} GB/s"
        rows.append(Row(f"TEACH {stage.do} trial", seconds, floor=moved / bandwidth, method=method))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.npz")
        chores = {
            "Build": lambda: Simulator(network.spec, SEED),
            "Fork": network.fork,
            "Save": lambda: network.save(path),
        }
        chores["Load"] = lambda: Simulator.load(path)
        return rows + [Row(f"{name} TEACH", cpu_seconds(work), method="paper size") for name, work in chores.items()]


def theremin_rows() -> list[Row]:
    rng, rows = np.random.default_rng(SEED), []
    for size in ("small", "medium", "large"):
        protocol = protocol_for(AbacSettings(), circuit_of(AbacSettings(), "theremin", size), 20, rng)
        subject, method, first_list = protocol.subject(SEED), "20 pairs, after 3 epochs", {"list": "ab"}
        train(subject, Study(where=first_list, epochs=3))
        network, stages = subject.network, (Study(where=first_list), Recall(where=first_list, show=("cue", "context")))
        pairs, cues = (next(subject.trials(stage))[2] for stage in stages)
        seconds = trial_seconds(network, training(), pairs, repeats=5)
        rows.append(Row(f"Theremin {size}, training trial", seconds, method=method))
        seconds = trial_seconds(network, testing(), cues, repeats=5)
        rows.append(Row(f"Theremin {size}, test trial", seconds, method=method))
    return rows


def own_chl(s, r, w, hebb, s_avg_cor, s_avg_thr, minus_q1):
    """CHL as a user would write it."""
    if s.act_p_mean < s_avg_thr:
        return 0
    error = s.act_p * r.act_p - (s.act_q1 * r.act_q1 if minus_q1 else s.act_m * r.act_m)
    correction = 0.5 / np.maximum(s_avg_thr, 0.5 + s_avg_cor * (s.act_p_avg_eff - 0.5))
    return hebb * r.act_p * (s.act_p * correction - w) + (1 - hebb) * error * (1 - w if error > 0 else w)


def with_own_chl(spec):
    """Return the network with `own_chl` wherever it has CHL."""
    own, changes = {"hebb", "s_avg_cor", "s_avg_thr", "minus_q1"}, {}
    for projection in spec.projections:
        if isinstance(rule := projection.rule, CHL):
            shared, parameters = rule.model_dump(exclude={"kind", *own}), rule.model_dump(include=own)
            changes[f"{projection.name}.rule"] = Custom(change=own_chl, parameters=parameters, **shared)
    return spec.changed(changes)


def own_rule_row() -> Row:
    circuit, trained = circuit_of(AbacSettings(), "theremin", "small"), {}
    for network in (circuit.network, with_own_chl(circuit.network)):
        protocol = protocol_for(AbacSettings(), circuit.replace(network=network), 20, np.random.default_rng(SEED))
        subject, stage = protocol.subject(SEED), Study(where={"list": "ab"}, epochs=3)
        train(subject, stage)
        trained[subject.network] = next(subject.trials(stage))[2]
    # They take turns, so that a busy machine slows both alike.
    turns = [[trial_seconds(n, training(), pairs, repeats=1) for n, pairs in trained.items()] for _ in range(15)]
    built_in, own = np.median(turns, axis=0)
    work = "Theremin small, training trial with CHL as a user's rule"
    return Row(work, own, "built-in CHL", built_in, method="20 pairs, after 3 epochs")


def ra25_row() -> Row:
    example = run_path(str(Path(__file__).parents[1] / "examples" / "textbook_network.py"))
    network, patterns = Simulator(example["network"]), {"Input": example["inputs"], "Output": example["targets"]}
    seconds = trial_seconds(network, TRAIN, patterns, repeats=101)
    return Row("ra25 training trial", seconds, method="147 units, one `run` call an epoch")


def scaling_rows() -> list[Row]:
    rows = []
    for shapes in (Shapes((30, 35), (70, 70), (50, 50)), Shapes((58, 58), (125, 125), (90, 90))):
        subject, network = studied_teach(shapes, epochs=1)
        kind, _, patterns, _ = next(subject.trials(Study()))
        synapses = sum(np.isfinite(network.weight_matrix(p.name)).sum() for p in network.spec.projections)
        seconds = trial_seconds(network, kind, patterns, repeats=1)
        method = f"second epoch; {seconds / synapses * 1e9:.2f} ns a synapse"
        rows.append(Row(f"Study trial, {synapses / 1e6:.0f} million synapses", seconds, method=method))
    return rows


def measure() -> list[Row]:
    return list(
        itertools.chain(teach_rows(), theremin_rows(), [own_rule_row(), ra25_row()], sleep.measure(), scaling_rows())
    )


if __name__ == "__main__":
    for row in measure():
        print(row, f"({row.method})")
