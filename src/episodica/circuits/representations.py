"""The analyses of one pass of recorded trials, and the check that a design's `inside` can be done."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import Float32Array as Floats
from episodica.circuits.block import column_named
from episodica.circuits.conditions import Condition
from episodica.circuits.inside import Comparison, Inside, is_among, stage_name
from episodica.circuits.plan import Plan
from episodica.circuits.stages import Block, Pair, plain_label
from episodica.circuits.subject import Kept, Scores
from episodica.errors import InputError, unknown_name
from episodica.leabra import Simulator
from episodica.stats.patterns import correlations, mean_of_defined, overlaps, sparseness

MAX_VALUES = 200_000_000
MAX_COMPARED = 2_000
Chosen = NDArray[np.bool_]


def _matching(pairs: Sequence[Pair], first: str, second: str) -> Chosen:
    names = column_named(first, pairs), column_named(second, pairs)
    ours, theirs = (np.array([plain_label(pair[name]) for pair in pairs]) for name in names)
    return (ours[:, None] == theirs) & (theirs != "")


def compared_items(pairs: Sequence[Pair], comparison: Comparison) -> Chosen:
    """Mark the trials, (first, second), that a comparison takes. No item is compared with itself."""
    chosen = ~_matching(pairs, "item", "item")
    for column in comparison.same:
        chosen &= _matching(pairs, column, column)
    for column in comparison.different:
        chosen &= ~_matching(pairs, column, column)
    return chosen & _matching(pairs, comparison.named, "item") if comparison.named else chosen


def _similarity(inside: Inside, pairs: Sequence[Pair], patterns: Mapping[tuple[str, str], Floats]) -> Scores:
    by = [column_named(name, pairs) for name in inside.by]
    values, cells = [tuple(pair[column] for column in by) for pair in pairs], []
    for name, comparison in (inside.comparisons or {"all": Comparison()}).items():
        chosen = compared_items(pairs, comparison)
        for cell in dict.fromkeys(values):
            own = chosen & np.array([value == cell for value in values])[:, None]
            if own.any():
                cells.append((name, dict(zip(by, cell, strict=True)), np.nonzero(np.triu(own | own.T))))
    rows: Scores = []
    for (layer, response), activity in patterns.items():
        matrix = correlations(activity)
        for name, cell_labels, places in cells:
            r, count = mean_of_defined(matrix[places])
            labels = {"layer": layer, "response": response, "comparison": name}
            rows.append((cell_labels, labels | {"r": r, "n_pairs": count, "n_constant": len(places[0]) - count}))
    return rows


def _separation(inside: Inside, pairs: Sequence[Pair], patterns: Mapping[tuple[str, str], Floats]) -> Scores:
    """Return the overlap in each layer for pairs of items in each tenth of overlap in the input."""
    rows: Scores = []
    places = np.triu(compared_items(pairs, Comparison()))
    for (layer, response), activity in patterns.items():
        if layer != inside.input:
            both = np.array([overlaps(each)[places] for each in (patterns[str(inside.input), response], activity)])
            tenths = np.round(both[0].round(6), 1)  # first rounded finely, so that equal overlaps stay together
            for tenth in np.unique(tenths):
                own = both[:, np.isnan(tenths) if np.isnan(tenth) else tenths == tenth]
                (given, got), (count, _) = mean_of_defined(own + 0 * own[::-1])
                labels = {"layer": layer, "response": response, "input_bin": tenth}
                found = {"input_overlap": given, "output_overlap": got, "n_pairs": count}
                rows.append(({}, labels | found | {"n_silent": own.shape[1] - count}))
    return rows


def whole_epochs(parts: Iterable[Any]) -> Iterator[Kept]:
    """Join activity that was kept in several runs of one epoch, and number its trials."""
    for when, group in groupby(parts, lambda part: part.rows[0][1]):
        own = list(group)
        pairs = (pair for part in own for pair, _ in part.rows)
        arrays = {layer: np.concatenate([part.arrays[layer] for part in own]) for layer in own[0].arrays}
        yield Kept("activity", [(pair, when | {"trial": number}) for number, pair in enumerate(pairs, 1)], arrays)


def analyses(inside: Inside, responses: Sequence[str], activity: Kept, block: Block) -> Iterator[Kept]:
    """Yield the rows of sparseness, similarity and separation for a pass that was recorded in a stage."""
    assert isinstance(activity.rows, list)
    pairs = [pair for pair, _ in activity.rows]
    when = {name: label for name, label in activity.rows[0][1].items() if name != "trial"}
    every = {(layer, name): one[:, i] for layer, one in activity.arrays.items() for i, name in enumerate(responses)}
    found: dict[str, Scores] = {"sparseness": []}
    for layer, values in activity.arrays.items():
        each = sparseness(values)
        means, counts = mean_of_defined(np.transpose(list(each.values()), (2, 0, 1)))
        for response, mean, count in zip(responses, means, counts, strict=True):
            row = {"layer": layer, "response": response} | dict(zip(each, mean, strict=True))
            found["sparseness"].append(({}, row | {"n_silent": len(pairs) - count[-1]}))
    if inside.compares(when.get("stage", stage_name(block))):
        found["similarity"] = _similarity(inside, pairs, {key: every[key] for key in every if key[0] in inside.layers})
        found["separation"] = _separation(inside, pairs, every) if inside.input else []
    yield from (Kept(name, [(own, when | row) for own, row in rows], {}) for name, rows in found.items() if rows)


def weight_changes(before: Simulator, after: Simulator) -> Scores:
    """Return the mean change of each learning pathway's synapses, and the mean of its size."""
    rows: Scores = []
    for name in (projection.name for projection in after.spec.projections if projection.learns):
        change = after.weight_change(name, before)
        mean, size = (values.sum(dtype=float) / max(change.size, 1) for values in (change, np.abs(change)))
        rows.append(({}, {"pathway": name, "change": mean, "absolute_change": size}))
    return rows


