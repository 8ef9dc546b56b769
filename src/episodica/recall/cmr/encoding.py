"""From a person's scored table to `Lists`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from episodica.arrays import FloatArray, IndexArray
from episodica.recall.cmr.context import BASE, LIST_SLOPE, STEP_SLOPE
from episodica.recall.cmr.lists import Lists
from episodica.recall.cmr.parameters import PARAMETERS, slope_name
from episodica.recall.cmr.signals import signal
from episodica.recall.scoring import Scored, fold_word

Features = Callable[[pd.DataFrame], tuple[IndexArray, FloatArray]]
"""Gives each studied word's row among some patterns, and those. A pattern has length 1, or is zeros for none."""


def encode(scored: Scored, features: Features | None, parameters: Sequence[str], follows: Mapping[str, str]) -> Lists:
    """Return the lists for a model with these `parameters`, some of which follow columns of the table."""
    words, recalls = scored.words, correct_recalls(scored)
    number, ids = pd.factorize(words["list_id"])
    length = np.bincount(number)
    first, width = length.cumsum() - length, length.max()
    word = np.arange(len(words)) - first[number]
    row = recalls["word_row"].to_numpy(np.intp)
    output = recalls.groupby("list_id").cumcount().to_numpy()

    def padded(values: Any, at: tuple[IndexArray, IndexArray], gap: float) -> Any:
        table = np.full((len(ids), width), gap)
        table[at] = values
        return table

    of_words, of_recalls = (number, word), (number[row], output)
    turn = padded(np.where(words["counted"], width, -1), of_words, -1)
    turn[number[row], word[row]] = output
    spelling, spellings = pd.factorize(words["item"])
    item = padded(pd.factorize(spellings.map(fold_word))[0][spelling], of_words, -1)
    same = (item[:, :, None] == item[:, None]) & (item >= 0)[:, None]
    credited = (same & (turn >= 0)[:, None]).argmax(axis=2)
    layers = [same]
    if features:
        code, patterns = features(words)
        cosines = np.zeros(same.shape)
        for own, start, n in zip(cosines, first, length, strict=True):
            own[:n, :n] = (shown := patterns[code[start : start + n]]) @ shown.T
        layers.append(np.where(same, 1, cosines))  # a word without features has a unit of its own

    names = list(PARAMETERS)
    places = {name: (BASE, names.index(name)) for name in names}
    signals = np.zeros((len(ids), width, len(names)))
    at_study = np.ones(len(names), bool)
    for name, column in follows.items():
        index, (owner, values) = names.index(name), signal(words, recalls, name, column)
        signals[:, :, index] = padded(values, of_recalls if owner == "recall" else of_words, 0.0)
        places[slope_name(name)] = (LIST_SLOPE if owner == "list" else STEP_SLOPE, index)
        at_study[index] = owner != "recall"

    patterns = np.stack(layers, axis=1).astype(float)
    course = _alike(same, credited, signals[:, :, at_study])
    kind = _alike(course, patterns)
    example = np.unique(kind, return_index=True)[1]
    chain = np.full((len(example), 2 * width + 1), -1)
    for links, one in zip(chain, example, strict=True):
        for presentation, own in enumerate(credited[one, : length[one]]):
            links[length[one] + 1 + presentation], links[own] = links[own], length[one] + 1 + presentation
    return Lists(
        length,
        (turn >= 0).sum(axis=1),
        np.bincount(number[row], minlength=len(ids)),
        padded(word[row], of_recalls, 0),
        turn,
        signals,
        kind,
        course,
        patterns[example],
        credited[example],
        chain,
        np.array([places[name] for name in parameters]),
    )


def _alike(*arrays: np.ndarray) -> IndexArray:
    """Number the lists so that those with the same row in each array share a number."""
    keys = [b"".join(row.tobytes() for row in rows) for rows in zip(*arrays, strict=True)]
    return pd.factorize(np.array(keys, object))[0]


def correct_recalls(scored: Scored) -> pd.DataFrame:
    """Return the responses that CMR explains. Repeats and intrusions neither move context nor count as outputs."""
    return scored.recalls[scored.recalls["outcome"] == "correct"]
