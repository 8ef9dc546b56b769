"""Replay traces of schapirolab/leabra-sleep (da827864) through the public simulator.

The replay is forced: after each cycle is compared, activity is overwritten with the recorded one. The limits are those
that come with the traces. A free replay can tip a threshold, so it is asked only of the trace that is known to bear it.
"""

import json
import math
import os
from collections import defaultdict
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest

from episodica.leabra import Depression, FreeRun, NetworkSpec, Oscillation, Simulator

WAKING = run_path(str(Path(__file__).with_name("test_reference.py")))  # it reads the same layers and projections
COPIES = Path(__file__).parent / "sleep_cases"
ROOT = Path(os.environ.get("EPISODICA_SLEEP_CASES", COPIES))
FOLDERS = [path.parent for path in sorted(ROOT.glob("*/case.json"))]
FORCED = {"GScale": 1e-6, "Act": 5e-5, "Corr": 1e-9, "stability": 1e-9, "phase": 0}
FORCED |= dict.fromkeys(("Ge", "Gi", "Vm", "Ca", "EffWt", "DWt", "Wt", "LWt"), 5e-6)
FREE = {"GScale": 1e-6, "Act": 1e-3, "Corr": 1e-4, "stability": 1e-4, "phase": 0}
FREE |= dict.fromkeys(("Ge", "Gi", "Vm"), 5e-4) | dict.fromkeys(("Ca", "EffWt", "DWt", "Wt", "LWt"), 2e-5)


def describe(entry):
    # The program writes 3.14 for pi, and sets each cycle's inhibition in the cycle before.
    wave = {"period": entry["period"] * math.pi / 3.14, "onset": 1}
    return FreeRun(
        **{key: entry[key] for key in FreeRun.model_fields.keys() & entry.keys()},
        off=entry["layers_off"],
        depression=Depression(inc=entry["inc"], dec=entry["dec"]),
        inhibition={name: Oscillation(amplitude=size, **wave) for name, size in entry["amplitude"].items()},
    )


class Replay:
    def __init__(self, folder, forced):
        case, self.trace = json.loads((folder / "case.json").read_text()), dict(np.load(folder / "trace.npz"))
        spec = NetworkSpec(
            layers=[WAKING["build_layer"](folder, entry) for entry in case["layers"]],
            projections=[WAKING["build_projection"](folder, entry, ever_learns=False) for entry in case["projections"]],
            version="1.1.8",
        )
        self.sim = Simulator(spec, weights={p.name: self.matrix(p.name, "Wt") for p in spec.projections})
        for projection in (p for p in spec.projections if p.learns):
            self.sim.set_weights(projection.name, self.matrix(projection.name, "LWt"), linear=True)
        self.worst, self.unread = defaultdict(float), set(self.trace)
        for entry in case["blocks"]:
            self.run(describe(entry), forced)

    def matrix(self, name, variable):
        mask = self.trace[f"mask/{name}"]
        matrix = np.full(mask.shape, np.nan, np.float32)
        matrix[mask] = self.trace[f"init/{name}/{variable}"]
        return matrix.T

    def compare(self, key, ours, at=...):
        self.unread.discard(key)
        quantity = key.rpartition("/")[2]
        self.worst[quantity] = np.max(np.abs(ours - self.trace[key][at]), initial=self.worst[quantity])

    def compare_synapses(self, prefix, variable, read, at=...):
        for name in (projection.name for projection in self.sim.spec.projections):
            if f"{prefix}/{name}/{variable}" in self.trace:
                self.compare(f"{prefix}/{name}/{variable}", read(name).T[self.trace[f"mask/{name}"]], at)

    def run(self, block, forced):
        sim, trace, name = self.sim, self.trace, block.name
        layers = [layer.name for layer in sim.spec.layers if layer.name not in block.off]
        snapshots, events = (trace.get(f"{name}/{what}/cycle", np.zeros(0)).tolist() for what in ("snapshot", "event"))
        with sim.running_free(block, start={layer: trace[f"{name}/start/{layer}/Act"] for layer in layers}) as running:
            for projection in sim.spec.projections:
                if not {projection.sender, projection.receiver} & {*block.off}:
                    self.compare(
                        f"{name}/start/{projection.name}/GScale", sim.projection_state(projection.name, "g_scale")
                    )
            for cycle in range(block.cycles):
                running.advance(1)
                for layer in layers:
                    for variable in ("Act", "Ge", "Gi", "Vm"):
                        self.compare(f"{name}/cycle/{layer}/{variable}", sim.state(layer, variable.lower()), cycle)
                    if forced:
                        sim.set_state(layer, "act", trace[f"{name}/cycle/{layer}/Act"][cycle])
                if cycle in snapshots:
                    at = snapshots.index(cycle)
                    self.compare_synapses(f"{name}/snapshot", "Ca", running.calcium, at)
                    self.compare_synapses(f"{name}/snapshot", "EffWt", running.depressed_weights, at)
                if cycle in events:
                    at = events.index(cycle)
                    self.compare_synapses(f"{name}/event", "DWt", lambda p: sim.projection_state(p, "pending"), at)
            activity = running.activity()
        assert [event.cycle for event in activity.events] == events
        self.compare(f"{name}/stability", activity.stability)
        self.compare(f"{name}/phase", activity.phase)
        for layer in layers:
            self.compare(f"{name}/cycle/{layer}/Corr", activity.layer_stability[layer])
        self.compare_synapses(f"{name}/last", "Wt", sim.weight_matrix)
        self.compare_synapses(f"{name}/last", "LWt", lambda p: sim.weight_matrix(p, linear=True))

    def beyond(self, limits):
        return {quantity: error for quantity, error in self.worst.items() if not error <= limits[quantity]}


def test_there_are_cases():
    assert FOLDERS, f"no */case.json under {ROOT}"


@pytest.mark.parametrize("folder", FOLDERS, ids=[folder.name for folder in FOLDERS])
def test_forced_replay(folder):
    replay = Replay(folder, forced=True)
    assert not replay.beyond(FORCED)
    given = ("mask/", "init/", "/start/", "/snapshot/cycle", "/event/cycle")
    assert not [key for key in replay.unread if replay.trace[key].size and not any(part in key for part in given)]


def test_free_replay():
    replay = Replay(COPIES / "a_nrem_rem", forced=False)
    assert replay.worst.keys() == FREE.keys()
    assert not replay.beyond(FREE)
