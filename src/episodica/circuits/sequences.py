"""The order in which a stage's rows come: as listed, shuffled, drawn by chance, or along a table of transitions."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from episodica.arrays import FloatArray, IndexArray
from episodica.circuits.block import Block, Pair, column_named, plain_label
from episodica.circuits.pairs import numbers_in
from episodica.circuits.stages import Learning
from episodica.errors import InputError, unknown_name
from episodica.tables import Column, read_table

MAX_SEQUENCE = 10_000_000
_TRANSITIONS = (Column("from"), Column("to"), Column("probability", "number", ["p", "prob", "weight"], minimum=0))


def chances(block: Learning, pairs: Sequence[Pair]) -> FloatArray | None:
    """Return the chance of each row, or by row that of each row to follow it, or None if each simply comes once."""
    if block.transitions:
        if block.epochs * (block.trials or len(pairs)) > MAX_SEQUENCE:
            raise InputError(f"a sequence may have at most {MAX_SEQUENCE:,} trials.")
        return _following(block.transitions, [pair["item"] for pair in pairs])
    if not block.probability:
        return np.full(len(pairs), 1 / len(pairs)) if block.trials else None
    weights = numbers_in(pairs, column_named(block.probability, pairs))
    if not weights.any():
        raise InputError(f"no row has a {block.probability} above 0, so none can be drawn.")
    return weights / weights.sum()


def _following(given: Path | dict[str, dict[str, float]], items: Sequence[str]) -> FloatArray:
    if isinstance(given, Path):
        table = read_table(given, _TRANSITIONS)
        steps = list(zip(table["from"], table["to"], table["probability"], strict=True))
    else:
        steps = [(first, then, weight) for first, row in given.items() for then, weight in row.items()]
    number, matrix = {plain_label(item): row for row, item in enumerate(items)}, np.zeros((len(items), len(items)))
    for first, then, weight in steps:
        for label in (label for label in (first, then) if plain_label(label) not in number):
            raise InputError(f"in `transitions`: {unknown_name('item', label, items)}")
        matrix[number[plain_label(first)], number[plain_label(then)]] += weight
    onward = matrix.sum(axis=1, keepdims=True)
    for row in np.flatnonzero(onward == 0).tolist():
        raise InputError(f'`transitions` has nothing to follow "{items[row]}". Add it, or leave it out with `where`.')
    return matrix / onward


def epochs(block: Block, pairs: Sequence[Pair], rng: np.random.Generator) -> Iterator[tuple[IndexArray, IndexArray]]:
    """Yield each epoch's rows, and the row that came before each of them, or -1."""
    drawn, count, last = None, len(pairs), -1
    if isinstance(block, Learning):
        drawn, count = chances(block, pairs), block.trials or count
    if drawn is not None and drawn.ndim == 2:
        walk = _walk(drawn, block.epochs * count + 1, rng)
        steps = 1 + (rng.permutation(len(walk) - 1) if block.order == "shuffled" else np.arange(len(walk) - 1))
        yield from ((walk[epoch], walk[epoch - 1]) for epoch in steps.reshape(-1, count))
        return
    for _ in range(block.epochs):
        if drawn is not None:
            rows = rng.choice(len(pairs), count, p=drawn)
        else:
            rows = rng.permutation(count) if block.order == "shuffled" else np.arange(count)
        yield rows, np.concatenate([[last], rows[:-1]])
        last = rows[-1]


def _walk(following: FloatArray, length: int, rng: np.random.Generator) -> IndexArray:
    limits, walk = following.cumsum(axis=1).tolist(), [int(rng.integers(len(following)))]
    for draw in rng.random(length - 1).tolist():
        walk.append(bisect(limits[walk[-1]], draw * limits[walk[-1]][-1]))
    return np.array(walk)
