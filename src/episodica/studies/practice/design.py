"""The circuit, list and stages of retrieval practice against restudy."""

import numpy as np

from episodica.circuits.builtin.hippocampus import TRISYNAPTIC, Size, benchmark, mossy, testing, training
from episodica.circuits.contract import CircuitSpec
from episodica.circuits.protocol import Protocol
from episodica.circuits.stages import Fork, Practice, Recall, Restudy, Study
from episodica.circuits.stimuli import flipped, list_contexts, vocabulary
from episodica.studies.practice.settings import PracticeSettings

_HOLDS_MOSSY_BACK = {"theremin": True, "no-edl": False}


def circuit_of(size: Size) -> CircuitSpec:
    circuit, kinds = benchmark(size), {}
    # As in the authors' program, each change waits for the next trial, and tests move the slow averages.
    again = training().replace(targets_from={}, update_weights="at-next-start")
    for variant, held_back in _HOLDS_MOSSY_BACK.items():
        weak, strong = (mossy(0 if held_back else scale, scale) for scale in (1, 4))
        kinds[f"{variant} practice"] = again.replace(relative_scale=weak, learning=TRISYNAPTIC)
        kinds[f"{variant} restudy"] = again.replace(relative_scale=strong)
        kinds[f"{variant} test"] = testing().replace(relative_scale=weak, update_averages=True)
    targets = {name: ("ECout",) for name, kind in kinds.items() if kind.learning != ()}
    return circuit.replace(kinds=circuit.kinds | kinds, targets=targets)


def _conditions(variant: str) -> Fork:
    second = {"where": {"phase": "second"}, "order": "shuffled"}
    practice = Practice(feedback=True).replace(kind=f"{variant} practice", **second)
    restudy = Restudy().replace(kind=f"{variant} restudy", **second)
    test = Recall(kind=f"{variant} test", where={"phase": ("final",)}, show=("cue", "context"), scoring="completion")
    return Fork(factor="condition", branches={"practice": (practice, test), "restudy": (restudy, test)})


def protocol_for(settings: PracticeSettings, rng: np.random.Generator) -> Protocol:
    """Return one subject's task. Each pair's context drifts by one unit a pool before each later phase."""
    cues, words, (context,) = (vocabulary(count, rng) for count in (settings.pairs, settings.pairs, 1))
    contexts = {"study": list_contexts(context, settings.pairs, 4, rng)}
    contexts["second"] = flipped(contexts["study"], 1, rng)
    contexts["final"] = flipped(contexts["second"], 1, rng)
    labels = [str(i) for i in range(settings.pairs)]
    table = [
        {"phase": phase, "item": i, "cue": i, "word": i, "context": f"{phase} {i}"}
        for phase in contexts
        for i in labels
    ]
    drawn = {"cue": [*cues] * 3, "word": [*words] * 3, "context": [*np.concatenate([*contexts.values()])]}
    patterns = {part: {row[part]: one for row, one in zip(table, drawn[part], strict=True)} for part in drawn}
    stages = (
        Study(where={"phase": ("study",)}, order="shuffled"),
        Fork(factor="variant", branches={variant: (_conditions(variant),) for variant in _HOLDS_MOSSY_BACK}),
    )
    circuit = circuit_of(settings.size)
    return Protocol(circuit, stages, table, changes=settings.changes, patterns=patterns, measures=("correct",))