def _trials(block: Block, pairs: Sequence[Pair]) -> int:
    return getattr(block, "trials", None) or len(pairs)


def check_inside(inside: Inside, plan: Plan, ways: Sequence[Condition], runs: int = 1) -> None:
    """Refuse what the circuit, the stages or the table do not have, and more than the results may hold."""
    network, cycles = plan.circuit.network, inside.responses(plan.circuit).values()
    units = sum(network.layer(name).size for name in inside.recorded_layers)
    blocks = {
        (number, *levels.items()): block for way in ways for number, (block, levels) in enumerate(way.steps())
    }.values()
    passes = [(block, block.epochs) for block in blocks]
    passes += [(test, block.epochs + 1) for block in blocks if (test := getattr(block, "test", None))]
    recorded = [(block, plan.chosen(block), count) for block, count in passes if inside.records(block)]
    for block, _, _ in recorded:
        if max(cycles) > (last := sum(plan.kind(block).lengths(network))):
            raise InputError(
                f"cycle {max(cycles)} cannot be recorded in {stage_name(block)}, where a trial has {last}."
            )
    for what, names, known in (
        ("stage", inside.stages, [block for block, _ in passes]),
        ("recorded stage", inside.compared or (), [block for block, _, _ in recorded]),
        ("stage", () if isinstance(inside.weights, bool) else inside.weights, blocks),
        ("stage to save", inside.networks, blocks),
    ):
        for name in (name for name in names if not any(is_among(block, (name,)) for block in known)):
            raise unknown_name(what, name, dict.fromkeys(map(stage_name, known)))

    synapses = sum(network.layer(p.sender).size * network.layer(p.receiver).size for p in network.projections)
    size = runs * len(cycles) * units * sum(_trials(block, pairs) * count for block, pairs, count in recorded)
    size += min(runs, inside.network_runs) * synapses * sum(is_among(block, inside.networks) for block in blocks)
    if size > MAX_VALUES:
        raise InputError(
            f"the activity and networks would be up to {size:,} values, but the limit is {MAX_VALUES:,}. "
            "Record fewer layers, cycles, stages or runs."
        )
    compared = [pairs for block, pairs, _ in recorded if inside.compares(stage_name(block))]
    sizes = [_trials(block, pairs) for block, pairs, _ in recorded if inside.compares(stage_name(block))]
    if (most := max(sizes, default=0)) > MAX_COMPARED:
        raise InputError(f"{most:,} trials would be compared, but the limit is {MAX_COMPARED:,}. Set `compared`.")
    for column in inside.by:
        column_named(column, plan.pairs)
    for name, comparison in inside.comparisons.items():
        items = {plain_label(pair["item"]): pair["item"] for pair in plan.pairs}
        named = [pair[column_named(comparison.named, plan.pairs)] for pair in plan.pairs] if comparison.named else []
        for other in (other for other in named if other and plain_label(other) not in items):
            raise unknown_name("item", other, items.values())
        if not any(compared_items(pairs, comparison).any() for pairs in compared):
            raise InputError(f'no two items of one compared stage meet the comparison "{name}".')
