"""Running a replay stage, and naming what the network replayed."""

import numpy as np
import pandas as pd

from episodica.circuits import scoring
from episodica.circuits.inside import stage_name
from episodica.circuits.stages import Pair, Replay
from episodica.circuits.subject import Given, Scores, Subject
from episodica.circuits.testing import run_test
from episodica.leabra import FreeRun
from episodica.leabra.free_running import Activity
from episodica.leabra.weights import stream


def free_run(subject: Subject, block: Replay) -> tuple[FreeRun, Given]:
    """Return a stage's next block, with its thresholds, and its cue. Run them under the stage's `changes`."""
    plan, cue = subject.plan, {}
    sleep = plan.free_run(block)
    if block.cue:
        cued = plan.chosen(block.replace(where=block.cue))
        cue = _patterns(subject, block, cued, plan.shown(block))
    if block.plus_threshold is None:
        with subject.network.configured(block.changes) as network:
            sleep = network.find_thresholds(sleep, cue).block
    return sleep, cue


def replay(subject: Subject, block: Replay) -> Scores:
    """Keep a row for each block and each learning event. Return the scores of the tests that follow the blocks."""
    scores: Scores = []
    for _ in range(block.blocks):
        subject.blocks_slept += 1
        sleep, cue = free_run(subject, block)
        with subject.network.configured(block.changes) as network:
            seen = network.run_free(sleep, watch=subject.plan.replayed_in(block), cue=cue)
        place = {"stage": stage_name(block), "block": subject.blocks_slept}
        events: Scores = [(pair, place | event) for pair, event in named_events(subject, block, seen)]
        summary = {
            "cycles": block.cycles,
            "events": len(events),
            "recognised": sum(event["recognised"] for _, event in events),
            "abandoned": len(seen.abandoned),
            "plus_threshold": sleep.plus_threshold,
            "minus_threshold": sleep.lower_threshold,
            "stable_share": np.mean(seen.stability >= sleep.plus_threshold),
            "highest_stability": seen.stability.max(),
            "least_stable_layer": pd.DataFrame(seen.layer_stability).mean().idxmin(),
        }
        subject.keep("replays", events)
        subject.keep("replay_blocks", pd.DataFrame([place | summary]))
        if block.test:
            scores += run_test(subject, block.test, subject.blocks_slept)
    return scores


def _patterns(subject: Subject, block: Replay, pairs: list[Pair], parts: list[str]) -> Given:
    """Return some parts of the items as they lie in the layers where replay is read."""
    given, home = subject.now(block, subject.lexicon.patterns(pairs, parts)), subject.plan.circuit.home
    return {layer: given.get(layer, given[home]) for layer in subject.plan.replayed_in(block)}


def named_events(subject: Subject, block: Replay, seen: Activity) -> Scores:
    """Return each learning event with the item that is nearest to the mean activity of its plus phase."""
    if not seen.events:
        return []
    # Items with the same pattern are tied, so the table's order must not decide between them.
    pairs = subject.plan.chosen(block)
    pairs = [pairs[row] for row in stream(subject.seed, f"replay/{subject.blocks_slept}").permutation(len(pairs))]
    given = _patterns(subject, block, pairs, [part for part in subject.plan.circuit.parts if part in pairs[0]])
    items, states = (np.hstack([layers[name] for name in given]) for layers in (given, seen.plus_mean))
    full_strength = np.float32(0.5) * items  # activity without input is weaker than a clamped pattern
    best, match, _ = scoring.best_match(full_strength, states, states)
    wrong = ((states > 0.5) != (items[best] > 0.5)).sum(axis=1)
    return [
        (pairs[row], event._asdict() | {"match": near, "wrong_units": units, "recognised": near >= block.threshold})
        for event, row, near, units in zip(seen.events, best, match.tolist(), wrong.tolist(), strict=True)
    ]
